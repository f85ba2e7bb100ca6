// Package all lists the benchmarks.
package all

import (
	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/gemm"
)

// Benchmarks lists what a suite can use.
func Benchmarks() []bench.Definition {
	return []bench.Definition{
		gemm.Definition(),
	}
}
