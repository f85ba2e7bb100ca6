package soak

import (
	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Suspects implements bench.Diagnoser.
func (*Params) Suspects(metric string, labels record.Labels) bench.Suspects {
	if labels[bench.LabelNUMA] != "" {
		return bench.Suspects{Area: bench.AreaHostMemory}
	}
	switch metric {
	case temperature, memoryTemperature, throttled:
		return bench.Suspects{Area: bench.AreaHeat, Also: bench.AreaPower}
	case rateKept:
		return bench.Suspects{
			Area: bench.AreaCompute, Also: bench.SlowGPU, Topic: record.Say("rate kept through the soak"),
		}
	case meanRate:
		return bench.SlowCompute()
	}
	return bench.Suspects{Area: bench.AreaCompute, Also: bench.SlowGPU}
}

// depthOf gives the k of the program's products. The count of checked elements vouches for m and n, and not for k.
func depthOf(kind string) float64 {
	if kind == "fp64" || kind == "fp32" {
		return 4096
	}
	return 16384
}

// Examine implements bench.Examiner. Each line counts its products and seconds from the start.
func (*Params) Examine(a bench.Auditor, p bench.Ran) {
	if !onGPU(p.Process) {
		bench.ExamineEvents(a, p, func(_, l bench.Event) float64 { return l.Seconds })
		return
	}
	var last, previous bench.Event
	longest := 0.0
	bench.ExamineEvents(a, p, func(start, l bench.Event) float64 {
		claim := func(products, seconds, slack float64) {
			a.Compute(p.Devices.GPUs[0].PCI, bench.ComputeClaim{
				Type: start.Type, Accumulator: start.Accumulator, What: "soak",
				Rate: products * start.TeraOperations() / seconds, Slack: slack,
			})
		}
		if l.Event == "result" && start.K > depthOf(start.Type) {
			a.Breach(bench.RateDisagrees, p.Device(), "its products have k = %.0f, and the program's have %.0f",
				start.K, depthOf(start.Type))
		}
		// Each stretch is held to the quickest product too. The millisecond is for the rounding of the two times.
		bench.NoQuicker(a, p.Device(), l.Products-previous.Products, max(l.Seconds-previous.Seconds, 0)+0.001, l.Quickest)
		previous = l
		// Over a shorter time, the products that are still running blur the rate.
		if l.Seconds-last.Seconds >= 5 {
			claim(l.Products-last.Products, l.Seconds-last.Seconds, bench.BurstSlack)
			last = l
		}
		if l.Event == "result" {
			claim(l.Products, l.Seconds, bench.Slack)
		}
		added := max(l.Seconds-longest, 0)
		longest = max(longest, l.Seconds)
		return added
	})
}
