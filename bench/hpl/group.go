package hpl

import (
	"cmp"
	"maps"
	"math"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// forGroup fits settings to a group. A group may be split, so n is what one node would
// solve alone, and grows to keep each node's memory the same.
func (set settings) forGroup(nodes int, m machine) (input, []bench.Problem) {
	if set.fixesGrid() {
		return nil, bench.Cannot("Take them out of this entry.",
			"p, q and dat fit one number of ranks, and groups of nodes differ in size").Problems
	}
	set.N = int(min(float64(set.N)*math.Sqrt(float64(nodes)), maxOrder))
	in, err := set.input(m)
	if err != nil {
		return nil, bench.Cannot("Set n in the suite.", "%v", err).Problems
	}
	return in, nil
}

func planGroup(nodes []bench.Node, shares []bench.Share, what string, in input, flops float64) bench.Plan {
	for _, share := range shares {
		share.Process.Files[inputFile] = in.String()
	}
	return plan("HPL on "+what+" of "+text.Count(len(nodes), "node"), in, flops, bench.AcrossNodes(nodes, shares)...)
}

func allRanks(shares []bench.Share) (ranks int) {
	for _, share := range shares {
		ranks += share.Ranks
	}
	return ranks
}

// PlanGroup implements bench.Collective. Ranks counts those of each node.
func (p *CPUParams) PlanGroup(nodes []bench.Node, _ manifests.Hardware, _ uint64) bench.Plan {
	shares, problems := bench.PlanShares(nodes, func(host *record.Fingerprint) (bench.Share, []bench.Problem) {
		ranks := cmp.Or(p.Ranks, *cmp.Or(host.CPU.Cores, new(int)))
		if ranks < 1 || ranks > maxRanks {
			return bench.Share{}, noCores().Problems
		}
		process := p.process()
		maps.Copy(process.Env, map[string]string{
			// Open MPI must not fail on adapters that it can see but cannot open.
			"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader,tcp", "OMPI_MCA_coll": "^hcoll,ucc",
			// Ranks that wait leave their core to the kernel's TCP, or to another virtual node.
			"OMPI_MCA_mpi_yield_when_idle": "1",
		})
		return bench.Share{Ranks: ranks, Process: process}, nil
	})
	if shares == nil {
		return bench.Plan{Problems: problems}
	}
	ranks := allRanks(shares)
	in, problems := p.forGroup(len(nodes), p.machine(ranks))
	for i, node := range nodes {
		for _, problem := range tooLarge(in, node.Host, float64(shares[i].Ranks)/float64(ranks)) {
			problem.Labels = record.Labels{bench.LabelNode: node.Name}
			problems = append(problems, problem)
		}
	}
	if problems != nil {
		return bench.Plan{Problems: problems}
	}
	return planGroup(nodes, shares, text.Count(ranks, "CPU rank"), in, flopsPerRank*float64(ranks))
}

// ReadGroup implements bench.Collective.
func (p *CPUParams) ReadGroup(nodes []bench.Node, step record.Step, outputs []bench.Output) bench.Reading {
	r := readGroup(step, outputs)
	r.Fact("transport", "tcp")
	if bench.HasRDMA(nodes) {
		r.Add(record.Note, nil, "HPL on CPUs is planned over TCP, so its rate says nothing of the RDMA fabric")
	}
	return r
}

// PlanGroup implements bench.Collective. A group that has adapters uses them, whatever RDMA says.
func (p *CUDAParams) PlanGroup(nodes []bench.Node, _ manifests.Hardware, _ uint64) bench.Plan {
	rdma := p.RDMA || bench.HasRDMA(nodes)
	shares, problems := bench.PlanShares(nodes, func(host *record.Fingerprint) (bench.Share, []bench.Problem) {
		return p.share(host, rdma)
	})
	if shares == nil {
		return bench.Plan{Problems: problems}
	}
	var gpus []record.GPU
	for _, node := range nodes {
		gpus = append(gpus, node.Host.GPUs...)
	}
	in, problems := p.forGroup(len(nodes), p.machine(gpus))
	if problems != nil {
		return bench.Plan{Problems: problems}
	}
	return planGroup(nodes, shares, text.Count(len(gpus), "GPU"), in, float64(len(gpus))*p.flops(gpus[0]))
}

func (p *CUDAParams) share(host *record.Fingerprint, rdma bool) (bench.Share, []bench.Problem) {
	if len(host.GPUs) == 0 {
		return bench.Share{}, bench.NoGPU().Problems
	}
	var adapters []string
	if rdma {
		adapters = nearestAdapters(host)
		if adapters == nil {
			return bench.Share{}, bench.Cannot("Bring a port up.", noFirstPort).Problems
		}
	}
	process := p.process(host, adapters)
	if rdma {
		// MPI does not report its transport, so TCP is turned off. NCCL, which NVIDIA's HPL also uses, reports its own.
		maps.Copy(process.Env, map[string]string{
			"OMPI_MCA_btl": "^tcp,ofi", "OMPI_MCA_mtl": "^ofi", "UCX_TLS": "^tcp",
			"NCCL_DEBUG": "INFO", "NCCL_DEBUG_FILE": "/dev/stderr",
			"NCCL_IB_HCA": "=" + strings.Join(process.Devices.RDMA, ":1,") + ":1",
		})
	} else {
		name, _ := host.Address()
		process.Env["UCX_NET_DEVICES"], process.Env["NCCL_IB_DISABLE"] = name, "1"
	}
	return bench.Share{Ranks: len(host.GPUs), Process: process}, nil
}

// ReadGroup implements bench.Collective.
func (p *CUDAParams) ReadGroup(_ []bench.Node, step record.Step, outputs []bench.Output) bench.Reading {
	r := readGroup(step, outputs)
	if len(step.Processes[0].Devices.RDMA) == 0 {
		r.Fact("transport", "tcp")
		return r
	}
	transport := "rdma"
	for i, process := range step.Processes {
		if said := outputs[i].Stderr; strings.Contains(said, "NCCL INFO Using network Socket") ||
			strings.Contains(said, " via NET/Socket") {
			transport, r.Measurements = "tcp", nil
			r.AddCoded(record.Fail, record.ReasonSockets, record.Labels{bench.LabelNode: process.Node},
				"Check the node's ports, and that the image has libibverbs.",
				"HPL's NCCL fell back to TCP sockets, though the node has RDMA adapters")
		}
	}
	if transport == "tcp" || len(r.Measurements) > 0 {
		r.Fact("transport", transport)
	}
	return r
}

func readGroup(step record.Step, outputs []bench.Output) bench.Reading {
	r := readStep(bench.InRankOrder(step.Processes)[0], bench.InRankOrder(outputs)[0])
	r.CheckRanks(step, outputs)
	return r
}
