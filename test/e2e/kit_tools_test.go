//go:build linux

package e2e

import (
	"os"
	"testing"

	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/tier"
)

func TestAKitBringsTheLinkTools(t *testing.T) {
	tier.Need(t, tier.Root, tier.LinkTools)
	l := lab.New(t)
	const order = "name: cables\nexpect: {rdma: [{ports: 1}]}\nbenchmarks: [{use: host-tcp}]\n"
	createKit(l, order).Exits(0).Says("mstlink, ethtool, smpquery")
	l.Shell(`mkdir tools; digest=$(tar -xOf kit.tar kit.json | jq -r .tools.digest)
		tar -xOf kit.tar "blobs/sha256/${digest#sha256:}" | tar -xC tools
		test -s tools/share/mstflint/prm_dbs/hca/ext/register_access_table.adb`)
	l.Appliance("internal", "tool", l.Path("tools"), "mstlink", "--version").Exits(0).Says("mstflint")
	l.Appliance("internal", "tool", l.Path("tools"), "ethtool", "--version").Exits(0).Says("ethtool version")
	l.Shell("cp /bin/ls tools/bin/")
	if got := l.Appliance("internal", "tool", l.Path("tools"), "ls", "/usr/share").Exits(0).Stdout; got != "mstflint\n" {
		t.Errorf("a tool sees %q in /usr/share", got)
	}
	l.Shell("test -d /usr/share/doc")

	// There is no adapter for the real mstlink, so echo stands in for it, and only the kit has that.
	l.Shell("mkdir office; cp /bin/echo office/mstlink")
	l.Env = append(l.Env, "PATH="+l.Path("office")+":"+os.Getenv("PATH")+":/usr/sbin")
	createKit(l, order, "--force").Exits(0)
	l.Shell("rm -r office")
	host := rig.Plain()
	host.RDMA = rig.HGX().RDMA[4:5]
	l.PlugIn(host).Shell("mount -t tmpfs class /sys/class; ln -s $PWD/rig/sys/class/infiniband /sys/class/")
	l.StartDocker()
	l.Appliance("doctor", "--kit", "kit.tar").Says("The cables of mlx5_8:1 were not fully checked", "is no JSON")
}
