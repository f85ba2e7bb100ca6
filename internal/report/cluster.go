package report

import (
	"maps"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/internal/diagnose"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// cluster is what a cluster's report has beside its Header.
type cluster struct {
	Kind  bundles.Kind `json:"kind"`
	Nodes []Node       `json:"nodes"`
	// Actions are the nodes and ports to act on, the worst first.
	Actions []Action `json:"actions"`
	Rails   []Rail   `json:"rails"`
	*delivery.Summary
	Run record.Cluster `json:"run"`

	suite *plan.Suite
	// hosts has the fingerprint of each node that was tested.
	hosts  map[string]*record.Fingerprint
	cables *cableEnds
	// others are the findings that no action tells.
	others []record.Finding
}

// The codes of the findings that are told in a way of their own.
const (
	badPort      = "bad-port"
	badNode      = "bad-node"
	nodeUntested = "node-untested"
	unlike       = "hardware-differs"
)

// Node is a cell of the grid.
type Node struct {
	delivery.Node
	// Status is the verdict, or Warn for a pass with warnings.
	Status record.Status `json:"status"`
}

// Action is something wrong with one node: found by its own run, or blamed on it by the tests across nodes.
type Action struct {
	Node   string        `json:"node"`
	Status record.Status `json:"status"`
	Cause  record.Cause  `json:"cause,omitempty"`
	// Part is empty for the node as a whole.
	Part    string `json:"part,omitempty"`
	Message string `json:"message"`
	Fix     string `json:"mend,omitempty"`

	part, message, fix *record.Phrase
	code, port         string
}

// actionOf takes a finding that names a node.
func (c *cluster) actionOf(f record.Finding) Action {
	a := Action{
		Node: f.Labels[bench.LabelNode], Status: f.Status, Cause: f.Cause, Message: f.Message, Fix: f.Fix,
		message: f.Phrase, fix: f.FixPhrase, code: f.Code, port: endOf(f.Labels, bench.LabelPort, bench.LabelNPU),
	}
	a.part = c.locate(a.Node, f)
	a.Part = a.part.String()
	if f.Code == nodeUntested && f.Fix == "" {
		a.Fix = "Fix that, and run again with --resume."
	}
	// The node and port are beside the message, which need not name them again.
	// A finding of an earlier series has no phrase, and keeps the message that says so.
	for _, blame := range c.Blamed {
		same := blame.Node == a.Node && blame.Port == f.Labels[bench.LabelPort] && blame.Origin == f.Origin
		if same && f.Phrase != nil && (f.Code == badPort || f.Code == badNode) {
			a.Message, a.message = blame.Why, blame.Phrase
		}
	}
	return a
}

// locate names the port of a finding so that it can be found in the rack, with the rail and the test.
func (c *cluster) locate(node string, f record.Finding) *record.Phrase {
	port, host := endOf(f.Labels, bench.LabelPort, bench.LabelNPU), c.hosts[node]
	test := text.Join(", ", text.Named("rail", f.Labels[bench.LabelRail]), f.Benchmark)
	if port == "" || host == nil {
		return record.Say("%s", text.Join(", ", port, test))
	}
	name := c.cables.locate(node, port, diagnose.Locate(host, port, record.Say("%s", port)))
	if npu, found := sources.Find(host, bench.LabelNPU, f.Labels[bench.LabelNPU]); found {
		name = record.Say("%s (%s)", name, text.Join(", ", npu.Serial, npu.PCI.Address))
	}
	if host.System.Serial != "" {
		name = record.Say("%s, server serial %s", name, text.Clip(host.System.Serial, 80))
	}
	if test != "" {
		name = record.Say("%s, %s", name, test)
	}
	return name
}

func clusterOf(a *audit.Assessment) *cluster {
	summary := a.Summary
	c := &cluster{
		Kind: bundles.KindCluster, Actions: []Action{}, Rails: railsOf(summary),
		Summary: summary, Run: a.Delivery.Cluster, suite: a.Delivery.Suite, hosts: map[string]*record.Fingerprint{},
	}
	for _, server := range a.Servers {
		if !server.Earlier {
			c.hosts[server.Node] = server.Host
		}
	}
	c.cables = &cableEnds{servers: a.Servers}
	told := c.addParts(a.Servers)
	c.addKernelErrors(a.Servers)
	warned := oddFirmware(summary)
	for _, f := range summary.Findings {
		name := f.Labels[bench.LabelNode]
		// A slow pair blames neither of its ends.
		if name == "" || f.Labels[bench.LabelPeerNode] != "" || f.Status.Rank() < record.Warn.Rank() {
			if f.Status != record.Pass && f.Code != "firmware-differs" {
				c.others = append(c.others, f)
			}
			continue
		}
		warned[name] = true
		if f.Code != "outlier" && (f.Code != "node" || !told[name]) {
			c.Actions = append(c.Actions, c.actionOf(f))
		}
	}
	places := map[string]int{}
	for i, node := range summary.Nodes {
		status := statusOf(node.Verdict)
		if status == record.Pass && (node.Warnings > 0 || warned[node.Name]) {
			status = record.Warn
		}
		if node.Own == record.VerdictPass && node.Warnings > 0 {
			phrase := record.Say("Its own report has warnings: %d.", node.Warnings)
			c.Actions = append(c.Actions, Action{
				Node: node.Name, Status: record.Warn, Message: phrase.String(), message: phrase,
			})
		}
		c.Nodes, places[node.Name] = append(c.Nodes, Node{node, status}), i
	}
	slices.SortStableFunc(c.Actions, func(a, b Action) int { return places[a.Node] - places[b.Node] })
	slices.SortStableFunc(c.Actions, func(a, b Action) int { return b.Status.Rank() - a.Status.Rank() })
	return c
}

// oddFirmware gives the nodes that have a less common version of some firmware.
func oddFirmware(summary *delivery.Summary) map[string]bool {
	odd := map[string]bool{}
	for _, f := range summary.Firmware {
		for _, v := range f.Versions {
			for _, name := range v.Nodes {
				odd[name] = odd[name] || len(v.Nodes) < len(f.Versions[0].Nodes)
			}
		}
	}
	return odd
}

// addParts adds the bad parts of the nodes that failed. It gives the nodes whose failure those parts explain.
func (c *cluster) addParts(servers []*audit.Server) map[string]bool {
	told := map[string]bool{}
	for _, server := range servers {
		if server.Earlier || server.Results.Verdict != record.VerdictFail {
			continue
		}
		for _, p := range server.Results.Parts {
			if p.Status.Rank() > record.Warn.Rank() {
				c.cables.locatePart(server.Node, &p)
				c.Actions = append(c.Actions, Action{
					Node: server.Node, Status: p.Status, Cause: p.Cause, Part: p.Name, Message: p.Message, Fix: p.Fix,
					part: p.NamePhrase, message: p.Phrase, fix: p.FixPhrase,
				})
				told[server.Node] = told[server.Node] || p.Status == record.Fail
			}
		}
	}
	return told
}

// addKernelErrors quotes the nodes' error lines that no rule knows. Only a person can judge them.
func (c *cluster) addKernelErrors(servers []*audit.Server) {
	for _, server := range servers {
		if server.Earlier {
			continue
		}
		for _, f := range server.KernelErrors {
			action := c.actionOf(f)
			action.Node = server.Node
			c.Actions = append(c.Actions, action)
		}
	}
}

func (c *cluster) names(match func(*Node) bool) (names []string) {
	for i := range c.Nodes {
		if match(&c.Nodes[i]) {
			names = append(names, c.Nodes[i].Name)
		}
	}
	return names
}

func (c *cluster) with(status record.Status) []string {
	return c.names(func(n *Node) bool { return n.Status == status })
}

// anywhere leaves out the labels that say between which nodes a figure was measured.
func anywhere(labels record.Labels) record.Labels {
	labels = maps.Clone(labels)
	for _, key := range []string{bench.LabelNode, bench.LabelPeerNode, bench.LabelRail} {
		delete(labels, key)
	}
	return labels
}
