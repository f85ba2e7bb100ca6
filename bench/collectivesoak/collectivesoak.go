// Package collectivesoak plans and reads the soak of native/workloads, in which all GPUs of a group
// multiply matrices and run all-reduce at the same time.
package collectivesoak

import (
	"cmp"
	_ "embed"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/torch"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

//go:embed zh.json
var chinese string

// Definition describes the benchmark, which runs between nodes only.
func Definition() bench.Definition {
	return bench.Definition{
		Name:       "collective-soak",
		Revision:   1,
		BoundSince: 1,
		Summary:    "Runs all-reduce between nodes while every GPU multiplies matrices, and checks both",
		New: func() bench.Benchmark {
			return &Params{On: torch.OnGPUs(), Duration: manifests.Duration(30 * time.Second)}
		},
		Image:       torch.Image(),
		ClusterOnly: true,
		Replayable:  &bench.Replayable{Typed: []string{"ranks", "duration"}, Words: []string{"device"}},
		Chinese:     chinese,
	}
}

// Params are the benchmark's parameters.
type Params struct {
	torch.On `yaml:",inline"`
	Duration manifests.Duration `yaml:"duration"`

	fabric torch.Fabric
}

// Check implements bench.Benchmark.
func (p *Params) Check() error {
	if err := p.CheckDevice(); err != nil {
		return err
	}
	if p.OnNPU() {
		return bench.Invalid("device", "it does not run on NPUs: use train, which also works while it sends")
	}
	return bench.InRange("duration", p.Duration, manifests.Duration(100*time.Millisecond), manifests.Duration(time.Hour))
}

// CheckAcross implements bench.AcrossChecker.
func (p *Params) CheckAcross(timeout manifests.Duration) error {
	return bench.FitsTimeout(p.Duration, timeout)
}

// SetOrder implements bench.OrderAware.
func (p *Params) SetOrder(order *manifests.Expect) { p.fabric.SetOrder(order) }

// Plan implements bench.Benchmark.
func (*Params) Plan(*record.Fingerprint, uint64) bench.Plan {
	return bench.Cannot("Move it to the suite's cluster section.", "it needs %d nodes", 2)
}

// PlanGroup implements bench.Collective.
func (p *Params) PlanGroup(nodes []bench.Node, _ manifests.Hardware, seed uint64) bench.Plan {
	processes, problems := p.Across(nodes, &p.fabric, func(host *record.Fingerprint) (record.Process, []bench.Problem) {
		process, problems := p.Together(host, seed, "soak", "--seconds", torch.Seconds(p.Duration))
		// As in nccl-tests, only a ring's bus bandwidth is the rate of the network.
		process.Env = map[string]string{"NCCL_IB_DISABLE": "1", "NCCL_ALGO": "Ring"}
		return process, problems
	})
	if processes == nil {
		return bench.Plan{Problems: problems}
	}
	// Over Ethernet one sum may take a minute, and there are at least three.
	const slack = 600
	expect := bench.Round(torch.StartSeconds + torch.MeetingSeconds(nodes) + p.Duration.Seconds())
	return bench.Plan{Problems: problems, Steps: []record.Step{{
		Title: "Collectives under a soak on " + text.Count(len(nodes), "node"), Processes: processes,
		ExpectSeconds: expect, DeadlineSeconds: 3*expect + slack,
	}}}
}

// Stretched implements bench.Stretcher.
func (p *Params) Stretched(length time.Duration, _ []record.Measurement) bench.Collective {
	long := *p
	long.Duration = manifests.Duration(length)
	long.fabric.Quieten()
	return &long
}

// The two loads share the SMs and the memory, and both pause while a sum is checked. So each has a third of its usual floor.
const gemmPercent, shareOfLinks = 15, 1.0 / 3

func (p *Params) rate() bench.Metric {
	m := bench.Metric{Name: "rate", Unit: manifests.TFLOPS, Labels: []string{bench.LabelNode}, Tolerance: bench.RateWithin(10, 15)}
	return p.SpeedOfAll(m, func(_ record.Measurement, in bench.Scene) (level bench.Level) {
		for i, gpu := range in.Host.GPUs {
			if own := torch.OfGEMM(in, gpu.PCI.Address, gemmPercent); i == 0 || own.Value() < level.Value() {
				level = own
			}
		}
		return level
	})
}

func (p *Params) busbw() bench.Metric {
	m := bench.Metric{Name: "busbw", Unit: manifests.GBps, Tolerance: bench.RateWithin(15, 20)}
	return p.SpeedOfAll(m, func(_ record.Measurement, in bench.Scene) bench.Level {
		level := p.fabric.BetweenNodes(in)
		if within := p.fabric.WithinNode(in); len(in.Host.GPUs) > 1 && within.Value() < level.Value() {
			level = within
		}
		level.Percent = bench.ToDigits(level.Percent*shareOfLinks, 2)
		return level
	})
}

// Metrics implements bench.Benchmark.
func (p *Params) Metrics() []bench.Metric { return []bench.Metric{p.rate(), p.busbw()} }

// ExamineAcross implements bench.ClusterExaminer.
func (p *Params) ExamineAcross(a bench.ClusterAuditor, m record.Measurement) {
	// Each node multiplies at its own pace, so only its own GPUs bound its rate.
	switch node, wires := cmp.Or(a.On(m.Labels[bench.LabelNode]), a.Largest()), a.Wires(); {
	case p.OnCPU() || len(node.Host().GPUs) == 0:
	case m.Metric == p.rate().Name:
		node.Compute(node.Host().GPUs[0].PCI.Address,
			bench.ComputeClaim{Type: "bf16", What: "the soak", Rate: m.Value, Slack: bench.Slack})
	case wires.Value == 0:
		bench.NoCeilingAcross(a, m)
	default:
		node.Under("", m.Metric, m.Value, wires.Times(2, ", twice over"))
	}
}
