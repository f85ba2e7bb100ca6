// Package rig simulates hardware for tests. It describes hosts as
// fingerprints, and turns a fingerprint into the files, tools and NVML library
// that such a host has. To plant a fault, edit the fingerprint first.
package rig

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Plain is a two-socket server with no accelerator and no RDMA adapter.
// Like H100 and Ascend, it gives a fresh value whose parts share no memory.
func Plain() *record.Fingerprint {
	f := &record.Fingerprint{
		Taken:    time.Date(2026, 3, 2, 9, 30, 0, 0, time.UTC),
		Hostname: "plain-01",
		BootID:   "6f1c2a9e-41d7-4b0a-9c55-0e8d3b7a2f14",
		System: record.System{
			Vendor: "Example Systems", Product: "ES-220", Serial: "ES2603A0117",
			UUID:        "4c1e9a00-7b3d-11ef-8000-02005e100117",
			BoardVendor: "Example Systems", Board: "EB-13D", BoardSerial: "EB2602K0451", ChassisType: new(23),
			BIOSVendor: "Example Firmware", BIOSVersion: "2.4a", BIOSDate: "11/18/2025",
		},
		OS: record.OS{
			Name: "Ubuntu 24.04.2 LTS", Arch: "amd64", Kernel: "6.8.0-60-generic", IOMMU: "passthrough",
			CommandLine: "BOOT_IMAGE=/vmlinuz-6.8.0-60-generic root=/dev/nvme0n1p2 ro iommu=pt",
		},
		CPU: record.CPU{
			Vendor: "GenuineIntel", Model: "Intel(R) Xeon(R) Platinum 8462Y+", Microcode: "0x2b000620",
			Sockets: new(2), Cores: new(64), Threads: new(128), CacheBytes: new(uint64(120 << 20)),
		},
		Memory: record.Memory{
			UsableBytes: new(uint64(2014 << 30)), InstalledBytes: new(uint64(2 << 40)),
			CorrectedErrors: new(uint64), UncorrectedErrors: new(uint64),
		},
		NUMA: []record.NUMANode{
			{ID: 0, CPUs: "0-31,64-95", MemoryBytes: new(uint64(1007 << 30))},
			{ID: 1, CPUs: "32-63,96-127", MemoryBytes: new(uint64(1007 << 30))},
		},
		Disks: []record.Disk{
			{Name: "nvme0n1", Model: "Example NVMe 1.92TB", Serial: "EN19A00731",
				Firmware: "1.3.0", Bytes: new(uint64(1920383410176)), External: new(false)},
			{Name: "nvme1n1", Model: "Example NVMe 7.68TB", Serial: "EN76A00208",
				Firmware: "1.3.0", Bytes: new(uint64(7681501126656)), External: new(false)},
		},
		NVIDIA: record.Driver{
			State: record.DriverAbsent,
			Why:   "libnvidia-ml.so.1 was not found: the NVIDIA driver is not installed",
		},
		Ascend: record.Driver{State: record.DriverAbsent, Why: "npu-smi is not installed"},
	}
	for i := range 32 {
		f.Memory.DIMMs = append(f.Memory.DIMMs, record.DIMM{
			Slot: fmt.Sprintf("P%d-DIMM%c%d", i/16+1, 'A'+i%16/2, i%2+1), Bytes: new(uint64(64 << 30)), Type: "DDR5",
			SpeedMTs: new(4400), Vendor: "Example Memory", PartNumber: "EM5R64G-48",
			Serial: fmt.Sprintf("4E1A%04X", 0x2c00+i),
		})
	}
	return f
}

// H100 is an HGX server with eight H100s on four NVSwitches. Each GPU shares a
// PCIe switch with one NDR InfiniBand adapter: GPUs[i] with RDMA[i]. The first
// four pairs are on NUMA node 0. No device's number follows the PCI order.
func H100() *record.Fingerprint {
	f := Plain()
	f.CPU.MaxMHz = new(4100)
	f.Hostname, f.System.Product = "hgx-01", "ES-821 HGX"
	f.NVIDIA = record.Driver{
		State: record.DriverOK, Version: "580.65.06", CUDA: "13.0", LibraryDir: "/usr/lib/x86_64-linux-gnu",
		OpenModule: new(true), PeerMemory: new(true), NVSwitches: 4, FabricManager: new(true),
	}
	minors := []int{2, 0, 3, 1, 6, 7, 4, 5}
	names := []int{4, 1, 6, 0, 3, 7, 5, 2}
	verbs := []int{1, 5, 0, 7, 6, 2, 3, 4}
	for i := range 8 {
		gpu := h100(i, minors[i])
		f.GPUs = append(f.GPUs, gpu)
		f.Accelerators = append(f.Accelerators, record.Accelerator{Kind: record.KindGPU, PCI: h100(i, 0).PCI})

		adapter := connectX(i, names[i], verbs[i], behindSwitch(i, 1, "15b3", "1021", "020700", "mlx5_core", 5))
		adapter.Firmware, adapter.Board, adapter.Type = "28.43.2026", "MT_0000000838", "MT4129"
		port := &adapter.Ports[0]
		port.LinkLayer, port.RateGbps, port.Lanes = record.InfiniBand, new(400.0), "4X NDR"
		port.LID, port.SubnetManagerLID = new(17+i), new(1)
		port.GIDs = []record.GID{{Address: "fe80::" + port.GUID, Type: "IB/RoCE v1"}}
		f.RDMA = append(f.RDMA, adapter)
	}
	return f
}

