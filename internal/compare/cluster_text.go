package compare

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/internal/text"
)

// Changes says in a few words what differs, and is empty if nothing does.
func (n Node) Changes() string {
	var words []string
	add := func(count int, noun, what string) {
		if count > 0 {
			words = append(words, text.Count(count, noun)+" "+what)
		}
	}
	if n.Renamed != "" {
		words = append(words, "now "+n.Renamed)
	}
	switch {
	case n.A == "":
		return "only in B"
	case n.B == "":
		return "only in A"
	case n.Diff != nil:
		add(len(n.Diff.Hardware.Parts), "part", "changed")
		add(len(n.Diff.Wear), "lifetime count", "changed")
		add(len(n.Diff.Hardware.Firmware), "firmware item", "changed")
		add(len(n.Diff.Software), "software item", "changed")
		for _, movement := range []Movement{Worse, Missing, Better, New} {
			add(len(n.Diff.Moved(movement)), "figure", string(movement))
		}
	case !n.Identical:
		words = append(words, "not compared, since it was not tested in both")
	}
	if len(words) == 0 && n.A != n.B {
		return "only its verdict changed"
	}
	return strings.Join(words, ", ")
}

// Changed lists the nodes in which anything differs.
func (d *Clusters) Changed() []Node {
	return slices.DeleteFunc(slices.Clone(d.Nodes), func(n Node) bool { return n.Changes() == "" })
}

// Across is the comparison of the figures across nodes.
func (d *Clusters) Across() Diff { return Diff{Figures: d.Figures} }

// Tally counts the nodes and the figures across them.
func (d *Clusters) Tally() string {
	changed := len(d.Changed())
	return fmt.Sprintf("%d changed, %d unchanged; across nodes, %s within tolerance and %d not", changed,
		len(d.Nodes)-changed, text.Count(d.Within, "figure"), len(d.Figures))
}

// WriteText prints a line for each node that changed, and the details of the first.
func (d *Clusters) WriteText(w io.Writer) {
	const mostDetailed = 20
	text.Table{{"A", d.A.String()}, {"B", d.B.String()}, {"Nodes", d.Tally()}}.Write(w)
	changed := d.Changed()
	var lines text.Table
	for _, n := range changed {
		lines.Add("  "+n.Name, fmt.Sprintf("%s → %s", cmp.Or(n.A, "-"), cmp.Or(n.B, "-")), n.Changes())
	}
	section(w, "Nodes that changed", lines)
	for i, n := range slices.DeleteFunc(changed, func(n Node) bool { return n.Diff == nil }) {
		if i == mostDetailed {
			fmt.Fprintln(w, "\nFor the other nodes, see --json or --node NAME.")
			break
		}
		fmt.Fprintf(w, "\n== %s ==\n", text.Safe(n.Name))
		n.Diff.WriteChanges(w, "A", "B")
	}
	if len(d.Figures) > 0 {
		fmt.Fprintln(w, "\n== Across nodes ==")
		d.Across().WriteChanges(w, "A", "B")
	}
}
