package rig

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Models lists healthy hosts of many builds. test/sim gives each its own rates, by the name of its GPUs.
func Models() map[string]func() *record.Fingerprint {
	return map[string]func() *record.Fingerprint{
		"HGX H100": HGX, "HGX H200": H200, "HGX H800": H800, "HGX H20": H20, "HGX B200": B200, "DGX A100": DGXA100,
		"A100 PCIe": A100PCIe, "H100 NVL": H100NVL, "GB200": GB200, "workstation": Workstation, "VM": VM,
	}
}

// card is what tells one model of GPU from another in a fingerprint.
type card struct {
	device, name, capability string
	mib                      uint64
	smMHz, memoryMHz         int
	watts                    float64
	generation, links        int
}

// fit keeps the GPUs and adapters of H100 that are in these slots, and makes the GPUs of another model.
func fit(c card, slots ...int) *record.Fingerprint {
	f := H100()
	if slots != nil {
		gpus, adapters := f.GPUs, f.RDMA
		f.GPUs, f.RDMA = nil, nil
		for _, slot := range slots {
			f.GPUs, f.RDMA = append(f.GPUs, gpus[slot]), append(f.RDMA, adapters[slot])
		}
	}
	for i := range f.GPUs {
		gpu := &f.GPUs[i]
		gpu.PCI.Device, gpu.Name, gpu.ComputeCapability = c.device, c.name, c.capability
		gpu.PCI.Link.Generation, gpu.PCI.Link.MaxGeneration = new(c.generation), new(c.generation)
		gpu.MemoryBytes, gpu.MaxSMClockMHz, gpu.MaxMemoryClockMHz = new(c.mib<<20), new(c.smMHz), new(c.memoryMHz)
		gpu.PowerLimitWatts, gpu.DefaultPowerLimitWatts = new(c.watts), new(c.watts)
		gpu.NVLinks = slices.Clone(gpu.NVLinks[:c.links])
	}
	return OnBus(f)
}

// OnBus makes the PCI bus show the host's GPUs and NPUs as they are now, and no others.
func OnBus(f *record.Fingerprint) *record.Fingerprint {
	f.Accelerators = nil
	add := func(kind string, pci record.PCIDevice) {
		f.Accelerators = append(f.Accelerators, record.Accelerator{Kind: kind, PCI: pci})
	}
	for _, gpu := range f.GPUs {
		add(record.KindGPU, gpu.PCI)
	}
	for _, npu := range f.NPUs {
		add(record.KindNPU, npu.PCI)
	}
	slices.SortFunc(f.Accelerators,
		func(a, b record.Accelerator) int { return strings.Compare(a.PCI.Address, b.PCI.Address) })
	return f
}

// Guest makes a host a virtual machine that was given only its first GPUs. On bare metal, the others would be missed.
func Guest(f *record.Fingerprint, gpus int) *record.Fingerprint {
	f.GPUs, f.OS.Virtual = f.GPUs[:gpus], new(true)
	return OnBus(f)
}

// asCards makes the GPUs plug-in cards, with no board and no NVSwitch.
func asCards(f *record.Fingerprint) *record.Fingerprint {
	f.Hostname, f.System.Product = "pcie-01", "ES-440 PCIe"
	f.NVIDIA.NVSwitches, f.NVIDIA.FabricManager = 0, nil
	for i := range f.GPUs {
		f.GPUs[i].ModuleID, f.GPUs[i].Fabric = new(1), nil
	}
	return f
}

// hideSwitches is for hosts whose NVSwitches are not on their PCI bus.
func hideSwitches(f *record.Fingerprint) {
	f.NVIDIA.NVSwitches = 0
	for _, gpu := range f.GPUs {
		for i := range gpu.NVLinks {
			gpu.NVLinks[i].Remote = ""
		}
	}
}

// withHDR makes the adapters ConnectX-6.
func withHDR(f *record.Fingerprint) *record.Fingerprint {
	for i := range f.RDMA {
		a := &f.RDMA[i]
		a.PCI.Device, a.Firmware, a.Board, a.Type = "101b", "20.43.2026", "MT_0000000223", "MT4123"
		a.PCI.Link.Generation, a.PCI.Link.MaxGeneration = new(4), new(4)
		a.Ports[0].RateGbps, a.Ports[0].Lanes = new(200.0), "4X HDR"
	}
	return f
}

// H200 is an HGX server with eight H200s.
func H200() *record.Fingerprint {
	return WithBMC(fit(card{"2335", "NVIDIA H200", "9.0", 143771, 1980, 3201, 700, 5, 18}), HealthyBMC())
}

