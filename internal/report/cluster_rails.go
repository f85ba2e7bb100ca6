package report

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Rail is the bandwidth of every node's port on one rail.
type Rail struct {
	Benchmark string `json:"benchmark"`
	Rail      string `json:"rail"`
	Unit      string `json:"unit"`
	// Ports are those that were measured, in the order of the nodes.
	Ports []RailPort `json:"ports"`
}

// RailPort is a port's best figure with any partner.
// A bad port is slow with every partner, and a good port only with a bad one.
// Of several tests, it is the one that is furthest behind the rail's median.
type RailPort struct {
	Node   string  `json:"node"`
	Port   string  `json:"port,omitempty"`
	Value  float64 `json:"value"`
	Median float64 `json:"median"`
	Behind float64 `json:"behind_percent"`
	// Blamed is true of a port that was found at fault, whose best figure may still be good if it is slow only one way.
	Blamed bool `json:"blamed,omitempty"`
	// Suspect is true of both ends of a pair that failed and blames neither, as when a whole rail is slow.
	Suspect bool `json:"suspect,omitempty"`
}

func endOf(labels record.Labels, port, npu string) string {
	return cmp.Or(labels[port], text.Named("NPU", labels[npu]))
}

// railTest names what a figure between two nodes is of, without its ends.
func railTest(m record.Measurement) string {
	key, _ := rowKey(m.Benchmark, m.Metric, anywhere(m.Labels))
	return key
}

// railsOf gives each rail's ports. Of a sweep, it takes the largest size.
func railsOf(summary *delivery.Summary) []Rail {
	type railKey struct{ benchmark, rail string }
	size := func(m record.Measurement) int64 {
		n, _ := strconv.ParseInt(m.Labels[bench.LabelSize], 10, 64)
		return n
	}
	measurements := slices.DeleteFunc(slices.Clone(summary.Measurements), func(m record.Measurement) bool {
		return m.Unit != manifests.Gbps || m.Labels[bench.LabelPeerNode] == ""
	})
	largest := map[string]int64{}
	for _, m := range measurements {
		largest[m.Benchmark] = max(largest[m.Benchmark], size(m))
	}
	// best is by rail, test and node.
	best := map[railKey]map[string]map[string]RailPort{}
	for _, m := range measurements {
		if size(m) < largest[m.Benchmark] {
			continue
		}
		key, test := railKey{m.Benchmark, m.Labels[bench.LabelRail]}, railTest(m)
		if best[key] == nil {
			best[key] = map[string]map[string]RailPort{}
		}
		for _, end := range []RailPort{
			{Node: m.Labels[bench.LabelNode], Port: endOf(m.Labels, bench.LabelPort, bench.LabelNPU), Value: m.Value},
			{
				Node: m.Labels[bench.LabelPeerNode], Port: endOf(m.Labels, bench.LabelPeerPort, bench.LabelPeerNPU),
				Value: m.Value,
			},
		} {
			if best[key][test] == nil {
				best[key][test] = map[string]RailPort{}
			}
			if known, ok := best[key][test][end.Node]; !ok || end.Value > known.Value {
				best[key][test][end.Node] = end
			}
		}
	}
	rails := []Rail{}
	blamed := map[[2]string]bool{}
	for _, blame := range summary.Blamed {
		blamed[[2]string{blame.Node, blame.Port}] = blame.Port != ""
	}
	suspect := map[[3]string]bool{}
	for _, f := range summary.Findings {
		if peer := f.Labels[bench.LabelPeerNode]; peer != "" && f.Status == record.Fail {
			rail := f.Labels[bench.LabelRail]
			suspect[[3]string{f.Benchmark, rail, f.Labels[bench.LabelNode]}],
				suspect[[3]string{f.Benchmark, rail, peer}] = true, true
		}
	}
	for key, tests := range best {
		ports := furthestBehind(summary.Nodes, tests)
		for i, port := range ports {
			ports[i].Blamed, ports[i].Suspect = blamed[[2]string{port.Node, port.Port}],
				suspect[[3]string{key.benchmark, key.rail, port.Node}]
		}
		rails = append(rails, Rail{key.benchmark, key.rail, manifests.Gbps, ports})
	}
	slices.SortFunc(rails, func(a, b Rail) int {
		return cmp.Or(cmp.Compare(a.Benchmark, b.Benchmark), len(a.Rail)-len(b.Rail), cmp.Compare(a.Rail, b.Rail))
	})
	return rails
}

