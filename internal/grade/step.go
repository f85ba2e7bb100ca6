package grade

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/binding"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// GradedStep is what all the attempts at one step come to.
type GradedStep struct {
	Result   record.StepResult
	Findings []record.Finding
	// Retry is true if the step only missed a speed limit, and may run once more.
	Retry bool

	measurements []record.Measurement
	tries        []try
}

// readStep grades a step, apart from its limits. The last attempt decides, with two exceptions:
// a failure in any attempt counts, and an earlier figure is kept unless it is measured again.
func (e node) readStep(step record.Step) (GradedStep, error) {
	attempts, err := e.Attempts(step.ID)
	if err != nil {
		return GradedStep{}, err
	}
	graded := GradedStep{Result: record.StepResult{
		ID: step.ID, Benchmark: step.Benchmark, Title: step.Title, Attempts: len(attempts),
	}}
	if len(attempts) == 0 {
		graded.Findings = []record.Finding{e.notRun(step)}
	}
	for i, attempt := range attempts {
		reading, findings, err := e.readAttempt(step, attempt)
		if err != nil {
			return graded, err
		}
		t := try{retry: attempt.Retry, finished: finished(attempt, findings), untried: Untried(attempt.Exits)}
		t.clean = t.finished && record.Worst(findings) != record.Fail
		if i < len(attempts)-1 {
			findings = ofEarlierAttempt(findings)
		} else {
			graded.Result.Facts = reading.Facts
			graded.Result.Finished = t.finished
		}
		graded.Findings = append(graded.Findings, findings...)

		graded.measurements = update(graded.measurements, reading.Measurements)
		t.standing = graded.measurements
		graded.tries = append(graded.tries, t)
	}
	return graded, nil
}

// update gives the later measurements, after those of the earlier ones that were not measured again.
func update(earlier, later []record.Measurement) []record.Measurement {
	if len(earlier) == 0 {
		return later
	}
	again := map[string]bool{}
	for _, m := range later {
		again[identity(m)] = true
	}
	kept := slices.DeleteFunc(slices.Clone(earlier), func(m record.Measurement) bool { return again[identity(m)] })
	return append(kept, later...)
}

func identity(m record.Measurement) string { return m.Metric + " " + m.Labels.String() }

// finished is true when another attempt has nothing to add: all was measured,
// or the programs ran to their end and showed a fault.
func finished(attempt record.Attempt, findings []record.Finding) bool {
	cutShort := slices.ContainsFunc(attempt.Exits, func(exit record.Exit) bool { return exit.Ending != record.Exited })
	return !cutShort && record.Worst(findings) != record.Incomplete
}

func (e node) notRun(step record.Step) record.Finding {
	finding := record.NewFinding(record.Incomplete, "not-run", "it did not run")
	if only := e.Run.Options.Only; len(only) > 0 && !slices.Contains(only, step.Benchmark) {
		finding = record.NewFinding(record.Incomplete, "not-run", "it was left out by --only")
	}
	finding.Origin = record.Origin{Benchmark: step.Benchmark, Step: step.ID}
	return finding
}

// readAttempt hands the parser the planned step, not the recorded one, so a
// bundle cannot choose what is expected of it.
func (e node) readAttempt(step record.Step, attempt record.Attempt) (bench.Reading, []record.Finding, error) {
	origin := record.Origin{Benchmark: step.Benchmark, Step: step.ID, Attempt: attempt.Number}
	outputs, err := e.Outputs(step, attempt)
	if err != nil {
		return bench.Reading{}, nil, err
	}
	reading := e.Suite.Entry(step.Benchmark).Benchmark.Read(step, outputs)
	e.derive(step, attempt.Number, &reading)
	for i := range reading.Measurements {
		reading.Measurements[i].Origin = origin
	}
	var findings []record.Finding
	for i, process := range step.Processes {
		out := outputs[i]
		if exitedForItsFailure(process, out.Exit, reading) {
			out.Exit.Code = new(0)
		}
		own := OfExit(out)
		if reading.Status() != record.Fail && toldOfAWrongResult(out) {
			own = append(own, record.NewFinding(record.Incomplete, wrongUnexplained,
				"%s exited as it does after a wrong result, and its log shows none: start a new run", process.Name))
		}
		for _, finding := range own {
			finding.Origin, finding.Labels = origin, maps.Clone(process.Labels)
			findings = append(findings, finding)
		}
	}
	// When nothing started, the parser can only repeat that all is missing.
	if slices.ContainsFunc(outputs, func(out bench.Output) bool { return out.Exit.Ending != record.NotStarted }) {
		for _, problem := range reading.Problems {
			findings = append(findings, problem.Finding("output", origin))
		}
	}
	return reading, findings, nil
}

