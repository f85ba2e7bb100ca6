package health

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
)

const (
	// loadedPercent is the utilisation from which a GPU has no reason to slow its link down.
	loadedPercent = 50
	// fewSamples may be a moment of change: utilisation lags, and a link takes time to train.
	fewSamples = 3
)

// link is a PCIe link's generation and width. Zero is unknown.
type link struct{ generation, width int }

// gbps is the signalling rate: 256 for Gen4 x16.
func (l link) gbps() int { return min(l.width, 32) << min(max(l.generation, 0), 8) }

// Sensors sums up the telemetry of a run, GPU by GPU, so that a long one need not be kept.
type Sensors map[string]*watch

type watch struct {
	// worked is true once a step that uses the GPU has run to its end.
	worked bool
	// best is the fastest link in any sample, loaded that under load, and worst the slowest that lasted under load.
	best, loaded, worst link
	throttleRead        bool
	throttled           map[uint64]int
	// lasting has the reasons that held for a tenth of some attempt.
	lasting uint64
}

func (s Sensors) of(uuid string) *watch {
	if s[uuid] == nil {
		s[uuid] = &watch{throttled: map[uint64]int{}}
	}
	return s[uuid]
}

// Worked notes that a GPU ran a benchmark, and so should have samples.
func (s Sensors) Worked(uuid string) { s.of(uuid).worked = true }

// HasWorked reports whether Worked was told of the GPU.
func (s Sensors) HasWorked(uuid string) bool { return value(s[uuid]).worked }

// AddMixed takes telemetry in which the GPUs may mostly rest. That must not hide how much of their work was throttled.
func (s Sensors) AddMixed(buckets []record.Bucket) {
	var byLoad [2][]record.Bucket
	for _, b := range buckets {
		if value(b.UtilisationPct).Max < loadedPercent {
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
	byGPU := map[string][]record.Bucket{}
	for _, b := range buckets {
		byGPU[b.GPU] = append(byGPU[b.GPU], b)
	}
	for uuid, own := range byGPU {
		s.of(uuid).addLinks(own)
		s.of(uuid).addThrottling(own)
	}
}

func faster(a, b link) link {
	if b.gbps() > a.gbps() {
		return b
	}
	return a
}

func (w *watch) addLinks(buckets []record.Bucket) {
	seen := map[link]int{}
	for _, b := range buckets {
		if b.PCIeGeneration == nil || b.PCIeWidth == nil {
			continue
		}
		high, low := link{int(b.PCIeGeneration.Max), int(b.PCIeWidth.Max)}, link{int(b.PCIeGeneration.Min), int(b.PCIeWidth.Min)}
		w.best = faster(w.best, high)
		use := value(b.UtilisationPct)
		if use.Max < loadedPercent {
			continue
		}
		w.loaded = faster(w.loaded, high)
		samples := 1
		if use.Min >= loadedPercent && low == high {
			samples = b.Samples
		} else if use.Min >= loadedPercent {
			high = low
		}
		seen[high] += samples
		if seen[high] >= fewSamples && (w.worst == link{} || high.gbps() < w.worst.gbps()) {
			w.worst = high
		}
	}
}

func (w *watch) addThrottling(buckets []record.Bucket) {
	const named = record.ThrottleHardwareThermal | record.ThrottlePowerBrake
	set, read := map[uint64]int{}, 0
	for _, b := range buckets {
		for mask, samples := range b.Throttle {
			read += samples
			if mask&named != 0 {
				mask &^= record.ThrottleHardwareSlowdown | record.ThrottleSoftwareThermal
			}
			for _, reason := range []uint64{
				record.ThrottleHardwareThermal, record.ThrottlePowerBrake, record.ThrottleHardwareSlowdown, record.ThrottleSoftwareThermal,
			} {
				if mask&reason != 0 {
					set[reason] += samples
				}
			}
		}
	}
	w.throttleRead = w.throttleRead || read > 0
	for reason, samples := range set {
		if w.throttled[reason] += samples; samples >= fewSamples && samples*10 >= read {
			w.lasting |= reason
		}
	}
}

func (c *checker) throttling(gpu record.GPU) {
	w, part := value(c.Sensors[gpu.UUID]), ofGPU(gpu)
	if w.worked && !w.throttleRead {
		c.unread(record.Say("throttling"), gpu.PCI.Address)
	}
	if hard, soft := w.throttled[record.ThrottleHardwareThermal], w.throttled[record.ThrottleSoftwareThermal]; hard+soft > 0 {
		c.fault(failIf(hard >= fewSamples || c.Expect != nil && w.lasting&record.ThrottleSoftwareThermal != 0), "throttle-thermal", part,
			record.Say("heat cut its clocks in %d of its samples", hard+soft), "Check the airflow, the fans and the heat sink's contact.")
	}
	if n := w.throttled[record.ThrottlePowerBrake]; n > 0 {
		c.fault(failIf(n >= fewSamples), "throttle-power-brake", part,
			record.Say("the power brake cut its clocks in %d of its samples", n), "Check the power supplies, their cables and the BMC's log.")
	}
	// This reason alone also shows for a moment when the clocks change.
	if n := w.throttled[record.ThrottleHardwareSlowdown]; n >= fewSamples {
		c.fault(failIf(w.lasting&record.ThrottleHardwareSlowdown != 0), "throttle-hardware", part,
			record.Say("the hardware cut its clocks in %d of its samples, and named no cause", n), "Check the airflow, the heat sink and the power supplies.")
	}
}
