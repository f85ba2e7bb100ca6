//go:build linux

package cluster

import (
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

func TestBurnInOutlivesItsCoordinator(t *testing.T) {
	d := newDelivery(t, 2)
	d.StartSSH()
	args := d.RunArgs(`
name: burn
benchmarks: [{use: host-gemm, with: {duration: 10ms, n: 128}}]
cluster: [{use: hpl-cpu, duration: 5s, with: {ranks: 1, n: 200}}]
`, "--hosts", d.Write("hosts", "n1\nn2\n"))
	d.Appliance(append(args, "--dry-run")...).Says("hpl-cpu is a burn-in")

	// On a busy machine, the first slice may be the only one. It is then the one that is cut short.
	run := d.Start(args...)
	d.Until("a slice has begun", func() bool { return run.Ended() || strings.Contains(run.Output(), "round-00002") })
	run.Kill()
	d.becomesIdle()

	resumed := d.Appliance(append(args, "--resume")...).Exits(0)
	if strings.Contains(resumed.Stderr, "round-00001") {
		t.Errorf("it began again:\n%s", resumed.Stderr)
	}
	d.audited(record.VerdictPass)
	d.Appliance("report", "out.tgz").Exits(0).Says("2 nodes passed 0:00:05 of burn-in")

	var cluster record.Cluster
	var own record.Run
	d.decode(d.Member(record.ClusterMember), &cluster)
	d.decode(d.Shell("tar -xOf out.tgz "+cluster.Nodes[0].Bundle.Member+" >node.bundle; tar -xOf node.bundle "+
		record.RunMember), &own)
	if watches := len(own.Sessions) - own.LastOfSuite(); watches < 3 {
		t.Errorf("two sessions recorded the node's health in only %d parts", watches)
	}
	d.becomesIdle()
}
