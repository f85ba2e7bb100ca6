package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// What people read is bounded, whatever the size of the cluster. JSON and CSV have the rest.
const (
	mostNamedTiles = 64
	mostActions    = 100
	mostOutliers   = 30
	mostFirmware   = 60
	mostFigures    = 60
)

func (l locale) clusterSections(c *cluster) []section {
	return []section{
		l.nodeSection(c), l.actionSection(c), l.outlierSection(c), l.firmwareSection(c), l.railSection(c),
		l.acrossSection(c),
	}
}

func (l locale) nodeCount(n int) string {
	if n == 1 {
		return l.say("1 node")
	}
	return l.say("%d nodes", n)
}

func (l locale) clusterFacts(c *cluster) text.Table {
	table := text.Table{{l.say("Suite"), c.suite.Name}}
	if len(c.Run.Sessions) > 0 {
		table.Add(l.say("Started"), l.say("%s by the coordinator's clock",
			c.Run.Sessions[0].Started.Format("2006-01-02 15:04:05 MST")))
		table = append(table, l.imageLines(c.Run.Sessions)...)
	}
	if names := c.names(func(n *Node) bool { return len(n.Earlier) > 0 }); len(names) > 0 {
		table.Add(l.say("Tested again"), l.few(names, 20))
	}
	return table
}

// tiles lays a mark for each node out in rows.
// A few nodes are named in their cells; of many, each row names its first and last.
func (c *cluster) tiles(mark func(*Node) cell) grid {
	g, width := grid{Class: "tiles"}, min(len(c.Nodes), 8)
	dense := len(c.Nodes) > mostNamedTiles
	if dense {
		g.Class, width = "dots", 32
	}
	for nodes := range slices.Chunk(c.Nodes, max(width, 1)) {
		var row []cell
		if dense {
			row = append(row, cell{
				Text: text.Clip(nodes[0].Name, 40) + " … " + text.Clip(nodes[len(nodes)-1].Name, 40), Class: "span",
			})
		}
		for i := range nodes {
			one, name := mark(&nodes[i]), text.Clip(nodes[i].Name, 40)
			switch {
			case !dense:
				one.Text += " " + name
			case one.Class != "":
				one.Tip, one.Below = text.Join(" ", name, one.Below), ""
			default:
				one.Below = ""
			}
			row = append(row, one)
		}
		g.add(append(row, slices.Repeat([]cell{{Class: "blank"}}, width-len(nodes))...)...)
	}
	return g
}

func (l locale) nodeSection(c *cluster) section {
	var counts []string
	for _, status := range []record.Status{record.Pass, record.Warn, record.Incomplete, record.Fail} {
		counts = append(counts, fmt.Sprintf("%s %s %d", symbol(status), l.status(status), len(c.with(status))))
	}
	tiles := c.tiles(func(node *Node) cell {
		if node.Status == record.Pass {
			return cell{Text: symbol(node.Status)}
		}
		return cell{Text: symbol(node.Status), Class: string(node.Status)}
	})
	return section{ID: "nodes", Title: l.say("Nodes"), Note: text.Join(", ", counts...), Grids: []grid{tiles}}
}

