package nvidia

import (
	"math"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

// NearThermalLimit reports whether a GPU was hot enough for its driver to cut the clocks.
func NearThermalLimit(core, memory float64) bool { return core >= 80 || memory >= 88 }

// TimesHeatApart reports whether a GPU's software thermal time was seen to run without the power cap's, or that
// without it. On some GPUs the two always run together, so that the first says nothing about heat.
func TimesHeatApart(readings []record.Reading) bool {
	const leastSeconds = 2
	for i := 1; i < len(readings); i++ {
		s := record.Stretch{From: &readings[i-1], To: &readings[i]}
		hot, capped := s.Throttled(record.ThrottleSoftwareThermal), s.Throttled(record.ThrottlePowerCap)
		if math.Abs(hot-capped) >= max(leastSeconds, hot/2, capped/2) {
			return true
		}
	}
	return false
}

// addViolations adds to a GPU's sensor readings what its violation times tell beyond its samples.
func addViolations(c *rule.Check, gpu record.GPU, w rule.Watch, lasting string, highest map[string]float64) {
	for name, reason := range map[string]uint64{
		"hardware_thermal_s": record.ThrottleHardwareThermal, "power_brake_s": record.ThrottlePowerBrake,
	} {
		if w.Throttled[reason] < rule.FewSamples {
			highest[name] = violationSeconds(c, gpu, reason)
		}
	}
	if w.Core.Held() > 0 && !NearThermalLimit(w.Core.Held(), w.Memory.Held()) ||
		violationSeconds(c, gpu, record.ThrottleSoftwareThermal) == 0 {
		return
	}
	// The two differ by the samples' spacing, and the samples' figure stands unless it is clearly less.
	const clearly = 5
	if percent := softwareThermalPercent(c, gpu); percent > highest[lasting]+clearly {
		highest[lasting] = percent
	}
}

// violationSeconds sums a reason's time over the sessions, by the readings or by the fingerprints if they show more.
func violationSeconds(c *rule.Check, gpu record.GPU, reason uint64) (total float64) {
	for i, look := range c.Looks {
		var read, whole float64
		var last *record.Reading
		readings := look.Readings[gpu.UUID]
		for n := range readings {
			if now := &readings[n]; now.Throttled(reason) != nil {
				if last != nil {
					read += record.Stretch{From: last, To: now}.Throttled(reason)
				}
				last = now
			}
		}
		if i+1 < len(c.Looks) && c.Looks[i+1].Closing {
			whole = record.Stretch{From: readingOf(look, gpu), To: readingOf(c.Looks[i+1], gpu)}.Throttled(reason)
		}
		total += max(read, whole)
	}
	return total
}

func readingOf(look rule.Look, gpu record.GPU) *record.Reading {
	return &record.Reading{Seconds: rule.Value(look.UptimeSeconds), Totals: rule.Value(look.GPU(gpu.UUID)).Totals}
}

// softwareThermalPercent gives the most of one step for which the driver cut the clocks and the hardware did not.
func softwareThermalPercent(c *rule.Check, gpu record.GPU) (most float64) {
	const leastSeconds = 2
	for _, look := range c.Looks {
		if !TimesHeatApart(look.Readings[gpu.UUID]) {
			continue
		}
		for _, s := range look.Readings.Sampled(gpu.UUID) {
			seconds := s.Throttled(record.ThrottleSoftwareThermal) -
				s.Throttled(record.ThrottleHardwareThermal) - s.Throttled(record.ThrottlePowerBrake)
			if seconds >= leastSeconds {
				most = max(most, min(100*seconds/s.Seconds(), 100))
			}
		}
	}
	return most
}
