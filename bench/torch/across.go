package torch

import (
	"net/netip"
	"strconv"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/nccl"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Fabric has the ports and the floors that nccl-tests would choose.
type Fabric = nccl.Fabric

// masterPort is where the ranks meet, on a group's first node.
const masterPort = 18600

// MeetingSeconds is about what the ranks of a group take to connect.
func MeetingSeconds(nodes []bench.Node) float64 { return float64(15 + len(nodes)/4) }

// Across gives each node of a group one process, with a rank on each device, or else only problems.
func (o *On) Across(
	nodes []bench.Node, fabric *Fabric, own func(*record.Fingerprint) (record.Process, []bench.Problem),
) ([]record.Process, []bench.Problem) {
	shares, problems := bench.PlanShares(nodes, func(host *record.Fingerprint) (bench.Share, []bench.Problem) {
		process, problems := own(host)
		usable := problems == nil
		if usable && !o.OnCPU() && !o.OnNPU() {
			usable, problems = fabric.Connect(&process, host, nodes)
		}
		if !usable {
			return bench.Share{}, problems
		}
		return bench.Share{Ranks: len(o.DevicesIn(host)), Process: process}, problems
	})
	if shares == nil {
		return nil, problems
	}
	_, master := nodes[0].Host.Address()
	processes := make([]record.Process, len(nodes))
	for i, node := range nodes {
		if shares[i].Ranks != shares[0].Ranks {
			return nil, bench.Cannot("Test nodes of each size as a cluster of their own.",
				"it needs as many GPUs on every node, and %s has %d where %s has %d",
				node.Name, shares[i].Ranks, nodes[0].Name, shares[0].Ranks).Problems
		}
		process := shares[i].Process
		process.Name, process.Node, process.Network = "node-"+strconv.Itoa(i), node.Name, true
		process.Command = append(process.Command, "--nodes", strconv.Itoa(len(nodes)), "--node-rank", strconv.Itoa(i),
			"--master", netip.AddrPortFrom(master.Addr(), masterPort).String())
		face, _ := node.Host.Address()
		process.Env["NCCL_SOCKET_IFNAME"], process.Env["GLOO_SOCKET_IFNAME"] = "="+face, face
		if o.OnNPU() {
			process.Env["HCCL_SOCKET_IFNAME"] = face
		}
		processes[i] = process
	}
	return processes, problems
}

// NameNode puts a process's node in the message of each problem. When one node breaks off, all do, so no label blames it.
func NameNode(r *bench.Reading, process record.Process) {
	for i := range r.Problems {
		problem := &r.Problems[i]
		problem.Phrase = record.Say("%s: %s", process.Node, problem.Message)
		problem.Message, problem.Labels = problem.Phrase.String(), nil
	}
}

// ReadNetwork drops the figures of a group that did not use its RDMA adapters.
func ReadNetwork(r *bench.Reading, step record.Step, outputs []bench.Output) {
	for i, process := range step.Processes {
		if nccl.FellBack(process, outputs[i].Stderr) {
			// No label names the node, since the image is the likely cause. nccl-tests judges the adapters.
			r.Measurements = nil
			r.AddFix(record.Incomplete, nil,
				"Use a pytorch image that has libibverbs: run `appliance images pack pytorch python3 --pin` on a host "+
					"with rdma-core, or name NVIDIA's image in images.yaml.",
				"NCCL fell back to TCP sockets on %s, though it has RDMA adapters", process.Node)
			return
		}
	}
}
