package assemble

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/plan"
)

// Merger builds a cluster bundle's members from node bundles, and from a cluster bundle if there is one.
type Merger struct {
	cluster record.Cluster
	files   []bundles.File
	suites  *evidence.Suites
	suite   *plan.Suite
	// challenge is the one that every node answers, if they all do, with the amendments of any of them.
	challenge []byte
	fresh     bool
	// hostnames maps each node's own host name to its name in the cluster.
	// given has the nodes that got a bundle in this merge.
	hostnames map[string]string
	given     map[string]bool
}

// NewMerger starts a cluster of nodes that were tested apart.
func NewMerger(id string, merge record.Merge) *Merger {
	cluster := record.Cluster{ID: id, Merges: []record.Merge{merge}}
	return &Merger{cluster: cluster, suites: &evidence.Suites{}, fresh: true, given: map[string]bool{}}
}

// MergerOf starts from a cluster, all of whose evidence is kept.
func MergerOf(e *evidence.Delivery, merge record.Merge) (*Merger, error) {
	m := &Merger{suites: e.Suites, suite: e.Suite, hostnames: map[string]string{}, given: map[string]bool{}}
	if err := e.ReadJSON(record.ClusterMember, &m.cluster); err != nil {
		return nil, err
	}
	bundles.MigrateCluster(&m.cluster)
	m.cluster.Merges = append(m.cluster.Merges, merge)
	for _, listed := range e.Listed {
		if listed.Name != record.ClusterMember && listed.Name != bundles.ChallengeMember {
			m.files = append(m.files, e.File(listed.Name))
		}
	}
	if file, err := e.Read(bundles.ChallengeMember, evidence.MaxRecord); err == nil {
		m.challenge = []byte(file)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// The host list may know a node by an address or an alias. The sealed results are only used to find its host name.
	claimed, err := delivery.Claimed(e)
	if err != nil {
		return nil, err
	}
	for _, node := range claimed.Nodes {
		hostname := strings.ToLower(node.Hostname)
		if _, twice := m.hostnames[hostname]; twice {
			node.Name = ""
		}
		m.hostnames[hostname] = node.Name
	}
	return m, nil
}

// Add puts in a verified node bundle, whose bytes are in file, and returns the node's name. With no name it goes by the
// hostname, and must then find its node if the cluster was there before: a new node is only added by name.
func (m *Merger) Add(name string, bundle *bundles.Bundle, file bundles.File) (string, error) {
	if bundle.Kind != bundles.KindNode {
		return "", errors.New("it is a cluster bundle: give at most one, and give it first")
	}
	ev, err := m.suites.ReadNode(bundle)
	if err != nil {
		return "", err
	}
	if err := m.holdToOrder(bundle, ev.Suite); err != nil {
		return "", err
	}
	place, err := m.place(name, ev.Hosts[0].Hostname)
	if err != nil {
		return "", err
	}
	same := func(b record.NodeBundle) bool { return b.ID == bundle.ID }
	for _, node := range m.cluster.Nodes {
		if node.Bundle != nil && same(*node.Bundle) || slices.ContainsFunc(node.Earlier, same) {
			return "", fmt.Errorf("it is in the cluster already, as a bundle of %s", node.Name)
		}
	}
	node, merge := &m.cluster.Nodes[place], &m.cluster.Merges[len(m.cluster.Merges)-1]
	if m.given[node.Name] {
		return "", fmt.Errorf("another of the bundles is of %s too: if it is another server, give it as NAME=FILE; "+
			"if it is a later attempt, merge it in afterwards", node.Name)
	}
	if node.Bundle != nil {
		node.Earlier = append(node.Earlier, *node.Bundle)
	}
	file.Name = record.NodeMember(place+1, len(node.Earlier)+1)
	node.Bundle, node.Why = &record.NodeBundle{Member: file.Name, ID: bundle.ID}, ""
	m.given[node.Name] = true
	m.files = append(m.files, file)
	merge.Bundles = append(merge.Bundles, bundle.ID)
	return node.Name, nil
}

// Len is the number of nodes so far.
func (m *Merger) Len() int { return len(m.cluster.Nodes) }

// holdToOrder refuses a node that was tested to other terms than the rest.
func (m *Merger) holdToOrder(bundle *bundles.Bundle, suite *plan.Suite) error {
	answered, err := bundle.Read(bundles.ChallengeMember)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case m.suite == nil:
		m.suite, m.challenge = suite, answered
	case !m.suites.Same(suite, m.suite, m.cluster.Replays != nil):
		return fmt.Errorf("its suite, %+q, is not the same as the others', %+q: test it again with their suite",
			suite.Name, m.suite.Name)
	case m.challenge == nil || bytes.Equal(answered, m.challenge):
	case m.TakeAmendments(answered) == nil:
	case m.fresh:
		m.challenge = nil
	default:
		return errors.New("it does not answer the cluster's challenge: test it again with --challenge")
	}
	return nil
}

// TakeAmendments adds to the cluster's challenge those that another copy of it has. It refuses another challenge.
func (m *Merger) TakeAmendments(file []byte) error {
	held, err := challenge.Open(m.challenge)
	if err != nil {
		return err
	}
	other, err := challenge.Open(file)
	if err != nil {
		return err
	}
	if held, err = challenge.Later(held, other); err == nil {
		m.challenge = held.File
	}
	return err
}

// place finds or makes the node's index.
func (m *Merger) place(name, hostname string) (int, error) {
	find := func(name string) int {
		return slices.IndexFunc(m.cluster.Nodes, func(node record.ClusterNode) bool {
			return strings.EqualFold(node.Name, name)
		})
	}
	if name == "" && !m.fresh {
		// The name in the host list and the one that a node gives itself must not point to two nodes.
		owner, known := m.hostnames[strings.ToLower(hostname)]
		if listed, own := find(hostname), find(owner); !known && listed >= 0 {
			return listed, nil
		} else if own >= 0 && (listed < 0 || listed == own) {
			return own, nil
		}
		return 0, fmt.Errorf("the cluster has no one node that is called %+q: "+
			"give it as NAME=FILE, to replace the node NAME or to add it", hostname)
	}
	if name == "" {
		name = hostname
	}
	if i := find(name); i >= 0 {
		return i, nil
	}
	if !evidence.IsNodeName(name) {
		return 0, fmt.Errorf("%+q cannot name a node: give the bundle as NAME=FILE, with letters, digits and . _ - : @",
			name)
	}
	if len(m.cluster.Nodes) == record.MaxNodes {
		return 0, fmt.Errorf("the cluster would have more nodes than the limit of %d", record.MaxNodes)
	}
	m.cluster.Nodes = append(m.cluster.Nodes, record.ClusterNode{Name: name})
	return len(m.cluster.Nodes) - 1, nil
}

// Files gives the members, for SealFiles.
func (m *Merger) Files() ([]bundles.File, error) {
	if len(m.given) == 0 {
		return nil, errors.New("there is nothing to merge: give at least one node's bundle")
	}
	cluster, err := jsonFile(record.ClusterMember, m.cluster)
	if err != nil {
		return nil, err
	}
	files := append(slices.Clone(m.files), cluster)
	if m.fresh {
		files = append(files, bundles.BytesFile(record.SuiteMember, m.suite.NodePart()))
	}
	if m.challenge != nil {
		files = append(files, bundles.BytesFile(bundles.ChallengeMember, m.challenge))
	}
	return files, nil
}
