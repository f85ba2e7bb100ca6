package report

import (
	"fmt"
	"strconv"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// FingerprintTable lists a host's inventory. What is unknown is left out.
func FingerprintTable(host *record.Fingerprint) text.Table {
	var t text.Table
	add := func(label string, parts ...string) { t.Add(label, orUnknown(text.Join(", ", parts...))) }
	system, cpu, memory := host.System, host.CPU, host.Memory

	add("Host", host.Hostname)
	add("System", text.Join(" ", system.Vendor, system.Product), text.Named("serial", system.Serial))
	add("BIOS", text.Join(" ", system.BIOSVendor, system.BIOSVersion), system.BIOSDate)
	add("OS", host.OS.Name, host.OS.Arch, text.Named("kernel", host.OS.Kernel), text.Named("IOMMU", host.OS.IOMMU))
	add("CPU", cpu.Model, counted(cpu.Sockets, "socket"), counted(cpu.Cores, "core"), counted(cpu.Threads, "thread"))
	installed := ""
	if len(memory.DIMMs) > 0 {
		installed = text.Join(" ", gibibytes(memory.InstalledBytes), "in", text.Count(len(memory.DIMMs), "DIMM"))
	}
	add("Memory", installed, text.Named("usable", gibibytes(memory.UsableBytes)))
	for _, node := range host.NUMA {
		add("NUMA "+strconv.Itoa(node.ID), text.Named("CPUs", node.CPUs), gibibytes(node.MemoryBytes))
	}
	for _, disk := range host.Disks {
		add("Disk", disk.Name, disk.Model, gibibytes(disk.Bytes), text.Named("serial", disk.Serial))
	}

	addPart := func(p collect.Part) {
		add(p.Title(), p.PCI.Address, p.Model, gibibytes(p.MemoryBytes), place(p.PCI))
		identity := []string{
			p.UUID, text.Named("serial", p.Serial), text.Named(p.MainFirmware().Name, p.MainFirmware().Value),
		}
		for _, line := range []string{text.Join(", ", identity...), text.Join(", ", p.Describe().State...)} {
			if line != "" {
				add("", line)
			}
		}
	}
	for i, vendor := range vendors.All() {
		// The first vendor's driver is listed even when it is absent, since most hosts are meant to have it.
		if d := vendor.Driver(host); i == 0 || d.State != record.DriverAbsent {
			add(vendor.Title, driver(d)...)
		}
		for _, part := range vendor.Parts(host) {
			addPart(part)
		}
	}
	for _, device := range vendors.UnseenOf(host) {
		add("Unseen", device.PCI.Address, device.Kind, device.PCI.Vendor+":"+device.PCI.Device,
			"on the PCI bus, but no driver sees it")
	}
	for _, part := range sources.Components(host) {
		addPart(part)
	}
	for _, adapter := range host.RDMA {
		pci := ""
		if adapter.PCI != nil {
			pci = text.Join(", ", adapter.PCI.Address, place(*adapter.PCI))
		}
		add("RDMA", adapter.Name, pci, text.Named("firmware", adapter.Firmware), text.Named("GUID", adapter.GUID))
		for _, port := range adapter.Ports {
			add("", fmt.Sprintf("port %d", port.Number), port.LinkLayer, port.State,
				text.Known("%g Gb/s", port.RateGbps), port.Lanes)
		}
	}
	for _, gap := range host.Unread {
		add("Not read", gap.What+": "+gap.Why)
	}
	return t
}

func driver(d record.Driver) []string {
	if d.State != record.DriverOK {
		return []string{text.Join(": ", "driver "+string(d.State), d.Why)}
	}
	return []string{text.Named("driver", d.Version), text.Named("CUDA", d.CUDA)}
}

func place(pci record.PCIDevice) string {
	link := func(generation, width *int) string {
		return text.Join(" ", text.Known("Gen%d", generation), text.Known("x%d", width))
	}
	now, most := link(pci.Link.Generation, pci.Link.Width), link(pci.Link.MaxGeneration, pci.Link.MaxWidth)
	if now != most && now != "" {
		now = text.Join(" of ", now, most)
	}
	return text.Join(", ", text.Named("PCIe", now), text.Known("NUMA %d", pci.NUMA))
}

func counted[T int | uint64](n *T, noun string) string {
	if n == nil {
		return ""
	}
	return text.Count(int(*n), noun)
}
