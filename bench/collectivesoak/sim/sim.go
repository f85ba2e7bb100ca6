// Package sim simulates the soak of native/workloads for tests. The appliance never links it.
package sim

import (
	"cmp"
	"math"

	"github.com/gpu-acceptance/appliance/bench/collectivesoak"
	"github.com/gpu-acceptance/appliance/bench/torch"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
	"github.com/gpu-acceptance/appliance/test/sim/torchsim"
)

// Programs lists what it simulates.
func Programs() []kit.Program {
	return []kit.Program{{Is: torchsim.Is("soak"), Load: kit.ComputeLoad(), Print: Print}}
}

// Print gives one node's output. The tests of its Work are "product" and "sum".
func Print(j kit.Job) kit.Output {
	work, operations := (&collectivesoak.Params{On: torch.On{Device: j.Flag("--device")}}).Work()
	out := torchsim.Run(j, func(ranks []torchsim.Rank) (seconds float64, right bool) {
		// All nodes share each sum, so the slowest sets its pace.
		busbw := 0.6 * cmp.Or(ranks[0].Model.AllGather, 300)
		pace := j.Planted(j.Work("sum", kit.NVLink))
		for _, other := range j.Group {
			pace = min(pace, other.Planted(other.Work("sum", kit.NVLink)))
		}
		each := 2 * work.Bytes / 1e9 / (busbw * pace)
		sums := math.Ceil(j.Number("--seconds") / each)
		right = true
		for _, r := range ranks {
			seconds = sums * each * (1 + j.Random.Float64()/1e4)
			product := r.Work(j, "product", kit.Compute)
			tflops := 0.6 * cmp.Or(r.Model.TFLOPS["bf16"], 720) * j.Speed(product)
			wrongSums := j.Wrong(r.Work(j, "sum", kit.NVLink))
			r.Print("result", torchsim.Fields{
				"ranks": len(ranks) * int(j.Number("--nodes")), "seconds": seconds, "product": work.Product, "bytes": work.Bytes,
				"products": max(math.Round(seconds*tflops*1e12/operations), sums), "wrong_products": j.Wrong(product),
				"sums": sums, "wrong_sums": wrongSums,
			})
			right = right && j.Wrong(product)+wrongSums == 0
		}
		return seconds, right
	})
	out.Stderr = j.NCCLDebug(j.NCCLPorts())
	return out
}
