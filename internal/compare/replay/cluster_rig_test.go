package replay

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/compare"
	"github.com/gpu-acceptance/appliance/internal/schedule"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

const rackSuite = `
name: rack
benchmarks: [{use: gemm, with: {types: [int8]}}]
cluster:
  - use: tcp
  - {use: perftest, with: {ports: [mlx5_0]}}
  - {use: nccl-tests, with: {collectives: [all_reduce], min_size: 8 GiB, max_size: 8 GiB}}
`

func ok[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// vendor is a delivery's bundle.
type vendor struct {
	key     keys.Private
	members sim.Members
}

func deliver(t testing.TB, suite string, d sim.Delivery) vendor {
	v := vendor{key: ok(keys.Generate(keys.Ed25519))}
	d.Suite, d.Nodes, d.Noise, d.SampleSeconds = suite, cmp.Or(d.Nodes, 3), 0.005, 5
	v.members = sim.Cluster(t, d, v.key)
	return v
}

func (v vendor) open(t testing.TB, members sim.Members) *compare.Delivery {
	t.Helper()
	d := &compare.Delivery{}
	d.Assessment = sim.Assess(t, members.SealCluster(t, v.key), audit.Options{Visit: d.Keep})
	if d.Exit == audit.ExitBreach {
		t.Fatalf("%+v", d.Checks)
	}
	return d
}

// pins are those of the simulator's images.
func pins(t testing.TB, members sim.Members) map[string]string {
	var cluster record.Cluster
	var run record.Run
	node := ok(bundles.Open(bytes.NewReader(members[record.NodeMember(1, 1)])))
	defer node.Close()
	if err := cmp.Or(json.Unmarshal(members[record.ClusterMember], &cluster),
		json.Unmarshal(ok(node.Read(record.RunMember)), &run)); err != nil {
		t.Fatal(err)
	}
	all := map[string]string{}
	for _, image := range slices.Concat(cluster.Sessions[0].Images, run.Sessions[0].Images) {
		all[image.Name] = image.Digest
	}
	return all
}

// site is the customer's cluster, which runs a plan as the coordinator would.
type site struct {
	// nodes has each node's name, and servers the number of its hardware, or 0 if it is down.
	nodes   []string
	servers []int
	faults  map[string]sim.Fault
	across  sim.Fabric
	// listed keeps the order of nodes, so that other pairs meet.
	listed bool
	// edit changes a node's task.
	edit func(name string, task *Task)
}

func (s site) run(t testing.TB, c *Cluster, v vendor) sim.Members {
	var here []Server
	for j, name := range s.nodes {
		here = append(here, Server{Name: name})
		if s.servers[j] > 0 {
			here[j].Host = sim.Nodes(rig.HGX(), s.servers[j])[s.servers[j]-1].Host
		}
	}
	c.Pair(here)
	order := s.nodes
	if !s.listed {
		order = c.Order()
	}
	var cluster record.Cluster
	if err := json.Unmarshal(v.members[record.ClusterMember], &cluster); err != nil {
		t.Fatal(err)
	}
	cluster.Nodes, cluster.Series, cluster.Replays, cluster.Seed = nil, []record.Series{{}}, &c.Replays, c.Seed
	cluster.Sessions, cluster.Repairs = cluster.Sessions[:1], nil
	members := sim.Members{}
	var hosts []*record.Fingerprint
	for place, name := range order {
		j, node := slices.Index(s.nodes, name), record.ClusterNode{Name: name}
		if here[j].Host == nil {
			node.Why = "it cannot be reached"
		} else {
			node.Bundle = members.PutNode(t, record.NodeMember(place+1, 1),
				s.runNode(t, c, here[j], s.servers[j]).Seal(t, v.key))
			cluster.Series[0].Bundles = append(cluster.Series[0].Bundles, node.Bundle.ID)
			hosts, s.across.Nodes = append(hosts, here[j].Host), append(s.across.Nodes, schedule.Node(here[j]))
		}
		cluster.Nodes = append(cluster.Nodes, node)
	}
	suite := ok(c.Suite.ForCluster(hosts, ok(manifests.BuiltInHardware())))
	s.across.Drive(schedule.New(suite, c.Seed, s.across.Nodes), 1,
		func(attempt record.Attempt, streams map[string]record.Streams) {
			var logs bytes.Buffer
			for _, process := range attempt.Step.Processes {
				ok(0, record.WriteStreams(&logs, process.Name, streams[process.Name]))
			}
			dir := record.RoundDir(1, attempt.Step.ID, 1)
			members.Put(t, dir.Record(), attempt)
			members[dir.Logs()] = logs.Bytes()
		})
	members[record.SuiteMember] = suite.Resolved()
	members.Put(t, record.ClusterMember, cluster)
	members.Recount(t)
	return members
}

func (s site) runNode(t testing.TB, c *Cluster, node Server, server int) sim.Members {
	task := c.Task(node)
	if s.edit != nil {
		s.edit(node.Name, &task)
	}
	own := sim.Run(t, sim.Config{
		Suite: string(ok(c.Suite.WithShapes(task.Shapes)).Resolved()), Seed: 3, RunSeed: task.Seed, Server: server,
		Noise: 0.005, SampleSeconds: 5, Fault: s.faults[node.Name],
	})
	ev, _ := own.Grade(t)
	ev.Run.Replays = &task.Replays
	own.Put(t, record.RunMember, ev.Run)
	for i, host := range ev.Hosts {
		sim.Connect(host, server)
		own.Put(t, record.FingerprintMember(i+1), host)
	}
	return own
}

// replay gives the outcome, and all that is printed with single spaces.
func (s site) replay(t *testing.T, v vendor) (*ClusterOutcome, string) {
	t.Helper()
	theirs := v.open(t, v.members)
	c, err := PrepareCluster(theirs, Local{Pins: pins(t, v.members)})
	if err != nil {
		t.Fatal(err)
	}
	ours := v.open(t, s.run(t, c, v))
	o := c.Judge(theirs, ours)
	// The certificate works the result out again from the two bundles alone.
	if again, err := Summarize(theirs, ours); err != nil || again.Reproduced != o.Reproduced ||
		again.Verdict != o.Verdict || !slices.Equal(again.Unreproduced, o.Unreproduced) {
		t.Errorf("the certificate has %+v, %v, and the replay %+v", again, err, o.Result)
	}
	var out strings.Builder
	c.WriteText(&out)
	o.WriteText(&out)
	t.Log("\n" + out.String())
	return o, strings.Join(strings.Fields(out.String()), " ")
}