// HGX is H100 as it is usually delivered. Beside the eight adapters of the compute fabric it has a
// card with two 100G Ethernet ports for storage, mlx5_8 and mlx5_9, and a spare without a cable, mlx5_10.
func HGX() *record.Fingerprint {
	f := H100()
	inSlot := func(bus, function, node int, device, class string, generation int) record.PCIDevice {
		return record.PCIDevice{
			Address: fmt.Sprintf("0000:%02x:00.%d", bus+1, function), Vendor: "15b3",
			Device: device, Class: class, Driver: "mlx5_core", NUMA: &node,
			Path: []string{fmt.Sprintf("pci0000:%02x", bus), fmt.Sprintf("0000:%02x:01.0", bus)},
			Link: record.PCIeLink{
				Generation: new(generation), Width: new(16),
				MaxGeneration: new(generation), MaxWidth: new(16),
			},
		}
	}
	for i := range 2 {
		storage := connectX(8+i, 8+i, 8+i, inSlot(0x59, i, 0, "101d", "020000", 4))
		storage.Firmware, storage.Board, storage.Type = "22.43.2026", "MT_0000000359", "MT4125"
		port := &storage.Ports[0]
		port.LinkLayer, port.RateGbps, port.Lanes = record.Ethernet, new(100.0), "4X EDR"
		link := fmt.Sprintf("ens9f%dnp%[1]d", i)
		port.GIDs = []record.GID{
			{Index: 1, Address: "fe80::" + port.GUID, Type: "RoCE v2", Interface: link},
			{Index: 3, Address: fmt.Sprint("::ffff:192.0.2.", 21+i),
				Type: "RoCE v2", Interface: link, Subnet: "192.0.2.0/24"},
		}
		f.RDMA = slices.Insert(f.RDMA, 4+i, storage)
	}
	spare := connectX(10, 10, 10, inSlot(0xd7, 0, 1, "1021", "020700", 5))
	spare.Firmware, spare.Board, spare.Type = "28.43.2026", "MT_0000000838", "MT4129"
	Unplug(&spare.Ports[0])
	f.RDMA = append(f.RDMA, spare)
	WithBMC(f, HealthyBMC())
	return WithDrives(f)
}

// Unplug makes a port an InfiniBand port without a cable, which shows the lowest rate.
func Unplug(port *record.Port) {
	port.LinkLayer, port.State, port.PhysicalState, port.RateGbps, port.Lanes = record.InfiniBand, "down", "polling", new(10.0), "4X SDR"
	port.LID, port.SubnetManagerLID = new(0xffff), new(0)
	port.GIDs = []record.GID{{Address: "fe80::" + port.GUID, Type: "IB/RoCE v1"}}
}

func h100(i, minor int) record.GPU {
	gpu := record.GPU{
		UUID: fmt.Sprintf("GPU-%08x-5d1c-4e7a-b3f0-9a6c2e81d40%d", uint32(0x9e3779b9*uint64(i+1)), i),
		PCI:  behindSwitch(i, 0, "10de", "2330", "030200", "nvidia", 5), Minor: &minor,
		Name: "NVIDIA H100 80GB HBM3", Serial: fmt.Sprint(1650000042100 + 7*int64(i)), PartNumber: "692-2G520-0200-000",
		ModuleID: new(i ^ 1 + 1), VBIOS: "96.00.99.00.01", InfoROM: "G520.0200.00.05", GSPFirmware: "580.65.06",
		ComputeCapability: "9.0", MemoryBytes: new(uint64(81559 << 20)), MemoryUsedBytes: new(uint64),
		MaxSMClockMHz: new(1980), MaxMemoryClockMHz: new(2619),
		PowerLimitWatts: new(700.0), DefaultPowerLimitWatts: new(700.0),
		MIG: new(false), Persistence: new(true), Processes: new(0),
		ECC: record.ECC{
			Enabled: new(true), VolatileCorrected: new(uint64), VolatileUncorrected: new(uint64),
			AggregateCorrected: new(uint64), AggregateUncorrected: new(uint64), SRAMThresholdExceeded: new(false),
		},
		Remaps: &record.Remaps{}, PCIeReplays: new(uint64), Fabric: &record.Fabric{State: "completed", Clique: new(0)},
	}
	for link := range 18 {
		gpu.NVLinks = append(gpu.NVLinks, record.NVLink{
			Index: link, Active: true, Version: new(6), Remote: nvswitch((link + 1) % 4).Address,
			Errors: map[string]uint64{"replay": 0, "recovery": 0, "crc": 0},
		})
	}
	return gpu
}