func furthestBehind(nodes []delivery.Node, tests map[string]map[string]RailPort) (ports []RailPort) {
	worst := map[string]RailPort{}
	for _, test := range slices.Sorted(maps.Keys(tests)) {
		var values []float64
		for _, port := range tests[test] {
			values = append(values, port.Value)
		}
		middle := bench.Round(plan.Median(values, false))
		for name, port := range tests[test] {
			port.Median = middle
			if middle > 0 {
				port.Behind = bench.Round(max(100*(middle-port.Value)/middle, -1e9))
			}
			if known, ok := worst[name]; !ok || port.Behind > known.Behind {
				worst[name] = port
			}
		}
	}
	for _, node := range nodes {
		if port, ok := worst[node.Name]; ok {
			ports = append(ports, port)
		}
	}
	return ports
}

// heat is 0 for a port near the median, and 1, 2 or 3 from 3, 10 or 25 percent behind it.
func (p RailPort) heat() int {
	level, _ := slices.BinarySearchFunc([]float64{3, 10, 25}, p.Behind, func(step, behind float64) int {
		return cmp.Or(cmp.Compare(step, behind), -1)
	})
	return level
}

func (l locale) railTitle(rail Rail) string {
	if rail.Rail == "" {
		return rail.Benchmark
	}
	title := l.say("%s, rail %s", rail.Benchmark, rail.Rail)
	namedOtherwise := func(p RailPort) bool { return p.Port != rail.Ports[0].Port }
	if len(rail.Ports) > 0 && rail.Ports[0].Port != "" && !slices.ContainsFunc(rail.Ports, namedOtherwise) {
		title += " (" + rail.Ports[0].Port + ")"
	}
	return title
}

func (l locale) portFigure(p RailPort, unit string) string {
	told := l.say("%s against a median of %s", figure(p.Value)+" "+unit, figure(p.Median))
	if p.Blamed && p.heat() == 0 {
		return l.say("%s, but it is at fault: see above", told)
	} else if p.Suspect {
		return l.say("%s, and a pair with it failed", told)
	}
	return told
}

// quiet is the class of a map on which no port stands out. The text report leaves it out.
const quiet = "quiet"

// mostSlowPorts bounds the ports that are named under one rail's map.
const mostSlowPorts = 8

func (l locale) railSection(c *cluster) section {
	s := section{ID: "rails", Title: l.say("Rails"), Note: l.say("No test measured the ports pair by pair.")}
	for _, rail := range c.Rails {
		s.Note = l.say("A cell is one node's port with its best partner, in Gb/s. 1, 2, 3: at least 3, " +
			"10 or 25 percent behind the rail's median. " +
			"✗: at fault all the same. !: one end of a failed pair. ?: not measured.")
		ports, values := map[string]RailPort{}, []float64{}
		for _, port := range rail.Ports {
			ports[port.Node], values = port, append(values, port.Value)
		}
		heat := c.tiles(func(node *Node) cell {
			port, ok := ports[node.Name]
			switch {
			case !ok:
				return cell{Text: "?", Class: string(record.Incomplete)}
			case port.heat() == 0 && port.Blamed:
				return cell{Text: symbol(record.Fail), Below: figure(port.Value), Class: string(record.Fail)}
			case port.heat() == 0 && port.Suspect:
				return cell{Text: "!", Below: figure(port.Value), Class: "h2"}
			case port.heat() == 0:
				return cell{Text: "·", Below: figure(port.Value)}
			}
			return cell{
				Text: strconv.Itoa(port.heat()), Below: figure(port.Value), Class: "h" + strconv.Itoa(port.heat()),
			}
		})
		heat.Caption = l.railTitle(rail)
		if len(values) > 0 {
			heat.Caption = l.say("%s: median %s", heat.Caption, figure(plan.Median(values, false))+" "+rail.Unit)
		}
		slow, named := rail.slowPorts(), grid{Class: "pairs slow"}
		if len(slow) == 0 {
			heat.Class += " " + quiet
		}
		for i, port := range slow {
			if i == mostSlowPorts {
				named.pair("", l.say("%d more are in the JSON and CSV reports.", len(slow)-i))
				break
			}
			named.pair(text.Join(" ", port.Node, port.Port), l.portFigure(port, rail.Unit))
		}
		s.Grids = append(s.Grids, heat, named)
	}
	return s
}

// slowPorts gives those that the map marks, the blamed first.
func (r Rail) slowPorts() []RailPort {
	slow := slices.DeleteFunc(slices.Clone(r.Ports), func(p RailPort) bool {
		return p.heat() == 0 && !p.Blamed && !p.Suspect
	})
	slices.SortStableFunc(slow, func(a, b RailPort) int {
		switch {
		case a.Blamed == b.Blamed:
			return cmp.Compare(b.Behind, a.Behind)
		case a.Blamed:
			return -1
		default:
			return 1
		}
	})
	return slow
}
