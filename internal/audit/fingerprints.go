package audit

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// checkFingerprints holds each fingerprint against the next of its session. Grading takes the parts' ratings from the
// first alone, and passes over a reading that one of the two lacks, so either could hide a fault.
// A driver that stalls can leave the same gap, so this accuses nobody.
func (x *examination) checkFingerprints(own *evidence.Node) {
	for i, is := range own.Hosts[1:] {
		was := own.Hosts[i]
		closing := slices.ContainsFunc(own.Run.Sessions, func(s record.Session) bool { return s.After == i+1 })
		if closing || was.BootID != is.BootID {
			continue
		}
		var m mismatches
		if m.compare(was, is); len(m.found) > 0 {
			x.shortfall(Order, "fingerprints-differ",
				"fingerprints %d and %d should agree, and one lacks or changes: %s. Run again", i+1, i+2, rule.Brief(m.found))
		}
	}
}

// mismatches lists, by their JSON keys, the facts in which two fingerprints should agree and do not.
// A part that only one of them has is left to grading, which fails it.
type mismatches struct {
	part  string
	found []string
}

func (m *mismatches) want(key string, agree bool) {
	if !agree {
		m.found = append(m.found, text.Join(":", m.part, key))
	}
}

// bothRead is for a reading that may change, and stays for a fact that cannot. The later fingerprint may lack such a
// fact, since grading does not need it there.
func bothRead[T any](was, is *T) bool { return (was == nil) == (is == nil) }

func stays[T comparable](was, is *T) bool { return is == nil || was != nil && *was == *is }

func staysText(was, is string) bool { return is == "" || was == is }

func sameKeys[T any](was, is map[string]T) bool {
	for key := range was {
		if _, has := is[key]; !has {
			return false
		}
	}
	return len(was) == len(is)
}

func (m *mismatches) compare(was, is *record.Fingerprint) {
	m.want("os.virtual", bothRead(was.OS.Virtual, is.OS.Virtual) && stays(was.OS.Virtual, is.OS.Virtual))
	m.want("system", staysText(was.System.Vendor, is.System.Vendor) && staysText(was.System.Product, is.System.Product) &&
		stays(was.System.ChassisType, is.System.ChassisType))
	m.want("cpu", stays(was.CPU.Sockets, is.CPU.Sockets) && stays(was.CPU.Cores, is.CPU.Cores) &&
		stays(was.CPU.CacheBytes, is.CPU.CacheBytes) && (was.CPU.MaxMHz != nil || is.CPU.MaxMHz == nil))
	// Parts are compared only between whole lists.
	for _, list := range []string{record.GapDisks, record.GapPCI, record.GapRDMA} {
		m.want("unread", was.Gapped(list) == is.Gapped(list))
	}
	m.memory(&was.Memory, &is.Memory)
	for i := range was.GPUs {
		if now := is.GPU(was.GPUs[i].PCI.Address); now != nil {
			m.gpu(&was.GPUs[i], now)
		}
	}
	for _, npu := range was.NPUs {
		if now := is.NPU(npu.ID); now != nil {
			m.part = npu.SensorKey()
			m.steadyLink(&npu.PCI, &now.PCI)
		}
	}
	for _, adapter := range was.RDMA {
		if i := slices.IndexFunc(is.RDMA, func(a record.Adapter) bool { return a.Name == adapter.Name }); i >= 0 {
			m.adapter(&adapter, &is.RDMA[i])
		}
	}
	for _, disk := range was.Disks {
		i := slices.IndexFunc(is.Disks, func(d record.Disk) bool { return d.Serial == disk.Serial && d.Name == disk.Name })
		if i < 0 && disk.Serial != "" {
			i = slices.IndexFunc(is.Disks, func(d record.Disk) bool { return d.Serial == disk.Serial })
		}
		if i >= 0 && (disk.Physical() || is.Disks[i].Physical()) {
			m.drive(&disk, &is.Disks[i])
		}
	}
}

func (m *mismatches) memory(was, is *record.Memory) {
	m.want("memory.corrected_errors", bothRead(was.CorrectedErrors, is.CorrectedErrors))
	m.want("memory.uncorrected_errors", bothRead(was.UncorrectedErrors, is.UncorrectedErrors))
	m.want("memory.edac", len(was.EDAC) == len(is.EDAC))
	m.want("memory.installed_bytes", stays(was.InstalledBytes, is.InstalledBytes))
	m.want("memory.dimms", len(is.DIMMs) == 0 || slices.EqualFunc(was.DIMMs, is.DIMMs, func(a, b record.DIMM) bool {
		return stays(a.Bytes, b.Bytes) && stays(a.SpeedMTs, b.SpeedMTs) && staysText(a.Type, b.Type)
	}))
}

