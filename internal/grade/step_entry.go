package grade

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/plan"
)

// measured grades every planned step and every limit. It adds the steps and measurements to results.
func (e node) measured(results *record.Results) ([]record.Finding, error) {
	var findings []record.Finding
	var concluded []record.Measurement
	lists := make([][]record.Measurement, 0, len(e.Plan.Entries)+1)
	for _, entry := range e.Plan.Entries {
		steps, err := e.entry(entry.Name)
		if err != nil {
			return nil, err
		}
		own := measurementsOf(steps)
		for _, graded := range steps {
			results.Steps = append(results.Steps, graded.Result)
			findings = append(findings, graded.Findings...)
		}
		whole, problems := e.conclude(entry, own)
		lists, own = append(lists, own), append(own, whole...)
		g := e.gauge(entry, own)
		whole = own[len(own)-len(whole):]
		for _, h := range g.hold(whole) {
			findings = append(findings, h.Finding)
		}
		concluded = append(concluded, whole...)
		findings = append(findings, problems...)
		findings = append(findings, g.gaps(own)...)
	}
	if all := slices.Concat(append(lists, concluded)...); all != nil {
		results.Measurements = all
	}
	findings = append(findings, e.lacking(results.Measurements)...)
	if len(e.Run.Options.Only) > 0 {
		finding := record.NewFinding(record.Incomplete, "only",
			"The run was limited by --only, so it is no acceptance of the whole suite.")
		finding.Fix = "Run the suite without --only."
		findings = append(findings, finding)
	}
	return findings, nil
}

// Entry grades the steps of one suite entry, in the plan's order. Peers are found across all of them.
func Entry(e *evidence.Node, name string) ([]GradedStep, error) { return newNode(e).entry(name) }

func (e node) entry(name string) ([]GradedStep, error) {
	other := func(step record.Step) bool { return step.Benchmark != name }
	return e.steps(name, slices.DeleteFunc(slices.Clone(e.Plan.Steps), other))
}

// Step grades one planned step by itself, with no peers but those in it.
func Step(e *evidence.Node, step record.Step) (GradedStep, error) {
	graded, err := newNode(e).steps(step.Benchmark, []record.Step{step})
	if err != nil {
		return GradedStep{}, err
	}
	return graded[0], nil
}

func (e node) steps(name string, steps []record.Step) ([]GradedStep, error) {
	entry, graded := *e.Suite.Entry(name), make([]GradedStep, len(steps))
	for i, step := range steps {
		var err error
		if graded[i], err = e.readStep(step); err != nil {
			return nil, err
		}
	}
	all := measurementsOf(graded)
	g := e.gauge(entry, all)
	for i, step := range steps {
		s := &graded[i]
		for n := range s.tries {
			then := g
			if n < len(s.tries)-1 {
				// An earlier attempt is compared with the peers that it had.
				others := slices.DeleteFunc(slices.Clone(all), func(m record.Measurement) bool {
					return m.Step == step.ID
				})
				then = e.gauge(entry, append(others, s.tries[n].standing...))
			}
			s.tries[n].held = then.hold(s.tries[n].standing)
		}
		retries := e.retries(entry, step)
		s.settle(retries)
		s.countInterruptions(retries)
		s.Result.Status = record.Worst(s.Findings)
	}
	return graded, nil
}

func measurementsOf(steps []GradedStep) []record.Measurement {
	if len(steps) == 1 {
		return slices.Clip(steps[0].measurements)
	}
	lists := make([][]record.Measurement, len(steps))
	for i, step := range steps {
		lists[i] = step.measurements
	}
	return slices.Concat(lists...)
}

// soakSeconds is the planned length from which a step tests endurance. Such a step is never retried.
const soakSeconds = 300

func (e node) retries(entry plan.Entry, step record.Step) int {
	if _, chain := entry.Benchmark.(bench.Concluder); chain || step.ExpectSeconds >= soakSeconds {
		return 0
	}
	// If the run asked for more retries than the suite allows, this gives the suite's maximum.
	allowed, _ := e.Suite.Retries(&e.Run.Options.Retries)
	return allowed
}

// try is one attempt at a step.
type try struct {
	retry, finished bool
	// untried is true if none of its processes was given to the engine.
	untried bool
	// clean is true if it ran to its end, and has no failure other than a missed limit.
	clean bool
	// standing is what it measured, with the earlier figures that it did not measure again.
	standing []record.Measurement
	held     []held
}

func (t try) missed() bool {
	return slices.ContainsFunc(t.held, func(h held) bool { return h.Status == record.Fail })
}

func (t try) onlySlow() bool {
	return t.clean && !slices.ContainsFunc(t.held, func(h held) bool { return h.Status == record.Fail && !h.speed })
}

// settle adds the findings of the limits. A missed limit stays a failure unless an allowed retry met it.
// Every later attempt counts as a retry, or a vendor could stop and resume a run until it passed.
func (s *GradedStep) settle(allowed int) {
	if len(s.tries) == 0 {
		return
	}
	last := len(s.tries) - 1
	first := slices.IndexFunc(s.tries, try.missed)
	worseThanSlow := func(t try) bool { return t.missed() && !t.onlySlow() }
	excusable := first >= 0 && record.Worst(s.Findings) != record.Fail && !slices.ContainsFunc(s.tries, worseThanSlow)
	s.Retry = excusable && s.tries[last].missed() && last-first < allowed && (first == last || s.tries[first+1].retry)
	forgiven := excusable && first < last && last-first <= allowed && s.tries[first+1].retry

	key := func(h held) string { return h.Check.Metric + " " + h.Labels.String() }
	failing, reported := map[string]bool{}, map[int]map[string]bool{}
	for _, h := range s.tries[last].held {
		s.Findings = append(s.Findings, h.Finding)
		if h.Status == record.Fail {
			failing[key(h)] = true
			if reported[h.Attempt] == nil {
				reported[h.Attempt] = map[string]bool{}
			}
			reported[h.Attempt][key(h)] = true
		}
	}
	for n, t := range s.tries[:last] {
		for _, h := range t.held {
			if h.Status != record.Fail || h.Attempt != n+1 || reported[h.Attempt][key(h)] {
				continue
			}
			finding := h.Finding
			finding.Phrase = record.Say("in attempt %d, %s", h.Attempt, h.Phrase)
			if forgiven && !failing[key(h)] {
				finding.Status, finding.Code = record.Warn, "passed-on-retry"
				finding.Phrase = record.Say("it passed on a retry, but %s", finding.Phrase)
			}
			finding.Message = finding.Phrase.String()
			s.Findings = append(s.Findings, finding)
		}
	}
	// Retries of its peers can move their median, so the miss that caused this retry may no longer be one.
	if first < 0 && slices.ContainsFunc(s.tries, func(t try) bool { return t.retry }) {
		finding := record.NewFinding(record.Warn, "passed-on-retry", "it passed on a retry")
		finding.Origin = record.Origin{Benchmark: s.Result.Benchmark, Step: s.Result.ID}
		s.Findings = append(s.Findings, finding)
	}
}