// wrongUnexplained is not cleared by a later attempt, or deleting the line of a wrong result would give a PASS.
const wrongUnexplained = "wrong-unexplained"

// toldOfAWrongResult is true of one of our own programs, with check values, that ran to its end and exited with 1.
func toldOfAWrongResult(out bench.Output) bool {
	first, _, _ := strings.Cut(out.Stdout, "\n")
	_, bound := binding.StartOf(first)
	return bound && out.Exit.Ending == record.Exited && out.Exit.Code != nil && *out.Exit.Code == 1 &&
		lastLine(out.Stdout) == binding.End
}

// exitedForItsFailure is true of a program that printed all its results, and ended with code 1 since one was wrong.
// That failure is the whole finding.
func exitedForItsFailure(process record.Process, exit record.Exit, reading bench.Reading) bool {
	if exit.Ending != record.Exited || exit.Code == nil || *exit.Code != 1 {
		return false
	}
	has := func(status record.Status) bool {
		return slices.ContainsFunc(reading.Problems, func(p bench.Problem) bool {
			return p.Status == status && maps.Equal(p.Labels, p.Labels.With(process.Labels))
		})
	}
	return has(record.Fail) && !has(record.Incomplete)
}

// OfExit reports a process that did not end well, or that could not be removed.
func OfExit(out bench.Output) []record.Finding {
	var findings []record.Finding
	exit := out.Exit
	if !exit.OK() {
		message := exit.Why
		if exit.Ending == record.Exited && exit.Code != nil {
			message = strings.TrimSpace(fmt.Sprintf("%s exited with code %d %s", exit.Process, *exit.Code, exit.Why))
			if last := lastLine(out.Stderr); last != "" {
				message += ": " + last
			}
		}
		findings = append(findings, record.NewFinding(record.Incomplete, "process-"+string(exit.Ending), "%s", message))
	}
	if exit.Leftover != "" {
		finding := record.NewFinding(record.Warn, "leftover", "%s could not be removed", exit.Leftover)
		finding.Fix = "It stops by itself at its deadline, unless it is stuck in a driver: then reboot."
		findings = append(findings, finding)
	}
	return findings
}

// lastLine is the last line of a stream that has a word in it, so that separators such as "-----" are skipped.
func lastLine(stream string) string {
	for stream != "" {
		i := strings.LastIndexAny(stream, "\r\n")
		line := strings.TrimSpace(stream[i+1:])
		if strings.Trim(line, "-=*# ") != "" && !strings.HasPrefix(line, record.ProofPrefix) {
			return text.Clip(line, 300)
		}
		stream = stream[:max(i, 0)]
	}
	return ""
}

// ofEarlierAttempt keeps the failures, and sums up as one warning why the attempt was not the last.
func ofEarlierAttempt(findings []record.Finding) []record.Finding {
	var kept []record.Finding
	warned := false
	for _, finding := range findings {
		switch {
		case finding.Status == record.Fail || finding.Code == wrongUnexplained:
			kept = append(kept, finding)
		case finding.Status == record.Incomplete && !warned:
			warned = true
			finding.Status, finding.Code, finding.Fix = record.Warn, "earlier-attempt", ""
			finding.FixPhrase = nil
			finding.Phrase = record.Say("attempt %d did not finish: %s", finding.Attempt,
				cmp.Or(finding.Phrase, record.Say("%s", finding.Message)))
			finding.Message = finding.Phrase.String()
			kept = append(kept, finding)
		}
	}
	return kept
}
