package infer

import (
	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/torch"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

const (
	labelBatch  = "batch"
	labelLayers = "layers"

	metricWeights = "weights"
	metricPrefill = "prefill"

	// With fewer layers, the host's wait for each token may set the pace.
	leastLayers = 8
)

func metric(name, unit string, tolerance bench.Tolerance, informational string) bench.Metric {
	return bench.Metric{
		Name: name, Unit: unit, Tolerance: tolerance, Informational: informational,
		Labels: append(torch.DeviceLabels(), labelBatch, labelLayers),
	}
}

// rate has a floor in percent of a rate of the same run: one for a batch of 1, and one for many.
func (p *Params) rate(name, unit string, of func(bench.Scene, string, float64) bench.Level, one, many float64) bench.Metric {
	return p.Speed(metric(name, unit, bench.RateWithin(5, 8), ""), func(m record.Measurement, in bench.Scene) bench.Level {
		percent := many
		if m.Labels[labelBatch] == "1" {
			percent = one
		}
		return of(in, m.Labels[p.Label()], percent).UnsureIf(p.Work().Layers < leastLayers)
	})
}

// A large batch also reads a large cache, which this rate leaves out.
func (p *Params) weights() bench.Metric {
	m := p.rate(metricWeights, manifests.GBps, p.OfMemory, 35, 25)
	if p.OnNPU() {
		m = metric(m.Name, m.Unit, bench.Advisory(bench.Higher, 25, 0), "without graphs, the host sets the pace of an NPU's decoding")
	}
	m.Rated = record.BasisSameRunMemory
	return m
}

// One prompt is too little to fill a large GPU.
func (p *Params) prefill() bench.Metric {
	m := p.rate(metricPrefill, manifests.TFLOPS, p.OfCompute, 30, 40)
	m.Rated = record.BasisSameRun
	return m
}

func (p *Params) tokens() bench.Metric {
	return metric("tokens", "tokens/s", p.weights().Tolerance, "it is weights in another unit")
}

func share() bench.Metric {
	return metric("weights_share", manifests.Percent, bench.Advisory(bench.Higher, 10, 0), "it is weights in another unit")
}

func latency(name, informational string) bench.Metric {
	return metric(name, manifests.Microseconds, bench.Advisory(bench.Lower, 15, 0), informational)
}

func firstToken() bench.Metric {
	return latency("first_token", "a late first token lowers prefill, which has a floor")
}

func betweenTokens() bench.Metric {
	return latency("between_tokens", "a late token lowers weights, which has a floor")
}

func betweenTokensP95() bench.Metric {
	return latency("between_tokens_p95", betweenTokens().Informational)
}

// MeasuresNPUCompute implements bench.NPUCompute.
func (p *Params) MeasuresNPUCompute() bool { return p.OnNPU() }

// Metrics implements bench.Benchmark.
func (p *Params) Metrics() []bench.Metric {
	return []bench.Metric{p.weights(), p.tokens(), share(), betweenTokens(), betweenTokensP95(), p.prefill(), firstToken()}
}

// LabelValues implements bench.Labelled.
func (*Params) LabelValues() map[string][]string { return map[string][]string{labelBatch: {"1", "32"}} }

// Rating implements bench.Rater.
func (*Params) Rating(m record.Measurement, in bench.Scene) *bench.Rating {
	if m.Metric == metricPrefill {
		return torch.RatingOf(in.Product(m.Labels[bench.LabelGPU], "bf16"), "gemm bf16")
	}
	return torch.RatingOf(in.Bandwidth(m.Labels[bench.LabelGPU]), "memory bandwidth")
}

// Relate implements bench.Relater.
func (p *Params) Relate(measurements []record.Measurement, in bench.Scene) (r bench.Reading) {
	for _, m := range measurements {
		if memory := p.Rating(m, in); m.Metric == metricWeights && memory != nil {
			r.Measure(share(), 100*m.Value/memory.Value, m.Labels)
		}
	}
	return r
}

// Suspects implements bench.Diagnoser.
func (*Params) Suspects(metric string, _ record.Labels) bench.Suspects {
	s := bench.Suspects{Area: bench.AreaMemory, Also: bench.SlowGPU | bench.AreaCompute, Topic: record.Say("model serving")}
	if metric == metricPrefill || metric == firstToken().Name {
		s.Area, s.Also = bench.AreaCompute, bench.SlowGPU|bench.AreaMemory
	}
	return s
}
