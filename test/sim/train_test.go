//go:build linux && cgo

package sim

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/compare"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
)

func newKey(t *testing.T) keys.Private {
	key, err := keys.Generate("ed25519")
	must(t, err)
	return key
}

// namedBy lists the nodes and GPUs of the findings that have a status.
func namedBy(findings []record.Finding, status record.Status) string {
	var names []string
	for _, f := range findings {
		if f.Status == status {
			names = append(names, "("+strings.TrimSpace(f.Labels["node"]+" "+f.Labels["gpu"])+")")
		}
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), "")
}

func edited(pattern, with string) Fault {
	return Fault{Output: func(step record.Step, _ record.Process, out *Output) {
		if step.Benchmark == "train" {
			out.Stdout = regexp.MustCompile(pattern).ReplaceAllString(out.Stdout, with)
		}
	}}
}

func TestWorkloadsPassOnHealthyHostsWithinThreeMinutes(t *testing.T) {
	for name, model := range rig.Models() {
		m := Run(t, Config{Suite: "workloads", Host: model(), SampleSeconds: 5})
		a := Assess(t, m.Seal(t, newKey(t)), audit.Options{})
		if a.Verdict != record.VerdictPass {
			t.Errorf("%s is %s", name, a.Verdict)
			logFindings(t, a.Results)
		}
		seconds := 0.0
		e, _ := m.Grade(t)
		for _, step := range plan.Build(e.Suite, e.Hosts[0], 1).Steps {
			if step.Processes[0].Python != "" {
				seconds += step.ExpectSeconds
			}
		}
		if seconds > 180 {
			t.Errorf("%s: the workloads are planned to take %g s", name, seconds)
		}
	}
}

func TestTrainingFaults(t *testing.T) {
	one := "(" + gpu3 + ")"
	pair := func(f *host) { f.GPUs = f.GPUs[:2] }
	first := rig.HGX().GPUs[0].PCI.Address
	for name, c := range map[string]struct {
		fault       Fault
		status      record.Status
		named, says string
	}{
		"a stuck bit":            {Fault{Wrong: wrongIn("python3", "digest", gpu3)}, record.Fail, one, "where 7 like devices"},
		"a flip in the repeat":   {Fault{Wrong: wrongIn("python3", "repeat", gpu3)}, record.Fail, one, "and then"},
		"a flip on a lone GPU":   {Fault{Wrong: wrongIn("python3", "repeat", first), Host: oneGPU}, record.Fail, "(" + first + ")", "and then"},
		"two that disagree":      {Fault{Wrong: wrongIn("python3", "digest", first), Host: pair}, record.Fail, "()", "no majority"},
		"NaN alone":              {Fault{Wrong: wrongIn("python3", "alone", gpu3)}, record.Fail, one, "not finite"},
		"NaN on one rank":        {Fault{Wrong: wrongIn("python3", "sharded", gpu3)}, record.Fail, one, "not finite"},
		"NaN on all ranks":       {Fault{Wrong: func(w Work) bool { return w.Test == "sharded" }}, record.Fail, "()", "8 of 8 ranks"},
		"a loss that stays":      {edited(`"losses":\[11,`, `"losses":[0.1,`), record.Fail, "", "does not fall"},
		"NaN in the digest":      {edited(`"losses":\[11,`, `"losses":[null,`), record.Fail, "", "not finite at step 1"},
		"a slow GPU":             {Fault{Scale: when(0.3, func(w Work) bool { return w.Test == "alone" && w.On(gpu3, Compute) })}, record.Fail, one, "floor"},
		"a straggler":            {Fault{Scale: when(0.48, func(w Work) bool { return w.Test == "sharded" && w.On(gpu3, Compute) })}, record.Fail, "()" + one, "rank_speed"},
		"slow NVLinks":           {Fault{Scale: when(0.1, func(w Work) bool { return w.Test == "sharded" && w.Uses == NVLink })}, record.Fail, "()", "scaling"},
		"all GPUs slow":          {ofProgram(0.3, "python3"), record.Fail, "", "floor"},
		"no repeat":              {edited(`.*"repeat":2.*\n`, ""), record.Incomplete, "", "1 of the 2 digests"},
		"a model left out":       {edited(`.*"moe-8x7b".*\n`, ""), record.Incomplete, "", "no result for moe-8x7b"},
		"another seed":           {edited(`"seed":"1"`, `"seed":"2"`), record.Incomplete, "", "not asked for"},
		"fewer ranks":            {edited(`"ranks":8`, `"ranks":2`), record.Incomplete, "", "not of the work"},
		"a raised rate":          {edited(`"tflops":5`, `"tflops":6`), record.Incomplete, "", "do not follow"},
		"a model that won't fit": {edited(`.*"llama3-70b".*`, `{"event":"error","code":"does_not_fit","message":"it does not fit"}`), record.Incomplete, "()", "does not fit"},
	} {
		t.Run(name, func(t *testing.T) {
			_, results := Run(t, Config{Suite: own("{use: gemm, with: {types: [bf16]}}, {use: train}"), Fault: c.fault, SampleSeconds: 5}).Grade(t)
			own := slices.DeleteFunc(slices.Clone(results.Findings), func(f record.Finding) bool { return f.Benchmark != "train" })
			says := slices.ContainsFunc(own, func(f record.Finding) bool {
				return f.Status == c.status && strings.Contains(f.Message, c.says)
			})
			if got := namedBy(own, c.status); record.Worst(own) != c.status || !says || c.named != "" && got != c.named {
				t.Errorf("it is %s, of %s", record.Worst(own), got)
				logFindings(t, results)
			}
		})
	}
}