func (l locale) actionSection(c *cluster) section {
	s := section{ID: "parts", Title: l.say("Nodes and ports to act on"), Note: l.say("No part was found at fault.")}
	table := grid{Class: "parts nodes", Head: []string{
		l.say("Result"), l.say("Node"), l.say("What was found"), l.say("What to do"),
	}}
	// What many nodes have in common, such as an uncabled port, is told once.
	var order []Action
	holders, serials := map[Action][]string{}, map[string]string{}
	sameAs := func(a Action) Action {
		// The transport's error names the node, which would make each message differ.
		if a.code == nodeUntested {
			a.Message = strings.ReplaceAll(a.Message, " "+a.Node, "")
		}
		return Action{Status: a.Status, Part: a.Part, Message: a.Message, Fix: a.Fix}
	}
	for _, a := range c.Actions {
		holders[sameAs(a)] = append(holders[sameAs(a)], a.Node)
		if len(holders[sameAs(a)]) == 1 {
			order = append(order, a)
		}
	}
	for _, node := range c.Nodes {
		serials[node.Name] = node.Serial
	}
	if c.Verdict != record.VerdictPass {
		s.Note = l.say("No one node or port was found at fault.")
	}
	for i, a := range order {
		s.Note = l.say("For all that was measured on one node, run appliance report --node NAME.")
		if i == mostActions {
			table.add(append([]cell{l.mark(a.Status)},
				cells("", l.say("%d more are in the JSON and CSV reports.", len(order)-i), "")...)...)
			break
		}
		nodes, part := holders[sameAs(a)], l.tell(a.Part, a.part)
		// A whole server is returned by its serial.
		if serial := serials[a.Node]; len(nodes) == 1 && serial != "" && a.code == badNode {
			part = l.say("server serial %s", text.Clip(serial, 80))
		}
		table.add(l.mark(a.Status), cell{Text: l.few(nodes, 4), Below: part, Class: "part"},
			cell{Text: text.Clip(l.tell(a.Message, a.message), 1000)}, cell{Text: l.tell(a.Fix, a.fix)})
	}
	s.Grids = []grid{table, l.otherFindings(l.otherAcross(c))}
	return s
}

func (l locale) outlierSection(c *cluster) section {
	s := section{ID: "outliers", Title: l.say("Outliers against the delivery's median")}
	switch {
	case len(c.names(func(n *Node) bool { return n.ID != "" })) < 3:
		s.Note = l.say("Fewer than three nodes were tested, so none was compared.")
	case len(c.Outliers) == 0:
		s.Note = l.say("No node stands out.")
	default:
		s.Note = l.say("Each is a node's worst device. Only the limits decide the verdict.")
	}
	table := grid{Class: "devices", Head: []string{
		l.say("Node"), l.say("Metric"), l.say("Measured"), l.say("Median"), l.say("Behind"),
	}}
	// One slow GPU is slow in every test, and would leave no room for the next node.
	told := map[[2]string]bool{}
	for _, o := range c.Outliers {
		if told[[2]string{o.Node, o.Device}] {
			continue
		}
		told[[2]string{o.Node, o.Device}] = true
		table.add(cell{Text: text.Join(" ", o.Node, o.Device), Class: "part"}, cell{Text: outlierTitle(o)},
			cell{Text: figure(o.Value) + " " + o.Unit, Class: "unit"},
			cell{Text: figure(o.Median), Class: "unit"}, cell{Text: fmt.Sprintf("%.1f%%", o.Behind), Class: "unit"})
	}
	s.Grids = []grid{l.cut(table, mostOutliers)}
	return s
}

func outlierTitle(o delivery.Outlier) string { return text.Join(" ", o.Benchmark, o.Metric, o.Where) }

func (l locale) firmwareSection(c *cluster) section {
	s := section{ID: "firmware", Title: l.say("Firmware that differs")}
	if len(c.Firmware) == 0 {
		s.Note = l.say("No difference was found in firmware, drivers or kernel.")
	}
	table := grid{Class: "devices", Head: []string{l.say("Part"), l.say("Version"), l.say("Nodes")}}
	for _, f := range c.Firmware {
		for i, v := range f.Versions {
			names := l.few(v.Nodes, 8)
			if len(v.Nodes) > 8 && i == 0 {
				names = l.nodeCount(len(v.Nodes))
			}
			table.add(cell{Text: f.What, Class: "part"}, cell{Text: v.Version}, cell{Text: names})
		}
	}
	s.Grids = []grid{l.cut(table, mostFirmware)}
	return s
}

// cut keeps a table's first rows, and counts the rest.
func (l locale) cut(g grid, most int) grid {
	if rest := len(g.Rows) - most; rest > 0 {
		last := make([]cell, len(g.Rows[0]))
		last[0].Text = l.say("%d more are in the JSON and CSV reports.", rest)
		g.Rows = append(g.Rows[:most], last)
	}
	return g
}

func (l locale) tag() string { return cmp.Or(map[string]string{Chinese: "zh-CN"}[l.lang], English) }
