// Package nccl plans and reads NVIDIA's nccl-tests: collectives over a sweep of
// sizes, with one MPI rank on each GPU.
package nccl

import (
	"cmp"
	"maps"
	"strconv"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

const (
	name            = "nccl-tests"
	labelCollective = bench.LabelCollective
	gibibyte        = 1 << 30
)

func collectives() []string {
	return []string{"all_reduce", "all_gather", "reduce_scatter", "broadcast", "alltoall", "sendrecv"}
}

// Definition describes the benchmark.
func Definition() bench.Definition {
	return bench.Definition{
		Name:     name,
		Revision: 2,
		Summary:  "NCCL collectives across all GPUs under MPI, over a sweep of sizes, with their data checked",
		New:      func() bench.Benchmark { return &Params{Collectives: collectives(), MinSize: 8, Factor: 2} },
		Tool:     new(Tool()),
		Image: &bench.Image{
			Name: name, Purpose: "NCCL collectives under MPI",
			Published: bench.CoreWeave(), Architectures: bench.BothArchitectures(),
			Programs: []string{
				"mpirun", "all_reduce_perf", "all_gather_perf", "reduce_scatter_perf",
				"broadcast_perf", "alltoall_perf", "sendrecv_perf",
			},
			With: bench.MPIFiles(bench.VerbsFiles()...), Path: []string{"/opt/nccl-tests/build", "/opt/hpcx/ompi/bin"},
		},
		Replayable: &bench.Replayable{
			Typed: []string{"min_size", "max_size", "factor", "iterations", "force_network", "sharp"},
			Words: []string{"collectives", "adapters"},
		},
		Chinese: chinese,
	}
}

// Params are the benchmark's parameters. MaxSize and Iterations are fitted to the host where they are zero.
type Params struct {
	Collectives []string       `yaml:"collectives"`
	MinSize     manifests.Size `yaml:"min_size"`
	MaxSize     manifests.Size `yaml:"max_size,omitempty"`
	Factor      int            `yaml:"factor"`
	Iterations  int            `yaml:"iterations,omitempty"`
	// ForceNetwork turns NVLink and shared memory off, so that all traffic goes through the adapters.
	ForceNetwork bool     `yaml:"force_network,omitempty"`
	Adapters     []string `yaml:"adapters,omitempty"`
	// SHARP lets InfiniBand switches reduce the data of a run across nodes.
	SHARP bool `yaml:"sharp,omitempty"`

	// order is set where it chooses the ports.
	order *manifests.Expect
	// quiet and stretch are set in a slice of a burn-in.
	quiet   bool
	stretch *stretch
}

// Check implements bench.Benchmark.
func (p *Params) Check() error {
	if err := cmp.Or(
		bench.SomeOf("collectives", p.Collectives, collectives()...),
		bench.InRange("min_size", p.MinSize, 8, 1<<40), bench.InRange("max_size", p.MaxSize, 0, 1<<40),
		bench.InRange("factor", p.Factor, 2, 1024), bench.InRange("iterations", p.Iterations, 0, 100000),
		p.checkAdapters(),
	); err != nil || p.MaxSize == 0 {
		return err
	}
	if p.MaxSize < p.MinSize {
		return bench.Invalid("max_size", "%s is below min_size, %s: raise it", p.MaxSize, p.MinSize)
	}
	if last := p.lastSize(p.MaxSize); last != p.MaxSize {
		return bench.Invalid("max_size",
			"a sweep from %s by a factor of %d stops at %s and never runs %s: change one of the three",
			p.MinSize, p.Factor, last, p.MaxSize)
	}
	return nil
}

// lastSize is the largest size of the sweep within a bound, or else its first.
func (p *Params) lastSize(bound manifests.Size) manifests.Size {
	size := p.MinSize
	for size*manifests.Size(p.Factor) <= bound {
		size *= manifests.Size(p.Factor)
	}
	return size
}

// steadySize is the least message size whose figures vary little between runs.
const steadySize = 256 << 20

func busBandwidth() bench.Metric {
	return bench.Metric{
		Name: "busbw", Unit: manifests.GBps, Labels: []string{labelCollective, bench.LabelSize},
		Tolerance: bench.RateWithin(7, 10).Except(bench.SizeBelow(steadySize), bench.RateWithin(50, 50)),
	}
}

func duration() bench.Metric {
	return bench.Metric{
		Name: "time", Unit: manifests.Microseconds, Labels: busBandwidth().Labels,
		Informational: "busbw is worked out from it",
		Tolerance:     bench.TimeWithin(12).Except(bench.SizeBelow(steadySize), bench.TimeWithin(100)),
	}
}

// Metrics implements bench.Benchmark.
func (p *Params) Metrics() []bench.Metric {
	rate := busBandwidth()
	rate.Floor = &bench.Floor{Since: 1, Of: p.floor, OfAccelerators: !p.ForceNetwork || p.order != nil}
	return []bench.Metric{rate, duration()}
}

// Needs implements bench.Benchmark.
func (p *Params) Needs() bench.Needs {
	programs := []string{"mpirun"}
	for _, collective := range p.Collectives {
		programs = append(programs, collective+"_perf")
	}
	return bench.Needs{Image: name, Programs: programs}
}

// Plan implements bench.Benchmark. Each collective is a step.
func (p *Params) Plan(host *record.Fingerprint, _ uint64) bench.Plan {
	var plan bench.Plan
	switch {
	case len(host.GPUs) == 0:
		return bench.NoGPU()
	case len(host.GPUs) == 1 && p.ForceNetwork:
		return bench.Plan{
			Problems: []bench.Problem{{
				Status:  record.Note,
				Message: "not applicable with one GPU, which has nothing to send through an adapter",
			}},
		}
	case len(host.GPUs) == 1:
		plan.Problems = []bench.Problem{{Status: record.Note, Message: oneRank + "; the results are still checked"}}
	}
	process := record.Process{
		Name: "mpirun", Image: name, Devices: record.Devices{GPUs: bench.GPUs(host.GPUs...)}, Env: environment(),
	}
	title := ""
	if p.ForceNetwork {
		var ports []port
		ports, plan.Problems = p.choosePorts(host)
		if len(ports) == 0 {
			return plan
		}
		throughAdapters(&process, ports)
		title = " through the adapters"
	}

	// Rates are in bytes a second. Fewer iterations keep the slow paths to a few minutes.
	iterations, warmup, rate := 20, 5, int64(100e9)
	if p.ForceNetwork || !joinedByNVLink(host.GPUs) {
		iterations, warmup, rate = 5, 2, 10e9
	}
	for _, collective := range p.Collectives {
		var seconds float64
		process.Command, seconds = p.sweepOf(collective, roomFor(host.GPUs), iterations, warmup, rate)
		seconds += float64(4 + 2*len(host.GPUs))
		process.Labels = record.Labels{labelCollective: collective}
		plan.Steps = append(plan.Steps, record.Step{
			ID: collective, Title: "NCCL " + collective + title,
			ExpectSeconds: seconds, DeadlineSeconds: 10*seconds + 180,
			Processes: []record.Process{bench.UnderMPI(process, len(host.GPUs))},
		})
	}
	return plan
}

// sweepOf gives a rank's command, and the time that its traffic should take.
// Values in the suite override the arguments room and iterations.
func (p *Params) sweepOf(
	collective string, room manifests.Size, iterations, warmup int, rate int64,
) (command []string, seconds float64) {
	iterations = cmp.Or(p.Iterations, iterations)
	last := cmp.Or(p.MaxSize, p.lastSize(room))
	command = []string{
		collective + "_perf", "-b", strconv.FormatInt(int64(p.MinSize), 10), "-e", strconv.FormatInt(int64(last), 10),
		"-f", strconv.Itoa(p.Factor), "-g", "1", "-c", "1", "-w", strconv.Itoa(warmup), "-n", strconv.Itoa(iterations),
	}
	// A sweep moves at most twice its last size, out of place and in place.
	return command, float64(2*int64(last)*int64(2*iterations+warmup+4)/rate + int64(iterations/100))
}

func environment() map[string]string {
	return map[string]string{
		// Only the debug text names the transport. On standard output it would land inside rows.
		"NCCL_DEBUG": "INFO", "NCCL_DEBUG_FILE": "/dev/stderr",
		"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1",
		// MPI only starts the ranks, and must not fail on adapters that it can see but cannot open.
		"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader", "OMPI_MCA_coll": "^hcoll,ucc",
	}
}

func throughAdapters(process *record.Process, ports []port) {
	maps.Copy(process.Env, map[string]string{
		"NCCL_P2P_DISABLE": "1", "NCCL_SHM_DISABLE": "1", "NCCL_NVLS_ENABLE": "0",
		"NCCL_MNNVL_ENABLE": "0", "NCCL_PXN_DISABLE": "1",
	})
	withAdapters(process, ports)
}

func withAdapters(process *record.Process, ports []port) {
	process.Env["NCCL_IB_DISABLE"], process.Env[portsVariable] = "0", "="+portNames(ports, ",")
	for i, port := range ports {
		if i == 0 || ports[i-1].adapter != port.adapter {
			process.Devices.RDMA = append(process.Devices.RDMA, port.adapter)
		}
	}
	// RoCE finds its addresses on the host's interfaces.
	process.Network = true
}

// joinedByNVLink is true where no traffic should have to cross PCIe. Bridges join four cards at most.
func joinedByNVLink(gpus []record.GPU) bool {
	for _, gpu := range gpus {
		remotes := map[string]bool{}
		for _, link := range gpu.NVLinks {
			if link.Active {
				remotes[link.Remote] = true
			}
		}
		direct := 0
		for _, peer := range gpus {
			if remotes[peer.PCI.Address] {
				direct++
			}
		}
		if switched := direct == 0 && len(remotes) > 0; !switched && direct < len(gpus)-1 {
			return false
		}
	}
	return true
}

// roomFor is the largest size, up to 8 GiB, of which the tool's three buffers
// fit in every GPU beside what it keeps back.
func roomFor(gpus []record.GPU) manifests.Size {
	room := manifests.Size(8 * gibibyte)
	for _, gpu := range gpus {
		if gpu.MemoryBytes == nil {
			room = min(room, gibibyte)
		} else {
			room = min(room, (manifests.Size(*gpu.MemoryBytes/100*85)-2*gibibyte)/3)
		}
	}
	return room
}

// LabelValues implements bench.Labelled.
func (p *Params) LabelValues() map[string][]string {
	return map[string][]string{labelCollective: p.Collectives}
}

// Standard implements bench.Standardized.
func (p *Params) Standard(m record.Measurement) bench.Standard {
	gibibyte := m.Labels[labelCollective] == "all_reduce" && m.Labels[bench.LabelSize] == "1073741824"
	if gibibyte && m.Metric == "busbw" && !p.ForceNetwork {
		return bench.AllReduce
	}
	return ""
}
