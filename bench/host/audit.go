package host

import (
	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Suspects implements bench.Diagnoser.
func (*MemoryParams) Suspects(string, record.Labels) bench.Suspects {
	return bench.Suspects{Area: bench.AreaHostMemory, Topic: record.Say("host memory bandwidth")}
}

// Suspects implements bench.Diagnoser.
func (*GEMMParams) Suspects(metric string, _ record.Labels) bench.Suspects {
	if metric == slowestCore().Name {
		return bench.Suspects{Area: bench.AreaOther, Topic: record.Say("slowest core")}
	}
	return bench.Suspects{Area: bench.AreaOther, Topic: record.Say("CPU arithmetic")}
}

// Examine implements bench.Examiner.
func (*MemoryParams) Examine(a bench.Auditor, p bench.Ran) { examine(a, p) }

// Examine implements bench.Examiner.
func (*GEMMParams) Examine(a bench.Auditor, p bench.Ran) { examine(a, p) }

// Examine implements bench.Examiner.
func (*TCPParams) Examine(a bench.Auditor, p bench.Ran) { examine(a, p) }

// examine checks only the times, since no table gives the ceilings of a host.
func examine(a bench.Auditor, p bench.Ran) {
	bench.ExamineEvents(a, p, func(_, l bench.Event) float64 { return l.Seconds })
}
