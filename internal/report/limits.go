package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// limitSection gives a row to each group, those that missed first, and tells each source once.
func (l locale) limitSection(r *Report, groups []*group) section {
	table := grid{Class: "limits", Head: []string{
		l.say("Result"), l.say("Figure"), l.say("Passed"), l.say("Worst"), l.say("Median"), l.say("Best"),
		l.say("Unit"), l.say("Limit [source]"),
	}}
	limited := slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return g.status == "" })
	slices.SortStableFunc(limited, func(a, b *group) int { return b.status.Rank() - a.status.Rank() })
	var sources []string
	for _, g := range limited {
		var misses []string
		held, passed := 0, 0
		for _, p := range worstFirst(g.points) {
			if p.status != "" {
				held++
			}
			if p.status == record.Pass {
				passed++
			} else if device := r.devices(p.labels); missed(p.status) && device != "" {
				misses = append(misses, strings.ReplaceAll(symbol(p.status)+" "+device, " ", "\u00a0"))
			}
		}
		worst, median, best := g.spread()
		number := func(text string) cell { return cell{Text: text, Class: "number"} }
		table.add(l.mark(g.status), cell{Text: g.title(), Below: l.few(misses, 4)},
			number(fmt.Sprintf("%d/%d", passed, held)),
			number(figure(worst)), number(figure(median)), number(figure(best)), cell{Text: g.unit, Class: "unit"},
			cell{Text: l.limitsOf(g, &sources)})
	}
	notes := grid{Class: "pairs sources", Caption: l.say("Sources of the limits")}
	for i, source := range sources {
		notes.pair(fmt.Sprintf("[%d]", i+1), source)
	}
	s := section{ID: "limits", Title: l.say("Limits"), Grids: []grid{table, notes, l.unlimited(r)}}
	s.Note = l.say("A row sums up one figure over all devices. The CSV and JSON reports have each by itself.")
	if len(limited) == 0 {
		s.Note = l.say("No figure was held against a limit.")
	}
	return s
}

// limitsOf tells a group's limits, and adds their sources to the list.
// Bounds that differ by device are told as a range.
func (l locale) limitsOf(g *group, sources *[]string) string {
	type limit struct {
		basis  record.Basis
		source string
		bounds [3][]float64
	}
	var limits []*limit
	for _, p := range g.points {
		for _, f := range p.checks {
			c := f.Check
			source := l.source(c)
			i := slices.IndexFunc(limits, func(known *limit) bool {
				return known.basis == c.Basis && known.source == source
			})
			if i < 0 {
				i, limits = len(limits), append(limits, &limit{basis: c.Basis, source: source})
			}
			for n, bound := range []*float64{c.Min, c.Max, c.Warn} {
				if bound != nil {
					limits[i].bounds[n] = append(limits[i].bounds[n], *bound)
				}
			}
		}
	}
	var told []string
	for _, limit := range limits {
		if !slices.Contains(*sources, limit.source) {
			*sources = append(*sources, limit.source)
		}
		var bounds []string
		for n, relation := range []string{"≥", "≤", l.say("warn")} {
			if values := limit.bounds[n]; len(values) > 0 {
				ends := slices.Compact([]string{short(slices.Min(values)), short(slices.Max(values))})
				bounds = append(bounds, relation+"\u00a0"+strings.Join(ends, "–"))
			}
		}
		told = append(told, fmt.Sprintf("%s\u00a0[%d]", strings.Join(bounds, ", "),
			slices.Index(*sources, limit.source)+1))
	}
	return strings.Join(told, "; ")
}

func (l locale) source(c *record.Check) string {
	basis := map[record.Basis]string{
		record.BasisTheoretical: l.say("Share of the theoretical rate"),
		record.BasisPortRate:    l.say("Share of the port's rate"),
		record.BasisLinkRate:    l.say("Share of the links' rate"),
		record.BasisSameRun:     l.say("Share of the same run's GEMM"),
		record.BasisPeers:       l.say("Against the median of peers"),
		record.BasisBaseline:    l.say("Against the baseline"),
	}[c.Basis]
	source := c.Source
	if c.Basis == record.BasisPortRate {
		// The whole source names the port, which would give each port a source of its own.
		source = c.ShareSource
	}
	return cmp.Or(text.Join(": ", basis, strings.ReplaceAll(source, ".; ", ". ")), l.say("the suite"))
}

// unlimited sums up the figures that no limit applied to.
func (l locale) unlimited(r *Report) grid {
	table := grid{
		Class: "unlimited", Caption: l.say("Measured without a limit"),
		Head: []string{l.say("Figure"), l.say("Measured"), l.say("Remarks")},
	}
	for _, row := range l.summedUp(r.Measurements, r.Findings, r.headlines) {
		if row.worst != nil {
			continue
		}
		remarks := strings.TrimLeft(row.remarks, ", ，")
		if len(row.floors) > 0 {
			floor, _ := l.floor(row)
			remarks = text.Join("; ", floor, remarks)
		} else if row.ungraded {
			remarks = l.say("not graded: %s", remarks)
		}
		table.add(cell{Text: text.Join(" ", row.benchmark, row.metric, readable(row.labels))},
			cell{Text: l.measured(row), Class: "unit"}, cell{Text: remarks})
	}
	return table
}
