package dmi

import (
	"cmp"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Suspects implements bench.Diagnoser.
func (*Params) Suspects(_ string, labels record.Labels) bench.Suspects {
	switch test, item := labels[labelTest], labels[labelItem]; {
	case labels[labelType] != "" || item == "aiflops":
		return bench.SlowCompute()
	case test == testMemory || item == "hbm" || item == "chipMemory":
		return bench.SlowGPUMemory()
	case withHost(labels):
		return bench.SlowTransfers()
	case test == testPeer:
		return bench.Suspects{Area: bench.AreaNVLink, Also: bench.DeadGPU, Topic: record.Say("copies between NPUs")}
	}
	return bench.Suspects{Area: bench.AreaOther}
}

// unconfirmed widens each ceiling, since the rows come from no datasheet and a bin may be sold at a higher clock.
const unconfirmed = 1.2

// Examine implements bench.Examiner. It looks for no copied logs: healthy NPUs may print the same figures.
func (*Params) Examine(a bench.Auditor, p bench.Ran) {
	npu := bench.NPUOf(a.Host(), p.Labels[bench.LabelNPU])
	if npu == nil {
		return
	}
	row := a.Table().NPU(*npu)
	if row == nil {
		a.Unchecked("the hardware table has no row for %s (%s:%s), so its rates have no ceiling",
			npu.Name, npu.PCI.Vendor, npu.PCI.Device)
		return
	}
	for _, m := range append(a.Measured("rate"), a.Measured("bandwidth")...) {
		c := ceiling(*npu, row, m)
		c.Value, c.Unit = c.Value*unconfirmed, m.Unit
		a.Under("NPU "+p.Labels[bench.LabelNPU], cmp.Or(m.Labels[labelType], m.Labels[labelTest]), m.Value, c)
	}
}

func ceiling(npu record.NPU, row *manifests.NPU, m record.Measurement) bench.Ceiling {
	value := func(known *float64) float64 { return *cmp.Or(known, new(0.0)) }
	switch {
	case m.Metric == "rate":
		// No other type is faster than FP16.
		most, known := row.Theoretical(m.Labels[labelType])
		if !known {
			most = value(row.FP16TFLOPS)
		}
		return bench.Ceiling{Value: most * diesOf(m.Labels), Of: "the " + row.Model}
	case m.Labels[labelTest] == testMemory:
		most := value(row.MemoryGBps)
		if npu.MemoryBytes != nil && row.Memory != nil && float64(*npu.MemoryBytes) > 1.5*float64(*row.Memory) {
			// A 910B4 is also sold with twice the stacks.
			most *= 2
		}
		return bench.Ceiling{Value: most, Of: "the " + row.Model + "'s memory"}
	case withHost(m.Labels) && !isA3(npu):
		// The chip's own link, whatever the slot allows.
		return bench.Ceiling{Value: 63, Of: "PCIe 5 x16"}
	}
	return bench.Ceiling{Value: ways(m) * value(row.LinkGBps) / 2, Of: "the " + row.Model + "'s links"}
}
