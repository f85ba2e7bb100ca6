package nccl

import (
	"regexp"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Suspects implements bench.Diagnoser.
func (p *Params) Suspects(metric string, labels record.Labels) bench.Suspects {
	s := bench.Suspects{
		Area: bench.AreaNVLink, Also: bench.SlowGPU, Topic: record.Say("NCCL %s", labels[labelCollective]),
	}
	if p.ForceNetwork {
		s = bench.Suspects{
			Area: bench.AreaPath, Also: bench.SlowPort | bench.DeadGPU | bench.AreaPCIe,
			Topic: record.Say("NCCL %s through the adapters", labels[labelCollective]),
		}
	}
	return s.InCollective(metric)
}

var namedRank = regexp.MustCompile(
	`^#\s+Rank .* on +(?P<host>\S+) device +\d+ \[(?P<pci>[0-9a-fA-F:.x]+)\] (?P<name>[\w -]+)$`)

// Examine implements bench.Examiner.
func (*Params) Examine(a bench.Auditor, p bench.Ran) {
	a.NamedGPUs(p, namedRank)
	a.RememberTable(p)
	worked := 0.0
	for _, m := range a.Measured("time") {
		worked += m.Value / 1e6 * p.Flag("-n")
	}
	a.Work(p, worked)

	// One rank moves nothing over a link, and has no bus rate.
	ranks := float64(len(p.Devices.GPUs))
	if ranks < 2 {
		return
	}
	var slowest bench.Ceiling
	for _, gpu := range p.Devices.GPUs {
		c := a.Peer(gpu.PCI)
		if p.Env["NCCL_P2P_DISABLE"] == "1" && p.Env["NCCL_NVLS_ENABLE"] == "0" {
			c = a.PCIe(gpu.PCI)
		}
		if slowest.Value == 0 || c.Value > 0 && c.Value < slowest.Value {
			slowest = c
		}
	}
	collective := p.Labels[labelCollective]
	if collective == "all_reduce" {
		// Where the switch does the sums, each GPU sends its data once, and busbw still counts a ring's traffic.
		slowest = slowest.Times(2*(ranks-1)/ranks, " with sums in the switch")
	}
	for _, m := range slices.Backward(a.Measured("busbw")) {
		a.Under(p.Device(), collective+" busbw at "+m.Labels[bench.LabelSize]+" bytes", m.Value, slowest)
	}
}

// ExamineAcross implements bench.ClusterExaminer.
func (*Params) ExamineAcross(a bench.ClusterAuditor, m record.Measurement) {
	switch wires := a.Wires(); {
	case m.Metric != "busbw":
	case wires.Value == 0:
		bench.NoCeilingAcross(a, m)
	default:
		// Of two nodes, each receives half of the data that busbw counts.
		what := m.Labels[labelCollective] + " busbw at " + m.Labels[bench.LabelSize] + " bytes"
		a.Largest().Under("", what, m.Value, wires.Times(2, ", twice over"))
	}
}