func TestImpossibleTrainingIsABreach(t *testing.T) {
	for name, fault := range map[string]Fault{"too fast": ofProgram(3, "python3"), "edited": edited(`"tflops":5`, `"tflops":6`)} {
		a := Assess(t, Run(t, Config{Suite: own("{use: train}"), Fault: fault}).Seal(t, newKey(t)), audit.Options{})
		if a.Breach() == nil {
			t.Errorf("%s: there is no breach", name)
		}
	}
}

const digestOnly = "name: d\nbenchmarks: [{use: train, with: {phases: [digest]}}]\ncluster: [{use: tcp}]\n"

func TestDigestsOfADelivery(t *testing.T) {
	key, lone := newKey(t), rig.Guest(rig.HGX(), 1)
	gpu := lone.GPUs[0].PCI.Address
	stuck := Fault{Wrong: wrongIn("python3", "digest", gpu)}
	newDriver := stuck
	newDriver.Host = func(f *host) { f.NVIDIA.Version = "595.10.01" }
	for name, c := range map[string]struct {
		nodes  int
		faults map[int]Fault
		failed string
		warns  bool
	}{
		"healthy":          {nodes: 3},
		"one is odd":       {nodes: 3, faults: map[int]Fault{2: stuck}, failed: "(gpu0002 " + gpu + ")"},
		"two that differ":  {nodes: 2, faults: map[int]Fault{2: stuck}, failed: "()"},
		"a driver differs": {nodes: 3, faults: map[int]Fault{2: newDriver}, warns: true},
	} {
		m := Cluster(t, Delivery{Config: Config{Suite: digestOnly, Host: lone}, Nodes: c.nodes, Faults: c.faults}, key)
		findings := Assess(t, m.SealCluster(t, key), audit.Options{}).Results.Findings
		warns := slices.ContainsFunc(findings, func(f record.Finding) bool { return f.Code == "digest-uncompared" })
		if namedBy(findings, record.Fail) != c.failed || warns != c.warns {
			t.Errorf("%s: the findings are %+v", name, findings)
		}
	}
}

