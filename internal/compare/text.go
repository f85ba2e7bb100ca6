package compare

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/internal/text"
)

func (s Side) String() string {
	return fmt.Sprintf("%s: %s, %s, %s", s.Name, s.Verdict, cmp.Or(s.Host, "unnamed host"), s.Started)
}

// String says in a line whether it is the same hardware.
func (h Hardware) String() string {
	var same, differ int
	var unidentified []string
	for _, p := range h.Parts {
		switch {
		case p.same():
			same++
		case p.Fate != Unidentified:
			differ++
		case !slices.Contains(unidentified, p.Kind):
			unidentified = append(unidentified, p.Kind)
		}
	}
	line := map[Identity]string{
		SameHardware: "the same, by the serial or UUID of " + text.Count(same, "part"),
		ChangedHardware: fmt.Sprintf("NOT THE SAME: %s swapped, added or removed, and %d kept",
			text.Count(differ, "part"), same),
		OtherHardware:   "NOT THE SAME: no serial or UUID agrees",
		UnknownHardware: "not known to be the same",
	}[h.Identity]
	if len(unidentified) > 0 {
		line += " (no serial to compare: " + strings.Join(unidentified, ", ") + ")"
	}
	return line
}

func (t Tolerance) text(unit string) string {
	words := number(t.Percent) + "%"
	absolute := text.Join(" ", number(t.Absolute), strings.Replace(unit, "%", "points", 1))
	if t.Absolute != 0 && t.Percent == 0 {
		words = absolute
	} else if t.Absolute != 0 {
		words += " + " + absolute
	}
	if t.Advisory {
		words += ", advisory"
	}
	return words
}

// WriteText prints the comparison.
func (d Diff) WriteText(w io.Writer) {
	head := text.Table{
		{"A", d.A.String()}, {"B", d.B.String()}, {"Hardware", d.Hardware.String()},
		{"Wear", d.WearTally()}, {"Figures", d.Tally()},
	}
	if d.TPM != "" {
		head.Add("TPM", map[TPMMatch]string{
			SameTPM: "the same one signed the quotes of both", OtherTPM: "NOT THE SAME: another signed B's quotes",
			UnshownTPM: "only A has quotes",
		}[d.TPM])
	}
	head.Write(w)
	d.WriteChanges(w, "A", "B")
}

// Tally counts the figures by what became of them.
func (d Diff) Tally() string { return d.TallyWith(0) }

// TallyWith is Tally for a comparison from which so many figures within their tolerance were left out.
func (d Diff) TallyWith(within int) string {
	counts := map[Movement]int{Within: within}
	for _, f := range d.Figures {
		counts[f.Movement]++
	}
	words := []string{fmt.Sprintf("%d within tolerance", counts[Within])}
	for _, movement := range []Movement{Worse, Missing, Better, New} {
		if counts[movement] > 0 {
			words = append(words, fmt.Sprintf("%d %s", counts[movement], movement))
		}
	}
	return strings.Join(words, ", ")
}

// WriteChanges prints all that differs, and calls the sides a and b.
func (d Diff) WriteChanges(w io.Writer, a, b string) {
	var parts text.Table
	for _, p := range d.Hardware.Parts {
		switch p.Fate {
		case Moved:
			parts.Add("  "+p.name(), string(p.Fate), p.A.String()+", from "+p.A.Place)
		case Swapped:
			parts.Add("  "+p.name(), string(p.Fate), p.A.String()+" → "+p.B.String())
		case Added, Removed:
			parts.Add("  "+p.name(), string(p.Fate), cmp.Or(p.A, p.B).String())
		case Kept, Unidentified:
		}
	}
	section(w, "Parts", parts)
	if worn := d.Worn(); len(worn) > 0 {
		table := text.Table{{"", "", a, b, ""}}
		for _, count := range worn {
			row := count.Row()
			row[0] = "  " + row[0]
			table.Add(row...)
		}
		section(w, "Wear over each part's life", table)
	}
	section(w, "Firmware and settings", changeTable(d.Hardware.Firmware))
	section(w, "Drivers, images and methods", changeTable(d.Software))

	moved := text.Table{{"", "", a, b, "change", "tolerance", ""}}
	for _, movement := range []Movement{Worse, Missing, Better, New} {
		const most = 40
		figures := d.Moved(movement)
		for _, f := range figures[:min(len(figures), most)] {
			moved.Add(f.Row()...)
		}
		if len(figures) > most {
			moved.Add(fmt.Sprintf("  and %d more that are %s: see --json", len(figures)-most, movement))
		}
	}
	if len(moved) > 1 {
		section(w, "Figures that moved", moved)
	}
}

// Moved gives the figures with one movement, the advisory ones last, so that what is cut off is not what matters.
func (d Diff) Moved(movement Movement) []Figure {
	figures := slices.DeleteFunc(slices.Clone(d.Figures), func(f Figure) bool { return f.Movement != movement })
	slices.SortStableFunc(figures, func(x, y Figure) int { return cmp.Compare(y.weight(), x.weight()) })
	return figures
}

func (f Figure) weight() int {
	if f.Tolerance.Advisory {
		return 0
	}
	return 1
}

// Row gives a figure's movement, name, two values, change, tolerance and labels, for a table.
func (f Figure) Row() []string {
	value := func(v *float64) string {
		if v == nil {
			return "-"
		}
		return text.Join(" ", number(*v), f.Unit)
	}
	change := ""
	if f.A != nil && f.B != nil && *f.A != 0 {
		change = fmt.Sprintf("%+.1f%%", (*f.B-*f.A)/math.Abs(*f.A)*100)
	}
	return []string{
		"  " + string(f.Movement), f.Benchmark + " " + f.Metric, value(f.A), value(f.B), change,
		f.Tolerance.text(f.Unit), f.Labels.String(),
	}
}

func changeTable(changes []Change) (table text.Table) {
	for _, c := range changes {
		table.Add("  "+c.Of, c.What, text.Clip(cmp.Or(c.A, "-"), 300)+" → "+text.Clip(cmp.Or(c.B, "-"), 300))
	}
	return table
}

func section(w io.Writer, title string, table text.Table) {
	if len(table) > 0 {
		fmt.Fprintf(w, "\n%s\n", title)
		table.Write(w)
	}
}
