package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/progress"
	"github.com/gpu-acceptance/appliance/internal/schedule"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Repair is the delivery that a repair starts from. It has passed its audit, and its bundle is open.
type Repair struct {
	ID       string
	Evidence *evidence.Delivery
	Summary  *delivery.Summary
	// Nodes have the verdicts under the challenge, which may ask for more than the suite.
	Nodes []delivery.Node
}

// RepairPlan is what a repair will do.
type RepairPlan struct {
	// Retest says, by node, why it is tested again.
	Retest map[string]string `json:"retest"`
	// Partners are the healthy nodes that it needs.
	Partners []string `json:"partners,omitempty"`
	// Seconds is how long it should take if nothing fails, and SecondsAcross the share of the tests between nodes.
	Seconds       float64 `json:"expect_seconds"`
	SecondsAcross float64 `json:"expect_seconds_across"`
}

// role is a node's part in a run. Outside a repair all are tested.
type role int

const (
	underTest role = iota
	// A bystander keeps its evidence, and is not visited.
	bystander
	partner
)

func (c *coordinator) inRole(r role) []*node {
	return c.where(func(n *node) bool { return n.role == r })
}

func namesOf(nodes []*node) (names []string) {
	for _, n := range nodes {
		names = append(names, n.host.Name)
	}
	return names
}

// retest makes a node one of those that the repair tests. The bundle that it had before no longer speaks for it.
func (c *coordinator) retest(n *node, why string) {
	j := c.journal
	repair, entry := j.repair(), j.Cluster.Nodes[n.place]
	has := cmp.Or(entry.Bundle, &record.NodeBundle{}).ID
	if repair.Find(entry.Name) == nil {
		repair.Nodes = append(repair.Nodes, record.Retested{Name: entry.Name, Replaces: has})
	}
	if n.role, j.needs.Retest[entry.Name] = underTest, why; repair.Find(entry.Name).Replaces == has && n.tested != nil {
		n.replaced, n.tested = n.tested, nil
	}
}

// assignRoles finds the nodes that a repair tests again: those of the list that need it.
func (c *coordinator) assignRoles() error {
	j := c.journal
	var unlisted []string
	for _, n := range c.nodes {
		name := n.host.Name
		if n.role = bystander; j.Challenge != nil && n.tested != nil && j.needs.Retest[name] == "" {
			if _, old := j.Challenge.CompareSerials(sources.Serials(n.tested.host)); len(old) > 0 {
				j.needs.Retest[name] = "An amendment of the challenge replaces " + text.Some(old) + "."
			}
		}
		if why, needed := j.needs.Retest[name]; needed && (n.listed || j.repair().Find(name) != nil) {
			c.retest(n, why)
		} else if needed {
			unlisted = append(unlisted, name)
		}
	}
	switch {
	case len(j.needs.Retest) == 0:
		return fmt.Errorf("every node of bundle %.12s has passed, so there is nothing to repair", j.repair().From)
	case len(c.inRole(underTest)) == 0:
		return fmt.Errorf("the list has none of the nodes to test again: add %s", text.Some(unlisted))
	case unlisted != nil:
		c.Progress.Note("These need a repair too, and are not in the list: " + text.Some(unlisted))
	}
	return nil
}

// choosePartners tops the partners up with the proven nodes that stand nearest to a retested one,
// since those most likely share its switches.
func (c *coordinator) choosePartners() error {
	retested, have := c.inRole(underTest), len(c.inRole(partner))
	if len(c.across()) == 0 {
		return nil
	}
	free := c.where(func(n *node) bool {
		_, needed := c.journal.needs.Retest[n.host.Name]
		return n.role == bystander && !needed && n.lost.Load() == nil
	})
	distance := map[*node]int{}
	for _, n := range free {
		distance[n] = record.MaxNodes
		for _, other := range retested {
			distance[n] = min(distance[n], max(n.place-other.place, other.place-n.place))
		}
	}
	slices.SortStableFunc(free, func(a, b *node) int { return cmp.Compare(distance[a], distance[b]) })
	wanted := min(schedule.PartnersWanted(c.journal.Suite, len(retested))-have, len(free))
	var unlisted []*node
	for _, n := range free {
		if !n.listed {
			unlisted = append(unlisted, n)
		} else if wanted > 0 {
			n.role, wanted = partner, wanted-1
		}
	}
	if wanted > 0 {
		return fmt.Errorf("to test %s between nodes, the repair needs %s more: add %s to the list, or others that passed",
			text.Some(namesOf(retested)), text.Count(wanted, "healthy node"), text.Some(namesOf(unlisted[:wanted])))
	}
	return nil
}

