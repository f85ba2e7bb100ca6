package schedule

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/plan"
)

// burnIn runs one collective, slice after slice, until every node has been in passing slices for the entry's duration.
// Each slice is a search, so a failure is bisected, and an interruption costs only the slice that was under way.
type burnIn struct {
	suite *plan.Suite
	entry plan.Entry
	// nodes leaves out those that it has blamed.
	nodes []Node

	// quick is a search with the entry's usual step. One opens the burn-in, and one follows each slice that goes
	// wrong, since it finds a steady fault in minutes. Only if that passes is the slice itself bisected.
	quick, slice *search
	opened       bool
	// usual has the figures of the opening step, and earlier those of some slices, as peers of the later ones.
	usual   []record.Measurement
	earlier []grade.Across

	burned map[string]time.Duration
	passed int
	past   ledger
}

const (
	// After mostUnexplained failures that no node explains, more hours would not change the verdict.
	mostUnexplained = 3
	// mostEarlier is how many slices serve as peers.
	mostEarlier = 32
	// shortestSlice keeps the last slice long enough to give figures.
	shortestSlice = time.Minute
)

func newBurnIn(suite *plan.Suite, entry plan.Entry, nodes []Node, r *repair) *burnIn {
	nodes = slices.DeleteFunc(nodes, func(n Node) bool { return !r.has(n.Name) })
	return &burnIn{suite: suite, entry: entry, nodes: nodes, burned: map[string]time.Duration{}}
}

// search starts one with the usual step, or with one that is stretched to a length.
func (b *burnIn) search(length time.Duration) *search {
	s := newSearch(b.suite, b.entry, slices.Clone(b.nodes), nil)
	// A node with a rare fault passes most tests, and so may be taken for a good partner.
	s.witnesses = 2
	if stretcher, ok := s.benchmark.(bench.Stretcher); ok && length > 0 {
		s.benchmark, s.length = stretcher.Stretched(length, b.usual), length
	}
	return s
}

// left is the time that the node which is furthest behind still needs. A lost node waits for a later session.
func (b *burnIn) left(out exclusions) (left time.Duration) {
	for _, node := range b.nodes {
		if !out.isLost(node.Name) && !out.isBlamed(node.Name, anyPort) {
			left = max(left, b.entry.Duration-b.burned[node.Name])
		}
	}
	return left
}

func (b *burnIn) next(m *Machine) *round {
	for b.past.unexplained < mostUnexplained {
		if b.quick == nil && (!b.opened || b.slice != nil && b.slice.wentWrong()) {
			b.quick = b.search(0)
		}
		left := b.left(m.out)
		if b.opened && left <= 0 && (b.slice == nil || !b.slice.wentWrong()) {
			return nil
		}
		if b.opened && b.slice == nil {
			b.slice = b.search(min(max(left, shortestSlice).Round(time.Second), b.entry.Slice))
			b.slice.earlier = b.earlier
		}
		if b.quick != nil {
			if r := b.quick.next(m); r != nil {
				return b.name(r)
			}
		}
		deciding := b.quick
		if b.opened && (b.quick == nil || !b.quick.wentWrong()) {
			if r := b.slice.next(m); r != nil {
				return b.count(r, m.out)
			}
			deciding = b.slice
		}
		if !b.settle(deciding, m.out) {
			return nil
		}
	}
	return nil
}

// name counts interruptions for each slice by itself, since days of work may well see several.
func (b *burnIn) name(r *round) *round {
	if b.opened {
		r.test = fmt.Sprintf("slice %d of %s", b.passed+1, b.entry.Name)
	}
	return r
}

// count has a round of the slice credit its time, if all the nodes that can take part pass it together.
func (b *burnIn) count(r *round, out exclusions) *round {
	s, judged := b.slice, r.then
	if !s.wentWrong() {
		r.title += fmt.Sprintf(", burn-in at %s of %s", clock(b.entry.Duration-b.left(out)), clock(b.entry.Duration))
	}
	r.then = func() {
		known := len(s.trials)
		judged()
		for _, t := range s.trials[known:] {
			if !t.whole || t.failed() {
				continue
			}
			// Starting takes time too, so no step counts for more than it was planned to work.
			most := r.step.DeadlineSeconds
			if s.length > 0 {
				most = s.length.Seconds()
			}
			for _, name := range s.names(t.group) {
				b.burned[name] += time.Duration(min(t.seconds, most) * float64(time.Second))
			}
			if b.passed++; b.passed <= mostEarlier {
				b.earlier = append(b.earlier, ofGroup(t.measurements)...)
			}
		}
	}
	return b.name(r)
}

