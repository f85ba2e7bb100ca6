package replay

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/compare"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// mostLines is how many lines a section has, however many nodes there are. JSON has the rest.
const mostLines = 12

// namesShown is how many nodes a line names.
const namesShown = 3

// String gives the customer's name for the node, and the bundle's if that is another.
func (p Pair) String() string {
	if p.Name == "" || p.Here == "" || strings.EqualFold(p.Name, p.Here) {
		return cmp.Or(p.Here, p.Name)
	}
	return p.Here + " (the bundle's " + p.Name + ")"
}

// groups collects the names of nodes under headings, which keep the order in which they first came.
type groups struct {
	headings []string
	names    map[string][]string
}

func (g *groups) add(heading, name string) {
	if g.names == nil {
		g.names = map[string][]string{}
	}
	g.names[heading] = append(g.names[heading], name)
	if len(g.names[heading]) == 1 {
		g.headings = append(g.headings, heading)
	}
}

// rows gives a line for each heading, the first with the label.
func (g *groups) rows(label string) (table text.Table) {
	for _, heading := range g.headings {
		table.Add(label, fmt.Sprintf("%s %s: %s", text.Count(len(g.names[heading]), "node"), heading,
			text.First(namesShown, g.names[heading])))
		label = ""
	}
	return table
}

// pairing says how the nodes were paired, and whether they are the same hardware.
func pairing(pairs []Pair) text.Table {
	var paired, hardware groups
	for _, p := range pairs {
		switch {
		case p.Here == "":
			paired.add("of the bundle with no counterpart, and so not reproduced", p.Name)
		case p.Name == "":
			paired.add("of yours beyond the bundle's, so collectives have another size and are not reproduced", p.Here)
		default:
			paired.add(map[string]string{
				BySerial: "by serial or UUID", ByName: "by name", ByOrder: "by order in the list",
			}[p.By], p.String())
		}
		if p.Hardware != "" {
			hardware.add(map[compare.Identity]string{
				compare.SameHardware:    "the same",
				compare.ChangedHardware: "NOT THE SAME, with parts swapped, added or removed",
				compare.OtherHardware:   "NOT THE SAME, with no serial or UUID that agrees",
				compare.UnknownHardware: "not known to be the same",
			}[p.Hardware], p.Here)
		}
	}
	return slices.Concat(paired.rows("Paired"), hardware.rows("Hardware"))
}

func shortened(table text.Table, indent ...string) text.Table {
	if len(table) <= mostLines+1 {
		return table
	}
	return append(table[:mostLines], append(indent, fmt.Sprintf("  and %d more: see --json", len(table)-mostLines)))
}

// WriteText prints what is taken from the bundle, and for whom.
func (c *Cluster) WriteText(w io.Writer) {
	table := pairing(c.Nodes)
	table.Add("Seeds", fmt.Sprintf("each node its original's, and %d between nodes", c.Seed))
	label := "Between nodes"
	for _, entry := range c.Suite.Cluster {
		table.Add(label, fmt.Sprintf("%s {%s}", entry.Name, text.Clip(compare.Method(entry), 600)))
		label = ""
	}
	var notes groups
	for _, p := range c.Nodes {
		for _, note := range p.Notes {
			notes.add(note, p.Here)
		}
	}
	var ofNodes text.Table
	for _, note := range notes.headings {
		ofNodes.Add("Note", text.First(namesShown, notes.names[note])+": "+note)
	}
	slices.Concat(noted(table, c.Notes), shortened(ofNodes, "")).Write(w)
}

