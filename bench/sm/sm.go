// Package sm plans and reads native/sm, which runs the same work on every SM of a GPU and compares the results.
package sm

import (
	"strconv"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Definition describes the benchmark.
func Definition() bench.Definition {
	return bench.Definition{
		Name:       "sm",
		Revision:   1,
		BoundSince: 1,
		Summary:    "The same work on every SM of each GPU, to name one that computes wrongly",
		New:        func() bench.Benchmark { return &Params{Duration: manifests.Duration(2 * time.Second)} },
		Replayable: &bench.Replayable{Typed: []string{"duration"}},
		Headlines:  []bench.Headline{{Metric: "compared", Caption: "SMs that agree in every unit"}},
		Chinese:    chinese,
	}
}

// Params are the benchmark's parameters.
type Params struct {
	// Duration holds for all units together.
	Duration manifests.Duration `yaml:"duration"`
}

// Check implements bench.Benchmark.
func (p *Params) Check() error {
	return bench.InRange("duration", p.Duration, manifests.Duration(time.Second), manifests.Duration(time.Hour))
}

func compared() bench.Metric {
	return bench.Metric{
		Name: "compared", Labels: []string{bench.LabelGPU},
		Informational: "an SM that is wrong fails by itself, and one that was not reached is INCOMPLETE",
		Tolerance:     bench.RateWithin(0.1, 0.1),
	}
}

// Metrics implements bench.Benchmark.
func (*Params) Metrics() []bench.Metric { return []bench.Metric{compared()} }

// Needs implements bench.Benchmark.
func (*Params) Needs() bench.Needs { return bench.Needs{Image: "cuda", Programs: []string{"sm"}} }

// Plan implements bench.Benchmark.
func (p *Params) Plan(host *record.Fingerprint, seed uint64) bench.Plan {
	if len(host.GPUs) == 0 {
		return bench.NoGPU()
	}
	const startSeconds = 2
	expect := startSeconds + p.Duration.Seconds()
	return bench.Plan{Steps: []record.Step{{
		Title:           "The same work on every SM",
		ExpectSeconds:   expect,
		DeadlineSeconds: 2*expect + 180,
		Processes: bench.OnEachGPU(host, "cuda", func(gpu record.GPU) []string {
			return []string{
				"sm", "--gpu", gpu.UUID, "--seconds", strconv.FormatFloat(p.Duration.Seconds(), 'f', -1, 64),
				"--seed", strconv.FormatUint(seed, 10),
			}
		}),
	}}}
}

// Suspects implements bench.Diagnoser.
func (*Params) Suspects(string, record.Labels) bench.Suspects { return bench.SlowCompute() }

// Examine implements bench.Examiner.
func (*Params) Examine(a bench.Auditor, p bench.Ran) {
	bench.ExamineEvents(a, p, func(_, l bench.Event) float64 { return l.Seconds })
}

// ChecksData implements bench.DataChecker.
func (*Params) ChecksData() {}
