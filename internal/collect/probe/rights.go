package probe

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Denied is something that this user cannot read, and the least right that would give it.
type Denied struct{ What, Right string }

// Denied lists what this host has and keeps from a user who is not root.
func (p Prober) Denied(host *record.Fingerprint) []Denied {
	m := p.machine()
	some := func(pattern string, try func(name string) error) bool {
		names, _ := fs.Glob(os.DirFS(m.Path(".")), pattern)
		return slices.ContainsFunc(names, func(name string) bool { return errors.Is(try(name), fs.ErrPermission) })
	}
	// Some of these files are refused only when they are opened.
	open := func(name string) error {
		file, err := os.Open(m.Path(filepath.FromSlash(name)))
		if err == nil {
			file.Close()
		}
		return err
	}
	var denied []Denied
	add := func(is bool, what, right string) {
		if is {
			denied = append(denied, Denied{what, right})
		}
	}
	add(some("dev/kmsg", open), "the kernel log, with its Xids and machine checks", "`sysctl kernel.dmesg_restrict=0`")
	add(some("sys/class/dmi/id/product_serial", open), "the server's serial numbers",
		"`chmod a+r /sys/class/dmi/id/{*_serial,product_uuid}`")
	add(some("sys/firmware/dmi/tables/DMI", open), "the DIMMs", "`chmod a+r /sys/firmware/dmi/tables/*`")
	add(some("sys/devices/system/cpu/cpu0/topology/ppin", open), "the processors' inventory numbers",
		"`chmod a+r /sys/devices/system/cpu/cpu*/topology/ppin`")
	add(some("dev/ipmi0", m.MayUse), "the BMC's power supplies, fans and event log", "the right to write to /dev/ipmi0")
	add(slices.ContainsFunc(host.Disks, func(d record.Disk) bool { return d.Unreadable }), "the drives",
		"the right to read their nodes in /dev")
	add(some("dev/davinci_manager", m.MayUse), "the NPUs", "membership of the group that owns /dev/davinci_manager")
	add(some("dev/infiniband/umad*", m.MayUse), "the other end of each InfiniBand cable",
		"the right to write to /dev/infiniband/umad*")
	// The kernel asks for CAP_SYS_ADMIN, whatever a file's mode.
	add(some("dev/nvme[0-9]", func(string) error { return fs.ErrPermission }), "the health of the NVMe drives", "")
	add(len(host.DataAdapters()) > 0, "the optics and bit errors of the RDMA links", "")
	add(host.Gapped(record.GapACS), "the ACS of the PCIe bridges", "")
	return denied
}
