// Package hccl plans and reads Huawei's hccl_test: collectives over a sweep of sizes,
// with one MPI rank on each Ascend NPU.
package hccl

import (
	"cmp"
	_ "embed"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/manifests"
)

const (
	name = "hccl-tests"
	// suffix follows a collective's name in that of its program.
	suffix = "_test"
	// leastSize loses under half of itself when the tool shares it among the ranks of any cluster.
	leastSize = 64 << 10
	warmup    = 5
)

//go:embed zh.json
var chinese string

func collectives() []string {
	return []string{"all_reduce", "all_gather", "reduce_scatter", "broadcast", "alltoall"}
}

func defaults() *Params {
	return &Params{Collectives: collectives(), MinSize: 1 << 20, MaxSize: 1 << 30, Iterations: 20}
}

// Definition describes the benchmark.
func Definition() bench.Definition {
	const cann = "/usr/local/Ascend/ascend-toolkit"
	return bench.Definition{
		Name:     name,
		Revision: 1,
		Summary:  "HCCL collectives across all Ascend NPUs under MPI, over a sweep of sizes, with their data checked",
		New:      func() bench.Benchmark { return defaults() },
		Tool:     &bench.Tool{Name: name, Parse: readLog},
		Image: &bench.Image{
			Name: name, Purpose: "HCCL collectives under MPI", Architectures: bench.BothArchitectures(),
			Programs: defaults().Needs().Programs, With: bench.MPIFiles(cann),
			Path: []string{
				cann + "/latest/tools/hccl_test/bin", "/usr/local/Ascend/cann/tools/hccl_test/bin",
				"/usr/local/openmpi/bin",
			},
		},
		Replayable: &bench.Replayable{
			Typed: []string{"min_size", "max_size", "iterations"}, Words: []string{"collectives"},
		},
		Chinese: chinese,
	}
}

// Params are the benchmark's parameters. The sizes double from MinSize to MaxSize.
type Params struct {
	Collectives []string       `yaml:"collectives"`
	MinSize     manifests.Size `yaml:"min_size"`
	MaxSize     manifests.Size `yaml:"max_size"`
	Iterations  int            `yaml:"iterations"`
}

// Check implements bench.Benchmark.
func (p *Params) Check() error {
	if err := cmp.Or(
		bench.SomeOf("collectives", p.Collectives, collectives()...),
		bench.InRange("min_size", p.MinSize, leastSize, 8<<30),
		bench.InRange("max_size", p.MaxSize, p.MinSize, 8<<30),
		bench.InRange("iterations", p.Iterations, 1, 100000),
	); err != nil {
		return err
	}
	if sizes := p.sizes(); sizes[len(sizes)-1] != int64(p.MaxSize) {
		return bench.Invalid("max_size", "sizes that double from %s never reach %s: change one of the two",
			p.MinSize, p.MaxSize)
	}
	return nil
}

func (p *Params) sizes() (sizes []int64) {
	for size := int64(p.MinSize); size <= int64(p.MaxSize); size *= 2 {
		sizes = append(sizes, size)
	}
	return sizes
}

// Needs implements bench.Benchmark.
func (p *Params) Needs() bench.Needs {
	programs := []string{"mpirun", "bash"}
	for _, collective := range p.Collectives {
		programs = append(programs, collective+suffix)
	}
	return bench.Needs{Image: name, Programs: programs}
}

// Metrics implements bench.Benchmark.
func (*Params) Metrics() []bench.Metric {
	return []bench.Metric{busBandwidth(), ownBandwidth(), duration()}
}

func busBandwidth() bench.Metric {
	return bench.Metric{
		Name: "busbw", Unit: manifests.GBps, Labels: []string{bench.LabelCollective, bench.LabelSize},
		Floor:     &bench.Floor{Since: 1, Of: floor, OfAccelerators: true},
		Tolerance: bench.RateWithin(7, 10).Except(bench.SizeBelow(256<<20), bench.RateWithin(50, 50)),
	}
}

func ownBandwidth() bench.Metric {
	m := busBandwidth()
	m.Name, m.Floor, m.Informational = "algbw", nil, "it is the tool's own figure for the same time as busbw"
	return m
}

func duration() bench.Metric {
	return bench.Metric{
		Name: "time", Unit: manifests.Microseconds, Labels: busBandwidth().Labels,
		Informational: "busbw is worked out from it",
		Tolerance:     bench.TimeWithin(12).Except(bench.SizeBelow(256<<20), bench.TimeWithin(100)),
	}
}

// LabelValues implements bench.Labelled.
func (p *Params) LabelValues() map[string][]string {
	return map[string][]string{bench.LabelCollective: p.Collectives}
}

// Figures implements bench.Listed.
func (p *Params) Figures(across bool) []bench.Figure {
	run := p.Collectives
	if across {
		run = run[:1]
	}
	return bench.SweepFigures(p.Metrics(), run, p.sizes())
}
