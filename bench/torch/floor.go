package torch

import (
	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// OfGEMM is a share of the BF16 rate that gemm measured on a GPU in the same run, in TFLOPS.
// A GPU may be slow at both, so a share of its rated speed counts where that is higher.
func OfGEMM(in bench.Scene, gpu string, percent float64) bench.Level {
	// The share of its rated speed that a GPU held back by its power limit still reaches.
	const sustained = 0.6
	rated := in.Compute(gpu, "bf16", sustained*percent)
	measured := bench.Level{Reference: in.Product(gpu, "bf16"), Percent: percent, Basis: record.BasisSameRun}
	if measured.Value() > rated.Value() {
		return measured.UnsureIf(rated.Unsure || rated.Reference == 0)
	}
	return rated
}
