package report

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// row gathers the measurements that differ only in their device, or their part of a chain.
type row struct {
	benchmark, metric, unit string
	labels                  record.Labels
	values                  []float64
	// worst is the worst finding of a limit on any of them.
	worst *record.Finding
	// floors has the floor of each that has one.
	floors []float64
	// remarks tell the lesser figures that go with it.
	remarks  string
	ungraded bool
}

func rowKey(benchmark, metric string, labels record.Labels) (string, record.Labels) {
	labels = maps.Clone(labels)
	for _, key := range bench.DeviceLabels() {
		delete(labels, key)
	}
	if labels[bench.LabelPart] != bench.AllParts {
		delete(labels, bench.LabelPart)
	}
	return benchmark + " " + metric + " " + labels.String(), labels
}

// summedUp sums the measurements up. The JSON report has every one.
func (l locale) summedUp(
	measurements []record.Measurement, findings []record.Finding, headlines map[string][]headline,
) []*row {
	var rows []*row
	byKey := map[string]*row{}
	for _, m := range measurements {
		key, labels := rowKey(m.Benchmark, m.Metric, m.Labels)
		if byKey[key] == nil {
			byKey[key] = &row{benchmark: m.Benchmark, metric: m.Metric, unit: m.Unit, labels: labels}
			rows = append(rows, byKey[key])
		}
		byKey[key].values = append(byKey[key].values, m.Value)
		if m.Floor != nil {
			byKey[key].floors = append(byKey[key].floors, *m.Floor)
		}
	}
	for i, finding := range findings {
		if finding.Check == nil {
			continue
		}
		key, _ := rowKey(finding.Benchmark, finding.Check.Metric, finding.Labels)
		if r := byKey[key]; r != nil && (r.worst == nil || finding.Status.Rank() > r.worst.Status.Rank()) {
			r.worst = &findings[i]
		}
	}
	return thinSweeps(l.fold(rows, headlines))
}

func (l locale) measured(r *row) string {
	measured := figure(slices.Min(r.values))
	if most := figure(slices.Max(r.values)); most != measured {
		measured = l.say("%s to %s", measured, most)
	}
	measured = text.Join(" ", measured, r.unit)
	if len(r.values) > 1 {
		measured += " (" + strconv.Itoa(len(r.values)) + ")"
	}
	return measured
}

func (l locale) measurementTable(
	measurements []record.Measurement, findings []record.Finding, headlines map[string][]headline,
) text.Table {
	if len(measurements) == 0 {
		return nil
	}
	table := text.Table{{l.say("Benchmark"), l.say("Metric"), l.say("Measured"), l.say("Limit"), l.say("Result"), ""}}
	for i, head := range table[0] {
		table[0][i] = strings.ToUpper(head)
	}
	for _, r := range l.summedUp(measurements, findings, headlines) {
		limit, result := l.say("none"), "-"
		switch {
		case r.worst != nil:
			limit, result = l.bounds(r.worst.Check), l.status(r.worst.Status)
		case len(r.floors) > 0:
			limit, result = l.floor(r)
		case r.ungraded:
			limit = l.say("not graded")
		}
		table.Add(r.benchmark, text.Join(" ", r.metric, readable(r.labels)), l.measured(r), limit, result,
			strings.TrimLeft(r.remarks, ", ，"))
	}
	return table
}

// floor tells the floor of a row with no finding of a limit. A figure can be under a floor that is in doubt.
func (l locale) floor(r *row) (limit, result string) {
	check := record.Check{Min: new(slices.Min(r.floors))}
	met := slices.Min(r.values) >= *check.Min
	if r.unit == manifests.Microseconds {
		check = record.Check{Max: new(slices.Max(r.floors))}
		met = slices.Max(r.values) <= *check.Max
	}
	if !met {
		return l.say("floor %s", l.bounds(&check)), "-"
	}
	return l.say("floor %s", l.bounds(&check)), l.status(record.Pass)
}

// thinSweeps keeps, of a sweep over sizes, those that have a limit and the one
// that says most: the smallest for a time, the largest for a rate.
func thinSweeps(rows []*row) []*row {
	sweep := func(r *row) string {
		key, _ := rowKey(r.benchmark, r.metric, r.labels.With(record.Labels{bench.LabelSize: ""}))
		return key
	}
	size := func(r *row) int64 {
		n, _ := strconv.ParseInt(r.labels[bench.LabelSize], 10, 64)
		if r.unit == manifests.Microseconds {
			return -n
		}
		return n
	}
	best := map[string]*row{}
	for _, r := range rows {
		if known := best[sweep(r)]; known == nil || cmp.Less(size(known), size(r)) {
			best[sweep(r)] = r
		}
	}
	return slices.DeleteFunc(rows, func(r *row) bool { return r.worst == nil && best[sweep(r)] != r })
}

func (l locale) bounds(check *record.Check) string {
	exact := func(relation string, bound *float64) string {
		if bound == nil {
			return ""
		}
		return relation + short(*bound)
	}
	return text.Join(", ", exact("≥ ", check.Min), exact("≤ ", check.Max), exact(l.say("warn")+" ", check.Warn))
}

// readable writes labels with a size as a suite would.
func readable(labels record.Labels) string {
	if size, err := strconv.ParseInt(labels[bench.LabelSize], 10, 64); err == nil {
		labels = labels.With(record.Labels{bench.LabelSize: strings.ReplaceAll(manifests.Size(size).String(), " ", "")})
	}
	return labels.String()
}
