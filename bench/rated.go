package bench

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Scene is what a figure's reference is worked out from.
type Scene struct {
	Host     *record.Fingerprint
	Hardware manifests.Hardware
	// Virtual is true in a guest, where the hypervisor makes up the PCI bus and the DIMM table.
	Virtual bool
	// Run is nil for a figure between nodes.
	Run Run
}

// Run is the rest of one server's run.
type Run interface {
	// Planned gives the step that a measurement comes from.
	Planned(m record.Measurement) record.Step
	// Measured lists the figures of all entries that use a benchmark.
	Measured(benchmark string) []record.Measurement
	// SMs gives the number of SMs that our programs found on a GPU, or 0.
	SMs(gpu string) int
}

// Rating is the most that the hardware could give, in a measurement's unit.
type Rating struct {
	Value  float64
	Source string
}

// Rater is a Benchmark with metrics that are Rated.
type Rater interface {
	// Rating gives that of one measurement of such a metric, or nil if it is not known.
	Rating(m record.Measurement, in Scene) *Rating
}

// Theoretical rates a kind of matrix product on a GPU, whose row may be nil.
func Theoretical(row *manifests.GPU, kind string) *Rating {
	if rate, known := row.Theoretical(kind); known {
		return &Rating{rate, row.Source}
	}
	return nil
}

// Product gives the best rate of a type that gemm measured on a GPU in the same run, or 0.
func (s Scene) Product(gpu, kind string) (rate float64) {
	if s.Run == nil {
		return 0
	}
	for _, m := range s.Run.Measured("gemm") {
		// A sweep may add up in FP16, which doubles the rate of some GPUs.
		if m.Metric == "sustained" && m.Labels[LabelGPU] == gpu && m.Labels["type"] == kind &&
			m.Labels["accumulator"] != "fp16" {
			rate = max(rate, m.Value)
		}
	}
	return rate
}

// Bandwidth gives the best rate in GB/s that memory measured within a GPU in the same run, or 0.
func (s Scene) Bandwidth(gpu string) (rate float64) {
	if s.Run == nil {
		return 0
	}
	for _, m := range s.Run.Measured("memory") {
		if m.Metric == "bandwidth" && m.Labels[LabelGPU] == gpu {
			rate = max(rate, m.Value)
		}
	}
	return rate
}
