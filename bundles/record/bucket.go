package record

import (
	"maps"
	"slices"
)

// NVML's reasons for holding a GPU's clocks down: the bits of Sample.Throttle.
const (
	ThrottleIdle uint64 = 1 << iota
	ThrottleApplicationClocks
	ThrottlePowerCap
	// ThrottleHardwareSlowdown comes with ThrottleHardwareThermal and ThrottlePowerBrake,
	// and alone where the GPU names no cause.
	ThrottleHardwareSlowdown
	ThrottleSyncBoost
	ThrottleSoftwareThermal
	ThrottleHardwareThermal
	ThrottlePowerBrake
)

// Bucket sums up one or more samples of one GPU. A sensor that none of them read is nil.
type Bucket struct {
	// Seconds and LastSeconds are the times of its first and last sample.
	Seconds, LastSeconds float64
	GPU                  string // UUID
	Samples              int

	PowerWatts, TemperatureC, MemoryTempC      *Range
	SMClockMHz, MemoryClockMHz, UtilisationPct *Range
	PCIeGeneration, PCIeWidth                  *Range
	// Throttle counts the samples by their whole mask, so that reasons which overlap are not counted twice.
	Throttle map[uint64]int
}

// Range sums up the samples in which one sensor was read.
type Range struct {
	Samples        int
	Min, Mean, Max float64
}

// Bucket gives the sample as a bucket of one.
func (s Sample) Bucket() Bucket {
	b := Bucket{
		Seconds: s.Seconds, LastSeconds: s.Seconds, GPU: s.GPU, Samples: 1,
		PowerWatts: rangeOf(s.PowerWatts), TemperatureC: rangeOf(s.TemperatureC), MemoryTempC: rangeOf(s.MemoryTempC),
		SMClockMHz: rangeOf(s.SMClockMHz), MemoryClockMHz: rangeOf(s.MemoryClockMHz),
		UtilisationPct: rangeOf(s.UtilisationPct),
		PCIeGeneration: rangeOf(s.PCIeGeneration), PCIeWidth: rangeOf(s.PCIeWidth),
	}
	if s.Throttle != nil {
		b.Throttle = map[uint64]int{*s.Throttle: 1}
	}
	return b
}

func rangeOf[T int | float64](value *T) *Range {
	if value == nil {
		return nil
	}
	v := float64(*value)
	return &Range{1, v, v, v}
}

// sensor is a field of a Bucket, with the name of its column.
type sensor struct {
	column string
	field  **Range
}

const sensorCount = 8

func (b *Bucket) sensors() [sensorCount]sensor {
	return [...]sensor{
		{"power_w", &b.PowerWatts}, {"temperature_c", &b.TemperatureC}, {"memory_temperature_c", &b.MemoryTempC},
		{"sm_clock_mhz", &b.SMClockMHz}, {"memory_clock_mhz", &b.MemoryClockMHz},
		{"utilisation_pct", &b.UtilisationPct},
		{"pcie_generation", &b.PCIeGeneration}, {"pcie_width", &b.PCIeWidth},
	}
}

// Throttled counts the samples in which any of the reasons was set, and those in which the reasons were read.
func (b Bucket) Throttled(reasons uint64) (set, read int) {
	for mask, samples := range b.Throttle {
		read += samples
		if mask&reasons != 0 {
			set += samples
		}
	}
	return set, read
}

// ByGPU splits buckets by the UUID of their GPU, and keeps their order. It copies none that are together already.
func ByGPU(buckets []Bucket) map[string][]Bucket {
	byGPU := map[string][]Bucket{}
	for rest := buckets; len(rest) > 0; {
		gpu, n := rest[0].GPU, 1
		for n < len(rest) && rest[n].GPU == gpu {
			n++
		}
		if earlier, seen := byGPU[gpu]; seen {
			byGPU[gpu] = append(earlier, rest[:n]...)
		} else {
			byGPU[gpu] = rest[:n:n]
		}
		rest = rest[n:]
	}
	return byGPU
}

// MergeBuckets sums up buckets of one GPU as one, and leaves them as they are.
func MergeBuckets(buckets ...Bucket) Bucket {
	var all Bucket
	for _, b := range buckets {
		all.add(b)
	}
	return all
}

func (b *Bucket) add(more Bucket) {
	if b.Samples == 0 {
		b.GPU, b.Seconds, b.LastSeconds = more.GPU, more.Seconds, more.LastSeconds
	}
	b.Seconds, b.LastSeconds = min(b.Seconds, more.Seconds), max(b.LastSeconds, more.LastSeconds)
	b.Samples += more.Samples
	from := more.sensors()
	for i, to := range b.sensors() {
		switch have, add := *to.field, *from[i].field; {
		case add == nil:
		case have == nil:
			*to.field = new(*add)
		default:
			have.Samples += add.Samples
			have.Min, have.Max = min(have.Min, add.Min), max(have.Max, add.Max)
			have.Mean += (add.Mean - have.Mean) * float64(add.Samples) / float64(have.Samples)
		}
	}
	for mask, samples := range more.Throttle {
		if b.Throttle == nil {
			b.Throttle = map[uint64]int{}
		}
		b.Throttle[mask] += samples
	}
}

// BucketSeconds is the stretch of time that a Gatherer puts into one bucket.
const BucketSeconds = 30

// Gatherer merges each GPU's samples into buckets of BucketSeconds.
type Gatherer struct {
	// Emit is given each bucket once it is full.
	Emit func(Bucket)
	// Sparse makes the buckets ten times as long after the first ten minutes, for days of samples on many nodes.
	Sparse bool
	open   map[string]*Bucket
}

// Add takes the next sample, or bucket, of a GPU.
func (g *Gatherer) Add(next Bucket) {
	b := g.open[next.GPU]
	if b != nil && next.Seconds-b.Seconds >= g.length(b.Seconds) {
		g.Emit(*b)
		b = nil
	}
	if b == nil {
		if g.open == nil {
			g.open = map[string]*Bucket{}
		}
		b = &Bucket{}
		g.open[next.GPU] = b
	}
	b.add(next)
}

func (g *Gatherer) length(from float64) float64 {
	if g.Sparse && from >= 600 {
		return 10 * BucketSeconds
	}
	return BucketSeconds
}

// Flush emits the buckets that are not full.
func (g *Gatherer) Flush() {
	for _, gpu := range slices.Sorted(maps.Keys(g.open)) {
		g.Emit(*g.open[gpu])
	}
	clear(g.open)
}
