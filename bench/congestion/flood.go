package congestion

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// flow is one port's part of the flood.
type flow struct {
	sender, receiver string
	samples          []sample
	// The sender came to the barrier before the loaded phase at from, and left the one after it at to.
	from, to float64
}

// sample is the rate that arrived since the sample before it.
type sample struct{ at, gbps float64 }

const (
	// longestGap allows for one late sample. perftest takes one every 1.2 s.
	longestGap = 2.5
	// leastShare of a rate still counts as traffic, since flows that share a link do not share it evenly.
	leastShare = 0.1
	// steadyShare of the flows must never pause. On a lossy fabric, a few starve for a while.
	steadyShare = 0.9
	// clockSlack allows for two nodes' clocks, which time the same phase.
	clockSlack = 1.01
)

// rate gives the flow's mean rate in the loaded phase. It is steady if its samples cover a phase of so many
// seconds, and all show traffic.
func (f flow) rate(phase float64) (gbps float64, steady bool) {
	first := slices.IndexFunc(f.samples, func(s sample) bool { return s.at > f.from })
	if first < 1 || f.samples[len(f.samples)-1].at < f.to || (f.to-f.from)*clockSlack < phase {
		return 0, false
	}
	var rates []float64
	steady = f.samples[first-1].gbps > 0
	for i := first; i < len(f.samples); i++ {
		gap := f.samples[i].at - f.samples[i-1].at
		steady, rates = steady && gap > 0 && gap <= longestGap, append(rates, f.samples[i].gbps)
	}
	return mean(rates), steady && slices.Min(rates) > leastShare*mean(rates)
}

const fixFlood = "Stop other work on the nodes, check their ports with perftest, and run again with --resume."

// proveFlood reports whether the flood ran through the whole loaded phase, and was more than a trickle.
func (r *rail) proveFlood(reading *bench.Reading) bool {
	var paused []string
	total, receivers := 0.0, map[string]bool{}
	for _, f := range r.flows {
		gbps, steady := f.rate(r.longest)
		if total, receivers[f.receiver] = total+gbps, true; !steady {
			paused = append(paused, f.sender)
		}
	}
	// A fabric that is full slows the probes too, so their loaded rate is the fair measure of the flood.
	received, probed := total/float64(len(receivers)), mean(r.probed[loaded][bandwidth])
	switch steady := len(r.flows) - len(paused); {
	case float64(steady) < steadyShare*float64(len(r.flows)):
		reading.AddFix(record.Incomplete, r.labels, fixFlood,
			"the flood did not run through the whole loaded phase: %d of %d senders paused (%s)",
			len(paused), len(r.flows), text.Some(paused))
	case received < leastShare*probed:
		reading.AddFix(record.Incomplete, r.labels, fixFlood,
			"the flood was too weak: each of its receivers got %.3g Gb/s, and each probe %.3g Gb/s", received, probed)
	default:
		reading.Measure(floodRate(), total/float64(len(r.flows)), r.labels)
		return true
	}
	return false
}
