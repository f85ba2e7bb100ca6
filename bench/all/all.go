// Package all lists the benchmarks.
package all

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/collectivesoak"
	"github.com/gpu-acceptance/appliance/bench/congestion"
	"github.com/gpu-acceptance/appliance/bench/custom"
	"github.com/gpu-acceptance/appliance/bench/dcgm"
	"github.com/gpu-acceptance/appliance/bench/disk"
	"github.com/gpu-acceptance/appliance/bench/dmi"
	"github.com/gpu-acceptance/appliance/bench/dram"
	"github.com/gpu-acceptance/appliance/bench/gemm"
	"github.com/gpu-acceptance/appliance/bench/gpuburn"
	"github.com/gpu-acceptance/appliance/bench/hccl"
	"github.com/gpu-acceptance/appliance/bench/host"
	"github.com/gpu-acceptance/appliance/bench/hpl"
	"github.com/gpu-acceptance/appliance/bench/infer"
	"github.com/gpu-acceptance/appliance/bench/layers"
	"github.com/gpu-acceptance/appliance/bench/linpack"
	"github.com/gpu-acceptance/appliance/bench/memory"
	"github.com/gpu-acceptance/appliance/bench/nccl"
	"github.com/gpu-acceptance/appliance/bench/nvbandwidth"
	"github.com/gpu-acceptance/appliance/bench/perftest"
	"github.com/gpu-acceptance/appliance/bench/sm"
	"github.com/gpu-acceptance/appliance/bench/soak"
	"github.com/gpu-acceptance/appliance/bench/train"
)

// List has one line for each benchmark.
func List() []bench.Definition {
	return []bench.Definition{
		gemm.Definition(),
		sm.Definition(),
		memory.Definition(),
		soak.Definition(),
		linpack.Definition(),
		nvbandwidth.Definition(),
		nccl.Definition(),
		hpl.CUDA(),
		hpl.CPU(),
		dcgm.Definition(),
		gpuburn.Definition(),
		host.Memory(),
		dram.Definition(),
		host.GEMM(),
		host.TCP(),
		disk.Definition(),
		host.Reach(),
		perftest.Leaves(),
		perftest.Host(),
		perftest.CUDA(),
		perftest.Ascend(),
		congestion.Definition(),
		dmi.Definition(),
		hccl.Definition(),
		train.Definition(),
		infer.Definition(),
		layers.Definition(),
		collectivesoak.Definition(),
		custom.Definition(),
	}
}

// Benchmarks lists what a suite can use on one node.
func Benchmarks() []bench.Definition {
	return slices.DeleteFunc(List(), func(d bench.Definition) bool { return d.ClusterOnly })
}

// Cluster lists what a suite's cluster section can use, with the collectives of one node last.
func Cluster() []bench.Definition {
	var own, collectives []bench.Definition
	for _, definition := range List() {
		_, collective := definition.New().(bench.Collective)
		switch {
		case definition.ClusterOnly:
			own = append(own, definition)
		case definition.Across != nil:
			own = append(own, *definition.Across)
		case collective:
			collectives = append(collectives, definition)
		}
	}
	return append(own, collectives...)
}

// Tools lists the programs whose logs `appliance parse` reads.
func Tools() []bench.Tool {
	var tools []bench.Tool
	for _, definition := range List() {
		if definition.Tool != nil {
			tools = append(tools, *definition.Tool)
		}
	}
	return tools
}
