//go:build linux && cgo

package nvmlchild

import (
	"fmt"

	"github.com/gpu-acceptance/appliance/internal/collect"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// newest picks the first of a function's versions that the driver has, as go-nvml does when it calls it.
func (r *reader) newest(symbol string) string {
	for _, suffix := range []string{"_v3", "_v2"} {
		if r.has(symbol + suffix) {
			return symbol + suffix
		}
	}
	return symbol
}

func (r *reader) identity() *record.GPU {
	gpu := &record.GPU{UUID: r.uuid}
	if r.fault != nil {
		return gpu
	}
	if info := ask(r, r.newest("nvmlDeviceGetPciInfo"), r.device.GetPciInfo); info != nil {
		gpu.PCI = record.PCIDevice{
			Address: busAddress(info),
			Vendor:  fmt.Sprintf("%04x", info.PciDeviceId&0xffff), Device: fmt.Sprintf("%04x", info.PciDeviceId>>16),
		}
	}
	return gpu
}

// describe fills in all but the identity.
func (r *reader) describe(gpu *record.GPU) {
	if r.fault != nil {
		return
	}
	d := r.device
	gpu.Minor = ask(r, "nvmlDeviceGetMinorNumber", d.GetMinorNumber)
	gpu.Name = r.text("nvmlDeviceGetName", d.GetName)
	gpu.Serial = r.text("nvmlDeviceGetSerial", d.GetSerial)
	gpu.PartNumber = r.text("nvmlDeviceGetBoardPartNumber", d.GetBoardPartNumber)
	if pdi := ask(r, "nvmlDeviceGetPdi", d.GetPdi); pdi != nil && pdi.Value != 0 {
		gpu.PDI = fmt.Sprintf("0x%016x", pdi.Value)
	}
	gpu.ModuleID = ask(r, "nvmlDeviceGetModuleId", d.GetModuleId)
	gpu.VBIOS = r.text("nvmlDeviceGetVbiosVersion", d.GetVbiosVersion)
	gpu.InfoROM = r.text("nvmlDeviceGetInforomImageVersion", d.GetInforomImageVersion)
	gpu.GSPFirmware = r.text("nvmlDeviceGetGspFirmwareVersion", d.GetGspFirmwareVersion)
	gpu.ComputeCapability = r.text("nvmlDeviceGetCudaComputeCapability", func() (string, nvml.Return) {
		major, minor, ret := d.GetCudaComputeCapability()
		return fmt.Sprintf("%d.%d", major, minor), ret
	})
	// The older call counts the driver's own reserve as used.
	if memory := ask(r, "nvmlDeviceGetMemoryInfo_v2", d.GetMemoryInfo_v2); memory != nil {
		gpu.MemoryBytes, gpu.MemoryUsedBytes = &memory.Total, &memory.Used
	} else if memory := ask(r, "nvmlDeviceGetMemoryInfo", d.GetMemoryInfo); memory != nil {
		gpu.MemoryBytes, gpu.MemoryUsedBytes = &memory.Total, &memory.Used
	}
	gpu.MaxSMClockMHz = derive(askOf(r, "nvmlDeviceGetMaxClockInfo", d.GetMaxClockInfo, nvml.CLOCK_SM), asInt)
	gpu.MaxMemoryClockMHz = derive(askOf(r, "nvmlDeviceGetMaxClockInfo", d.GetMaxClockInfo, nvml.CLOCK_MEM), asInt)
	if bits := ask(r, "nvmlDeviceGetMemoryBusWidth", d.GetMemoryBusWidth); bits != nil {
		gpu.MemoryBusBits = collect.Positive(int(*bits))
	}
	gpu.MultiGPUBoard = derive(ask(r, "nvmlDeviceGetMultiGpuBoard", d.GetMultiGpuBoard),
		func(flag int) bool { return flag != 0 })
	gpu.BoardID = derive(ask(r, "nvmlDeviceGetBoardId", d.GetBoardId), asInt)

	gpu.PowerLimitWatts = derive(ask(r, "nvmlDeviceGetEnforcedPowerLimit", d.GetEnforcedPowerLimit), watts)
	gpu.DefaultPowerLimitWatts = derive(ask(r, "nvmlDeviceGetPowerManagementDefaultLimit",
		d.GetPowerManagementDefaultLimit), watts)
	gpu.MIG = ask(r, "nvmlDeviceGetMigMode", func() (bool, nvml.Return) {
		current, _, ret := d.GetMigMode()
		return current == nvml.DEVICE_MIG_ENABLE, ret
	})
	gpu.Persistence = derive(ask(r, "nvmlDeviceGetPersistenceMode", d.GetPersistenceMode), enabled)
	gpu.Processes = derive(ask(r, r.newest("nvmlDeviceGetComputeRunningProcesses"), d.GetComputeRunningProcesses),
		func(all []nvml.ProcessInfo) int { return len(all) })

	link := &gpu.PCI.Link
	link.Generation, link.Width = r.link()
	// Not GetMaxPcieLinkGeneration, which a slow slot lowers, and so would hide.
	link.MaxGeneration = ask(r, "nvmlDeviceGetGpuMaxPcieLinkGeneration", d.GetGpuMaxPcieLinkGeneration)
	link.MaxWidth = collect.LinkWidth(ask(r, "nvmlDeviceGetMaxPcieLinkWidth", d.GetMaxPcieLinkWidth))

	r.errorCounters(gpu)
	gpu.Totals = r.totals()
	gpu.Fabric = r.fabric()
	r.condition(gpu)
}

func (r *reader) errorCounters(gpu *record.GPU) {
	d := r.device
	gpu.PCIeReplays = derive(ask(r, "nvmlDeviceGetPcieReplayCounter", d.GetPcieReplayCounter),
		func(n int) uint64 { return uint64(n) })
	gpu.ECC = r.ecc()
	gpu.Remaps = ask(r, "nvmlDeviceGetRemappedRows", func() (m record.Remaps, ret nvml.Return) {
		m.Correctable, m.Uncorrectable, m.Pending, m.Failed, ret = d.GetRemappedRows()
		return m, ret
	})
	gpu.NVLinks = r.nvlinks()
}

// condition reads what the driver itself has concluded about the GPU.
func (r *reader) condition(gpu *record.GPU) {
	d := r.device
	const recovery = nvml.FI_DEV_GET_GPU_RECOVERY_ACTION
	if action, known := r.fields(0, recovery)[recovery]; known {
		gpu.RecoveryAction = new(int(action))
	}
	gpu.UnrepairableMemory = derive(ask(r, "nvmlDeviceGetUnrepairableMemoryFlag_v1", d.GetUnrepairableMemoryFlag_v1),
		func(s nvml.UnrepairableMemoryStatus_v1) bool { return s.BUnrepairableMemory != 0 })
	gpu.Repairs = derive(ask(r, "nvmlDeviceGetRepairStatus", d.GetRepairStatus),
		func(s nvml.RepairStatus) record.Repairs {
			return record.Repairs{ChannelPending: s.BChannelRepairPending != 0, TPCPending: s.BTpcRepairPending != 0}
		})
	gpu.InfoROMValid = ask(r, "nvmlDeviceValidateInforom", func() (bool, nvml.Return) {
		ret := d.ValidateInforom()
		if ret == nvml.ERROR_CORRUPTED_INFOROM {
			return false, nvml.SUCCESS
		}
		return true, ret
	})
}

func (r *reader) ecc() record.ECC {
	count := func(kind nvml.MemoryErrorType, span nvml.EccCounterType) *uint64 {
		return ask(r, "nvmlDeviceGetTotalEccErrors",
			func() (uint64, nvml.Return) { return r.device.GetTotalEccErrors(kind, span) })
	}
	return record.ECC{
		Enabled: ask(r, "nvmlDeviceGetEccMode", func() (bool, nvml.Return) {
			current, _, ret := r.device.GetEccMode()
			return enabled(current), ret
		}),
		VolatileCorrected:    count(nvml.MEMORY_ERROR_TYPE_CORRECTED, nvml.VOLATILE_ECC),
		VolatileUncorrected:  count(nvml.MEMORY_ERROR_TYPE_UNCORRECTED, nvml.VOLATILE_ECC),
		AggregateCorrected:   count(nvml.MEMORY_ERROR_TYPE_CORRECTED, nvml.AGGREGATE_ECC),
		AggregateUncorrected: count(nvml.MEMORY_ERROR_TYPE_UNCORRECTED, nvml.AGGREGATE_ECC),
		SRAMThresholdExceeded: derive(ask(r, "nvmlDeviceGetSramEccErrorStatus", r.device.GetSramEccErrorStatus),
			func(s nvml.EccSramErrorStatus) bool { return s.BThresholdExceeded != 0 }),
	}
}
