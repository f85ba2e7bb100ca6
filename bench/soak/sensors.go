package soak

import (
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

const (
	heat = record.ThrottleSoftwareThermal | record.ThrottleHardwareThermal
	// faults are the throttle reasons that a healthy server never shows.
	faults = heat | record.ThrottlePowerBrake | record.ThrottleHardwareSlowdown
)

// leastWatched is the share of a step that a sensor must cover to give a figure.
const leastWatched = 0.9

// Derive implements bench.Deriver.
func (p *Params) Derive(step record.Step, setting bench.Setting, r *bench.Reading) {
	for _, process := range step.Processes {
		if !onGPU(process) {
			continue
		}
		uuid := process.Devices.GPUs[0].UUID
		var buckets []record.Bucket
		for _, b := range setting.Telemetry {
			if b.GPU == uuid {
				buckets = append(buckets, b)
			}
		}
		var limit *float64
		if i := slices.IndexFunc(setting.Host.GPUs, func(gpu record.GPU) bool { return gpu.UUID == uuid }); i >= 0 {
			limit = setting.Host.GPUs[i].PowerLimitWatts
		}
		gpu := process.Labels[bench.LabelGPU]
		worked := slices.ContainsFunc(r.Measurements, func(m record.Measurement) bool {
			return m.Metric == meanRate && m.Labels[bench.LabelGPU] == gpu
		}) && !slices.ContainsFunc(r.Problems, func(p bench.Problem) bool {
			return p.Status == record.Incomplete && p.Labels[bench.LabelGPU] == gpu
		})
		r.Merge(p.readSensors(buckets, limit, worked), process.Labels)
	}
}

// readSensors gives the heat and throttling that were seen in any case,
// but a mean power only for a step worked in full.
func (p *Params) readSensors(buckets []record.Bucket, limit *float64, worked bool) bench.Reading {
	var r bench.Reading
	var unread, patchy []string
	// A sensor that failed for part of the step would hide heat and throttling in that part.
	steady := func(read, samples int, metrics ...string) bool {
		switch {
		case read == 0:
			unread = append(unread, metrics...)
		case float64(read) < leastWatched*float64(samples):
			patchy = append(patchy, metrics...)
		default:
			return true
		}
		return false
	}
	all := record.MergeBuckets(buckets...)
	highest := func(metric string, sensor *record.Range) {
		if steady(readings(sensor), all.Samples, metric) {
			r.Measure(p.metric(metric), sensor.Max, nil)
		}
	}
	highest(temperature, all.TemperatureC)
	highest(memoryTemperature, all.MemoryTempC)

	span := watched(buckets)
	seconds := func(reasons uint64) float64 {
		set, _ := all.Throttled(reasons)
		return span * float64(set) / float64(all.Samples)
	}
	set, read := all.Throttled(faults)
	if steady(read, all.Samples, throttled, powerCapped) {
		r.Measure(p.metric(throttled), seconds(faults), nil)
		r.Measure(p.metric(powerCapped), seconds(record.ThrottlePowerCap), nil)
	}
	if set > 0 {
		r.AddCoded(record.Warn, record.ReasonThrottled, nil, "Check the airflow, the heat sink and the power supplies.",
			"it was throttled for %.1f s: %.1f s by heat and %.1f s by the power brake",
			seconds(faults), seconds(heat), seconds(record.ThrottlePowerBrake))
	}
	if !worked {
		return r
	}

	if load := record.MergeBuckets(underLoad(buckets)...); steady(readings(load.PowerWatts),
		load.Samples, power, powerShare) {
		r.Measure(p.metric(power), load.PowerWatts.Mean, nil)
		if limit == nil || *limit <= 0 {
			unread = append(unread, powerShare)
		} else {
			r.Measure(p.metric(powerShare), 100*load.PowerWatts.Mean / *limit, nil)
		}
	}
	switch {
	case len(buckets) == 0:
		r.Add(record.Warn, nil, "its sensors were not read, so there is no figure for temperature, power or throttling")
	case span < leastWatched*p.seconds():
		// Missing samples would hide heat and throttling.
		r.Measurements = nil
		r.Add(record.Warn, nil,
			"its sensors were read for only %.0f of %.0f s, so there is no figure for temperature, power or throttling",
			span, p.seconds())
	default:
		if len(patchy) > 0 {
			r.Add(record.Warn, nil,
				"the driver gave a reading in under %.0f%% of the samples for %s, so there is no figure",
				100*leastWatched, strings.Join(patchy, ", "))
		}
		if len(unread) > 0 {
			r.Add(record.Note, nil, "the driver gave no reading for %s", strings.Join(unread, ", "))
		}
	}
	return r
}

func readings(sensor *record.Range) int {
	if sensor == nil {
		return 0
	}
	return sensor.Samples
}

// watched is the time that the samples cover: from the first to the last, less the long gaps.
func watched(buckets []record.Bucket) (seconds float64) {
	const silence = 10
	for i, b := range buckets {
		seconds += b.LastSeconds - b.Seconds
		if i > 0 && b.Seconds-buckets[i-1].LastSeconds < silence {
			seconds += max(b.Seconds-buckets[i-1].LastSeconds, 0)
		}
	}
	return seconds
}

// underLoad leaves out the idle time at the program's start and end. Idle time between them still counts.
func underLoad(buckets []record.Bucket) []record.Bucket {
	busy := func(b record.Bucket) bool { return b.UtilisationPct != nil && b.UtilisationPct.Max >= 90 }
	first := slices.IndexFunc(buckets, busy)
	if first < 0 {
		return buckets
	}
	last := len(buckets) - 1
	for !busy(buckets[last]) {
		last--
	}
	return buckets[first : last+1]
}
