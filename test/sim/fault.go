package sim

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
)

// Fault makes a server less than healthy. Any hook may be nil.
type Fault struct {
	// Host edits both fingerprints, and After then the closing one.
	Host, After func(*record.Fingerprint)
	// Log holds kernel messages from before the run, and LogDuring those from its course.
	Log, LogDuring []string
	// Scale multiplies a rate, or divides a latency.
	Scale func(Work) float64
	// Wrong plants a wrong result.
	Wrong func(Work) bool
	// Sensors edits a sample of the GPU at a PCI address, or of the NPU with an ID.
	Sensors func(step record.Step, gpu string, sample *record.Sample)
	// Output edits what a process printed, and how it ended.
	Output func(step record.Step, process record.Process, output *Output)
	// Attempts says, by a step's ID, how often it is tried, if there are retries.
	Attempts map[string]int
}

// The types that a fault shares with the simulated programs.
type (
	// Resource is a set of things that bound a figure.
	Resource = kit.Resource
	// Work is what one figure measures.
	Work = kit.Work
	// Output is what a process printed.
	Output = kit.Output
)

// The resources.
const (
	Compute    = kit.Compute
	HBM        = kit.HBM
	PCIe       = kit.PCIe
	NVLink     = kit.NVLink
	Adapter    = kit.Adapter
	Cable      = kit.Cable
	HostMemory = kit.HostMemory
	CPU        = kit.CPU
	Drive      = kit.Drive
)

// Adapters finds a host's adapters by name, or by the name of a port, for a fault to edit.
func Adapters(host *record.Fingerprint, names ...string) []*record.Adapter {
	return kit.Adapters(host, names...)
}

// Slow is a Scale for all rates that these resources of a GPU or port bound.
func Slow(part string, uses Resource, factor float64) func(Work) float64 {
	return func(w Work) float64 {
		if w.On(part, uses) && !w.Latency {
			return factor
		}
		return 1
	}
}
