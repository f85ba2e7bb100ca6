package record

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// CountersMember names the readings of the GPUs' counters in the session that opens with the nth fingerprint.
func CountersMember(n int) string { return fmt.Sprintf("host/%d/counters.csv", n) }

// Totals are what a GPU's driver has summed up since it started. They are a second source for the sampled sensors.
type Totals struct {
	EnergyJoules *float64 `json:"energy_j,omitempty"`
	// These are the violation times: for how long each reason has held the clocks down.
	PowerCapSeconds        *float64 `json:"power_cap_s,omitempty"`
	SoftwareThermalSeconds *float64 `json:"software_thermal_s,omitempty"`
	HardwareThermalSeconds *float64 `json:"hardware_thermal_s,omitempty"`
	PowerBrakeSeconds      *float64 `json:"power_brake_s,omitempty"`
}

// Throttled gives the violation time of one bit of Sample.Throttle, or nil.
func (t Totals) Throttled(reason uint64) *float64 {
	switch reason {
	case ThrottlePowerCap:
		return t.PowerCapSeconds
	case ThrottleSoftwareThermal:
		return t.SoftwareThermalSeconds
	case ThrottleHardwareThermal:
		return t.HardwareThermalSeconds
	case ThrottlePowerBrake:
		return t.PowerBrakeSeconds
	}
	return nil
}

// Occasion says why a reading was taken.
type Occasion string

// The occasions. Only the first three read the error counters, which takes longer.
const (
	SessionOpens  Occasion = "open"
	Periodic      Occasion = "tick"
	SessionCloses Occasion = "close"
	// SamplesBegin and SamplesEnd enclose a telemetry.csv.
	SamplesBegin Occasion = "begin"
	SamplesEnd   Occasion = "end"
	// NewXid and NoAnswer read nothing.
	NewXid   Occasion = "xid"
	NoAnswer Occasion = "unread"
)

// Reading is a row of counters.csv: one GPU's counters at one moment.
type Reading struct {
	// Seconds counts from the start of the record.
	Seconds float64 `json:"seconds"`
	// GPU is a UUID. NoAnswer has none where it holds for all GPUs.
	GPU      string   `json:"gpu"`
	Occasion Occasion `json:"occasion"`
	// Detail is the folder of the telemetry for SamplesBegin and SamplesEnd, and the cause for NoAnswer.
	Detail string `json:"detail,omitempty"`

	Totals
	PCIeGeneration *int `json:"pcie_generation,omitempty"`
	PCIeWidth      *int `json:"pcie_width,omitempty"`
	// Counters is how many of GPU.ErrorCounts were read, and Errors holds those that are not zero.
	Counters int               `json:"counters,omitempty"`
	Errors   map[string]uint64 `json:"errors,omitempty"`
	// Listening is true while the driver sends the GPU's Xids as events. Xids has the numbers so far in the session.
	Listening bool  `json:"listening,omitempty"`
	Xids      []int `json:"xids,omitempty"`
}

// ErrorCounts gives the error counters that are known, NVLinks' included. A flag counts as 0 or 1.
// Stored readings are compared with its length, so it must never gain a counter that fingerprints have already.
func (g *GPU) ErrorCounts() map[string]uint64 {
	counts := map[string]uint64{}
	for name, n := range map[string]*uint64{
		"ecc.volatile_uncorrected": g.ECC.VolatileUncorrected, "ecc.aggregate_uncorrected": g.ECC.AggregateUncorrected,
		"ecc.volatile_corrected": g.ECC.VolatileCorrected, "ecc.aggregate_corrected": g.ECC.AggregateCorrected,
		"pcie_replays": g.PCIeReplays,
	} {
		if n != nil {
			counts[name] = *n
		}
	}
	if r := g.Remaps; r != nil {
		bit := map[bool]uint64{true: 1}
		counts["row_remaps.uncorrectable"] = uint64(max(r.Uncorrectable, 0))
		counts["row_remaps.correctable"] = uint64(max(r.Correctable, 0))
		counts["row_remaps.pending"], counts["row_remaps.failed"] = bit[r.Pending], bit[r.Failed]
	}
	for _, link := range g.NVLinks {
		for name, n := range link.Errors {
			counts[link.CounterName(name)] = n
		}
	}
	return counts
}

// CounterName gives the name of one of the link's Errors among its GPU's ErrorCounts.
func (l NVLink) CounterName(name string) string { return "nvlink" + strconv.Itoa(l.Index) + "." + name }

// SetErrors sets Counters and Errors from a GPU's ErrorCounts.
func (r *Reading) SetErrors(counts map[string]uint64) {
	r.Counters, r.Errors = len(counts), maps.Clone(counts)
	maps.DeleteFunc(r.Errors, func(_ string, n uint64) bool { return n == 0 })
}

// Readings holds a session's readings in order, by their GPU.
type Readings map[string][]Reading

// Xids lists the numbers that a GPU raised as events.
func (all Readings) Xids(gpu string) (xids []int) {
	own := all[gpu]
	for i := range own {
		for _, xid := range own[i].Xids {
			if len(xids) < MostXids && !slices.Contains(xids, xid) {
				xids = append(xids, xid)
			}
		}
	}
	return xids
}

// Counts gives one of a GPU's ErrorCounts from each reading that has it.
func (all Readings) Counts(gpu, name string) (counts []uint64) {
	own, most := all[gpu], 1
	for i := range own {
		most = max(most, own[i].Counters)
	}
	for i := range own {
		// A reading leaves out the counters that are zero, and those that failed.
		if count, listed := own[i].Errors[name]; listed || own[i].Counters == most {
			counts = append(counts, count)
		}
	}
	return counts
}

// Sampled gives, by the folder of each telemetry.csv, the stretch that a GPU's readings enclose it in.
func (all Readings) Sampled(gpu string) map[string]Stretch {
	stretches, own, begun := map[string]Stretch{}, all[gpu], -1
	for i := range own {
		switch r := &own[i]; {
		case r.Occasion == SamplesBegin:
			begun = i
		case r.Occasion == SamplesEnd && begun >= 0 && own[begun].Detail == r.Detail && r.Seconds > own[begun].Seconds:
			stretches[r.Detail] = Stretch{From: &own[begun], To: r, Between: own[begun+1 : i]}
			begun = -1
		}
	}
	return stretches
}

// Stretch is the time from one reading of a GPU to a later one.
type Stretch struct {
	From, To *Reading
	Between  []Reading
}

// Seconds gives its length.
func (s Stretch) Seconds() float64 { return s.To.Seconds - s.From.Seconds }

// Throttled gives the seconds for which a reason held the clocks down. It is 0 if
// that is unknown, or if the counter fell or outran the clock, as after a reset.
func (s Stretch) Throttled(reason uint64) float64 {
	from, to := s.From.Throttled(reason), s.To.Throttled(reason)
	// A reading may be dated a few seconds late.
	if from == nil || to == nil || *to < *from || *to-*from > 1.1*s.Seconds()+5 {
		return 0
	}
	return *to - *from
}
