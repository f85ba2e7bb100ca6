package rig

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// WithDrives puts a server's two drives on the PCI bus, and adds three more like the second.
// nvme0n1 is the boot drive, and all are new.
func WithDrives(f *record.Fingerprint) *record.Fingerprint {
	for i := 2; i < 5; i++ {
		disk := Plain().Disks[1]
		disk.Name, disk.Serial = fmt.Sprintf("nvme%dn1", i), fmt.Sprint("EN76A0020", 4+i-2)
		f.Disks = append(f.Disks, disk)
	}
	link := func() record.PCIeLink {
		return record.PCIeLink{Generation: new(4), Width: new(4), MaxGeneration: new(4), MaxWidth: new(4)}
	}
	for i := range f.Disks {
		disk := &f.Disks[i]
		disk.Controller, disk.Slot, disk.InUse = fmt.Sprint("nvme", i), fmt.Sprint(10+i), i == 0
		disk.PCI = &record.PCIDevice{
			Address: fmt.Sprintf("0000:%02x:00.0", 0xf1+i), Vendor: "144d", Device: "a80a", Class: "010802",
			Driver: "nvme", NUMA: new(1), Path: []string{"pci0000:f0", fmt.Sprintf("0000:f0:%02x.0", 1+i)},
			Link: link(), Slot: new(link()),
		}
		disk.Health = &record.DriveHealth{
			Celsius: new(34), Spare: 100, SpareThreshold: 10, Hours: 52, WrittenBytes: 4_000_000 * 512_000, LogEntries: 3,
		}
	}
	return f
}

// HealthPage gives the log page of a drive in this health.
func HealthPage(h *record.DriveHealth) []byte {
	page := make([]byte, 512)
	page[0], page[3], page[4], page[5] = h.CriticalWarning, byte(h.Spare), byte(h.SpareThreshold), byte(h.Wear)
	if h.Celsius != nil {
		binary.LittleEndian.PutUint16(page[1:], uint16(*h.Celsius+273))
	}
	for at, n := range map[int]uint64{48: h.WrittenBytes / 512_000, 128: h.Hours, 160: h.MediaErrors, 176: h.LogEntries} {
		binary.LittleEndian.PutUint64(page[at:], n)
	}
	return page
}

// HealthLogs answers for the host's NVMe controllers, as a prober's HealthLog.
func HealthLogs(f *record.Fingerprint) func(node string) ([]byte, error) {
	return func(node string) ([]byte, error) {
		i := slices.IndexFunc(f.Disks, func(d record.Disk) bool { return d.Controller == filepath.Base(node) })
		switch {
		case i < 0 || f.Disks[i].Health == nil:
			return nil, fs.ErrNotExist
		case f.Disks[i].Health.Unread == record.DriveDenied:
			return nil, fs.ErrPermission
		}
		return HealthPage(f.Disks[i].Health), nil
	}
}

func (w tree) disks(f *record.Fingerprint) {
	w.files("sys/block/loop0", map[string]string{"size": "131072"})
	for _, disk := range f.Disks {
		dir := "sys/block/" + disk.Name
		if disk.PCI != nil {
			w.link(dir+"/device", w.controller(disk))
		}
		w.files(dir, map[string]string{
			"size": fmt.Sprint(or0(disk.Bytes) / 512), "removable": "0", "hidden": "0",
			// NVMe pads these with spaces.
			"device/model": fmt.Sprintf("%-40s", disk.Model), "device/serial": fmt.Sprintf("%-20s", disk.Serial),
			"device/firmware_rev": fmt.Sprintf("%-8s", disk.Firmware),
		})
		if disk.InUse {
			w.folder(dir + "/" + disk.Name + "p2/holders/dm-0")
		}
		if disk.Physical() && !disk.Unreadable {
			w.nodes(disk.Name)
		}
	}
}

// controller writes an NVMe drive's place on the bus, and gives its controller's folder.
func (w tree) controller(disk record.Disk) string {
	device := w.pci(*disk.PCI)
	if slot := disk.PCI.Slot; slot != nil {
		w.pcieLink(filepath.Dir(device), *slot)
	}
	dir, state := device+"/nvme/"+disk.Controller, "live"
	if or0(disk.Health).Unread == record.DriveSilent {
		state = "dead"
	}
	w.files(dir, map[string]string{"transport": "pcie", "state": state})
	w.link("sys/class/nvme/"+disk.Controller, dir)
	if disk.Slot != "" {
		w.files("sys/bus/pci/slots/"+disk.Slot, map[string]string{"address": record.SlotOf(disk.PCI.Address)})
	}
	return dir
}
