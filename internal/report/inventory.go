package report

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// inventorySection lists what a signer compares with the labels on the machine. Empty cells were not read.
func (l locale) inventorySection(host *record.Fingerprint) section {
	machine := grid{Class: "pairs"}
	add := func(name string, parts ...string) { machine.pair(name, l.word(orUnknown(text.Join(", ", parts...)))) }
	system := host.System
	add(l.say("System"), text.Join(" ", system.Vendor, system.Product), text.Named(l.say("serial"), system.Serial))
	add("BIOS", text.Join(" ", system.BIOSVendor, system.BIOSVersion), system.BIOSDate)
	add(l.say("OS"), host.OS.Name, host.OS.Arch, text.Named(l.say("kernel"), host.OS.Kernel),
		text.Named("IOMMU", host.OS.IOMMU))
	add("CPU", text.Join(" ", text.Known("%d ×", host.CPU.Sockets), host.CPU.Model),
		text.Named(l.say("cores:"), text.Known("%d", host.CPU.Cores)))
	var modules []string
	for _, dimm := range host.Memory.DIMMs {
		modules = append(modules,
			text.Join(" ", gibibytes(dimm.Bytes), dimm.Type, text.Known("%d MT/s", dimm.SpeedMTs)))
	}
	add(l.say("Memory"), gibibytes(host.Memory.InstalledBytes), tally(modules),
		text.Named(l.say("usable"), gibibytes(host.Memory.UsableBytes)))
	for _, vendor := range vendors.All() {
		if d := vendor.Driver(host); d.State != record.DriverAbsent {
			add(l.word(vendor.Title+" driver"), d.Version, text.Named("CUDA", d.CUDA), d.Why)
		}
	}
	for _, gap := range host.Unread {
		add(l.say("Not read"), gap.What+": "+gap.Why)
	}

	devices := grid{Class: "devices", Head: []string{
		l.say("Part"), l.say("Model"), l.say("Serial or GUID"), l.say("PCI address"), l.say("Firmware"),
		l.say("Details"),
	}}
	for _, p := range sources.Parts(host) {
		details := append([]string{gibibytes(p.MemoryBytes)}, p.Describe().Summary...)
		devices.add(cells(l.fill(p.TitlePhrase()), p.Model, p.Serial, p.PCI.Address, p.MainFirmware().Value,
			text.Join(", ", details...))...)
	}
	for _, device := range vendors.UnseenOf(host) {
		id := device.PCI.Vendor + ":" + device.PCI.Device
		devices.add(cells(device.Kind, id, "", device.PCI.Address, "", l.say("no driver sees it"))...)
	}
	for _, adapter := range host.RDMA {
		address, ports := "", ""
		if adapter.PCI != nil {
			address = adapter.PCI.Address
		}
		for _, port := range adapter.Ports {
			ports = text.Join("; ", ports, text.Join(", ", port.LinkLayer, text.Known("%g Gb/s", port.RateGbps),
				l.word(port.State)))
		}
		devices.add(cells(adapter.Name, text.Join(" ", adapter.Type, adapter.Board), adapter.GUID, address,
			adapter.Firmware, ports)...)
	}
	for _, disk := range host.Disks {
		devices.add(cells(disk.Name, disk.Model, disk.Serial, "", disk.Firmware, gibibytes(disk.Bytes))...)
	}
	return section{ID: "inventory", Title: l.say("Inventory"), Grids: []grid{machine, devices}}
}
