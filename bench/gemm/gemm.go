// Package gemm plans and reads native/gemm: the matrix product rate that each
// GPU sustains on random inputs.
package gemm

import (
	"cmp"
	"slices"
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
		Name:       "gemm",
		Revision:   2,
		BoundSince: 2,
		Summary:    "Sustained matrix product rate of each GPU, checked against a reference",
		New: func() bench.Benchmark {
			return &Params{
				Types:  []string{"fp16", "bf16"},
				Warmup: manifests.Duration(2 * time.Second), Duration: manifests.Duration(3 * time.Second),
			}
		},
		Replayable: &bench.Replayable{
			Typed: []string{
				"m", "n", "k", "warmup", "duration", "sweep.m", "sweep.n", "sweep.k", "fixed.m", "fixed.n", "fixed.k",
			},
			Words: []string{
				"types", "sweep.transposes", "sweep.accumulators", "fixed.type", "fixed.gpu", "fixed.algorithm",
			},
		},
		Headlines: headlines(),
		Chinese:   chinese,
	}
}

// Params are the benchmark's parameters. Warmup and Duration hold for each result.
type Params struct {
	Types []string `yaml:"types"`
	// With M, N and K all zero, each GPU tunes the shape for each type.
	M        int                `yaml:"m,omitempty"`
	N        int                `yaml:"n,omitempty"`
	K        int                `yaml:"k,omitempty"`
	Warmup   manifests.Duration `yaml:"warmup"`
	Duration manifests.Duration `yaml:"duration"`
	Sweep    *Sweep             `yaml:"sweep,omitempty"`
	Fixed    []Fixed            `yaml:"fixed,omitempty"`
}

const (
	allTypes    = "all"
	integerType = "int8"
	defaultSide = 8192
)

func knownTypes() []string {
	return []string{"fp16", "bf16", "fp8", integerType, "tf32", "fp32", "fp64"}
}

func (p *Params) all() bool { return slices.Contains(p.Types, allTypes) }

func (p *Params) types() []string {
	if p.all() {
		return knownTypes()
	}
	return p.Types
}

// shape is the one that the parameters ask for, or zero.
func (p *Params) shape() shape {
	if p.M == 0 && p.N == 0 && p.K == 0 {
		return shape{}
	}
	return shape{cmp.Or(p.M, defaultSide), cmp.Or(p.N, defaultSide), cmp.Or(p.K, defaultSide)}
}

// basic reports whether the first program, which older bundles and pinned images hold, has all that is asked for.
func (p *Params) basic() bool {
	return p.Sweep == nil && len(p.Fixed) == 0 && !slices.ContainsFunc(p.Types, func(t string) bool {
		return t != "fp16" && t != "bf16"
	})
}

// Check implements bench.Benchmark.
func (p *Params) Check() error {
	err := cmp.Or(
		bench.SomeOf("types", p.Types, append(knownTypes(), allTypes)...),
		bench.InRange("warmup", p.Warmup, 0, manifests.Duration(time.Hour)),
		bench.InRange("duration", p.Duration, manifests.Duration(time.Second), manifests.Duration(time.Hour)),
	)
	s := p.shape()
	if s != (shape{}) {
		err = cmp.Or(s.check(), err)
	}
	switch {
	case err != nil:
		return err
	case p.all() && len(p.Types) > 1:
		return bench.Invalid("types", "all stands for every type: give it alone, or name the types")
	case p.Sweep != nil && len(p.Fixed) > 0:
		return bench.Invalid("fixed", "a sweep has many shapes, so none can be fixed: put the two in separate entries")
	case p.Sweep != nil:
		return under("sweep", p.checkSweep())
	}
	p.M, p.N, p.K = s.m, s.n, s.k
	return under("fixed", p.checkFixed())
}

func under(key string, err error) error {
	if err == nil {
		return nil
	}
	return &bench.ParamError{Key: key, Err: err}
}

// Needs implements bench.Benchmark.
func (p *Params) Needs() bench.Needs {
	return bench.Needs{Image: "cuda", Programs: []string{"gemm"}}
}

// Plan implements bench.Benchmark.
func (p *Params) Plan(host *record.Fingerprint, seed uint64) bench.Plan {
	if len(host.GPUs) == 0 {
		return bench.NoGPU()
	}
	// The race between algorithms takes about this long, and counts as warm-up.
	raceSeconds := 4.5
	if p.basic() && p.shape() != (shape{}) {
		raceSeconds = 3
	}
	const burstSeconds = 1
	title := "GEMM "
	if p.Sweep != nil {
		title += "sweep, "
	}
	expect := float64(len(p.products(""))) * (burstSeconds + max(raceSeconds, p.Warmup.Seconds()) + p.Duration.Seconds())
	return bench.Plan{Problems: p.fixedForAbsentGPUs(host), Steps: []record.Step{{
		Title:           title + strings.Join(p.Types, ", "),
		ExpectSeconds:   expect,
		DeadlineSeconds: 2*expect + 180,
		Processes: bench.OnEachGPU(host, "cuda", func(gpu record.GPU) []string {
			return slices.Concat(
				[]string{"gemm", "--gpu", gpu.UUID, "--types", strings.Join(p.Types, ",")},
				p.shapeFlags(), p.fixFlag(gpu.PCI.Address),
				[]string{
					"--warmup", strconv.FormatFloat(p.Warmup.Seconds(), 'f', -1, 64),
					"--seconds", strconv.FormatFloat(p.Duration.Seconds(), 'f', -1, 64),
					"--seed", strconv.FormatUint(seed, 10),
				},
			)
		}),
	}}}
}

func (p *Params) shapeFlags() []string {
	if s := p.Sweep; s != nil {
		return []string{
			"--m", commas(s.M...), "--n", commas(s.N...), "--k", commas(s.K...),
			"--transposes", strings.Join(s.Transposes, ","), "--accumulators", strings.Join(s.Accumulators, ","),
		}
	}
	if s := p.shape(); s != (shape{}) {
		return []string{"--m", commas(s.m), "--n", commas(s.n), "--k", commas(s.k)}
	}
	return nil
}

func commas(numbers ...int) string {
	words := make([]string, len(numbers))
	for i, number := range numbers {
		words[i] = strconv.Itoa(number)
	}
	return strings.Join(words, ",")
}
