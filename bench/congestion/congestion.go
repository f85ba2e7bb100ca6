// Package congestion measures latency and bandwidth between some nodes while the others flood the fabric,
// against the same when it is quiet. The method is that of GPCNeT (Chunduri and others, SC19).
package congestion

import (
	"cmp"
	_ "embed"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/perftest"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

//go:embed zh.json
var chinese string

// Definition describes the benchmark, which runs between nodes only.
func Definition() bench.Definition {
	return bench.Definition{
		Name:     "congestion",
		Revision: 1,
		Summary:  "Latency and bandwidth between some nodes while the others flood the fabric, against the quiet fabric",
		New: func() bench.Benchmark {
			return &Params{
				Network: overRDMA, Duration: manifests.Duration(2 * time.Second), FirstPort: 25515,
				Size: 128 << 10, Iterations: 20_000,
			}
		},
		ClusterOnly: true,
		Replayable: &bench.Replayable{
			Typed: []string{"duration", "first_port", "size", "iterations", "skip_uncabled", "gid_index", "traffic_class"},
			Words: []string{"network"}, Patterns: []string{"ports", "except"},
		},
		Chinese: chinese,
	}
}

// The networks.
const (
	overRDMA = "rdma"
	overTCP  = "tcp"
)

// Params are the parameters of congestion.
type Params struct {
	Network   string             `yaml:"network"`
	Duration  manifests.Duration `yaml:"duration"`
	FirstPort int                `yaml:"first_port"`

	// These are perftest's, and hold for RDMA only.
	Size         manifests.Size `yaml:"size"`
	Iterations   int            `yaml:"iterations"`
	Ports        []string       `yaml:"ports,omitempty"`
	Except       []string       `yaml:"except,omitempty"`
	SkipUncabled bool           `yaml:"skip_uncabled,omitempty"`
	GIDIndex     *int           `yaml:"gid_index,omitempty"`
	TrafficClass *int           `yaml:"traffic_class,omitempty"`

	order *manifests.Expect
}

func (p *Params) flows() perftest.Flows {
	f := perftest.NewFlows()
	f.Duration, f.FirstPort, f.Size, f.LatencySize, f.Iterations = p.Duration, p.FirstPort, p.Size, 8, p.Iterations
	f.Ports, f.Except, f.SkipUncabled = p.Ports, p.Except, p.SkipUncabled
	f.GIDIndex, f.TrafficClass = p.GIDIndex, p.TrafficClass
	if p.order != nil {
		f.SetOrder(p.order)
	}
	return f
}

// Check implements bench.Benchmark.
func (p *Params) Check() error {
	err := cmp.Or(bench.OneOf("network", &p.Network, overRDMA, overTCP),
		bench.InRange("duration", p.Duration, manifests.Duration(time.Second), manifests.Duration(time.Minute)),
		bench.InRange("size", p.Size, 1<<10, 1<<20), p.flows().Check())
	choosesPorts := p.Ports != nil || p.Except != nil || p.SkipUncabled || p.GIDIndex != nil || p.TrafficClass != nil
	if err == nil && p.Network == overTCP && choosesPorts {
		return bench.Invalid("network", "TCP runs between the nodes' addresses: remove the keys that set up RDMA ports")
	}
	return err
}

// SetOrder implements bench.OrderAware.
func (p *Params) SetOrder(order *manifests.Expect) { p.order = order }

// LeastNodes implements bench.FabricWide. Two nodes measure, and two flood.
func (*Params) LeastNodes() int { return 4 }

// CheckAcross implements bench.AcrossChecker.
func (p *Params) CheckAcross(timeout manifests.Duration) error {
	if needs := p.seconds(); timeout > 0 && timeout.Seconds() <= needs {
		return bench.Invalid("duration", "the test takes %g s, so the timeout of %s would stop it: raise that", needs, timeout)
	}
	return p.flows().CheckAcross(0)
}

// seconds is how long the phases take on a healthy fabric.
func (p *Params) seconds() float64 {
	if p.Network == overTCP {
		return 4*p.Duration.Seconds() + 2
	}
	return 2*p.Duration.Seconds() + 8
}

// The label that tells the phases apart, and its values.
const (
	labelLoad = "load"
	quiet     = "quiet"
	loaded    = "loaded"
)

const (
	byDesign = "the fabric's design decides it: a healthy fabric may be oversubscribed, or have no congestion control"
	ofMethod = "it shows how hard the fabric was loaded"
)

// The figures of a probe, in the order of their metrics.
const (
	meanLatency = iota
	tailLatency
	bandwidth
	figureCount
)

// figures are the metrics that a probe measures in both phases.
func figures() [figureCount]bench.Metric {
	metric := func(name, unit string, tolerance bench.Tolerance) bench.Metric {
		return bench.Metric{
			Name: name, Unit: unit, Labels: []string{bench.LabelRail, labelLoad},
			Informational: byDesign, Tolerance: tolerance,
		}
	}
	// Routes are hashed, so two runs do not meet the same queues.
	return [...]bench.Metric{
		meanLatency: metric("latency", manifests.Microseconds, bench.TimeWithin(100)),
		tailLatency: metric("latency_p99", manifests.Microseconds, bench.Advisory(bench.Lower, 200, 0)),
		bandwidth:   metric("bandwidth", manifests.Gbps, bench.RateWithin(50, 50)),
	}
}

// factor says how many times worse a figure is under load.
func factor(of bench.Metric) bench.Metric {
	tolerance := bench.TimeWithin(100)
	if of.Tolerance.Advisory {
		tolerance = of.Tolerance
	}
	return bench.Metric{
		Name: of.Name + "_factor", Labels: []string{bench.LabelRail}, Informational: byDesign, Tolerance: tolerance,
	}
}

func floodRate() bench.Metric {
	return bench.Metric{
		Name: "flood_rate", Unit: manifests.Gbps, Labels: []string{bench.LabelRail},
		Informational: ofMethod, Tolerance: bench.Advisory(bench.Neither, 50, 0),
	}
}

// Metrics implements bench.Benchmark.
func (*Params) Metrics() (all []bench.Metric) {
	for _, metric := range figures() {
		all = append(all, metric, factor(metric))
	}
	return append(all, floodRate())
}

// LabelValues implements bench.Labelled.
func (*Params) LabelValues() map[string][]string {
	return map[string][]string{labelLoad: {quiet, loaded}}
}

// Figures implements bench.Listed. TCP runs between addresses, which are on no rail.
func (p *Params) Figures(bool) (all []bench.Figure) {
	for _, metric := range p.Metrics() {
		figure := bench.Figure{Metric: metric.Name}
		if p.Network == overTCP {
			figure.Labels = record.Labels{bench.LabelRail: ""}
		}
		all = append(all, figure)
	}
	return all
}

// Needs implements bench.Benchmark.
func (p *Params) Needs() bench.Needs {
	if p.Network == overTCP {
		return bench.Needs{Image: "host", Programs: []string{"appliance"}}
	}
	return bench.Needs{Image: "perftest", Programs: []string{"ib_write_bw", "ib_write_lat"}}
}

// Plan implements bench.Benchmark.
func (p *Params) Plan(*record.Fingerprint, uint64) bench.Plan {
	return bench.Cannot("Move it to the suite's cluster section.", "it needs %d nodes", p.LeastNodes())
}

// Read implements bench.Benchmark.
func (p *Params) Read(step record.Step, outputs []bench.Output) bench.Reading {
	return p.ReadGroup(nil, step, outputs)
}

// ExamineAcross implements bench.ClusterExaminer.
func (p *Params) ExamineAcross(a bench.ClusterAuditor, m record.Measurement) {
	switch wires := a.Wires(); {
	case m.Unit != manifests.Gbps:
	case p.Network == overTCP || wires.Value == 0:
		bench.NoCeilingAcross(a, m)
	default:
		a.Largest().Under("rail "+m.Labels[bench.LabelRail], m.Metric, m.Value/8, wires)
	}
}

func mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}