// Ascend is a server with eight Ascend 910B NPUs, whose IDs do not follow the
// PCI order, and a RoCE adapter on each NUMA node. The two share a subnet, and
// their RoCE v2 IPv4 GIDs are at different indexes.
func Ascend() *record.Fingerprint {
	f := Plain()
	f.Hostname, f.System.Product, f.OS.Name = "atlas-01", "ES-810 NPU", "openEuler 22.03 (LTS-SP4)"
	f.Ascend = record.Driver{State: record.DriverOK, Version: "24.1.0"}
	npu := func(slot int) record.PCIDevice {
		return behindSwitch(slot, 0, "19e5", "d802", "120000", "devdrv_device_driver", 4)
	}
	for id, slot := range []int{6, 7, 4, 5, 0, 1, 2, 3} {
		f.Accelerators = append(f.Accelerators, record.Accelerator{Kind: record.KindNPU, PCI: npu(id)})
		f.NPUs = append(f.NPUs, record.NPU{
			ID: id, Card: id, PCI: npu(slot), Name: "910B3",
			Serial: fmt.Sprintf("EA25C00%d417", id), Firmware: "7.5.0.2.220",
			LogicalID: new(id), Slot: fmt.Sprint(id), Cores: new(20), MaxClockMHz: new(1800),
			Health: "OK", MemoryBytes: new(uint64(64 << 30)),
			LinkUp: new(true), LinkGbps: new(200.0), NetHealth: "Success", IP: fmt.Sprint("198.51.100.", 10+id),
		})
	}
	for i := range 2 {
		adapter := connectX(i, 1-i, i, behindSwitch(4*i, 1, "15b3", "101b", "020000", "mlx5_core", 4))
		adapter.Firmware, adapter.Board, adapter.Type = "20.43.2026", "MT_0000000223", "MT4123"
		port := &adapter.Ports[0]
		port.LinkLayer, port.RateGbps, port.Lanes = record.Ethernet, new(200.0), "4X HDR"
		link, local, ip := fmt.Sprintf("ens%dnp0", i+1), "fe80::"+port.GUID, fmt.Sprint("::ffff:192.0.2.", 11+i)
		port.GIDs = []record.GID{
			{Index: 0, Address: local, Type: "IB/RoCE v1", Interface: link},
			{Index: 1, Address: local, Type: "RoCE v2", Interface: link},
			{Index: 2 + 2*i, Address: ip, Type: "IB/RoCE v1", Interface: link, Subnet: "192.0.2.0/24"},
			{Index: 3 + 2*i, Address: ip, Type: "RoCE v2", Interface: link, Subnet: "192.0.2.0/24"},
		}
		f.RDMA = append(f.RDMA, adapter)
	}
	return withNPUStatuses(f)
}

func connectX(i, name, verbs int, pci record.PCIDevice) record.Adapter {
	guid := fmt.Sprintf("a288:c2ff:fe5b:%x", 0x1a40+4*i)
	return record.Adapter{
		Name: fmt.Sprint("mlx5_", name), Verbs: fmt.Sprint("uverbs", verbs), PCI: &pci, GUID: guid,
		Ports: []record.Port{{
			Number: 1, GUID: guid, State: record.PortActive, PhysicalState: "linkup",
			Counters: map[string]uint64{
				"symbol_error": 0, "link_downed": 0, "link_error_recovery": 0,
				"port_rcv_errors": 0, "port_xmit_discards": 0,
				"port_xmit_data": 73440, "port_rcv_data": 73152, "port_xmit_wait": 0,
				"out_of_sequence": 0, "local_ack_timeout_err": 0,
			},
		}},
	}
}

// behindSwitch is a device on one port of the slot's PCIe switch, which has a root complex to itself.
func behindSwitch(slot, port int, vendor, device, class, driver string, generation int) record.PCIDevice {
	bus := []int{0x15, 0x26, 0x37, 0x48, 0x97, 0xa7, 0xb7, 0xc7}[slot]
	at := func(bus, device int) string { return fmt.Sprintf("0000:%02x:%02x.0", bus, device) }
	return record.PCIDevice{
		Address: at(bus+5+port, 0), Vendor: vendor, Device: device, Class: class, Driver: driver, NUMA: new(slot / 4),
		Path: []string{fmt.Sprintf("pci0000:%02x", bus), at(bus, 1), at(bus+1, 0), at(bus+2, port)},
		Link: record.PCIeLink{
			Generation: new(generation), Width: new(16),
			MaxGeneration: new(generation), MaxWidth: new(16),
		},
	}
}

func nvswitch(i int) record.PCIDevice {
	return record.PCIDevice{
		Address: fmt.Sprintf("0000:%02x:00.0", 5+i), Vendor: "10de",
		Device: "22a3", Class: "068000", Driver: "nvidia-nvswitch",
		NUMA: new(0), Path: []string{"pci0000:00", "0000:00:0c.0", "0000:03:00.0", fmt.Sprintf("0000:04:%02x.0", i)},
	}
}
