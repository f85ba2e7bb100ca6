package report

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// maxDevices is the most that one chart can show legibly.
const maxDevices = 16

func isRate(unit string) bool {
	return slices.Contains([]string{manifests.TFLOPS, manifests.TOPS, manifests.GBps, manifests.Gbps}, unit)
}

// choose picks the groups worth a chart: up to three of each metric that missed a limit, then one of each
// metric before a second of any.
func choose(groups []*group, most int) []*group {
	rank, seen := map[*group]int{}, map[string]int{}
	slices.SortStableFunc(groups, func(a, b *group) int {
		return cmp.Or(b.status, record.Note).Rank() - cmp.Or(a.status, record.Note).Rank()
	})
	for _, g := range groups {
		kind := g.benchmark + " " + g.metric
		if missed(g.status) {
			kind += " missed"
		}
		seen[kind]++
		switch {
		case missed(g.status) && seen[kind] <= 3:
			rank[g] = -g.status.Rank()
		case missed(g.status):
			rank[g] = 2
		case g.status == "":
			rank[g] = 1000 + seen[kind]
		case !isRate(g.unit):
			rank[g] = 500 + seen[kind]
		default:
			rank[g] = seen[kind]
		}
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return rank[a] - rank[b] })
	return groups[:min(len(groups), most)]
}

func (g *group) caption() string { return text.Join(", ", g.title(), g.unit) }

// lesser is true of a figure that is not graded, or that is only told beside another.
func (r *Report) lesser(g *group) bool {
	own := r.headlines[g.benchmark]
	return len(own) > 0 && !slices.ContainsFunc(own, func(h headline) bool {
		return h.Metric == g.metric && !h.ungraded
	})
}

func (l locale) barSection(r *Report, groups []*group) section {
	s := section{
		ID: "bars", Title: l.say("Each device against its limit"),
		Note: l.say("No figure of single devices has a limit or a peer to compare with."),
	}
	groups = slices.DeleteFunc(slices.Clone(groups), func(g *group) bool {
		from, _ := r.ends(g.points[0].labels)
		minor := g.status == "" && (len(g.points) < 2 || !isRate(g.unit) || r.lesser(g))
		return from == "" || minor || len(g.points) > 2*maxDevices || r.matrix(g) != nil
	})
	for _, g := range choose(groups, 9) {
		s.Note = l.say("The solid line is the limit, and the dashed one the warning level. " +
			"A bar that missed it is hatched, and marked ✗ (fail) or ▲ (warning).")
		s.Charts = append(s.Charts, r.bars(g))
	}
	return s
}

func (r *Report) bars(g *group) chart {
	const width, pitch, right = 220.0, 11.0, 180.0
	c := newChart("narrow", g.caption(), width, pitch*float64(len(g.points))+13)
	most, left := 1e-9, 0.0
	for _, p := range g.points {
		most = max(most, p.value, *cmp.Or(p.bound(), new(0.0)), *cmp.Or(p.warning(), new(0.0)))
		left = max(left, 6+4.8*float64(min(len([]rune(r.devices(p.labels))), 24)))
	}
	x := func(v float64) float64 { return left + (right-left)*(max(v, 0)/most) }
	var bounds []float64
	for i, p := range g.points {
		y := 1 + pitch*float64(i)
		c.label("end", left-3, y+8, text.Clip(r.devices(p.labels), 26))
		c.box(shade(p.status), left, y+1.5, x(p.value)-left, pitch-3)
		c.label(shade(p.status), right+4, y+8, flagged(p.status, figure(p.value)))
		if level := p.warning(); level != nil {
			c.line("warning", x(*level), y, x(*level), y+pitch)
		}
		if bound := p.bound(); bound != nil {
			c.line("bound", x(*bound), y-0.5, x(*bound), y+pitch+0.5)
			bounds = append(bounds, *bound)
		}
	}
	if bounds != nil {
		ends := slices.Compact([]string{short(slices.Min(bounds)), short(slices.Max(bounds))})
		c.label("middle", x(slices.Max(bounds)), c.Height-2, strings.Join(ends, "–"))
	}
	return c
}

// matrix lists the devices of a group that measures at least half of their pairs, or gives nil.
func (r *Report) matrix(g *group) []string {
	seen, pairs := map[string]bool{}, 0
	for _, p := range g.points {
		if from, to := r.ends(p.labels); to != "" {
			seen[from], seen[to], pairs = true, true, pairs+1
		}
	}
	if n := len(seen); pairs < 2 || n > maxDevices || pairs < n*(n-1)/2 {
		return nil
	}
	return slices.SortedFunc(maps.Keys(seen), func(a, b string) int {
		return cmp.Or(len(a)-len(b), strings.Compare(a, b))
	})
}

