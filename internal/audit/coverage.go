package audit

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/bmc"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/grade/health"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Coverage says what a verdict rests on, and what it says nothing of. Each list is in the suite's order.
type Coverage struct {
	// Judged was held to a limit, a floor or a rule.
	Judged Topics `json:"judged"`
	// NotJudged was measured, and had no reference to be held to.
	NotJudged Topics `json:"not_judged"`
	// Informational has the figures that only explain the judged ones of their benchmark.
	Informational Topics `json:"informational"`
	// NotTested was not checked, or not to its end.
	NotTested Topics `json:"not_tested"`
	// NoHardware has the benchmarks that were left out, since their hardware is not there.
	NoHardware Topics `json:"no_hardware"`
	// FloorsChanged has the floors that the suite moved or waived.
	FloorsChanged Topics `json:"floors_changed"`
}

// Topic is one thing that a verdict may cover.
type Topic struct {
	Kind Kind `json:"kind"`
	// Benchmark and Metrics are set for KindBenchmark. A test between nodes is named as for --only: cluster.tcp.
	Benchmark string   `json:"benchmark,omitempty"`
	Metrics   []string `json:"metrics,omitempty"`
	// Nodes says of how many nodes of a cluster this is true. It is 0 for a server, and for the cluster as a whole.
	Nodes int `json:"nodes,omitempty"`
}

// Kind says what a Topic is.
type Kind string

// The kinds of topic.
const (
	KindBenchmark Kind = "benchmark"
	// KindHealth is the counters, sensors and kernel log, and KindOrder the suite's expect block.
	KindHealth Kind = "health"
	KindOrder  Kind = "order"
	// KindKernelErrors is only ever not judged. It is the run's error lines that no rule knows.
	KindKernelErrors Kind = "kernel-errors"
	// These are only ever not tested. KindNode is a whole node that left no bundle.
	KindGPU        Kind = "gpu"
	KindNPUCompute Kind = "npu-compute"
	KindRDMA       Kind = "rdma"
	KindBMC        Kind = "bmc"
	KindAcross     Kind = "across-nodes"
	KindNode       Kind = "node"
)

// Topics is a list of them, with one for each kind and benchmark.
type Topics []Topic

// Untested gives what was not tested of a kind other than KindBenchmark, or nil. c may be nil.
func (c *Coverage) Untested(kind Kind) *Topic {
	if c == nil {
		return nil
	}
	if i := c.NotTested.index(Topic{Kind: kind}); i >= 0 {
		return &c.NotTested[i]
	}
	return nil
}

// Has reports whether the list has a benchmark.
func (list Topics) Has(benchmark string) bool {
	return list.index(Topic{Kind: KindBenchmark, Benchmark: benchmark}) >= 0
}

func (list Topics) index(t Topic) int {
	return slices.IndexFunc(list, func(own Topic) bool { return own.Kind == t.Kind && own.Benchmark == t.Benchmark })
}

// add joins a topic to the one that the list has of it.
func (list *Topics) add(t Topic) {
	i := list.index(t)
	if i < 0 {
		i, *list = len(*list), append(*list, Topic{Kind: t.Kind, Benchmark: t.Benchmark})
	}
	own := &(*list)[i]
	own.Nodes += t.Nodes
	for _, metric := range t.Metrics {
		if !slices.Contains(own.Metrics, metric) {
			own.Metrics = append(own.Metrics, metric)
		}
	}
}

func (c *Coverage) lists() []*Topics {
	return []*Topics{&c.Judged, &c.NotJudged, &c.Informational, &c.NotTested, &c.NoHardware, &c.FloorsChanged}
}

// newCoverage has empty lists, so that JSON has no null.
func newCoverage() *Coverage {
	c := &Coverage{}
	for _, list := range c.lists() {
		*list = Topics{}
	}
	return c
}

// serverCoverage is that of one server's own run.
func serverCoverage(e *evidence.Node, results record.Results) *Coverage {
	c := newCoverage()
	c.Judged.add(Topic{Kind: KindHealth})
	if len(kernelErrors(results)) > 0 {
		c.NotJudged.add(Topic{Kind: KindKernelErrors})
	}
	if slices.ContainsFunc(results.Findings, func(f record.Finding) bool { return f.Code == "no-gpu-tested" }) {
		c.NotTested.add(Topic{Kind: KindGPU})
	}
	if len(e.Hosts[0].NPUs) > 0 && !e.Suite.MeasuresNPUCompute() {
		c.NotTested.add(Topic{Kind: KindNPUCompute})
	}
	if slices.ContainsFunc(results.Findings, func(f record.Finding) bool { return f.Code == bmc.CodeUnread }) {
		c.NotTested.add(Topic{Kind: KindBMC})
	}
	if leavesPortsOut(e) {
		c.NotTested.add(Topic{Kind: KindRDMA})
	}
	if len(results.Order) > 0 {
		c.Judged.add(Topic{Kind: KindOrder})
	} else {
		c.NotTested.add(Topic{Kind: KindOrder})
	}
	c.NotTested.add(Topic{Kind: KindAcross})
	for _, entry := range e.Suite.Entries {
		c.addEntry(entry, "", results)
	}
	return c
}

