package sim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/cluster/assemble"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/revision"
	"github.com/gpu-acceptance/appliance/internal/schedule"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
)

// Delivery describes a run on many servers of one build. Its nodes are numbered from 1, and named by NodeName.
type Delivery struct {
	// Config is that of every node. Its Server is ignored.
	Config
	Nodes int
	// Faults are those of single nodes, and Absent says why some left no bundle.
	Faults map[int]Fault
	Absent map[int]string
	// During holds the faults that nodes show only in the cross-node steps. See Members.Watch.
	During map[int]Fault
	// WatchParts, unless 0, is in how many parts each node records its health, as in a burn-in. During shows in the first.
	WatchParts int
	// Across holds the faults between nodes. Its Nodes and Seed are filled in.
	Across Fabric
	// Challenge, unless nil, goes into every bundle.
	Challenge []byte
	// Finish, unless nil, may change each node's members before they are sealed.
	Finish func(node int, m Members)
}

// NodeName names the nth node of a Delivery.
func NodeName(n int) string { return fmt.Sprintf("gpu%04d", n) }

// Cluster gives the members of a cluster bundle, with each node's bundle signed by key. SealCluster seals them.
func Cluster(t testing.TB, d Delivery, key keys.Private) Members {
	t.Helper()
	text, builtIn := manifests.BuiltIn(cmp.Or(d.Suite, "auto"))
	if !builtIn {
		text = []byte(d.Suite)
	}
	suite, err := plan.Load(text)
	must(t, err)
	members, healthy := Members{}, New(t, d.Config)
	var hosts []*record.Fingerprint
	runs := map[int]Members{}
	d.Across.Nodes, d.Across.Seed = nil, d.Seed
	cluster := record.Cluster{ID: fmt.Sprintf("%012x", d.Seed+0xc1),
		Seed: cmp.Or(d.RunSeed, d.Seed+1), Sessions: []record.Session{{
			Appliance: record.Build{Version: "v1.0.0", Commit: digest("commit")[7:47], Revisions: revision.Today()},
			Started:   time.Date(2026, 3, 2, 9, 29, 0, 0, time.UTC),
			Seconds:   new(86400.0 + burnIns(suite)), Offline: true, Engine: record.Engine{Kind: record.EngineDocker},
		}}}
	for n := 1; n <= d.Nodes; n++ {
		node := record.ClusterNode{Name: NodeName(n), Why: d.Absent[n]}
		if node.Why == "" {
			simulator := healthy
			if fault, faulty := d.Faults[n]; faulty {
				c := d.Config
				c.Fault = fault
				simulator = New(t, c)
			}
			own := simulator.Run(t, d.Seed, n)
			host := own.connect(t, n)
			if d.Challenge != nil {
				own[bundles.ChallengeMember], members[bundles.ChallengeMember] = d.Challenge, d.Challenge
			}
			hosts, runs[n] = append(hosts, host), own
			d.Across.Nodes = append(d.Across.Nodes, schedule.Node{Name: node.Name, Host: host})
		}
		cluster.Nodes = append(cluster.Nodes, node)
	}
	table, err := manifests.BuiltInHardware()
	must(t, err)
	suite, err = suite.ForCluster(hosts, table)
	must(t, err)
	if members.drive(t, &d.Across, schedule.New(suite, cluster.Seed, d.Across.Nodes), &cluster) {
		cluster.Series = []record.Series{{Watched: true}}
	}
	for _, n := range slices.Sorted(maps.Keys(runs)) {
		parts, fault := max(d.WatchParts, 1), d.During[n]
		for i := 0; i < parts && len(cluster.Series) > 0; i++ {
			length := d.Across.elapsed/float64(parts) + 1
			runs[n].Watch(t, record.Across{Cluster: cluster.ID, Session: 1, Seconds: milliseconds(length)},
				acrossFrom().Add(kit.Span(float64(i)*(length+3))), fault)
			fault = Fault{}
		}
		if d.Finish != nil {
			d.Finish(n, runs[n])
		}
		bundle := members.PutNode(t, record.NodeMember(n, 1), runs[n].Seal(t, key))
		delete(runs, n)
		cluster.Nodes[n-1].Bundle = bundle
		if len(cluster.Series) > 0 {
			cluster.Series[0].Bundles = append(cluster.Series[0].Bundles, bundle.ID)
		}
	}
	members[record.SuiteMember] = suite.Resolved()
	members.Put(t, record.ClusterMember, cluster)
	return members
}

// burnIns gives the seconds that a suite's burn-ins may take, with their searches.
func burnIns(suite *plan.Suite) (seconds float64) {
	for _, entry := range suite.Cluster {
		seconds += 2 * entry.Duration.Seconds()
	}
	return seconds
}

// drive records the steps of the cluster's next series, in its last session. It reports whether there were any.
func (m Members) drive(t testing.TB, f *Fabric, machine *schedule.Machine, cluster *record.Cluster) (ran bool) {
	session := &cluster.Sessions[len(cluster.Sessions)-1]
	journal := numbering{attempts: record.CountAttempts(m.Names())}
	f.Drive(machine, len(cluster.Sessions), func(attempt record.Attempt, streams map[string]record.Streams) {
		var logs bytes.Buffer
		for _, process := range attempt.Step.Processes {
			must(t, record.WriteStreams(&logs, process.Name, streams[process.Name]))
			if !slices.ContainsFunc(session.Images, func(i record.Image) bool { return i.Name == process.Image }) {
				session.Images = append(session.Images, image(process.Image))
			}
		}
		dir := record.RoundDir(len(cluster.Series)+1, attempt.Step.ID, 1)
		journal.add(&attempt, 0.05)
		m.Put(t, dir.Record(), attempt)
		m[dir.Logs()], ran = logs.Bytes(), true
	})
	cluster.Closing = journal.close(cluster.Sessions)
	return ran
}

// connect gives a run's fingerprints the nth server's address, and returns the first.
func (m Members) connect(t testing.TB, n int) *record.Fingerprint {
	var host *record.Fingerprint
	for _, name := range []string{record.FingerprintMember(2), record.FingerprintMember(1)} {
		host = &record.Fingerprint{}
		must(t, json.Unmarshal(m[name], host))
		Connect(host, n)
		m.Put(t, name, host)
	}
	return host
}

// PutNode stores a node's bundle, and gives its entry for cluster.json.
func (m Members) PutNode(t testing.TB, member string, bundle []byte) *record.NodeBundle {
	t.Helper()
	info, err := bundles.Verify(bytes.NewReader(bundle))
	must(t, err)
	m[member] = bundle
	return &record.NodeBundle{Member: member, ID: info.ID}
}

// Files gives the members as assemble takes them.
func (m Members) Files() []bundles.File {
	var files []bundles.File
	for _, name := range m.Names() {
		files = append(files, bundles.BytesFile(name, m[name]))
	}
	return files
}

// SealCluster gives a .tgz cluster bundle of the members, with their results unless the test has put in its own.
func (m Members) SealCluster(t testing.TB, key keys.Private) []byte {
	t.Helper()
	var bundle bytes.Buffer
	var err error
	if m[record.ResultsMember] == nil {
		_, _, err = assemble.SealFiles(&bundle, m.Files(), key, bundles.Gzip)
	} else {
		_, err = bundles.SealCluster(&bundle, m.Files(), key, bundles.Gzip)
	}
	must(t, err)
	return bundle.Bytes()
}
