// Package sim simulates the cuDNN layers of native/workloads for tests. The appliance never links it.
package sim

import (
	"cmp"
	"math"

	"github.com/gpu-acceptance/appliance/bench/layers"
	"github.com/gpu-acceptance/appliance/bench/torch"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
	"github.com/gpu-acceptance/appliance/test/sim/torchsim"
)

// Programs lists what it simulates.
func Programs() []kit.Program {
	return []kit.Program{{Is: torchsim.Is("layers"), Load: kit.ComputeLoad(), Print: Print}}
}

// Print gives one process's output. The tests of its Work are "convolution" and "attention".
func Print(j kit.Job) kit.Output {
	// Of the GEMM's rate, on an H200.
	shares := []float64{0.98, 0.94, 0.74, 0.66}
	return torchsim.Run(j, func(ranks []torchsim.Rank) (took float64, right bool) {
		right = true
		for i, w := range (&layers.Params{On: torch.On{Device: j.Flag("--device")}}).Works() {
			longest := 0.0
			for _, r := range ranks {
				work := j.Work(w.Layer, kit.Compute, r.GPUs...)
				call := w.Operations / 1e12 / (shares[i] * cmp.Or(r.Model.TFLOPS["bf16"], 720) * j.Speed(work))
				calls := math.Ceil(j.Number("--seconds") / call)
				r.Print("result", torchsim.Fields{
					"layer": w.Layer, "direction": w.Direction, "size": w.Size, "library": w.Library, "calls": calls,
					"quickest": 0.93 * call,
					"seconds":  calls * call * (1 + j.Random.Float64()/1e4), "difference": 0.004 + float64(j.Wrong(work)),
				})
				longest, right = max(longest, calls*call), right && j.Wrong(work) == 0
			}
			took += longest + 1
		}
		return took, right
	})
}