// leavesPortsOut reports whether the host has an RDMA port that is up, and the suite plans no step on any.
func leavesPortsOut(e *evidence.Node) bool {
	for _, step := range e.Plan.Steps {
		if usesPorts(step) {
			return false
		}
	}
	return slices.ContainsFunc(manifests.HostPorts(e.Hosts[0]), manifests.HostPort.Up)
}

func usesPorts(step record.Step) bool {
	return slices.ContainsFunc(step.Processes, func(p record.Process) bool { return len(p.Devices.RDMA) > 0 })
}

// kernelErrors gives the findings of error lines that no rule knows.
func kernelErrors(results record.Results) (findings []record.Finding) {
	for _, f := range results.Findings {
		if f.Code == health.CodeUnknown && f.Status == record.Warn {
			findings = append(findings, f)
		}
	}
	return findings
}

// clusterCoverage joins that of the nodes to that of the tests between them.
func (x *examination) clusterCoverage() *Coverage {
	c, tested := newCoverage(), 0
	for _, server := range x.Servers {
		if server.Earlier {
			continue
		}
		tested++
		for i, list := range server.coverage.lists() {
			for _, t := range *list {
				// The tests between nodes may have used the ports that a node's own suite left out.
				if t.Kind != KindAcross && (t.Kind != KindRDMA || !x.testedPortsAcross) {
					t.Nodes = 1
					c.lists()[i].add(t)
				}
			}
		}
	}
	if tested < len(x.Nodes) {
		c.NotTested.add(Topic{Kind: KindNode, Nodes: len(x.Nodes) - tested})
	}
	if len(x.Summary.Steps) == 0 {
		c.NotTested.add(Topic{Kind: KindAcross})
		return c
	}
	if untested := len(x.Nodes) - tested; len(x.Summary.Uncovered) > untested {
		c.NotTested.add(Topic{Kind: KindAcross, Nodes: len(x.Summary.Uncovered)})
	}
	for _, entry := range x.Delivery.Suite.Cluster {
		c.addEntry(entry, "cluster.", x.Summary.Results)
	}
	return c
}

// InDelivery gives a node's coverage without the gaps that its delivery's tests between nodes have filled.
func (c *Coverage) InDelivery(whole *Assessment, node string) *Coverage {
	if len(whole.Summary.Steps) == 0 || slices.Contains(whole.Summary.Uncovered, node) {
		return c
	}
	within := *c
	within.NotTested = slices.DeleteFunc(slices.Clone(c.NotTested), func(t Topic) bool {
		return t.Kind == KindAcross || t.Kind == KindRDMA && whole.Coverage.Untested(KindRDMA) == nil
	})
	return &within
}

// addEntry puts one suite entry, and each metric that it measured, in the lists.
func (c *Coverage) addEntry(entry plan.Entry, prefix string, results record.Results) {
	topic := func(metrics ...string) Topic {
		return Topic{Kind: KindBenchmark, Benchmark: prefix + entry.Name, Metrics: metrics}
	}
	ran := slices.ContainsFunc(results.Steps, func(s record.StepResult) bool {
		return s.Benchmark == entry.Name && s.Attempts > 0
	})
	held, unreferenced, leftOut, unfinished := map[string]bool{}, map[string]bool{}, false, false
	for _, f := range results.Findings {
		switch metric := f.Labels["metric"]; {
		case f.Benchmark != entry.Name:
		case f.Check != nil:
			held[f.Check.Metric] = true
		case f.Code == "not-judged":
			unreferenced[metric] = true
		case f.Code == "floor-waived" || f.Code == "floor-moved":
			c.FloorsChanged.add(topic(metric))
		case f.Code == "left-out":
			leftOut = true
		case f.Status == record.Incomplete:
			unfinished = true
		}
	}
	var measured []string
	for _, m := range results.Measurements {
		if m.Benchmark != entry.Name {
			continue
		}
		// Between nodes, a limit that is met leaves no finding.
		limited := prefix != "" && slices.ContainsFunc(entry.Limits, func(l plan.Limit) bool { return l.Matches(m) })
		held[m.Metric] = held[m.Metric] || limited || m.Floor != nil
		if !slices.Contains(measured, m.Metric) {
			measured = append(measured, m.Metric)
		}
	}
	judged := func(metric string) bool { return held[metric] && !unreferenced[metric] }
	_, byData := entry.Benchmark.(bench.DataChecker)
	for _, metric := range measured {
		switch {
		case judged(metric):
			c.Judged.add(topic(metric))
		case unreferenced[metric] || !byData && !slices.ContainsFunc(measured, judged):
			c.NotJudged.add(topic(metric))
		default:
			c.Informational.add(topic(metric))
		}
	}
	switch {
	case !ran && leftOut:
		c.NoHardware.add(topic())
	case !ran || unfinished:
		c.NotTested.add(topic())
	case len(measured) == 0 || byData:
		// It needs no figures, and passes or fails by its output.
		c.Judged.add(topic())
	}
}
