package schedule

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/plan"
)

// addRails adds a stage for each test on each rail.
func (m *Machine) addRails(entry plan.Entry, benchmark bench.Pairwise, nodes []Node) {
	ends, noted, faulted := make([][]bench.End, len(nodes)), map[string]bool{}, map[int]bool{}
	for i, node := range nodes {
		var problems []bench.Problem
		ends[i], problems = benchmark.Ends(node)
		if len(ends[i])+len(problems) == 0 {
			problems = bench.Cannot("", "it found nothing to test on this node").Problems
		}
		for _, problem := range problems {
			faulted[i] = faulted[i] || bad(problem.Status)
			// Nodes with the same hardware have the same notes, so each note is reported once.
			if problem.Status != record.Note {
				problem.Labels = problem.Labels.With(nodeLabel(node.Name))
			} else if noted[problem.Message] {
				continue
			}
			noted[problem.Message] = true
			m.opening = append(m.opening, problem.Finding("plan", record.Origin{Benchmark: entry.Name}))
		}
		ports := map[string]bool{}
		for _, e := range ends[i] {
			ports[e.Labels[bench.LabelPort]] = true
		}
		m.ports[node.Name] = max(m.ports[node.Name], len(ports))
	}
	rails, usual := railsOf(ends)
	// most is the highest count that at least two nodes have.
	// The port that one node alone has is reported as having no partner.
	counts := make([]int, len(ends))
	for i := range ends {
		counts[i] = len(ends[i])
	}
	slices.Sort(counts)
	most := counts[len(counts)-2]
	for i, node := range nodes {
		// A port that looks like a spare on one host is not a spare if the other hosts use theirs.
		if !faulted[i] && len(ends[i]) < usual {
			m.opening = append(m.opening, finding(entry, record.Incomplete, "rail-missing", nodeLabel(node.Name),
				"%s is on %d rails, and most nodes are on %d", node.Name, len(ends[i]), usual))
		} else if !faulted[i] && len(ends[i]) < most {
			// One dead leaf switch can take a rail from most of the nodes.
			m.opening = append(m.opening, finding(entry, record.Incomplete, "rail-missing", nodeLabel(node.Name),
				"%s is on %d rails, and some nodes are on %d", node.Name, len(ends[i]), most))
		}
	}
	for _, test := range benchmark.PairTests() {
		var tracks []*track
		for number, rail := range rails {
			if !slices.ContainsFunc(rail, func(e bench.End) bool { return m.repair.retests(e.Node.Name) }) {
				continue
			}
			t := &track{
				suite: m.suite, entry: entry, benchmark: benchmark,
				test: test, rail: number, ends: rail, met: map[pair]bool{},
			}
			m.repair.narrow(t)
			m.stages, tracks = append(m.stages, t), append(tracks, t)
		}
		m.repair.pairRails(tracks)
	}
	if benchmark.AllPairs() {
		m.opening = append(m.opening, m.repair.unmet(entry, nodes)...)
	}
}

// railsOf sorts the usable ends of each node into rails, numbered as in the most common layout.
// A node with the usual number of ends is matched by their order. Any other node is matched by their
// places, so that a missing adapter does not shift the rest onto other rails.
func railsOf(nodes [][]bench.End) (rails [][]bench.End, usualCount int) {
	var usual []bench.End
	builds, most := map[string]int{}, 0
	for _, ends := range nodes {
		var build strings.Builder
		for _, e := range ends {
			fmt.Fprintln(&build, e.Place)
		}
		builds[build.String()]++
		if n := builds[build.String()]; len(ends) > 0 && (n > most || n == most && len(ends) > len(usual)) {
			usual, most = ends, n
		}
	}
	rails, railAt := make([][]bench.End, len(usual)), map[string]int{}
	for i, e := range usual {
		railAt[e.Place] = i
	}
	for _, ends := range nodes {
		for i, e := range ends {
			rail, known := railAt[e.Place]
			if len(ends) == len(usual) {
				rail = i
			} else if !known {
				rail = len(rails)
				railAt[e.Place] = rail
				rails = append(rails, nil)
			}
			if !e.Unusable {
				rails[rail] = append(rails[rail], e)
			}
		}
	}
	return rails, len(usual)
}

// pair is a client and a server, as indices of a rail's ends.
type pair [2]int

const client, server = 0, 1

// ring makes each end the client of the next.
// Every other pair goes first, so that it packs into two rounds, or three if the count is odd.
func ring(ends []int) []pair {
	var pairs []pair
	for start := 0; start < 2 && len(ends) > 1; start++ {
		for i := start; i < len(ends); i += 2 {
			pairs = append(pairs, pair{ends[i], ends[(i+1)%len(ends)]})
		}
	}
	return pairs
}

// turns is how many rounds it takes for all of n ends to meet.
func turns(n int) int { return n + n%2 - 1 }

// circle gives one round of a round robin, in which each end is the client about half the time.
func circle(n, turn int) []pair {
	size := turns(n)
	var pairs []pair
	if size < n {
		pairs = append(pairs, pair{turn, size})
	}
	for step := 1; step <= size/2; step++ {
		pairs = append(pairs, pair{(turn + step) % size, (turn + size - step) % size})
	}
	for i, p := range pairs {
		if (p[client]+p[server])%2 == 0 == (p[client] < p[server]) {
			pairs[i] = pair{p[server], p[client]}
		}
	}
	return pairs
}

// disjoint keeps the pairs that share no end with one before them.
func disjoint(pairs []pair) []pair {
	busy := map[int]bool{}
	return slices.DeleteFunc(pairs, func(p pair) bool {
		if busy[p[client]] || busy[p[server]] {
			return true
		}
		busy[p[client]], busy[p[server]] = true, true
		return false
	})
}
