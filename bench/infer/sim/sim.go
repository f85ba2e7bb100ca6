// Package sim simulates the serving of native/workloads for tests. The appliance never links it.
package sim

import (
	"cmp"
	"math"

	"github.com/gpu-acceptance/appliance/bench/infer"
	"github.com/gpu-acceptance/appliance/bench/torch"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
	"github.com/gpu-acceptance/appliance/test/sim/torchsim"
)

// Programs lists what it simulates.
func Programs() []kit.Program {
	return []kit.Program{{Is: torchsim.Is("infer"), Load: kit.MemoryLoad(), Print: Print}}
}

// Print gives one process's output. The tests of its Work are "prefill" and "decode".
func Print(j kit.Job) kit.Output {
	work := (&infer.Params{On: torch.On{Device: j.Flag("--device")}, Layers: int(j.Number("--layers"))}).Work()
	around := func(median float64) torchsim.Fields {
		return torchsim.Fields{"min": 0.99 * median, "median": median, "p95": 1.01 * median, "max": 1.03 * median}
	}
	return torchsim.Run(j, func(ranks []torchsim.Rank) (took float64, right bool) {
		right = true
		// The shares of the GEMM's and the triad's rates are an H200's.
		for _, b := range []struct{ batch, gemm, triad float64 }{{1, 0.89, 0.79}, {32, 0.91, 0.55}} {
			longest := 0.0
			for _, r := range ranks {
				prefill, decode := r.Work(j, "prefill", kit.Compute), r.Work(j, "decode", kit.HBM)
				first := b.batch * work.PrefillOperations() / 1e12 / (b.gemm * cmp.Or(r.Model.TFLOPS["bf16"], 720) * j.Speed(prefill))
				step := work.WeightBytes() / 1e9 / (b.triad * r.Model.Triad * j.Speed(decode))
				decoding := step * float64(work.NewTokens-1)
				rounds := max(math.Ceil(j.Number("--seconds")/(first+decoding)), 3)
				r.Print("result", torchsim.Fields{
					"model": work.Model, "layers": work.Layers, "prompt": work.Prompt, "new_tokens": work.NewTokens,
					"batch": b.batch, "rounds": rounds, "decode_seconds": rounds * decoding,
					"seconds":             rounds * (first*(1+j.Random.Float64()/1e3) + decoding),
					"first_token_seconds": around(first), "between_tokens_seconds": around(step),
					"difference": 0.055 + float64(j.Wrong(prefill)), "unlike_rounds": j.Wrong(decode),
				})
				longest, right = max(longest, rounds*(first+decoding)), right && j.Wrong(prefill)+j.Wrong(decode) == 0
			}
			took += longest + 5
		}
		return took, right
	})
}
