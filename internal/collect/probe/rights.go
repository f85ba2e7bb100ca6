package probe

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Denied is something that this user cannot read, and the least right that would give it.
// Right is empty if only root will do.
type Denied struct {
	What, Right string
	// Needed says that a run is INCOMPLETE without it.
	Needed bool
}

// Denied lists what this host has and keeps from a user who is not root.
// A suite that orders hardware needs its health records, and a challenge needs the kernel log.
func (p Prober) Denied(host *record.Fingerprint, ordered, challenged bool) []Denied {
	m := p.machine()
	some := func(pattern string, try func(name string) error) bool {
		names, _ := fs.Glob(os.DirFS(m.Path(".")), pattern)
		return slices.ContainsFunc(names, func(name string) bool { return errors.Is(try(name), fs.ErrPermission) })
	}
	// Some of these files are refused only when they are opened.
	open := func(name string) error {
		file, err := os.Open(m.Path(name))
		if err == nil {
			file.Close()
		}
		return err
	}
	var denied []Denied
	add := func(is bool, d Denied) {
		if is {
			denied = append(denied, d)
		}
	}
	add(some("dev/kmsg", open), Denied{
		"the kernel log, with its Xids and machine checks", "`sysctl kernel.dmesg_restrict=0`", ordered || challenged,
	})
	add(some("sys/class/dmi/id/product_serial", open),
		Denied{What: "the server's serial numbers", Right: "`chmod a+r /sys/class/dmi/id/{*_serial,product_uuid}`"})
	add(some("sys/firmware/dmi/tables/DMI", open),
		Denied{What: "the DIMMs", Right: "`chmod a+r /sys/firmware/dmi/tables/*`"})
	add(some("sys/devices/system/cpu/cpu0/topology/ppin", open),
		Denied{What: "the processors' inventory numbers", Right: "`chmod a+r /sys/devices/system/cpu/cpu*/topology/ppin`"})
	add(some("dev/ipmi0", m.MayUse),
		Denied{"the BMC's power supplies, fans and event log", "the right to write to /dev/ipmi0", ordered})
	add(slices.ContainsFunc(host.Disks, func(d record.Disk) bool { return d.Unreadable }),
		Denied{What: "the drives", Right: "the right to read their nodes in /dev"})
	add(some("dev/davinci_manager", m.MayUse),
		Denied{What: "the NPUs", Right: "membership of the group that owns /dev/davinci_manager"})
	add(some("dev/infiniband/umad*", m.MayUse),
		Denied{What: "the other end of each InfiniBand cable", Right: "the right to write to /dev/infiniband/umad*"})
	// For these the kernel asks for CAP_SYS_ADMIN, whatever a file's mode.
	add(some("dev/nvme[0-9]", func(string) error { return fs.ErrPermission }),
		Denied{What: "the health of the NVMe drives", Needed: ordered})
	add(len(host.DataAdapters()) > 0, Denied{What: "the optics and bit errors of the RDMA links"})
	add(host.Gapped(record.GapACS), Denied{What: "the ACS of the PCIe bridges"})
	return denied
}
