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
// Small arrays stay in the cache, and a DIMM table may leave memory out, so the DIMMs give no ceiling.
func (*MemoryParams) Examine(a bench.Auditor, p bench.Ran) {
	examine(a, p)
	underCPUs(a, p, bandwidth(), 256*topGHz) // bytes a clock: more than any first-level cache moves
}

// Examine implements bench.Examiner.
func (*GEMMParams) Examine(a bench.Auditor, p bench.Ran) {
	examine(a, p)
	underCPUs(a, p, sustained(), 32*topGHz/1000) // operations a clock: two AVX-512 units
}

// Examine implements bench.Examiner.
func (*TCPParams) Examine(a bench.Auditor, p bench.Ran) { examine(a, p) }

// topGHz is above the clock of any processor.
const topGHz = 7.0

// underCPUs holds a process's figures to what all of the host's CPUs could do, if each were the fastest core there is.
func underCPUs(a bench.Auditor, p bench.Ran, metric bench.Metric, each float64) {
	cpus := a.Host().CPU.Threads
	for _, m := range a.Measured(metric.Name) {
		if cpus != nil && m.Labels[labelNUMA] == p.Labels[labelNUMA] {
			a.Under(p.Name, m.Metric, m.Value,
				bench.Ceiling{Value: each * float64(*cpus), Unit: m.Unit, Of: "the host's CPUs at best"})
		}
	}
}

// examine checks the times.
func examine(a bench.Auditor, p bench.Ran) {
	bench.ExamineEvents(a, p, func(_, l bench.Event) float64 { return l.Seconds })
}
