package record

import (
	"encoding/json"
	"time"
)

// Fingerprint is a host's hardware inventory and health counters at one moment.
type Fingerprint struct {
	Taken    time.Time `json:"taken"`
	Hostname string    `json:"hostname"`
	// BootID changes at a reboot, which clears the volatile error counters.
	BootID string `json:"boot_id,omitempty"`
	// UptimeSeconds dates the lines of the kernel log.
	UptimeSeconds *float64 `json:"uptime_seconds,omitempty"`

	System System     `json:"system"`
	OS     OS         `json:"os"`
	CPU    CPU        `json:"cpu"`
	Memory Memory     `json:"memory"`
	NUMA   []NUMANode `json:"numa,omitempty"`
	Disks  []Disk     `json:"disks,omitempty"`

	// Accelerators are those on the PCI bus, whether or not a driver sees them.
	Accelerators []Accelerator `json:"accelerators,omitempty"`
	NVIDIA       Driver        `json:"nvidia"`
	GPUs         []GPU         `json:"gpus,omitempty"`
	Ascend       Driver        `json:"ascend"`
	NPUs         []NPU         `json:"npus,omitempty"`
	RDMA         []Adapter     `json:"rdma,omitempty"`
	Interfaces   []Interface   `json:"interfaces,omitempty"`

	// Drivers, by kind of accelerator, and Devices are those of every vendor but NVIDIA and Ascend.
	Drivers map[string]Driver `json:"drivers,omitempty"`
	Devices []Device          `json:"devices,omitempty"`
	// Facts holds, by the name of their source, the facts that have no field above.
	Facts map[string]json.RawMessage `json:"facts,omitempty"`

	// Unread lists what could not be read, and why.
	Unread []Gap `json:"unread,omitempty"`

	// Raw holds what the tools printed, from the capture until it is stored. Each entry is a member: see RawMember.
	Raw map[string][]byte `json:"-"`
	// Derived is nil until Freeze.
	Derived *Derivations `json:"-"`
}

// Gap is a part of the inventory that could not be read.
type Gap struct {
	What string `json:"what"`
	Why  string `json:"why"`
}

// The gaps that grading looks for. They are codes, though they read as words: bundles store them, so never reword one.
const (
	GapACS          = "PCIe ACS settings"
	GapDisks        = "disks"
	GapKernelLog    = "kernel log"
	GapMemoryErrors = "memory error counts"
	// Without these two lists, a device could be missing unnoticed.
	GapPCI  = "PCI bus"
	GapRDMA = "RDMA adapters"
)

// System is what DMI says of the machine.
type System struct {
	Vendor      string `json:"vendor,omitempty"`
	Product     string `json:"product,omitempty"`
	Serial      string `json:"serial,omitempty"`
	UUID        string `json:"uuid,omitempty"`
	BoardVendor string `json:"board_vendor,omitempty"`
	Board       string `json:"board,omitempty"`
	BoardSerial string `json:"board_serial,omitempty"`
	// ChassisType is the SMBIOS number: 10 is a notebook, 23 a rack mount.
	ChassisType *int   `json:"chassis_type,omitempty"`
	BIOSVendor  string `json:"bios_vendor,omitempty"`
	BIOSVersion string `json:"bios_version,omitempty"`
	BIOSDate    string `json:"bios_date,omitempty"`
}

// OS describes the operating system and kernel.
type OS struct {
	Name        string `json:"name,omitempty"`
	Arch        string `json:"arch,omitempty"` // as Go names it: amd64, arm64
	Kernel      string `json:"kernel,omitempty"`
	CommandLine string `json:"command_line,omitempty"`
	// IOMMU is "off", "passthrough" or "translated".
	IOMMU string `json:"iommu,omitempty"`
	// Virtual is true under a hypervisor. Only x86 processors tell.
	Virtual *bool `json:"virtual,omitempty"`
}

// CPU describes the processors.
type CPU struct {
	Vendor    string `json:"vendor,omitempty"`
	Model     string `json:"model,omitempty"`
	Microcode string `json:"microcode,omitempty"`
	Sockets   *int   `json:"sockets,omitempty"`
	Cores     *int   `json:"cores,omitempty"`
	Threads   *int   `json:"threads,omitempty"`
	// MaxMHz is the highest clock that every core is rated for.
	MaxMHz *int `json:"max_mhz,omitempty"`
	// CacheBytes is the sum of all last-level caches.
	CacheBytes *uint64 `json:"cache_bytes,omitempty"`
	// Serials has each socket's inventory number (PPIN), by the socket's ID. Only root can read it, where firmware allows.
	Serials map[string]string `json:"serials,omitempty"`
}

// Memory describes the host's memory.
type Memory struct {
	// UsableBytes is what the kernel reports; InstalledBytes is the sum of the DIMMs.
	UsableBytes    *uint64 `json:"usable_bytes,omitempty"`
	InstalledBytes *uint64 `json:"installed_bytes,omitempty"`
	DIMMs          []DIMM  `json:"dimms,omitempty"`
	// The error counts come from EDAC and run from boot.
	CorrectedErrors   *uint64 `json:"corrected_errors,omitempty"`
	UncorrectedErrors *uint64 `json:"uncorrected_errors,omitempty"`
	// EDAC has the part of those counts that the kernel could place.
	EDAC []EDACCount `json:"edac,omitempty"`
}

