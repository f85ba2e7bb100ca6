//go:build linux && cgo

package probe

import (
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// withCondition gives two GPUs every reading that only newer drivers have.
func withCondition() *record.Fingerprint {
	f := rig.H100()
	well, ill := &f.GPUs[0], &f.GPUs[1]
	well.MemoryBusBits, well.MultiGPUBoard, well.BoardID = new(5120), new(false), new(0x1a00)
	well.InfoROMValid, well.RecoveryAction, well.UnrepairableMemory = new(true), new(0), new(false)
	well.Repairs, well.Fabric.HealthMask = &record.Repairs{TPCPending: true}, new(uint32(0x1aa))
	well.PDI = "0x0a1b2c3d4e5f6071"
	ill.MultiGPUBoard, ill.InfoROMValid, ill.RecoveryAction = new(true), new(false), new(4)
	ill.UnrepairableMemory, ill.Repairs = new(true), &record.Repairs{ChannelPending: true}
	ill.NVLinks[3].Errors = map[string]uint64{"malformed": 1, "overrun": 2, "receive_remote": 3, "receive_general": 4}
	ill.NVLinks[3].BitErrorRates = map[string]float64{"effective": 3e-12, "symbol": 0}
	return f
}

func TestConditionIsRead(t *testing.T) {
	want := withCondition()
	p := host(t, want)
	p.Helper = stubbed(t, want, rig.Stub{})
	got := p.Fingerprint(t.Context())
	same(t, got.GPUs, want.GPUs)
	same(t, got.Unread, want.Unread)
}

func TestOlderDriverLeavesConditionUnknown(t *testing.T) {
	f := withCondition()
	p := host(t, f)
	p.Helper = stubbed(t, f, rig.Stub{Lack: []string{
		"nvmlDeviceGetMemoryBusWidth", "nvmlDeviceGetMultiGpuBoard", "nvmlDeviceGetBoardId",
		"nvmlDeviceValidateInforom", "nvmlDeviceGetUnrepairableMemoryFlag_v1", "nvmlDeviceGetRepairStatus",
		"nvmlDeviceGetGpuFabricInfoV", "nvmlDeviceGetFieldValues", "nvmlDeviceGetPdi",
	}})
	got := p.Fingerprint(t.Context())
	same(t, got.NVIDIA.State, record.DriverOK)
	same(t, got.Unread, f.Unread)
	for _, gpu := range got.GPUs {
		same(t, record.GPU{
			MemoryBusBits: gpu.MemoryBusBits, MultiGPUBoard: gpu.MultiGPUBoard, BoardID: gpu.BoardID,
			InfoROMValid: gpu.InfoROMValid, RecoveryAction: gpu.RecoveryAction, Repairs: gpu.Repairs,
			UnrepairableMemory: gpu.UnrepairableMemory, Fabric: gpu.Fabric, PDI: gpu.PDI,
		}, record.GPU{Fabric: &record.Fabric{State: "completed", Clique: new(0)}})
		same(t, gpu.NVLinks[3].BitErrorRates, nil)
	}
}
