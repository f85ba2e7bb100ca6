package nccl

import (
	"maps"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// PlanGroup implements bench.Collective, with one rank on each GPU of each node.
func (p *Params) PlanGroup(nodes []bench.Node, _ manifests.Hardware, _ uint64) bench.Plan {
	collective := p.Collectives[0]
	var plan bench.Plan
	const fix = "Give each collective an entry of its own."
	if slices.Equal(p.Collectives, collectives()) {
		plan.Problems = []bench.Problem{{
			Status:  record.Note,
			Message: "of the default collectives, only " + collective + " runs across nodes", Fix: fix,
		}}
	} else if len(p.Collectives) > 1 {
		return bench.Cannot(fix, "an entry runs one collective across nodes, and this one names %d", len(p.Collectives))
	}
	rdma := bench.HasRDMA(nodes) || p.ForceNetwork || p.order != nil
	shares, problems := bench.PlanShares(nodes, func(host *record.Fingerprint) (bench.Share, []bench.Problem) {
		return p.share(host, rdma)
	})
	plan.Problems = append(plan.Problems, problems...)
	if shares == nil {
		return plan
	}

	// Rates are low guesses, in bytes a second.
	iterations, warmup, rate, largest := 20, 5, int64(10e9), largestAcross
	if !rdma {
		iterations, warmup, rate, largest = 5, 2, 100e6, 256<<20
	}
	for _, node := range nodes {
		largest = min(largest, roomFor(node.Host.GPUs))
	}
	command, seconds := p.sweepOf(collective, largest, iterations, warmup, rate)
	meeting := float64(30 + len(nodes)/4)
	deadline := 10*(seconds+meeting) + 180
	if p.stretch != nil {
		p.stretch.apply(command)
		// At a third of its pace, a slice is far under any floor, or hangs.
		seconds = p.stretch.length.Seconds()
		deadline += 3 * seconds
	}
	for i := range shares {
		shares[i].Process.Command, shares[i].Process.Labels = command, record.Labels{labelCollective: collective}
	}
	plan.Steps = []record.Step{{
		Title:         "NCCL " + collective + " on " + text.Count(len(nodes), "node"),
		ExpectSeconds: seconds + meeting, DeadlineSeconds: deadline,
		Processes: bench.AcrossNodes(nodes, shares),
	}}
	return plan
}

func (p *Params) share(host *record.Fingerprint, rdma bool) (bench.Share, []bench.Problem) {
	if len(host.GPUs) == 0 {
		return bench.Share{}, bench.NoGPU().Problems
	}
	process := record.Process{Image: name, Devices: record.Devices{GPUs: bench.GPUs(host.GPUs...)}, Env: environment()}
	delete(process.Env, "NCCL_SOCKET_IFNAME")
	maps.Copy(process.Env, map[string]string{
		// TUNING names each call's algorithm. NVLink between nodes would leave the adapters untested.
		"NCCL_DEBUG_SUBSYS": "INIT,ENV,TUNING", "NCCL_MNNVL_ENABLE": "0", "OMPI_MCA_btl": "self,vader,tcp",
	})
	if p.quiet {
		process.Env["NCCL_DEBUG"] = "WARN"
	}
	if p.SHARP {
		process.Env["NCCL_COLLNET_ENABLE"] = "1"
	} else {
		// Only a ring's bus bandwidth is the rate of the network. With a tree, two nodes show nearly twice that
		// rate, and a slow node meets the limit (github.com/NVIDIA/nccl-tests/issues/196).
		process.Env["NCCL_ALGO"] = "Ring"
	}
	var problems []bench.Problem
	if rdma {
		var ports []port
		ports, problems = p.choosePorts(host)
		if len(ports) == 0 {
			// Between nodes, a group cannot do without them.
			for i := range problems {
				problems[i].Status = record.Incomplete
			}
			return bench.Share{}, problems
		}
		if p.ForceNetwork {
			throughAdapters(&process, ports)
		} else {
			withAdapters(&process, ports)
		}
	}
	return bench.Share{Ranks: len(host.GPUs), Process: process}, problems
}

// ReadGroup implements bench.Collective.
func (p *Params) ReadGroup(_ []bench.Node, step record.Step, outputs []bench.Output) bench.Reading {
	processes, printed := bench.InRankOrder(step.Processes), bench.InRankOrder(outputs)
	whole := processes[0]
	whole.Devices.GPUs = nil
	for _, process := range processes {
		whole.Devices.GPUs = append(whole.Devices.GPUs, process.Devices.GPUs...)
	}
	stderr, own := make([][]string, len(processes)), make([]run, len(processes))
	bench.SideBySide(len(processes), func(i int) {
		stderr[i] = bench.Lines(printed[i].Stderr)
		own[i].readStderr(stderr[i])
	})
	j := readRun(whole, printed[0].Stdout, slices.Concat(stderr...))
	j.CheckRanks(step, outputs)

	measured := len(j.Measurements) > 0
	for i, process := range processes {
		j.network(process, own[i].debug, measured && !p.quiet)
	}
	j.offloads(p.SHARP && measured)
	var reading bench.Reading
	reading.Merge(*j.Reading, whole.Labels)
	return p.bindGPUDirect(reading)
}

// network checks that a node's log shows traffic through its adapters, if it has any.
func (j *judge) network(process record.Process, d debug, measured bool) {
	node := record.Labels{bench.LabelNode: process.Node}
	ports, rdma := process.Env[portsVariable]
	switch {
	case !rdma:
	case d.socketChannel || slices.Contains(d.networks, "Socket"):
		j.Measurements = nil
		j.AddCoded(record.Fail, record.ReasonSockets, node, socketsFix,
			"NCCL fell back to TCP sockets, though the node has RDMA adapters")
	case !measured:
	case !slices.ContainsFunc(d.transports, func(transport string) bool { return strings.Contains(transport, "NET/") }):
		j.Measurements = nil
		j.Add(record.Incomplete, node,
			"NCCL names no connection to another node, so the traffic may not have gone through the adapters")
	default:
		j.gpuDirect(d, node)
		j.unlisted(d, strings.Split(strings.TrimPrefix(ports, "="), ","), node)
	}
}

// offloads records whether switches did part of the work, which puts bus bandwidth above a link's rate.
// NCCL may set an offload up and then not use it.
func (j *judge) offloads(wantSHARP bool) {
	d := j.run.debug
	if len(d.algorithms) == 0 {
		return
	}
	j.Fact("algorithms", strings.Join(d.algorithms, ", "))
	chose := func(prefix string) bool {
		return slices.ContainsFunc(d.algorithms, func(algorithm string) bool {
			return strings.HasPrefix(algorithm, prefix)
		})
	}
	// Between nodes, plain NVLS goes through the collective network too.
	sharp := (chose("COLLNET") || slices.Contains(d.algorithms, "NVLS")) &&
		slices.ContainsFunc(d.transports, func(transport string) bool {
			return strings.HasPrefix(transport, "COLLNET/SHARP")
		})
	for offload, used := range map[string]bool{"nvls": chose("NVLS"), "sharp": sharp} {
		if used {
			j.Fact(offload, "used")
		} else {
			j.Fact(offload, "not used")
		}
	}
	if wantSHARP && !sharp {
		j.AddFix(record.Warn, nil,
			"Check that sharp_am runs on the fabric, and that the image has NCCL's SHARP plug-in.",
			"SHARP was asked for and not used")
	}
}

// algorithmName spells one way what NCCL prints as a name or, in older versions, as a number.
func algorithmName(word string) string {
	names := []string{"TREE", "RING", "COLLNET_DIRECT", "COLLNET_CHAIN", "NVLS", "NVLS_TREE", "PAT"}
	if n := whole(word); n >= 0 && n < int64(len(names)) {
		return names[n]
	}
	return strings.ToUpper(word)
}
