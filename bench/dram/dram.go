// Package dram plans and reads host-memory-test, which writes and checks patterns over the host's memory.
package dram

import (
	_ "embed"
	"slices"
	"strconv"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/binding"
	"github.com/gpu-acceptance/appliance/manifests"
)

//go:embed zh.json
var chinese string

// Definition describes host-memory-test.
func Definition() bench.Definition {
	return bench.Definition{
		Name:       "host-memory-test",
		Revision:   1,
		BoundSince: 1,
		Summary:    "Patterns written and checked over most of the free memory of each NUMA node",
		New:        func() bench.Benchmark { return &Params{Duration: manifests.Duration(30 * time.Second)} },
		Replayable: &bench.Replayable{Typed: []string{"duration", "size"}},
		Chinese:    chinese,
	}
}

// Params are the parameters of host-memory-test.
type Params struct {
	// Duration is the least time. A pattern and its inverse are always checked in full.
	Duration manifests.Duration `yaml:"duration"`
	// Size is what to test on each node. Zero is most of its free memory.
	Size manifests.Size `yaml:"size,omitempty"`
}

// Check implements bench.Benchmark.
func (p *Params) Check() error {
	if p.Size != 0 {
		if err := bench.InRange("size", p.Size, 16<<20, 1<<46); err != nil {
			return err
		}
	}
	return bench.InRange("duration", p.Duration,
		manifests.Duration(10*time.Millisecond), manifests.Duration(12*time.Hour))
}

func metric(name, unit, why string) bench.Metric {
	return bench.Metric{
		Name: name, Unit: unit, Labels: []string{bench.LabelNUMA}, Informational: why,
		Tolerance: bench.Advisory(bench.Higher, 30, 0),
	}
}

func coverage() bench.Metric {
	return metric("coverage", manifests.Percent, "it depends on the free memory, and too little is INCOMPLETE")
}

func rate() bench.Metric {
	return metric("rate", manifests.GBps, "this test judges the data, and host-memory judges the bandwidth")
}

// Metrics implements bench.Benchmark.
func (p *Params) Metrics() []bench.Metric { return []bench.Metric{coverage(), rate()} }

// ChecksData implements bench.DataChecker.
func (*Params) ChecksData() {}

// Needs implements bench.Benchmark.
func (p *Params) Needs() bench.Needs {
	return bench.Needs{Image: "host", Programs: []string{"appliance"}}
}

// Suspects implements bench.Diagnoser.
func (*Params) Suspects(string, record.Labels) bench.Suspects {
	return bench.Suspects{Area: bench.AreaHostMemory}
}

// Examine implements bench.Examiner. It checks only the times, since no table gives the ceilings of a host.
func (*Params) Examine(a bench.Auditor, p bench.Ran) {
	bench.ExamineEvents(a, p, func(_, l bench.Event) float64 { return l.Seconds })
}

// Plan implements bench.Benchmark.
func (p *Params) Plan(host *record.Fingerprint, seed uint64) bench.Plan {
	var plan bench.Plan
	var nodes []*record.NUMANode
	for _, node := range host.NUMA {
		switch {
		case node.MemoryBytes != nil && *node.MemoryBytes == 0:
		case ofGPU(host, node):
			said := record.Say("NUMA node %d is a GPU's memory, which the GPU's own tests check", node.ID)
			plan.Problems = append(plan.Problems, bench.Problem{
				Status: record.Note, Labels: labelsOf(&node.ID), Message: said.String(), Phrase: said,
			})
		default:
			nodes = append(nodes, &node)
		}
	}
	step := record.Step{Title: "Host memory test", ExpectSeconds: p.Duration.Seconds()}
	add := func(node *int, bytes *uint64, sharers int) {
		one := process(node, sharers, p.Duration, seed, "--size", strconv.FormatInt(int64(p.Size), 10))
		// Filling a node's memory makes the kernel swap, unless the memory is locked.
		one.SharedMemory = p.Size == 0
		step.Processes = append(step.Processes, one)
		step.ExpectSeconds = max(step.ExpectSeconds, p.leastSeconds(host, bytes, sharers))
	}
	if len(host.NUMA) < 2 || len(nodes) == 0 {
		add(nil, host.Memory.UsableBytes, 1)
	} else {
		for _, node := range nodes {
			add(&node.ID, node.MemoryBytes, len(nodes))
		}
	}
	binding.Identify(host, step.Processes)
	// Small pages, a memory expander or a quota of CPUs can make it many times slower.
	step.DeadlineSeconds = step.ExpectSeconds + 20*min(step.ExpectSeconds, 600) + 120
	plan.Steps = []record.Step{step}
	return plan
}

// ofGPU tells a GPU's memory from an expander's, since both are nodes without CPUs.
// Only NVLink to the processor, as on Grace, makes a GPU's memory a node.
func ofGPU(host *record.Fingerprint, node record.NUMANode) bool {
	return node.CPUs == "" && host.OS.Arch != "amd64" && slices.ContainsFunc(host.GPUs, func(gpu record.GPU) bool {
		return gpu.MemoryBytes == nil || node.MemoryBytes == nil || *node.MemoryBytes <= *gpu.MemoryBytes/10*11
	})
}

// leastSeconds estimates the time to fill one node's memory and check it twice.
func (p *Params) leastSeconds(host *record.Fingerprint, memory *uint64, nodes int) float64 {
	const threadGBps, nodeGBps = 1, 25
	bytes, threads := float64(p.Size), 1.0
	if memory != nil && (p.Size == 0 || float64(*memory) < bytes) {
		bytes = 0.9 * float64(*memory)
	}
	if host.CPU.Threads != nil {
		threads = max(float64(*host.CPU.Threads/nodes), 1)
	}
	return bench.Round(bytes / 1e9 / min(threads*threadGBps, nodeGBps))
}

// labelsOf names a NUMA node, or all the memory for nil.
func labelsOf(node *int) record.Labels {
	if node == nil {
		return record.Labels{bench.LabelNUMA: "all"}
	}
	return record.Labels{bench.LabelNUMA: strconv.Itoa(*node)}
}

func process(node *int, nodes int, duration manifests.Duration, seed uint64, flags ...string) record.Process {
	p := record.Process{Name: "dram", Image: "host", NUMA: node, Labels: labelsOf(node), Command: append([]string{
		"appliance", "internal", "hostbench", "memtest",
		"--seconds", strconv.FormatFloat(duration.Seconds(), 'f', -1, 64), "--seed", strconv.FormatUint(seed, 10),
	}, flags...)}
	if node != nil {
		p.Name += "-" + strconv.Itoa(*node)
		p.Command = append(p.Command, "--node", strconv.Itoa(*node), "--processes", strconv.Itoa(nodes))
	}
	return p
}

// Load is the test as one of several loads. It takes at most half of the free memory of one of so many nodes
// (nil for the whole host), keeps to a list of CPUs (empty for all), and ends on time. ReadLoad reads its output.
func Load(node *int, cpus string, nodes int, duration manifests.Duration, seed uint64) record.Process {
	if cpus == "" {
		return process(node, nodes, duration, seed, "--load")
	}
	return process(node, nodes, duration, seed, "--load", "--cpus", cpus)
}
