package bench

import (
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

const (
	// Launcher is a program that no image has: the guard starts the appliance's MPI launcher in its place.
	Launcher = "appliance-mpi"
	// Self is another such program: the guard starts the appliance itself, whatever the image.
	Self = "appliance-self"
	// RankLine starts each rank's standard error, on its own node. It takes the rank, their number, and the node.
	RankLine = "appliance: rank %s of %s on %s"
	// launcherPort is where a node waits for mpirun.
	launcherPort = 18400
)

// Share is one node's part of an MPI job.
type Share struct {
	Ranks int
	// Process has the command of one rank. mpirun gives every rank the first node's OMPI_ variables.
	Process record.Process
}

// PlanShares asks for each node's share.
// Problems come back with their node's label, and a share without ranks stops the plan.
func PlanShares(nodes []Node, of func(*record.Fingerprint) (Share, []Problem)) (shares []Share, problems []Problem) {
	for _, node := range nodes {
		var share Share
		found := unreachable(node, nodes)
		if found == nil {
			share, found = of(node.Host)
		}
		for _, problem := range found {
			problem.Labels = problem.Labels.With(record.Labels{LabelNode: node.Name})
			problems = append(problems, problem)
		}
		if share.Ranks > 0 {
			shares = append(shares, share)
		}
	}
	if len(shares) < len(nodes) {
		return nil, problems
	}
	return shares, append(problems, namesakes(nodes)...)
}

// namesakes notes two nodes with the same host name. The test still runs, since Open MPI 4 accepts that.
func namesakes(nodes []Node) []Problem {
	named := map[string]string{}
	for _, node := range nodes {
		if other, taken := named[node.Host.Hostname]; taken && node.Host.Hostname != "" {
			return []Problem{{
				Status: record.Note, Message: other + " and " + node.Name +
					" have the same host name, so Open MPI 5 may take them for one node and fail to start",
				Fix: "Give each node a host name of its own.",
			}}
		}
		named[node.Host.Hostname] = node.Name
	}
	return nil
}

func unreachable(node Node, group []Node) []Problem {
	if node.Host == nil {
		return Cannot("Run the single-node suite on it first.", "the node has no fingerprint").Problems
	}
	_, own := node.Host.Address()
	leadsOutside := func(other Node) bool {
		if other.Host == nil {
			return false
		}
		_, address := other.Host.Address()
		return address.IsValid() && !address.Addr().IsLoopback()
	}
	// Nodes that all have only a loopback may be one machine.
	if !own.Addr().Is4() || own.Addr().IsLoopback() && slices.ContainsFunc(group, leadsOutside) {
		return Cannot("Give it one on the network that the nodes share.",
			"the node has no IPv4 address at which Open MPI could reach it").Problems
	}
	return nil
}

// HasRDMA reports whether a group's traffic belongs on RDMA adapters: whether any node has one, up or down.
func HasRDMA(nodes []Node) bool {
	return slices.ContainsFunc(nodes, func(node Node) bool {
		return node.Host != nil && len(node.Host.DataAdapters()) > 0
	})
}

// AcrossNodes has Open MPI 4 or 5 start the shares that PlanShares gave as one job, with ranks in the nodes' order.
// The first node runs mpirun, and its process comes last, since the others must be listening by then.
func AcrossNodes(nodes []Node, shares []Share) []record.Process {
	var subnets []string
	for _, node := range nodes {
		_, address := node.Host.Address()
		subnets = append(subnets, address.Masked().String())
	}
	// Left alone, Open MPI tries every interface, and docker0 has the same address on all nodes.
	include := strings.Join(slices.Compact(slices.Sorted(slices.Values(subnets))), ",")

	processes := make([]record.Process, len(nodes))
	lead := []string{Launcher, "lead", nodes[0].Name, strconv.Itoa(shares[0].Ranks)}
	sharers := map[netip.Addr]int{}
	for i, node := range nodes {
		name, address := node.Host.Address()
		p := shares[i].Process
		p.Name, p.Node, p.Network, p.SharedMemory = "mpirun", node.Name, true, true
		p.Env = map[string]string{
			"OMPI_MCA_oob_tcp_if_include": include, "OMPI_MCA_btl_tcp_if_include": include,
			"PRTE_MCA_prte_if_include":                 include,
			"OMPI_MCA_btl_vader_single_copy_mechanism": "none", "NCCL_SOCKET_IFNAME": "=" + name,
		}
		maps.Copy(p.Env, shares[i].Process.Env)
		if i > 0 {
			p.Name, p.Listens = "ranks-"+strconv.Itoa(i), launcherPort+sharers[address.Addr()]
			sharers[address.Addr()]++
			at := address.Addr().String() + ":" + strconv.Itoa(p.Listens)
			p.Command = slices.Concat([]string{Launcher, "join", node.Name, at, "--"}, p.Command)
			lead = append(lead, at+"="+strconv.Itoa(shares[i].Ranks))
		}
		processes[i] = p
	}
	processes[0].Command = slices.Concat(lead, []string{"--"}, processes[0].Command)
	return append(processes[1:], processes[0])
}

// InRankOrder puts the processes of AcrossNodes, or their outputs, back in the nodes' order.
func InRankOrder[T any](all []T) []T { return slices.Concat(all[len(all)-1:], all[:len(all)-1]) }

// CheckRanks checks where the ranks of a step from AcrossNodes ran. Unless each
// showed on its own node, once, and no other did, the figures are not this group's and are dropped.
func (r *Reading) CheckRanks(step record.Step, outputs []Output) {
	processes, outputs := InRankOrder(step.Processes), InRankOrder(outputs)
	counts, total := make([]int, len(processes)), 0
	for i := range counts {
		word := processes[0].Command[3+i]
		counts[i], _ = strconv.Atoi(word[strings.LastIndexByte(word, '=')+1:])
		total += counts[i]
	}
	r.Fact("ranks", strconv.Itoa(total))

	anyRank := regexp.MustCompile(fmt.Sprintf(RankLine, `\S*`, `\S*`, `\S+`))
	var wrong []string
	first := 0
	for i, process := range processes {
		var want []string
		for rank := range counts[i] {
			want = append(want, fmt.Sprintf(RankLine, strconv.Itoa(first+rank), strconv.Itoa(total), process.Node))
		}
		first += counts[i]
		got := anyRank.FindAllString(outputs[i].Stderr, counts[i]+1)
		slices.Sort(want)
		if slices.Sort(got); !slices.Equal(got, want) {
			wrong = append(wrong, process.Node)
		}
	}
	if wrong != nil {
		// One node that cannot start keeps the others from starting, so no label blames them.
		r.Measurements = nil
		r.Add(record.Incomplete, nil, "the planned ranks do not show on %d of %s: %s",
			len(wrong), text.Count(len(processes), "node"), strings.Join(wrong, ", "))
	}
}
