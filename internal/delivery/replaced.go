package delivery

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/evidence"
)

// clockSlack is how far a node's clock may have been set back between two of its runs.
const clockSlack = 10 * time.Minute

// repaired gives the IDs of the bundles that a merge or a repair has replaced. Only those say that a node was
// repaired: a resumed run seals a node again too, and that is the same node with the same faults.
func (e cluster) repaired() map[string]bool {
	merged, repaired := e.firstAfterRepair(), map[string]bool{}
	for _, node := range e.Cluster.Nodes {
		mergedLater := node.Bundle != nil && merged[node.Bundle.ID]
		for _, earlier := range slices.Backward(node.Earlier) {
			repaired[earlier.ID] = mergedLater
			mergedLater = mergedLater || merged[earlier.ID]
		}
	}
	return repaired
}

// firstAfterRepair gives the IDs of the bundles that a merge put in, and of each node's first one of a repair.
func (e cluster) firstAfterRepair() map[string]bool {
	first := map[string]bool{}
	for _, merge := range e.Cluster.Merges {
		for _, id := range merge.Bundles {
			first[id] = true
		}
	}
	for _, node := range e.Cluster.Nodes {
		ids := bundlesOf(node)
		for _, repair := range e.Cluster.Repairs {
			if retested := repair.Find(node.Name); retested != nil {
				if next := slices.Index(ids, retested.Replaces) + 1; next < len(ids) {
					first[ids[next]] = true
				}
			}
		}
	}
	return first
}

// bundlesOf gives the IDs of a node's bundles, the oldest first.
func bundlesOf(node record.ClusterNode) (ids []string) {
	for _, earlier := range node.Earlier {
		ids = append(ids, earlier.ID)
	}
	if node.Bundle != nil {
		ids = append(ids, node.Bundle.ID)
	}
	return ids
}

// reportReplaced reports an earlier bundle. now is the one that counts, if the node has one.
func (s *Summary) reportReplaced(at evidence.Place, was, now *Tested, repaired bool) {
	id, status := fmt.Sprintf("%.12s", at.ID), record.Note
	if was.verdict == record.VerdictFail {
		status = record.Warn
		switch {
		case now == nil || now.verdict == record.VerdictFail:
		case !repaired && now.run != was.run:
			s.add(record.Fail, "node-replaced", at.Node,
				"An earlier attempt, bundle %s, failed, and no repair has replaced it: %s", id, was.why)
			return
		case now.started.Before(was.started.Add(-clockSlack)) && slices.Equal(now.parts, was.parts) &&
			slices.Equal(now.system, was.system):
			s.add(record.Incomplete, "node-replaced", at.Node,
				"Bundle %s failed, and what replaces it is an older test of the same server.", id)
			return
		}
	}
	if was.exhausted && !repaired && now != nil && now.run != was.run {
		s.add(record.Incomplete, "node-replaced", at.Node,
			"In an earlier attempt, bundle %s, a step was interrupted too often, and no repair has replaced it.", id)
		return
	}
	s.add(status, "node-replaced", at.Node, "An earlier attempt, bundle %s, gave %s and is kept.", id, was.verdict)
}