// H800 is an HGX server with eight H800s, which have eight NVLinks each.
func H800() *record.Fingerprint {
	return fit(card{"2324", "NVIDIA H800", "9.0", 81559, 1980, 2619, 700, 5, 8})
}

// H20 is an HGX server with eight H20s.
func H20() *record.Fingerprint {
	return fit(card{"2329", "NVIDIA H20", "9.0", 97871, 1980, 2619, 500, 5, 18})
}

// DGXA100 has eight A100s on six NVSwitches, and eight HDR adapters. An A100 does not report on its fabric.
func DGXA100() *record.Fingerprint {
	f := withHDR(fit(card{"20b2", "NVIDIA A100-SXM4-80GB", "8.0", 81920, 1410, 1593, 400, 4, 12}))
	f.Hostname, f.NVIDIA.NVSwitches = "dgx-01", 6
	f.CPU.Vendor, f.CPU.Model = "AuthenticAMD", "AMD EPYC 7742 64-Core Processor"
	f.CPU.MaxMHz = new(3400)
	for i := range f.Memory.DIMMs {
		f.Memory.DIMMs[i].Type, f.Memory.DIMMs[i].SpeedMTs = "DDR4", new(3200)
	}
	for i := range f.GPUs {
		f.GPUs[i].Fabric = nil
		for n := range f.GPUs[i].NVLinks {
			link := &f.GPUs[i].NVLinks[n]
			link.Version, link.Remote = new(5), nvswitch(n/2).Address
		}
	}
	return f
}

// A100PCIe has four cards without bridges, and an HDR adapter beside each.
func A100PCIe() *record.Fingerprint {
	f := asCards(withHDR(fit(card{"20b5", "NVIDIA A100 80GB PCIe", "8.0", 81920, 1410, 1512, 300, 4, 12}, 0, 1, 4, 5)))
	for _, gpu := range f.GPUs {
		for i := range gpu.NVLinks {
			gpu.NVLinks[i] = record.NVLink{Index: i}
		}
	}
	return f
}

// H100NVL has two pairs of cards, each joined by NVLink bridges.
func H100NVL() *record.Fingerprint {
	f := asCards(fit(card{"2321", "NVIDIA H100 NVL", "9.0", 95830, 1785, 2619, 400, 5, 12}, 0, 1, 4, 5))
	for i, gpu := range f.GPUs {
		for n := range gpu.NVLinks {
			gpu.NVLinks[n].Remote = f.GPUs[i^1].PCI.Address
		}
	}
	return f
}

// B200 is an HGX server with eight B200s. Its NVSwitches are not on the PCI bus: the four functions of
// one ConnectX-7, mlx5_8 to mlx5_11, manage them.
func B200() *record.Fingerprint {
	f := fit(card{"2901", "NVIDIA B200", "10.0", 183359, 1965, 3996, 1000, 5, 18})
	hideSwitches(f)
	for i := range 4 {
		bridge := connectX(8+i, 8+i, 8+i, record.PCIDevice{
			Address: fmt.Sprint("0000:05:00.", i), Vendor: "15b3", Device: "1021", Class: "020700",
			Driver: "mlx5_core", NUMA: new(0), Path: []string{"pci0000:00", "0000:00:0c.0"},
			Link: record.PCIeLink{Generation: new(3), Width: new(2), MaxGeneration: new(3), MaxWidth: new(2)},
		})
		bridge.Firmware, bridge.Board, bridge.Type, bridge.Management = "28.43.2026", "MT_0000001121", "MT4129", true
		port := &bridge.Ports[0]
		port.LinkLayer, port.RateGbps, port.Lanes = record.InfiniBand, new(100.0), "2X HDR"
		port.LID, port.SubnetManagerLID = new(1+i), new(1)
		port.GIDs = []record.GID{{Address: "fe80::" + port.GUID, Type: "IB/RoCE v1"}}
		f.RDMA = slices.Insert(f.RDMA, i, bridge)
	}
	return f
}

