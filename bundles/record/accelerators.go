package record

import (
	"slices"
	"strconv"
)

// Kinds of accelerator.
const (
	KindGPU = "nvidia-gpu"
	KindNPU = "ascend-npu"
)

// Accelerator is a GPU or NPU as the PCI bus shows it.
type Accelerator struct {
	Kind string    `json:"kind"`
	PCI  PCIDevice `json:"pci"`
}

// Device is what every vendor says of an accelerator that its driver sees.
type Device struct {
	Kind string `json:"kind"`
	// ID names it in labels and in a process's devices. In Fingerprint.Devices it
	// must differ between vendors too, so it is the name of the device node.
	ID  string    `json:"id"`
	PCI PCIDevice `json:"pci"`

	Name        string  `json:"name,omitempty"`
	Serial      string  `json:"serial,omitempty"`
	UUID        string  `json:"uuid,omitempty"`
	Firmware    string  `json:"firmware,omitempty"`
	MemoryBytes *uint64 `json:"memory_bytes,omitempty"`
}

// DriverState says how asking a driver for its devices went.
type DriverState string

// The states of a driver.
const (
	DriverOK DriverState = "ok"
	// DriverAbsent means that its library, tool or kernel module is not there.
	DriverAbsent DriverState = "absent"
	// DriverBroken means that it answered with an error, crashed or hung.
	DriverBroken DriverState = "broken"
	// DriverUnasked means that this build or this user cannot ask it, which
	// says nothing of the hardware.
	DriverUnasked DriverState = "unasked"
)

// Driver describes the driver of one kind of accelerator.
type Driver struct {
	State DriverState `json:"state"`
	// Why explains any state but DriverOK.
	Why     string `json:"why,omitempty"`
	Version string `json:"version,omitempty"`

	// The rest is NVIDIA's only.

	// CUDA is the newest CUDA version that the driver runs, such as "13.0".
	CUDA string `json:"cuda,omitempty"`
	// LibraryDir is the folder that NVML was loaded from, links resolved.
	LibraryDir string `json:"library_dir,omitempty"`
	// OpenModule is true for the open kernel module, which dmabuf needs.
	OpenModule *bool `json:"open_module,omitempty"`
	// PeerMemory is true if nvidia-peermem or nv_peer_mem is loaded.
	PeerMemory *bool `json:"peer_memory,omitempty"`
	// PrintsXids is false if the module's parameter RmLogonRC keeps Xids out of the kernel log.
	PrintsXids *bool `json:"prints_xids,omitempty"`
	// NVSwitches counts the NVSwitch chips on the PCI bus.
	NVSwitches int `json:"nvswitches,omitempty"`
	// FabricManager is true if that service runs. It is nil where the host's processes are hidden.
	FabricManager *bool `json:"fabric_manager,omitempty"`
}

// GPU is one NVIDIA GPU that the driver sees. A fingerprint sorts them by PCI address.
type GPU struct {
	UUID string    `json:"uuid"`
	PCI  PCIDevice `json:"pci"`
	// Minor is the N of /dev/nvidiaN.
	Minor *int `json:"minor,omitempty"`

	Name              string  `json:"name,omitempty"`
	Serial            string  `json:"serial,omitempty"`
	PartNumber        string  `json:"part_number,omitempty"`
	ModuleID          *int    `json:"module_id,omitempty"`
	VBIOS             string  `json:"vbios,omitempty"`
	InfoROM           string  `json:"inforom,omitempty"`
	GSPFirmware       string  `json:"gsp_firmware,omitempty"`
	ComputeCapability string  `json:"compute_capability,omitempty"` // "9.0"
	MemoryBytes       *uint64 `json:"memory_bytes,omitempty"`
	MemoryUsedBytes   *uint64 `json:"memory_used_bytes,omitempty"`
	MaxSMClockMHz     *int    `json:"max_sm_clock_mhz,omitempty"`
	MaxMemoryClockMHz *int    `json:"max_memory_clock_mhz,omitempty"`
	MemoryBusBits     *int    `json:"memory_bus_bits,omitempty"`

	// PDI is the chip's own ID, as "0x" and 16 hexadecimal digits.
	PDI string `json:"pdi,omitempty"`

	// MultiGPUBoard is true for one of several GPUs on a card. Those share its serial number and their BoardID.
	MultiGPUBoard *bool `json:"multi_gpu_board,omitempty"`
	// BoardID can change when the host restarts.
	BoardID *int `json:"board_id,omitempty"`

	PowerLimitWatts        *float64 `json:"power_limit_watts,omitempty"`
	DefaultPowerLimitWatts *float64 `json:"default_power_limit_watts,omitempty"`
	MIG                    *bool    `json:"mig,omitempty"`
	Persistence            *bool    `json:"persistence,omitempty"`
	// Processes counts the compute processes that hold the GPU.
	Processes *int `json:"processes,omitempty"`

	ECC         ECC      `json:"ecc"`
	Remaps      *Remaps  `json:"row_remaps,omitempty"`
	PCIeReplays *uint64  `json:"pcie_replays,omitempty"`
	NVLinks     []NVLink `json:"nvlinks,omitempty"`
	Fabric      *Fabric  `json:"fabric,omitempty"`
	Totals      Totals   `json:"totals,omitzero"`

	// InfoROMValid is false if the InfoROM's checksums are wrong.
	InfoROMValid *bool `json:"inforom_valid,omitempty"`
	// RecoveryAction is NVML's code for what the GPU needs before it can work again. 0 is nothing.
	RecoveryAction *int `json:"recovery_action,omitempty"`
	// UnrepairableMemory is true if bad memory has no spare left to replace it.
	UnrepairableMemory *bool    `json:"unrepairable_memory,omitempty"`
	Repairs            *Repairs `json:"repairs,omitempty"`
}

