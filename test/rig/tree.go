package rig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Write fills dir with the sys, proc, etc, dev and usr folders of the host that
// f describes. Links are relative, so the folders can be mounted elsewhere.
// Device nodes are twins of /dev/null for root, and empty files for other users.
// dev/kmsg is a plain file, to which a test can add records.
func Write(t testing.TB, dir string, f *record.Fingerprint) {
	t.Helper()
	w := tree{t, dir}
	w.system(f)
	w.processors(f)
	w.memory(f)
	w.disks(f)
	w.folder("sys/bus/pci/devices")
	w.folder("sys/module")
	w.pci(record.PCIDevice{Address: "0000:00:00.0", Vendor: "8086",
		Device: "09a2", Class: "088000", Path: []string{"pci0000:00"}})
	// The management controller's display, which is no accelerator.
	w.pci(record.PCIDevice{
		Address: "0000:02:00.0", Vendor: "1a03", Device: "2000", Class: "030000",
		Driver: "ast", Path: []string{"pci0000:00", "0000:00:0a.0"},
	})
	for _, accelerator := range f.Accelerators {
		w.pci(accelerator.PCI)
	}
	w.nvidia(f)
	w.ascend(f)
	w.rdma(f)
	w.cables(f)
}

type tree struct {
	t    testing.TB
	root string
}

func (w tree) check(err error) {
	if err != nil {
		w.t.Fatalf("write the simulated host: %v", err)
	}
}

func (w tree) folder(path string) { w.check(os.MkdirAll(filepath.Join(w.root, path), 0o755)) }

func (w tree) exists(path string) bool {
	_, err := os.Stat(filepath.Join(w.root, path))
	return err == nil
}

// place makes the folder that path is in, and gives its full name.
func (w tree) place(path string) string {
	w.folder(filepath.Dir(path))
	return filepath.Join(w.root, path)
}

func (w tree) bytes(path string, data []byte) { w.check(os.WriteFile(w.place(path), data, 0o644)) }

// files writes a line to each named file of dir, but none for a value that is unknown.
func (w tree) files(dir string, values map[string]string) {
	for name, value := range values {
		if value != "" {
			w.bytes(filepath.Join(dir, name), []byte(value+"\n"))
		}
	}
}

func (w tree) script(path, body string) {
	// A fork while the file is open for writing would leave it "busy" when it is run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	w.check(os.WriteFile(w.place(path), []byte("#!/bin/sh\n"+body), 0o755))
}

func (w tree) link(path, target string) {
	relative, err := filepath.Rel(filepath.Dir(path), target)
	w.check(err)
	if err := os.Symlink(relative, w.place(path)); !errors.Is(err, fs.ErrExist) {
		w.check(err)
	}
}

func (w tree) nodes(names ...string) {
	for _, name := range names {
		path := w.place("dev/" + name)
		if err := makeNode(path); err != nil {
			w.check(os.WriteFile(path, nil, 0o666))
		}
		w.check(os.Chmod(path, 0o666))
	}
}

// show formats a value, or gives "" if it is unknown.
func show[T any](format string, value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprintf(format, *value)
}

// or0 is for places where hardware has no way to say "unknown".
func or0[T any](value *T) (v T) {
	if value != nil {
		v = *value
	}
	return v
}

func (w tree) system(f *record.Fingerprint) {
	w.files("proc", map[string]string{
		"sys/kernel/hostname": f.Hostname, "sys/kernel/random/boot_id": f.BootID,
		"sys/kernel/osrelease": f.OS.Kernel, "cmdline": f.OS.CommandLine,
	})
	w.files("etc", map[string]string{"os-release": fmt.Sprintf("PRETTY_NAME=%q\nID=linux", f.OS.Name)})
	w.files("dev", map[string]string{"kmsg": "5,0,0,-;Linux version " + f.OS.Kernel})
	s := f.System
	w.folder("sys/devices/virtual/dmi/id")
	w.link("sys/class/dmi/id", "sys/devices/virtual/dmi/id")
	w.files("sys/class/dmi/id", map[string]string{
		"sys_vendor": s.Vendor, "product_name": s.Product, "product_serial": s.Serial, "product_uuid": s.UUID,
		"board_vendor": s.BoardVendor, "board_name": s.Board, "board_serial": s.BoardSerial,
		"chassis_type": show("%d", s.ChassisType),
		"bios_vendor":  s.BIOSVendor, "bios_version": s.BIOSVersion, "bios_date": s.BIOSDate,
	})
	if f.OS.IOMMU != "" {
		mode := map[string]string{"passthrough": "identity", "translated": "DMA-FQ"}[f.OS.IOMMU]
		w.folder("sys/kernel/iommu_groups")
		w.files("sys/kernel/iommu_groups", map[string]string{"0/type": mode, "1/type": mode})
	}
}

