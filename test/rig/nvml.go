package rig

import (
	_ "embed" // the stub's source
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

//go:embed testdata/nvml.c
var nvmlSource []byte

// Stub says how the stand-in for NVML behaves. The zero value is a healthy
// driver that lists, as in a container, the GPUs whose /dev/nvidiaN exists.
type Stub struct {
	// AllGPUs lists every GPU whatever is in /dev.
	AllGPUs bool
	// Lack names functions that the library does not have.
	Lack []string
	// Lose is the UUID of a GPU that has fallen off the bus.
	Lose string
	// Xids are raised as events, by the UUID of their GPU, as soon as someone listens.
	Xids map[string][]int

	// Hang and Crash each name a function that does so, such as "nvmlInit_v2" or "nvmlDeviceGetSerial".
	Hang, Crash string
	// Fail gives the NVML error code that a function returns.
	Fail map[string]int
	// Only confines Hang, Crash and Fail to the GPU with this UUID.
	Only string
}

// NVML builds in dir a libnvidia-ml.so.<version> that knows f's GPUs, an empty
// libcuda.so.<version>, and links under their sonames. A process loads it
// with LD_LIBRARY_PATH=dir. NVML's indexes run against the PCI order.
// Each GPU's sensors read 612.5 W, 61 °C (memory 70 °C), its highest clocks,
// 100% busy, and held down by the power cap.
func NVML(t testing.TB, dir string, f *record.Fingerprint, stub Stub) {
	t.Helper()
	source := tree{t, t.TempDir()}
	source.bytes("nvml.c", nvmlSource)
	source.bytes("host.h", []byte(stubHeader(f, stub)))
	source.bytes("empty.c", []byte("int stub_of_libcuda;\n"))
	source.bytes("exports",
		[]byte("{ global: nvml*; local: "+strings.Join(append(slices.Clone(stub.Lack), "*"), "; ")+"; };\n"))

	dir, err := filepath.Abs(dir)
	source.check(err)
	out := tree{t, dir}
	for library, inputs := range map[string][]string{"libnvidia-ml": {"nvml.c", "-Wl,--version-script=exports"},
		"libcuda": {"empty.c"}} {
		file, soname := library+".so."+f.NVIDIA.Version, library+".so.1"
		gcc := exec.Command("gcc",
			append(inputs, "-shared", "-fPIC", "-Wall", "-Wl,-soname,"+soname, "-o", out.place(file))...)
		gcc.Dir = source.root
		if output, err := gcc.CombinedOutput(); err != nil {
			t.Fatalf("build %s: %v\n%s", file, err, output)
		}
		out.link(soname, file)
	}
}

// stubHeader writes the table of facts that nvml.c answers from.
func stubHeader(f *record.Fingerprint, stub Stub) string {
	var h strings.Builder
	var major, minor int
	_, _ = fmt.Sscanf(f.NVIDIA.CUDA, "%d.%d", &major, &minor)
	fmt.Fprintf(&h, "#define DRIVER %q\n#define CUDA %d\n#define GPUS %d\n#define ALL_GPUS %s\n",
		f.NVIDIA.Version, major*1000+minor*10, len(f.GPUs), flag(&stub.AllGPUs))
	fmt.Fprintf(&h, "#define LOSE %q\n#define HANG %q\n#define CRASH %q\n#define ONLY %q\n",
		stub.Lose, stub.Hang, stub.Crash, stub.Only)
	h.WriteString("static const struct fact facts[] = {\n")
	for function, code := range stub.Fail {
		fmt.Fprintf(&h, "{-1, %q, \"%d\"},\n", function, code)
	}
	for i, gpu := range f.GPUs {
		facts := stubFacts(gpu)
		facts["xids"] = strings.Trim(fmt.Sprint(stub.Xids[gpu.UUID]), "[]") + " 0"
		for name, value := range facts {
			if value != "" {
				fmt.Fprintf(&h, "{%d, %q, %q},\n", len(f.GPUs)-1-i, name, value)
			}
		}
	}
	return h.String() + "{0}};\n"
}

func flag(b *bool) string {
	if b == nil {
		return ""
	}
	return map[bool]string{false: "0", true: "1"}[*b]
}

func stubFacts(g record.GPU) map[string]string {
	milliwatts := func(watts *float64) string {
		if watts == nil {
			return ""
		}
		return strconv.Itoa(int(*watts * 1000))
	}
	busID := func(address string) string {
		if address == "" {
			return "FFFFFFFF:FF:FF.0"
		}
		return "0000" + strings.ToUpper(address)
	}
	link := g.PCI.Link
	facts := map[string]string{
		"UUID": g.UUID, "bus": busID(g.PCI.Address), "id": "0x" + g.PCI.Device + g.PCI.Vendor,
		"MinorNumber": show("%d", g.Minor),
		"Name":        g.Name, "Serial": g.Serial, "BoardPartNumber": g.PartNumber, "ModuleId": show("%d", g.ModuleID),
		"VbiosVersion": g.VBIOS, "InforomImageVersion": g.InfoROM,
		"pdi": g.PDI, "gsp": g.GSPFirmware, "capability": g.ComputeCapability,
		"memory": show("%d", g.MemoryBytes), "used": show("%d", g.MemoryUsedBytes),
		"clock 1": show("%d", g.MaxSMClockMHz), "clock 2": show("%d", g.MaxMemoryClockMHz),
		"EnforcedPowerLimit":          milliwatts(g.PowerLimitWatts),
		"PowerManagementDefaultLimit": milliwatts(g.DefaultPowerLimitWatts),
		"MigMode":                     flag(g.MIG), "PersistenceMode": flag(g.Persistence), "processes": show("%d", g.Processes),
		"CurrPcieLinkGeneration": show("%d", link.Generation), "CurrPcieLinkWidth": show("%d", link.Width),
		"GpuMaxPcieLinkGeneration": show("%d", link.MaxGeneration), "MaxPcieLinkWidth": show("%d", link.MaxWidth),
		"PcieReplayCounter": show("%d", g.PCIeReplays), "EccMode": flag(g.ECC.Enabled),
		"sram":    flag(g.ECC.SRAMThresholdExceeded),
		"ecc 0 0": show("%d", g.ECC.VolatileCorrected), "ecc 1 0": show("%d", g.ECC.VolatileUncorrected),
		"ecc 0 1": show("%d", g.ECC.AggregateCorrected), "ecc 1 1": show("%d", g.ECC.AggregateUncorrected),
		"PowerUsage": "612500", "temperature": "61", "field 82 0": "70", "utilisation": "100", "throttle": "4",
		"MemoryBusWidth": show("%d", g.MemoryBusBits), "MultiGpuBoard": flag(g.MultiGPUBoard),
		"BoardId": show("%d", g.BoardID), "inforom valid": flag(g.InfoROMValid),
		"field 230 0": show("%d", g.RecoveryAction), "UnrepairableMemoryFlag_v1": flag(g.UnrepairableMemory),
	}
	if joules := g.Totals.EnergyJoules; joules != nil {
		facts["energy"] = fmt.Sprintf("%.0f", *joules*1e3)
	}
	for field, seconds := range map[int]*float64{
		74: g.Totals.PowerCapSeconds, 269: g.Totals.SoftwareThermalSeconds,
		270: g.Totals.HardwareThermalSeconds, 271: g.Totals.PowerBrakeSeconds,
	} {
		if seconds != nil {
			facts[fmt.Sprintf("field %d 0", field)] = fmt.Sprintf("%.0f", *seconds*1e9)
		}
	}
	if r := g.Repairs; r != nil {
		facts["repairs"] = flag(&r.ChannelPending) + " " + flag(&r.TPCPending)
	}
	if r := g.Remaps; r != nil {
		facts["remaps"] = fmt.Sprintf("%d %d %s %s", r.Correctable, r.Uncorrectable, flag(&r.Pending), flag(&r.Failed))
	}
	if fabric := g.Fabric; fabric != nil {
		state := slices.Index([]string{"", "not-started", "in-progress", "completed"}, fabric.State)
		status := map[bool]int{false: 0, true: 999}[fabric.Error != ""]
		facts["fabric"] = fmt.Sprintf("%d %d %d", state, status, or0(fabric.Clique))
		facts["cluster"] = strings.ReplaceAll(fabric.ClusterUUID, "-", "")
		facts["health mask"] = show("%d", fabric.HealthMask)
	}
	for _, l := range g.NVLinks {
		facts[fmt.Sprint("NvLinkState ", l.Index)] = flag(&l.Active)
		facts[fmt.Sprint("NvLinkVersion ", l.Index)] = show("%d", l.Version)
		facts[fmt.Sprint("remote ", l.Index)] = busID(l.Remote)
		fields := map[string]int{
			"replay": 161, "recovery": 162, "crc": 163, "malformed": 206, "overrun": 207, "receive": 208,
			"receive_remote": 209, "receive_general": 210, "integrity": 211, "recovery_failed": 214,
			"effective": 219, "symbol": 221,
		}
		for name, count := range l.Errors {
			facts[fmt.Sprintf("field %d %d", fields[name], l.Index)] = fmt.Sprint(count)
		}
		for name, rate := range l.BitErrorRates {
			field := map[string]int{"effective": 220, "symbol": 222}[name]
			facts[fmt.Sprintf("field %d %d", field, l.Index)] = fmt.Sprint(packRate(rate))
		}
	}
	return facts
}

// packRate writes a bit error rate as NVML does: a mantissa above a byte of negative exponent.
func packRate(rate float64) int {
	mantissa, exponent := 15, 255
	if rate > 0 {
		_, _ = fmt.Sscanf(fmt.Sprintf("%.0e", rate), "%de-%d", &mantissa, &exponent)
	}
	return mantissa<<8 | exponent
}
