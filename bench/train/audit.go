package train

import (
	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/torch"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Suspects implements bench.Diagnoser.
func (*Params) Suspects(metric string, labels record.Labels) bench.Suspects {
	s := bench.Suspects{Area: bench.AreaCompute, Also: bench.SlowGPU, Topic: record.Say("model training")}
	if labels[labelPhase] == phaseSharded && metric != "rank_speed" {
		s.Area, s.Also = bench.AreaNVLink, s.Also|bench.AreaPCIe
	}
	return s
}

// Examine implements bench.Examiner. Read has held each rate to its steps and seconds.
func (*Params) Examine(a bench.Auditor, p bench.Ran) {
	torch.ExamineNPUs(a, p, "rate", "training")
	torch.Examine(a, p, func(gpu string, l line) float64 {
		if l.Event != "result" {
			return 0
		}
		bench.NoQuicker(a, p.Device(), float64(l.Steps), l.Seconds, l.StepSeconds.Min)
		if gpu != "" {
			bench.SecondClock(a, bench.GPUName(gpu), l.Seconds, float64(l.Steps)*l.ComputeSeconds.Min,
				record.Say("the GPU's clock"))
			a.Compute(gpu, claim(l.Model, l.TFLOPS))
		}
		// A sharded rank may rest while it waits for the others.
		if l.Phase == phaseSharded {
			return min(l.Seconds, float64(l.Steps)*l.ComputeSeconds.Min)
		}
		return l.Seconds
	})
}

// ExamineAcross implements bench.ClusterExaminer.
func (p *Params) ExamineAcross(a bench.ClusterAuditor, m record.Measurement) {
	switch node := a.Largest(); {
	case m.Metric != "rate" || len(p.DevicesIn(node.Host())) == 0 || p.OnCPU():
	case p.OnNPU():
		torch.UnderNPU(node, node.Host().NPUs[0].ID, "training", m.Value)
	default:
		node.Compute(node.Host().GPUs[0].PCI.Address, claim(m.Labels[labelModel], m.Value))
	}
}

func claim(model string, tflops float64) bench.ComputeClaim {
	return bench.ComputeClaim{Type: "bf16", What: "training of " + model, Rate: tflops, Slack: bench.Slack}
}
