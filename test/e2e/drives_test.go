//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// A loop device stands in for the drive. The container has Docker's own seccomp profile.
func TestADriveIsReadInAContainerThatCannotWriteToIt(t *testing.T) {
	host := rig.WithDrives(rig.Plain())
	host.Disks = host.Disks[1:2]
	l := lab.New(t)
	loop := strings.TrimSpace(l.Shell("head -c 8M <(yes private-data) >drive; losetup --find --show drive"))
	l.Shell("cp -a " + loop + " node")
	t.Cleanup(func() { l.Shell("losetup --detach /dev/nvme1n1") })
	l.PlugIn(host).Shell(`rm /dev/nvme1n1; cp -a node /dev/nvme1n1
		mount -t tmpfs block /sys/block; ln -s "$PWD/rig/sys/block/nvme1n1" /sys/block/`)
	l.StartDocker()

	run := l.Start(l.RunArgs("name: drives\nbenchmarks: [{use: disk-read, with: {duration: 2s}}]\n")...)
	var devices string
	l.Until("the drive's container starts", func() bool {
		devices = l.Shell(`docker ps -q -f name=disk-read | xargs -r docker inspect -f '{{.HostConfig.Devices}}' || true`)
		return strings.Contains(devices, "nvme") || run.Ended()
	})
	run.Wait().Exits(0)
	if devices != "[{/dev/nvme1n1 /dev/nvme1n1 r}]\n" {
		t.Errorf("the container had %s", devices)
	}
	if r := l.Report(); len(r.Values("disk-read", "sequential")) != 1 || r.Values("disk-read", "written")[0] != 100 {
		t.Errorf("it measured %+v", r.Measurements)
	}
	if strings.Contains(l.Member(""), "private-data") {
		t.Error("the bundle holds the drive's data")
	}
}
