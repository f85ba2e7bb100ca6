package host

import (
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/binding"
	"github.com/gpu-acceptance/appliance/manifests"
)

// messageBytes is the size of each message whose round trip is timed.
const messageBytes = 64

// TCP describes host-tcp.
func TCP() bench.Definition {
	return bench.Definition{
		Name:       "host-tcp",
		Revision:   2,
		BoundSince: 2,
		Summary:    "Throughput and round-trip time of one TCP connection on loopback, with the payload checked",
		New:        func() bench.Benchmark { return &TCPParams{Duration: manifests.Duration(1500 * time.Millisecond)} },
		Replayable: &bench.Replayable{Typed: []string{"duration"}},
		Chinese:    chinese,
	}
}

// TCPParams are the parameters of host-tcp.
type TCPParams struct {
	// Duration holds for each of the two tests.
	Duration manifests.Duration `yaml:"duration"`
}

// Check implements bench.Benchmark.
func (p *TCPParams) Check() error { return checkDuration(p.Duration) }

const setByKernel = "the kernel and its settings decide it, so it tests only that the data arrives"

func throughput() bench.Metric {
	return bench.Metric{
		Name: "throughput", Unit: manifests.Gbps,
		Informational: setByKernel,
		Tolerance:     bench.RateWithin(50, 50),
	}
}

func latency() bench.Metric {
	return bench.Metric{
		Name: "latency", Unit: manifests.Microseconds,
		Informational: setByKernel,
		Tolerance:     bench.TimeWithin(100),
	}
}

// Metrics implements bench.Benchmark.
func (p *TCPParams) Metrics() []bench.Metric { return []bench.Metric{throughput(), latency()} }

// Needs implements bench.Benchmark.
func (p *TCPParams) Needs() bench.Needs {
	return bench.Needs{Image: "host", Programs: []string{"appliance"}}
}

// Plan implements bench.Benchmark.
func (p *TCPParams) Plan(host *record.Fingerprint, seed uint64) bench.Plan {
	processes := []record.Process{process("tcp", p.Duration, seed)}
	binding.Identify(host, processes)
	return plan("Host TCP loopback", 2*p.Duration.Seconds(), processes...)
}

// Read implements bench.Benchmark.
func (p *TCPParams) Read(step record.Step, outputs []bench.Output) bench.Reading {
	return bench.ReadEach(step, outputs, func(_ record.Process, output bench.Output) bench.Reading {
		r, _ := readRows(output, p.Duration,
			row{name: "throughput", what: "the stream", unit: "bytes", measure: measureThroughput},
			row{name: "latency", what: "the round-trip test", unit: "bytes", measure: measureLatency},
		)
		return r
	})
}

func measureThroughput(r *bench.Reading, _, l line) {
	if l.Checked != l.Bytes {
		r.Add(record.Incomplete, nil, "the stream was not checked in full")
		return
	}
	r.Measure(throughput(), 8*float64(l.Bytes)/l.Seconds/1e9, nil)
}

func measureLatency(r *bench.Reading, _, l line) {
	if l.RoundTrips < 1 || l.Checked/messageBytes != l.RoundTrips {
		r.Add(record.Incomplete, nil, "the replies were not checked in full")
		return
	}
	r.Measure(latency(), l.Seconds/float64(l.RoundTrips)*1e6, nil)
}
