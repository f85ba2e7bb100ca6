//go:build linux && cgo

package probe

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/cable"
	hostsource "github.com/gpu-acceptance/appliance/internal/collect/host"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/tier"
)

// NVML's return codes.
const (
	noPermission = 4
	notLoaded    = 9
	gpuIsLost    = 15
	mismatch     = 18
	unknownError = 999
)

// stubbed gives a helper that loads the stub, and notes in f where that is.
func stubbed(t testing.TB, f *record.Fingerprint, stub rig.Stub) []string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	if f.NVIDIA.Version == "" { // a file that does not load hides any real driver
		must(t, os.WriteFile(filepath.Join(dir, "libnvidia-ml.so.1"), nil, 0o644))
	} else {
		stub.AllGPUs, f.NVIDIA.LibraryDir = true, dir
		rig.NVML(t, dir, f, stub)
	}
	return []string{"env", "LD_LIBRARY_PATH=" + dir, self(t), "nvml"}
}

// withPID makes a helper write its process ID to a file, and gives a way to read it.
func withPID(t *testing.T, helper []string) (wrapped []string, pid func() int) {
	file := filepath.Join(t.TempDir(), "pid")
	return append([]string{"sh", "-c", `echo $$ >"$0"; exec "$@"`, file}, helper...), func() (n int) {
		eventually(t, "the child starts", func() bool {
			data, _ := os.ReadFile(file)
			n, _ = strconv.Atoi(strings.TrimSpace(string(data)))
			return n != 0
		})
		return n
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for limit := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func wantGone(t *testing.T, pid int) {
	t.Helper()
	eventually(t, "the child is gone", func() bool {
		stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
}

// faulty is a host with something wrong in every place that a test can plant it.
func faulty() *record.Fingerprint {
	f := rig.H100()
	f.OS.IOMMU, f.NVIDIA.OpenModule, f.NVIDIA.PeerMemory = "translated", new(false), new(false)
	f.Memory.CorrectedErrors = new(uint64(12))
	gpu := &f.GPUs[2]
	gpu.PCI.Link.Generation, gpu.PCI.Link.Width, gpu.PCI.NUMA, gpu.PCI.ACS = new(1), new(8), nil, gpu.PCI.Path[3:]
	f.Accelerators[2].PCI = gpu.PCI
	gpu.ECC = record.ECC{
		Enabled: new(false), VolatileCorrected: new(uint64(1)), VolatileUncorrected: new(uint64(2)),
		AggregateCorrected: new(uint64(3)), AggregateUncorrected: new(uint64(1 << 40)),
		SRAMThresholdExceeded: new(true),
	}
	gpu.Remaps = &record.Remaps{Correctable: 5, Uncorrectable: 6, Failed: true}
	gpu.MIG, gpu.Persistence, gpu.Processes, gpu.PCIeReplays = new(true), new(false), new(3), new(uint64(77))
	gpu.PowerLimitWatts, gpu.MemoryUsedBytes = new(450.5), new(uint64(9<<30))
	gpu.NVLinks[4] = record.NVLink{Index: 4, Errors: map[string]uint64{"replay": 7, "recovery": 8, "crc": 9}}
	gpu.NVLinks[5].Remote = ""
	gpu.Fabric = &record.Fabric{State: "in-progress"}
	f.GPUs[3].Fabric = &record.Fabric{State: "completed", Error: "Unknown Error"}
	f.GPUs[4].Fabric = &record.Fabric{
		State: "completed", Clique: new(7),
		ClusterUUID: "00112233-4455-6677-8899-aabbccddeeff",
	}
	f.GPUs[5] = record.GPU{UUID: f.GPUs[5].UUID, PCI: f.GPUs[5].PCI} // supports nothing
	f.GPUs = f.GPUs[:7]                                              // the last is on the bus only
	port := &f.RDMA[1].Ports[0]
	port.State, port.PhysicalState, port.SubnetManagerLID, port.Counters["symbol_error"] = "down", "polling", new(0), 65535
	f.RDMA[6].Verbs, f.RDMA[7].Management = "", true
	return f
}

func TestEachRigGivesItsFingerprint(t *testing.T) {
	for name, want := range map[string]*record.Fingerprint{
		"plain": rig.Plain(),
		"h100":  rig.H100(), "ascend": rig.Ascend(), "a3": rig.AscendA3(), "faulty": faulty(),
	} {
		t.Run(name, func(t *testing.T) {
			p := host(t, want)
			p.Helper = stubbed(t, want, rig.Stub{})
			before := time.Now()
			got := p.Fingerprint(t.Context())
			if got.Taken.Before(before) {
				t.Errorf("taken at %v", got.Taken)
			}
			want.Taken, want.OS.Arch, want.Raw = got.Taken, runtime.GOARCH, got.Raw
			cable.Source().ReadInto(want, rig.CableOutput(want))
			same(t, got, rig.WithBMC(want, nil))
		})
	}
}

// The rig writes its tree from the fingerprint, so pin one slot's files and values by hand.
func TestH100Literally(t *testing.T) {
	p := host(t, rig.H100())
	p.Helper = stubbed(t, rig.H100(), rig.Stub{})
	const bridge = "sys/devices/pci0000:97/0000:97:01.0/0000:98:00.0/"
	for file, want := range map[string]string{
		bridge + "0000:99:00.0/0000:9c:00.0/current_link_speed":             "32.0 GT/s PCIe",
		bridge + "0000:99:01.0/0000:9d:00.0/infiniband/mlx5_3/ports/1/rate": "400 Gb/sec (4X NDR)",
		"sys/class/infiniband/mlx5_3/ports/1/lid":                           "0x15",
		"sys/class/infiniband_verbs/uverbs6/ibdev":                          "mlx5_3",
	} {
		same(t, p.machine().Text(file), want)
	}
	f := p.Fingerprint(t.Context())
	same(t, f.GPUs[4].PCI, record.PCIDevice{
		Address: "0000:9c:00.0", Vendor: "10de", Device: "2330", Class: "030200", Driver: "nvidia", NUMA: new(1),
		Path: []string{"pci0000:97", "0000:97:01.0", "0000:98:00.0", "0000:99:00.0"},
		Link: record.PCIeLink{Generation: new(5), Width: new(16), MaxGeneration: new(5), MaxWidth: new(16)},
	})
	same(t, []int{*f.GPUs[4].Minor, *f.RDMA[4].Ports[0].LID, len(f.Accelerators), f.NVIDIA.NVSwitches},
		[]int{6, 21, 8, 4})
	same(t, f.RDMA[4].Name+" "+f.RDMA[4].Verbs, "mlx5_3 uverbs6")
}

func TestGPUWithNoSysfsKeepsNVMLsPlace(t *testing.T) {
	p := files(t, nil)
	p.Helper = stubbed(t, rig.H100(), rig.Stub{})
	same(t, p.Fingerprint(t.Context()).GPUs[0].PCI, record.PCIDevice{
		Address: "0000:1a:00.0", Vendor: "10de", Device: "2330",
		Link: record.PCIeLink{Generation: new(5), Width: new(16), MaxGeneration: new(5), MaxWidth: new(16)},
	})
}

func TestDriverFaults(t *testing.T) {
	const start, serial = "nvmlInit_v2", "nvmlDeviceGetSerial"
	root := host(t, rig.H100()).Root
	third := rig.H100().GPUs[2].UUID
	fail := func(function string, code int) map[string]int { return map[string]int{function: code} }
	for _, c := range []struct {
		name  string
		stub  rig.Stub
		state record.DriverState
		why   string
		gpus  int
	}{
		{"module not loaded", rig.Stub{Fail: fail(start, notLoaded)}, record.DriverAbsent, "not loaded", 0},
		{"no permission", rig.Stub{Fail: fail(start, noPermission)}, record.DriverUnasked, "run as root", 0},
		{"versions differ", rig.Stub{Fail: fail(start, mismatch)}, record.DriverBroken, "different versions", 0},
		{"no count", rig.Stub{Fail: fail("nvmlDeviceGetCount_v2", unknownError)}, record.DriverBroken, "error 999", 0},
		{"hangs at the start", rig.Stub{Hang: start}, record.DriverBroken, "hung (no answer within 4s)", 0},
		{"crashes at the start", rig.Stub{Crash: start}, record.DriverBroken, "SIGSEGV", 0},
		{"lacks a vital symbol", rig.Stub{Lack: []string{start}}, record.DriverBroken, "undefined symbol", 0},
		{"one GPU hangs", rig.Stub{Hang: serial, Only: third},
			record.DriverBroken, third + " at 0000:3c:00.0: NVML hung", 7},
		{"one GPU crashes", rig.Stub{Crash: serial, Only: third},
			record.DriverBroken, third + " at 0000:3c:00.0: NVML crashed", 7},
		{"one GPU is lost", rig.Stub{Lose: third}, record.DriverBroken, "index 5: the GPU has fallen off", 7},
		{"one GPU is lost midway", rig.Stub{Fail: fail(serial, gpuIsLost), Only: third},
			record.DriverBroken, "0000:3c:00.0: the GPU has fallen", 7},
		{
			"one GPU is denied", rig.Stub{Fail: fail("nvmlDeviceGetHandleByIndex_v2", noPermission), Only: third},
			record.DriverUnasked, "index 5: this process may not", 7,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			want := rig.H100()
			p := Prober{Root: root, Helper: stubbed(t, want, c.stub)}
			if c.stub.Hang != "" {
				p.Deadline = 4 * time.Second
			}
			f := p.Fingerprint(t.Context())
			wantDriver(t, f.NVIDIA, c.state, c.why)
			same(t, f.NVIDIA.Version, "580.65.06")
			same(t, len(f.Accelerators), 8)
			if same(t, len(f.GPUs), c.gpus); c.gpus > 0 {
				same(t, f.GPUs, slices.Delete(want.GPUs, 2, 3))
			}
		})
	}
}

func TestOldDriverLacksSymbols(t *testing.T) {
	want := faulty()
	p := host(t, want)
	p.Helper = stubbed(t, want, rig.Stub{
		Lack: []string{"nvmlDeviceGetModuleId", "nvmlDeviceGetRemappedRows", "nvmlDeviceGetGpuFabricInfo"},
		Fail: map[string]int{"nvmlDeviceGetSerial": noPermission},
	})
	for i := range want.GPUs {
		gpu := &want.GPUs[i]
		gpu.ModuleID, gpu.Remaps, gpu.Serial = nil, nil, "" // the fabric comes from the newer call
	}
	f := p.Fingerprint(t.Context())
	same(t, f.NVIDIA, want.NVIDIA)
	same(t, f.GPUs, want.GPUs)
	wantGap(t, f, want.GPUs[0].UUID+" at 0000:1a:00.0", "nvmlDeviceGetSerial: Insufficient Permissions")
}

func TestOurOwnTroubleDoesNotBlameTheDriver(t *testing.T) {
	p := files(t, nil)
	for _, p.Helper = range [][]string{nil, {filepath.Join(p.Root, "missing")}, {"false"}, {"echo"}} {
		wantDriver(t, p.Fingerprint(t.Context()).NVIDIA, record.DriverUnasked, "did not start")
	}

	var pid func() int
	p.Helper, pid = withPID(t, stubbed(t, rig.H100(), rig.Stub{Hang: "nvmlDeviceGetSerial"}))
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	wantDriver(t, p.Fingerprint(ctx).NVIDIA, record.DriverUnasked, "interrupted")
	wantGone(t, pid())
}

func TestChildHasItsOwnGroupAndDiesWithItsParent(t *testing.T) {
	helper, pid := withPID(t, stubbed(t, rig.H100(), rig.Stub{Hang: "nvmlInit_v2"}))
	parent := exec.CommandContext(t.Context(), self(t), append([]string{"parent"}, helper...)...)
	must(t, parent.Start())
	group, err := syscall.Getpgid(pid())
	must(t, err)
	same(t, group, pid())
	eventually(t, "the child is in NVML", func() bool {
		maps, _ := os.ReadFile("/proc/" + strconv.Itoa(pid()) + "/maps")
		return strings.Contains(string(maps), "libnvidia-ml")
	})
	must(t, parent.Process.Kill())
	_ = parent.Wait()
	wantGone(t, pid())
}

func TestVisibleGPUsFollowDeviceNodes(t *testing.T) {
	tier.Need(t, tier.Root)
	f := rig.H100()
	p := host(t, f)
	rig.NVML(t, p.Root, f, rig.Stub{})
	for _, gpu := range f.GPUs[2:] {
		must(t, os.Remove(filepath.Join(p.Root, "dev", "nvidia"+strconv.Itoa(*gpu.Minor))))
	}
	out := runTool(t, []string{
		"unshare", "--mount", "sh", "-c",
		`mount --bind "$0/dev" /dev && LD_LIBRARY_PATH="$0" exec "$1" visible`, p.Root, self(t),
	})
	same(t, strings.Fields(out), []string{f.GPUs[1].UUID, f.GPUs[0].UUID})
}

func TestFingerprintWithoutRoot(t *testing.T) {
	tier.Need(t, tier.Root)
	p := host(t, rig.H100())
	for _, dir := range []string{p.Root, filepath.Dir(p.Root)} {
		must(t, os.Chmod(dir, 0o755))
	}
	for _, file := range []string{
		"sys/firmware/dmi/tables/DMI", "sys/class/dmi/id/product_serial",
		pciDevices + "/0000:15:01.0/config", "dev/kmsg",
	} {
		must(t, os.Chmod(filepath.Join(p.Root, file), 0o400))
	}
	runtime.LockOSThread() // never unlocked, so the thread ends with the test
	must(t, syscall.Setfsuid(65534))
	f, m := &record.Fingerprint{}, p.machine()
	hostsource.Source().Capture(t.Context(), m, f)
	acceleratorsOnBus(m)
	_, err := p.KernelLog().Read()
	must(t, syscall.Setfsuid(0))

	f.Unread = m.Gaps()
	for _, what := range []string{"DIMMs", "DMI serial numbers", "PCIe ACS settings"} {
		wantGap(t, f, what, "run as root")
	}
	same(t, f.System.Product+f.System.Serial, "ES-821 HGX")
	if err == nil || !strings.Contains(err.Error(), "run as root") {
		t.Errorf("the kernel log gives %v", err)
	}
}

func BenchmarkFingerprint(b *testing.B) {
	p := host(b, rig.H100())
	p.Helper = stubbed(b, rig.H100(), rig.Stub{})
	for b.Loop() {
		same(b, len(p.Fingerprint(b.Context()).GPUs), 8)
	}
}
