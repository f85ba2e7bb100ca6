package schedule

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/plan"
)

// track is one test on one rail.
type track struct {
	suite     *plan.Suite
	entry     plan.Entry
	benchmark bench.Pairwise
	test      string
	rail      int
	ends      []bench.End
	// In a repair, earlier has the figures that this rail gave before it.
	repair  *repair
	earlier []grade.Across
	// beside is another rail whose pairs run in this one's rounds. That one is then led.
	beside *track
	led    bool

	// pairs have run, in this order, and outcomes has the outcome of each.
	pairs    []pair
	outcomes []outcome
	met      map[pair]bool
	// turn is the first round of a round robin that may still have a pair to run.
	turn int
}

func (t *track) keep(p pair, o outcome) {
	t.pairs = append(t.pairs, p)
	t.outcomes = append(t.outcomes, o)
	t.met[p] = true
}

func (t *track) forget() (dropped []outcome) {
	pairs, outcomes := t.pairs, t.outcomes
	t.pairs, t.outcomes, t.met, t.turn = nil, nil, map[pair]bool{}, 0
	for i, o := range outcomes {
		if o.unmeasured() {
			dropped = append(dropped, o)
		} else {
			t.keep(pairs[i], o)
		}
	}
	return dropped
}

func (t *track) name(i int) Blame {
	return Blame{Node: t.ends[i].Node.Name, Port: t.ends[i].Labels[bench.LabelPort]}
}

func (t *track) onRail() bool { return t.name(0).Port != "" }

func (t *track) title() *record.Phrase {
	if !t.onRail() {
		return record.Say("the connection test")
	}
	return record.Say("%s on rail %d", t.test, t.rail)
}

func (t *track) labels() record.Labels {
	if !t.onRail() {
		return nil
	}
	return record.Labels{bench.LabelRail: strconv.Itoa(t.rail)}
}

func (t *track) takesPart(out exclusions, i int) bool {
	end := t.name(i)
	return !out.isLost(end.Node) && !out.isBlamed(end.Node, end.Port)
}

func (t *track) live(out exclusions) []int {
	var live []int
	for i := range t.ends {
		if t.takesPart(out, i) {
			live = append(live, i)
		}
	}
	return live
}

// due gives the pairs that the mode asks for and that have not run yet. A ring skips an end that is excluded.
func (t *track) due(out exclusions) []pair {
	excluded := func(p pair) bool { return !t.takesPart(out, p[client]) || !t.takesPart(out, p[server]) }
	if t.benchmark.AllPairs() && len(t.ends) > 2 {
		for ; t.turn < turns(len(t.ends)); t.turn++ {
			pairs := slices.DeleteFunc(circle(len(t.ends), t.turn), func(p pair) bool {
				met := t.met[p] || t.met[pair{p[server], p[client]}]
				return met || excluded(p) || t.betweenPartners(p)
			})
			if len(pairs) > 0 {
				return pairs
			}
		}
		return slices.DeleteFunc(t.stillOpen(), excluded)
	}
	played := make([][2]bool, len(t.ends))
	for _, p := range t.pairs {
		played[p[client]][client], played[p[server]][server] = true, true
	}
	pairs := slices.DeleteFunc(ring(t.live(out)), func(p pair) bool {
		return played[p[client]][client] && played[p[server]][server] || t.betweenPartners(p)
	})
	return append(pairs, slices.DeleteFunc(t.stillOpen(), excluded)...)
}

func (t *track) next(m *Machine) *round {
	for {
		r, pairs := &round{entry: t.entry, test: t.title().String(), title: t.entry.Name}, t.due(m.out)
		if t.onRail() {
			r.title = t.title().String()
		}
		isDue := len(pairs) > 0
		if !isDue {
			r.title, pairs = r.title+", to tell which end is bad", t.evaluate(m.out).rematches()
		}
		if len(pairs) == 0 {
			return nil
		}
		t.addJobs(m, r, pairs)
		if own := len(r.jobs); own > 0 && isDue && t.beside != nil {
			if t.beside.addJobs(m, r, t.beside.due(m.out)); len(r.jobs) > own {
				r.title += " and " + strconv.Itoa(t.beside.rail)
			}
		}
		if len(r.jobs) > 0 {
			return r
		}
	}
}

// addJobs adds to a round as many of the pairs as can run at once.
func (t *track) addJobs(m *Machine, r *round, pairs []pair) {
	for _, p := range disjoint(pairs) {
		from, to := t.ends[p[client]], t.ends[p[server]]
		labels := t.labels().With(record.Labels{bench.LabelNode: from.Node.Name, bench.LabelPeerNode: to.Node.Name})
		if t.onRail() {
			labels[bench.LabelPort] = from.Labels[bench.LabelPort]
			labels[bench.LabelPeerPort] = to.Labels[bench.LabelPort]
		}
		planned := t.benchmark.PlanPair(from, to, t.test, m.jobs+len(r.jobs), m.seed)
		if len(planned.Steps) == 0 {
			t.keep(p, unplanned(t.entry, planned, labels))
			continue
		}
		r.jobs = append(r.jobs, job{
			step: planned.Steps[0], labels: labels, host: from.Node.Host, keep: func(o outcome) { t.keep(p, o) },
			read: func(outputs []bench.Output) bench.Reading {
				return t.benchmark.ReadPair(planned.Steps[0], outputs)
			},
		})
	}
}

func (t *track) conclude(out exclusions) Result {
	e := t.evaluate(out)
	var r Result
	var measured []grade.Across
	for _, o := range t.outcomes {
		measured = append(measured, o.measurements...)
	}
	r.Measurements, r.Findings = grade.UnjudgedAcross(t.suite, t.entry, measured)
	say := func(status record.Status, code string, labels record.Labels, format string, args ...any) {
		r.Findings = append(r.Findings, finding(t.entry, status, code, t.labels().With(labels), format, args...))
	}
	passed := 0
	for i, p := range t.pairs {
		status := record.Worst(e.findings[i])
		if !bad(status) {
			passed++
		} else if e.blamed[p[client]] || e.blamed[p[server]] {
			continue
		}
		for _, f := range e.findings[i] {
			if f.Status == status && bad(status) {
				f.Message += fmt.Sprintf(" (from %s to %s; %s)", t.name(p[client]), t.name(p[server]), e.undecided(p))
				f.Phrase = nil
			}
			r.Findings = append(r.Findings, f)
		}
	}
	r.Blamed = e.blames()

	var left []string
	for i := range t.ends {
		switch end, score := t.name(i), e.scores[i]; {
		case out.isBlamed(end.Node, end.Port):
			left = append(left, end.String())
		case len(e.live) == 1 && e.live[0] == i && score == [2]tally{}:
			say(record.Incomplete, "no-partner", t.ends[i].Labels.With(nodeLabel(end.Node)),
				"%s: %s had no partner", t.title(), end.String())
		}
	}
	if len(left) > 0 {
		say(record.Note, "left-out", nil, "%s left out what was already blamed: %s", t.title(), some(left))
	}
	switch {
	case len(t.due(out)) > 0 || len(t.pairs) == 0 && (t.repair == nil || len(left) == 0):
		say(record.Incomplete, "not-run", nil, "%s did not run to its end: %d pairs have met", t.title(), len(t.pairs))
	case passed > 0:
		say(record.Pass, "pairs", nil,
			"%s: %d of %d pairs passed, with %d checks against limits", t.title(), passed, len(t.pairs), e.checked)
	}
	e.weigh(&r, out)
	return r
}
