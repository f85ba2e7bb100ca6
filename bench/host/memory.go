package host

import (
	"fmt"
	"strconv"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/binding"
	"github.com/gpu-acceptance/appliance/manifests"
)

const (
	labelNUMA = "numa"
	// wholeHost is that label on a kernel without NUMA.
	wholeHost = "all"
)

// Memory describes host-memory.
func Memory() bench.Definition {
	return bench.Definition{
		Name:       "host-memory",
		Revision:   2,
		BoundSince: 2,
		Summary:    "STREAM-style memory bandwidth of each NUMA node, with the results checked",
		New:        func() bench.Benchmark { return &MemoryParams{Duration: manifests.Duration(time.Second)} },
		Replayable: &bench.Replayable{Typed: []string{"duration", "size"}},
		Chinese:    chinese,
	}
}

// MemoryParams are the parameters of host-memory.
type MemoryParams struct {
	// Duration holds for each of the four kernels.
	Duration manifests.Duration `yaml:"duration"`
	// Size is that of each of a node's three arrays. Zero fits it to the cache and the free memory.
	Size manifests.Size `yaml:"size,omitempty"`
}

// Check implements bench.Benchmark.
func (p *MemoryParams) Check() error {
	if p.Size != 0 {
		if err := bench.InRange("size", p.Size, 1<<20, 1<<40); err != nil {
			return err
		}
	}
	if p.Size%8 != 0 {
		return bench.Invalid("size", "%s is not a whole number of 8-byte elements: try %s", p.Size, p.Size/8*8)
	}
	return checkDuration(p.Duration)
}

func bandwidth() bench.Metric {
	return bench.Metric{
		Name: "bandwidth", Unit: manifests.GBps, Labels: []string{labelNUMA, "kernel"},
		Tolerance: bench.RateWithin(25, 30),
	}
}

// Metrics implements bench.Benchmark.
func (p *MemoryParams) Metrics() []bench.Metric {
	rate := bandwidth()
	rate.Floor, rate.Rated = &bench.Floor{Since: 1, Of: p.floor}, record.BasisTheoretical
	return []bench.Metric{rate}
}

// Needs implements bench.Benchmark.
func (p *MemoryParams) Needs() bench.Needs {
	return bench.Needs{Image: "host", Programs: []string{"appliance"}}
}

// Plan implements bench.Benchmark.
func (p *MemoryParams) Plan(host *record.Fingerprint, seed uint64) bench.Plan {
	var nodes []int
	var problems []bench.Problem
	for _, node := range host.NUMA {
		hasCPUs, hasMemory := node.CPUs != "", node.MemoryBytes == nil || *node.MemoryBytes > 0
		labels := record.Labels{labelNUMA: strconv.Itoa(node.ID)}
		switch {
		case hasCPUs && hasMemory:
			nodes = append(nodes, node.ID)
		case hasCPUs:
			problems = append(problems, bench.Problem{
				Status: record.Warn, Labels: labels,
				Message: fmt.Sprintf("NUMA node %d has CPUs but no memory to test", node.ID),
				Fix:     "Check that the DIMMs of its memory channels are fitted and enabled.",
			})
		case hasMemory:
			problems = append(problems, bench.Problem{
				Status: record.Note, Labels: labels,
				Message: fmt.Sprintf("NUMA node %d has no CPUs, so its memory is not tested", node.ID),
			})
		}
	}
	size := strconv.FormatInt(int64(p.Size), 10)
	var processes []record.Process
	for _, id := range nodes {
		one := process("memory", p.Duration, seed, "--size", size, "--node",
			strconv.Itoa(id), "--processes", strconv.Itoa(len(nodes)))
		one.Name, one.NUMA, one.Labels = "numa-"+strconv.Itoa(id), &id, record.Labels{labelNUMA: strconv.Itoa(id)}
		processes = append(processes, one)
	}
	if len(nodes) == 0 { // A kernel without NUMA shows none.
		whole := process("memory", p.Duration, seed, "--size", size)
		whole.Labels = record.Labels{labelNUMA: wholeHost}
		processes = append(processes, whole)
	}
	binding.Identify(host, processes)
	// Filling and checking the arrays takes a few seconds for each GiB on a small machine.
	planned := plan("Host memory bandwidth", 4*p.Duration.Seconds()+1+float64(p.Size>>28), processes...)
	planned.Problems = problems
	return planned
}

// Read implements bench.Benchmark.
func (p *MemoryParams) Read(step record.Step, outputs []bench.Output) bench.Reading {
	return bench.ReadEach(step, outputs, func(process record.Process, output bench.Output) bench.Reading {
		r, setup := readRows(output, p.Duration, p.kernel("copy", 2),
			p.kernel("scale", 2), p.kernel("add", 3), p.kernel("triad", 3))
		if len(r.Measurements) == 0 {
			return r
		}
		r.Fact(process.Name, fmt.Sprintf("%d threads, arrays of %d MiB", setup.Threads, setup.ArrayBytes>>20))
		switch sizes := fmt.Sprintf("arrays of %d MiB beside a cache of %d MiB",
			setup.ArrayBytes>>20, setup.CacheBytes>>20); {
		case p.Size == 0 && setup.ArrayBytes <= setup.CacheBytes/2:
			r.Measurements = nil
			r.Add(record.Incomplete, nil, "so little memory is free that only the cache was measured: %s", sizes)
		// A few cores cannot fill the channels, and good DIMMs would be blamed.
		case 2*setup.Threads < setup.NodeCPUs && !p.tooSmall():
			r.Measurements = nil
			r.AddFix(record.Incomplete, nil, "Start the appliance with all CPUs allowed: check taskset, cpusets and isolcpus.",
				"it could use only %d of the NUMA node's %d CPUs, too few to load the memory", setup.Threads, setup.NodeCPUs)
		case setup.ArrayBytes/4 < setup.CacheBytes:
			r.Add(record.Warn, nil,
				"the cache may have raised the figures: %s, where four times the cache is the rule", sizes)
		}
		return r
	})
}

// kernel counts, as STREAM does, 8 bytes an element for each array that the loop names.
func (p *MemoryParams) kernel(name string, arrays float64) row {
	labels := record.Labels{"kernel": name}
	measure := func(r *bench.Reading, setup, l line) {
		switch {
		case p.Size != 0 && setup.ArrayBytes != int64(p.Size):
			r.Add(record.Incomplete, labels,
				"the arrays had %d bytes, not the %s that was asked for", setup.ArrayBytes, p.Size)
		case l.Checked != setup.ArrayBytes/8 || l.Elements < l.Checked:
			r.Add(record.Incomplete, labels, "the array was not written and checked in full")
		default:
			r.Measure(bandwidth(), 8*arrays*float64(l.Elements)/l.Seconds/1e9, labels)
		}
	}
	return row{name: name, what: "the " + name + " kernel", labels: labels, unit: "elements", measure: measure}
}
