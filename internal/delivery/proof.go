package delivery

import (
	"cmp"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/schedule"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// proof follows, from series to series, what has been shown of each node's bundle.
type proof struct {
	// bundles go by ID, and current by the node's name.
	bundles map[string]named
	current map[string]*Tested
	// wanted is true if the suite has tests between nodes that some node has the hardware for.
	wanted bool

	// proven has each bundle that took part in a series that counts. It is false for one that was left in doubt.
	proven    map[*Tested]bool
	unwatched map[*Tested]bool
	// failed has the first failure between nodes that names a bundle's node.
	failed map[*Tested]string
	// together are the nodes of a group that failed with nobody to blame. No smaller group can clear them.
	together []string
	// history is as it was when the current repair began. open has the failed pairs of its series that do not count.
	history schedule.History
	open    [][2]string
	// faults are those whose findings a repair has set aside. The findings of the unrepaired ones still count.
	faults, unrepaired []fault
}

func (e cluster) newProof(tested []*Tested) *proof {
	p := &proof{
		bundles: map[string]named{}, current: map[string]*Tested{},
		proven: map[*Tested]bool{}, unwatched: map[*Tested]bool{}, failed: map[*Tested]string{},
	}
	for i, at := range e.Places() {
		p.bundles[at.ID] = named{at.Node, tested[i]}
		if !at.Earlier {
			p.current[at.Node] = tested[i]
		}
		for _, entry := range e.Suite.Cluster {
			p.wanted = p.wanted || len(e.Cluster.Nodes) > 1 && entry.Lacks(tested[i].Host) == ""
		}
	}
	return p
}

func (p *proof) servers() servers {
	now := servers{}
	for name, t := range p.current {
		now[name] = t.Host
	}
	return now
}

// whyNot says why a bundle's node failed. It is empty if the node passed, or was only not tested to the end.
func (p *proof) whyNot(t *Tested) string {
	if t.verdict == record.VerdictFail || t.exhausted {
		return t.why
	}
	return p.failed[t]
}

// add takes in a series. Of one that is not the last of its run, only the failures count.
func (p *proof) add(e cluster, series record.Series, result schedule.Result, worked work, last bool) {
	members, names := map[string]*Tested{}, []string{}
	for _, id := range series.Bundles {
		if node := p.bundles[id]; series.Tests(node.name) {
			members[node.name], names = node.Tested, append(names, node.name)
		}
	}
	apart := series.Repair > 0 && slices.ContainsFunc(p.together, func(name string) bool { return members[name] == nil })
	if last && series.Repair > 0 && !apart && !slices.ContainsFunc(p.together, result.Doubts.Has) {
		p.together = nil
	}
	p.addFailures(result, members, names)
	if !last {
		p.open = append(p.open, result.Open...)
		return
	}
	var proven []string
	for _, name := range names {
		t, good := members[name], !result.Doubts.Has(name) && p.failed[members[name]] == ""
		if slices.Contains(series.Partners, name) {
			good = good && p.proven[t]
		} else {
			good = good && (!apart || !slices.Contains(p.together, name))
			p.unwatched[t] = series.Watched && !t.watched(e.Cluster.RunID(series.Repair), worked[name])
		}
		if p.proven[t] = good; good {
			proven = append(proven, name)
		}
	}
	p.history.Open, p.open = append(slices.Clip(p.history.Open), p.open...), nil
	p.history = p.history.After(result, proven)
}

func (p *proof) addFailures(result schedule.Result, members map[string]*Tested, names []string) {
	for _, f := range result.Findings {
		if f.Status != record.Fail {
			continue
		}
		at := []string{f.Labels[bench.LabelNode], f.Labels[bench.LabelPeerNode]}
		blamed := func(b schedule.Blame) bool { return b.Benchmark == f.Benchmark }
		if at[0] == "" && (!slices.ContainsFunc(result.Blamed, blamed) || result.LeavesOpen(f)) {
			at, p.together = names, slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.together, names))))
		}
		for _, name := range at {
			if t := members[name]; t != nil {
				p.failed[t] = cmp.Or(p.failed[t], text.Clip(f.Message, 300))
			}
		}
	}
}

// stillCounting leaves out the figures of nodes that were replaced, and keeps their steps from showing as failures.
func stillCounting(result schedule.Result, replaced map[string]bool) schedule.Result {
	result.Measurements = slices.DeleteFunc(result.Measurements, func(m record.Measurement) bool {
		return replaced[m.Labels[bench.LabelNode]] || replaced[m.Labels[bench.LabelPeerNode]]
	})
	if len(replaced) > 0 {
		missed := map[string]bool{}
		for i, step := range result.Steps {
			if step.Status.Rank() > record.Warn.Rank() {
				result.Steps[i].Status, missed[step.ID] = record.Warn, true
			}
		}
		result.Measurements = slices.DeleteFunc(result.Measurements, func(m record.Measurement) bool {
			return missed[m.Step] && m.Labels[bench.LabelNode] == ""
		})
	}
	return result
}
