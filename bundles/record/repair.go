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
}

// LooksMember names the Looks, in the nth repair, at the node at a place in Cluster.Nodes. Both count from 1.
func LooksMember(repair, place int) string { return fmt.Sprintf("repairs/%d/%d.json", repair, place) }
