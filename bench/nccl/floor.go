package nccl

import (
	"math"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// floor is about a third of the links that a collective crosses. Large messages reach 75% of them, or more.
func (p *Params) floor(m record.Measurement, in bench.Scene) bench.Level {
	size, collective := bench.NumberOrZero(m.Labels[bench.LabelSize]), m.Labels[labelCollective]
	if size < bench.LeastJudgedMessage || len(in.Host.GPUs) == 0 {
		return bench.TooSmall()
	}
	level := withinNode(collective, in)
	nodes := bench.NumberOrZero(m.Labels[bench.LabelNodes])
	if p.ForceNetwork || nodes > 1 {
		// A ring between nodes spreads over all ports. Otherwise each GPU has only its own share of them.
		spread := !p.ForceNetwork && collective != "alltoall" && collective != "sendrecv"
		network := p.overNetwork(in, spread)
		if !spread || len(in.Host.GPUs) == 1 || network.Value() < level.Value() {
			level = network
		}
	}
	level = level.ForMessage(size, float64(len(in.Host.GPUs))*max(nodes, 1))
	// Some versions of NCCL give sendrecv only a few channels.
	return level.UnsureIf(collective == "sendrecv")
}

// withinNode goes by the GPU with the slowest NVLinks, if NVLinks join every pair.
func withinNode(collective string, in bench.Scene) bench.Level {
	gpus := in.Host.GPUs
	level := bench.Level{Reference: math.Inf(1), Percent: 35, Basis: record.BasisLinkRate}
	for i := range gpus {
		all, least := 0.0, math.Inf(1)
		for j, rate := range in.NVLinks(i) {
			if i != j {
				all, least = all+rate, min(least, rate)
			}
		}
		if least == 0 || len(gpus) == 1 {
			return in.AcrossPCIe(gpus...)
		}
		// Without switches each peer has links of its own, and all but sendrecv use them together.
		if in.Switched(&gpus[i]) || collective == "sendrecv" {
			all = least
		}
		level.Reference = min(level.Reference, all)
		level = level.UnsureIf(bench.Shared(&gpus[i]))
	}
	return level
}

// overNetwork goes by the ports that NCCL was given: all of them together, or one GPU's share.
func (p *Params) overNetwork(in bench.Scene, together bool) bench.Level {
	ports, _ := p.choosePorts(in.Host)
	if len(ports) == 0 {
		return bench.Level{}
	}
	slowest := math.Inf(1)
	var places []record.PCIDevice
	cards := map[string]bool{}
	for _, one := range ports {
		wire, slot, place := in.Port(portNames([]port{one}, ""))
		slowest, places = min(slowest, wire/8, slot/8), append(places, place)
		// The ports of one card share its slot. Their addresses differ in the last digit only.
		cards[place.Address[:max(len(place.Address)-1, 0)]] = true
	}
	direct := bench.GPUDirect(in.Host) != "" && !in.Virtual
	for _, gpu := range in.Host.GPUs {
		beside := func(place record.PCIDevice) bool { return bench.UnderOneSwitch(gpu.PCI, place) }
		direct = direct && slices.ContainsFunc(places, beside)
		if link := in.PCIe(gpu.PCI); link > 0 {
			slowest = min(slowest, link)
		}
	}
	gpus := float64(len(in.Host.GPUs))
	level := bench.Level{Reference: slowest * min(float64(len(cards)), gpus), Percent: 35, Basis: record.BasisPortRate}
	if !together {
		level.Reference /= gpus
	}
	if !direct {
		// The data goes through a processor, which may be many times slower than the ports.
		level.Percent, level.Unsure = 5, true
	}
	return level
}

// bindGPUDirect makes traffic without GPUDirect RDMA a failure, if the ports were ordered.
func (p *Params) bindGPUDirect(r bench.Reading) bench.Reading {
	for i := range r.Problems {
		if p.order != nil && r.Problems[i].Code == record.ReasonNoGPUDirect {
			r.Problems[i].Status = record.Fail
		}
	}
	return r
}
