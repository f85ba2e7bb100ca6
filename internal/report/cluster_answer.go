package report

import (
	"cmp"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

func (l locale) nodesInTheWay(c *cluster) (reasons []string) {
	if names := c.with(record.Fail); len(names) > 0 {
		reasons = append(reasons, l.say("Failed: %s", l.few(names, 8)))
	}
	if c.Verdict != record.VerdictPass && len(c.with(statusOf(c.Verdict))) == 0 {
		reasons = append(reasons, l.say("No one node is to blame: see the other findings."))
	}
	reasons = append(reasons, l.remedies(c)...)
	suspect := c.suspects()
	suspected := func(n *Node) bool { return n.Status == record.Incomplete && suspect[n.Name] }
	if names := c.names(suspected); len(names) > 0 {
		reasons = append(reasons, l.say("Neither blamed nor cleared: %s", l.few(names, 8)))
	}
	unfinished := func(n *Node) bool { return n.Status == record.Incomplete && !suspect[n.Name] }
	if names := c.names(unfinished); len(names) > 0 {
		reasons = append(reasons, l.say("Not fully tested: %s", l.few(names, 8)))
	}
	// A node that has no bundle is named above.
	uncovered := func(n *Node) bool { return n.ID != "" && slices.Contains(c.Uncovered, n.Name) }
	if names := c.names(uncovered); len(names) > 0 && len(c.Run.Series) > 0 {
		reasons = append(reasons, l.say("Not covered by the tests across nodes: %s", l.few(names, 8)))
	}
	return reasons
}

// suspects gives the nodes of the pairs and groups that failed with no one to blame.
func (c *cluster) suspects() map[string]bool {
	suspect := map[string]bool{}
	for _, name := range c.Suspects {
		suspect[name] = true
	}
	for _, f := range c.others {
		if peer := f.Labels[bench.LabelPeerNode]; peer != "" && f.Status == record.Fail {
			suspect[f.Labels[bench.LabelNode]], suspect[peer] = true, true
		}
	}
	return suspect
}

// remedies groups the failures by their fix, since a node that needs a cable or firmware need not be returned.
func (l locale) remedies(c *cluster) (lines []string) {
	names := map[string][]string{}
	add := func(kind, name string) {
		if n := len(names[kind]); n == 0 || names[kind][n-1] != name {
			names[kind] = append(names[kind], name)
		}
	}
	for _, a := range c.Actions {
		switch kind := cmp.Or(string(a.Cause), a.code); {
		case a.code == badPort && a.Status != record.Warn:
			add(badPort, a.Node+" "+a.port)
		case a.Status != record.Fail && a.code != unlike:
		case a.Cause == record.CauseHardware:
			add(kind, text.Join(" ", a.Node, l.tell(a.Part, a.part)))
		default:
			add(kind, a.Node)
		}
	}
	crowds := crowdsOf(c.others)
	for _, f := range c.others {
		switch {
		case f.Status != record.Fail || f.Labels[bench.LabelPeerNode] == "":
		case crowds[crowdOf(f)] > fewPairs:
			add(bench.LabelRail, l.railTitle(Rail{Benchmark: f.Benchmark, Rail: f.Labels[bench.LabelRail]}))
		default:
			add(bench.LabelPeerNode, pairOf(f.Labels))
		}
	}
	if parts := names[string(record.CauseHardware)]; parts != nil {
		lines = append(lines, l.say("Repair or replace: %s", l.few(parts, 3)))
	}
	if ports := names[badPort]; ports != nil {
		lines = append(lines, l.say("Check the cable at: %s", l.few(ports, 6)))
	}
	if nodes := names[badNode]; nodes != nil {
		lines = append(lines, l.say("At fault in the tests across nodes: %s", l.few(nodes, 8)))
	}
	if rails := names[bench.LabelRail]; rails != nil {
		lines = append(lines, l.say("Many pairs fail, so check the switches: %s", l.few(rails, 4)))
	}
	if pairs := names[bench.LabelPeerNode]; pairs != nil {
		lines = append(lines, l.say("Either end, or the way between: %s", l.few(pairs, 2)))
	}
	if nodes := names[string(record.CauseOrder)]; nodes != nil {
		lines = append(lines, l.say("Not as ordered: %s", l.few(nodes, 8)))
	}
	if nodes := names[string(record.CauseConfiguration)]; nodes != nil {
		lines = append(lines, l.say("Fix the configuration: %s", l.few(nodes, 8)))
	}
	if nodes := names[unlike]; nodes != nil {
		lines = append(lines, l.say("Not built like the others: %s", l.few(nodes, 8)))
	}
	return lines
}
