package report

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// group is the figures that differ only in their device, each with the limits that it was held against.
type group struct {
	benchmark, metric, unit string
	labels                  record.Labels
	points                  []*point
	// status is the worst of its limits, and empty if it has none.
	status record.Status
}

type point struct {
	value  float64
	labels record.Labels
	status record.Status
	checks []record.Finding
}

func worse(a, b record.Status) record.Status {
	if a == "" || b != "" && b.Rank() > a.Rank() {
		return b
	}
	return a
}

func missed(status record.Status) bool { return status != "" && status.Rank() > record.Pass.Rank() }

func worstFirst(points []*point) []*point {
	return slices.SortedStableFunc(slices.Values(points), func(a, b *point) int {
		return cmp.Or(b.status, record.Pass).Rank() - cmp.Or(a.status, record.Pass).Rank()
	})
}

// groups keeps the order of the measurements.
// A figure of an earlier attempt that missed its limit is a point of its own.
func (r *Report) groups() []*group {
	type identity struct {
		group, labels string
		value         float64
	}
	var all []*group
	groups, points := map[string]*group{}, map[identity]*point{}
	find := func(benchmark, metric, unit string, labels record.Labels, value float64) (*group, *point) {
		key, shared := rowKey(benchmark, metric, labels)
		if groups[key] == nil {
			groups[key] = &group{benchmark: benchmark, metric: metric, unit: unit, labels: shared}
			all = append(all, groups[key])
		}
		id := identity{key, labels.String(), value}
		if points[id] == nil {
			points[id] = &point{value: value, labels: labels}
			groups[key].points = append(groups[key].points, points[id])
		}
		return groups[key], points[id]
	}
	for _, m := range r.Measurements {
		find(m.Benchmark, m.Metric, m.Unit, m.Labels, m.Value)
	}
	for _, f := range r.Findings {
		if f.Check != nil {
			g, p := find(f.Benchmark, f.Check.Metric, f.Check.Unit, f.Labels, f.Check.Value)
			g.status, p.status, p.checks = worse(g.status, f.Status), worse(p.status, f.Status), append(p.checks, f)
		}
	}
	return all
}

func (g *group) title() string { return text.Join(" ", g.benchmark, g.metric, readable(g.labels)) }

func (g *group) lowerIsBetter() bool {
	for _, p := range g.points {
		for _, f := range p.checks {
			return f.Check.Min == nil && (f.Check.Max != nil || g.unit == manifests.Microseconds)
		}
	}
	return g.unit == manifests.Microseconds
}

// spread gives the worst, the median and the best figure.
func (g *group) spread() (worst, median, best float64) {
	values := make([]float64, len(g.points))
	for i, p := range g.points {
		values[i] = p.value
	}
	slices.Sort(values)
	if g.lowerIsBetter() {
		slices.Reverse(values)
	}
	n := len(values)
	return values[0], (values[(n-1)/2] + values[n/2]) / 2, values[n-1]
}

// bound is the strictest level at which the point would fail, or else be warned of.
func (p *point) bound() *float64 {
	var least, most, warn *float64
	for _, f := range p.checks {
		if c := f.Check; c.Min != nil && (least == nil || *c.Min > *least) {
			least = c.Min
		}
		if c := f.Check; c.Max != nil && (most == nil || *c.Max < *most) {
			most = c.Max
		}
		warn = cmp.Or(warn, f.Check.Warn)
	}
	if most != nil && p.value > *most {
		return most
	}
	return cmp.Or(least, most, warn)
}

// warning is the strictest level at which the point would be warned of, if it has one.
func (p *point) warning() (level *float64) {
	for _, f := range p.checks {
		if warn := f.Check.Warn; warn != nil && (level == nil || (*warn > *level) == (f.Check.Max == nil)) {
			level = warn
		}
	}
	return level
}

// device names what a label's value stands for, as briefly as a chart needs it.
func (r *Report) device(key, value string) string {
	switch key {
	case bench.LabelGPU, bench.LabelPeer:
		named := func(gpu record.GPU) bool { return gpu.PCI.Address == value || gpu.UUID == value }
		if i := slices.IndexFunc(r.Host.GPUs, named); i >= 0 {
			return "GPU " + strconv.Itoa(i)
		}
	case bench.LabelNPU, bench.LabelPeerNPU:
		return text.Named("NPU", value)
	case bench.LabelNUMA:
		return text.Named("NUMA", value)
	case bench.LabelSocket:
		return text.Named("Socket", value)
	}
	return value
}

// ends names the device that a figure is of and, for a pair, the other one.
func (r *Report) ends(labels record.Labels) (from, to string) {
	for _, keys := range [][2]string{
		{bench.LabelPort, bench.LabelPeerPort}, {bench.LabelGPU, bench.LabelPeer}, {bench.LabelNPU, bench.LabelPeerNPU},
		{bench.LabelAccelerator, bench.LabelPeerAccelerator}, {bench.LabelNUMA, ""}, {bench.LabelSocket, ""},
		{bench.LabelDisk, ""},
	} {
		if labels[keys[0]] != "" {
			return r.device(keys[0], labels[keys[0]]), r.device(keys[1], labels[keys[1]])
		}
	}
	return "", ""
}

func (r *Report) devices(labels record.Labels) string {
	from, to := r.ends(labels)
	return text.Join(" → ", from, to)
}