// reachForRepair visits the nodes to test again, and their partners. What it finds there may call for more of both.
func (c *coordinator) reachForRepair(ctx context.Context, dryRun bool) error {
	if err := c.assignRoles(); err != nil {
		return err
	}
	for ctx.Err() == nil {
		if err := c.choosePartners(); err != nil {
			return err
		}
		due := c.where(func(n *node) bool { return n.role != bystander && n.link == nil && n.lost.Load() == nil })
		if len(due) == 0 {
			break
		}
		c.Progress.Note(text.Join(". ", "The repair tests again: "+text.Some(namesOf(c.inRole(underTest))),
			text.Named("It needs these healthy nodes as partners:", text.Some(namesOf(c.inRole(partner))))))
		c.reach(ctx, due, dryRun)
		for _, n := range c.inRole(partner) {
			if !n.alive() {
				n.role = bystander
			} else if changes := grade.Changes(n.tested.host, n.Host); len(changes) > 0 {
				c.retest(n, "Its hardware has changed: "+text.Some(changes)+".")
			}
		}
		if err := c.retestDonors(); err != nil {
			return err
		}
	}
	return nil
}

// retestDonors finds the healthy nodes that have given a part to a retested one. Their bundles no longer fit them.
func (c *coordinator) retestDonors() error {
	takers := map[grade.Identity]string{}
	for _, n := range c.where(func(n *node) bool { return n.role == underTest && n.alive() }) {
		_, parts, _ := grade.Identities([]*record.Fingerprint{n.Host})
		for _, id := range parts {
			takers[id] = n.host.Name
		}
	}
	for _, n := range c.where(func(n *node) bool { return n.role == bystander && n.tested != nil }) {
		_, parts, _ := grade.Identities([]*record.Fingerprint{n.tested.host})
		if i := slices.IndexFunc(parts, func(id grade.Identity) bool { return takers[id] != "" }); i >= 0 {
			why := fmt.Sprintf("Its part with the %s %s is now in %s.", parts[i].Kind, parts[i].Value, takers[parts[i]])
			if !n.listed {
				return fmt.Errorf("%s has to be tested again too: add it to the list. %s", n.host.Name, why)
			}
			c.retest(n, why)
		}
	}
	return nil
}

// newSeries describes the tests between the nodes that now have a bundle. A node that is lost takes part too,
// so that it can come back to the same series. For an estimate, the nodes are as they were found just now.
func (c *coordinator) newSeries(estimate bool) (series record.Series, nodes []schedule.Node) {
	cluster := &c.journal.Cluster
	series = record.Series{Only: c.journal.Only, Watched: true, Repair: c.journal.repairNumber()}
	for _, n := range c.nodes {
		switch name := n.host.Name; {
		case estimate && n.alive() && n.Host != nil:
			nodes = append(nodes, schedule.Node{Name: name, Host: n.Host})
		case n.tested != nil && (!estimate || n.role == bystander):
			nodes = append(nodes, schedule.Node{Name: name, Host: n.tested.host})
			series.Bundles = append(series.Bundles, cluster.Nodes[n.place].Bundle.ID)
		default:
			continue
		}
		if n.role == partner {
			series.Partners = append(series.Partners, n.host.Name)
		} else if n.role == underTest && series.Repair > 0 {
			series.Retested = append(series.Retested, n.host.Name)
		}
	}
	return series, nodes
}

// planRepair adds to a survey what the repair will do, and what will keep it from passing.
func (c *coordinator) planRepair(s *Survey) {
	j := c.journal
	s.Repair = &RepairPlan{Retest: map[string]string{}, Partners: namesOf(c.inRole(partner))}
	retested, hosts := map[string]*record.Fingerprint{}, map[string]*record.Fingerprint{}
	for _, n := range c.nodes {
		if n.tested != nil {
			hosts[n.host.Name] = n.tested.host
		}
		if n.role == underTest {
			s.Repair.Retest[n.host.Name], s.Repair.Seconds = j.needs.Retest[n.host.Name], max(s.Repair.Seconds, n.seconds())
			if n.alive() {
				retested[n.host.Name], hosts[n.host.Name] = n.Host, n.Host
			}
		}
	}
	s.Repair.SecondsAcross = c.estimatedSchedule().Seconds()
	s.Repair.Seconds += s.Repair.SecondsAcross
	if c.Repair != nil {
		s.Findings = append(s.Findings, c.Repair.Summary.WouldStand(retested)...)
	}
	// The amendment may be signed after the repair, so the run goes on.
	if j.Challenge != nil && len(hosts) == len(c.nodes) {
		if err := j.Challenge.CheckSerials(sources.Serials(slices.Collect(maps.Values(hosts))...)); err != nil {
			s.Findings = append(s.Findings, record.Finding{
				Status: record.Incomplete, Code: "serial-replaced", Message: "The serials differ: " + err.Error() + ".",
				Fix: "Ask the customer for `appliance challenge amend --swap OLD=NEW`. The audit passes only with that.",
			})
		}
	}
}

// String gives the time that it takes.
func (p *RepairPlan) String() string {
	return fmt.Sprintf("The repair takes about %s, of which %s between nodes",
		progress.Roughly(p.Seconds), progress.Roughly(p.SecondsAcross))
}
