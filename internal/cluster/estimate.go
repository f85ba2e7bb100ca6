package cluster

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/schedule"
)

// estimatedSchedule plans the cross-node steps from the nodes as they are now. The run plans them from their bundles.
func (c *coordinator) estimatedSchedule() *schedule.Machine {
	j := c.journal
	series, nodes := c.newSeries(true)
	return schedule.ForSeries(j.Suite, j.Cluster.Seed, nodes, series, j.needs.History)
}

// estimate names the cross-node entries that some node has the hardware for, and gives what stands in their
// way, which would otherwise show only once every suite had run. Findings that name no node are under "".
func (c *coordinator) estimate() (entries []string, byNode map[string][]record.Finding) {
	nodes := c.where(func(n *node) bool { return n.alive() && n.Host != nil })
	chosen := c.across()
	for _, entry := range c.journal.Suite.Cluster {
		fits := func(n *node) bool { return entry.Lacks(n.Host) == "" }
		if slices.Contains(chosen, entry.Name) && slices.ContainsFunc(nodes, fits) {
			entries = append(entries, entry.Name)
		}
	}
	if len(nodes) < 2 {
		return entries, nil
	}
	byNode = map[string][]record.Finding{}
	for _, f := range c.estimatedSchedule().Obstacles() {
		if !slices.Contains(chosen, f.Benchmark) {
			continue
		}
		f.Message, f.Phrase, f.Origin = f.Benchmark+" between nodes: "+f.Message, nil, record.Origin{}
		byNode[f.Labels[bench.LabelNode]] = append(byNode[f.Labels[bench.LabelNode]], f)
	}
	return entries, byNode
}

// burnIns gives the duration of each of the named entries that has one.
func (c *coordinator) burnIns(names []string) map[string]float64 {
	seconds := map[string]float64{}
	for _, entry := range c.journal.Suite.Cluster {
		if entry.Duration > 0 && slices.Contains(names, entry.Name) {
			seconds[entry.Name] = entry.Duration.Seconds()
		}
	}
	return seconds
}
