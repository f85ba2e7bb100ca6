package nccl

import (
	"strconv"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// stretch is the work of one slice of a burn-in.
type stretch struct {
	length     time.Duration
	iterations int
}

// checkedEvery is how many timed iterations there are for each whose data is checked.
const checkedEvery = 20

// Stretched implements bench.Stretcher. It runs as many iterations as fill the time at the usual step's pace.
func (p *Params) Stretched(length time.Duration, usual []record.Measurement) bench.Collective {
	var micros float64
	for _, m := range usual {
		if m.Metric == duration().Name {
			micros += m.Value
		}
	}
	// Each size runs out of place and in place. No collective between nodes takes under 10 µs.
	iterations := float64(length.Microseconds()) / (2 * max(micros, 10))
	long := *p
	long.quiet, long.stretch = true, &stretch{length, int(iterations) + 1}
	return &long
}

// apply sets the counts in a command from sweepOf.
func (s *stretch) apply(command []string) {
	counts := map[string]int{"-n": s.iterations, "-c": s.iterations/checkedEvery + 1}
	for i, word := range command {
		if n, found := counts[word]; found {
			command[i+1] = strconv.Itoa(n)
		}
	}
}

// Quieten has NCCL print only its warnings. Its account of every connection is most of a step's output,
// and a burn-in's first step has shown it. A later fall back to TCP shows in the rate.
func (f *Fabric) Quieten() { f.params.quiet = true }
