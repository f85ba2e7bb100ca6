package schedule

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/plan"
)

// search is one collective: on all nodes, and on ever smaller groups if that goes wrong.
type search struct {
	suite     *plan.Suite
	entry     plan.Entry
	benchmark bench.Collective
	survey    bool
	nodes     []Node
	trials    []*trial
	byGroup   map[string]*trial
	// witnesses is how many good partners a node must fail with before it is blamed.
	witnesses int
	// In a slice of a burn-in, length is how long a step works, and earlier has figures of the slices before.
	length  time.Duration
	earlier []grade.Across
}

// group holds rising indices of a search's nodes.
type group []int

func (g group) key() string { return fmt.Sprint([]int(g)) }

// trial is one run of a group. Its findings include those of the limits.
type trial struct {
	outcome
	group group
	// whole is true of a group of all the nodes that could take part.
	whole bool
}

func (t *trial) failed() bool { return bad(record.Worst(t.findings)) }

func newSearch(suite *plan.Suite, entry plan.Entry, nodes []Node, r *repair) *search {
	s := &search{suite: suite, entry: entry, nodes: nodes, byGroup: map[string]*trial{}, witnesses: 1}
	s.benchmark, _ = entry.Benchmark.(bench.Collective)
	_, s.survey = entry.Benchmark.(bench.Survey)
	// A survey runs on one node, and can judge a port only beside those of all the others.
	if !s.survey {
		s.nodes = slices.DeleteFunc(nodes, func(n Node) bool { return !r.has(n.Name) })
	}
	return s
}

func (s *search) keep(t *trial) {
	s.trials = append(s.trials, t)
	s.byGroup[t.group.key()] = t
}

// wentWrong reports whether all the nodes have run together and not passed.
func (s *search) wentWrong() bool {
	return slices.ContainsFunc(s.trials, func(t *trial) bool { return t.whole && t.started && t.failed() })
}

func (s *search) forget() []outcome { return s.drop(func(*trial) bool { return true }) }

// drop forgets those of the incomplete trials that are to be tried again.
func (s *search) drop(again func(*trial) bool) (dropped []outcome) {
	trials := s.trials
	s.trials, s.byGroup = nil, map[string]*trial{}
	for _, t := range trials {
		if record.Worst(t.findings) != record.Incomplete || !again(t) {
			s.keep(t)
		} else if t.whole {
			dropped = append(dropped, t.outcome)
		}
	}
	return dropped
}

// members leaves out a node with a blamed port too, which would slow any group that it is in.
func (s *search) members(out exclusions) (members group, left []string) {
	for i, node := range s.nodes {
		if out.isBlamed(node.Name, anyPort) && !s.survey {
			left = append(left, node.Name)
		} else if !out.isLost(node.Name) {
			members = append(members, i)
		}
	}
	return members, left
}

func (s *search) names(g group) []string {
	names := make([]string, len(g))
	for i, member := range g {
		names[i] = s.nodes[member].Name
	}
	return names
}

func (s *search) groups(all []group) string {
	var lists []string
	for _, g := range all {
		lists = append(lists, "["+some(s.names(g))+"]")
	}
	return some(lists)
}

