package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// writeSections lays a page's sections out for a terminal.
func writeSections(w io.Writer, sections []section) {
	for _, s := range sections {
		fmt.Fprintln(w, text.Safe(strings.ToUpper(s.Title)))
		if s.Note != "" {
			fmt.Fprintln(w, text.Safe(s.Note))
		}
		gap := "\n"
		for _, g := range s.Grids {
			if strings.HasSuffix(g.Class, quiet) {
				fmt.Fprintf(w, "%s%s\n", gap, text.Safe(g.Caption))
				gap = ""
				continue
			}
			gap = "\n"
			if g.Caption != "" {
				fmt.Fprintf(w, "\n%s\n", text.Safe(g.Caption))
			}
			g.plain().Write(w)
		}
		fmt.Fprintln(w)
	}
}

// plain lays a grid out for a terminal, where only the last column may be long.
func (g grid) plain() (table text.Table) {
	kind, _, _ := strings.Cut(g.Class, " ")
	if kind == "devices" {
		table.Add(g.Head...)
	}
	for _, row := range g.Rows {
		var texts []string
		for _, c := range row {
			texts = append(texts, text.Join(" ", c.Text, c.Below))
		}
		switch kind {
		case "dots":
			table.Add(texts[0], strings.Join(texts[1:], " "))
		case "parts":
			table.Add(texts[0], row[1].Text, text.Join(": ", row[1].Below, texts[2]))
			if texts[3] != "" {
				table.Add("", "", "→ "+texts[3])
			}
		default:
			table.Add(texts...)
		}
	}
	return table
}

// pairOf names the ends of a figure between nodes.
func pairOf(labels record.Labels) string {
	return text.Join(" → ", text.Join(" ", labels[bench.LabelNode], endOf(labels, bench.LabelPort, bench.LabelNPU)),
		text.Join(" ", labels[bench.LabelPeerNode], endOf(labels, bench.LabelPeerPort, bench.LabelPeerNPU)))
}

func (l locale) clusterRows(c *cluster) (rows []csvRow) {
	for _, n := range c.Nodes {
		rows = append(rows, csvRow{
			"kind": "node", "host": n.Name, "status": string(n.Status), "part": n.Serial, "source": n.ID,
			"message": n.Why,
		})
	}
	for _, a := range c.Actions {
		rows = append(rows, csvRow{
			"kind": "part", "host": a.Node, "status": string(a.Status), "cause": string(a.Cause),
			"part":    l.tell(a.Part, a.part),
			"message": l.tell(a.Message, a.message), "mend": l.tell(a.Fix, a.fix),
		})
	}
	for _, o := range c.Outliers {
		rows = append(rows, csvRow{
			"kind": "outlier", "host": o.Node, "part": o.Device, "benchmark": o.Benchmark, "metric": o.Metric,
			"labels": o.Where,
			"value":  &o.Value, "unit": o.Unit, "reference": &o.Median,
		})
	}
	for _, f := range c.Firmware {
		for _, v := range f.Versions {
			for _, name := range v.Nodes {
				rows = append(rows, csvRow{"kind": "firmware", "host": name, "part": f.What, "delivered": v.Version})
			}
		}
	}
	for _, rail := range c.Rails {
		for _, p := range rail.Ports {
			rows = append(rows, csvRow{
				"kind": "rail", "host": p.Node, "part": p.Port, "benchmark": rail.Benchmark,
				"labels": bench.LabelRail + "=" + rail.Rail,
				"value":  &p.Value, "unit": rail.Unit, "reference": &p.Median,
			})
		}
	}
	return append(rows, l.resultRows(record.Results{Findings: c.Findings, Measurements: c.Measurements}, pairOf)...)
}

func (l locale) addCluster(s *junitSuite, c *cluster) {
	for _, n := range c.Nodes {
		s.add("nodes", n.Name, n.Status, cmp.Or(n.Why, l.status(n.Status)), "")
	}
	for _, a := range c.Actions {
		s.add("parts", text.Join(" ", a.Node, a.Part, string(a.Cause)), a.Status,
			text.Join(": ", l.tell(a.Part, a.part), l.tell(a.Message, a.message)), l.tell(a.Fix, a.fix))
	}
	for _, o := range c.Outliers {
		s.add("outliers", text.Join(" ", o.Node, outlierTitle(o)), record.Note,
			text.Join(": ", o.Device, l.portFigure(RailPort{Value: o.Value, Median: o.Median}, o.Unit)), "")
	}
	for _, f := range c.Firmware {
		for _, v := range f.Versions {
			s.add("firmware", f.What+" "+v.Version, record.Note, l.few(v.Nodes, 20), "")
		}
	}
	for _, rail := range c.Rails {
		var slow []string
		for _, p := range rail.slowPorts() {
			slow = append(slow, text.Join(" ", p.Node, p.Port)+": "+l.portFigure(p, rail.Unit))
		}
		s.add("rails", text.Join(" ", rail.Benchmark, rail.Rail), record.Note,
			cmp.Or(l.few(slow, mostSlowPorts), l.say("No node stands out.")), "")
	}
	// A case for every pair that passed would swamp the server that reads them.
	l.addResults(s, record.Results{Steps: c.Steps, Findings: c.others})
}
