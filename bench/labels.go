package bench

// Labels that mean the same in every benchmark.
const (
	// LabelGPU names a GPU by its PCI address, and LabelPeer the other GPU of a pair.
	LabelGPU  = "gpu"
	LabelPeer = "peer"
	// LabelPort names an RDMA port as "mlx5_0:1", and LabelPeerPort the port at the other end.
	LabelPort     = "port"
	LabelPeerPort = "peer_port"
	// LabelNPU names an Ascend NPU by its physical ID, and LabelPeerNPU the other NPU of a pair.
	LabelNPU     = "npu"
	LabelPeerNPU = "peer_npu"
	// LabelAccelerator names any other vendor's accelerator by its ID, and LabelPeerAccelerator the other of a pair.
	LabelAccelerator     = "accelerator"
	LabelPeerAccelerator = "peer_accelerator"
	// LabelNUMA names a NUMA node by its number.
	LabelNUMA = "numa"
	// LabelSocket names a processor by the kernel's number for its package.
	LabelSocket = "socket"
	// LabelDisk names a drive by its first block device, such as "nvme0n1".
	LabelDisk = "disk"
	// LabelSize is a message size in bytes, in decimal digits. A suite may write it "8 GiB".
	LabelSize = "size"
	// LabelPart numbers the steps of a chain from 1, and is AllParts for the whole. A lone step has none.
	LabelPart = "part"
)

// AllParts is the LabelPart of a figure for a whole chain of steps.
const AllParts = "all"

// DeviceLabels lists the labels that name a part of the machine, not a kind of test.
func DeviceLabels() []string {
	return []string{
		LabelGPU, LabelPeer, LabelPort, LabelPeerPort, LabelNPU, LabelPeerNPU,
		LabelAccelerator, LabelPeerAccelerator, LabelNUMA, LabelSocket, LabelDisk,
	}
}

// Labelled is a Benchmark that knows, for some labels, every value that its parameters can give.
type Labelled interface {
	LabelValues() map[string][]string
}
