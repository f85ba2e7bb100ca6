//go:build linux

package toy

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/sim"
)

const (
	olderSuite = `
name: older
benchmarks:
  - use: memory
    with: {tests: [bandwidth, pattern]}
  - use: nccl-tests
    with: {collectives: [all_reduce, all_gather]}
`
	gather = "nccl-tests.all_gather"
)

func edit[T any](t *testing.T, m sim.Members, name string, change func(*T)) {
	var value T
	if err := json.Unmarshal(m[name], &value); err != nil {
		t.Fatal(err)
	}
	change(&value)
	m.Put(t, name, value)
}

// dropSteps removes steps from the evidence, and gives the claim's line for each to change.
func dropSteps(t *testing.T, m sim.Members, prefix string, change func(*record.StepResult) (keep bool)) {
	maps.DeleteFunc(m, func(name string, _ []byte) bool { return strings.HasPrefix(name, "steps/"+prefix) })
	m.Recount(t)
	edit(t, m, record.ResultsMember, func(r *record.Results) {
		var kept []record.StepResult
		for _, step := range r.Steps {
			if !strings.HasPrefix(step.ID, prefix) || change(&step) {
				kept = append(kept, step)
			}
		}
		r.Steps = kept
	})
}

func TestOlderBenchmarks(t *testing.T) {
	neverPlanned := func(*record.StepResult) bool { return false }
	for name, c := range map[string]struct {
		change func(*testing.T, sim.Members)
		exit   int
		code   string
	}{
		"a step that it never planned": {exit: 0, code: "not-recorded", change: func(t *testing.T, m sim.Members) {
			dropSteps(t, m, gather, neverPlanned)
		}},
		"a benchmark with no step": {exit: 3, code: "not-recorded", change: func(t *testing.T, m sim.Members) {
			dropSteps(t, m, "memory", neverPlanned)
		}},
		"a stop before a renamed step": {exit: 3, code: "not-recorded", change: func(t *testing.T, m sim.Members) {
			dropSteps(t, m, gather, func(s *record.StepResult) bool {
				s.ID, s.Attempts = "nccl-tests.gather", 0
				return true
			})
		}},
		"a step that the claim counts": {exit: 4, code: "step-missing", change: func(t *testing.T, m sim.Members) {
			dropSteps(t, m, gather, func(*record.StepResult) bool { return true })
		}},
		"another image": {exit: 0, code: "older-command", change: func(t *testing.T, m sim.Members) {
			var today string
			edit(t, m, record.DirOf("memory", 1).Record(), func(a *record.Attempt) {
				for i := range a.Step.Processes {
					today, a.Step.Processes[i].Image = a.Step.Processes[i].Image, "former"
				}
			})
			edit(t, m, record.RunMember, func(run *record.Run) {
				images := run.Sessions[0].Images
				images[slices.IndexFunc(images, func(i record.Image) bool { return i.Name == today })].Name = "former"
			})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			m := sim.Run(t, sim.Config{Suite: olderSuite})
			_, results := m.Grade(t)
			m.Put(t, record.ResultsMember, results)
			c.change(t, m)
			a := assessLater(t, m)
			checks := fmt.Sprintf("%+v", a.Checks)
			if a.Exit != c.exit || !strings.Contains(checks, "Code:"+c.code) {
				t.Errorf("want exit %d and %s, got exit %d and %s", c.exit, c.code, a.Exit, checks)
			}
		})
	}
}

func TestAnOlderStepIsReadByItsOwnBenchmark(t *testing.T) {
	wrong := sim.Fault{Wrong: func(w sim.Work) bool { return w.On("0000:4d:00.0", sim.HBM) }}
	m := sim.Run(t, sim.Config{Suite: olderSuite, Fault: wrong})
	_, results := m.Grade(t)
	results.Steps = slices.DeleteFunc(results.Steps, func(s record.StepResult) bool { return s.ID == "memory" })
	m.Put(t, record.ResultsMember, results)
	edit(t, m, record.DirOf("memory", 1).Record(), func(a *record.Attempt) { a.Step.Benchmark = "nccl-tests" })
	if a := assessLater(t, m); a.Exit != 1 || a.Findings[0].Benchmark != "memory" {
		t.Errorf("exit %d, with the findings %+v and the checks %+v", a.Exit, a.Findings, a.Checks)
	}
}

// assessLater has the toy appliance audit a run. Both benchmarks of olderSuite have a later revision there.
func assessLater(t *testing.T, m sim.Members) audit.Assessment {
	key, err := keys.Generate("")
	if err != nil {
		t.Fatal(err)
	}
	l := lab.New(t)
	bundle, trusted := l.Write("out.tgz", string(m.Seal(t, key))), l.Write("vendor.pub", string(key.Public().PEM()))
	printed := l.Appliance("audit", bundle, "--pubkey", trusted, "--json").Stdout
	var all struct{ Bundles []audit.Assessment }
	if err := json.Unmarshal([]byte(printed), &all); err != nil {
		t.Fatalf("%v: %s", err, printed)
	}
	return all.Bundles[0]
}
