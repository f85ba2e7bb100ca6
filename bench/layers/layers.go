// Package layers plans and reads the timing of cuDNN's convolution and attention in native/workloads.
package layers

import (
	_ "embed"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/torch"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

//go:embed zh.json
var chinese string

const (
	name = "layers"

	labelLayer = "layer"
	labelPass  = "pass"

	// floorPercent is of the GEMM rate, and about half of what the slowest of the tests reaches.
	floorPercent = 25
	// mostDifference is layers.py's TOLERANCE.
	mostDifference = 0.05
)

// Definition describes the benchmark.
func Definition() bench.Definition {
	return bench.Definition{
		Name:       name,
		Revision:   1,
		BoundSince: 1,
		Summary:    "Times cuDNN's convolution and attention on each GPU, and checks their results",
		New: func() bench.Benchmark {
			return &Params{On: torch.OnGPUs(), Duration: manifests.Duration(1500 * time.Millisecond)}
		},
		Image:      torch.Image(),
		Replayable: &bench.Replayable{Typed: []string{"ranks", "duration"}, Words: []string{"device"}},
		Headlines:  []bench.Headline{{Metric: "rate"}},
		Chinese:    chinese,
	}
}

// Params are the benchmark's parameters.
type Params struct {
	torch.On `yaml:",inline"`
	// Duration holds for each layer and pass.
	Duration manifests.Duration `yaml:"duration"`
}

// Check implements bench.Benchmark.
func (p *Params) Check() error {
	if err := p.CheckDevice(); err != nil {
		return err
	}
	if p.OnNPU() {
		return bench.Invalid("device", "layers tests cuDNN, which an NPU does not have: use train or infer")
	}
	return bench.InRange("duration", p.Duration, manifests.Duration(100*time.Millisecond), manifests.Duration(time.Hour))
}

// Plan implements bench.Benchmark.
func (p *Params) Plan(host *record.Fingerprint, seed uint64) bench.Plan {
	// cuDNN chooses its kernels, and an H100 works out the references, within this.
	const setUp = 6
	return p.PlanEach(host, seed, "cuDNN layers", setUp+float64(len(p.Works()))*p.Duration.Seconds(),
		name, "--seconds", torch.Seconds(p.Duration))
}

func (p *Params) rate() bench.Metric {
	return p.Speed(bench.Metric{
		Name: "rate", Unit: manifests.TFLOPS, Labels: append(torch.DeviceLabels(), labelLayer, labelPass),
		// cuDNN chooses by timing, so two runs may use different kernels.
		Rated: record.BasisSameRun, Tolerance: bench.RateWithin(10, 12),
	}, func(m record.Measurement, in bench.Scene) bench.Level {
		return torch.OfGEMM(in, m.Labels[bench.LabelGPU], floorPercent)
	})
}

// Metrics implements bench.Benchmark.
func (p *Params) Metrics() []bench.Metric { return []bench.Metric{p.rate()} }

// LabelValues implements bench.Labelled.
func (*Params) LabelValues() map[string][]string {
	return map[string][]string{labelLayer: {convolution, attention}, labelPass: {forward, backward}}
}

// Rating implements bench.Rater.
func (*Params) Rating(m record.Measurement, in bench.Scene) *bench.Rating {
	return torch.RatingOf(in.Product(m.Labels[bench.LabelGPU], "bf16"), "gemm bf16")
}

// Suspects implements bench.Diagnoser.
func (*Params) Suspects(string, record.Labels) bench.Suspects {
	return bench.Suspects{Area: bench.AreaCompute, Also: bench.SlowGPU, Topic: record.Say("cuDNN layers")}
}