// EDACCount is the errors since boot of one DIMM, or of one rank of it.
type EDACCount struct {
	// ID is its folder in sysfs, such as "mc0/dimm3", and Label the kernel's name for it.
	ID    string `json:"id"`
	Label string `json:"label,omitempty"`
	// Slot is that of its DIMM, where the label leaves no doubt.
	Slot        string `json:"slot,omitempty"`
	Corrected   uint64 `json:"corrected"`
	Uncorrected uint64 `json:"uncorrected"`
}

// DIMM is one fitted memory module.
type DIMM struct {
	Slot       string  `json:"slot"`
	Bytes      *uint64 `json:"bytes,omitempty"`
	Type       string  `json:"type,omitempty"`
	SpeedMTs   *int    `json:"speed_mts,omitempty"`
	Vendor     string  `json:"vendor,omitempty"`
	PartNumber string  `json:"part_number,omitempty"`
	Serial     string  `json:"serial,omitempty"`
}

// NUMANode is one NUMA node.
type NUMANode struct {
	ID int `json:"id"`
	// CPUs is a kernel CPU list such as "0-23,48-71"; empty if the node has none.
	CPUs        string  `json:"cpus,omitempty"`
	MemoryBytes *uint64 `json:"memory_bytes,omitempty"`
}

// Disk is one physical block device.
type Disk struct {
	Name     string  `json:"name"`
	Model    string  `json:"model,omitempty"`
	Serial   string  `json:"serial,omitempty"`
	Firmware string  `json:"firmware,omitempty"`
	Bytes    *uint64 `json:"bytes,omitempty"`
	// Vendor and Rotational are what a SCSI or SATA disk says of itself. Kind reads them.
	Vendor     string `json:"vendor,omitempty"`
	Rotational *bool  `json:"rotational,omitempty"`
	// Controller is an NVMe drive's name in the kernel log: "nvme0". Its number can differ from Name's.
	Controller string `json:"controller,omitempty"`
	// PCI is where an NVMe drive is on the bus.
	PCI *PCIDevice `json:"pci,omitempty"`
	// External marks a disk that is reached through USB or a storage network, and so is no part of the server.
	// It is nil where that is not known.
	External *bool `json:"external,omitempty"`
	// Slot is the firmware's name for an NVMe drive's bay.
	Slot string `json:"slot,omitempty"`
	// InUse marks a Physical disk that holds a mounted file system, swap or a part of a volume.
	InUse bool `json:"in_use,omitempty"`
	// Unreadable marks a Physical disk whose device node this user cannot open.
	Unreadable bool `json:"unreadable,omitempty"`
	// Health is nil unless the disk is a Physical NVMe drive, and in bundles from before it was recorded.
	Health *DriveHealth `json:"health,omitempty"`
}

// PCIDevice is a device's place on the PCI bus, as sysfs has it.
type PCIDevice struct {
	// Address has sysfs's form, "0000:1b:00.0".
	Address string `json:"address"`
	// Vendor and Device are four lower-case hex digits, Class is six.
	Vendor string `json:"vendor,omitempty"`
	Device string `json:"device,omitempty"`
	Class  string `json:"class,omitempty"`
	// Driver is the kernel driver that is bound to it, if any.
	Driver string `json:"driver,omitempty"`
	NUMA   *int   `json:"numa,omitempty"`
	// Path leads from the root complex ("pci0000:15") through each bridge's
	// address, and stops short of the device itself.
	Path []string `json:"path,omitempty"`
	Link PCIeLink `json:"link"`
	// ACS lists the bridges on Path that send peer traffic up to the root complex.
	ACS []string `json:"acs,omitempty"`
	// Slot is the link as the bridge above the device has it.
	Slot *PCIeLink `json:"slot,omitempty"`
	AER  *AER      `json:"aer,omitempty"`
}

// AER counts the PCIe errors that both ends of a link have reported since boot.
type AER struct {
	Correctable uint64 `json:"correctable"`
	NonFatal    uint64 `json:"non_fatal"`
	Fatal       uint64 `json:"fatal"`
}

// PCIeLink is a link's present state and the most that its device can do.
type PCIeLink struct {
	Generation    *int `json:"generation,omitempty"`
	Width         *int `json:"width,omitempty"`
	MaxGeneration *int `json:"max_generation,omitempty"`
	MaxWidth      *int `json:"max_width,omitempty"`
}

// GPU returns the GPU with the given UUID or PCI address, or nil.
func (f *Fingerprint) GPU(key string) *GPU {
	for i := range f.GPUs {
		if gpu := &f.GPUs[i]; gpu.UUID == key || gpu.PCI.Address == key {
			return gpu
		}
	}
	return nil
}

// Node returns the NUMA node with the given ID, or nil.
func (f *Fingerprint) Node(id *int) *NUMANode {
	for i := range f.NUMA {
		if id != nil && f.NUMA[i].ID == *id {
			return &f.NUMA[i]
		}
	}
	return nil
}
