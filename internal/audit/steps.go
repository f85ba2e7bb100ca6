package audit

import (
	"maps"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// ledger checks a bundle's members against its own plan.
type ledger struct {
	*evidence.Node
	check *Check
	x     *examination
	// attempts are by step, and have every planned step.
	attempts map[string][]record.Attempt
	// unexplained holds the members that the plan has not accounted for.
	unexplained map[string]bool
}

// checkSteps checks that the bundle holds what a run of its own suite leaves, and nothing else.
func (x *examination) checkSteps(own *evidence.Node, claimed record.Results) (map[string][]record.Attempt, error) {
	check := x.Check(Order)
	l := &ledger{own, check, x, map[string][]record.Attempt{}, map[string]bool{}}
	for _, name := range own.Members.Names() {
		l.unexplained[name] = true
	}
	l.account(bundles.SignerMember, bundles.ChallengeMember, record.SuiteMember, record.RunMember, record.ResultsMember)
	l.checkSessions()
	l.checkFacts()
	l.accountQuotes()
	for _, step := range l.Plan.Steps {
		if err := l.readAttempts(step); err != nil {
			return nil, err
		}
	}
	l.checkMissing(claimed)
	journal := l.journal()
	x.checkJournal(journal)
	l.tellLongWaits(journal)
	if err := l.checkKernelLogs(journal); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(l.unexplained)) {
		parts := strings.Split(name, "/")
		attempts, planned := l.attempts[parts[min(1, len(parts)-1)]]
		if len(parts) == 4 && name == "steps/"+parts[1]+"/"+parts[2]+"/step.json" && planned {
			check.breach("attempt-missing",
				"%s has an attempt %s, but no attempt %d", parts[1], parts[2], len(attempts)+1)
		} else {
			check.breach("member-unplanned", "no planned step accounts for %s", name)
		}
	}
	return l.attempts, nil
}

func (l *ledger) account(names ...string) {
	for _, name := range names {
		delete(l.unexplained, name)
	}
}

func (l *ledger) readAttempts(step record.Step) error {
	attempts, err := l.Attempts(step.ID)
	l.attempts[step.ID] = attempts
	for i, attempt := range attempts {
		dir := record.DirOf(step.ID, attempt.Number)
		l.account(dir.Record(), dir.Telemetry())
		ran := step
		if l.x.olderEntry(l.Suite, step.Benchmark) && !sameProcessNames(step, attempt.Step) {
			// The run was resumed after an upgrade that changed this step.
			l.x.shortfall(Order, olderCommand,
				"attempt %d of %s has other processes, so its output is not graded", attempt.Number, step.ID)
			ran = attempt.Step
		}
		for _, process := range ran.Processes {
			l.account(dir.Stdout(process.Name), dir.Stderr(process.Name))
		}
		l.checkAttempt(ran, attempt, attempts[:i])
	}
	return err
}

func (l *ledger) checkAttempt(step record.Step, attempt record.Attempt, earlier []record.Attempt) {
	n := attempt.Number
	switch {
	case attempt.Recorded != n:
		l.check.breach("attempt-missing", "attempt %d of %s was recorded as attempt %d", n, step.ID, attempt.Recorded)
	case n == 1 && attempt.Retry:
		l.check.breach("attempt-missing",
			"the first attempt of %s is a retry, so the one that missed its limit is gone", step.ID)
	case n > 1 && !attempt.Retry && attempt.Session <= earlier[n-2].Session:
		l.check.breach("attempt-extra", "attempt %d of %s is neither a retry nor part of a resumed run", n, step.ID)
	}
	older := l.x.olderEntry(l.Suite, step.Benchmark)
	l.x.compareStep(step, attempt.Step, "the bundle's own suite and seed plan", older, l.x.asks(step.Benchmark))
	if attempt.Session < 1 || attempt.Session > len(l.Run.Sessions) || l.Run.Sessions[attempt.Session-1].Across != nil {
		l.check.breach("session-missing",
			"%s ran in session %d, of which %s has no record", step.ID, attempt.Session, record.RunMember)
		return
	}
	if !exitsMatch(step, attempt) {
		l.check.breach("step-differs", "%s records the ends of other processes than were planned", step.ID)
		return
	}
	session := l.Run.Sessions[attempt.Session-1]
	for i, exit := range attempt.Exits {
		if exit.Ending == record.NotStarted {
			continue
		}
		var host *record.Fingerprint
		if session.Before >= 1 && session.Before <= len(l.Hosts) {
			host = l.Hosts[session.Before-1]
		}
		checkProcess(l.check, step.ID, processOf(step, attempt.Step, i, older), exit, session, host)
	}
}

// processOf gives a step's ith planned process. An older benchmark may have run it in another image.
func processOf(planned, ran record.Step, i int, older bool) record.Process {
	process := planned.Processes[i]
	if older && i < len(ran.Processes) {
		process.Image = ran.Processes[i].Image
	}
	return process
}

// checkProcess checks the image of a process that started and, unless host is nil, what it was given.
func checkProcess(
	check *Check, step string, process record.Process, exit record.Exit,
	session record.Session, host *record.Fingerprint,
) {
	recorded := slices.ContainsFunc(session.Images, func(image record.Image) bool {
		return image.Name == process.Image
	})
	if session.Engine.Kind != record.EngineProcess && !recorded {
		check.breach("image-unrecorded", "%s ran in image %s, whose digest is not on record", step, process.Image)
	}
	if host != nil {
		for _, extra := range unasked(process, exit.Access, host) {
			check.breach("access-differs",
				"%s: %s was given %s, which its plan does not ask for", step, process.Name, extra)
		}
	}
}

// checkMissing decides whether an absent step was never reached, or was removed from the bundle.
func (l *ledger) checkMissing(claimed record.Results) {
	n, only := l.Run.LastOfSuite(), l.Run.Options.Only
	counted := map[string]int{}
	for _, step := range claimed.Steps {
		counted[step.ID] = step.Attempts
	}
	reached, unrun := -1, 0
	for i, step := range l.Plan.Steps {
		if slices.ContainsFunc(l.attempts[step.ID], func(a record.Attempt) bool { return a.Session == n }) {
			reached = i
		}
	}
	// A run that is resumed by force, on other hardware or past its window, seals at once.
	// A node of a cluster that died in its suite may come back only for the tests between nodes.
	last := l.Run.Sessions[n-1]
	stopped := last.Stopped != "" || n > 1 && reached < 0 || last.After == 0 && n < len(l.Run.Sessions)
	for i, step := range l.Plan.Steps {
		switch held := len(l.attempts[step.ID]); {
		case held > 0 && counted[step.ID] > held:
			l.check.breach("attempt-missing",
				"the results count %d attempts of %s, and the bundle holds %d", counted[step.ID], step.ID, held)
		case held > 0:
		case counted[step.ID] > 0:
			l.check.breach("step-missing", "%s is not in the bundle, yet the results count it", step.ID)
		case len(only) > 0 && !slices.Contains(only, step.Benchmark), stopped && i > reached:
			unrun++
		default:
			l.check.breach("step-missing", "%s is not in the bundle, and the run did not stop before it", step.ID)
		}
	}
	if unrun > 0 {
		l.check.remark(Incomplete, "not-run", "%d of %s did not run: the run was stopped early or limited by --only",
			unrun, text.Count(len(l.Plan.Steps), "step"))
	}
}
