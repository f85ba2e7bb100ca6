// Package host reads and grades the system, processors, memory, disks and network interfaces.
package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

// Source gives the facts that need no device driver.
func Source() collect.Source {
	return collect.Source{
		Name: "host", Capture: capture,
		Tables:     func() []rule.Table { return []rule.Table{rule.AERTable(), memoryTable()} },
		Rules:      []rule.Rule{acs, iommu, dimmPopulation, kernelLogRead, memoryErrors, restarts},
		KnownLines: knownLines, LogPrefixes: logPrefixes,
		Section: dimmSection,
	}
}

type reader struct{ *collect.Machine }

func capture(_ context.Context, machine *collect.Machine, f *record.Fingerprint) collect.Raw {
	m := reader{machine}
	f.Hostname = m.Text("proc/sys/kernel/hostname")
	if f.Hostname == "" && m.Real() {
		name, err := os.Hostname()
		m.Gap("host name", err)
		f.Hostname = name
	}
	f.BootID = m.Need("boot ID", "proc/sys/kernel/random/boot_id")
	release := collect.Pairs(cmp.Or(m.Text("etc/os-release"), m.Text("usr/lib/os-release")), "=")
	f.OS = record.OS{
		Name:        strings.Trim(cmp.Or(release["pretty_name"], release["name"]), `"'`),
		Arch:        runtime.GOARCH,
		Kernel:      m.Need("kernel version", "proc/sys/kernel/osrelease"),
		CommandLine: m.Need("kernel command line", "proc/cmdline"),
		IOMMU:       m.iommu(),
	}
	if flags, ok := collect.Pairs(m.Text("proc/cpuinfo"), ":")["flags"]; ok {
		f.OS.Virtual = new(slices.Contains(strings.Fields(flags), "hypervisor"))
	}
	seconds, _, _ := strings.Cut(m.Text("proc/uptime"), ".")
	if up := collect.Whole(seconds); up != nil {
		f.UptimeSeconds = new(float64(*up))
	}
	f.System = m.system()
	f.CPU = m.cpu()
	f.Memory = m.memory()
	f.NUMA = m.numa()
	f.Disks = m.disks()
	f.Interfaces = m.interfaces()
	return nil
}

func (m reader) system() record.System {
	const dir = "sys/class/dmi/id"
	_, err := m.List(dir)
	m.Gap("DMI", err)
	field := func(name string) string {
		value, err := m.Read(dir, name)
		if errors.Is(err, fs.ErrPermission) {
			m.Gap("DMI serial numbers", err)
		}
		return collect.Stated(value)
	}
	return record.System{
		Vendor: field("sys_vendor"), Product: field("product_name"),
		Serial: field("product_serial"), UUID: field("product_uuid"),
		BoardVendor: field("board_vendor"), Board: field("board_name"), BoardSerial: field("board_serial"),
		ChassisType: collect.Whole(field("chassis_type")),
		BIOSVendor:  field("bios_vendor"), BIOSVersion: field("bios_version"), BIOSDate: field("bios_date"),
	}
}

// iommu gives the mode of most groups, since firmware fixes the mode of a few whatever the kernel chooses.
func (m reader) iommu() string {
	const dir = "sys/kernel/iommu_groups"
	groups, err := m.List(dir)
	var identity, translated int
	for _, group := range groups {
		switch m.Text(dir, group, "type") {
		case "identity":
			identity++
		case "DMA", "DMA-FQ":
			translated++
		}
	}
	switch {
	case err == nil && len(groups) == 0:
		return "off"
	case identity > translated:
		return "passthrough"
	case translated > 0:
		return "translated"
	}
	return ""
}

