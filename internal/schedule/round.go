package schedule

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/plan"
)

// round is jobs that share no port, run side by side as one step.
type round struct {
	entry plan.Entry
	// test is the same for all rounds of a stage.
	test, title string
	jobs        []job
	// then, unless nil, is called once the jobs have their outcomes.
	then func()

	step record.Step
	// places has, for each job, the indices of its processes in step.
	places [][]int
}

// job is a pair or a group.
type job struct {
	step record.Step
	// labels are added to all that it measures. host gives the rated speeds for those figures.
	labels record.Labels
	host   *record.Fingerprint
	read   func([]bench.Output) bench.Reading
	// readsExits is set where read judges how the processes ended.
	readsExits bool
	// faultsStand is set where a FAIL in the output, such as a wrong sum, cannot be caused by losing a partner.
	faultsStand bool
	keep        func(outcome)
}

// outcome is what came of a job, before any limit.
type outcome struct {
	measurements []grade.Across
	findings     []record.Finding
	origin       record.Origin
	started      bool
	// stopped is true if some process was interrupted, and none failed by itself.
	stopped bool
	// seconds is how long the shortest process ran.
	seconds float64
}

// JobOf names the pair or group that a process of a step belongs to.
// A process that fails is a reason to stop only those of its own job.
func JobOf(process record.Process) string {
	name, _, _ := strings.Cut(process.Name, "-")
	return name
}

// join makes the step. The processes that listen come first, so that they start together.
func (r *round) join(id string) {
	r.step = record.Step{ID: id, Benchmark: r.entry.Name, Title: r.title}
	r.places = make([][]int, len(r.jobs))
	for i, j := range r.jobs {
		r.places[i] = make([]int, len(j.step.Processes))
		r.step.ExpectSeconds = max(r.step.ExpectSeconds, j.step.ExpectSeconds)
		r.step.DeadlineSeconds = max(r.step.DeadlineSeconds, r.entry.Deadline(j.step.DeadlineSeconds))
	}
	for _, listens := range []bool{true, false} {
		for i, j := range r.jobs {
			for k, process := range j.step.Processes {
				if (process.Listens != 0) == listens {
					process.Name = strconv.Itoa(i+1) + "-" + process.Name
					r.places[i][k] = len(r.step.Processes)
					r.step.Processes = append(r.step.Processes, process)
				}
			}
		}
	}
}

// read gives each job's own outputs, and what its benchmark makes of them.
func (r *round) read(outputs []bench.Output) (printed [][]bench.Output, readings []bench.Reading) {
	printed, readings = make([][]bench.Output, len(r.jobs)), make([]bench.Reading, len(r.jobs))
	bench.SideBySide(len(r.jobs), func(i int) {
		for k, process := range r.jobs[i].step.Processes {
			printed[i] = append(printed[i], outputs[r.places[i][k]])
			printed[i][k].Exit.Process = process.Name
		}
		readings[i] = r.jobs[i].read(printed[i])
	})
	return printed, readings
}

// settle hands each job its outcome. A job that lost a node or was stopped has none,
// but a fault or a missed limit that it had already shown still counts.
func (m *Machine) settle(r *round, outputs []bench.Output, cutShort bool) record.StepResult {
	origin := record.Origin{Benchmark: r.entry.Name, Step: r.step.ID, Attempt: 1}
	result := record.StepResult{
		ID: r.step.ID, Benchmark: r.entry.Name, Title: r.title, Attempts: 1, Finished: true, Status: record.Pass,
	}
	printed, readings := r.read(outputs)
	for i, j := range r.jobs {
		own, reading, lost, stopped := printed[i], readings[i], false, true
		var exits []record.Exit
		for k, process := range j.step.Processes {
			exit := &own[k].Exit
			if exit.Ending == record.Lost {
				m.out.lost[process.Node], lost = loss{cmp.Or(exit.Why, "no reason was given"), origin}, true
			}
			if exit.Leftover != "" {
				f := finding(r.entry, record.Warn, "leftover", nodeLabel(process.Node),
					"%s could not be removed", exit.Leftover)
				m.history = append(m.history, f)
			}
			stopped = stopped && exit.Ending == record.Interrupted
			exits = append(exits, *exit)
		}
		if cutShort {
			exits = nil // nothing is known of them
		}
		m.halted = m.halted || stopped || cutShort
		if lost || stopped || cutShort {
			result.Finished, result.Status = false, result.Status.Worse(record.Incomplete)
			m.history = append(m.history, m.faults(r, j, reading, own, origin, lost)...)
			m.interrupted(r, j, exits)
			continue
		}
		if result.Facts == nil && len(reading.Facts) > 0 {
			result.Facts = map[string]string{}
			for key, value := range reading.Facts {
				result.Facts[key] = strings.Clone(value)
			}
		}
		o := j.outcome(reading, own, origin)
		if record.Worst(o.findings) == record.Incomplete {
			result.Finished = false
			m.interrupted(r, j, exits)
		}
		result.Status = result.Status.Worse(record.Worst(o.findings))
		j.keep(o)
	}
	if r.then != nil {
		r.then()
	}
	return result
}

