//go:build linux

package probe

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/rig"
)

func TestRealHost(t *testing.T) {
	f := Prober{}.Fingerprint(t.Context())
	name, err := os.Hostname()
	must(t, err)
	same(t, f.Hostname, name)
	if f.OS.Kernel == "" || f.CPU.Threads == nil || *f.CPU.Threads < runtime.NumCPU() || f.Memory.UsableBytes == nil {
		t.Errorf("kernel, processors or memory are missing: %+v", f)
	}
}

func TestEmptyRootIsGapsNotZeros(t *testing.T) {
	f := files(t, nil).Fingerprint(t.Context())
	same(t, f.CPU, record.CPU{})
	same(t, f.Memory, record.Memory{})
	same(t, f.OS, record.OS{Arch: runtime.GOARCH})
	for _, what := range []string{
		record.GapPCI, record.GapRDMA, "DMI",
		"DIMMs", "processors", "memory size", "NUMA nodes", "disks",
	} {
		wantGap(t, f, what, "no such file")
	}
}

func TestNoBusIsNoGap(t *testing.T) {
	f := files(t, map[string]string{"sys/bus/cpu/uevent": "", "sys/class/net/lo/mtu": "65536"}).Fingerprint(t.Context())
	if hasGap(f, record.GapPCI, "") || hasGap(f, record.GapRDMA, "") {
		t.Errorf("gaps on a host that has no such devices: %q", f.Unread)
	}
}

func TestUnreadableLists(t *testing.T) {
	f := files(t, map[string]string{pciDevices: "no folder", rdmaClass: "no folder"}).Fingerprint(t.Context())
	wantGap(t, f, record.GapPCI, "not a directory")
	wantGap(t, f, record.GapRDMA, "not a directory")
}

func TestArmProcessors(t *testing.T) {
	const cpu = "sys/devices/system/cpu/"
	f := files(t, map[string]string{
		"proc/cpuinfo": "processor\t: 0\nCPU implementer\t: 0x48\nCPU part\t: 0xd01\n",
		cpu + "cpu0/topology/physical_package_id": "36\n", cpu + "cpu0/topology/thread_siblings_list": "0\n",
		cpu + "cpu0/cache/index2/size": "512K\n", cpu + "cpu0/cache/index2/shared_cpu_list": "0\n",
		cpu + "cpu0/cache/index3/size": "24576K\n", cpu + "cpu0/cache/index3/shared_cpu_list": "0-1\n",
		cpu + "cpu1/topology/physical_package_id": "36\n", cpu + "cpu1/topology/thread_siblings_list": "1\n",
		cpu + "cpu1/cache/index3/size": "24576K\n", cpu + "cpu1/cache/index3/shared_cpu_list": "0-1\n",
		cpu + "cpu1/topology/ppin": "0x5e3a91c40d7b2f18\n",
		cpu + "cpu2/online":        "0\n", cpu + "cpufreq/boost": "1\n",
	}).Fingerprint(t.Context())
	same(t, f.CPU, record.CPU{
		Vendor: "HiSilicon", Model: "HiSilicon part 0xd01", Sockets: new(1),
		Cores: new(2), Threads: new(2), CacheBytes: new(uint64(24 << 20)),
		Serials: map[string]string{"36": "5e3a91c40d7b2f18"},
	})
}

func TestDisks(t *testing.T) {
	f := files(t, map[string]string{
		"sys/block/sda/size": "2048\n", "sys/block/sda/device/model": "SATA SSD        \n",
		"sys/block/sda/device/rev":      "D3MU\n",
		"sys/block/sda/device/vpd_pg80": "\x00\x80\x00\x0a  S4471902",
		"sys/block/sda/device/vendor":   "ATA     \n", "sys/block/sda/queue/rotational": "0\n",
		"sys/block/sr0/size": "0\n", "sys/block/sr0/removable": "1\n",
		"sys/block/sr0/device/model": "Virtual CD\n",
		"sys/block/nvme0c0n1/hidden": "1\n", "sys/block/nvme0c0n1/device/model": "a second path\n",
		"sys/block/dm-0/size": "2048\n",
	}).Fingerprint(t.Context())
	same(t, f.Disks, []record.Disk{{Name: "sda", Model: "SATA SSD", Vendor: "ATA", Rotational: new(false),
		Serial: "S4471902", Firmware: "D3MU", Bytes: new(uint64(1 << 20)), External: new(false), Unreadable: true}})
}

func TestMemoryErrorsAreSummed(t *testing.T) {
	const mc = "sys/devices/system/edac/mc/"
	memory := files(t, map[string]string{mc + "mc0/ce_count": "3\n", mc + "mc1/ce_count": "4\n",
		mc + "mc0/ue_count": "0\n"}).Fingerprint(t.Context()).Memory
	same(t, memory.CorrectedErrors, new(uint64(7)))
	same(t, memory.UncorrectedErrors, nil) // one controller does not say
}

func TestUnreadablePCIDeviceIsAGap(t *testing.T) {
	p := host(t, rig.H100())
	makeUnreadable(t, p, pciDevices+"/0000:1a:00.0/class")
	must(t, os.Remove(filepath.Join(p.Root, rdmaClass, "mlx5_1")))
	f := p.Fingerprint(t.Context())
	same(t, len(f.Accelerators), 7)
	wantGap(t, f, record.GapPCI, "0000:1a:00.0")
	wantGap(t, f, record.GapRDMA, "adapter at 0000:2c:00.0 has no RDMA device")
}

func TestInstalledMemoryIsNeverAPart(t *testing.T) {
	p := host(t, rig.Plain())
	const file = "sys/firmware/dmi/tables/DMI"
	table, err := os.ReadFile(filepath.Join(p.Root, file))
	must(t, err)
	put(t, p, file, string(table[:len(table)/2|1]))
	cut := p.Fingerprint(t.Context())
	wantGap(t, cut, "DIMMs", "SMBIOS table is")
	same(t, cut.Memory.InstalledBytes, nil)

	want := rig.Plain()
	want.Memory.DIMMs[5].Bytes, want.Memory.InstalledBytes = nil, nil
	same(t, host(t, want).Fingerprint(t.Context()).Memory, want.Memory)
}
