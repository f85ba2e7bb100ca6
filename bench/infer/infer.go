// Package infer plans and reads the serving of a Llama-shaped model in native/workloads, on each GPU alone.
package infer

import (
	"cmp"
	_ "embed"
	"strconv"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/torch"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

//go:embed zh.json
var chinese string

const name = "infer"

// Definition describes the benchmark.
func Definition() bench.Definition {
	return bench.Definition{
		Name:       name,
		Revision:   1,
		BoundSince: 1,
		Summary:    "Serves a language model on each GPU, and checks its answers",
		New: func() bench.Benchmark {
			return &Params{On: torch.OnGPUs(), Duration: manifests.Duration(4 * time.Second)}
		},
		Image:      torch.Image(),
		Replayable: &bench.Replayable{Typed: []string{"ranks", "layers", "duration"}, Words: []string{"device"}},
		Headlines: []bench.Headline{
			{Metric: metricWeights, Remarks: []bench.Remark{
				{Metric: "tokens", Format: ", %s tokens/s"},
				{Metric: "weights_share", Format: ", %s%% of the memory's rate"},
				{Metric: "between_tokens", Format: ", %s µs between tokens"},
				{Metric: "between_tokens_p95", Format: ", 95%% within %s µs"},
			}},
			{Metric: metricPrefill, Remarks: []bench.Remark{{Metric: "first_token", Format: ", first token after %s µs"}}},
		},
		Chinese: chinese,
	}
}

// Params are the benchmark's parameters.
type Params struct {
	torch.On `yaml:",inline"`
	// Layers is all of the model's where it is zero.
	Layers int `yaml:"layers,omitempty"`
	// Duration holds for each batch size.
	Duration manifests.Duration `yaml:"duration"`
}

// Check implements bench.Benchmark.
func (p *Params) Check() error {
	return cmp.Or(
		p.CheckDevice(),
		bench.InRange("layers", cmp.Or(p.Layers, 1), 1, 32),
		bench.InRange("duration", p.Duration, manifests.Duration(100*time.Millisecond), manifests.Duration(time.Hour)),
	)
}

// Plan implements bench.Benchmark.
func (p *Params) Plan(host *record.Fingerprint, seed uint64) bench.Plan {
	// An H100 makes the weights, captures the graphs and checks the answers within this.
	const setUp = 16
	return p.PlanEach(host, seed, "Model serving", setUp+2*p.Duration.Seconds(),
		name, "--layers", strconv.Itoa(p.Work().Layers), "--seconds", torch.Seconds(p.Duration))
}
