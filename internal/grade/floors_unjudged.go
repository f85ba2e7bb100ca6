package grade

import (
	"cmp"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/manifests"
)

const (
	labelMetric = "metric"

	fixNoReference = "Add the device's row to the hardware table, or give the entry a limit with min or max."
	fixDoubt       = "If the hardware is built to be this slow, add its row to the hardware table, " +
		"or move the floor under the entry's floors. If not, check its cooling, power and links."
)

// judging is a measurement whose floor is set, and the gauge of its host.
type judging struct {
	record.Measurement
	gauge *gauge
}

// unjudged reports the figures with no reference, and those under an unsure floor.
func (f floors) unjudged(order *manifests.Expect, all []judging) []record.Finding {
	var findings []record.Finding
	type key struct{ metric, devices string }
	keyOf := func(m record.Measurement) key { return key{m.Metric, devicesAndNodes(m).String()} }
	told := map[key]bool{}
	tell := func(m record.Measurement, finding record.Finding) {
		if told[keyOf(m)] {
			return
		}
		told[keyOf(m)] = true
		finding.Benchmark = f.entry.Name
		finding.Labels = finding.Labels.With(record.Labels{labelMetric: m.Metric})
		findings = append(findings, finding)
	}
	var minor []judging
	var judged []int
	for i, j := range all {
		m, g := j.Measurement, j.gauge
		switch {
		case f.byMetric[m.Metric] == nil:
		case f.changed(m) != nil || m.Floor != nil && !misses(m, *m.Floor):
			judged = append(judged, i)
		case m.Floor != nil:
			judged = append(judged, i)
			level := f.level(m, g.scene)
			if level.Unsure && *m.Floor == bench.Round(level.Value()) && !fails(g.boundsOf(m), m) {
				tell(m, inDoubt(m, level))
			}
		default:
			switch level := f.level(m, g.scene); {
			case g.limited(m, level):
				judged = append(judged, i)
			case level.Minor:
				minor = append(minor, j)
			default:
				tell(m, f.noReference(m, order, g.scene))
			}
		}
	}
	if len(minor) == 0 {
		return findings
	}
	for _, i := range judged {
		told[keyOf(all[i].Measurement)] = true
	}
	for _, j := range minor {
		if !told[keyOf(j.Measurement)] {
			tell(j.Measurement, f.noReference(j.Measurement, order, j.gauge.scene))
		}
	}
	return findings
}

// limited is true if the suite has a limit that could fail the measurement.
func (g gauge) limited(m record.Measurement, level bench.Level) bool {
	// Between nodes, HoldAcross finds the peers.
	ofPeers := func(l plan.Limit) bool { return l.Matches(m) && l.Peers != nil && l.Peers.Fail != nil && !l.WarnOnly }
	if g.scene.Run == nil && slices.ContainsFunc(g.entry.Limits, ofPeers) {
		return true
	}
	return slices.ContainsFunc(g.boundsOf(m), func(b bound) bool {
		return !b.warnOnly && (b.Basis != record.BasisPeers || !level.NeedsCeiling)
	})
}

func fails(bounds []bound, m record.Measurement) bool {
	return slices.ContainsFunc(bounds, func(b bound) bool {
		status, _ := b.judge(m.Value)
		return status == record.Fail
	})
}

func devicesAndNodes(m record.Measurement) record.Labels {
	labels := DevicesOf(m)
	if node := m.Labels[bench.LabelNode]; node != "" {
		labels[bench.LabelNode] = node
	}
	return labels
}

func inDoubt(m record.Measurement, level bench.Level) record.Finding {
	finding := record.NewFinding(record.Incomplete, "not-judged",
		"%s is %s, which misses the floor (%s), but too little is known of this hardware to call it a fault",
		m.Metric, manifests.Quantity{Value: bench.ToDigits(m.Value, shownDigits), Unit: m.Unit},
		tellLevel(level, m.Unit))
	finding.Labels, finding.Origin, finding.Fix = m.Labels, m.Origin, fixDoubt
	return finding
}

// noReference is INCOMPLETE for an accelerator or a part that was ordered, and otherwise a note.
func (f floors) noReference(m record.Measurement, order *manifests.Expect, in bench.Scene) record.Finding {
	finding := record.NewFinding(record.Note, "not-judged",
		"%s was measured, not judged: it has no reference", m.Metric)
	finding.Labels = devicesAndNodes(m)
	order = cmp.Or(order, &manifests.Expect{})
	has := func(label string) bool { return m.Labels[label] != "" }
	var required bool
	switch {
	case f.tooNew[m.Metric]:
	case has(bench.LabelGPU) || has(bench.LabelNPU) || has(bench.LabelAccelerator):
		required = true
	case has(bench.LabelPort) || has(bench.LabelNodes):
		required = len(order.RDMA) > 0
	case has(bench.LabelNUMA):
		required = order.Memory != nil && !in.Virtual && !in.Host.Laptop()
	default:
		required = f.byMetric[m.Metric].OfAccelerators
	}
	if required {
		finding.Status, finding.Fix = record.Incomplete, fixNoReference
	}
	return finding
}

// ChangedFloors tells the reader of each floor that the suite moved or waived.
func ChangedFloors(entry plan.Entry) []record.Finding {
	var findings []record.Finding
	for _, change := range entry.Floors {
		what, reason := subject(change.Metric, change.Where), change.Source
		finding := record.NewFinding(record.Warn, "floor-waived", "the suite waives the floor of %s: %s", what, reason)
		if change.Absolute() {
			to := manifests.Quantity{Value: *cmp.Or(change.Min, change.Max), Unit: change.Unit}
			finding = record.NewFinding(record.Warn, "floor-moved",
				"the suite moves the floor of %s to %s: %s", what, to, reason)
		}
		finding.Benchmark, finding.Labels = entry.Name, record.Labels{labelMetric: change.Metric}
		findings = append(findings, finding)
	}
	return findings
}
