// Package sim simulates the training of native/workloads for tests. The appliance never links it.
package sim

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench/torch"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
	"github.com/gpu-acceptance/appliance/test/sim/torchsim"
)

// Programs lists what it simulates.
func Programs() []kit.Program {
	return []kit.Program{{Is: torchsim.Is("train"), Load: kit.ComputeLoad(), Print: Print}}
}

// Print gives one node's output. The tests of its Work are "digest", "repeat" (the second digest only),
// "alone" and "sharded".
func Print(j kit.Job) kit.Output {
	out := torchsim.Run(j, func(ranks []torchsim.Rank) (seconds float64, right bool) {
		phases, right := strings.Split(j.Flag("--phases"), ","), true
		for i := 0; i < len(ranks) && slices.Contains(phases, "digest"); i++ {
			right = digests(j, ranks[i]) && right
		}
		for model := range strings.SplitSeq(j.Flag("--models"), ",") {
			for _, phase := range phases {
				if phase != "digest" {
					took, finite := timed(j, ranks, model, phase)
					seconds, right = seconds+took+2, right && finite
				}
			}
		}
		return seconds + 4, right
	})
	if j.Has("--nodes") {
		out.Stderr = j.NCCLDebug(j.NCCLPorts())
	}
	return out
}

func digests(j kit.Job, r torchsim.Rank) (repeats bool) {
	losses := make([]float64, int(j.Number("--digest-steps")))
	for i := range losses {
		losses[i] = 11 / float64(1+i)
	}
	work := fmt.Sprint(r.Model.Name, j.Flag("--seed"), len(losses))
	if j.Wrong(r.Work(j, "digest", kit.Compute|kit.HBM)) > 0 {
		work += r.Device()
	}
	flipped := j.Wrong(r.Work(j, "repeat", kit.Compute|kit.HBM))
	for repeat := range 2 {
		r.Print("digest", torchsim.Fields{
			"repeat": repeat + 1, "model": "digest", "steps": len(losses), "seed": j.Flag("--seed"), "losses": losses,
			"digest": fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, work, repeat*flipped))), "seconds": 1.5 * j.Jitter(),
		})
	}
	return flipped == 0
}

func timed(j kit.Job, ranks []torchsim.Rank, model, phase string) (took float64, finite bool) {
	layers := cmp.Or(j.Number("--layers"), map[string]float64{"llama3-8b": 20, "llama3-70b": 4}[model], 4)
	sequence, finite := j.Number("--sequence"), true
	operations := torch.ShapeOf(model).Operations(layers, sequence)
	own := make([]float64, len(ranks))
	for i, r := range ranks {
		tflops := 0.72 * cmp.Or(r.Model.TFLOPS["bf16"], 720) * j.Speed(r.Work(j, phase, kit.Compute|kit.HBM))
		own[i] = operations * sequence / 1e12 / tflops
	}
	// Each weight crosses the links three times, which mostly overlaps with the work.
	links := 6 * torch.ShapeOf(model).Weights(layers) / 1e9 /
		(cmp.Or(ranks[0].Model.AllGather, 300) * j.Planted(j.Work(phase, kit.NVLink, j.Process.Devices.GPUs...)))
	slowest := slices.Max(own)
	for _, other := range j.Group {
		w := j.Work(phase, kit.Compute)
		slowest = max(slowest, slices.Max(own)*j.Planted(w)/other.Planted(w))
	}
	for i, r := range ranks {
		step, together := own[i], 1
		if phase == "sharded" {
			step, together = 1.03*max(slowest, links), len(ranks)*int(max(j.Number("--nodes"), 1))
		}
		steps := max(math.Ceil(j.Number("--seconds")/step), 3)
		seconds := steps * step * (1 + j.Random.Float64()/1e4)
		around := func(median float64) torchsim.Fields {
			return torchsim.Fields{"min": 0.99 * median, "median": median, "p95": 1.01 * median}
		}
		fields := torchsim.Fields{
			"phase": phase, "model": model, "layers": layers, "sequence": sequence, "ranks": together,
			"steps": steps, "seconds": seconds, "tokens_per_second": steps * sequence / seconds,
			"tflops": steps * sequence / seconds * operations / 1e12, "step_seconds": around(step),
			"compute_seconds": around(own[i]), "last_loss": 11.9, "not_finite": 0,
		}
		if j.Wrong(r.Work(j, phase, kit.Compute)) > 0 {
			fields["last_loss"], fields["not_finite"], finite = nil, 1, false
		}
		r.Print("result", fields)
		took = max(took, seconds)
	}
	return took, finite
}
