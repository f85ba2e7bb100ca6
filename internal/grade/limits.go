package grade

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/manifests"
)

// gauge checks one entry's measurements against its limits.
type gauge struct {
	suite *plan.Suite
	entry plan.Entry
	host  *record.Fingerprint
	// scene has the suite's own rows, which its shares go by.
	scene  bench.Scene
	floors floors
	// alike gives the values of a measurement's peers, whether or not a limit compares them.
	alike func(record.Measurement) []float64
	// peers has the values of each group that a limit compares, and baseline the baseline's figures.
	peers    map[plan.Group][]float64
	baseline map[plan.Group]manifests.Figure
}

// gauge makes the gauge of an entry, with peers taken from the given measurements.
func (e node) gauge(entry plan.Entry, all []record.Measurement) gauge {
	type rowsUnder struct{ *plan.Suite }
	host, revision := e.Hosts[0], entry.Definition.Revision
	rows := record.Derive(host, rowsUnder{e.Suite}, func(*record.Fingerprint) manifests.Hardware { return floorRows(e.Suite) })
	for _, session := range e.Run.Sessions {
		revision = min(revision, session.Appliance.Revisions.Of(entry.Definition.Name))
	}
	g := gauge{
		suite: e.Suite, entry: entry, host: host, scene: e.scene(), alike: alike(host, all),
		floors: floorsOf(rows, entry, revision),
		peers:  map[plan.Group][]float64{}, baseline: map[plan.Group]manifests.Figure{},
	}
	for _, m := range all {
		compares := func(l plan.Limit) bool { return l.Peers != nil && l.Metric == m.Metric }
		if slices.ContainsFunc(entry.Limits, compares) {
			group := plan.GroupOf(g.host, m)
			g.peers[group] = append(g.peers[group], m.Value)
		}
	}
	if baseline := e.Suite.Baseline(); baseline != nil {
		for _, figure := range baseline.Figures {
			if figure.Entry == entry.Name {
				g.baseline[groupOfFigure(figure)] = figure
			}
		}
	}
	return g
}

func (e node) scene() bench.Scene {
	scene := sceneOf(e.Suite, e.Hosts[0])
	scene.Run = e.whole
	return scene
}

func sceneOf(suite *plan.Suite, host *record.Fingerprint) bench.Scene {
	return bench.Scene{Host: host, Hardware: suite.Hardware, Virtual: rule.Virtual(host)}
}

// alike groups the measurements of a metric when it is first asked, since most floors need no peers.
func alike(host *record.Fingerprint, all []record.Measurement) func(record.Measurement) []float64 {
	groups, grouped := map[plan.Group][]float64{}, map[string]bool{}
	return func(m record.Measurement) []float64 {
		if !grouped[m.Metric] {
			grouped[m.Metric] = true
			for _, other := range all {
				if other.Metric == m.Metric {
					group := plan.GroupOf(host, other)
					groups[group] = append(groups[group], other.Value)
				}
			}
		}
		return groups[plan.GroupOf(host, m)]
	}
}

func groupOfFigure(f manifests.Figure) plan.Group {
	return plan.Group{Metric: f.Metric, Unit: f.Unit, Where: record.Labels(f.Where).String(), Devices: f.Devices}
}

func (g gauge) applies(limit plan.Limit, m record.Measurement) bool {
	return limit.Matches(m) && limit.Covers(g.host, m.Labels[bench.LabelGPU])
}

// held is a measurement's finding under one bound.
type held struct {
	record.Finding
	speed bool
}

// hold checks every measurement against every bound that applies to it, and sets its floor.
// A floor gives a finding only if it is missed, and no limit has failed the figure already.
func (g gauge) hold(measurements []record.Measurement) []held {
	var all []held
	for _, limit := range g.entry.Limits {
		for _, m := range measurements {
			if g.applies(limit, m) {
				for _, b := range g.bounds(limit, m) {
					all = append(all, held{b.check(m), limit.Speed})
				}
			}
		}
	}
	if baseline := g.suite.Baseline(); baseline != nil {
		for _, m := range measurements {
			if figure, ok := g.baseline[plan.GroupOf(g.host, m)]; ok {
				all = append(all, held{baselineBound(baseline, figure).check(m), true})
			}
		}
	}
	for i := range measurements {
		m := &measurements[i]
		if missed := g.floors.check(m, g.scene, g.alike); missed != nil && !fails(g.boundsOf(*m), *m) {
			all = append(all, held{*missed, true})
		}
	}
	return all
}

// boundsOf gives all that the suite holds a measurement to.
func (g gauge) boundsOf(m record.Measurement) []bound {
	var bounds []bound
	for _, limit := range g.entry.Limits {
		if g.applies(limit, m) {
			bounds = append(bounds, g.bounds(limit, m)...)
		}
	}
	if len(g.baseline) == 0 {
		return bounds
	}
	if figure, ok := g.baseline[plan.GroupOf(g.host, m)]; ok {
		bounds = append(bounds, baselineBound(g.suite.Baseline(), figure))
	}
	return bounds
}

