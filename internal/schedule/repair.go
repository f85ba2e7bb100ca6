package schedule

import (
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/plan"
)

// History is what a repair needs of the series before it.
type History struct {
	// Peers are figures of pairs that passed. All pairs of a repair may share one slow port, so they alone set no level.
	Peers []record.Measurement `json:"peers,omitempty"`
	// Open are the pairs that went wrong with neither end to blame, as client and server. They must meet again.
	Open [][2]string `json:"open,omitempty"`
}

// After gives the history once a series has ended, in which the nodes named in proven passed every test.
func (h History) After(r Result, proven []string) History {
	open := slices.DeleteFunc(slices.Clone(h.Open), func(p [2]string) bool {
		return slices.Contains(proven, p[client]) || slices.Contains(proven, p[server])
	})
	for _, p := range r.Open {
		if !slices.Contains(open, p) {
			open = append(open, p)
		}
	}
	return History{slices.Concat(h.Peers, r.Peers), open}
}

// ForSeries starts on a series as it is on record. nodes are those of its bundles. A repair's series runs only
// what touches a retested node. Its other nodes still show how the delivery is built and cabled.
func ForSeries(suite *plan.Suite, seed uint64, nodes []Node, series record.Series, before History) *Machine {
	if series.Repair == 0 {
		return New(suite, seed, nodes, series.Only...)
	}
	r := &repair{Series: series, History: before}
	m := newMachine(suite, seed, r)
	m.addStages(r.arrange(nodes), nil)
	m.opening = slices.DeleteFunc(m.opening, func(f record.Finding) bool {
		node := f.Labels[bench.LabelNode]
		return node != "" && !r.has(node)
	})
	for _, p := range before.Open {
		for role, node := range p {
			if other := p[1-role]; slices.Contains(r.Retested, node) && !r.has(other) {
				f := record.NewFinding(record.Incomplete, "not-run",
					"%s has not met %s again, with which it went wrong before", node, other)
				f.Labels = nodeLabel(node)
				m.opening = append(m.opening, f)
			}
		}
	}
	return m
}

// PartnersWanted is how many proven nodes a repair of so many nodes needs, if there are that many.
// Two can tell a bad node from a bad partner.
func PartnersWanted(suite *plan.Suite, retested int) int {
	for _, entry := range suite.Cluster {
		_, wide := entry.Benchmark.(bench.FabricWide)
		if pairwise, ok := entry.Benchmark.(bench.Pairwise); wide || ok && pairwise.AllPairs() {
			return record.MaxNodes
		}
	}
	return max(retested, 2)
}

// repair narrows a machine to some of its nodes. A nil one leaves all in.
type repair struct {
	record.Series
	History
}

func (r *repair) isPartner(node string) bool { return r != nil && slices.Contains(r.Partners, node) }

func (r *repair) has(node string) bool {
	return r == nil || r.Tests(node)
}

func (r *repair) retests(node string) bool { return r.has(node) && !r.isPartner(node) }

// arrange alternates retested nodes and partners, so that a ring pairs each with the other kind. The rest come last.
func (r *repair) arrange(nodes []Node) (arranged []Node) {
	var retested, partners, rest []Node
	for _, node := range nodes {
		switch {
		case r.isPartner(node.Name):
			partners = append(partners, node)
		case r.has(node.Name):
			retested = append(retested, node)
		default:
			rest = append(rest, node)
		}
	}
	both := min(len(retested), len(partners))
	for i := range both {
		arranged = append(arranged, retested[i], partners[i])
	}
	return slices.Concat(arranged, retested[both:], partners[both:], rest)
}

// narrow keeps the ends of a track that take part, and gives it the earlier figures of its rail.
func (r *repair) narrow(t *track) {
	if r == nil {
		return
	}
	host, rail := t.ends[0].Node.Host, t.labels()[bench.LabelRail]
	t.repair = r
	for _, m := range r.Peers {
		if m.Benchmark == t.entry.Name && m.Labels[bench.LabelRail] == rail {
			t.earlier = append(t.earlier, grade.Across{Measurement: m, Host: host})
		}
	}
	t.ends = slices.DeleteFunc(slices.Clone(t.ends), func(e bench.End) bool { return !r.has(e.Node.Name) })
}

// pairRails lets a repair test two rails at once, if on every node their ports belong to different NUMA nodes.
// They then share no PCIe link and no memory, so neither can slow the other.
func (r *repair) pairRails(tracks []*track) {
	if r == nil {
		return
	}
	for i, t := range tracks[:len(tracks)/2] {
		other := tracks[i+(len(tracks)+1)/2]
		apart := func(a, b bench.End) bool {
			here, there := numaOf(a), numaOf(b)
			return a.Node.Name == b.Node.Name && here >= 0 && there >= 0 && here != there
		}
		if slices.EqualFunc(t.ends, other.ends, apart) {
			t.beside, other.led = other, true
		}
	}
}

// numaOf gives the NUMA node of an end's port, or -1 if that is unknown.
func numaOf(end bench.End) int {
	name, _, _ := strings.Cut(end.Labels[bench.LabelPort], ":")
	for _, adapter := range end.Node.Host.RDMA {
		if adapter.Name == name && adapter.PCI != nil && adapter.PCI.NUMA != nil {
			return *adapter.PCI.NUMA
		}
	}
	return -1
}

// unmet reports the retested nodes of an entry in which all must meet, if some node of the delivery is not there.
func (r *repair) unmet(entry plan.Entry, members []Node) (findings []record.Finding) {
	var absent []string
	for _, node := range members {
		if !r.has(node.Name) {
			absent = append(absent, node.Name)
		}
	}
	if absent == nil {
		return nil
	}
	for _, node := range r.Retested {
		findings = append(findings, finding(entry, record.Incomplete, "not-run", nodeLabel(node),
			"%s has to meet every node, and has not met %s", node, some(absent)))
	}
	return findings
}

// betweenPartners is true of a pair that a repair leaves out, since both its ends are proven.
func (t *track) betweenPartners(p pair) bool {
	return t.repair.isPartner(t.name(p[client]).Node) && t.repair.isPartner(t.name(p[server]).Node)
}

// stillOpen gives the history's open pairs that have not met on this track.
func (t *track) stillOpen() (pairs []pair) {
	if t.repair == nil {
		return nil
	}
	for _, nodes := range t.repair.Open {
		var p pair
		for role, node := range nodes {
			p[role] = slices.IndexFunc(t.ends, func(e bench.End) bool { return e.Node.Name == node })
		}
		if min(p[client], p[server]) >= 0 && !t.met[p] {
			pairs = append(pairs, p)
		}
	}
	return pairs
}