func TestAnOddDigestStandsUntilItsGPUIsReplaced(t *testing.T) {
	key, lone := newKey(t), rig.Guest(rig.HGX(), 1)
	healthy := Delivery{Config: Config{Suite: digestOnly, Host: lone}, Nodes: 3}
	broken := healthy
	broken.Faults = map[int]Fault{2: {Wrong: wrongIn("python3", "digest", lone.GPUs[0].PCI.Address)}}
	before := Cluster(t, broken, key)
	for swapped, want := range map[bool]record.Verdict{false: record.VerdictFail, true: record.VerdictPass} {
		r := Repair{Delivery: healthy, Retest: []int{2}, Partners: []int{1, 3}}
		r.History = Assess(t, before.SealCluster(t, key), audit.Options{}).Summary.Needs().History
		if swapped {
			r.Swapped = func(_ int, f *host) {
				f.GPUs[0].UUID, f.GPUs[0].Serial = "GPU-00000000-1111-2222-3333-444444444444", "1650000000099"
			}
		}
		a := Assess(t, before.Repair(t, r, key).SealCluster(t, key), audit.Options{})
		if a.Results.Verdict != want {
			t.Errorf("swapped %v: it is %s", swapped, a.Results.Verdict)
			logFindings(t, a.Results)
		}
	}
}

func TestWorkloadsBetweenNodesFindTheBadOne(t *testing.T) {
	for use, speed := range map[string]float64{"train": 0.3, "collective-soak": 0.1} {
		t.Run(use, func(t *testing.T) { findsTheBadNode(t, use, speed) })
	}
}

func findsTheBadNode(t *testing.T, use string, speed float64) {
	t.Helper()
	key, suite := newKey(t), "name: t\nbenchmarks: [{use: host-gemm}]\ncluster: [{use: "+use+"}]\n"
	bad := NodeName(3)
	for name, fabric := range map[string]Fabric{
		"healthy": {}, "slow": {SlowNodes: map[string]float64{bad: speed}}, "wrong": {WrongNodes: map[string]bool{bad: true}},
	} {
		m := Cluster(t, Delivery{Config: Config{Suite: suite}, Nodes: 6, Across: fabric}, key)
		a := Assess(t, m.SealCluster(t, key), audit.Options{})
		blamed := a.Summary.Blamed
		if name == "healthy" && a.Verdict != record.VerdictPass || name != "healthy" && (len(blamed) != 1 || blamed[0].Node != bad) {
			t.Errorf("%s: %s, and it blames %+v", name, a.Verdict, blamed)
			logFindings(t, a.Results)
		}
	}
}

func TestAReplayComparesOnlyLikeDigests(t *testing.T) {
	run := func(fault Fault) compare.Run {
		e, results := Run(t, Config{Suite: digestOnly, Fault: fault}).Grade(t)
		return compare.Run{Evidence: e, Results: results, Exacts: e.Exacts(results.Steps)}
	}
	a, stuck := run(Fault{}), Fault{Wrong: wrongIn("python3", "digest", gpu3)}
	differing := func(b compare.Run) (gpus []string, unlike int) {
		digests, unlike := compare.LikeDigests(a, b, compare.Hosts(a.Evidence.Hosts[0], b.Evidence.Hosts[0]))
		for _, d := range digests {
			if d.A != d.B {
				gpus = append(gpus, d.GPU)
			}
		}
		return gpus, unlike
	}
	if gpus, unlike := differing(run(stuck)); !slices.Equal(gpus, []string{gpu3}) || unlike != 0 {
		t.Errorf("%v differ, and %d were not compared", gpus, unlike)
	}
	stuck.Host = func(f *host) { f.NVIDIA.Version = "595.10.01" }
	if gpus, unlike := differing(run(stuck)); gpus != nil || unlike != 8 {
		t.Errorf("under another driver %v differ, and %d were not compared", gpus, unlike)
	}
}

func TestTrainingIsHeldTo95PercentOfABaseline(t *testing.T) {
	golden, results := Run(t, Config{Suite: own("{use: train}"), Noise: 0.001}).Grade(t)
	held, err := golden.Suite.WithBaseline(&manifests.Baseline{
		ID: "golden", Share: manifests.Quantity{Value: 95, Unit: manifests.Percent},
		Figures: golden.Suite.Figures(golden.Hosts[0], results.Measurements),
	})
	must(t, err)
	for factor, want := range map[float64]record.Verdict{0.96: record.VerdictPass, 0.94: record.VerdictFail} {
		slower := Config{Suite: string(held.Resolved()), Noise: 0.001, Fault: ofProgram(factor, "python3")}
		_, results := Run(t, slower).Grade(t)
		wantVerdict(t, results, want)
	}
}
