//go:build linux

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/sim"
)

const (
	nodeOrder = `
name: rack
expect: {rdma: [{ports: 8, link: infiniband, rate: 400 Gb/s}]}
benchmarks:
  - {use: gemm, with: {types: [bf16], duration: 6s}, limits: [{metric: sustained, min: 500 TFLOPS}]}
`
	rackOrder = nodeOrder + `
cluster:
  - {use: perftest, with: {tests: [write_bw]}, limits: [{metric: bandwidth, min: 300 Gb/s}]}
`
)

// mergeLab trusts a vendor, and has a key of its own.
func mergeLab(t *testing.T) (l *lab.Lab, do func(string) lab.Result, vendor keys.Private) {
	l = lab.New(t)
	do = func(line string) lab.Result { return l.Appliance(strings.Fields(line)...) }
	vendor, err := keys.Generate("")
	if err != nil {
		t.Fatal(err)
	}
	l.Write("vendor.pub", string(vendor.Public().PEM()))
	l.Write("rack.yaml", rackOrder)
	l.Write("node.yaml", nodeOrder)
	do("keys trust vendor.pub --name acme --role vendor").Exits(0)
	return l, do, vendor
}

func slowGPU(factor float64) sim.Fault {
	return sim.Fault{Scale: sim.Slow("0000:4d:00.0", sim.Compute, factor)}
}

func TestMergeNodesTestedApart(t *testing.T) {
	l, do, vendor := mergeLab(t)
	older := slowGPU(0.85)
	older.Host = func(f *record.Fingerprint) { f.System.BIOSVersion = "0.9" }
	for name, c := range map[string]sim.Config{
		"1.tgz": {Server: 1}, "2.tgz": {Server: 2}, "3.tgz": {Server: 3, Fault: older},
		"1-again.tgz": {Server: 1, Seed: 9},
	} {
		c.Suite = rackOrder
		l.Write(name, string(sim.Run(t, c).Seal(t, vendor)))
	}
	l.Write("smoke.tgz", string(sim.Run(t, sim.Config{Suite: "smoke", Server: 4}).Seal(t, vendor)))

	do("merge 1.tgz 2.tgz 3.tgz --bundle rack.tgz").Exits(3).
		Says("no cross-node test ran", "--nodes-only", "behind the delivery's median", "BIOS", "0.9 on ")
	do("verify rack.tgz").Exits(0).Says("3 node bundles signed by")
	do("verify rack.tgz --pubkey vendor.pub").Exits(4)
	do("audit rack.tgz").Exits(3).Says("3 PASS", "no cross-node test ran")
	do("audit rack.tgz --suite node.yaml").Exits(0)
	do("merge 1.tgz 2.tgz --bundle rack.tgz").Exits(2).Says("already exists")
	do("merge 1.tgz 2.tgz --bundle rack.tgz --force --nodes-only").Exits(0).Says("no cross-node test ran",
		"PASS (nothing was tested across nodes")
	do("audit rack.tgz").Exits(0)
	do("audit rack.tgz --suite rack.yaml").Exits(3).Says("perftest")
	do("audit rack.tgz 1-again.tgz").Exits(0).Says("two runs on the same server")

	do("merge 1.tgz b=1-again.tgz --nodes-only --bundle twice.tgz").Exits(1).Says("on more than one node")
	do("merge 1.tgz 1-again.tgz --bundle no.tgz").Exits(2).Says("NAME=FILE")
	do("merge a=1.tgz b=1.tgz --bundle no.tgz").Exits(2).Says("in the cluster already")
	do("merge 1.tgz smoke.tgz --bundle no.tgz").Exits(2).Says("its suite")
	do("merge 3.tgz rack.tgz --bundle no.tgz").Exits(2).Says("give it first")
	do("merge rack.tgz 3.tgz --bundle no.tgz").Exits(2).Says("NAME=FILE")
	do("merge rack.tgz --bundle no.tgz").Exits(2).Says("nothing to merge")
	l.Shell("head -c 3000 3.tgz >cut.tgz")
	do("merge 1.tgz cut.tgz --bundle no.tgz").Exits(4).Says("truncated")
	l.Shell("test ! -e no.tgz && rm .config/appliance/trusted/acme*")
	do("merge 1.tgz --bundle no.tgz").Exits(4).Says("not yet trusted")
	do("verify rack.tgz").Exits(4).Says("the bundle of node", "not trusted")
	do("report rack.tgz").Exits(4).Says("the bundle of node", "not trusted")
	do("audit rack.tgz").Exits(4).Says("not a trusted key")
	do("merge rack.tgz c=3.tgz --bundle no.tgz").Exits(4).Says("not trusted")
}

