package schedule

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// ledger is what a burn-in keeps of its searches. It grows with the faults, and not with the hours.
type ledger struct {
	// findings has every failure, and the first of each other kind of finding. told has those kinds.
	findings []record.Finding
	told     map[string]bool
	blamed   []Blame
	suspects []string
	// open has the failures that no blamed node explains, and unexplained counts their slices.
	open        []record.Finding
	unexplained int
	// ranges has the lowest and the highest of each figure, and order their keys as they first came.
	ranges map[string][2]record.Measurement
	order  []string
}

func (l *ledger) clone() *ledger {
	c := *l
	c.findings, c.blamed, c.suspects = slices.Clip(l.findings), slices.Clip(l.blamed), slices.Clip(l.suspects)
	c.open, c.order, c.told, c.ranges = slices.Clip(l.open), slices.Clip(l.order), maps.Clone(l.told), maps.Clone(l.ranges)
	return &c
}

func (l *ledger) blames(node string) bool {
	return slices.ContainsFunc(l.blamed, func(b Blame) bool { return b.Node == node })
}

// enter takes in the searches of one slice, of which either may be nil.
func (l *ledger) enter(out exclusions, quick, slice *search) {
	if l.told == nil {
		l.told, l.ranges = map[string]bool{}, map[string][2]record.Measurement{}
	}
	var failures []record.Finding
	explained := false
	for _, s := range []*search{slice, quick} {
		if s == nil {
			continue
		}
		r := s.conclude(out)
		l.blamed = append(l.blamed, slices.DeleteFunc(r.Blamed, func(b Blame) bool { return l.blames(b.Node) })...)
		l.suspects = append(l.suspects, r.Suspects...)
		explained = explained || s.explains(out)
		for _, m := range r.Measurements {
			l.measure(m)
		}
		for _, f := range r.Findings {
			switch kind := string(f.Status) + f.Code + f.Labels.String() + metricOf(f); {
			case slices.Contains([]string{"group", "left-out", "not-run", "not-isolated"}, f.Code):
				// The burn-in as a whole tells of these.
			case bad(f.Status) && f.Step != "":
				l.findings, failures = append(l.findings, f), append(failures, f)
			case !l.told[kind]:
				l.findings, l.told[kind] = append(l.findings, f), true
			}
		}
	}
	if len(failures) > 0 && !explained {
		l.open, l.unexplained = append(l.open, failures...), l.unexplained+1
		l.findings = append(l.findings, unexplained(cmp.Or(slice, quick), quick, reason(failures), out)...)
	}
}

func metricOf(f record.Finding) string {
	if f.Check == nil {
		return ""
	}
	return f.Check.Metric
}

// explains reports whether the search has blamed a node, and the others do not go wrong without it.
func (s *search) explains(out exclusions) bool {
	members, _ := s.members(out)
	p := s.progress(members)
	return len(p.blamed) > 0 && len(p.smallest) == 0 && (p.whole || len(p.due) == 0)
}

// unexplained says how far a failure was traced. It says nothing while the search goes on.
func unexplained(s, quick *search, cause record.Finding, out exclusions) []record.Finding {
	if quick != nil && quick.wentWrong() {
		s = quick
	}
	members, _ := s.members(out)
	p := s.progress(members)
	if len(p.smallest) == 0 {
		return nil
	}
	f := finding(s.entry, record.Note, "not-isolated", nil,
		"no one node explains it; the smallest groups in which it goes wrong are %s", s.groups(p.smallest))
	if s != quick && len(p.smallest[0]) == len(members) {
		f = finding(s.entry, record.Note, "not-isolated", nil,
			"what went wrong in %s did not recur in a smaller group, so the search blames no node, and it stands",
			cause.Step)
	}
	f.Origin, f.Fix = cause.Origin, fixUnexplained
	return []record.Finding{f}
}

const fixUnexplained = "Look at the health findings of all nodes, and at the switches' logs of that time."

func (l *ledger) measure(m record.Measurement) {
	key := m.Metric + " " + m.Labels.String()
	ends, known := l.ranges[key]
	if !known {
		ends, l.order = [2]record.Measurement{m, m}, append(l.order, key)
	}
	if m.Value < ends[0].Value {
		ends[0] = m
	} else if m.Value > ends[1].Value {
		ends[1] = m
	}
	l.ranges[key] = ends
}

func (l *ledger) result() Result {
	r := Result{Findings: l.findings, Blamed: l.blamed, Suspects: l.suspects, Doubts: Doubts{}}
	for _, key := range l.order {
		ends := l.ranges[key]
		if r.Measurements = append(r.Measurements, ends[0]); ends[1].Value > ends[0].Value {
			r.Measurements = append(r.Measurements, ends[1])
		}
	}
	r.Unexplained = l.open
	r.Doubts.add(l.open)
	for _, f := range l.findings {
		if f.Step == "" || f.Labels[bench.LabelNode] != "" {
			r.Doubts.add([]record.Finding{f})
		}
	}
	return r
}
