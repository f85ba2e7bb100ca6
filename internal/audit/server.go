package audit

import (
	"slices"
	"sync"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// examineAlone audits a server that is a delivery by itself.
func (x *examination) examineAlone(bundle *bundles.Bundle) error {
	server, err := x.examineServer(bundle, true)
	if err != nil {
		return err
	}
	server.Node, server.ID = server.Host.Hostname, bundle.ID
	x.Servers = []*Server{server}
	x.checkAloneAgainstOrder(server)
	if x.options.Visit != nil {
		x.options.Visit(0, server)
	}
	return nil
}

// examineServer makes the checks that read one server's evidence. alone is false inside a cluster.
func (x *examination) examineServer(bundle *bundles.Bundle, alone bool) (*Server, error) {
	own, err := x.shared.ReadNode(bundle)
	if err != nil {
		return nil, err
	}
	host := own.Hosts[0]
	x.Host, x.Serial, x.Suite = host.Hostname, host.System.Serial, own.Suite.Name
	x.noteRevisions(own.Revisions(), benchmarksOf(own.Suite.Entries, nameAlone))

	// Decoding the claim and grading the output are both slow, and can run side by side.
	readClaim := inBackground(own.Claimed)
	planned := own
	if own, err = x.fitPlan(planned, readClaim); err != nil {
		return nil, err
	}
	gradeOwn := inBackground(func() (record.Results, error) { return Grade(own) })
	defer gradeOwn() //nolint:errcheck // it only waits, so that the bundle is not closed under it
	claimed, err := readClaim()
	if err != nil {
		return nil, err
	}
	x.Claimed = claimed.Verdict

	attempts, err := x.checkSteps(own, claimed)
	if err != nil {
		return nil, err
	}
	if replayed := own.Run.Replays; replayed != nil {
		x.Check(Order).remark(OK, "replay", "it says that it replays bundle %.12s, which excuses nothing", replayed.ID)
	}
	if x.answered != nil {
		x.checkAnswer(own, attempts)
		x.checkFingerprints(own)
	}
	// The serials of a cluster's challenge are spread over its nodes. Those of a server's own are all in it.
	if from := own.Run.Delivery(); alone && from != "" {
		f := delivery.TakenOut(from)
		x.Check(Order).remark(Incomplete, f.Code, "%s", f.Message)
		x.added = append(x.added, f)
	} else if x.shared.answered == nil {
		x.checkSerials(1, own.Hosts[:1], own.Hosts[:1])
	}
	deciding, err := x.chooseLimits(own, attempts)
	if err != nil {
		return nil, err
	}
	x.finishOrder(text.Count(len(deciding.Plan.Steps), "step"))

	gradeDeciding := gradeOwn
	if deciding != own {
		gradeDeciding = func() (record.Results, error) { return Grade(deciding) }
	}
	decided, err := gradeDeciding()
	if err != nil {
		return nil, err
	}
	found, err := gradeOwn()
	if err != nil {
		return nil, err
	}
	x.checkClaim(own.Suite, delivery.Summary{Results: claimed}, delivery.Summary{Results: found}, x.Older != nil)
	x.Check(Recomputation).finish("%s worked out again, as claimed", text.Count(len(found.Measurements), "measurement"))
	if deciding != own {
		x.keepFaults(found.Findings, func(id string) bool { return gradedAsItRan(deciding, id, attempts[id]) })
	}
	if err := x.checkQuotes(bundle, own); err != nil {
		return nil, err
	}
	x.checkPlausible(x.asItRan(planned, attempts), found, deciding.Suite)
	x.decide(decided, x.added)
	x.Coverage = serverCoverage(deciding, x.Results)
	return &Server{
		Signer: *x.Signer, Host: host, Claimed: x.Claimed, Older: x.Older, KernelErrors: kernelErrors(x.Results),
		Results: x.Results, Evidence: deciding, Own: own, OwnResults: found, coverage: x.Coverage, TPM: x.TPM,
	}, nil
}

// inBackground starts work, and returns a function that waits for its outcome.
func inBackground[T any](work func() (T, error)) func() (T, error) {
	outcome := sync.OnceValues(work)
	go outcome() //nolint:errcheck // the caller gets the same error
	return outcome
}

// gradedAsItRan reports whether a plan has a step, with the commands of all its attempts.
func gradedAsItRan(e *evidence.Node, id string, attempts []record.Attempt) bool {
	i := indexOfStep(e.Plan.Steps, id)
	return i >= 0 && !slices.ContainsFunc(attempts, func(a record.Attempt) bool {
		return stepDifference(e.Plan.Steps[i], a.Step, "") != ""
	})
}