// WriteText prints the outcome, with the result last.
func (o *ClusterOutcome) WriteText(w io.Writer) {
	o.head().Write(w)
	section := func(title string, header []string, table text.Table) {
		if len(table) > 0 {
			fmt.Fprintf(w, "\n%s\n", title)
			slices.DeleteFunc(append(text.Table{header}, shortened(table)...), func(row []string) bool {
				return row == nil
			}).Write(w)
		}
	}
	var nodes, figures, changes text.Table
	for _, result := range []string{NotReproduced, Unfinished} {
		for _, n := range o.Nodes {
			if n.Result == result {
				nodes.Add("  "+n.String(), text.Clip(strings.Join(n.Unreproduced, "; "), 400))
			}
		}
	}
	for _, n := range o.Nodes {
		if n.Diff == nil {
			continue
		}
		for _, row := range failing(n.Diff.Figures) {
			figures.Add(slices.Insert(row, 1, n.Here)...)
		}
		built := &compare.Diff{Hardware: n.Diff.Hardware, Software: n.Diff.Software}
		if what := (compare.Node{A: n.A, B: n.A, Diff: built}).Changes(); what != "" {
			changes.Add("  "+n.String(), what)
		}
	}
	slices.SortStableFunc(figures, func(a, b []string) int { return strings.Compare(b[0], a[0]) })
	section("Nodes that changed; `appliance diff` says how", nil, changes)
	section("Nodes that were not reproduced", nil, nodes)
	section("Their figures", []string{"", "", "", "claimed", "here", "change", "tolerance", ""}, figures)
	section("Figures between nodes, under the bundle's names",
		[]string{"", "", "claimed", "here", "change", "tolerance", ""}, failing(o.Figures))
	section("Findings of the replay", nil, report.FindingTable(o.Findings))

	other := slices.ContainsFunc(o.Nodes, func(n NodeOutcome) bool { return isOther(n.Hardware) })
	unfinished := "the replay did not finish"
	if o.B.Verdict == record.VerdictPass {
		unfinished = "not every claim could be tried"
	}
	o.write(w, other, unfinished)
}

// failing gives the rows of the figures that count against the claim, the worse ones first.
func failing(figures []compare.Figure) (rows text.Table) {
	all := compare.Diff{Figures: figures}
	for _, f := range slices.Concat(all.Moved(compare.Worse), all.Moved(compare.Missing)) {
		if f.Movement == compare.Missing || !f.Tolerance.Advisory {
			rows.Add(f.Row()...)
		}
	}
	return rows
}

func (o *ClusterOutcome) head() text.Table {
	var pairs []Pair
	var moved compare.Diff
	var within, digests, equal int
	tpms := map[compare.TPMMatch][]string{}
	for _, n := range o.Nodes {
		pairs = append(pairs, n.Pair)
		if n.Diff != nil {
			moved.Figures = append(moved.Figures, n.Diff.Figures...)
			tpms[n.Diff.TPM] = append(tpms[n.Diff.TPM], n.String())
		}
		within, digests, equal = within+n.Within, digests+n.Digests, equal+n.EqualDigests
	}
	results := fmt.Sprint(len(o.named(Reproduced)), " reproduced")
	for _, other := range [][2]string{
		{NotReproduced, "not reproduced"}, {Unfinished, "incomplete"}, {Unclaimed, "that the bundle did not test"},
	} {
		if names := o.named(other[0]); len(names) > 0 {
			results += fmt.Sprint(", ", len(names), " ", other[1])
		}
	}
	head := slices.Concat(text.Table{{"Bundle", o.A.String()}, {"Replay", o.B.String()}}, pairing(pairs))
	head.Add("Nodes", results)
	head.Add("Their figures", moved.TallyWith(within))
	if digests > 0 {
		head.Add("Digests", fmt.Sprintf("%d of %d equal", equal, digests))
	}
	for _, match := range []compare.TPMMatch{compare.SameTPM, compare.UnshownTPM, compare.OtherTPM} {
		if names := tpms[match]; len(names) > 0 {
			head.Add("TPM", text.First(namesShown, names)+": "+match.Sentence().String())
		}
	}
	if o.Within+len(o.Figures) == 0 {
		head.Add("Between nodes", "the bundle claims no figure")
	} else {
		head.Add("Between nodes", compare.Diff{Figures: o.Figures}.TallyWith(o.Within))
	}
	return append(head, shortened(noted(nil, o.Notes), "")...)
}
