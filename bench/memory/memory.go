// Package memory plans and reads native/memory: the bandwidth of each GPU's
// memory and of its link to the host, and a pattern test for bad words.
package memory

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

// The program's tests.
const (
	testBandwidth = "bandwidth"
	testPattern   = "pattern"
	testHost      = "host"
)

// Definition describes the benchmark.
func Definition() bench.Definition {
	return bench.Definition{
		Name:       "memory",
		Revision:   2,
		BoundSince: 2,
		Summary:    "Each GPU's memory: bandwidth, a pattern test for bad words, and transfers to and from the host",
		New: func() bench.Benchmark {
			return &Params{
				Tests:    []string{testBandwidth, testPattern, testHost},
				Duration: manifests.Duration(500 * time.Millisecond),
			}
		},
		Replayable: &bench.Replayable{Typed: []string{"size", "duration"}, Words: []string{"tests"}},
		Headlines: []bench.Headline{
			{Metric: "bandwidth"},
			{Metric: "memcpy", Caption: "cudaMemcpy, to compare with copy"},
			{Metric: "transfer"},
			{Metric: "coverage", Caption: "of the GPU's memory, by the pattern test"},
		},
		Chinese: chinese,
	}
}

// Params are the benchmark's parameters.
type Params struct {
	Tests []string `yaml:"tests"`
	// Size is that of each array of the bandwidth test. Zero leaves it to the program.
	Size manifests.Size `yaml:"size"`
	// Duration holds for each bandwidth kernel.
	Duration manifests.Duration `yaml:"duration"`
}

// Check implements bench.Benchmark.
func (p *Params) Check() error {
	return cmp.Or(
		bench.SomeOf("tests", p.Tests, testBandwidth, testPattern, testHost),
		checkSize(p.Size),
		bench.InRange("duration", p.Duration, manifests.Duration(100*time.Millisecond),
			manifests.Duration(10*time.Minute)),
	)
}

// leastArray is twice the largest L2 cache. With less, a kernel would measure the cache.
const leastArray = 256 << 20

func checkSize(size manifests.Size) error {
	const mebibyte = 1 << 20
	switch {
	case size == 0:
		return nil
	case size < leastArray:
		return bench.Invalid("size", "%s would measure the GPU's cache: give at least %s",
			size, manifests.Size(leastArray))
	case size%mebibyte != 0:
		return bench.Invalid("size", "%s is not a whole number of MiB: try %s", size, size/mebibyte*mebibyte)
	}
	return bench.InRange("size", size, leastArray, 1<<40)
}

func bandwidth() bench.Metric {
	return bench.Metric{
		Name: "bandwidth", Unit: manifests.GBps,
		Labels: []string{bench.LabelGPU, "kernel"}, Rated: record.BasisTheoretical,
		Floor:     floorOf(bench.Scene.Memory, 40),
		Tolerance: bench.RateWithin(2, 3),
	}
}

// memcpy has a name of its own, so that a limit on our kernels does not apply to cudaMemcpy.
func memcpy() bench.Metric {
	return bench.Metric{
		Name: "memcpy", Unit: manifests.GBps, Labels: []string{bench.LabelGPU}, Rated: record.BasisTheoretical,
		Floor:     floorOf(bench.Scene.Memory, 33),
		Tolerance: bench.RateWithin(2, 3),
	}
}

func transfer() bench.Metric {
	return bench.Metric{
		Name: "transfer", Unit: manifests.GBps,
		Labels: []string{bench.LabelGPU, "direction"}, Rated: record.BasisTheoretical,
		Floor:     floorOf(bench.Scene.Transfer, 33),
		Tolerance: bench.RateWithin(15, 20),
	}
}

func coverage() bench.Metric {
	return bench.Metric{
		Name: "coverage", Unit: "%", Labels: []string{bench.LabelGPU},
		Informational: "too little coverage is INCOMPLETE by itself",
		Tolerance:     bench.RateWithin(2, 3),
	}
}

// Metrics implements bench.Benchmark.
func (p *Params) Metrics() []bench.Metric {
	return []bench.Metric{bandwidth(), memcpy(), transfer(), coverage()}
}

// Needs implements bench.Benchmark.
func (p *Params) Needs() bench.Needs {
	return bench.Needs{Image: "cuda", Programs: []string{"memory"}}
}

// Plan implements bench.Benchmark.
func (p *Params) Plan(host *record.Fingerprint, seed uint64) bench.Plan {
	if len(host.GPUs) == 0 {
		return bench.NoGPU()
	}
	const startSeconds, turnSeconds = 2, 0.6
	takes := map[string]float64{
		testBandwidth: 5 * p.Duration.Seconds(), testPattern: 2, testHost: turnSeconds * float64(len(host.GPUs)+1),
	}
	expect := float64(startSeconds)
	for _, test := range p.Tests {
		expect += takes[test]
	}
	return bench.Plan{Steps: []record.Step{{
		Title:           "GPU memory: " + strings.Join(p.Tests, ", "),
		ExpectSeconds:   bench.Round(expect),
		DeadlineSeconds: bench.Round(2*expect + 180),
		Processes: bench.OnEachGPU(host, "cuda", func(gpu record.GPU) []string {
			turn := slices.IndexFunc(host.GPUs, func(other record.GPU) bool { return other.UUID == gpu.UUID })
			return []string{
				"memory", "--gpu", gpu.UUID, "--tests", strings.Join(p.Tests, ","),
				"--size", strconv.FormatInt(int64(p.Size), 10),
				"--seconds", strconv.FormatFloat(p.Duration.Seconds(), 'f', -1, 64),
				"--turn", strconv.Itoa(turn), "--turns", strconv.Itoa(len(host.GPUs)),
				"--seed", strconv.FormatUint(seed, 10),
			}
		}),
	}}}
}

// LabelValues implements bench.Labelled.
func (p *Params) LabelValues() map[string][]string {
	return map[string][]string{"kernel": {"copy", "triad", "read", "write"}, "direction": {"h2d", "d2h"}}
}
