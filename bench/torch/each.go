package torch

import (
	"slices"
	"strconv"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// PlanEach gives one step in which every device does the same work alone, planned to take so many seconds once started.
func (o *On) PlanEach(host *record.Fingerprint, seed uint64, title string, seconds float64, command ...string) bench.Plan {
	processes, problems := o.Each(host, seed, command...)
	if problems != nil {
		return bench.Plan{Problems: problems}
	}
	// A small GPU takes ten times as long, and a first start may read gigabytes of libraries from a slow disk.
	const slack = 300
	expect := bench.Round(StartSeconds + seconds)
	return bench.Plan{Steps: []record.Step{{
		Title: title, ExpectSeconds: expect, DeadlineSeconds: 3*expect + slack, Processes: processes,
	}}}
}

// Seconds writes a duration for the Python's flags.
func Seconds(d manifests.Duration) string { return strconv.FormatFloat(d.Seconds(), 'f', -1, 64) }

// Result is a "result" line of such a step.
type Result interface {
	// Test gives the labels that tell it from the device's other results.
	Test() record.Labels
}

// ReadEach reads such a step. Every device owes one result for each of the tests, and judge is given those.
func ReadEach[T Result](
	step record.Step, outputs []bench.Output, tests []record.Labels, judge func(*bench.Reading, record.Labels, T),
) (r bench.Reading) {
	for i, process := range step.Processes {
		owed := map[string][]record.Labels{}
		for _, d := range DevicesOf(process) {
			owed[d.ID] = slices.Clone(tests)
		}
		var own bench.Reading
		whole := Read(&own, process, outputs[i], func(d Device, event string, line T) {
			test := line.Test()
			switch at := slices.IndexFunc(owed[d.ID], func(t record.Labels) bool { return t.String() == test.String() }); {
			case event != "result":
			case at < 0:
				own.Add(record.Incomplete, d.Labels, "the output has a result too many: %s", test.String())
			default:
				owed[d.ID] = slices.Delete(owed[d.ID], at, at+1)
				judge(&own, d.Labels.With(test), line)
			}
		})
		for _, d := range DevicesOf(process) {
			if lacking := owed[d.ID]; whole && len(lacking) > 0 {
				own.Add(record.Incomplete, d.Labels, "the output lacks a result: %s", lacking[0].String())
			}
		}
		r.Merge(own, process.Labels)
	}
	return r
}

// Matches reports whether a result is near enough to its reference. A nil difference was not finite.
func Matches(r *bench.Reading, labels record.Labels, difference *float64, most float64) bool {
	switch {
	case difference == nil:
		r.AddWrong(labels, "the result is not finite")
	case *difference < 0 || *difference > most:
		r.AddWrong(labels, "the result is %.3g%% away from its reference, and rounding explains at most %.3g%%",
			100**difference, 100*most)
	default:
		return true
	}
	return false
}

// Speed gives a metric its floor, unless it runs on the CPU.
func (o *On) Speed(m bench.Metric, floor func(record.Measurement, bench.Scene) bench.Level) bench.Metric {
	if o.OnCPU() {
		m.Informational = "the CPU runs a tiny shape, whose speed says nothing of the hardware"
		m.Tolerance = bench.Advisory(bench.Higher, 50, 0)
	} else {
		m.Floor = &bench.Floor{Since: 1, Of: floor}
	}
	return m
}

// SpeedOfAll is Speed for a figure that may be of several devices together, so that no label names one.
func (o *On) SpeedOfAll(m bench.Metric, floor func(record.Measurement, bench.Scene) bench.Level) bench.Metric {
	if m = o.Speed(m, floor); m.Floor != nil {
		m.Floor.OfAccelerators = true
	}
	return m
}

// RatingOf gives a rate of the same run as a rating, or nil if it was not measured.
func RatingOf(rate float64, source string) *bench.Rating {
	if rate <= 0 {
		return nil
	}
	return &bench.Rating{Value: rate, Source: source}
}
