package rule

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
)

const (
	// loadedPercent is the utilisation from which a GPU has no reason to slow its link down.
	loadedPercent = 50
	// FewSamples is how many samples make a state real. Fewer may show only a moment
	// of change, since utilisation lags and a link takes time to train.
	FewSamples = 3
)

// Sensors sums up the telemetry of a run, GPU by GPU, so that a long one need not be kept.
type Sensors map[string]*Watch

// Watch is what the telemetry says of one GPU.
type Watch struct {
	// Worked is true once a step that uses the GPU has run to its end.
	Worked bool
	// Best is the fastest link in any sample, and Loaded the fastest under load.
	// Worst is the slowest that lasted under load.
	Best, Loaded, Worst Link
	// Throttled counts the samples for each reason of throttling. ThrottleRead is true if any sample had the reasons.
	Throttled    map[uint64]int
	ThrottleRead bool
	// Percent gives, for each reason, the most of one attempt that it held for.
	Percent map[uint64]float64
	// Core and Memory are the temperatures.
	Core, Memory Peak
}

// Peak holds a sensor's highest samples, in falling order.
type Peak [FewSamples]float64

// Held is the highest value that FewSamples samples reached, so that one wrong reading does not count.
func (p *Peak) Held() float64 { return p[FewSamples-1] }

// add takes what is certain of a range: one sample was at its maximum, and the others at its minimum or above.
func (p *Peak) add(r *record.Range) {
	for n := range min(Value(r).Samples, FewSamples) {
		value := r.Max
		if n > 0 {
			value = r.Min
		}
		for i := range p {
			if value > p[i] {
				p[i], value = value, p[i]
			}
		}
	}
}

func (s Sensors) of(uuid string) *Watch {
	if s[uuid] == nil {
		s[uuid] = &Watch{Throttled: map[uint64]int{}, Percent: map[uint64]float64{}}
	}
	return s[uuid]
}

// Worked notes that a GPU ran a benchmark, and so should have samples.
func (s Sensors) Worked(uuid string) { s.of(uuid).Worked = true }

// HasWorked reports whether Worked was told of the GPU.
func (s Sensors) HasWorked(uuid string) bool { return Value(s[uuid]).Worked }

// AddMixed takes telemetry in which the GPUs may be mostly idle. It adds idle and loaded
// samples separately, so that idle time cannot hide how much of the work was throttled.
func (s Sensors) AddMixed(buckets []record.Bucket) {
	var byLoad [2][]record.Bucket
	for _, b := range buckets {
		if Value(b.UtilisationPct).Max < loadedPercent {
			byLoad[0] = append(byLoad[0], b)
		} else {
			byLoad[1] = append(byLoad[1], b)
		}
	}
	s.Add(byLoad[0])
	s.Add(byLoad[1])
}

// Add takes the telemetry of one attempt.
func (s Sensors) Add(buckets []record.Bucket) {
	for uuid, own := range record.ByGPU(buckets) {
		w := s.of(uuid)
		w.addLinks(own)
		w.addThrottling(own)
		for _, b := range own {
			w.Core.add(b.TemperatureC)
			w.Memory.add(b.MemoryTempC)
		}
	}
}

func faster(a, b Link) Link {
	if b.Gbps() > a.Gbps() {
		return b
	}
	return a
}

func (w *Watch) addLinks(buckets []record.Bucket) {
	seen := map[Link]int{}
	for _, b := range buckets {
		// No link has no lanes, so that is no reading.
		if Value(b.PCIeGeneration).Max < 1 || Value(b.PCIeWidth).Max < 1 {
			continue
		}
		high := Link{int(b.PCIeGeneration.Max), int(b.PCIeWidth.Max)}
		low := Link{int(b.PCIeGeneration.Min), int(b.PCIeWidth.Min)}
		w.Best = faster(w.Best, high)
		use := Value(b.UtilisationPct)
		if use.Max < loadedPercent {
			continue
		}
		w.Loaded = faster(w.Loaded, high)
		samples := 1
		if use.Min >= loadedPercent && low == high {
			samples = b.Samples
		} else if use.Min >= loadedPercent {
			high = low
		}
		seen[high] += samples
		if seen[high] >= FewSamples && (w.Worst == Link{} || high.Gbps() < w.Worst.Gbps()) {
			w.Worst = high
		}
	}
}

func (w *Watch) addThrottling(buckets []record.Bucket) {
	const named = record.ThrottleHardwareThermal | record.ThrottlePowerBrake
	set, read := map[uint64]int{}, 0
	for _, b := range buckets {
		for mask, samples := range b.Throttle {
			read += samples
			if mask&named != 0 {
				mask &^= record.ThrottleHardwareSlowdown | record.ThrottleSoftwareThermal
			}
			for _, reason := range []uint64{
				record.ThrottleHardwareThermal, record.ThrottlePowerBrake,
				record.ThrottleHardwareSlowdown, record.ThrottleSoftwareThermal,
			} {
				if mask&reason != 0 {
					set[reason] += samples
				}
			}
		}
	}
	w.ThrottleRead = w.ThrottleRead || read > 0
	for reason, samples := range set {
		w.Throttled[reason] += samples
		if samples >= FewSamples {
			w.Percent[reason] = max(w.Percent[reason], 100*float64(samples)/float64(read))
		}
	}
}