// ofGroup leaves out the figures of single nodes, which have their peers in the same slice.
func ofGroup(figures []grade.Across) []grade.Across {
	return slices.DeleteFunc(slices.Clone(figures), func(m grade.Across) bool {
		return m.Labels[bench.LabelNode] != ""
	})
}

// settle enters the searches that have ended into the ledger, and reports whether the burn-in can go on.
// If it cannot, they stay open, so that a later session can try again what did not start.
func (b *burnIn) settle(deciding *search, out exclusions) bool {
	members, _ := deciding.members(out)
	root := deciding.byGroup[members.key()]
	p := deciding.progress(members)
	if root == nil || !root.started || !b.opened && p.passed == nil {
		return false
	}
	if !b.opened {
		for _, m := range deciding.byGroup[p.passed.key()].measurements {
			b.usual = append(b.usual, m.Measurement)
		}
	}
	b.past.enter(out, b.quick, b.slice)
	b.nodes = slices.DeleteFunc(b.nodes, func(n Node) bool { return b.past.blames(n.Name) })
	b.quick, b.slice, b.opened = nil, nil, true
	return true
}

// forget keeps a slice that broke off by itself, since that is what a burn-in looks for.
func (b *burnIn) forget() (dropped []outcome) {
	for _, s := range []*search{b.quick, b.slice} {
		if s != nil {
			dropped = append(dropped, s.drop(func(t *trial) bool { return !b.opened || !t.started || t.stopped })...)
		}
	}
	return dropped
}

func (b *burnIn) conclude(out exclusions) Result {
	all := b.past.clone()
	all.enter(out, b.quick, b.slice)
	r := all.result()
	say := func(status record.Status, code, format string, args ...any) *record.Finding {
		r.Findings = append(r.Findings, finding(b.entry, status, code, nil, format, args...))
		return &r.Findings[len(r.Findings)-1]
	}
	var done int
	var short, left []string
	least := b.entry.Duration
	for _, node := range b.nodes {
		switch burned := b.burned[node.Name]; {
		case all.blames(node.Name):
		case out.isBlamed(node.Name, anyPort):
			left = append(left, node.Name)
		case burned >= b.entry.Duration:
			done++
			continue
		case !out.isLost(node.Name):
			short, least = append(short, node.Name), min(least, burned)
		}
		r.Doubts[node.Name] = true
	}
	if len(left) > 0 {
		say(record.Note, "left-out", "left out, since they or their ports were already blamed: %s", some(left))
	}
	if done > 0 {
		say(record.Pass, "burn-in", "%d nodes passed %s of burn-in together, in %d slices",
			done, clock(b.entry.Duration), b.passed)
	}
	switch {
	case len(short) > 0 && b.past.unexplained >= mostUnexplained:
		say(record.Incomplete, "burn-in-short", "the burn-in gave up at %s of %s, after %d failures that no node explains",
			clock(least), clock(b.entry.Duration), b.past.unexplained)
	case len(short) > 0:
		say(record.Incomplete, "burn-in-short", "the burn-in stopped at %s of %s on %s",
			clock(least), clock(b.entry.Duration), some(short)).Fix = fixShort
	case done == 0:
		say(record.Incomplete, "not-run", "it did not run, since fewer than two nodes were left")
	}
	return r
}

const fixShort = "Fix whatever stopped it, and run again with --resume. The slices that passed still count."

// clock gives a length of time as 72:00:00, which reads the same in every language.
func clock(d time.Duration) string {
	s := int(d / time.Second)
	return fmt.Sprintf("%d:%02d:%02d", s/3600, s/60%60, s%60)
}