// faults gives the failures in the output of a job that was cut short.
func (m *Machine) faults(
	r *round, j job, reading bench.Reading, outputs []bench.Output, origin record.Origin, lost bool,
) []record.Finding {
	// A partner that was dying may have slowed the test down.
	if lost && !j.faultsStand {
		return nil
	}
	o := j.outcome(reading, outputs, origin)
	if !j.faultsStand {
		o.findings = nil
	}
	findings, _ := judge(m.suite, r.entry, []outcome{o})
	return slices.DeleteFunc(findings[0], func(f record.Finding) bool { return f.Status != record.Fail })
}

func (j job) outcome(reading bench.Reading, outputs []bench.Output, origin record.Origin) outcome {
	o := outcome{origin: origin}
	o.started = slices.ContainsFunc(outputs, func(out bench.Output) bool {
		return out.Exit.Ending != record.NotStarted
	})
	cause := slices.MaxFunc(outputs, func(a, b bench.Output) int {
		return cmp.Compare(blameRank(a.Exit), blameRank(b.Exit))
	})
	o.stopped, o.seconds = cause.Exit.Ending == record.Interrupted, math.Inf(1)
	for _, out := range outputs {
		o.seconds = min(o.seconds, max(*cmp.Or(out.Exit.Seconds, new(0.0)), 0))
	}
	for _, m := range reading.Measurements {
		m.Labels, m.Origin = m.Labels.With(j.labels), origin
		o.measurements = append(o.measurements, grade.Across{Measurement: m, Host: j.host})
	}
	// When nothing started, the parser can only repeat that all is missing.
	if o.started || j.readsExits {
		for _, problem := range reading.Problems {
			o.findings = append(o.findings, problem.Finding("output", origin))
		}
	}
	if !j.readsExits {
		// When one process fails, its partners fail too, so only the most likely cause is reported.
		cause.Exit.Leftover = ""
		o.findings = append(o.findings, grade.OfExit(cause)...)
		if len(o.measurements) == 0 && !bad(record.Worst(o.findings)) {
			o.findings = append(o.findings,
				record.Finding{Status: record.Incomplete, Code: "output", Message: "there is no result"})
		}
	}
	for i := range o.findings {
		o.findings[i].Origin, o.findings[i].Labels = origin, o.findings[i].Labels.With(j.labels)
	}
	return o
}

// blameRank is higher for an exit that is more likely to be the cause of a job's failure.
func blameRank(exit record.Exit) int {
	switch {
	case exit.OK():
		return 0
	case exit.Ending == record.Interrupted:
		return 1
	case exit.Ending == record.NotStarted:
		return 2
	}
	return 3
}

// unplanned is the outcome of a job for which the benchmark gave problems, and no step.
func unplanned(entry plan.Entry, planned bench.Plan, labels record.Labels) outcome {
	o := outcome{origin: record.Origin{Benchmark: entry.Name}}
	for _, problem := range planned.Problems {
		problem.Labels = problem.Labels.With(labels)
		o.findings = append(o.findings, problem.Finding("plan", o.origin))
	}
	if len(o.findings) == 0 {
		o.findings = append(o.findings, finding(entry, record.Incomplete, "plan", labels, "it found nothing to test"))
	}
	return o
}

// judge checks outcomes against the entry's limits, with each other as peers, and gives the findings of each.
// The figures of peers only help to set the level.
func judge(
	suite *plan.Suite, entry plan.Entry, outcomes []outcome, peers ...grade.Across,
) (findings [][]record.Finding, checked int) {
	var all []grade.Across
	for _, o := range outcomes {
		all = append(all, o.measurements...)
	}
	missed, checked := grade.HoldAcross(suite, entry, all, peers...)
	findings = make([][]record.Finding, len(outcomes))
	for i, o := range outcomes {
		findings[i] = slices.Concat(o.findings, slices.Concat(missed[:len(o.measurements)]...))
		missed = missed[len(o.measurements):]
	}
	return findings, checked
}

// unmeasured is true of an outcome that is worth another try: it has no figure, and shows no fault.
func (o outcome) unmeasured() bool {
	return len(o.measurements) == 0 && record.Worst(o.findings) == record.Incomplete
}
