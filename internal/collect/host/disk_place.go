package host

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

var (
	controllerForm = regexp.MustCompile(`^nvme\d+$`)
	// These folders of sysfs hold the disks of USB, iSCSI, Fibre Channel, NVMe over fabrics, and Ceph.
	externalForm = regexp.MustCompile(`/devices/(?:.*/)?(?:usb\d+|session\d+|rport-[^/]+|nvme-fabrics|rbd)/`)
)

// locate finds how a disk is attached, so that a kernel line about its controller or its link leads to it.
func (m reader) locate(disk *record.Disk) {
	device, err := filepath.EvalSymlinks(m.Path("sys/block", disk.Name, "device"))
	if err != nil {
		return
	}
	// With NVMe multipath, the disk belongs to a subsystem, which links to its controllers.
	if numbers, _ := m.Numbered(filepath.Join("sys/block", disk.Name, "device"), "nvme"); len(numbers) > 0 {
		device, err = filepath.EvalSymlinks(filepath.Join(device, "nvme"+strconv.Itoa(numbers[0])))
		if err != nil {
			return
		}
	}
	disk.External = new(externalForm.MatchString(device))
	if name := filepath.Base(device); controllerForm.MatchString(name) {
		disk.Controller = name
		// The controller's folder is <PCI address>/nvme/nvme0.
		if address := collect.PCIAddress(filepath.Base(filepath.Dir(filepath.Dir(device)))); address != "" {
			disk.PCI, disk.Slot = new(m.PCIDevice(address)), m.SlotName(address)
		}
	}
}

// inUse reports whether a disk or one of its partitions is mounted, is swap, or belongs to a volume or a ZFS pool.
func (m reader) inUse(disk string) bool {
	dir := filepath.Join("sys/block", disk)
	folders := []string{dir}
	entries, _ := m.List(dir)
	for _, name := range entries {
		if strings.HasPrefix(name, disk) {
			folders = append(folders, filepath.Join(dir, name))
		}
	}
	// The root file system may be listed as /dev/root, and Btrfs under other numbers, so both keys are tried.
	users := strings.Fields(m.Text("proc/self/mountinfo") + " " + m.Text("proc/swaps"))
	return slices.ContainsFunc(folders, func(folder string) bool {
		holders, _ := m.List(folder, "holders")
		numbers := m.Text(folder, "dev")
		return len(holders) > 0 || slices.Contains(users, numbers) ||
			slices.Contains(users, "/dev/"+filepath.Base(folder)) || m.pooled(numbers)
	})
}

// pooled finds the members of ZFS and Btrfs file systems, which the list of mounts does not name, in udev's records.
func (m reader) pooled(numbers string) bool {
	kind := collect.Pairs(m.Text("run/udev/data/b"+numbers), "=")["e:id_fs_type"]
	return kind == "zfs_member" || kind == "btrfs"
}
