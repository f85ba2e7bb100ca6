package compare

import (
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/delivery"
)

// Clusters is what changed from cluster A to cluster B.
type Clusters struct {
	Kind bundles.Kind `json:"kind"`
	A    Side         `json:"a"`
	B    Side         `json:"b"`
	// Nodes has those of A, and then those that only B has.
	Nodes []Node `json:"nodes"`
	// Figures are those across nodes that left their tolerance, and Within counts the others.
	Figures []Figure `json:"figures"`
	Within  int      `json:"within"`
}

// Node is one node in both clusters. A verdict is empty where that side has no such node.
type Node struct {
	Name string `json:"name"`
	// Renamed is its name in B, if it has another there.
	Renamed string         `json:"renamed,omitempty"`
	A       record.Verdict `json:"a,omitempty"`
	B       record.Verdict `json:"b,omitempty"`
	// Identical is true if both hold the very same bundle of it.
	Identical bool `json:"identical,omitempty"`
	// Diff is nil unless each has a bundle of its own. It leaves out the parts and wear
	// that stayed, and the figures within their tolerance, which Within counts.
	Diff   *Diff `json:"diff,omitempty"`
	Within int   `json:"within,omitempty"`
}

func compareClusters(a, b *Delivery) *Clusters {
	d := &Clusters{Kind: bundles.KindCluster, A: a.Side(), B: b.Side()}
	partners, paired, names := partnersOf(a, b), map[int]bool{}, map[string]string{}
	for i, before := range a.Summary.Nodes {
		node := Node{Name: before.Name, A: a.NodeVerdict(i)}
		if j, ok := partners[i]; ok {
			after := b.Summary.Nodes[j]
			paired[j], names[after.Name], node.B = true, before.Name, b.NodeVerdict(j)
			if after.Name != before.Name {
				node.Renamed = after.Name
			}
			node.Identical = before.ID != "" && before.ID == after.ID
			if !node.Identical && before.ID != "" && after.ID != "" {
				node.Diff = new(Compare(a.Run(i), b.Run(j)))
				node.Diff.A.Verdict, node.Diff.B.Verdict, node.Within = node.A, node.B, node.Diff.Trim()
			}
		}
		d.Nodes = append(d.Nodes, node)
	}
	for j, after := range b.Summary.Nodes {
		if !paired[j] {
			d.Nodes = append(d.Nodes, Node{Name: after.Name, B: b.NodeVerdict(j)})
		}
	}
	d.Figures, d.Within = leftTolerance(shortenSweeps(acrossFigures(a, b, names)))
	return d
}

// counterpart gives b's name for a node of a, or the same name if none pairs with it.
func counterpart(a, b *Delivery, name string) string {
	i := slices.IndexFunc(a.Summary.Nodes, func(n delivery.Node) bool { return strings.EqualFold(n.Name, name) })
	if j, paired := partnersOf(a, b)[i]; paired {
		return b.Summary.Nodes[j].Name
	}
	return name
}

// partnersOf maps the index of each node of a to that of its partner in b. Either may be a replay of the other.
func partnersOf(a, b *Delivery) map[int]int {
	known := Repeats(a, b)
	for j, i := range Repeats(b, a) {
		known[i] = j
	}
	return pairNodes(a.Summary.Nodes, b.Summary.Nodes, known)
}

// pairNodes adds to the known pairs by name, and then by serial, since a customer may rename a delivery.
func pairNodes(a, b []delivery.Node, known map[int]int) map[int]int {
	partners, taken := map[int]int{}, map[int]bool{}
	for i, j := range known {
		partners[i], taken[j] = j, true
	}
	for _, key := range []func(delivery.Node) string{
		func(n delivery.Node) string { return strings.ToLower(n.Name) },
		func(n delivery.Node) string { return strings.ToLower(identifier(n.Serial)) },
	} {
		waiting := map[string][]int{}
		for j, node := range b {
			if !taken[j] && key(node) != "" {
				waiting[key(node)] = append(waiting[key(node)], j)
			}
		}
		for i, node := range a {
			if _, done := partners[i]; !done && len(waiting[key(node)]) > 0 {
				j := waiting[key(node)][0]
				partners[i], taken[j], waiting[key(node)] = j, true, waiting[key(node)][1:]
			}
		}
	}
	return partners
}

// Trim drops the parts and wear that stayed, and the figures within their tolerance. It counts those figures.
func (d *Diff) Trim() (within int) {
	d.Hardware.Parts = slices.Clone(slices.DeleteFunc(d.Hardware.Parts, func(p Pair) bool {
		return p.Fate == Kept || p.Fate == Unidentified
	}))
	d.Wear = d.Worn()
	d.Figures, within = leftTolerance(d.Figures)
	return within
}

// leftTolerance keeps the figures that moved, and counts the others.
func leftTolerance(figures []Figure) (moved []Figure, within int) {
	moved = []Figure{}
	for _, f := range figures {
		if f.Movement != Within {
			moved = append(moved, f)
		}
	}
	return moved, len(figures) - len(moved)
}
