package evidence

import (
	"fmt"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// checkRepairs holds the repairs and their series to each other. owners gives each bundle's node, counted from 1.
func (e *Delivery) checkRepairs(owners map[string]int) error {
	c, places := &e.Cluster, map[string]int{}
	for i, node := range c.Nodes {
		places[node.Name] = i + 1
	}
	session, runs := 1, map[string]bool{c.ID: true}
	for i, repair := range c.Repairs {
		if repair.Session <= session || repair.Session > len(c.Sessions) || runs[repair.Run] {
			return fmt.Errorf("repair %d has no session or run of its own", i+1)
		}
		session, runs[repair.Run] = repair.Session, true
		for _, node := range repair.Nodes {
			if places[node.Name] == 0 || node.Replaces != "" && owners[node.Replaces] != places[node.Name] {
				return fmt.Errorf("repair %d names a node or a bundle that is missing", i+1)
			}
		}
	}
	last := 0
	for i, series := range c.Series {
		if series.Repair < last || series.Repair > len(c.Repairs) {
			return fmt.Errorf("series %d belongs to a repair that is missing or out of order", i+1)
		}
		if last = series.Repair; last > 0 && !e.fitsRepair(series, owners) {
			return fmt.Errorf("series %d does not test the nodes of repair %d as they were after it", i+1, last)
		}
	}
	return nil
}

// fitsRepair reports whether a series has a new bundle of each node that it retests, and a bundle of each partner.
func (e *Delivery) fitsRepair(series record.Series, owners map[string]int) bool {
	repair, bundleOf := e.Cluster.Repairs[series.Repair-1], map[string]string{}
	for _, id := range series.Bundles {
		bundleOf[e.Cluster.Nodes[owners[id]-1].Name] = id
	}
	stale := func(name string) bool {
		node := repair.Find(name)
		return node == nil || bundleOf[name] == "" || bundleOf[name] == node.Replaces
	}
	unfit := func(name string) bool { return bundleOf[name] == "" || slices.Contains(series.Retested, name) }
	return series.Watched && len(series.Only) == 0 &&
		!slices.ContainsFunc(series.Retested, stale) && !slices.ContainsFunc(series.Partners, unfit)
}
