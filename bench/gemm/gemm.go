// Package gemm plans and reads native/gemm: the matrix product rate that each
// GPU sustains on random inputs.
package gemm

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Definition describes the benchmark.
func Definition() bench.Definition {
	return bench.Definition{
		Name:    "gemm",
		Summary: "Sustained matrix product rate of each GPU, checked against a reference",
		New: func() bench.Benchmark {
			return &Params{
				Types: []string{"fp16", "bf16"}, M: 8192, N: 8192, K: 8192,
				Warmup: manifests.Duration(2 * time.Second), Duration: manifests.Duration(10 * time.Second),
			}
		},
	}
}

// Params are the benchmark's parameters. Warmup and Duration hold for each type.
type Params struct {
	Types    []string           `yaml:"types"`
	M        int                `yaml:"m"`
	N        int                `yaml:"n"`
	K        int                `yaml:"k"`
	Warmup   manifests.Duration `yaml:"warmup"`
	Duration manifests.Duration `yaml:"duration"`
}

// Check implements bench.Benchmark.
func (p *Params) Check() error {
	return cmp.Or(
		bench.SomeOf("types", p.Types, "fp16", "bf16"),
		checkSide("m", p.M), checkSide("n", p.N), checkSide("k", p.K),
		bench.InRange("warmup", p.Warmup, 0, manifests.Duration(time.Hour)),
		bench.InRange("duration", p.Duration, manifests.Duration(time.Second), manifests.Duration(time.Hour)),
	)
}

func checkSide(key string, side int) error {
	if side%16 != 0 {
		return bench.Invalid(key, "%d is not a multiple of 16, which tensor cores need: try %d", side, side/16*16+16)
	}
	return bench.InRange(key, side, 64, 65536)
}

func sustained() bench.Metric {
	return bench.Metric{Name: "sustained", Unit: manifests.TFLOPS, Labels: []string{bench.LabelGPU, "type"}}
}

// Metrics implements bench.Benchmark.
func (p *Params) Metrics() []bench.Metric { return []bench.Metric{sustained()} }

// Needs implements bench.Benchmark.
func (p *Params) Needs() bench.Needs {
	return bench.Needs{Image: "cuda", Programs: []string{"gemm"}}
}

// Plan implements bench.Benchmark.
func (p *Params) Plan(host *record.Fingerprint, seed uint64) bench.Plan {
	if len(host.GPUs) == 0 {
		return bench.NoGPU()
	}
	const tuningSeconds = 2
	expect := float64(len(p.Types)) * (tuningSeconds + p.Warmup.Seconds() + p.Duration.Seconds())
	return bench.Plan{Steps: []record.Step{{
		Title:           "GEMM " + strings.Join(p.Types, ", "),
		ExpectSeconds:   expect,
		DeadlineSeconds: 2*expect + 180,
		Processes: bench.OnEachGPU(host, "cuda", func(gpu record.GPU) []string {
			return []string{
				"gemm", "--gpu", gpu.UUID, "--types", strings.Join(p.Types, ","),
				"--m", strconv.Itoa(p.M), "--n", strconv.Itoa(p.N), "--k", strconv.Itoa(p.K),
				"--warmup", strconv.FormatFloat(p.Warmup.Seconds(), 'f', -1, 64),
				"--seconds", strconv.FormatFloat(p.Duration.Seconds(), 'f', -1, 64),
				"--seed", strconv.FormatUint(seed, 10),
			}
		}),
	}}}
}
