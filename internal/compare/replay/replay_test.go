package replay

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/compare"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

const short = "name: short\nbenchmarks: [{use: gemm, with: {types: [bf16, int8]}}, {use: memory}]"

func simulate(t *testing.T, c sim.Config) compare.Run {
	t.Helper()
	c.Noise, c.SampleSeconds = 0.005, 5
	ev, results := sim.Run(t, c).Grade(t)
	return compare.Run{Name: "run.tgz", ID: "id", Evidence: ev, Results: results}
}

func customer(theirs compare.Run, host *record.Fingerprint) Local {
	here := Local{Host: host, Pins: map[string]string{}}
	for _, image := range theirs.Evidence.Run.Sessions[0].Images {
		here.Pins[image.Name] = image.Digest
	}
	return here
}

func prepare(t *testing.T, theirs compare.Run, host *record.Fingerprint) *Plan {
	t.Helper()
	p, err := Prepare(theirs, customer(theirs, host))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestAWholeServerIsReproduced(t *testing.T) {
	theirs := simulate(t, sim.Config{})
	p := prepare(t, theirs, theirs.Evidence.Hosts[0])
	o := p.Judge(theirs, simulate(t, sim.Config{Suite: string(p.Suite.Resolved())}), record.VerdictPass)
	if !o.Reproduced || o.Verdict != record.VerdictPass || o.Hardware.Identity != compare.SameHardware ||
		len(o.Figures) != len(theirs.Results.Measurements) {
		t.Errorf("%v %s %s %v", o.Unreproduced, o.Verdict, o.Hardware, o.Findings)
	}
}

func TestARunWithFixedShapesAuditsClean(t *testing.T) {
	theirs := simulate(t, sim.Config{Suite: short})
	key, err := keys.Generate(keys.Ed25519)
	if err != nil {
		t.Fatal(err)
	}
	ours := sim.Run(t, sim.Config{Suite: string(prepare(t, theirs, rig.HGX()).Suite.Resolved())})
	bundle, err := bundles.Open(bytes.NewReader(ours.Seal(t, key)))
	if err != nil {
		t.Fatal(err)
	}
	defer bundle.Close()
	if result := ok(audit.Assess(bundle, audit.Options{Trusted: []keys.Trusted{{Key: key.Public()}}})); result.Exit != 0 {
		t.Errorf("%+v", result.Checks)
	}
}

func TestJudge(t *testing.T) {
	theirs, host := simulate(t, sim.Config{Suite: short}), rig.HGX()
	p, gpu := prepare(t, theirs, host), host.GPUs[3].PCI.Address
	all := func(factor float64) sim.Fault { return sim.Fault{Scale: func(sim.Work) float64 { return factor }} }
	digest := regexp.MustCompile(`"digest":"\w+"`)
	for _, c := range []struct {
		name, want string
		config     sim.Config
		audited    record.Verdict
		verdict    record.Verdict
	}{
		{"the same", "Digests 8 of 8 equal", sim.Config{}, record.VerdictPass, record.VerdictPass},
		{"faster", " better", sim.Config{Fault: all(1.06)}, record.VerdictPass, record.VerdictPass},
		{
			"failed by the customer's limits", "REPRODUCED, but the verdict is FAIL", sim.Config{}, record.VerdictFail,
			record.VerdictFail,
		},
		{
			"a slow card", "worse than claimed", sim.Config{Fault: sim.Fault{Scale: sim.Slow(gpu, sim.Compute, 0.95)}},
			record.VerdictPass, record.VerdictFail,
		},
		{"another card, as slow", "ON OTHER HARDWARE", sim.Config{
			Server: 2, Fault: sim.Fault{Scale: sim.Slow(gpu, sim.Compute, 0.95)},
		}, record.VerdictPass, record.VerdictPass},
		{"a crash", "not measured again", sim.Config{Fault: sim.Fault{Output: func(step record.Step, _ record.Process,
			out *sim.Output) {
			if step.ID == "memory" {
				out.Stdout, out.Code = "", 1
			}
		}}}, record.VerdictPass, record.VerdictFail},
		{"other arithmetic", "and 0123456789abcdef here",
			sim.Config{Fault: sim.Fault{Output: func(_ record.Step, _ record.Process, out *sim.Output) {
				out.Stdout = digest.ReplaceAllString(out.Stdout, `"digest":"0123456789abcdef"`)
			}}}, record.VerdictPass, record.VerdictFail},
		{"less memory", "the bundle lists DIMM", sim.Config{Fault: sim.Fault{Host: func(h *record.Fingerprint) {
			h.Memory.DIMMs = h.Memory.DIMMs[1:]
		}}}, record.VerdictPass, record.VerdictFail},
		{"a hidden fault", "verdict is PASS, and the replay's FAIL",
			sim.Config{Fault: sim.Fault{Host: func(h *record.Fingerprint) {
				h.GPUs[0].Remaps = &record.Remaps{Failed: true}
			}}}, record.VerdictPass, record.VerdictFail},
	} {
		c.config.Suite = string(p.Suite.Resolved())
		ours := simulate(t, c.config)
		if c.config.Server != 0 {
			// The simulator draws another seed for another server, where a replay keeps it.
			ours.Results.Steps[0].Facts = theirs.Results.Steps[0].Facts
		}
		o := p.Judge(theirs, ours, c.audited)
		var out strings.Builder
		o.WriteText(&out)
		if o.Verdict != c.verdict || !strings.Contains(strings.Join(strings.Fields(out.String()), " "), c.want) {
			t.Errorf("%s: %s, want %s and %q:\n%s", c.name, o.Verdict, c.verdict, c.want, &out)
		}
	}
}

func TestAStoppedReplayRefutesOnlyWhatItMeasured(t *testing.T) {
	theirs := simulate(t, sim.Config{Suite: short})
	p := prepare(t, theirs, rig.HGX())
	for speed, want := range map[float64]record.Verdict{1: record.VerdictIncomplete, 0.95: record.VerdictFail} {
		ours := simulate(t, sim.Config{Suite: string(p.Suite.Resolved()), Fault: sim.Fault{
			Scale: func(sim.Work) float64 { return speed },
			Output: func(step record.Step, _ record.Process, out *sim.Output) {
				if step.ID == "memory" {
					out.Stdout = ""
				}
			},
		}})
		ours.Evidence.Run.Sessions[0].Stopped = "interrupt"
		if o := p.Judge(theirs, ours, record.VerdictPass); o.Reproduced || o.Verdict != want {
			t.Errorf("at %g of the speed: %s, want %s: %v", speed, o.Verdict, want, o.Unreproduced)
		}
	}
}

func TestShapesFollowTheirGPU(t *testing.T) {
	theirs, host := simulate(t, sim.Config{Suite: short}), rig.HGX()
	const choice = "1024x2048x512/1.2.3.4.5.6.7.8.9"
	theirs.Results.Steps[0].Facts["choice gpu="+host.GPUs[0].PCI.Address+" type=bf16"] = choice
	host.GPUs[0].PCI.Address = "0001:01:00.0"
	host.GPUs[1].Name, host.GPUs[1].UUID = "NVIDIA B200", "GPU-another-model"
	host.GPUs[2].UUID = "GPU-another-card"
	host.GPUs = host.GPUs[:7]
	p := prepare(t, theirs, host)

	planned := plan.Build(p.Suite, host, p.Seed)
	if len(planned.Findings) > 0 || p.Seed != theirs.Evidence.Run.Seed {
		t.Errorf("seed %d, findings %v", p.Seed, planned.Findings)
	}
	for i, process := range planned.Steps[0].Processes {
		command := strings.Join(process.Command, " ")
		if strings.Contains(command, "--fix") == (i == 1) || strings.Contains(command, "bf16="+choice) != (i == 0) {
			t.Errorf("GPU %d: %s", i, command)
		}
	}
	for _, want := range []string{"is now at 0001:01:00.0", "another model", "another card", "No GPU here",
		"lowers peak"} {
		if !slices.ContainsFunc(p.Notes, func(note string) bool { return strings.Contains(note, want) }) {
			t.Errorf("no %q in %q", want, p.Notes)
		}
	}
	if tuner, ok := theirs.Evidence.Suite.Entries[0].Benchmark.(bench.Tuner); !ok || tuner.Shapes() != nil {
		t.Error("the bundle's own suite was changed")
	}
}

func TestTheCustomersOrderHoldsForTheReplay(t *testing.T) {
	theirs := simulate(t, sim.Config{Suite: short})
	here := customer(theirs, rig.HGX())
	here.Suite = load(t, "name: own\nexpect: {memory: 4 TiB}\nbenchmarks: [{use: memory, limits: [{metric: memcpy, "+
		"min: 1 GB/s}]}]")
	p, err := Prepare(theirs, here)
	if err != nil {
		t.Fatal(err)
	}
	if p.Suite.Expect() == nil || len(p.Suite.Entry("memory").Limits) != 1 || p.Suite.Entry("gemm") == nil {
		t.Errorf("the replay's suite is:\n%s", p.Suite.Resolved())
	}
}

func TestRefusals(t *testing.T) {
	for want, edit := range map[string]func(*compare.Run, *Local){
		"have not pinned":            func(_ *compare.Run, here *Local) { here.Pins = nil },
		"you have pinned sha256:own": func(_ *compare.Run, here *Local) { here.Pins["cuda"] = "sha256:own" },
		"leave out --engine process": func(_ *compare.Run, here *Local) { here.Plain = true },
		"image evil.example/x": func(theirs *compare.Run, _ *Local) {
			run := &theirs.Evidence.Run
			run.Sessions = append(run.Sessions, record.Session{Images: []record.Image{{Name: "evil.example/x"}}})
		},
		"nine whole numbers": func(theirs *compare.Run, _ *Local) {
			theirs.Results.Steps[0].Facts["choice gpu=0000:1b:00.0 type=bf16"] = "64x64x64/1 --help"
		},
		"suite entry": func(theirs *compare.Run, _ *Local) { theirs.Evidence.Run.Options.Only = []string{"$(id)"} },
	} {
		theirs := simulate(t, sim.Config{Suite: short})
		here := customer(theirs, rig.HGX())
		edit(&theirs, &here)
		if p, err := Prepare(theirs, here); p != nil || !errors.Is(err, ErrRefused) ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("want %q: %v", want, err)
		}
	}
}

