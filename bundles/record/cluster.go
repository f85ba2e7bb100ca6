package record

import (
	"fmt"
	"path"
	"time"
)

// ClusterMember is what a cluster bundle has in place of RunMember.
const ClusterMember = "cluster.json"

// MaxNodes is how many nodes a cluster may have.
const MaxNodes = 4096

// Cluster is the cluster.json member.
type Cluster struct {
	ID string `json:"id"`
	// Seed feeds the cross-node steps.
	Seed    uint64  `json:"seed,string"`
	Options Options `json:"options"`
	// Sessions are the coordinator's, with the images of the cross-node steps and no fingerprints.
	// Nodes that were tested apart have none.
	Sessions []Session `json:"sessions,omitempty"`
	// Closing counts the cross-node steps of all series.
	Closing *Closing `json:"closing,omitempty"`
	// Nodes is the whole delivery, whether or not a node could be tested.
	Nodes []ClusterNode `json:"nodes"`
	// Series are the starts of the cross-node tests, in order.
	// A new one begins when the nodes that can take part change, or Options.Only does.
	Series []Series `json:"series,omitempty"`
	Merges []Merge  `json:"merges,omitempty"`
	// Repairs are in order. Each added sessions, and may have added series.
	Repairs []Repair `json:"repairs,omitempty"`
	// Replays names the cluster bundle that this run repeated, if it did.
	Replays *Replayed `json:"replays,omitempty"`
}

// ClusterNode is one server of a delivery.
type ClusterNode struct {
	// Name is as the host list gives it.
	Name string `json:"name"`
	// Bundle is nil if the node left none, and Why then says what became of it.
	Bundle *NodeBundle `json:"bundle,omitempty"`
	Why    string      `json:"why,omitempty"`
	// Earlier are the bundles that Bundle has replaced, the oldest first.
	Earlier []NodeBundle `json:"earlier,omitempty"`
}

// NodeBundle is a whole node bundle inside a cluster bundle.
type NodeBundle struct {
	Member string `json:"member"`
	ID     string `json:"id"`
}

// Series is the cross-node steps that were planned for one set of nodes.
type Series struct {
	// Bundles are the IDs of the node bundles from whose first fingerprints it was planned,
	// in the order of Cluster.Nodes.
	Bundles []string `json:"bundles"`
	// Only is Options.Only as it was when the series began.
	Only []string `json:"only,omitempty"`
	// Watched says that each of those bundles must have a record of its node's health during the series.
	// See Session.Across.
	Watched bool `json:"watched,omitempty"`
	// Repair is an index into Cluster.Repairs, plus 1, or 0 for a series of all nodes. A repair's series tests only
	// the nodes named in Retested, against those in Partners.
	Repair   int      `json:"repair,omitempty"`
	Retested []string `json:"retested,omitempty"`
	Partners []string `json:"partners,omitempty"`
}

// Merge is one use of `appliance merge`.
type Merge struct {
	Appliance Build     `json:"appliance"`
	Time      time.Time `json:"time"`
	// From is the ID of the cluster bundle that it started from, if any, and Bundles are
	// those of the node bundles that it put in.
	From    string   `json:"from,omitempty"`
	Bundles []string `json:"bundles"`
	// NodesOnly is set if the person who merged declared that no cross-node test was ordered.
	NodesOnly bool `json:"nodes_only,omitempty"`
}

// NodeMember names the nth bundle of the node at a place in Cluster.Nodes, both counted from 1.
// A host's name is not part of it, since not every name can name a member.
func NodeMember(place, n int) string { return fmt.Sprintf("nodes/%d/%d.bundle", place, n) }

// RoundDir names the folder of the nth attempt at a cross-node step of a series, both counted from 1.
// It holds Record and Logs.
func RoundDir(series int, step string, n int) AttemptDir {
	return AttemptDir(fmt.Sprintf("steps/%d/%s/%d", series, step, n))
}

// Logs names the member that holds all the streams of a cross-node step.
func (d AttemptDir) Logs() string { return path.Join(string(d), "logs") }