// processors numbers CPUs as Linux does on x86: every core's first thread, socket by socket, then the second ones.
func (w tree) processors(f *record.Fingerprint) {
	threads, cores, sockets := or0(f.CPU.Threads), max(or0(f.CPU.Cores), 1), max(or0(f.CPU.Sockets), 1)
	perSocket := max(cores/sockets, 1)
	siblings := func(first, count int) string {
		var ranges []string
		for n := first; n < threads; n += cores {
			ranges = append(ranges, strings.TrimSuffix(fmt.Sprintf("%d-%d", n, n+count-1), fmt.Sprint("-", n)))
		}
		return strings.Join(ranges, ",")
	}
	var info strings.Builder
	flags := ""
	if f.OS.Virtual != nil {
		flags = map[bool]string{false: "flags\t: fpu\n", true: "flags\t: fpu hypervisor\n"}[*f.OS.Virtual]
	}
	for n := range threads {
		core := n % cores
		socket := core / perSocket
		fmt.Fprintf(&info,
			"processor\t: %d\nvendor_id\t: %s\nmodel name\t: %s\nmicrocode\t: %s\nphysical id\t: %d\n%s\n",
			n, f.CPU.Vendor, f.CPU.Model, f.CPU.Microcode, socket, flags)
		w.files(fmt.Sprint("sys/devices/system/cpu/cpu", n), map[string]string{
			"topology/physical_package_id": fmt.Sprint(socket), "topology/thread_siblings_list": siblings(core, 1),
			"cache/index3/size":            fmt.Sprint(or0(f.CPU.CacheBytes)>>10/uint64(sockets), "K"),
			"cache/index3/shared_cpu_list": siblings(socket*perSocket, perSocket),
		})
		if f.CPU.MaxMHz != nil {
			w.files(fmt.Sprint("sys/devices/system/cpu/cpu", n, "/cpufreq"),
				map[string]string{"cpuinfo_max_freq": fmt.Sprint(*f.CPU.MaxMHz * 1000)})
		}
	}
	w.bytes("proc/cpuinfo", []byte(info.String()))
	w.files("sys/devices/system/cpu", map[string]string{"online": fmt.Sprint("0-", threads-1)})
}

func (w tree) memory(f *record.Fingerprint) {
	usable := or0(f.Memory.UsableBytes) >> 10
	w.files("proc", map[string]string{
		"meminfo": fmt.Sprintf("MemTotal:       %d kB\nMemFree:        %d kB\nMemAvailable:   %[2]d kB",
			usable, usable/100*98),
	})
	for _, node := range f.NUMA {
		dir := fmt.Sprint("sys/devices/system/node/node", node.ID)
		w.bytes(dir+"/cpulist", []byte(node.CPUs+"\n"))
		w.bytes(dir+"/meminfo", fmt.Appendf(nil, "Node %d MemTotal:       %d kB\n", node.ID, or0(node.MemoryBytes)>>10))
	}
	w.files("sys/devices/system/edac/mc/mc0", map[string]string{
		"ce_count": show("%d", f.Memory.CorrectedErrors), "ue_count": show("%d", f.Memory.UncorrectedErrors),
	})
	for _, e := range f.Memory.EDAC {
		w.files("sys/devices/system/edac/mc/"+e.ID, map[string]string{
			"dimm_label": e.Label, "dimm_ce_count": fmt.Sprint(e.Corrected), "dimm_ue_count": fmt.Sprint(e.Uncorrected),
		})
	}
	if len(f.Memory.DIMMs) > 0 {
		w.bytes("sys/firmware/dmi/tables/DMI", smbios(f.Memory.DIMMs))
	}
}
