// Package linpack plans and reads native/linpack: an FP64 LU solve that each
// GPU does by itself. It is not HPL, and its figures are not HPL's.
package linpack

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Definition describes the benchmark.
func Definition() bench.Definition {
	return bench.Definition{
		Name:       "linpack",
		Revision:   2,
		BoundSince: 2,
		Summary:    "FP64 LU solve on each GPU by itself, with its residual checked",
		New: func() bench.Benchmark {
			return &Params{
				Memory:  manifests.Quantity{Value: 80, Unit: manifests.Percent},
				TimeCap: manifests.Duration(25 * time.Second),
			}
		},
		Replayable: &bench.Replayable{Typed: []string{"n", "memory", "time_cap"}},
		Headlines: []bench.Headline{{Metric: "rate", Remarks: []bench.Remark{
			{Metric: "rate_share", Format: ", %s%% of rated"},
			{Metric: "residual", Format: ", residual %s", Decimals: 4},
		}}},
		Chinese: chinese,
	}
}

// Params are the benchmark's parameters.
type Params struct {
	// N is the order of the matrix. If it is zero, Memory and TimeCap decide.
	N int `yaml:"n,omitempty"`
	// Memory is the matrix's share of the smallest GPU's memory.
	Memory manifests.Quantity `yaml:"memory"`
	// TimeCap holds N to what the slowest GPU's rated FP64 solves in this time. Zero lifts the cap.
	TimeCap manifests.Duration `yaml:"time_cap"`
}

const (
	block = 1024
	maxN  = 1 << 20
	// reserve is what the program needs beside the matrix, 1.5 GiB, and room for the driver and CUDA's context.
	reserve = 3 << 30
	// unratedTFLOPS stands in, for sizing only, for a GPU with no FP64 rate. It is about a GeForce card's.
	unratedTFLOPS = 0.5
)

// Check implements bench.Benchmark.
func (p *Params) Check() error {
	if p.Memory.Unit != manifests.Percent || p.Memory.Value < 1 || p.Memory.Value > 95 {
		return bench.Invalid("memory", "%s is not a share from 1%% to 95%%: write one like 80%%, or give n", p.Memory)
	}
	if p.N%block != 0 {
		return bench.Invalid("n", "%d is not a multiple of %d: try %d", p.N, block, min(max(p.N/block, 1)*block, maxN))
	}
	return cmp.Or(
		bench.InRange("n", cmp.Or(p.N, block), block, maxN),
		bench.InRange("time_cap", p.TimeCap, 0, manifests.Duration(time.Hour)),
	)
}

func rate() bench.Metric {
	return bench.Metric{
		Name: "rate", Unit: manifests.TFLOPS, Labels: []string{bench.LabelGPU}, Rated: record.BasisTheoretical,
		Floor:     &bench.Floor{Since: 1, Of: floor},
		Tolerance: bench.RateWithin(5, 8),
	}
}

func share() bench.Metric {
	return bench.Metric{
		Name: "rate_share", Unit: manifests.Percent, Labels: []string{bench.LabelGPU}, EachGPU: true,
		Informational: "it is rate in another unit",
		Tolerance:     bench.RateWithin(5, 8),
	}
}

func residual() bench.Metric {
	return bench.Metric{
		Name: "residual", Labels: []string{bench.LabelGPU},
		Informational: "a wrong solution fails by itself",
		Tolerance:     bench.Advisory(bench.Lower, 100, 0),
	}
}

// Metrics implements bench.Benchmark.
func (p *Params) Metrics() []bench.Metric { return []bench.Metric{rate(), share(), residual()} }

// Needs implements bench.Benchmark.
func (p *Params) Needs() bench.Needs {
	return bench.Needs{Image: "cuda", Programs: []string{"linpack"}}
}

// Plan implements bench.Benchmark, for GPUs that have no rating.
func (p *Params) Plan(host *record.Fingerprint, seed uint64) bench.Plan {
	return p.PlanWith(host, manifests.Hardware{}, seed)
}

// PlanWith implements bench.HardwarePlanner. All GPUs get the same N, so that their rates compare.
func (p *Params) PlanWith(host *record.Fingerprint, hardware manifests.Hardware, seed uint64) bench.Plan {
	if len(host.GPUs) == 0 {
		return bench.NoGPU()
	}
	tflops, rated := slowest(host, hardware)
	var plan bench.Plan
	n := p.N
	if n == 0 {
		memory := leastMemory(host)
		if memory == 0 {
			return bench.Cannot("Give n in the suite.", "a GPU's memory size is unknown, so N cannot be worked out")
		}
		n = int(math.Sqrt(max(0, min(memory*p.Memory.Value/100, memory-reserve))/8)) / block * block
		if n == 0 {
			return bench.Cannot("Raise memory, or give n.",
				"%s of the smallest GPU's memory, less the program's own, holds no matrix of order %d", p.Memory, block)
		}
		n = min(n, maxN)
		whole := n
		for p.TimeCap > 0 && n > block && bench.Round(bench.SolveOperations(n)/tflops/1e12) > p.TimeCap.Seconds() {
			n -= block
		}
		if n < whole && !rated {
			plan.Problems = append(plan.Problems, bench.Problem{
				Status: record.Note, Fix: "Add the GPU to the hardware table, or give n.",
				Message: fmt.Sprintf("a GPU has no FP64 rate in the hardware table, so N is kept to %d, "+
					"which may understate a fast one", n),
			})
		}
	}
	// A solve reaches about two thirds of the rated speed. The rest is for making the matrix and checking the answer.
	expect := math.Ceil(bench.Round(1.5*bench.SolveOperations(n)/tflops/1e12)) + 5
	plan.Steps = []record.Step{{
		Title:           fmt.Sprintf("LU solve on each GPU, N = %d", n),
		ExpectSeconds:   expect,
		DeadlineSeconds: 4*expect + 180,
		Processes: bench.OnEachGPU(host, "cuda", func(gpu record.GPU) []string {
			return []string{
				"linpack", "--gpu", gpu.UUID, "--n", strconv.Itoa(n), "--seed", strconv.FormatUint(seed, 10),
			}
		}),
	}}
	return plan
}

// slowest gives the least FP64 rate among the GPUs, and whether all of them have one.
func slowest(host *record.Fingerprint, hardware manifests.Hardware) (tflops float64, rated bool) {
	tflops, rated = math.Inf(1), true
	for _, gpu := range host.GPUs {
		own, known := hardware.GPU(gpu.PCI).Theoretical("fp64")
		if !known {
			own, rated = unratedTFLOPS, false
		}
		tflops = min(tflops, own)
	}
	return tflops, rated
}

// leastMemory is the smallest GPU's memory in bytes, or 0 if any is unknown.
func leastMemory(host *record.Fingerprint) float64 {
	least := uint64(1 << 53)
	for _, gpu := range host.GPUs {
		least = min(least, *cmp.Or(gpu.MemoryBytes, new(uint64)))
	}
	return float64(least)
}

// Rating implements bench.Rater.
func (p *Params) Rating(m record.Measurement, in bench.Scene) *bench.Rating {
	return bench.Theoretical(in.Hardware.GPUAt(in.Host, m.Labels[bench.LabelGPU]), "fp64")
}
