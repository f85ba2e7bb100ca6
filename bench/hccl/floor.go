package hccl

import (
	"math"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// floor is about a third of the links that a collective crosses, as for NCCL.
// No healthy figure is published, so it is never sure.
func floor(m record.Measurement, in bench.Scene) bench.Level {
	size, npus := bench.NumberOrZero(m.Labels[bench.LabelSize]), in.Host.NPUs
	if size < bench.LeastJudgedMessage || len(npus) == 0 {
		return bench.TooSmall()
	}
	collective, nodes := m.Labels[bench.LabelCollective], max(bench.NumberOrZero(m.Labels[bench.LabelNodes]), 1)
	level := withinNode(in)
	switch port := slowestPort(npus); {
	case nodes == 1:
	case collective == "alltoall" || len(npus) == 1:
		level.Reference, level.Basis = port, record.BasisPortRate
	default:
		// HCCL may cross the links within the nodes first and the ports after, so their times add up.
		level.Reference, level.Basis = 1/(1/level.Reference+1/(port*float64(len(npus)))), record.BasisPortRate
	}
	if collective == "broadcast" {
		// A scatter, and then a gather.
		level.Reference /= 2
	}
	return level.ForMessage(size, nodes*float64(len(npus))).UnsureIf(true)
}

// withinNode goes by HCCS where it joins all the NPUs: through switches, or by one link to each of the others.
func withinNode(in bench.Scene) bench.Level {
	npus := in.Host.NPUs
	if row := in.Hardware.NPU(npus[0]); row != nil && row.LinkGBps != nil && row.PeerGBps != nil {
		oneWay := *row.LinkGBps / 2
		if links := int(math.Round(oneWay / *row.PeerGBps)); links == 1 || links == len(npus)-1 {
			return bench.Level{Reference: oneWay, Percent: 35, Basis: record.BasisLinkRate}
		}
	}
	// Other counts are PCIe cards, or two meshes that PCIe joins. This finds only a path that has all but stopped.
	return bench.Level{Reference: in.PCIe(npus[0].PCI), Percent: 2, Basis: record.BasisLinkRate}
}

// slowestPort is in GB/s, and 0 if the rate of any NPU's port is unknown.
func slowestPort(npus []record.NPU) float64 {
	slowest := math.Inf(1)
	for _, npu := range npus {
		if npu.LinkGbps == nil {
			return 0
		}
		slowest = min(slowest, *npu.LinkGbps/8)
	}
	return slowest
}
