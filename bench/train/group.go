package train

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/torch"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// CheckAcross implements bench.AcrossChecker.
func (p *Params) CheckAcross(timeout manifests.Duration) error {
	if !slices.Contains(p.Phases, phaseSharded) {
		return bench.Invalid("phases", "only the phase sharded uses the network: add it, or move the entry to benchmarks")
	}
	return bench.FitsTimeout(p.Duration, timeout)
}

// PlanGroup implements bench.Collective.
func (p *Params) PlanGroup(nodes []bench.Node, _ manifests.Hardware, seed uint64) bench.Plan {
	processes, problems := p.Across(nodes, &p.fabric, func(host *record.Fingerprint) (record.Process, []bench.Problem) {
		return p.process(host, p.Phases, seed)
	})
	if processes == nil {
		return bench.Plan{Problems: problems}
	}
	title := "Model training on " + text.Count(len(nodes), "node")
	return bench.Plan{Steps: []record.Step{p.step(title, p.Phases, torch.MeetingSeconds(nodes), processes...)}, Problems: problems}
}

// ReadGroup implements bench.Collective.
func (p *Params) ReadGroup(nodes []bench.Node, step record.Step, outputs []bench.Output) bench.Reading {
	r, ranks := p.read(step, outputs)
	p.compareNodes(&r, nodes, ranks)
	torch.ReadNetwork(&r, step, outputs)
	return r
}