func (s *search) next(m *Machine) *round {
	for {
		members, _ := s.members(m.out)
		p := s.progress(members)
		if len(p.due) == 0 {
			return nil
		}
		r, largest := &round{entry: s.entry, test: s.entry.Name}, len(slices.MaxFunc(p.due, bySize))
		r.title = fmt.Sprintf("%s on groups of up to %d nodes, to find the bad one", s.entry.Name, largest)
		if p.whole {
			r.title = fmt.Sprintf("%s on %d nodes", s.entry.Name, len(p.due[0]))
		}
		var trials []*trial
		var outcomes []outcome
		for _, g := range p.due {
			nodes, labels := make([]Node, len(g)), record.Labels{bench.LabelNodes: strconv.Itoa(len(g))}
			for i, member := range g {
				nodes[i] = s.nodes[member]
			}
			t, planned := &trial{group: g, whole: p.whole}, s.benchmark.PlanGroup(nodes, s.suite.Hardware, m.seed)
			if len(planned.Steps) == 0 {
				t.outcome = unplanned(s.entry, planned, labels)
				s.keep(t)
				continue
			}
			r.jobs = append(r.jobs, job{
				step: planned.Steps[0], labels: labels, host: nodes[0].Host, readsExits: s.survey,
				faultsStand: !s.survey,
				read: func(outputs []bench.Output) bench.Reading {
					reading := s.benchmark.ReadGroup(nodes, planned.Steps[0], outputs)
					reading.Problems = slices.Concat(planned.Problems, reading.Problems)
					return reading
				},
				keep: func(o outcome) {
					t.outcome = o
					trials, outcomes = append(trials, t), append(outcomes, o)
				},
			})
		}
		r.then = func() {
			findings, _ := judge(s.suite, s.entry, outcomes, s.earlier...)
			for i, t := range trials {
				t.findings = findings[i]
				s.keep(t)
			}
		}
		if len(r.jobs) > 0 {
			return r
		}
	}
}

func bySize(a, b group) int { return len(a) - len(b) }

func (s *search) conclude(out exclusions) Result {
	members, left := s.members(out)
	p := s.progress(members)
	r := Result{Blamed: p.blamed}
	say := func(status record.Status, code, format string, args ...any) {
		r.Findings = append(r.Findings, finding(s.entry, status, code, nil, format, args...))
	}
	failed := slices.ContainsFunc(s.trials, func(t *trial) bool {
		return t.whole && record.Worst(t.findings) == record.Fail
	})
	var notJudged []record.Finding
	for _, t := range s.trials {
		var labels record.Labels
		if !t.whole {
			labels = record.Labels{labelGroup: s.nodes[t.group[0]].Name + ".." + s.nodes[t.group[len(t.group)-1]].Name}
		}
		measured, unjudged := grade.UnjudgedAcross(s.suite, s.entry, t.measurements)
		for _, m := range measured {
			m.Labels = m.Labels.With(labels)
			r.Measurements = append(r.Measurements, m)
		}
		if t.whole {
			r.Findings, notJudged = append(r.Findings, unjudged...), append(notJudged, unjudged...)
		}
		// A smaller group's failure only repeats that of the whole, so it is reported only if the whole showed none.
		if t.whole || !failed && record.Worst(t.findings) == record.Fail {
			r.Findings = append(r.Findings, t.findings...)
			failed = failed || record.Worst(t.findings) == record.Fail
		}
		if t.whole && !t.failed() && !s.survey {
			say(record.Pass, "group", "%s passed on %d nodes", s.entry.Name, len(t.group))
		}
	}
	if len(left) > 0 {
		say(record.Note, "left-out", "left out, since they or their ports were already blamed: %s", some(left))
	}
	switch {
	case len(members) < 2:
		say(record.Incomplete, "not-run", "it did not run, since fewer than two nodes were left")
	case len(p.due) > 0 && p.whole:
		say(record.Incomplete, "not-run", "it did not run on the %d nodes", len(p.due[0]))
	case len(p.due) > 0:
		say(record.Incomplete, "not-run", "the search for the bad node did not run to its end")
	case len(p.smallest) > 0:
		for _, g := range p.smallest {
			// The nodes of a larger group are not suspects, since both its halves passed.
			if len(g) < 4 {
				r.Suspects = append(r.Suspects, s.names(g)...)
			}
		}
		say(record.Note, "not-isolated",
			"no one node explains it; the smallest groups in which it goes wrong are %s", s.groups(p.smallest))
	}
	r.Doubts = s.doubts(p, r.Findings)
	r.Doubts.add(notJudged)
	return r
}

// labelGroup names a part of the cluster by its first and last node.
const labelGroup = "group"