// ECC holds a GPU's memory error counts. Volatile counts run from the driver's
// start, aggregate ones over the GPU's life.
type ECC struct {
	Enabled              *bool   `json:"enabled,omitempty"`
	VolatileCorrected    *uint64 `json:"volatile_corrected,omitempty"`
	VolatileUncorrected  *uint64 `json:"volatile_uncorrected,omitempty"`
	AggregateCorrected   *uint64 `json:"aggregate_corrected,omitempty"`
	AggregateUncorrected *uint64 `json:"aggregate_uncorrected,omitempty"`
	// SRAMThresholdExceeded is the driver's own flag for too many uncorrected on-chip errors.
	SRAMThresholdExceeded *bool `json:"sram_threshold_exceeded,omitempty"`
}

// Remaps counts the memory rows that a GPU has replaced with spares.
type Remaps struct {
	Correctable   int  `json:"correctable"`
	Uncorrectable int  `json:"uncorrectable"`
	Pending       bool `json:"pending"`
	Failed        bool `json:"failed"`
}

// Repairs says which bad units of a GPU wait for a reset to be replaced with spares.
type Repairs struct {
	// ChannelPending is about a memory channel, and TPCPending about a cluster of SMs.
	ChannelPending bool `json:"channel_pending"`
	TPCPending     bool `json:"tpc_pending"`
}

// NVLink is one link of a GPU.
type NVLink struct {
	Index  int  `json:"index"`
	Active bool `json:"active"`
	// Version is NVML's code, which is not the generation: 6 stands for NVLink 4.
	Version *int `json:"version,omitempty"`
	// Remote is the PCI address of the GPU or switch at the other end.
	Remote string `json:"remote,omitempty"`
	// Errors holds the counters that this GPU has, such as "replay", "recovery" and "crc".
	Errors map[string]uint64 `json:"errors,omitempty"`
	// BitErrorRates holds "effective" and "symbol", from NVLink 5 on.
	BitErrorRates map[string]float64 `json:"bit_error_rates,omitempty"`
}

// Fabric is a GPU's registration with the NVSwitch fabric manager.
type Fabric struct {
	// State is "not-started", "in-progress" or "completed".
	State string `json:"state"`
	// Error is what a completed registration failed with, if it did.
	Error       string `json:"error,omitempty"`
	ClusterUUID string `json:"cluster_uuid,omitempty"`
	Clique      *int   `json:"clique,omitempty"`
	// HealthMask is NVML's healthMask. It is nil where the driver supports none of its fields.
	HealthMask *uint32 `json:"health_mask,omitempty"`
}

// NPU is one Ascend chip that the driver sees. A fingerprint sorts them by ID.
type NPU struct {
	// ID is the physical ID, the N of /dev/davinciN.
	ID int `json:"id"`
	// Card and Chip are what npu-smi takes as -i and -c.
	Card int       `json:"card"`
	Chip int       `json:"chip"`
	PCI  PCIDevice `json:"pci"`
	// LogicalID is the number that CANN's tools take on the host.
	LogicalID *int `json:"logical_id,omitempty"`
	// Slot is the driver's number for the place of its card or module.
	Slot string `json:"slot,omitempty"`

	Name        string  `json:"name,omitempty"`
	Serial      string  `json:"serial,omitempty"`
	Firmware    string  `json:"firmware,omitempty"`
	Health      string  `json:"health,omitempty"`
	MemoryBytes *uint64 `json:"memory_bytes,omitempty"`
	// Cores counts the AI cores, and MaxClockMHz is their rated clock. They tell apart the bins of one name.
	Cores       *int `json:"cores,omitempty"`
	MaxClockMHz *int `json:"max_clock_mhz,omitempty"`

	// The chip's own RoCE port, from hccn_tool.
	LinkUp    *bool    `json:"link_up,omitempty"`
	LinkGbps  *float64 `json:"link_gbps,omitempty"`
	NetHealth string   `json:"net_health,omitempty"`
	IP        string   `json:"ip,omitempty"`
}

// SensorKey names the NPU in telemetry, where a GPU has its UUID.
func (n NPU) SensorKey() string { return "npu-" + strconv.Itoa(n.ID) }

// NPU returns the NPU with the given physical ID, or nil.
func (f *Fingerprint) NPU(id int) *NPU {
	for i := range f.NPUs {
		if f.NPUs[i].ID == id {
			return &f.NPUs[i]
		}
	}
	return nil
}

// Dies lists the NPUs of one card or module. An A3 module has two.
func (f *Fingerprint) Dies(card int) []NPU {
	return slices.DeleteFunc(slices.Clone(f.NPUs), func(n NPU) bool { return n.Card != card })
}
