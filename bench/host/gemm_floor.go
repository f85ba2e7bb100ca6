package host

import (
	"regexp"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// slowCorePercent leaves room for a core whose sibling thread runs another program, which halves its rate.
const slowCorePercent = 40

// fullWidth matches the processors that are known to have two FMA units of their vectors' full width,
// or four of NEON's.
var fullWidth = map[string]*regexp.Regexp{
	"avx512": regexp.MustCompile(`(?i)Platinum|Gold 6|Xeon\(R\) 6\d+P`),
	"avx2":   regexp.MustCompile(`EPYC 7\w\w[23]`),
	"neon":   regexp.MustCompile(`Neoverse-V2|part 0xd4f`),
}

// operationsPerClock gives the fewest FP64 operations that such a core can do, or 0 for plain Go.
func operationsPerClock(vector, model string) float64 {
	least := map[string]float64{"avx512": 16, "avx2": 8, "neon": 4}[vector]
	if least > 0 && fullWidth[vector].MatchString(model) {
		return 2 * least
	}
	return least
}

// unjudged gives the level of a run whose speed says little about the cores, or nil.
func (p *GEMMParams) unjudged(in bench.Scene) *bench.Level {
	switch {
	// Larger matrices outgrow the cache.
	case p.N < 256 || p.N > 1024 || time.Duration(p.Duration) < 500*time.Millisecond:
		return new(bench.TooSmall())
	case in.Virtual || in.Host.Laptop():
		return &bench.Level{NoPeers: true}
	}
	return nil
}

// coreFloor is a quarter of a core's peak at its highest clock. With all cores busy, it may run at half that clock.
func (p *GEMMParams) coreFloor(m record.Measurement, in bench.Scene) bench.Level {
	if level := p.unjudged(in); level != nil {
		return *level
	}
	cpu, mhz := in.Host.CPU, 2000 // where the firmware keeps the clock to itself
	if cpu.MaxMHz != nil {
		mhz = *cpu.MaxMHz
	}
	// slowest_core compares the sockets.
	return bench.Level{
		Reference: float64(mhz) * operationsPerClock(m.Labels[labelVector], cpu.Model) / 1e6,
		Percent:   25, Basis: record.BasisTheoretical, Unsure: cpu.MaxMHz == nil, NoPeers: true,
	}
}

func (p *GEMMParams) slowestFloor(_ record.Measurement, in bench.Scene) bench.Level {
	if level := p.unjudged(in); level != nil {
		return *level
	}
	return bench.Level{Reference: 100, Percent: slowCorePercent, Basis: record.BasisPeers}
}
