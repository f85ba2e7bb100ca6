// Package kit is what a benchmark needs to simulate its programs. Those are in bench/<name>/sim.
package kit

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Program is one simulated tool.
type Program struct {
	// Is recognises a command that starts with the program's name.
	Is func(command []string) bool
	// Wrapped is true if a shell script may come before that name.
	Wrapped bool
	// Load is what it does to a healthy H100. The zero value means a light load.
	Load Load
	// Print gives the output of one process. A program with a server and a client has PrintPair instead.
	Print     func(Job) Output
	PrintPair func(server, client Job) []Output
	// Port, if set, names the RDMA port of one end of a pair.
	Port func(Job) string
	// Clocks, if set, gives the SM clocks that an output claims, for equal parts of its time.
	Clocks func(stdout string) []int
}

// Named is the Is of a program with one name.
func Named(name string) func([]string) bool {
	return func(command []string) bool { return command[0] == name }
}

// Load is what a GPU's sensors show.
type Load struct {
	Watts, Celsius float64
	Clock, Busy    int
	Throttle       uint64
}

// ComputeLoad is that of matrix products, which reach the power limit.
func ComputeLoad() Load { return Load{690, 66, 1305, 100, record.ThrottlePowerCap} }

// MemoryLoad is that of kernels which are bound by memory.
func MemoryLoad() Load { return Load{560, 55, 1980, 100, 0} }

// Job is one process of an attempt.
type Job struct {
	Host    *record.Fingerprint
	Step    record.Step
	Process record.Process
	// Command is the process's, less any mpirun or shell that starts it.
	Command []string
	Attempt int
	// Group holds the jobs of all nodes, if it leads a collective across them.
	Group []Job

	Now    time.Time
	Random *rand.Rand
	// Noise is how far, at most, each figure is off.
	Noise float64
	// Scale and IsWrong plant faults, and may be nil. A Firewalled node takes no TCP connection.
	Scale      func(Work) float64
	IsWrong    func(Work) bool
	Firewalled bool
	// Carried counts the bytes that went through each port.
	Carried map[string]float64
}

// Flag gives the word after a flag, or "".
func (j Job) Flag(name string) string {
	if i := slices.Index(j.Command, name); i >= 0 && i+1 < len(j.Command) {
		return j.Command[i+1]
	}
	return ""
}

// Number gives the number after a flag, or 0.
func (j Job) Number(flag string) float64 {
	value, _ := strconv.ParseFloat(j.Flag(flag), 64)
	return value
}

// Work describes a figure in which these GPUs take part.
func (j Job) Work(test string, uses Resource, gpus ...record.GPURef) Work {
	w := Work{Program: j.Command[0], Test: test, Attempt: j.Attempt, Uses: uses}
	for _, gpu := range gpus {
		w.GPUs = append(w.GPUs, gpu.PCI)
		if node := j.Host.GPU(gpu.PCI).PCI.NUMA; node != nil {
			w.Nodes = append(w.Nodes, *node)
		}
	}
	return w
}

// NPUWork is Work for NPUs, by their physical IDs.
func (j Job) NPUWork(test string, uses Resource, ids ...int) Work {
	w := j.Work(test, uses)
	for _, id := range ids {
		w.NPUs = append(w.NPUs, strconv.Itoa(id))
		if node := j.Host.NPU(id).PCI.NUMA; node != nil {
			w.Nodes = append(w.Nodes, *node)
		}
	}
	return w
}

// Jitter draws the noise of one figure, as a factor near 1.
func (j Job) Jitter() float64 { return 1 + j.Noise*(2*j.Random.Float64()-1) }

// Planted is the factor of the planted fault alone.
func (j Job) Planted(w Work) float64 {
	if j.Scale == nil {
		return 1
	}
	return j.Scale(w)
}

// Speed is what a healthy figure is multiplied by.
func (j Job) Speed(w Work) float64 { return j.Jitter() * j.Planted(w) }

// Wrong is 1 if the work is to give a wrong result, and otherwise 0.
func (j Job) Wrong(w Work) int {
	if j.IsWrong != nil && j.IsWrong(w) {
		return 1
	}
	return 0
}

// Has reports whether the command has a flag.
func (j Job) Has(flag string) bool { return slices.Contains(j.Command, flag) }

// Adapters finds a host's adapters by name, or by the name of a port, for a fault to edit.
func Adapters(host *record.Fingerprint, names ...string) []*record.Adapter {
	var found []*record.Adapter
	for _, name := range names {
		name, _, _ = strings.Cut(name, ":")
		if i := slices.IndexFunc(host.RDMA, func(a record.Adapter) bool { return a.Name == name }); i >= 0 {
			found = append(found, &host.RDMA[i])
		}
	}
	return found
}

// Span converts seconds.
func Span(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }
