package bench

import "github.com/gpu-acceptance/appliance/bundles/record"

// Area is a set of the things that can be wrong with a part. A diagnosis gives the fix of the lowest bit first.
type Area uint32

// The areas.
const (
	AreaLost Area = 1 << iota
	AreaMemory
	AreaWrong
	AreaPower
	AreaHeat
	AreaPCIe
	AreaNVLink
	AreaSlot
	AreaAdapter
	AreaCable
	AreaHostMemory
	// AreaPath is the way between a GPU and its adapter.
	AreaPath
	// AreaDriver is an Xid, which may stand for any fault of a GPU.
	AreaDriver
	AreaCompute
	AreaOther
)

// The areas of the faults that stop a GPU, that slow a GPU, and that slow a port.
const (
	DeadGPU  = AreaLost | AreaDriver
	SlowGPU  = DeadGPU | AreaCompute | AreaHeat | AreaPower | AreaMemory
	SlowPort = AreaSlot | AreaAdapter | AreaCable
)

// Suspects says where the fault is likely to be when a figure misses its limit.
// The figure's labels say which parts took part.
type Suspects struct {
	// Area is where the miss points by itself.
	Area Area
	// Also has the other areas in which a known fault would explain it.
	Also Area
	// Topic names what was measured, in a few words. Nil means the names of the entry and the metric.
	Topic *record.Phrase
}

// Diagnoser is a Benchmark that knows what its figures depend on.
type Diagnoser interface {
	// Suspects is given a finding's labels. The metric is empty for a wrong result or an error.
	Suspects(metric string, labels record.Labels) Suspects
}

// SlowCompute gives the suspects of one GPU's arithmetic.
func SlowCompute() Suspects {
	return Suspects{Area: AreaCompute, Also: SlowGPU, Topic: record.Say("compute")}
}

// SlowGPUMemory gives the suspects of one GPU's memory bandwidth.
func SlowGPUMemory() Suspects {
	return Suspects{Area: AreaMemory, Also: DeadGPU | AreaHeat | AreaPower, Topic: record.Say("memory bandwidth")}
}

// SlowTransfers gives the suspects of copies between the host and a GPU.
func SlowTransfers() Suspects {
	return Suspects{Area: AreaPCIe, Also: DeadGPU | AreaHostMemory, Topic: record.Say("host transfers")}
}

// InCollective gives the suspects of a collective, from those of its rate. The metric is empty for wrong data,
// which may come from an accelerator as well as from the links between them.
func (s Suspects) InCollective(metric string) Suspects {
	if metric == "" {
		s.Area, s.Also = AreaWrong, s.Also|s.Area
	}
	return s
}
