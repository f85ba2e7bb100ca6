package delivery

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// CodeTakenOut is the code of the finding that TakenOut gives.
const CodeTakenOut = "taken-out"

// TakenOut is the finding for a node's bundle outside the delivery, with the given ID, that it was tested in.
// The output of the tests between nodes stays in the cluster bundle, so the node may have failed them.
func TakenOut(delivery string) record.Finding {
	f := record.NewFinding(record.Incomplete, CodeTakenOut, "This node was tested as part of delivery %.12s, "+
		"and its own bundle does not show whether it passed the tests between nodes.", delivery)
	f.Fix = "Audit that delivery's cluster bundle. `appliance report CLUSTER-BUNDLE --node NAME` shows one node of it."
	return f
}

// MergedIn reports whether a merge put a node's bundle into the cluster, and so the cluster's run did not make it.
func MergedIn(c record.Cluster, id string) bool {
	return slices.ContainsFunc(c.Merges, func(m record.Merge) bool { return slices.Contains(m.Bundles, id) })
}

// reportTakenOut names the nodes that were merged in from another delivery, and not tested again in this one.
// Without it, a merge of a delivery's nodes would shed the tests between them.
func (e cluster) reportTakenOut(s *Summary, tested []*Tested) {
	for i, at := range e.Places() {
		from := tested[i].delivery
		if at.Earlier || from == "" || from == e.Cluster.ID || !MergedIn(e.Cluster, at.ID) {
			continue
		}
		covers := func(series record.Series) bool {
			return slices.Contains(series.Bundles, at.ID) && series.Tests(at.Node)
		}
		if !slices.ContainsFunc(e.Cluster.Series, covers) {
			f := TakenOut(from)
			f.Labels = record.Labels{bench.LabelNode: at.Node}
			s.Findings = append(s.Findings, f)
		}
	}
}
