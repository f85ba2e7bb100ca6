package kit

import (
	"slices"
)

// Resource is a set of things that bound a figure.
type Resource int

// The resources.
const (
	// Compute is a GPU's arithmetic, and HBM its memory.
	Compute Resource = 1 << iota
	HBM
	// PCIe is a GPU's link to the host or to an adapter.
	PCIe
	// NVLink is a link between accelerators, which on an NPU is HCCS.
	NVLink
	// Adapter is an RDMA adapter with its slot, and Cable its way to the switch.
	Adapter
	Cable
	HostMemory
	CPU
	Drive
)

// Work is what one figure measures.
type Work struct {
	// Program is the command's name, such as "gemm", "ib_write_bw", "all_reduce_perf" or "hpl.sh".
	Program string
	// Test tells a program's figures apart: "bf16", "h2d", "device_to_device_memcpy_read_ce".
	Test    string
	Attempt int
	Uses    Resource
	// Latency is true of a time, as opposed to a rate.
	Latency bool
	// GPUs holds the PCI addresses, Ports the ports and Nodes the NUMA nodes of all that take part.
	GPUs, Ports []string
	Nodes       []int
	// NPUs holds their physical IDs.
	NPUs []string
	// Drive names the disk that is read.
	Drive string
	// Elapsed runs from 0 to 1 over a soak.
	Elapsed float64
}

// On reports whether the work uses one of these resources, and a GPU, NPU, port or drive takes part.
func (w Work) On(part string, uses Resource) bool {
	return w.Uses&uses != 0 && (slices.Contains(slices.Concat(w.GPUs, w.NPUs, w.Ports), part) || w.Drive == part)
}

// Output is what a process printed, its exit code, and how long it ran.
type Output struct {
	Stdout, Stderr string
	Code           int
	Seconds        float64
}