func TestANodeTakenOutOfItsDeliveryDoesNotPass(t *testing.T) {
	l, do, vendor := mergeLab(t)
	delivery := sim.Delivery{
		Config: sim.Config{Suite: rackOrder}, Nodes: 4,
		Across: sim.Fabric{SlowPorts: map[string]float64{"gpu0004 mlx5_0:1": 0.5}},
	}
	l.Write("rack.tgz", string(sim.Cluster(t, delivery, vendor).SealCluster(t, vendor)))
	l.Write("alone.tgz", string(sim.Run(t, sim.Config{Suite: rackOrder, Server: 9}).Seal(t, vendor)))
	do("audit alone.tgz").Exits(0)
	do("extract rack.tgz gpu0004 --bundle 4.tgz").Exits(0).Says("INCOMPLETE at best")
	do("audit 4.tgz --suite node.yaml").Exits(3).Says("tested as part of delivery")
	do("diff rack.tgz 4.tgz --node gpu0004").Exits(0).Says("node gpu0004: FAIL", "4.tgz: INCOMPLETE")
	do("report 4.tgz --lang zh").Says("整批交付")

	do("merge 4.tgz alone.tgz --nodes-only --bundle new.tgz").Exits(3).Says("tested as part of delivery")
	do("audit new.tgz --suite node.yaml").Exits(3).Says("1 PASS, 1 INCOMPLETE")
	do("merge alone.tgz --nodes-only --bundle good.tgz").Exits(0)
	do("merge good.tgz added=4.tgz --nodes-only --bundle more.tgz").Exits(3).Says("tested as part of delivery")
	do("extract new.tgz hgx-0004 --bundle again.tgz").Exits(0)
	do("audit again.tgz").Exits(3)
}

func TestANodeOfFormat1TakenOutOfItsDelivery(t *testing.T) {
	l, do, _ := mergeLab(t)
	for name, path := range map[string]string{
		"old.pub":       "../../bundles/testdata/v1/config/trusted/ed25519.pub",
		"watched.tgz":   "../frozen/testdata/v1/cluster-watched-pass.tgz",
		"unwatched.tgz": "../frozen/testdata/v1/cluster-fail.tgz",
	} {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		l.Write(name, string(data))
	}
	do("keys trust old.pub --name old --role vendor").Exits(0)
	do("extract watched.tgz gpu0001 --bundle marked.tgz").Exits(0)
	do("audit marked.tgz").Exits(3).Says("tested as part of delivery")
	do("merge marked.tgz --nodes-only --bundle new.tgz").Exits(3).Says("tested as part of delivery")
	// Nothing in these nodes' bundles tells of a delivery, and the port of gpu0005 failed.
	do("extract unwatched.tgz gpu0005 --bundle no.tgz").Exits(2).Says("alone it would audit as PASS")
	do("extract unwatched.tgz gpu0001 --bundle good.tgz").Exits(0)
	do("audit good.tgz").Exits(0)
}

func TestMergeARepairedNode(t *testing.T) {
	l, do, vendor := mergeLab(t)
	delivery := sim.Delivery{
		Config: sim.Config{Suite: rackOrder}, Nodes: 6, Faults: map[int]sim.Fault{2: slowGPU(0.5)},
		Absent: map[int]string{6: "no route to host"},
		Across: sim.Fabric{SlowPorts: map[string]float64{"gpu0004 mlx5_0:1": 0.5}},
	}
	l.Write("rack.tgz", string(sim.Cluster(t, delivery, vendor).SealCluster(t, vendor)))
	for name, server := range map[string]int{"2.tgz": 2, "4.tgz": 4, "6.tgz": 6} {
		l.Write(name, string(sim.Run(t, sim.Config{Suite: rackOrder, Server: server, Seed: 5}).Seal(t, vendor)))
	}
	do("audit rack.tgz").Exits(1).Says("3 PASS, 2 FAIL, 1 INCOMPLETE")
	do("extract rack.tgz GPU0002 --bundle bad.tgz").Exits(0)
	do("audit bad.tgz").Exits(1)
	do("extract rack.tgz gpu0006 --bundle no.tgz").Exits(2).Says("no route to host")
	do("extract rack.tgz gpu9 --bundle no.tgz").Exits(2).Says("it has gpu0001")
	do("extract rack.tgz gpu0002 --bundle bad.tar.zst").Exits(0)
	do("audit bad.tar.zst").Exits(1)
	do("extract rack.tgz gpu0002 --bundle ./rack.tgz --force").Exits(2).Says("other nodes would be lost")
	do("merge rack.tgz gpu006=6.tgz --bundle typo.tgz").Exits(1).Says("gpu006, which the cluster did not have")
	do("extract bad.tgz gpu0002 --bundle no.tgz").Exits(2).Says("one server's bundle")

	// The other node's bad cable still fails the delivery.
	do("merge rack.tgz 2.tgz gpu0006=6.tgz --bundle rack.tgz --force").Exits(1).Says("gpu0004 mlx5_0:1 is at fault",
		"do not cover the node as it is now: perftest", "gave FAIL and is kept")
	do("merge rack.tgz 4.tgz --nodes-only --bundle last.tar.zst").Exits(3).Says("before a node was replaced")
	do("audit last.tar.zst --suite rack.yaml").Exits(3).Says("3 PASS, 3 INCOMPLETE")
	do("extract last.tar.zst gpu0002 --earlier 1 --bundle old.tgz").Exits(0)
	do("extract last.tar.zst gpu0002 --bundle new.tgz").Exits(0)
	do("extract last.tar.zst gpu0002 --earlier 2 --bundle no.tgz").Exits(2).Says("1 earlier bundle")
	l.Shell("cmp old.tgz bad.tgz && cmp new.tgz 2.tgz")
	do("merge last.tar.zst bad.tgz --bundle no.tgz").Exits(2).Says("in the cluster already")
}
