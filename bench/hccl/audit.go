package hccl

import (
	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Suspects implements bench.Diagnoser.
func (*Params) Suspects(metric string, labels record.Labels) bench.Suspects {
	return bench.Suspects{
		Area: bench.AreaNVLink, Also: bench.SlowGPU, Topic: record.Say("HCCL %s", labels[bench.LabelCollective]),
	}.InCollective(metric)
}

// Examine implements bench.Examiner.
func (*Params) Examine(a bench.Auditor, p bench.Ran) {
	a.RememberTable(p)
	worked := 0.0
	for _, m := range a.Measured("time") {
		worked += m.Value / 1e6 * p.Flag("-n")
	}
	a.Fits(p, worked)
	for _, m := range a.Measured("busbw") {
		underLinks(a, p.Device(), m)
	}
}

// ExamineAcross implements bench.ClusterExaminer.
func (*Params) ExamineAcross(a bench.ClusterAuditor, m record.Measurement) {
	if m.Metric == "busbw" {
		underLinks(a.Largest(), "", m)
	}
}

// underLinks holds a rate to one NPU's links, both ways added up. That leaves room for
// its port, for the path between the dies of a module, and for a row that no datasheet confirms.
func underLinks(a bench.Auditor, device string, m record.Measurement) {
	var row *manifests.NPU
	if npus := a.Host().NPUs; len(npus) > 0 {
		row = a.Table().NPU(npus[0])
	}
	if row == nil || row.LinkGBps == nil {
		a.Unchecked("the rates of %s have no known ceiling", name)
		return
	}
	a.Under(device, m.Labels[bench.LabelCollective]+" busbw at "+m.Labels[bench.LabelSize]+" bytes", m.Value,
		bench.Ceiling{Value: *row.LinkGBps, Unit: manifests.GBps, Of: "the " + row.Model + "'s links"})
}
