// Package grade works out measurements, findings and the verdict from a run's
// raw evidence. It is pure, and a run and a later reader of its bundle share it.
package grade

import (
	"cmp"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/plan"
)

// node is one server's run, being graded.
type node struct {
	*evidence.Node
	whole *wholeRun
}

func newNode(run *evidence.Node) node {
	e := node{run, &wholeRun{figures: map[string][]record.Measurement{}}}
	e.whole.node = e
	return e
}

// Node grades one server's run, and leaves the parts to act on to package diagnose. It starts from the plan,
// not from what was recorded, so that whatever is missing counts against the run.
func Node(run *evidence.Node) (record.Results, error) {
	e := newNode(run)
	results := record.Results{Measurements: []record.Measurement{}, Steps: []record.StepResult{}}
	findings := slices.Concat(Hardware(e.Hosts...), e.planned())
	measured, err := e.measured(&results)
	if err != nil {
		return results, err
	}
	findings = append(findings, measured...)
	if findings, results.Order, err = e.withHealth(findings); err != nil {
		return results, err
	}
	findings = append(findings, e.sessions()...)
	findings = append(findings, e.coverage(results)...)

	results.Findings, results.Verdict = findings, Judge(findings)
	return results, nil
}

// Judge sorts findings, the worst first, and returns the verdict that they come to.
func Judge(findings []record.Finding) record.Verdict {
	slices.SortStableFunc(findings, func(a, b record.Finding) int {
		return cmp.Compare(b.Status.Rank(), a.Status.Rank())
	})
	return record.Worst(findings).Verdict()
}

// planned gives the plan's findings. Before revision 3 no built-in benchmark
// tested NPU compute, so such a run is not held to it under its own suite.
func (e node) planned() []record.Finding {
	findings := slices.Clone(e.Plan.Findings)
	for i, f := range findings {
		if f.Code == plan.CodeNPUsUntested && e.Revisions().Rules < 3 {
			findings[i].Status = record.Warn
		}
	}
	return findings
}

// sessions reports how the run itself went.
func (e node) sessions() []record.Finding {
	var findings []record.Finding
	add := func(status record.Status, code, format string, args ...any) {
		findings = record.AddOnce(findings, record.NewFinding(status, code, format, args...))
	}
	starts := 0
	for _, session := range e.Run.Sessions {
		if session.Across == nil {
			starts++
		}
		if session.Engine.Kind == record.EngineProcess {
			add(record.Note, "plain-processes",
				"The benchmarks ran as plain processes, not in containers: %s.", session.Engine.Why)
		}
		if session.Stopped != "" {
			add(record.Warn, "stopped", "The run was stopped early: %s.", session.Stopped)
		}
		for _, warning := range session.Warnings {
			add(record.Warn, "engine", "%s", warning)
		}
	}
	if starts > 1 {
		add(record.Note, "resumed",
			"The run was resumed: it took %d starts, and every attempt is in the bundle.", starts)
	}
	if last := e.Run.Sessions[len(e.Run.Sessions)-1]; last.After < 2 || last.After != len(e.Hosts) {
		add(record.Incomplete, "no-closing-fingerprint", "The hardware was not looked at again after the last step.")
	}
	return findings
}

// coverage says plainly what a PASS would not mean.
func (e node) coverage(results record.Results) []record.Finding {
	var findings []record.Finding
	add := func(status record.Status, code, format string, args ...any) {
		findings = append(findings, record.NewFinding(status, code, format, args...))
	}
	if len(e.Plan.Steps) == 0 {
		add(record.Incomplete, "nothing-run", "No benchmark of the suite fits this host.")
	}
	npusUntested := len(e.Hosts[0].NPUs) > 0 && !e.Suite.MeasuresNPUCompute()
	if !e.testedAccelerator(results) || npusUntested && len(e.Hosts[0].GPUs) == 0 {
		add(record.Note, "no-gpu-tested", "No GPU was tested.")
	}
	if npusUntested {
		add(record.Note, "npu-compute", "No entry of the suite tests NPU compute.")
	}
	if e.Suite.Expect() == nil {
		add(record.Note, "not-checked", "No order was checked.")
	}
	return findings
}

func (e node) testedAccelerator(results record.Results) bool {
	for i, step := range e.Plan.Steps {
		if results.Steps[i].Finished && slices.ContainsFunc(step.Processes, vendors.Asked) {
			return true
		}
	}
	return slices.ContainsFunc(results.Measurements, func(m record.Measurement) bool {
		_, named := vendors.Named(e.Hosts[0], m.Labels)
		return named
	})
}
