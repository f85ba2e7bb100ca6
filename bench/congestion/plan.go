package congestion

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/perftest"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

const (
	floodFlag = "--flood"
	// portSpan is how many port numbers it may take at one address.
	portSpan = 1000
	// mostSenders is the most nodes that flood one node.
	mostSenders = 16
)

// member is a node that takes part, with its end on each rail.
type member struct {
	bench.Node
	ends []bench.End
	// draw orders the members at random. It does not depend on the order of the host list.
	draw string
}

func (m member) address() netip.Addr {
	_, prefix := m.Host.Address()
	return prefix.Addr()
}

// members gives the nodes that are on all the usual rails, in the order of the draw. It names the others.
func (p *Params) members(nodes []bench.Node, seed uint64) (all []member, problems []bench.Problem) {
	flows, counts, rails := p.flows(), map[int]int{}, 0
	leaveOut := func(name, fix string, why any) {
		problem := bench.Cannot(fix, "%s took no part: %s", name, why).Problems[0]
		problem.Labels = record.Labels{bench.LabelNode: name}
		problems = append(problems, problem)
	}
	for _, node := range nodes {
		sum := sha256.Sum256(fmt.Appendln(nil, seed, node.Name))
		m, found := member{node, []bench.End{{Node: node}}, string(sum[:])}, []bench.Problem(nil)
		if !m.address().IsValid() {
			found = []bench.Problem{bench.NoAddress()}
		} else if p.Network == overRDMA {
			m.ends, found = flows.Ends(node)
		}
		if i := slices.IndexFunc(found, func(f bench.Problem) bool { return f.Status == record.Incomplete }); i >= 0 {
			leaveOut(node.Name, found[i].Fix, said(found[i]))
			continue
		}
		all = append(all, m)
		n := len(m.ends)
		if counts[n]++; cmp.Or(counts[n]-counts[rails], n-rails) > 0 || rails == 0 {
			rails = n
		}
	}
	all = slices.DeleteFunc(all, func(m member) bool {
		if len(m.ends) != rails || rails == 0 {
			leaveOut(m.Name, "Choose the ports in the suite.",
				record.Say("it has %d usable RDMA ports, and most nodes have %d", len(m.ends), rails))
			return true
		}
		return false
	})
	slices.SortFunc(all, func(a, b member) int { return cmp.Compare(a.draw, b.draw) })
	return all, problems
}

// targets gives, for each of n nodes, the one that it sends to. The last fifth are the probes, in a ring.
// Half of the others flood a few of their number (incast), which backs traffic up into the switches.
// The other half send in a ring, which fills the links between the switches.
func targets(n int) (to []int, flooders int) {
	to, flooders = make([]int, n), n-max(2, (n+2)/5)
	incast := flooders / 2
	if incast < 3 {
		incast = flooders
	}
	groups := (incast + mostSenders) / (mostSenders + 1)
	for i := range to {
		switch {
		case i < groups:
			to[i] = i + groups
		case i < incast:
			to[i] = i % groups
		case i < flooders:
			to[i] = incast + (i+1-incast)%(flooders-incast)
		default:
			to[i] = flooders + (i+1-flooders)%(n-flooders)
		}
	}
	return to, flooders
}

// PlanGroup implements bench.Collective. Each port has a process, and all rails run at once.
func (p *Params) PlanGroup(nodes []bench.Node, _ manifests.Hardware, seed uint64) bench.Plan {
	if p.Network == overRDMA && !bench.HasRDMA(nodes) {
		return bench.Cannot("To test the network of the nodes' addresses, give it network: tcp.",
			"no node has an RDMA adapter")
	}
	members, problems := p.members(nodes, seed)
	if len(members) < p.LeastNodes() {
		few := bench.Cannot("Test more nodes together, or drop the entry from the suite.",
			"it needs %d nodes, two to measure and two to flood, and has %d", p.LeastNodes(), len(members))
		return bench.Plan{Problems: append(few.Problems, problems...)}
	}
	if p.Network == overTCP && bench.HasRDMA(nodes) {
		note := bench.Cannot("", "it ran over TCP, and so says nothing of the RDMA fabric").Problems[0]
		note.Status = record.Note
		problems = append(problems, note)
	}
	pl := planner{Params: p, flows: p.flows(), members: members, taken: map[netip.Addr]int{}}
	pl.lead = pl.listen(members[0])
	step := record.Step{Title: "Congestion", ExpectSeconds: p.seconds(), DeadlineSeconds: 900 + p.seconds()}
	for rail := range members[0].ends {
		processes, refused := pl.rail(rail)
		if refused != nil {
			return bench.Plan{Problems: append(refused, problems...)}
		}
		step.Processes = append(step.Processes, processes...)
	}
	lead := &step.Processes[0]
	lead.Listens = int(pl.lead.Port())
	lead.Command = append(lead.Command, "--listen", pl.lead.String(), "--members", strconv.Itoa(len(step.Processes)))
	return bench.Plan{Steps: []record.Step{step}, Problems: problems}
}

