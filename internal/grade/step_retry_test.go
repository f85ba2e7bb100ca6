package grade_test

import (
	"slices"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func TestRetries(t *testing.T) {
	const pass, fail = record.VerdictPass, record.VerdictFail
	gemm, gpu := limited("gemm", "types: bf16", bf16Peers), rig.HGX().GPUs[2].PCI.Address
	for name, c := range map[string]struct {
		suite string
		// tries has a letter for each attempt: good, slow, wrong (and another GPU slow), or killed.
		tries    string
		allowed  int
		unmarked bool
		verdict  record.Verdict
		code     string
		again    bool
	}{
		"slow":                   {gemm, "s", 1, false, fail, "limit", true},
		"then good":              {gemm, "sg", 1, false, pass, "passed-on-retry", false},
		"twice slow":             {gemm, "ss", 1, false, fail, "limit", false},
		"a second retry is due":  {gemm, "ss", 2, false, fail, "limit", true},
		"good at the last":       {gemm, "ssg", 2, false, pass, "passed-on-retry", false},
		"one retry too many":     {gemm, "ssg", 1, false, fail, "limit", false},
		"retry stopped, resumed": {gemm, "skg", 1, false, fail, "limit", false},
		"stopped before a miss":  {gemm, "ks", 1, false, fail, "limit", true},
		"resumed, not retried":   {gemm, "sg", 1, true, fail, "limit", false},
		"a run with no retries":  {gemm, "sg", 0, false, fail, "limit", false},
		"the suite allows none":  {gemm + "retries: 0", "sg", 1, false, fail, "limit", false},
		"wrong":                  {gemm, "w", 1, false, fail, "output", false},
		"wrong, then good":       {gemm, "wg", 1, false, fail, "output", false},
		"wrong in the retry":     {gemm, "sw", 2, false, fail, "output", false},
		"no speed limit": {
			limited("memory", "", "{metric: coverage, min: 100%}"), "g", 1, false, fail, "limit", false,
		},
		"a soak": {
			limited("soak", "duration: 1m", "{metric: rate, peers: 7%}"), "sg", 1, false, fail, "limit", false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			did := func(w sim.Work, letter byte) bool { return c.tries[w.Attempt-1] == letter }
			m := sim.Run(t, sim.Config{Suite: c.suite, Fault: sim.Fault{
				Attempts: map[string]int{"gemm": len(c.tries), "soak": len(c.tries)},
				Wrong:    func(w sim.Work) bool { return did(w, 'w') && !w.On(gpu, sim.Compute) && w.GPUs[0] < gpu },
				Scale: func(w sim.Work) float64 {
					if (did(w, 's') || did(w, 'w')) && w.On(gpu, sim.Compute) {
						return 0.8
					}
					return 1
				},
			}})
			ev, _ := m.Grade(t)
			step := ev.Plan.Steps[0]
			attempts, _ := ev.Attempts(step.ID)
			for i, attempt := range attempts {
				dir := record.DirOf(step.ID, i+1)
				attempt.Retry = i > 0 && !c.unmarked && c.tries[i-1] != 'k'
				if c.tries[i] == 'k' {
					attempt.Exits[2].Ending = record.Interrupted
					delete(m, dir.Stdout(step.Processes[2].Name))
				}
				m.Put(t, dir.Record(), attempt)
			}
			ev.Run.Options.Retries = c.allowed
			m.Put(t, record.RunMember, ev.Run)

			ev, results := m.Grade(t)
			if f := wantCode(t, results, c.verdict, c.code); c.verdict == pass &&
				(f.Status != record.Warn || f.Labels["gpu"] != gpu || f.Attempt != 1) {
				t.Errorf("got %+v", f)
			}
			if graded, err := grade.Entry(ev, step.Benchmark); err != nil || graded[0].Retry != c.again {
				t.Errorf("a retry is due: %t, %v", !c.again, err)
			}
		})
	}
}

func TestAWrongResultIsTheWholeFinding(t *testing.T) {
	for _, use := range []string{"gemm", "memory", "sm", "linpack", "host-gemm", "host-memory", "host-memory-test"} {
		for code, finished := range map[int]bool{1: true, 139: false} {
			_, results := sim.Run(t, sim.Config{
				Suite: "{name: one, benchmarks: [{use: " + use + "}]}", Host: rig.Guest(rig.H100(), 1),
				Fault: sim.Fault{
					Wrong:  func(sim.Work) bool { return true },
					Output: func(_ record.Step, _ record.Process, out *sim.Output) { out.Code = code },
				},
			}).Grade(t)
			exited := slices.ContainsFunc(results.Findings, func(f record.Finding) bool { return f.Code == "process-exited" })
			if results.Verdict != record.VerdictFail || exited == finished {
				t.Errorf("%s with code %d: %+v", use, code, results.Findings)
			}
		}
	}
}