func (m reader) cpu() record.CPU {
	info := collect.Pairs(m.Need("processors", "proc/cpuinfo"), ":")
	cpu := record.CPU{
		Vendor: info["vendor_id"],
		Model:  collect.Stated(info["model name"]), Microcode: info["microcode"],
	}
	if maker := info["cpu implementer"]; maker != "" { // arm64 gives numbers, not names
		makers := map[string]string{"0x41": "ARM", "0x48": "HiSilicon", "0x4e": "NVIDIA", "0xc0": "Ampere"}
		cpu.Vendor = cmp.Or(makers[maker], "implementer "+maker)
		cpu.Model = cmp.Or(cpu.Model, cpu.Vendor+" part "+info["cpu part"])
	}

	numbers, err := m.Numbered("sys/devices/system/cpu", "cpu")
	m.Gap("processor topology", err)
	threads, sockets, cores := 0, map[string]bool{}, map[string]bool{}
	caches := map[string]uint64{} // by the CPUs that share each
	for _, n := range numbers {
		dir := fmt.Sprint("sys/devices/system/cpu/cpu", n)
		if m.Text(dir, "online") == "0" {
			continue
		}
		threads++
		socket := m.Text(dir, "topology/physical_package_id")
		if ppin := m.Text(dir, "topology/ppin"); ppin != "" && socket != "" {
			if cpu.Serials == nil {
				cpu.Serials = map[string]string{}
			}
			cpu.Serials[socket] = strings.TrimPrefix(ppin, "0x")
		}
		sockets[socket] = true
		cores[m.Text(dir, "topology/thread_siblings_list")] = true
		if khz := collect.Scaled(m.Text(dir, "cpufreq/cpuinfo_max_freq"), 1); khz != nil && *khz >= 1000 {
			if mhz := int(*khz / 1000); cpu.MaxMHz == nil || mhz < *cpu.MaxMHz {
				cpu.MaxMHz = &mhz
			}
		}
		if levels, _ := m.Numbered(dir+"/cache", "index"); len(levels) > 0 {
			last := fmt.Sprint(dir, "/cache/index", levels[len(levels)-1])
			if size := collect.Scaled(strings.TrimSuffix(m.Text(last, "size"), "K"), 1<<10); size != nil {
				caches[m.Text(last, "shared_cpu_list")] = *size
			}
		}
	}
	cpu.Threads = collect.Positive(threads)
	if !sockets[""] && !cores[""] {
		cpu.Sockets, cpu.Cores = collect.Positive(len(sockets)), collect.Positive(len(cores))
	}
	var cacheBytes uint64
	for _, size := range caches {
		cacheBytes += size
	}
	cpu.CacheBytes = collect.Positive(cacheBytes)
	return cpu
}

func kibibytes(s string) *uint64 { return collect.Scaled(strings.TrimSuffix(s, "kB"), 1<<10) }

func (m reader) memory() record.Memory {
	memory := record.Memory{
		UsableBytes:       kibibytes(collect.Pairs(m.Need("memory size", "proc/meminfo"), ":")["memtotal"]),
		CorrectedErrors:   m.memoryErrors("ce_count"),
		UncorrectedErrors: m.memoryErrors("ue_count"),
	}
	table, err := os.ReadFile(m.Path("sys/firmware/dmi/tables/DMI"))
	if err == nil {
		memory.DIMMs, err = parseDIMMs(table)
	}
	m.Gap("DIMMs", err)
	// After the totals, so that an error in between does not look like one of no module.
	memory.EDAC = m.edacCounts(slotsByLabel(table, memory.DIMMs))
	var installed uint64
	for _, dimm := range memory.DIMMs {
		if dimm.Bytes == nil {
			return memory
		}
		installed += *dimm.Bytes
	}
	memory.InstalledBytes = collect.Positive(installed)
	return memory
}

func (m reader) numa() []record.NUMANode {
	ids, err := m.Numbered("sys/devices/system/node", "node")
	m.Gap("NUMA nodes", err)
	var nodes []record.NUMANode
	for _, id := range ids {
		dir := fmt.Sprint("sys/devices/system/node/node", id)
		total := collect.Pairs(m.Text(dir, "meminfo"), ":")[fmt.Sprintf("node %d memtotal", id)]
		nodes = append(nodes, record.NUMANode{ID: id, CPUs: m.Text(dir, "cpulist"), MemoryBytes: kibibytes(total)})
	}
	return nodes
}

func (m reader) disks() []record.Disk {
	var disks []record.Disk
	for _, name := range m.Devices(record.GapDisks, "sys", "block") {
		field := func(file string) string { return m.Text("sys/block", name, file) }
		// Leave out volumes with no hardware, an NVMe namespace's further paths, and empty drives.
		if !m.Exists("sys/block", name, "device") || field("hidden") == "1" ||
			field("removable") == "1" && field("size") == "0" {
			continue
		}
		serial := cmp.Or(field("device/serial"), field("serial"))
		if page, _ := os.ReadFile(m.Path("sys/block", name, "device/vpd_pg80")); serial == "" && len(page) > 4 {
			serial = strings.Trim(string(page[4:]), " \x00") // SCSI: after a header of four bytes
		}
		disk := record.Disk{
			Name: name, Model: field("device/model"), Serial: serial,
			Firmware: cmp.Or(field("device/firmware_rev"), field("device/rev")),
			Bytes:    collect.Scaled(field("size"), 512),
		}
		if spins := field("queue/rotational"); spins != "" && strings.HasPrefix(name, "sd") {
			disk.Vendor, disk.Rotational = field("device/vendor"), new(spins == "1")
		}
		m.locate(&disk)
		if disk.Physical() {
			disk.InUse, disk.Unreadable = m.inUse(name), m.MayRead("dev/"+name) != nil
		}
		disks = append(disks, disk)
	}
	return disks
}