type planner struct {
	*Params
	flows   perftest.Flows
	members []member
	lead    netip.AddrPort
	// taken counts the port numbers in use, by address, since nodes may be one machine.
	taken map[netip.Addr]int
}

func (pl *planner) slot(m member) int {
	pl.taken[m.address()]++
	return (pl.taken[m.address()] - 1) % portSpan
}

func (pl *planner) listen(m member) netip.AddrPort {
	return netip.AddrPortFrom(m.address(), uint16(pl.FirstPort+pl.slot(m))) //nolint:gosec // Check bounds it
}

// rail gives the members' processes on one rail.
func (pl *planner) rail(rail int) ([]record.Process, []bench.Problem) {
	to, flooders := targets(len(pl.members))
	all, listens := make([]record.Process, len(to)), make([]netip.AddrPort, len(to))
	add := func(i int, words ...string) { all[i].Command = append(all[i].Command, words...) }
	for i, m := range pl.members {
		all[i] = record.Process{
			Name: fmt.Sprintf("probe-%d-%d", i+1, rail), Node: m.Name, Image: pl.Needs().Image, Network: true,
			Labels: m.ends[rail].Labels.With(record.Labels{bench.LabelPeerNode: pl.members[to[i]].Name}),
		}
		add(i, bench.Self, "internal", "hostbench", "congestion", "--lead", pl.lead.String())
		if i < flooders {
			all[i].Name = fmt.Sprintf("flood-%d-%d", i+1, rail)
			add(i, floodFlag)
		}
		if listens[i] = pl.lead; i > 0 && pl.Network == overTCP {
			listens[i] = pl.listen(m)
			add(i, "--listen", listens[i].String())
		}
	}
	for i, m := range pl.members {
		if pl.Network == overTCP {
			add(i, "--to", listens[to[i]].String(), "--seconds", fmt.Sprint(pl.Duration.Seconds()))
			continue
		}
		tests, peer := []string{writeLatency, writeBandwidth, writeLatency, writeBandwidth}, pl.members[to[i]]
		if i < flooders {
			tests = []string{writeBandwidth}
		}
		for _, test := range tests {
			pair := pl.flows.PlanPair(m.ends[rail], peer.ends[rail], test, pl.slot(peer), 0)
			if pair.Steps == nil {
				return nil, pair.Problems
			}
			server, client := pair.Steps[0].Processes[0], pair.Steps[0].Processes[1]
			if i < flooders {
				server.Command, client.Command = endless(server.Command), endless(client.Command)
			}
			add(to[i], "--server", strings.Join(server.Command, " "))
			add(i, "--client", strings.Join(client.Command, " "))
			all[i].Devices, all[i].NUMA, all[i].Labels[bench.LabelRail] = client.Devices, client.NUMA, strconv.Itoa(rail)
		}
	}
	return all, nil
}

// perftest's tests.
const (
	writeLatency   = "write_lat"
	writeBandwidth = "write_bw"
)

// endless makes a bandwidth test run until it is stopped, and print a row each second.
func endless(command []string) []string {
	command[slices.Index(command, "-D")+1] = "1"
	return slices.Insert(command, 1, "--run_infinitely")
}

// said gives a problem's message, in a form that can be translated where it has one.
func said(problem bench.Problem) any {
	if problem.Phrase != nil {
		return problem.Phrase
	}
	return problem.Message
}