// bounds works out a limit for one measurement. It skips a bound that has no reference or no peer: gaps reports those.
func (g gauge) bounds(limit plan.Limit, m record.Measurement) []bound {
	source, cited := limit.Source, record.Say("source: %s", limit.Source)
	if source == "" {
		source, cited = "suite "+g.suite.Name, record.Say("set by suite %s", g.suite.Name)
	}
	var bounds []bound
	if limit.Absolute() {
		bounds = append(bounds, bound{
			Check: record.Check{
				Min: limit.Min, Max: limit.Max, Warn: limit.Warn, Basis: record.BasisAbsolute, Source: source,
			},
			explain: func(bool) *record.Phrase { return cited },
		})
	}
	if rating := g.rating(limit, m); rating != nil {
		at := func(percent float64) float64 { return rating.Value * percent / 100 }
		b := relative(*limit.Share, false, rating.Value, m.Unit, at,
			func(percent float64, reference manifests.Quantity) *record.Phrase {
				return record.Say("%g%% of %s, %s; %s", percent, nameOfBasis(limit.Rated), reference, cited)
			})
		b.Basis, b.Source, b.ShareSource = limit.Rated, source+"; 100%: "+rating.Source, source
		bounds = append(bounds, b)
	}
	if values := g.peersOf(limit, m); len(values) > 1 {
		median, count := peersMedian(limit, values)
		at := func(percent float64) float64 { return behind(median, percent, limit.Lower) }
		b := relative(*limit.Peers, limit.Lower, median, m.Unit, at,
			func(percent float64, reference manifests.Quantity) *record.Phrase {
				if count < len(values) {
					return record.Say("%g%% from the median of the best %d of %d peers, %s; %s",
						percent, count, len(values), reference, cited)
				}
				return record.Say("%g%% from the median of %d peers, %s; %s", percent, count, reference, cited)
			})
		b.Basis, b.Source = record.BasisPeers, source
		bounds = append(bounds, b)
	}
	for i := range bounds {
		bounds[i].warnOnly = bounds[i].warnOnly || limit.WarnOnly
	}
	return bounds
}

func (g gauge) rating(limit plan.Limit, m record.Measurement) *bench.Rating {
	if rater, ok := g.entry.Benchmark.(bench.Rater); ok && limit.Share != nil {
		return rater.Rating(m, g.scene)
	}
	return nil
}

func (g gauge) peersOf(limit plan.Limit, m record.Measurement) []float64 {
	if limit.Peers == nil {
		return nil
	}
	return g.peers[plan.GroupOf(g.host, m)]
}

// behind is the figure that is so many per cent worse than value.
func behind(value, percent float64, lower bool) float64 {
	if lower {
		percent = -percent
	}
	return bench.Round(value - math.Abs(value)*percent/100)
}

// farAhead returns the median of values, and the values that are so much better that the
// median would fail against them.
func farAhead(limit plan.Limit, values []float64) (median float64, ahead []float64) {
	median = plan.Median(values, limit.Lower)
	for _, value := range values {
		edge := behind(value, *cmp.Or(limit.Peers.Fail, limit.Peers.Warn), limit.Lower)
		if limit.Lower && median > edge || !limit.Lower && median < edge {
			ahead = append(ahead, value)
		}
	}
	return median, ahead
}

// peersMedian gives the figure that peers are held to, and how many it is the median of.
// A fault never makes a device faster. So if a quarter or more are far ahead, the majority is at fault.
func peersMedian(limit plan.Limit, values []float64) (median float64, count int) {
	median, ahead := farAhead(limit, values)
	if len(ahead) >= 2 && 4*len(ahead) >= len(values) {
		return plan.Median(ahead, limit.Lower), len(ahead)
	}
	return median, len(values)
}

func baselineBound(baseline *manifests.Baseline, figure manifests.Figure) bound {
	levels, lower := plan.Levels{Fail: &baseline.Share.Value}, plan.LowerIsBetter(figure.Unit)
	if baseline.Warn != nil {
		levels.Warn = &baseline.Warn.Value
	}
	at := func(percent float64) float64 {
		if lower {
			return figure.Value * 100 / percent
		}
		return figure.Value * percent / 100
	}
	say := func(percent float64, reference manifests.Quantity) *record.Phrase {
		return record.Say("%g%% as fast as the baseline's %s; bundle %s", percent, reference, baseline.ID)
	}
	b := relative(levels, lower, figure.Value, figure.Unit, at, say)
	b.Basis, b.Source = record.BasisBaseline, "baseline "+baseline.ID
	return b
}