func (l locale) heatSection(r *Report, groups []*group) section {
	s := section{ID: "pairs", Title: l.say("Pairs of devices"), Note: l.say("No matrix of pairs was measured.")}
	groups = slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return r.matrix(g) == nil })
	for _, g := range choose(groups, 4) {
		s.Note = l.say("The darker a cell, the further it is behind the median: by 3, 10 or 25 percent. " +
			"A framed cell missed its limit.")
		s.Charts = append(s.Charts, r.heatMap(g))
	}
	return s
}

func (r *Report) heatMap(g *group) chart {
	const left, top, high = 44.0, 12.0, 14.0
	names := r.matrix(g)
	wide := max(36, 294/float64(len(names)))
	c := newChart("wide", g.caption(), left+wide*float64(len(names))+2, top+high*float64(len(names))+2)
	for i, name := range names {
		c.label("middle", left+wide*(float64(i)+0.5), top-3, text.Clip(name, 9))
		c.label("end", left-3, top+high*float64(i)+10, text.Clip(name, 9))
	}
	_, median, _ := g.spread()
	// Where a pair has several figures, the worst is drawn last.
	for _, p := range slices.Backward(worstFirst(g.points)) {
		from, to := r.ends(p.labels)
		row, column := slices.Index(names, from), slices.Index(names, cmp.Or(to, from))
		if row < 0 {
			continue
		}
		behind := (median - p.value) / max(median, 1e-9)
		if g.lowerIsBetter() {
			behind = -behind
		}
		level, _ := slices.BinarySearch([]float64{0.03, 0.10, 0.25}, behind)
		class := "h" + strconv.Itoa(level)
		if missed(p.status) {
			class += " framed"
		}
		x, y := left+wide*float64(column), top+high*float64(row)
		c.box(class, x+0.7, y+0.7, wide-1.4, high-1.4)
		c.label("middle "+class, x+wide/2, y+10, flagged(p.status, figure(p.value)))
	}
	return c
}

func (l locale) sweepSection(groups []*group) section {
	s := section{
		ID: "sizes", Title: l.say("Bandwidth against message size"), Note: l.say("No sweep over sizes was measured."),
	}
	var titles []string
	sweeps := map[string]map[string][]*group{}
	size := func(g *group) float64 {
		n, _ := strconv.ParseUint(g.labels[bench.LabelSize], 10, 63)
		return float64(n)
	}
	for _, g := range groups {
		if size(g) == 0 || !isRate(g.unit) {
			continue
		}
		title, labels := g.benchmark+" "+g.metric+", "+g.unit, maps.Clone(g.labels)
		delete(labels, bench.LabelSize)
		if sweeps[title] == nil {
			titles, sweeps[title] = append(titles, title), map[string][]*group{}
		}
		sweeps[title][labels.String()] = append(sweeps[title][labels.String()], g)
	}
	for _, title := range titles {
		var curves []curve
		for _, name := range slices.Sorted(maps.Keys(sweeps[title])) {
			line := curve{name: name}
			bySize := func(a, b *group) int { return cmp.Compare(size(a), size(b)) }
			for i, g := range slices.SortedFunc(slices.Values(sweeps[title][name]), bySize) {
				worst, _, _ := g.spread()
				line.x, line.y = append(line.x, math.Log2(size(g))), append(line.y, worst)
				if missed(g.status) {
					line.misses = append(line.misses, i)
				}
			}
			if len(line.x) > 2 && len(curves) < maxDevices {
				curves = append(curves, line)
			}
		}
		if curves != nil {
			s.Note = l.say("Where several devices were measured, a line follows the slowest. ✗ marks a missed limit.")
			s.Charts = append(s.Charts, plot(title, l.say("message size"), curves, sizeTicks(curves[0].x)))
		}
	}
	return s
}

// sizeTicks marks about six powers of two, ending on the largest.
func sizeTicks(powers []float64) []tick {
	var ticks []tick
	first, last := powers[0], math.Floor(powers[len(powers)-1])
	for power := min(last, 62); power >= first; power -= max(1, math.Ceil((last-first)/6)) {
		ticks = append(ticks, tick{power, manifests.Size(int64(1) << int(power)).String()})
	}
	return ticks
}