// GB200 is one tray of an NVL72 rack: two Grace processors, each on a board with two GPUs that share its serial.
// Each GPU's memory is a NUMA node without processors. The NVSwitches and their manager are in other trays.
func GB200() *record.Fingerprint {
	f := fit(card{"2941", "NVIDIA GB200", "10.0", 189471, 2062, 3996, 1200, 6, 18}, 0, 1, 4, 5)
	hideSwitches(f)
	f.Hostname, f.System.Product, f.OS.Arch, f.NVIDIA.FabricManager = "tray-01", "ES-NVL72 tray", "arm64", nil
	f.CPU = record.CPU{
		Vendor: "ARM", Model: "Neoverse-V2", Sockets: new(2), Cores: new(144), Threads: new(144),
		CacheBytes: new(uint64(228 << 20)), MaxMHz: new(3400),
	}
	f.Memory.DIMMs, f.NUMA = nil, nil
	for i, cpus := range []string{"0-71", "72-143"} {
		f.NUMA = append(f.NUMA, record.NUMANode{ID: i, CPUs: cpus, MemoryBytes: new(uint64(478 << 30))})
		f.Memory.DIMMs = append(f.Memory.DIMMs, record.DIMM{
			Slot: fmt.Sprint("LP5x_", i), Bytes: new(uint64(480 << 30)), Type: "LPDDR5", SpeedMTs: new(6400),
			Vendor: "NVIDIA", Serial: fmt.Sprint("92233820", 71+i),
		})
	}
	f.Memory.InstalledBytes, f.Memory.UsableBytes = new(uint64(960<<30)), new(uint64((2*478+4*184)<<30))
	for i := range f.GPUs {
		gpu := &f.GPUs[i]
		gpu.Serial, gpu.ModuleID, gpu.PCI.Link.Generation = f.GPUs[i&^1].Serial, new(i^1+1), new(5)
		gpu.Fabric.ClusterUUID, gpu.Fabric.Clique = "7b1d52c4-90aa-4e1f-8c36-5f02d9e4a871", new(32766)
		f.NUMA = append(f.NUMA, record.NUMANode{ID: 2 + 8*i, MemoryBytes: new(uint64(184 << 30))})
	}
	return OnBus(f)
}

// Workstation has two GeForce cards, which have no serial, ECC or peer access, and no RDMA adapter.
func Workstation() *record.Fingerprint {
	f := asCards(fit(card{"2684", "NVIDIA GeForce RTX 4090", "8.9", 24564, 3105, 10501, 450, 4, 0}, 0, 1))
	f.Hostname, f.System.Product, f.System.ChassisType = "desk-01", "ES-T5 Tower", new(3)
	f.RDMA, f.NVIDIA.PeerMemory = nil, new(false)
	f.CPU.Vendor, f.CPU.Model = "AuthenticAMD", "AMD Ryzen Threadripper 7960X 24-Cores"
	f.CPU.Sockets, f.CPU.Cores, f.CPU.Threads = new(1), new(24), new(48)
	f.Memory.InstalledBytes, f.Memory.UsableBytes = new(uint64(256<<30)), new(uint64(251<<30))
	f.NUMA = []record.NUMANode{{CPUs: "0-47", MemoryBytes: new(uint64(251 << 30))}}
	f.Memory.DIMMs = f.Memory.DIMMs[:4]
	for i := range f.Memory.DIMMs {
		f.Memory.DIMMs[i].Slot, f.Memory.DIMMs[i].SpeedMTs = fmt.Sprintf("DIMM_%c1", 'A'+2*i), new(5200)
	}
	for i := range f.GPUs {
		gpu := &f.GPUs[i]
		gpu.PCI.Class, gpu.PCI.Path = "030000", gpu.PCI.Path[:2]
		gpu.Serial, gpu.PartNumber, gpu.ECC, gpu.Remaps, gpu.MIG = "", "", record.ECC{}, nil, nil
	}
	return OnBus(f)
}

// VM is a virtual machine that was given two H200s of an HGX board. It sees no NVSwitch, and its
// hypervisor makes up the PCI bus, the DIMM and the disk.
func VM() *record.Fingerprint {
	f := fit(card{"2335", "NVIDIA H200", "9.0", 143771, 1980, 3201, 700, 5, 18}, 2, 3)
	hideSwitches(f)
	f.Hostname, f.OS.Virtual, f.OS.IOMMU = "guest-01", new(true), ""
	f.System = record.System{Vendor: "QEMU", Product: "Standard PC (Q35 + ICH9, 2009)", UUID: f.System.UUID}
	f.RDMA, f.NVIDIA.PeerMemory, f.NVIDIA.FabricManager = nil, new(false), nil
	f.CPU.Sockets, f.CPU.Cores, f.CPU.Threads = new(1), new(16), new(32)
	f.Memory = record.Memory{
		InstalledBytes: new(uint64(400 << 30)), UsableBytes: new(uint64(393 << 30)),
		DIMMs: []record.DIMM{{Slot: "DIMM 0", Bytes: new(uint64(400 << 30)), Vendor: "QEMU"}},
	}
	f.NUMA = []record.NUMANode{{CPUs: "0-31", MemoryBytes: new(uint64(393 << 30))}}
	f.Disks = []record.Disk{{Name: "vda", Bytes: new(uint64(200 << 30)), External: new(false)}}
	for i := range f.GPUs {
		f.GPUs[i].PCI.Path, f.GPUs[i].PCI.NUMA = []string{"pci0000:00"}, nil
	}
	return OnBus(f)
}
