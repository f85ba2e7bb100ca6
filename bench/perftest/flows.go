package perftest

import (
	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Flows plans and reads perftest between nodes, for a benchmark that starts the programs by itself.
type Flows struct{ *hostAcross }

// NewFlows has the default parameters between nodes.
func NewFlows() Flows {
	return Flows{Host().Across.New().(*hostAcross)} //nolint:forcetypeassert // its own default
}

// ReadClient reads what a one-way test's client printed on an adapter.
func (f Flows) ReadClient(test, adapter string, output bench.Output) (r bench.Reading) {
	process := record.Process{Devices: record.Devices{RDMA: []string{adapter}}, Labels: record.Labels{labelTest: test}}
	if !isLatency(test) {
		process.Labels[labelDirection] = oneWay
	}
	got, problems := f.readEnd(&r, process, output)
	if r.Problems = problems; got != nil {
		f.measure(&r, got.rows, test)
	}
	return r
}
