package dmi

import (
	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

const theoretical = record.BasisTheoretical

func diesOf(labels record.Labels) float64 { return max(bench.NumberOrZero(labels[labelDies]), 1) }

func withHost(labels record.Labels) bool {
	return labels[labelTest] == testToDevice || labels[labelTest] == testToHost
}

// rateFloor is missed if one die is at half its rate, even beside a sound one. A healthy die reaches 97% or more.
func rateFloor(m record.Measurement, in bench.Scene) bench.Level {
	dies := diesOf(m.Labels)
	level := in.NPUCompute(m.Labels[bench.LabelNPU], m.Labels[labelType], 100-50/dies)
	level.Reference *= dies
	return level
}

// bandwidthFloor goes by the path of a copy. A healthy 910B3 reaches 96% of its HBM, 79% of PCIe and 93% of HCCS.
func bandwidthFloor(m record.Measurement, in bench.Scene) bench.Level {
	npu := bench.NPUOf(in.Host, m.Labels[bench.LabelNPU])
	switch {
	case npu == nil:
		return bench.Level{}
	case m.Labels[labelTest] == testMemory:
		return in.NPUMemory(m.Labels[bench.LabelNPU], 48)
	case withHost(m.Labels):
		return hostFloor(*npu, in)
	}
	level := bench.Level{Reference: peerRate(in.Hardware.NPU(*npu), m), Percent: 40, Basis: record.BasisLinkRate}
	if level.Reference == 0 {
		level.Reference = ways(m) * in.PCIe(npu.PCI)
		return level.UnsureIf(true)
	}
	// The same chips are sold on PCIe cards, which have no HCCS. A server with few of them is such a one.
	level.NoPeers = !isA3(*npu) && len(in.Host.NPUs) < meshSize
	return level.UnsureIf(!isA3(*npu) || in.Virtual)
}

func hostFloor(npu record.NPU, in bench.Scene) bench.Level {
	level := bench.Level{Reference: in.PCIe(npu.PCI), Percent: 35, Basis: record.BasisLinkRate}
	if isA3(npu) || level.Reference == 0 {
		// An A3 reaches the host over HCCS, at a rate that is not published. It is taken as that of PCIe 5 x16.
		level.Reference = 63
		return level.UnsureIf(true)
	}
	// A slot may be slower than its neighbours by design.
	level.NoPeers = true
	return level.UnsureIf(in.Virtual)
}

func ways(m record.Measurement) float64 {
	if m.Labels[labelDirection] == bothWays {
		return 2
	}
	return 1
}

// peerRate is what the link between a measurement's two NPUs can carry, or 0.
func peerRate(row *manifests.NPU, m record.Measurement) float64 {
	if row == nil || row.PeerGBps == nil {
		return 0
	}
	return ways(m) * *row.PeerGBps
}

// Rating implements bench.Rater.
func (*Params) Rating(m record.Measurement, in bench.Scene) *bench.Rating {
	npu := bench.NPUOf(in.Host, m.Labels[bench.LabelNPU])
	if npu == nil {
		return nil
	}
	if withHost(m.Labels) {
		if link := in.PCIe(npu.PCI); link > 0 && !isA3(*npu) && !in.Virtual {
			return &bench.Rating{Value: link, Source: "its PCIe link"}
		}
		return nil
	}
	row := in.Hardware.NPU(*npu)
	value, _ := row.Theoretical(m.Labels[labelType])
	if m.Labels[labelTest] == testPeer {
		value = peerRate(row, m)
	} else if m.Labels[labelTest] == testMemory && row != nil && row.MemoryGBps != nil {
		value = *row.MemoryGBps
	}
	if value == 0 {
		return nil
	}
	return &bench.Rating{Value: value * diesOf(m.Labels), Source: row.Source}
}
