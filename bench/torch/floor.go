package torch

import (
	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// sustained is the share of its rated speeds that a healthy GPU reaches in any case.
const sustained = 0.6

// OfGEMM is a share of the BF16 rate that gemm measured on a GPU in the same run, in TFLOPS.
func OfGEMM(in bench.Scene, gpu string, percent float64) bench.Level {
	return ofSameRun(in.Product(gpu, "bf16"), percent, record.BasisSameRun, in.Compute(gpu, "bf16", sustained*percent))
}

// OfHBM is a share of the rate that memory measured within a GPU in the same run, in GB/s.
func OfHBM(in bench.Scene, gpu string, percent float64) bench.Level {
	return ofSameRun(in.Bandwidth(gpu), percent, record.BasisSameRunMemory, in.Memory(gpu, sustained*percent))
}

// ofSameRun takes the rated level where that is higher, since a GPU may be slow in both tests.
func ofSameRun(measured, percent float64, basis record.Basis, rated bench.Level) bench.Level {
	level := bench.Level{Reference: measured, Percent: percent, Basis: basis}
	if level.Value() > rated.Value() {
		return level.UnsureIf(rated.Unsure || rated.Reference == 0)
	}
	return rated
}

// Label is the key that names one of its devices.
func (o *On) Label() string { return backendOf(o.Device).label }

// OfCompute is OfGEMM for the device that has this value of Label. No healthy figure of an NPU is known, so its level is unsure.
func (o *On) OfCompute(in bench.Scene, device string, percent float64) bench.Level {
	if o.OnNPU() {
		return in.NPUCompute(device, "bf16", sustained*percent).UnsureIf(true)
	}
	return OfGEMM(in, device, percent)
}

// OfMemory is the same for OfHBM.
func (o *On) OfMemory(in bench.Scene, device string, percent float64) bench.Level {
	if o.OnNPU() {
		return in.NPUMemory(device, sustained*percent).UnsureIf(true)
	}
	return OfHBM(in, device, percent)
}
