package audit

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit/plausible"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/revision"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// examineCluster audits every bundle inside as it would be audited alone, and then the whole.
func (x *examination) examineCluster(bundle *bundles.Bundle) error {
	own, err := evidence.ReadCluster(bundle)
	if err != nil {
		return err
	}
	claimed, err := delivery.Claimed(own)
	if err != nil {
		return err
	}
	x.Suite, x.Claimed = own.Suite.Name, claimed.Verdict
	x.noteRevisions(own.Revisions(), benchmarksOf(own.Suite.Cluster, revision.Across))
	olderSummary := x.Older != nil
	if replayed := own.Cluster.Replays; replayed != nil {
		x.Check(Order).remark(OK, "replay", "it says that it replays cluster bundle %.12s, "+
			"so its nodes may have run GEMM with fixed shapes that its signer chose", replayed.ID)
	}
	if whole, err := x.examineNodes(own); err != nil || !whole {
		return err
	}
	if x.Delivery, err = x.chooseSuite(own); err != nil {
		return err
	}
	x.checkSerials(len(own.Cluster.Nodes), x.hosts(false), x.hosts(true))
	if x.answered != nil {
		x.checkAnswerAcross(own)
	}

	tested, decided := make([]*delivery.Tested, len(x.Servers)), make([]*delivery.Tested, len(x.Servers))
	for i, server := range x.Servers {
		tested[i], decided[i] = server.own, server.decided
	}
	rounds := newRounds(x, own)
	found, err := delivery.Summarize(own, tested, rounds)
	if err != nil {
		return err
	}
	rounds.checkMembers()
	x.checkJournal(rounds.journal())
	x.finishOrder(text.Count(len(x.hosts(false)), "node") + " and " +
		text.Count(len(rounds.entries), "cross-node step"))

	// The sealed summary holds no measurement.
	unmeasured := *found
	unmeasured.Measurements = nil
	// This release grades the nodes again when it seals a summary, so their older rules explain no difference in it.
	x.checkClaim(own.Suite, claimed, unmeasured, olderSummary || x.Older != nil && len(x.Older.Benchmarks) > 0)
	x.checkNodeClaims(claimed)
	x.Check(Recomputation).finish("%s and the whole worked out again, as claimed", text.Count(len(found.Nodes), "node"))

	x.Own, x.OwnSummary, x.Summary = own, found, found
	if x.Delivery != own || !slices.Equal(tested, decided) {
		if x.Summary, err = delivery.Summarize(x.Delivery, decided, nil); err != nil {
			return err
		}
		finished := map[string]bool{}
		for _, step := range x.Summary.Steps {
			finished[step.ID] = step.Finished
		}
		x.keepFaults(found.Findings, func(id string) bool { return finished[id] })
	}
	x.Summary.Findings = append(x.Summary.Findings, x.added...)
	x.Summary.Judge()
	x.Nodes, x.Repairs = x.Summary.Nodes, x.Summary.Repairs
	x.decide(x.Summary.Results, nil)
	x.Coverage = x.clusterCoverage()

	check := x.Check(Plausibility)
	check.take(plausible.Across(x.marks))
	check.take(rounds.plausible.Report())
	check.finish("no rate, time, load or device on record is impossible, and no log or part is another node's")
	return nil
}

// examineNodes adds what each node's audit finds to the cluster's checks.
// It reports whether every node could be graded.
func (x *examination) examineNodes(e *evidence.Delivery) (whole bool, err error) {
	places := e.Places()
	nodes, servers := make([]*Assessment, len(places)), make([]*Server, len(places))
	err = e.Each(func(i int, at evidence.Place, bundle *bundles.Bundle) (err error) {
		nodes[i], servers[i], err = x.examineNode(i, at, bundle)
		return err
	})
	if err != nil {
		return false, err
	}
	x.Departures = nodeDepartures(places, nodes)
	for i, node := range nodes {
		at, name := places[i], places[i].Node
		if at.Earlier {
			name += fmt.Sprintf(" (earlier bundle %.12s)", node.ID)
		}
		if !node.Signer.Trusted && x.Stranger == nil {
			x.Stranger = &Server{Place: at, Signer: *node.Signer}
		}
		x.takeRemarks(name, node, at.Earlier)
		x.takeOlder(at, node.Older)
		for _, marks := range node.marks {
			marks.Name = name
			if at.Earlier {
				// A repair may move a part from one node to another.
				marks.System, marks.Parts, marks.Minor = nil, nil, nil
			}
			x.marks = append(x.marks, marks)
		}
	}
	if slices.Contains(servers, nil) {
		return false, nil
	}
	x.Servers = servers
	return true, nil
}

