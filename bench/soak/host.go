package soak

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/dram"
	"github.com/gpu-acceptance/appliance/bench/host"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

func onGPU(process record.Process) bool { return len(process.Devices.GPUs) > 0 }

func (p *Params) stepDuration() manifests.Duration {
	return manifests.Duration(time.Duration(p.seconds()) * time.Second)
}

// hostLoads gives one process for the CPUs' arithmetic, and a memory test for each node.
func (p *Params) hostLoads(shares []share, seed uint64) []record.Process {
	var arithmetic []int
	for _, s := range shares {
		arithmetic = append(arithmetic, s.arithmetic...)
	}
	loads := []record.Process{host.CPULoad(p.stepDuration(), seed, listCPUs(arithmetic))}
	loads[0].Name = "cpu"
	shares = slices.DeleteFunc(slices.Clone(shares), func(s share) bool { return len(s.memory) == 0 })
	for _, s := range shares {
		loads = append(loads, dram.Load(s.node, listCPUs(s.memory), len(shares), p.stepDuration(), seed))
	}
	return loads
}

func tooFewCPUs() []bench.Problem {
	return bench.Cannot("Give the soak `host: false`, or the host more CPUs.",
		"the CPUs and DRAM were not loaded: each NUMA node needs a CPU for each of its GPUs, and two more").Problems
}

// readHostLoad reads a process of hostLoads. together is when the step's last GPU ended, or 0.
func (p *Params) readHostLoad(process record.Process, output bench.Output, together float64) (r bench.Reading) {
	if process.Labels[bench.LabelNUMA] != "" {
		r = dram.ReadLoad(process, output, p.stepDuration())
	} else {
		r = host.ReadCPULoad(output, p.stepDuration())
	}
	if r.Status() != record.Pass {
		return r
	}
	// Each load skips the CPUs that it may not use.
	var setup struct{ Threads int }
	first, _, _ := strings.Cut(output.Stdout, "\n")
	asked := len(parseCPUs(process.Command[slices.Index(process.Command, "--cpus")+1]))
	if record.Unmarshal([]byte(first), &setup) != nil || 2*setup.Threads < asked {
		r.AddFix(record.Incomplete, nil, "Start the appliance with all CPUs allowed: check taskset, cpusets and isolcpus.",
			"%s loaded only %d of its %d CPUs", process.Name, setup.Threads, asked)
	}
	if own := endOf(output.Exit); own > 0 && together > 0 && math.Abs(own-together) > patience {
		r.Add(record.Incomplete, nil, "%s ended %.0f s apart from the GPUs, so they were not loaded together",
			process.Name, math.Abs(own-together))
	}
	return r
}

// endOf is when a process ended well, in seconds from the start of its step. It is 0 for any other.
func endOf(exit record.Exit) float64 {
	if !exit.OK() || exit.StartSeconds == nil || exit.Seconds == nil {
		return 0
	}
	return *exit.StartSeconds + *exit.Seconds
}
