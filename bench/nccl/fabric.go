package nccl

import (
	"maps"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Fabric gives another program that calls NCCL the ports and the floors that nccl-tests has.
type Fabric struct{ params Params }

// SetOrder keeps it to the ports that were ordered.
func (f *Fabric) SetOrder(order *manifests.Expect) { f.params.SetOrder(order) }

// Connect gives a node's process its ports, if the group has any. It reports whether the node can take part.
func (f *Fabric) Connect(process *record.Process, host *record.Fingerprint, group []bench.Node) (bool, []bench.Problem) {
	share, problems := f.params.share(host, bench.HasRDMA(group) || f.params.order != nil)
	process.Env, process.Devices.RDMA = maps.Clone(process.Env), share.Process.Devices.RDMA
	for _, key := range []string{"NCCL_DEBUG", "NCCL_DEBUG_FILE", "NCCL_IB_DISABLE", "NCCL_MNNVL_ENABLE", portsVariable} {
		if value, set := share.Process.Env[key]; set {
			process.Env[key] = value
		}
	}
	return share.Ranks > 0, problems
}

// FellBack reports whether a process that was given ports sent its traffic over TCP.
func FellBack(process record.Process, stderr string) bool {
	var own run
	own.readStderr(bench.Lines(stderr))
	_, rdma := process.Env[portsVariable]
	return rdma && (own.debug.socketChannel || slices.Contains(own.debug.networks, "Socket"))
}

// WithinNode is the floor of the bus bandwidth between a node's GPUs, in GB/s.
func (*Fabric) WithinNode(in bench.Scene) bench.Level { return withinNode("all_gather", in) }

// BetweenNodes is that of all of a node's ports together. It is unknown without RDMA.
func (f *Fabric) BetweenNodes(in bench.Scene) bench.Level { return f.params.overNetwork(in, true) }
