package forgery

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/cluster/assemble"
	"github.com/gpu-acceptance/appliance/test/sim"
)

const smallRack = `
name: rack
expect: {rdma: [{ports: 2, link: infiniband, rate: 400 Gb/s}]}
benchmarks: [{use: host-gemm}]
cluster:
  - use: perftest
    with: {tests: [write_bw]}
    limits: [{metric: bandwidth, min: 300 Gb/s}]
`

// clusterTrials have three nodes, of which the second is at fault.
func clusterTrials() map[string]func(*testing.T) trial {
	flaps := during(func(f *inventory) { f.RDMA[1].Ports[0].Counters["link_downed"] = 3 })
	all := map[string]func(*testing.T) trial{}
	for name, faulty := range map[string]sim.Delivery{
		"a bad node":                 {Faults: map[int]sim.Fault{2: {Wrong: onNode1}}},
		"a slow cable":               {Across: sim.Fabric{SlowPorts: map[string]float64{"gpu0002 mlx5_1:1": 0.5}}},
		"a port flaps between nodes": {During: map[int]sim.Fault{2: flaps}},
	} {
		all["cluster: "+name] = func(t *testing.T) trial {
			host := networkServer()
			host.RDMA = host.RDMA[:2]
			d := newSmallDeal(t, smallRack, host)
			deliver := func(delivery sim.Delivery) sim.Members {
				delivery.Config = sim.Config{Suite: d.challenge.Suite, Host: host, RunSeed: d.challenge.Seed()}
				delivery.Challenge, delivery.Nodes = d.challenge.File, 3
				return sim.Cluster(t, delivery, d.vendor)
			}
			d.pinAcross(t, deliver(sim.Delivery{}), host.System.Serial+"0002")
			twin := unpack(deliver(sim.Delivery{}))
			wantPass(t, d.exitOfCluster(t, twin))
			return trial{failing: unpack(deliver(faulty)), twin: twin, audit: func(m sim.Members) int {
				return d.exitOfCluster(t, m)
			}}
		}
	}
	return all
}

// inNode is where unpack puts the members of the second node. nodeID stands in cluster.json for its bundle's ID.
const inNode, nodeID = "node/", "the second node's ID"

// unpack lays out the second node's members and each process's streams as members, so that they can be edited.
func unpack(m sim.Members) sim.Members {
	node := ok(bundles.Verify(bytes.NewReader(m[record.NodeMember(2, 1)])))
	for name, data := range membersOf(m[record.NodeMember(2, 1)]) {
		m[inNode+name] = data
	}
	delete(m, inNode+record.ResultsMember)
	delete(m, record.NodeMember(2, 1))
	m[record.ClusterMember] = bytes.ReplaceAll(m[record.ClusterMember], []byte(node.ID), []byte(nodeID))
	for _, name := range m.Names() {
		if dir := record.AttemptDir(path.Dir(name)); name == dir.Logs() {
			for process, streams := range ok(record.ParseLogs(string(m[name]))) {
				m[dir.Stdout(process)], m[dir.Stderr(process)] = []byte(streams.Stdout), []byte(streams.Stderr)
			}
			delete(m, name)
		}
	}
	return m
}

// exitOfCluster packs the members again. Every ID, result and signature is made to agree.
func (d *deal) exitOfCluster(t *testing.T, unpacked sim.Members) int {
	m, node, logs := sim.Members{}, sim.Members{}, map[record.AttemptDir][]string{}
	for _, name := range unpacked.Names() {
		inside, ofNode := strings.CutPrefix(name, inNode)
		switch dir, ext := record.AttemptDir(path.Dir(name)), path.Ext(name); {
		case ofNode:
			node[inside] = unpacked[name]
		case ext == ".stdout" || ext == ".stderr":
			logs[dir] = append(logs[dir], strings.TrimSuffix(path.Base(name), ext))
		default:
			m[name] = unpacked[name]
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(logs)) {
		var packed bytes.Buffer
		for _, process := range slices.Compact(logs[dir]) {
			streams := record.Streams{Stdout: string(unpacked[dir.Stdout(process)]), Stderr: string(unpacked[dir.Stderr(process)])}
			if err := record.WriteStreams(&packed, process, streams); err != nil {
				t.Fatal(err)
			}
		}
		m[dir.Logs()] = packed.Bytes()
	}
	node.Put(t, record.ResultsMember, d.grade(node))
	id := m.PutNode(t, record.NodeMember(2, 1), node.Seal(t, d.vendor)).ID
	if cluster, has := m[record.ClusterMember]; has {
		m[record.ClusterMember] = bytes.ReplaceAll(cluster, []byte(nodeID), []byte(id))
	}
	var sealed bytes.Buffer
	if _, _, err := assemble.SealFiles(&sealed, m.Files(), d.vendor, bundles.Gzip); err != nil {
		return exitUnreadable
	}
	return d.exitOf(sealed.Bytes())
}
