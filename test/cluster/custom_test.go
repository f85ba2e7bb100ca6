//go:build linux

package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/test/lab"
)

func TestCustomRanksReadOnlyWhatTheirOwnNodeOffers(t *testing.T) {
	d := newDelivery(t, 2)
	d.StartSSH()
	entry, _ := images.Lookup("hpl-cpu")
	d.Shell(lab.Binary() + strings.Replace(strings.TrimPrefix(entry.PackCommand(), "appliance"), "hpl-cpu", "job", 1))
	data := d.Path("data")
	d.Write("data/score", "10\n")
	d.Shell("chmod -R a+rwX data")
	args := d.RunArgs(fmt.Sprintf(`
name: ranks
benchmarks: [{use: host-gemm, with: {duration: 10ms, n: 128}}]
cluster:
  - use: custom
    with:
      image: job
      launch: mpi
      mounts: [%[1]s]
      command: [sh, -c, 'read n <%[1]s/score && ! (echo >%[1]s/written) && echo score $n$OMPI_COMM_WORLD_RANK']
      metrics: [{name: score, pattern: 'score (\S+)'}]
`, data), "--hosts", d.Write("hosts", "n1\nn2\n"), "--force")

	// The coordinator's own list speaks for no node.
	for _, host := range []*lab.Lab{d.Lab, d.Nodes[0]} {
		host.Write(".config/appliance/mounts.txt", data+"\r\n")
	}
	d.Appliance(args...).Exits(3).Says("this host does not offer it")

	d.Nodes[1].Write(".config/appliance/mounts.txt", data+"\n")
	d.Appliance(args...).Exits(0)
	d.audited(record.VerdictPass)
	d.Appliance("report", "out.tgz", "--json").Says(`"value": 100`, `"value": 101`)
	d.Shell("test ! -e data/written")
	d.becomesIdle()
}
