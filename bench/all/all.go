// Package all lists the benchmarks.
package all

import (
	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/custom"
	"github.com/gpu-acceptance/appliance/bench/gemm"
	"github.com/gpu-acceptance/appliance/bench/host"
)

// Benchmarks lists what a suite can use.
func Benchmarks() []bench.Definition {
	return []bench.Definition{
		gemm.Definition(),
		host.Memory(),
		host.GEMM(),
		host.TCP(),
		custom.Definition(),
	}
}
