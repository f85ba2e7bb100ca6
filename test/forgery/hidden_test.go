package forgery

import (
	"regexp"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/audit/plausible"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func inHost(n int, change func(*record.Fingerprint)) func(*testing.T, sim.Members) {
	return func(t *testing.T, m sim.Members) { edit(t, m, record.FingerprintMember(n), change) }
}

func rewriting(suffix, pattern, with string) func(*testing.T, sim.Members) {
	return func(_ *testing.T, m sim.Members) {
		for name, data := range m {
			if strings.HasSuffix(name, suffix) {
				m[name] = regexp.MustCompile(pattern).ReplaceAll(data, []byte(with))
			}
		}
	}
}

func TestForgeriesThatAnotherMemberContradicts(t *testing.T) {
	d, host := newDeal(t, order), rig.HGX()
	wrongOnce := sim.Config{Fault: sim.Fault{Attempts: map[string]int{"memory": 2}, Wrong: func(w sim.Work) bool {
		return w.Attempt == 1 && w.On(gpu3, sim.HBM)
	}}}
	catch(t, d, d.withChallenge(), []forgery{
		{"a failing attempt marked as never started", wrongOnce, inStep("memory", func(a *record.Attempt) {
			for i, exit := range a.Exits {
				a.Exits[i] = record.Exit{Process: exit.Process, Ending: record.NotStarted}
			}
		}), plausible.NeverStarted, "yet it has output"},
		{"plain processes put on record as containers", sim.Config{},
			rewriting(".stderr", record.ProofPrefix+".*\n", ""), plausible.NoContainer, "gemm"},
		{"a container that saw another GPU", sim.Config{},
			rewriting(".stderr", host.GPU(gpu3).UUID,
				host.GPU(gpu2).UUID), plausible.ForeignDevice, "did not see " + host.GPU(gpu3).UUID},
		{"a smaller GPU than the fingerprint's", sim.Config{}, rewriting(log3, `"memory_bytes":\d+`,
			`"memory_bytes":42949672960`), plausible.ForeignDevice, "40 GiB"},
		{"a restart made up, to void the counters", sim.Config{}, func(t *testing.T, m sim.Members) {
			inHost(1, func(f *record.Fingerprint) { f.BootID = "one" })(t, m)
			inHost(2, func(f *record.Fingerprint) { f.BootID = "two" })(t, m)
		}, plausible.HostDisagrees, "boot ID"},
		{"the ordered serial put on another GPU", sim.Config{}, inHost(1, func(f *record.Fingerprint) {
			f.GPUs[3].Serial = "1650000000001"
		}), plausible.HostDisagrees, "1650000000001"},
		{"a GPU given another model's ID", sim.Config{}, inHost(1, func(f *record.Fingerprint) {
			f.GPUs[3].PCI.Device = "2324"
		}), plausible.HostDisagrees, "2324"},
		{"a loosened limit, marked as a replay", slow(), func(t *testing.T, m sim.Members) {
			loosenLimit(t, m)
			inRun(func(r *record.Run) { r.Replays = &record.Replayed{ID: "5eed"} })(t, m)
		}, "suite-differs", "replays bundle 5eed"},
	})
}

// An honest host can lose these too, so the run is INCOMPLETE and nobody is accused.
func TestLostEvidenceOfAFaultIsNoPass(t *testing.T) {
	d := newDeal(t, strings.Replace(order, "collectives: [all_reduce]}",
		"collectives: [all_reduce]}\n  - {use: soak, with: {duration: 90s}}", 1))
	hot := func(benchmark, gpu string, from, to float64) sim.Config {
		return sim.Config{Fault: sim.Fault{Sensors: func(step record.Step, at string, s *record.Sample) {
			if step.Benchmark == benchmark && strings.HasPrefix(at, gpu) && s.Seconds >= from && s.Seconds < to {
				s.Throttle, s.TemperatureC = new(record.ThrottleHardwareThermal), new(999)
			}
		}}}
	}
	blanked := hot("gemm", gpu3, 0, 99)
	sxid := logging("nvidia-nvswitch1: SXid (PCI:0000:c1:00.0): 20034, Fatal, Link 12 LTSSM Fault Up")
	flapping := sim.Config{Fault: sim.Fault{
		Host:  func(f *record.Fingerprint) { f.BootID = "one" },
		After: func(f *record.Fingerprint) { f.RDMA[0].Ports[0].Counters["symbol_error"] += 60_000 },
	}}
	dropHot := rewriting("telemetry.csv", `.*,999,.*\n`, "")
	for _, f := range []forgery{
		{"a short step's telemetry dropped", hot("gemm", gpu3, 0, 99), dropping("steps/gemm/1/telemetry.csv"),
			plausible.Unwatched, "no sample"},
		{"one GPU's hot samples dropped", hot("gemm", gpu3, 1, 99), dropHot, plausible.Unwatched,
			"that another GPU has"},
		{"the hot middle of a soak dropped", hot("soak", "", 30, 60), dropHot, plausible.Unwatched,
			"no sample for 30 s"},
		{"throttling blanked", blanked, func(t *testing.T, m sim.Members) {
			const name = "steps/gemm/1/telemetry.csv"
			m[name] = d.run(t, sim.Config{Fault: sim.Fault{Sensors: func(_ record.Step, gpu string, s *record.Sample) {
				if gpu == gpu3 {
					s.Throttle = nil
				}
			}}})[name]
		}, plausible.Unwatched, "whether it was throttled"},
		{"the closing kernel log put down as overwritten", sxid, inLog(2, forgetting(1000)), "log-lost", "host/2/kernel.log"},
		{"the closing boot ID blanked", flapping, inHost(2, func(f *record.Fingerprint) {
			f.BootID = ""
		}), "boot-unknown", "not counted"},
	} {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			m := d.run(t, f.run)
			asOldDriver(t, m)
			if _, honest := m.Grade(t); honest.Verdict != record.VerdictFail {
				t.Fatalf("before the edit it is %s", honest.Verdict)
			}
			f.forge(t, m)
			want(t, ok(audit.Assess(d.seal(t, m), d.withChallenge())), 3, f.code, f.says, "the bundle claims PASS")
		})
	}
}

func TestARestartShowsInTheUptime(t *testing.T) {
	d := newDeal(t, order)
	m := d.run(t, sim.Config{})
	// A session died, the host restarted, and the forger gave both boots one ID.
	m.CopyHost(2, 3)
	m.Track(t, 2)
	m[record.KernelLogMember(3)] = m[record.KernelLogMember(2)]
	for n := 2; n <= 3; n++ {
		inHost(n, func(f *record.Fingerprint) { f.UptimeSeconds = new(60.0) })(t, m)
		rewriting(record.KernelLogMember(n), `uptime of \d+`, "uptime of 60")(t, m)
	}
	inRun(func(r *record.Run) {
		r.Sessions = append(r.Sessions, r.Sessions[0])
		r.Sessions[0].After, r.Sessions[1].Before, r.Sessions[1].After = 0, 2, 3
		r.Sessions[0].Seconds, r.Sessions[0].Waited = nil, nil
	})(t, m)
	m.Recount(t)
	want(t, ok(audit.Assess(d.seal(t, m), d.withChallenge())), 3, "boot-unknown", "the uptime falls",
		"the bundle claims PASS")
}
