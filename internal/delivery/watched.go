package delivery

import (
	"cmp"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// work holds, by node and by the coordinator's session, for how many seconds the node ran cross-node processes.
type work map[string]map[int]float64

func (w work) add(step record.Step, attempt record.Attempt) {
	// A node's processes of one step run side by side.
	longest := map[string]float64{}
	for i, exit := range attempt.Exits[:min(len(attempt.Exits), len(step.Processes))] {
		// This process never started, or its node was lost before it could report.
		if exit.Seconds == nil && exit.Ending != record.Exited {
			continue
		}
		node := step.Processes[i].Node
		longest[node] = max(longest[node], *cmp.Or(exit.Seconds, new(0.0)))
	}
	for node, seconds := range longest {
		if w[node] == nil {
			w[node] = map[int]float64{}
		}
		w[node][attempt.Session] += seconds
	}
}

// watchesOf lists the sessions in which a node recorded its health during the tests between nodes.
// Such a session must have a length, unless the node died in it.
func watchesOf(run record.Run) (watches []record.Across) {
	for _, session := range run.Sessions {
		if session.Across != nil && (session.Across.Seconds != nil || session.After == 0) {
			watches = append(watches, *session.Across)
		}
	}
	return watches
}

// watched reports whether the bundle has a record of its health from each session of this
// cluster's run in which it worked.
func (t *Tested) watched(cluster string, worked map[int]float64) bool {
	for session, seconds := range worked {
		// A burn-in is watched in several parts.
		covered := -1.0
		for _, a := range t.watches {
			if a.Cluster == cluster && a.Session == session {
				covered = max(covered, 0) + *cmp.Or(a.Seconds, &seconds)
			}
		}
		if covered < 0 || seconds > covered+1 {
			return false
		}
	}
	return true
}

// reportUnwatched names the nodes whose bundles end before the last series did.
// A node that was lost has been named already.
func (e cluster) reportUnwatched(s *Summary, bundled []named) {
	if slices.ContainsFunc(e.Cluster.Deciding(), func(series record.Series) bool { return !series.Watched }) {
		s.add(record.Note, "health-unwatched", "",
			"Error counters, kernel logs and sensors were not recorded during the tests between nodes.")
	}
	lost := map[string]bool{}
	for _, f := range s.Findings {
		if f.Code == "node-lost" && f.Status == record.Incomplete {
			lost[f.Labels[bench.LabelNode]] = true
		}
	}
	for _, node := range bundled {
		if !s.proof.unwatched[node.Tested] {
			continue
		}
		s.Unwatched = append(s.Unwatched, node.name)
		if !lost[node.name] {
			f := s.add(record.Incomplete, "health-unwatched", node.name,
				"Its bundle has no record of its health during the tests between nodes.")
			f.Fix = "Bring it back, and run again with --resume."
		}
	}
}
