package grade

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/manifests"
)

// floors holds the floors of one entry.
type floors struct {
	entry plan.Entry
	// byMetric has every metric that has a floor. One that is newer than the evidence is in tooNew as well.
	byMetric map[string]*bench.Floor
	tooNew   map[string]bool
	// hardware prefers our own rows to the suite's, since a row with lower rates would move a floor unseen.
	hardware manifests.Hardware
}

// floorRows gives the rows that floors go by under a suite.
func floorRows(suite *plan.Suite) manifests.Hardware {
	builtIn, _ := manifests.BuiltInHardware() // a test of package manifests shows that it has no error
	return suite.Hardware.With(builtIn)
}

// floorsOf takes the revision of the entry's benchmark that made the evidence.
func floorsOf(rows manifests.Hardware, entry plan.Entry, revision int) floors {
	f := floors{entry, map[string]*bench.Floor{}, map[string]bool{}, rows}
	for _, metric := range entry.Benchmark.Metrics() {
		if metric.Floor != nil {
			f.byMetric[metric.Name], f.tooNew[metric.Name] = metric.Floor, revision < metric.Floor.Since
		}
	}
	return f
}

// changed gives the suite's change to a measurement's floor, or nil. Of several, the last counts.
func (f floors) changed(m record.Measurement) *plan.Limit {
	for i, change := range slices.Backward(f.entry.Floors) {
		if change.Matches(m) {
			return &f.entry.Floors[i]
		}
	}
	return nil
}

// level is for a measurement whose metric has a floor.
func (f floors) level(m record.Measurement, in bench.Scene) bench.Level {
	if f.tooNew[m.Metric] {
		return bench.Level{NoPeers: true}
	}
	in.Hardware = f.hardware
	return f.byMetric[m.Metric].Of(m, in)
}

// A device that has less than this share of its peers' speed is under the floor.
const peersFloor = 40

// check sets a measurement's floor, and gives a finding if it surely missed it. peers may be nil.
// What is only in doubt is left to unjudged.
func (f floors) check(m *record.Measurement, in bench.Scene, peers func(record.Measurement) []float64) *record.Finding {
	if f.byMetric[m.Metric] == nil {
		return nil
	}
	if change := f.changed(*m); change != nil {
		return checkMoved(m, change)
	}
	level := f.level(*m, in)
	if level.Reference > 0 {
		m.Floor = new(bench.Round(level.Value()))
		if !level.Unsure {
			return missedFloor(*m, level)
		}
	}
	if level.NoPeers || peers == nil {
		return nil
	}
	values := peers(*m)
	if len(values) < 2 {
		return nil
	}
	level = bench.Level{Reference: plan.Median(values, isLatency(*m)), Percent: peersFloor, Basis: record.BasisPeers}
	if isLatency(*m) {
		level.Percent = 100 * 100 / peersFloor
	}
	finding := missedFloor(*m, level)
	if m.Floor == nil || finding != nil {
		m.Floor = new(bench.Round(level.Value()))
	}
	return finding
}

func isLatency(m record.Measurement) bool { return m.Unit == manifests.Microseconds }

func misses(m record.Measurement, floor float64) bool {
	if isLatency(m) {
		return m.Value > floor
	}
	return m.Value < floor
}

const floorSource = "The floor of every suite. Not calibrated: about half of a healthy figure."

func missedFloor(m record.Measurement, level bench.Level) *record.Finding {
	if !misses(m, bench.Round(level.Value())) {
		return nil
	}
	b := relative(plan.Levels{Fail: &level.Percent}, isLatency(m), level.Reference, m.Unit,
		func(float64) float64 { return level.Value() },
		func(float64, manifests.Quantity) *record.Phrase {
			return record.Say("the floor: %s", tellLevel(level, m.Unit))
		})
	b.Basis, b.Source, b.ShareSource = level.Basis, floorSource, floorSource
	finding := b.check(m)
	finding.Code = "floor"
	return &finding
}

// checkMoved is check for a floor that the suite moved or waived.
func checkMoved(m *record.Measurement, change *plan.Limit) *record.Finding {
	if !change.Absolute() {
		return nil
	}
	b := bound{
		Check:   record.Check{Min: change.Min, Max: change.Max, Basis: record.BasisAbsolute, Source: change.Source},
		explain: func(bool) *record.Phrase { return record.Say("the floor: %s", change.Source) },
	}
	status, edge := b.judge(m.Value)
	m.Floor = edge
	if status == record.Pass {
		return nil
	}
	finding := b.check(*m)
	finding.Code = "floor"
	return &finding
}

// tellLevel says where a floor comes from.
func tellLevel(level bench.Level, unit string) *record.Phrase {
	percent := bench.ToDigits(level.Percent, 3)
	reference := manifests.Quantity{Value: bench.ToDigits(level.Reference, shownDigits), Unit: unit}
	if level.Basis == record.BasisAbsolute {
		return record.Say("%s", reference)
	}
	return record.Say("%g%% of %s, %s", percent, nameOfBasis(level.Basis), reference)
}

func nameOfBasis(basis record.Basis) *record.Phrase {
	switch basis {
	case record.BasisPortRate:
		return record.Say("the port rate")
	case record.BasisLinkRate:
		return record.Say("the rate of its links")
	case record.BasisSameRun:
		return record.Say("the same run's GEMM")
	case record.BasisSameRunMemory:
		return record.Say("the same run's memory bandwidth")
	case record.BasisPeers:
		return record.Say("the median of its peers")
	}
	return record.Say("the theoretical rate")
}
