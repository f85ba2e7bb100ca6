package health

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/manifests"
)

const fullOrder = `{gpu: {model: H100 SXM5, count: 8, driver: ">= 570", vbios: 96.00.74}, memory: 2 TB, cpu: {model: xeon 8480c, sockets: 2, cores: 112},
  rdma: [{ports: 8, link: InfiniBand, rate: 400 Gb/s, adapters: 8, model: CX7, firmware: 28}], disks: [{count: 2, size: 3.84 TB}]}`

func device(bus, root int, vendor, id string) record.PCIDevice {
	full := record.PCIeLink{Generation: new(5), Width: new(16), MaxGeneration: new(5), MaxWidth: new(16)}
	return record.PCIDevice{
		Address: fmt.Sprintf("0000:%02x:00.0", bus), Vendor: vendor,
		Device: id, Link: full, Slot: new(full), AER: &record.AER{},
		Path: []string{"pci0000:00", fmt.Sprintf("0000:00:%02x.0", root), fmt.Sprintf("0001:%02x:00.0", bus)},
	}
}

// server has GPUs at buses 10 to 17, each beside one of mlx5_0 to 7. mlx5_8 and 9 are
// storage ports as fast as those, and mlx5_10 is an uncabled spare. All are one model.
func server() *record.Fingerprint {
	zero := func() *uint64 { return new(uint64) }
	host := &record.Fingerprint{
		BootID: "a", UptimeSeconds: new(90000.0), OS: record.OS{Virtual: new(false), IOMMU: "passthrough"},
		CPU: record.CPU{Model: "Intel(R) Xeon(R) Platinum 8480C", Sockets: new(2), Cores: new(112)},
		Memory: record.Memory{
			InstalledBytes: new(uint64(2 << 40)), UsableBytes: new(uint64(2015 << 30)),
			CorrectedErrors: zero(), UncorrectedErrors: zero(),
		},
		NVIDIA: record.Driver{
			State: record.DriverOK, Version: "580.95.05",
			PeerMemory: new(true), NVSwitches: 4, FabricManager: new(true),
		},
	}
	for i := range 2 {
		host.Disks = append(host.Disks, record.Disk{Name: fmt.Sprintf("nvme%dn1", i),
			Serial: fmt.Sprint("S", i), Bytes: new(uint64(3840755982336))})
		host.NUMA = append(host.NUMA, record.NUMANode{ID: i, CPUs: fmt.Sprint(i), MemoryBytes: new(uint64(1007 << 30))})
	}
	for i := range 8 {
		gpu := record.GPU{
			UUID: fmt.Sprint("GPU-", i), PCI: device(0x10+i, i, "10de", "2330"),
			Name: "NVIDIA H100 80GB HBM3", Serial: fmt.Sprint(1650 + i),
			VBIOS: "96.00.74.00.01", ComputeCapability: "9.0",
			PowerLimitWatts: new(700.0), DefaultPowerLimitWatts: new(700.0),
			ECC: record.ECC{
				Enabled: new(true), VolatileCorrected: zero(),
				VolatileUncorrected: zero(), AggregateUncorrected: zero(),
			},
			Remaps: &record.Remaps{}, PCIeReplays: zero(), Fabric: &record.Fabric{State: "completed"},
		}
		for n := range 18 {
			gpu.NVLinks = append(gpu.NVLinks,
				record.NVLink{Index: n, Active: true, Errors: map[string]uint64{"crc": 0, "recovery": 0}})
		}
		host.GPUs = append(host.GPUs, gpu)
	}
	for i := range 11 {
		host.RDMA = append(host.RDMA, record.Adapter{
			Name: fmt.Sprint("mlx5_", i), PCI: new(device(0x20+i, i, "15b3", "1021")),
			GUID: fmt.Sprint("a088:", i), Firmware: "28.39.1002", Board: "MT_838",
			Ports: []record.Port{{
				Number: 1, LinkLayer: record.InfiniBand, State: record.PortActive, RateGbps: new(400.0),
				Counters: map[string]uint64{"link_downed": 1, "symbol_error": 0},
			}},
		})
	}
	host.RDMA[10].Ports[0].State = "down"
	return host
}

// scene is a healthy run, for a test to break.
type scene struct {
	rule.Run
	order         string
	before, after *record.Fingerprint
	// sample changes the nth of ten samples of each GPU.
	sample func(gpu, n int, s *record.Sample)
}

func newScene() *scene {
	s := &scene{order: fullOrder, before: server(), after: server(), sample: func(int, int, *record.Sample) {}}
	s.Looks = session(s.before, s.after)
	return s
}

func (s *scene) always(change func(*record.Fingerprint)) { change(s.before); change(s.after) }

func (s *scene) everyGPU(change func(*record.GPU)) {
	s.always(func(h *record.Fingerprint) {
		for i := range h.GPUs {
			change(&h.GPUs[i])
		}
	})
}

// log adds a line to the kernel logs from the nth on.
func (s *scene) log(from int, line string) {
	for _, look := range s.Looks[from:] {
		read := record.ReadKernelLog(line)
		look.Log.Lines, look.Log.Leveled = append(look.Log.Lines, read.Lines...), look.Log.Leveled || read.Leveled
	}
}

func (s *scene) check(t testing.TB) ([]record.Finding, []record.OrderLine) {
	t.Helper()
	var err error
	if s.Hardware, err = manifests.BuiltInHardware(); err != nil {
		t.Fatal(err)
	}
	if s.order != "" {
		suite, _, err := manifests.ParseSuite([]byte("name: a\nbenchmarks: [{use: gemm}]\nexpect: " + s.order))
		if err != nil {
			t.Fatal(err)
		}
		s.Expect = suite.Expect
	}
	s.Sensors, s.Minutes = rule.Sensors{}, max(s.Minutes, 10)
	var buckets []record.Bucket
	for i, gpu := range s.before.GPUs {
		s.Sensors.Worked(gpu.UUID)
		for n := range 10 {
			sample := record.Sample{
				GPU: gpu.UUID, UtilisationPct: new(100),
				Throttle: new(record.ThrottlePowerCap), PCIeGeneration: new(5), PCIeWidth: new(16),
			}
			s.sample(i, n, &sample)
			buckets = append(buckets, sample.Bucket())
		}
	}
	s.Sensors.Add(buckets)
	return Check(s.Run)
}

// trial is a change to the scene, and all that must be found: "status code cause part", joined by "; ".
type trial struct {
	name, want string
	change     func(*scene)
}

func try(t *testing.T, trials []trial) {
	t.Helper()
	for _, trial := range trials {
		t.Run(trial.name, func(t *testing.T) {
			s := newScene()
			trial.change(s)
			findings, _ := s.check(t)
			var got []string
			for _, f := range findings {
				got = append(got, strings.Join(strings.Fields(fmt.Sprintln(f.Status, f.Code, f.Cause, f.Labels)), " "))
				if strings.Contains(f.Message, "%!") || f.Fix == "" && f.Status != record.Note {
					t.Errorf("badly worded: %+v", f)
				}
			}
			if slices.Sort(got); strings.Join(got, "; ") != trial.want {
				t.Errorf("found %q, want %q: %+v", got, trial.want, findings)
			}
		})
	}
}

func session(before, after *record.Fingerprint) []rule.Look {
	return []rule.Look{{Fingerprint: before, Log: &record.KernelLog{}}, {Fingerprint: after, Log: &record.KernelLog{}, Closing: true}}
}
