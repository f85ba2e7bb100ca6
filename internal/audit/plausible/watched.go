package plausible

import (
	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

const (
	// leastWatched is the length, in seconds, of the shortest process that must have a sample.
	leastWatched = 3
	// mostUnwatched is the most seconds without one. A driver can stall for several while programs start.
	mostUnwatched = 20
)

// blank is an attempt in which a GPU's samples lack their throttling.
type blank struct {
	uuid string
	Note
}

// watched notes the GPUs of a process whose samples are missing, since that is where throttling would show.
func (a *attempt) watched(p bench.Ran) {
	if p.Exit.Seconds == nil || *p.Exit.Seconds < leastWatched {
		return
	}
	for _, gpu := range p.Devices.GPUs {
		note := func(format string, args ...any) Note {
			return Note{Code: Unwatched, Step: a.Step.ID, Attempt: a.Number, Device: bench.GPUName(gpu.PCI)}.
				saying(format, args...)
		}
		var gap, until float64
		buckets, told := a.samples(gpu.UUID), 0
		for _, b := range buckets {
			gap, until = max(gap, b.Seconds-until), max(until, b.LastSeconds)
			for _, n := range b.Throttle {
				told += n
			}
		}
		own, most := count(buckets), 0
		for _, other := range a.sensors {
			most = max(most, count(other))
		}
		a.throttleRead[gpu.UUID] = a.throttleRead[gpu.UUID] || told > 0
		gap = max(gap, *p.Exit.Seconds-until)
		switch {
		case own == 0 || gap > mostUnwatched:
			a.Notes = append(a.Notes, note("its sensors have no sample for %.0f s of its work", gap))
		case most >= leastSamples && 2*own < most:
			a.Notes = append(a.Notes, note("its sensors have %d of the %d samples that another GPU has", own, most))
		case 2*told < own:
			a.blanks = append(a.blanks, blank{
				gpu.UUID, note("only %d of its %d samples say whether it was throttled", told, own),
			})
		}
	}
}

func count(buckets []record.Bucket) (samples int) {
	for _, b := range buckets {
		samples += b.Samples
	}
	return samples
}

// blankThrottling notes the attempts that lack throttling data, except on GPUs that never report it.
func (c *checker) blankThrottling() {
	for _, b := range c.blanks {
		if c.throttleRead[b.uuid] {
			c.Notes = append(c.Notes, b.Note)
		}
	}
}
