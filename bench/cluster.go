package bench

import (
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Labels of what is measured across nodes.
const (
	// LabelNode names a node, and LabelPeerNode the server's node in a pair.
	LabelNode     = "node"
	LabelPeerNode = "peer_node"
	// LabelRail numbers, from 0, the ports that have the same place in every node.
	LabelRail = "rail"
	// LabelNodes is the number of nodes in a group.
	LabelNodes = "nodes"
)

// Node is one server of a cluster, with the first fingerprint of its run. Host is nil if it has none.
type Node struct {
	Name string
	Host *record.Fingerprint
}

// Collective is a Benchmark that runs on a group of nodes at once. Groups that share no node
// run side by side in one step, under other process names than those that PlanGroup gave.
type Collective interface {
	// PlanGroup gives one step for two or more nodes, or else problems. Every process has its Node set.
	PlanGroup(nodes []Node, hardware manifests.Hardware, seed uint64) Plan
	// ReadGroup is Read for that step, as PlanGroup gave it.
	ReadGroup(nodes []Node, step record.Step, outputs []Output) Reading
}

// Stretcher is a Collective that can fill a slice of a burn-in with one step. A burn-in repeats any other as it is.
type Stretcher interface {
	// Stretched gives a variant that works for about so long, and prints little. usual has the figures of its usual step.
	Stretched(length time.Duration, usual []record.Measurement) Collective
}

// Survey is a Collective that inspects a fabric and puts no load on it. It runs once, and is never split.
// ReadGroup judges the exits too.
type Survey interface {
	Collective
	Survey()
}

// FabricWide is a Collective that tests the fabric, with all the nodes at once. A part of the nodes would load it less
// and prove nothing, so a failure is never bisected, and blames no node.
type FabricWide interface {
	Collective
	// LeastNodes is the smallest group that it can run on.
	LeastNodes() int
}

// Pairwise is a Benchmark that runs between the ends of two nodes.
type Pairwise interface {
	// Ends lists the ends to test on a node. Nodes of the same build list them in the same order.
	Ends(node Node) ([]End, []Problem)
	// PairTests names the tests that each pair runs, as parts of step IDs.
	PairTests() []string
	// AllPairs is true if every end meets every other of its rail, and false if it meets two.
	AllPairs() bool
	// PlanPair gives one step, or else problems. Pairs that run close in time have different slots.
	PlanPair(client, server End, test string, slot int, seed uint64) Plan
	// ReadPair is Read for that step.
	ReadPair(step record.Step, outputs []Output) Reading
}

// End is one side of a test between two nodes.
type End struct {
	Node Node
	// Place is unique in its node, and the same in a node of the same build.
	Place string
	// Labels name its port and GPU or NPU. With none, the end is the node itself.
	Labels record.Labels
	// Unusable marks an end that cannot be tested, and is listed only to keep the rail numbers. A problem says why.
	Unusable bool
	// Detail is private data of the benchmark.
	Detail any
}

// Schedule is the parameter that says whom each end meets.
type Schedule struct {
	Rounds string `yaml:"rounds"`
}

// QuickRounds is the default, in which each end meets two partners.
func QuickRounds() Schedule { return Schedule{"quick"} }

// CheckRounds validates the parameter.
func (r *Schedule) CheckRounds() error { return OneOf("rounds", &r.Rounds, "quick", "full") }

// AllPairs implements Pairwise.
func (r *Schedule) AllPairs() bool { return r.Rounds == "full" }

// NoAddress is the problem of a node that has no known IP address.
func NoAddress() Problem {
	return Problem{
		Status: record.Incomplete, Message: "its fingerprint holds no IP address",
		Fix: "Give it an address, and test it with this release.",
	}
}
