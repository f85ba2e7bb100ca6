package schedule

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
)

// progress is how far a search has come. It follows from the trials alone, so a resumed run finds its place.
type progress struct {
	// due are the groups to run next, side by side. If whole, it is one group of all the remaining nodes.
	due    []group
	whole  bool
	blamed []Blame
	// smallest are the groups that go wrong with no node to blame.
	smallest []group
	// passed is the group of all the remaining nodes, once it has passed.
	passed group
}

// progress follows the trials so far. Once a node is blamed the others run again, since its fault may hide another.
func (s *search) progress(members group) progress {
	var p progress
	for len(members) >= 2 {
		root := s.byGroup[members.key()]
		if root == nil {
			p.due, p.whole = []group{members}, true
			break
		}
		if !root.failed() {
			p.passed = members
		}
		if _, wide := s.benchmark.(bench.FabricWide); !root.failed() || !root.started || s.survey || wide {
			break
		}
		if named := s.named(root, &p); len(named) > 0 {
			members = members.without(named)
			continue
		}
		var smallest []group
		s.halve(members, &p.due, &smallest)
		if len(p.due) > 0 {
			break
		}
		blamed := s.isolate(members, smallest, &p)
		if len(p.due) > 0 {
			break
		}
		if len(blamed) == 0 {
			p.smallest = smallest
			break
		}
		members = members.without(blamed)
	}
	return p
}

func (g group) without(others group) group {
	return slices.DeleteFunc(slices.Clone(g), func(i int) bool { return slices.Contains(others, i) })
}

// named blames the nodes of a burn-in whose own output shows a wrong result, since that seldom comes twice.
// If most nodes have one, the cause may be common to all.
func (s *search) named(t *trial, p *progress) (nodes group) {
	if s.entry.Duration == 0 {
		return nil
	}
	var blamed []Blame
	for _, i := range t.group {
		at := slices.IndexFunc(t.findings, func(f record.Finding) bool {
			return f.IsWrongResult() && f.Labels[bench.LabelNode] == s.nodes[i].Name
		})
		if at >= 0 {
			blame := Blame{Node: s.nodes[i].Name, Status: record.Fail, Origin: t.origin, Wrong: true}
			where := s.entry.Name
			if part, found := vendors.Named(s.nodes[i].Host, t.findings[at].Labels); found {
				where += ", " + part.Kind + " " + part.ID
			}
			blame.because("it gave a wrong result in %s: %s", where, MessageOf(t.findings[at]))
			nodes, blamed = append(nodes, i), append(blamed, blame)
		}
	}
	if 2*len(nodes) > len(t.group) {
		return nil
	}
	p.blamed = append(p.blamed, blamed...)
	return nodes
}

// halve follows a failure down to groups of two or three, since one node alone uses no network.
// It reports whether the group failed.
func (s *search) halve(g group, due, smallest *[]group) bool {
	t := s.byGroup[g.key()]
	if t == nil {
		*due = append(*due, g)
	}
	if t == nil || !t.failed() {
		return false
	}
	var first, second bool
	if len(g) >= 4 {
		first = s.halve(g[:len(g)/2], due, smallest)
		second = s.halve(g[len(g)/2:], due, smallest)
	}
	if !first && !second {
		*smallest = append(*smallest, g)
	}
	return true
}

// If no node is known to be good, up to mostUnguided suspects are paired with each other.
const mostUnguided = 6

// isolate pairs each node of the small groups with a good one. It blames a node that fails in that pair,
// but only after some pair has passed, since the limit might be too high for any two nodes.
func (s *search) isolate(members group, smallest []group, p *progress) (blamed group) {
	good, cleared := map[int]bool{}, map[int]bool{}
	for _, t := range s.trials {
		if !t.failed() {
			for _, i := range t.group {
				good[i] = true
				if len(t.group) == 2 {
					cleared[i] = true
				}
			}
		}
	}
	failedWith := map[int][]*trial{}
	for _, t := range s.trials {
		for role := 0; role < 2 && len(t.group) == 2 && t.failed(); role++ {
			if good[t.group[1-role]] {
				failedWith[t.group[role]] = append(failedWith[t.group[role]], t)
			}
		}
	}
	suspects := slices.Concat(slices.DeleteFunc(slices.Clone(smallest), func(g group) bool { return len(g) > 3 })...)
	suspects = slices.DeleteFunc(suspects, func(i int) bool { return cleared[i] })
	partners := slices.DeleteFunc(slices.Clone(members), func(i int) bool {
		return !good[i] || slices.Contains(suspects, i)
	})

	var pairs []pair
	want := func(a, b int) (isNew bool) {
		a, b = min(a, b), max(a, b)
		if isNew = s.byGroup[group{a, b}.key()] == nil; isNew {
			pairs = append(pairs, pair{a, b})
		}
		return isNew
	}
	for at, suspect := range suspects {
		switch {
		case len(failedWith[suspect]) >= s.witnesses:
		case len(partners) > 0:
			for i := range partners {
				if want(suspect, partners[(len(pairs)+i)%len(partners)]) {
					break
				}
			}
		case len(suspects) <= mostUnguided:
			for _, other := range suspects[at+1:] {
				want(suspect, other)
			}
		}
	}
	if n := len(partners); len(cleared) == 0 && len(suspects) > 0 && n >= 2 {
		want(partners[n-2], partners[n-1])
	}
	for _, two := range disjoint(pairs) {
		p.due = append(p.due, two[:])
	}
	for _, suspect := range suspects {
		if failed := failedWith[suspect]; len(failed) >= s.witnesses && len(cleared) > 0 && len(p.due) == 0 {
			t := failed[len(failed)-1]
			cause := reason(t.findings)
			blame := Blame{Node: s.nodes[suspect].Name, Status: cause.Status, Origin: t.origin}
			blame.Wrong = slices.ContainsFunc(t.findings, record.Finding.IsWrongResult)
			blame.because("%s goes wrong in its groups, down to a pair with a node that passes with others: %s",
				s.entry.Name, MessageOf(cause))
			blamed = append(blamed, suspect)
			p.blamed = append(p.blamed, blame)
		}
	}
	return blamed
}