// examineNode audits one bundle inside, and keeps little of it, so that a large cluster takes little memory.
// The server is nil if the bundle could not be graded.
func (x *examination) examineNode(i int, at evidence.Place, bundle *bundles.Bundle) (*Assessment, *Server, error) {
	// Countersignatures are of the whole. A bundle that was replaced decides nothing, and may answer an older order.
	o := Options{Trusted: x.options.Trusted, Signers: x.options.Signers, Hardware: x.options.Hardware}
	if !at.Earlier {
		o.Challenge, o.Suite = x.answered, x.options.Suite
	}
	node := &examination{Assessment: newAssessment(), options: o, shared: x.shared}
	var s *Server
	assessment, err := node.examine(bundle, func(bundle *bundles.Bundle) (err error) {
		s, err = node.examineServer(bundle, false)
		return err
	})
	if s == nil {
		return assessment, nil, err
	}
	s.Place, s.own = at, delivery.Digest(s.Own, s.OwnResults)
	s.decided = s.own
	if s.Evidence != s.Own || s.Results.Verdict != s.OwnResults.Verdict {
		s.decided = delivery.Digest(s.Evidence, s.Results)
	}
	if x.options.Visit != nil {
		s.Alone = new(*assessment)
		s.Alone.Servers = []*Server{s}
		s.Alone.Countersignatures, s.Alone.Decision, s.Alone.Unread = x.Countersignatures, x.Decision, x.Unread
		x.options.Visit(i, s)
	}
	assessment.Trim()
	assessment.Findings = nil
	kept := *s
	kept.Alone = nil
	kept.Host.Freeze()
	kept.Results, kept.Evidence, kept.Own, kept.OwnResults = assessment.Results, nil, nil, record.Results{}
	return assessment, &kept, nil
}

// takeRemarks copies a node's remarks. Those for information are mostly the same on every node, so each is kept once.
func (x *examination) takeRemarks(name string, node *Assessment, earlier bool) {
	for _, check := range node.Checks {
		for _, remark := range check.Remarks {
			switch into := x.Check(check.Name); {
			case earlier && remark.Status != Breached:
			case remark.Status == OK:
				into.remark(OK, remark.Code, "%s", remark.Message)
			default:
				into.remark(remark.Status, remark.Code, "%s: %s", name, remark.Phrase)
			}
		}
	}
}

// hosts gives the servers' first fingerprints, with or without those of bundles that were replaced.
func (x *examination) hosts(earlier bool) (hosts []*record.Fingerprint) {
	for _, server := range x.Servers {
		if earlier || !server.Earlier {
			hosts = append(hosts, server.Host)
		}
	}
	return hosts
}

// chooseSuite returns a cluster's evidence under the suite that decides.
func (x *examination) chooseSuite(own *evidence.Delivery) (*evidence.Delivery, error) {
	references, err := x.references(own.Suite)
	if err != nil {
		return nil, err
	}
	coordinated := len(own.Cluster.Sessions) > 0
	var fitted *plan.Suite
	for _, ref := range references {
		if fitted, err = ref.suite.ForCluster(x.hosts(true), ref.table); err != nil {
			return nil, err
		}
		departures, err := clusterDepartures(own, fitted)
		if err != nil {
			return nil, err
		}
		// Nodes that were tested apart left out the challenge's tests between nodes. That is incomplete, and no breach.
		if coordinated || ref.limits != OfChallenge {
			x.depart(ref, departures)
		}
	}
	if x.Limits == OfVendor || coordinated && bytes.Equal(own.Suite.Resolved(), fitted.Resolved()) {
		return own, nil
	}
	ordered := *own
	ordered.Suite, ordered.Ordered = fitted, true
	return &ordered, nil
}
