package schedule

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/plan"
)

// Doubts holds the nodes that were not shown good. A node that has no finding may still be one, as when a collective
// went wrong and nobody could be blamed. The empty name stands for every node.
type Doubts map[string]bool

// Has reports whether a node is in doubt.
func (d Doubts) Has(node string) bool { return d[node] || d[""] }

// add takes in the nodes that bad findings name. One that names none puts all in doubt.
func (d Doubts) add(findings []record.Finding) {
	for _, f := range findings {
		if bad(f.Status) {
			d[f.Labels[bench.LabelNode]] = true
			if peer := f.Labels[bench.LabelPeerNode]; peer != "" {
				d[peer] = true
			}
		}
	}
}

// weigh fills in what a later repair needs to know of a track whose findings are in r.
func (e evaluation) weigh(r *Result, out exclusions) {
	r.Doubts = Doubts{}
	r.Doubts.add(r.Findings)
	for i, score := range e.scores {
		// An end whose only partner in one role was blamed has not been measured in that role.
		unproven := func(s tally) bool { return s.failures > 0 && s.passes == 0 }
		if slices.ContainsFunc(score[:], unproven) || score == [2]tally{} {
			r.Doubts[e.name(i).Node] = true
		}
	}
	for _, p := range e.stillOpen() {
		from, to := e.name(p[client]), e.name(p[server])
		if !out.isBlamed(from.Node, anyPort) && !out.isBlamed(to.Node, anyPort) &&
			!e.blamed[p[client]] && !e.blamed[p[server]] {
			r.Doubts[from.Node], r.Doubts[to.Node] = true, true
		}
	}
	hasPeers := slices.ContainsFunc(e.entry.Limits, func(l plan.Limit) bool { return l.Peers != nil })
	for i, p := range e.pairs {
		switch failed := bad(record.Worst(e.findings[i])); {
		case failed && !e.blamed[p[client]] && !e.blamed[p[server]]:
			r.Open = append(r.Open, [2]string{e.name(p[client]).Node, e.name(p[server]).Node})
		case !failed && hasPeers:
			for _, m := range e.outcomes[i].measurements {
				r.Peers = append(r.Peers, m.Measurement)
			}
		}
	}
}

// doubts clears only the nodes of a whole group that passed, and only if every failure before it was explained.
func (s *search) doubts(p progress, findings []record.Finding) Doubts {
	d := Doubts{}
	if len(p.blamed) == 0 {
		d.add(findings)
	}
	for i, node := range s.nodes {
		if !s.survey && !slices.Contains(p.passed, i) {
			d[node.Name] = true
		}
	}
	return d
}
