package record

import (
	"fmt"
	"slices"
)

// Repair is one use of `appliance run --repair`. It says what was tested again, and never what was swapped:
// a reader works that out from the fingerprints.
type Repair struct {
	// From is the ID of the cluster bundle that it started from.
	From string `json:"from"`
	// Run stands for Cluster.ID in its nodes' records of their health.
	Run string `json:"run"`
	// Session is its first, as an index into Cluster.Sessions, plus 1.
	Session int        `json:"session"`
	Nodes   []Retested `json:"nodes"`
}

// Retested is a node that a repair set out to test again.
type Retested struct {
	Name string `json:"name"`
	// Replaces is the ID of the bundle that it had before, if it had one.
	Replaces string `json:"replaces,omitempty"`
}

// Find gives the entry of a node, or nil.
func (r *Repair) Find(name string) *Retested {
	if i := slices.IndexFunc(r.Nodes, func(n Retested) bool { return n.Name == name }); i >= 0 {
		return &r.Nodes[i]
	}
	return nil
}

// RunID is the ID of the nth repair's run, counted from 1. The cluster's first run is number 0.
func (c *Cluster) RunID(repair int) string {
	if repair == 0 {
		return c.ID
	}
	return c.Repairs[repair-1].Run
}

// Look is a fingerprint of a partner: a node that passed before a repair, and served in its tests between nodes.
type Look struct {
	// Session is the coordinator's. Closing is true of the look that follows its steps.
	Session int          `json:"session"`
	Closing bool         `json:"closing,omitempty"`
	Host    *Fingerprint `json:"host"`
	// Log is the kernel log. It is nil if none could be read.
	Log *string `json:"log,omitempty"`
}

// LooksMember names the Looks at a partner in the nth repair, counted from 1.
func (c *Cluster) LooksMember(repair int, node string) string {
	place := slices.IndexFunc(c.Nodes, func(n ClusterNode) bool { return n.Name == node })
	return fmt.Sprintf("repairs/%d/%d.json", repair, place+1)
}

// RepairOf gives the number of the repair that the nth session belongs to. Both count from 1, and the first run is 0.
func (c *Cluster) RepairOf(session int) (repair int) {
	for repair < len(c.Repairs) && c.Repairs[repair].Session <= session {
		repair++
	}
	return repair
}

// Tests reports whether a node of the series' bundles takes part in its steps.
func (s Series) Tests(node string) bool {
	return s.Repair == 0 || slices.Contains(s.Retested, node) || slices.Contains(s.Partners, node)
}

// Deciding gives the series that count: the last of the first run, and the last of each repair.
func (c *Cluster) Deciding() (deciding []Series) {
	for i, series := range c.Series {
		if c.Decides(i) {
			deciding = append(deciding, series)
		}
	}
	return deciding
}

// Decides reports whether the series with an index is one of Deciding.
func (c *Cluster) Decides(i int) bool {
	return i == len(c.Series)-1 || c.Series[i+1].Repair != c.Series[i].Repair
}
