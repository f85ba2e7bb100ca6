package train

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/torch"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

const (
	labelModel  = "model"
	labelLayers = "layers"
	labelPhase  = "phase"
)

// A figure of the phase alone names its device. One of the sharded phase is of all ranks, and names none.
func metric(name, unit string, tolerance bench.Tolerance) bench.Metric {
	return bench.Metric{
		Name: name, Unit: unit, Tolerance: tolerance,
		Labels: append(torch.DeviceLabels(), labelModel, labelLayers, labelPhase),
	}
}

func (p *Params) rate() bench.Metric {
	m := p.SpeedOfAll(metric("rate", manifests.TFLOPS, bench.RateWithin(5, 8)), p.rateFloor)
	m.Rated = record.BasisSameRun
	return m
}

func (p *Params) tokens() bench.Metric {
	m := metric("tokens", "tokens/s", p.rate().Tolerance)
	m.Informational = "it is rate in another unit"
	return m
}

func share() bench.Metric {
	m := metric("rate_share", manifests.Percent, bench.Advisory(bench.Higher, 10, 0))
	m.Informational = "it is rate in another unit"
	return m
}

func spread() bench.Metric {
	m := metric("step_spread", manifests.Percent, bench.Advisory(bench.Lower, 100, 5))
	m.Informational = "a step that stalls lowers rate, which has a floor"
	return m
}

func (p *Params) scaling() bench.Metric {
	return p.SpeedOfAll(metric("scaling", manifests.Percent, bench.RateWithin(8, 10)), p.scalingFloor)
}

func (p *Params) rankSpeed() bench.Metric {
	m := p.SpeedOfAll(metric("rank_speed", manifests.Percent, bench.RateWithin(10, 15)), rankFloor)
	m.Labels = append(m.Labels, bench.LabelNode)
	return m
}

// Metrics implements bench.Benchmark.
func (p *Params) Metrics() []bench.Metric {
	return []bench.Metric{p.rate(), p.tokens(), share(), spread(), p.scaling(), p.rankSpeed()}
}

// LabelValues implements bench.Labelled.
func (p *Params) LabelValues() map[string][]string {
	return map[string][]string{labelModel: p.models(), labelPhase: {phaseAlone, phaseSharded}}
}

// devicesOf gives the device that a figure names, or else all that took part.
func (p *Params) devicesOf(m record.Measurement, in bench.Scene) (names []string) {
	if name := m.Labels[p.Label()]; name != "" {
		return []string{name}
	}
	for _, d := range p.DevicesIn(in.Host) {
		names = append(names, d.Labels[p.Label()])
	}
	return names
}

// Rating implements bench.Rater. Ranks that train together go at the pace of the slowest.
func (p *Params) Rating(m record.Measurement, in bench.Scene) *bench.Rating {
	var rates []float64
	for _, gpu := range p.devicesOf(m, in) {
		rates = append(rates, in.Product(gpu, "bf16"))
	}
	if p.OnCPU() || len(rates) == 0 {
		return nil
	}
	return torch.RatingOf(slices.Min(rates), "gemm bf16")
}

// Relate implements bench.Relater.
func (p *Params) Relate(measurements []record.Measurement, in bench.Scene) (r bench.Reading) {
	for _, m := range measurements {
		if m.Metric != "rate" {
			continue
		}
		if gemm := p.Rating(m, in); gemm != nil {
			r.Measure(share(), 100*m.Value/gemm.Value, m.Labels)
		}
	}
	return r
}