// These fingerprints list no TPM, as when it was too slow for a run's first one.
func TestAnotherTPMIsNeverTheSameServer(t *testing.T) {
	theirs := simulate(t, sim.Config{Suite: short})
	for _, c := range []struct {
		here     string
		required bool
		verdict  record.Verdict
		hardware compare.Identity
		headline string
	}{
		{"aa", true, record.VerdictPass, compare.SameHardware, "REPRODUCED"},
		{"bb", false, record.VerdictPass, compare.ChangedHardware, "REPRODUCED, ON OTHER HARDWARE"},
		{"bb", true, record.VerdictIncomplete, compare.ChangedHardware, "INCOMPLETE: the bundle's TPM was not shown to be here"},
		{"", false, record.VerdictPass, compare.SameHardware, "REPRODUCED"},
	} {
		ours := theirs
		theirs.TPM, ours.TPM = audit.TPM{ID: "aa", Required: c.required}, audit.TPM{ID: c.here}
		o := new(Plan).Judge(theirs, ours, record.VerdictPass)
		var out strings.Builder
		o.WriteText(&out)
		if o.Verdict != c.verdict || o.Hardware.Identity != c.hardware || !strings.Contains(out.String(), "\n"+c.headline+"\n") {
			t.Errorf("%+v gives %s:\n%s", c, o.Verdict, &out)
		}
	}
}
