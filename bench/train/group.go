package train

import (
	"net/netip"
	"slices"
	"strconv"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/nccl"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// masterPort is where the ranks meet, on a group's first node.
const masterPort = 18600

// CheckAcross implements bench.AcrossChecker.
func (p *Params) CheckAcross(timeout manifests.Duration) error {
	if !slices.Contains(p.Phases, phaseSharded) {
		return bench.Invalid("phases", "only the phase sharded uses the network: add it, or move the entry to benchmarks")
	}
	return bench.FitsTimeout(p.Duration, timeout)
}

// PlanGroup implements bench.Collective, with one process on each node.
func (p *Params) PlanGroup(nodes []bench.Node, _ manifests.Hardware, _ uint64) bench.Plan {
	shares, problems := bench.PlanShares(nodes, func(host *record.Fingerprint) (bench.Share, []bench.Problem) {
		process, problems := p.process(host, p.Phases)
		usable := problems == nil
		if usable && !p.OnCPU() && !p.OnNPU() {
			usable, problems = p.fabric.Connect(&process, host, nodes)
		}
		if !usable {
			return bench.Share{}, problems
		}
		return bench.Share{Ranks: len(p.DevicesIn(host)), Process: process}, problems
	})
	if shares == nil {
		return bench.Plan{Problems: problems}
	}
	_, master := nodes[0].Host.Address()
	processes := make([]record.Process, len(nodes))
	for i, node := range nodes {
		if shares[i].Ranks != shares[0].Ranks {
			return bench.Cannot("Test nodes of each size as a cluster of their own.",
				"sharded training needs as many GPUs on every node, and %s has %d where %s has %d",
				node.Name, shares[i].Ranks, nodes[0].Name, shares[0].Ranks)
		}
		process := shares[i].Process
		process.Name, process.Node, process.Network = "node-"+strconv.Itoa(i), node.Name, true
		process.Command = append(process.Command, "--nodes", strconv.Itoa(len(nodes)), "--node-rank", strconv.Itoa(i),
			"--master", netip.AddrPortFrom(master.Addr(), masterPort).String())
		face, _ := node.Host.Address()
		process.Env["NCCL_SOCKET_IFNAME"], process.Env["GLOO_SOCKET_IFNAME"] = "="+face, face
		if p.OnNPU() {
			process.Env["HCCL_SOCKET_IFNAME"] = face
		}
		processes[i] = process
	}
	title := "Model training on " + text.Count(len(nodes), "node")
	return bench.Plan{Steps: []record.Step{p.step(title, p.Phases, float64(15+len(nodes)/4), processes...)}, Problems: problems}
}

// ReadGroup implements bench.Collective.
func (p *Params) ReadGroup(nodes []bench.Node, step record.Step, outputs []bench.Output) bench.Reading {
	r, ranks := p.read(step, outputs)
	p.compareNodes(&r, nodes, ranks)
	for i, process := range step.Processes {
		if nccl.FellBack(process, outputs[i].Stderr) {
			// No label names the node, since the image is the likely cause. nccl-tests judges the adapters.
			r.Measurements = nil
			r.AddFix(record.Incomplete, nil,
				"Use a pytorch image that has libibverbs: run `appliance images pack pytorch python3 --pin` on a host "+
					"with rdma-core, or name NVIDIA's image in images.yaml.",
				"NCCL fell back to TCP sockets on %s, though it has RDMA adapters", process.Node)
			break
		}
	}
	return r
}
