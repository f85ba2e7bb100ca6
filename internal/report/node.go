package report

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/internal/diagnose"
)

// InDelivery gives the report of a node the verdict that the node has in its delivery, and the findings behind it.
// Its own run may pass while its port fails the tests across nodes.
func (r *Report) InDelivery(whole *audit.Assessment, name string) {
	node := whole.Nodes[slices.IndexFunc(whole.Nodes, func(n delivery.Node) bool { return n.Name == name })]
	var found []record.Finding
	for _, f := range whole.Findings {
		// A finding with the code "node" only repeats the node's own run.
		if f.Code != "node" && (f.Labels[bench.LabelNode] == name || f.Labels[bench.LabelPeerNode] == name) {
			if f.Labels[bench.LabelPeerNode] != "" && f.Status == record.Fail {
				f.Status = record.Incomplete // a slow pair blames neither of its ends
			}
			found = append(found, f)
		}
	}
	status := statusOf(node.Verdict)
	explained := slices.ContainsFunc(found, func(f record.Finding) bool { return f.Status == status })
	if status.Rank() > statusOf(r.Verdict).Rank() {
		if !explained {
			found = append(found, record.Finding{Status: status, Code: "node", Message: node.Why})
		}
		r.Verdict = node.Verdict
	}
	var blamed []record.Diagnosis
	for i, f := range found {
		if f.Code == badPort || f.Code == badNode {
			blamed = append(blamed, blamedPart(r.assessment.Servers[0].Host, f, len(r.Findings)+i))
		} else {
			r.across = append(r.across, f)
		}
	}
	r.Findings, r.Parts = slices.Concat(r.Findings, found), slices.Concat(r.Parts, blamed)
	cables := &cableEnds{servers: whole.Servers}
	for i := range r.Parts {
		cables.locatePart(name, &r.Parts[i])
	}
	slices.SortStableFunc(r.Parts, func(x, y record.Diagnosis) int { return y.Status.Rank() - x.Status.Rank() })
	a := r.assessment
	a.Verdict, a.Results = r.Verdict, r.Results
	a.Coverage = a.Coverage.InDelivery(whole, name)
	r.Headline, r.Covers, r.Coverage = Headline(a), Covers(a), a.Coverage
}

// blamedPart is the port or the node that the finding at this index blames, as a part to act on.
func blamedPart(host *record.Fingerprint, f record.Finding, index int) record.Diagnosis {
	kind, port, name := record.PartHost, f.Labels[bench.LabelPort], record.Say("%s", f.Labels[bench.LabelNode])
	if port != "" {
		kind, name = record.PartPort, diagnose.Locate(host, port, record.Say("%s", port))
	}
	return record.Diagnosis{
		Status: f.Status, Cause: f.Cause, Kind: kind, ID: port, Name: name.String(), NamePhrase: name,
		Message: f.Message, Phrase: f.Phrase, Fix: f.Fix, FixPhrase: f.FixPhrase,
		Findings: []int{index}, Quoted: []int{index},
	}
}

// acrossNodes says what the tests across nodes hold against the node of this report.
func (l locale) acrossNodes(r *Report) (lines []string) {
	for _, f := range r.across {
		if f.Status.Rank() > record.Warn.Rank() {
			lines = append(lines, l.tell(f.Message, f.Phrase))
		}
	}
	return l.firstLines(lines)
}

// Obstacles are the lines of a report's banner that say which nodes and parts stand in the way, in English.
// The assessment must not be trimmed.
func Obstacles(a *audit.Assessment) []string {
	r := &Report{Results: a.Results, assessment: a}
	if a.Exit == audit.ExitBreach {
		return locale{}.breaches(a)
	} else if a.Summary != nil {
		r.cluster = clusterOf(a)
	}
	return locale{}.obstacles(r)
}

// Actions are the nodes, parts and ports of a cluster to act on, the worst first. The assessment must not be trimmed.
func Actions(a *audit.Assessment) []Action {
	if a.Exit == audit.ExitBreach || a.Summary == nil {
		return nil
	}
	return clusterOf(a).Actions
}
