package gemm

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Derive implements bench.Deriver. It holds each GPU's rates beside its row of the hardware table.
func (p *Params) Derive(step record.Step, setting bench.Setting, r *bench.Reading) {
	for _, process := range step.Processes {
		gpu := process.Labels[bench.LabelGPU]
		row := setting.Hardware.GPUAt(setting.Host, gpu)
		var own []record.Measurement
		for _, m := range r.Measurements {
			if m.Labels[bench.LabelGPU] == gpu {
				own = append(own, m)
			}
		}
		if row == nil {
			// The earliest version of the program printed no clocks, and its bundles carry no hardware rows.
			if slices.ContainsFunc(own, func(m record.Measurement) bool { return m.Unit == manifests.MHz }) {
				r.NoReference(setting.Host, process.Labels)
			}
			continue
		}
		addShares(r, p.sustained(), row, own)
		addShares(r, p.peak(), row, own)
		for _, kind := range p.types() {
			labels := process.Labels.With(record.Labels{labelType: kind})
			_, rated := row.Rates[kind]
			measured := slices.ContainsFunc(own, func(m record.Measurement) bool { return m.Labels[labelType] == kind })
			if measured && !rated {
				r.NoReference(setting.Host, labels)
			} else if rated && !measured && !reported(r, labels) {
				r.AddFix(record.Incomplete, labels,
					"Check that the driver and the image's cuBLASLt are new enough for this GPU.",
					"the hardware table says that the %s has %s, and it was not measured", row.Model, kind)
			}
		}
	}
}

// reported says whether the GPU, or this type on it, already keeps the step from passing.
func reported(r *bench.Reading, labels record.Labels) bool {
	return slices.ContainsFunc(r.Problems, func(p bench.Problem) bool {
		kind := p.Labels[labelType]
		return p.Status.Verdict() != record.VerdictPass &&
			p.Labels[bench.LabelGPU] == labels[bench.LabelGPU] && (kind == "" || kind == labels[labelType])
	})
}

func addShares(r *bench.Reading, f figures, row *manifests.GPU, measurements []record.Measurement) {
	clocks := map[string]float64{}
	for _, m := range measurements {
		if m.Metric == f.clock.Name {
			clocks[m.Labels.String()] = m.Value
		}
	}
	for _, m := range measurements {
		if m.Metric != f.rate.Name {
			continue
		}
		kind := rateKind(row, m.Labels)
		theoretical, known := row.Theoretical(kind)
		if !known {
			continue
		}
		r.Measure(f.share, m.Value/theoretical*100, m.Labels)
		if mhz, ok := clocks[m.Labels.String()]; ok {
			theoretical, _ = row.TheoreticalAt(kind, mhz)
			r.Measure(f.shareAtClock, m.Value/theoretical*100, m.Labels)
		}
	}
}

func rateKind(row *manifests.GPU, labels record.Labels) string {
	if _, differs := row.Theoretical(manifests.FP16Accumulate); differs && labels[labelAccumulator] == "fp16" {
		return manifests.FP16Accumulate
	}
	return labels[labelType]
}

// Rating implements bench.Rater.
func (p *Params) Rating(m record.Measurement, in bench.Scene) *bench.Rating {
	row := in.Hardware.GPUAt(in.Host, m.Labels[bench.LabelGPU])
	return bench.Theoretical(row, rateKind(row, m.Labels))
}