// pci leaves out the link's speed, which a GPU lowers at both ends when it is idle.
func (m *mismatches) pci(was, is *record.PCIDevice) {
	m.want("pci.aer", bothRead(was.AER, is.AER))
	m.want("pci.path", len(is.Path) == 0 || slices.Equal(was.Path, is.Path))
	m.want("pci.link.max_width", stays(was.Link.MaxWidth, is.Link.MaxWidth))
	m.want("pci.slot.max_width", stays(rule.Value(was.Slot).MaxWidth, rule.Value(is.Slot).MaxWidth))
	m.want("pci.slot.max_generation", stays(rule.Value(was.Slot).MaxGeneration, rule.Value(is.Slot).MaxGeneration))
}

// steadyLink is for a device whose link is graded from the fingerprints.
func (m *mismatches) steadyLink(was, is *record.PCIDevice) {
	if m.want("pci", bothRead(was, is)); was == nil || is == nil {
		return
	}
	m.pci(was, is)
	possible := func(l record.PCIeLink) bool {
		ran := rule.LinkOf(l)
		return ran.Generation > 0 && ran.Width > 0 && !rule.MostOf(l).Below(ran)
	}
	m.want("pci.link", possible(was.Link) == possible(is.Link) && stays(was.Link.MaxGeneration, is.Link.MaxGeneration))
}

func (m *mismatches) gpu(was, is *record.GPU) {
	m.part = was.PCI.Address
	m.pci(&was.PCI, &is.PCI)
	m.want("pci.vendor", staysText(was.PCI.Vendor, is.PCI.Vendor))
	m.want("pci.device", staysText(was.PCI.Device, is.PCI.Device))
	m.want("name", staysText(was.Name, is.Name))
	m.want("compute_capability", staysText(was.ComputeCapability, is.ComputeCapability))
	m.want("memory_bytes", (rule.Value(was.MemoryBytes) > 0) == (rule.Value(is.MemoryBytes) > 0))
	m.want("memory_bus_bits", stays(was.MemoryBusBits, is.MemoryBusBits))
	m.want("max_sm_clock_mhz", stays(was.MaxSMClockMHz, is.MaxSMClockMHz))
	m.want("max_memory_clock_mhz", stays(was.MaxMemoryClockMHz, is.MaxMemoryClockMHz))
	m.want("default_power_limit_watts", bothRead(was.DefaultPowerLimitWatts, is.DefaultPowerLimitWatts) &&
		stays(was.DefaultPowerLimitWatts, is.DefaultPowerLimitWatts))
	m.want("power_limit_watts", bothRead(was.PowerLimitWatts, is.PowerLimitWatts))
	m.want("ecc", bothRead(was.ECC.Enabled, is.ECC.Enabled) &&
		bothRead(was.ECC.VolatileCorrected, is.ECC.VolatileCorrected) &&
		bothRead(was.ECC.AggregateCorrected, is.ECC.AggregateCorrected) &&
		bothRead(was.ECC.SRAMThresholdExceeded, is.ECC.SRAMThresholdExceeded))
	m.want("inforom_valid", bothRead(was.InfoROMValid, is.InfoROMValid))
	m.want("recovery_action", bothRead(was.RecoveryAction, is.RecoveryAction))
	m.want("unrepairable_memory", bothRead(was.UnrepairableMemory, is.UnrepairableMemory))
	m.want("repairs", bothRead(was.Repairs, is.Repairs))
	m.want("fabric", bothRead(was.Fabric, is.Fabric))
	m.want("nvlinks", slices.EqualFunc(was.NVLinks, is.NVLinks, func(a, b record.NVLink) bool {
		return a.Index == b.Index && (!a.Active || !b.Active || sameKeys(a.Errors, b.Errors))
	}))
}

func (m *mismatches) adapter(was, is *record.Adapter) {
	m.part = was.Name
	m.steadyLink(was.PCI, is.PCI)
	m.want("board", staysText(was.Board, is.Board))
	m.want("ports", slices.EqualFunc(was.Ports, is.Ports, func(a, b record.Port) bool {
		// A port that is not in use is not graded.
		return a.Number == b.Number && (a.State != record.PortActive ||
			b.State != "" && bothRead(a.RateGbps, b.RateGbps) && sameKeys(a.Counters, b.Counters))
	}))
}

func (m *mismatches) drive(was, is *record.Disk) {
	m.part = was.Name
	m.steadyLink(was.PCI, is.PCI)
	m.want("name", was.Kind() == is.Kind() && was.Physical() == is.Physical())
	m.want("model", staysText(was.Model, is.Model))
	m.want("controller", (was.Controller == "") == (is.Controller == ""))
	// Either excuses a slow drive.
	m.want("in_use", !was.InUse || is.InUse)
	m.want("unreadable", !was.Unreadable || is.Unreadable)
}
