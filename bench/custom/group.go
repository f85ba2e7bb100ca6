package custom

import (
	"cmp"
	"maps"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

const (
	// direct starts the command once on each node, and mpi has Open MPI start it as ranks.
	direct = "direct"
	mpi    = "mpi"
	// first takes the result from the first node alone.
	first = "first"
	// masterPort is where the processes of a direct launch may meet.
	masterPort = 18500
)

// GroupParams are the parameters of a command that runs on a group of nodes at once.
type GroupParams struct {
	Params `yaml:",inline"`
	Launch string `yaml:"launch"`
	// Results says whose standard output must have the figures: each node's, or the first's.
	Results string `yaml:"results"`
}

// Check implements bench.Benchmark.
func (p *GroupParams) Check() error {
	if err := cmp.Or(p.Params.Check(), bench.OneOf("launch", &p.Launch, direct, mpi)); err != nil {
		return err
	}
	p.Network = true
	if p.Launch == mpi {
		// mpirun prints the standard output of all ranks.
		p.Results = cmp.Or(p.Results, first)
		return bench.OneOf("results", &p.Results, first)
	}
	if p.GPUs == each || p.NPUs == each {
		return bench.Invalid("launch",
			"a direct launch starts one process on a node: give it all the devices, or use launch: mpi")
	}
	p.Results = cmp.Or(p.Results, each)
	return bench.OneOf("results", &p.Results, each, first)
}

// Needs implements bench.Benchmark.
func (p *GroupParams) Needs() bench.Needs {
	needs := p.Params.Needs()
	if p.Launch == mpi {
		needs.Programs = append(needs.Programs, "mpirun")
	}
	return needs
}

// Metrics implements bench.Benchmark.
func (p *GroupParams) Metrics() []bench.Metric {
	metrics := p.Params.Metrics()
	for i := range metrics {
		metrics[i].Labels = []string{labelIndex}
		if p.Results == each {
			metrics[i].Labels = append(metrics[i].Labels, bench.LabelNode)
		}
	}
	return metrics
}

// PlanGroup implements bench.Collective.
func (p *GroupParams) PlanGroup(nodes []bench.Node, _ manifests.Hardware, _ uint64) bench.Plan {
	shares, problems := bench.PlanShares(nodes, p.share)
	if shares == nil {
		return bench.Plan{Problems: problems}
	}
	var step record.Step
	if p.Launch == mpi {
		step = p.step(bench.AcrossNodes(nodes, shares))
	} else {
		// All that is left is a note about Open MPI.
		step, problems = p.step(onEachNode(nodes, shares)), nil
	}
	step.Title += " on " + text.Count(len(nodes), "node")
	return bench.Plan{Steps: []record.Step{step}, Problems: problems}
}

// share has one rank, or one for each device. Every rank sees all the devices, and picks its own.
func (p *GroupParams) share(host *record.Fingerprint) (bench.Share, []bench.Problem) {
	whole, ranks := p.Params, 1
	if p.GPUs == each {
		whole.GPUs, ranks = all, len(host.GPUs)
	} else if p.NPUs == each {
		whole.NPUs, ranks = all, len(host.NPUs)
	}
	plan := whole.Plan(host, 0)
	if len(plan.Steps) == 0 {
		return bench.Share{}, plan.Problems
	}
	return bench.Share{Ranks: ranks, Process: plan.Steps[0].Processes[0]}, nil
}

// onEachNode tells each node's process its place in the group, under the names that PyTorch's launch scripts use.
func onEachNode(nodes []bench.Node, shares []bench.Share) []record.Process {
	addresses, interfaces := make([]string, len(nodes)), make([]string, len(nodes))
	for i, node := range nodes {
		name, address := node.Host.Address()
		addresses[i], interfaces[i] = address.Addr().String(), name
	}
	processes := make([]record.Process, len(nodes))
	for i, node := range nodes {
		rank, process := strconv.Itoa(i), shares[i].Process
		env := map[string]string{"NCCL_SOCKET_IFNAME": "=" + interfaces[i], "GLOO_SOCKET_IFNAME": interfaces[i]}
		maps.Copy(env, process.Env)
		// The suite cannot set these, since a search for a bad node runs the command on smaller groups.
		maps.Copy(env, map[string]string{
			"NNODES": strconv.Itoa(len(nodes)), "NODE_RANK": rank, "NODE_ADDRS": strings.Join(addresses, ","),
			"MASTER_ADDR": addresses[0], "MASTER_PORT": strconv.Itoa(masterPort),
		})
		process.Name, process.Node, process.Env = "node-"+rank, node.Name, env
		processes[i] = process
	}
	return processes
}

// ReadGroup implements bench.Collective. What the suite rejects is looked for on every node.
func (p *GroupParams) ReadGroup(_ []bench.Node, step record.Step, outputs []bench.Output) bench.Reading {
	processes, printed := step.Processes, outputs
	if p.Launch == mpi {
		processes, printed = bench.InRankOrder(processes), bench.InRankOrder(outputs)
	}
	var whole bench.Reading
	for i, output := range printed {
		var r bench.Reading
		var labels record.Labels
		p.reject(&r, output)
		if p.Results == each {
			labels = record.Labels{bench.LabelNode: processes[i].Node}
		}
		if i == 0 || p.Results == each {
			p.require(&r, output)
			p.measure(&r, output)
		}
		whole.Merge(r, labels)
	}
	if p.Launch == mpi {
		whole.CheckRanks(step, outputs)
	}
	return whole
}
