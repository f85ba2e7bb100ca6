package host

import (
	"cmp"
	"net/netip"
	"strconv"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Reach describes tcp, which runs between nodes only.
func Reach() bench.Definition {
	return bench.Definition{
		Name:     "tcp",
		Revision: 1,
		Summary:  "That nodes reach each other over TCP, with full-sized packets and the payload checked",
		New: func() bench.Benchmark {
			return &ReachParams{
				Schedule: bench.QuickRounds(), Duration: manifests.Duration(200 * time.Millisecond), FirstPort: 24515,
			}
		},
		ClusterOnly: true,
		Replayable:  &bench.Replayable{Typed: []string{"duration", "first_port"}, Words: []string{"rounds"}},
		Chinese:     chinese,
	}
}

// ReachParams are the parameters of tcp.
type ReachParams struct {
	bench.Schedule `yaml:",inline"`

	Duration  manifests.Duration `yaml:"duration"`
	FirstPort int                `yaml:"first_port"`
}

// portSpan is how many port numbers the pairs take in turn.
const portSpan = 1000

// Check implements bench.Benchmark.
func (p *ReachParams) Check() error {
	return cmp.Or(p.CheckRounds(), checkDuration(p.Duration),
		bench.InRange("first_port", p.FirstPort, 1024, 65536-portSpan))
}

// Metrics implements bench.Benchmark.
func (p *ReachParams) Metrics() []bench.Metric { return []bench.Metric{latency()} }

// Figures implements bench.Listed. It runs between addresses, which are on no rail.
func (p *ReachParams) Figures(bool) []bench.Figure {
	return []bench.Figure{{Metric: latency().Name, Labels: record.Labels{bench.LabelRail: ""}}}
}

// CheckAcross implements bench.AcrossChecker.
func (p *ReachParams) CheckAcross(timeout manifests.Duration) error {
	return bench.FitsTimeout(p.Duration, timeout)
}

// Needs implements bench.Benchmark.
func (p *ReachParams) Needs() bench.Needs { return new(TCPParams).Needs() }

// Plan implements bench.Benchmark.
func (p *ReachParams) Plan(*record.Fingerprint, uint64) bench.Plan {
	return bench.Cannot("Move it to the suite's cluster section.", "it needs two nodes")
}

// Ends implements bench.Pairwise.
func (p *ReachParams) Ends(node bench.Node) ([]bench.End, []bench.Problem) {
	if _, address := node.Host.Address(); !address.IsValid() {
		return nil, []bench.Problem{bench.NoAddress()}
	}
	return []bench.End{{Node: node}}, nil
}

// PairTests implements bench.Pairwise.
func (p *ReachParams) PairTests() []string { return []string{"reach"} }

// PlanPair implements bench.Pairwise.
func (p *ReachParams) PlanPair(client, server bench.End, _ string, slot int, seed uint64) bench.Plan {
	_, address := server.Node.Host.Address()
	port := p.FirstPort + slot%portSpan
	at := netip.AddrPortFrom(address.Addr(), uint16(port)).String() //nolint:gosec // Check bounds it
	listener, caller := process("reach", p.Duration, seed, "--listen",
		at), process("reach", p.Duration, seed, "--connect", at)
	listener.Name, listener.Node, listener.Network, listener.Listens = "server", server.Node.Name, true, port
	caller.Name, caller.Node, caller.Network = "client", client.Node.Name, true
	return plan("TCP to port "+strconv.Itoa(port), p.Duration.Seconds(), listener, caller)
}

// Read implements bench.Benchmark.
func (p *ReachParams) Read(step record.Step, outputs []bench.Output) bench.Reading {
	return p.ReadPair(step, outputs)
}

// ReadPair implements bench.Pairwise. The client checks all that comes back.
func (p *ReachParams) ReadPair(_ record.Step, outputs []bench.Output) bench.Reading {
	r, _ := readRows(outputs[1], p.Duration, row{
		name: "latency", what: "the round-trip test", unit: "bytes", measure: measureLatency,
	})
	for i := range r.Problems {
		r.Problems[i].Fix = "Check the nodes' addresses, routes, MTU and firewalls."
	}
	return r
}
