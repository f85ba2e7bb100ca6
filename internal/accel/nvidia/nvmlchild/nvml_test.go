//go:build linux && cgo

package nvmlchild

import (
	"encoding/binary"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/dgxb200"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/dgxh100"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock/server"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// mocked gives a DGX's first GPU, with "not supported" for every call that the mock leaves out.
func mocked(dgx *server.Server) *server.Device {
	device := dgx.Devices[0].(*server.Device)
	calls := reflect.ValueOf(&device.Device).Elem()
	for _, call := range calls.Fields() {
		if call.Kind() != reflect.Func || !call.IsNil() {
			continue
		}
		call.Set(reflect.MakeFunc(call.Type(), func([]reflect.Value) (results []reflect.Value) {
			for result := range call.Type().Outs() {
				value := reflect.New(result).Elem()
				if result == reflect.TypeFor[nvml.Return]() {
					value.SetInt(int64(nvml.ERROR_NOT_SUPPORTED))
				}
				results = append(results, value)
			}
			return results
		}))
	}
	dgx.LookupSymbolFunc = func(symbol string) error {
		if symbol == "nvmlDeviceGetGpuFabricInfoV" { // which cannot be mocked
			return errors.New("no such symbol")
		}
		return nil
	}
	return device
}

func readFirst(dgx *server.Server) *record.GPU {
	r := open(dgx, 0)
	gpu := r.identity()
	r.describe(gpu)
	return gpu
}

func gives[T any](value T) func() (T, nvml.Return) {
	return func() (T, nvml.Return) { return value, nvml.SUCCESS }
}

func TestUnsupportedIsUnknown(t *testing.T) {
	dgx := dgxh100.New()
	d := mocked(dgx)
	d.GetPciInfoFunc = func() (nvml.PciInfo, nvml.Return) { return nvml.PciInfo{}, nvml.ERROR_NOT_SUPPORTED }
	same(t, readFirst(dgx), &record.GPU{
		UUID: d.UUID, Minor: new(0), Name: d.Config.Name, ComputeCapability: "9.0", MIG: new(false),
		MemoryBytes: new(uint64(80 << 30)), MemoryUsedBytes: new(uint64),
	})
	r := open(dgx, 0)
	same(t, r.sample(), record.Sample{GPU: d.UUID})
	same(t, r.unread, nil)
}

func TestEachFieldComesFromItsOwnCall(t *testing.T) {
	dgx := dgxh100.New()
	d := mocked(dgx)
	pci := nvml.PciInfo{PciDeviceId: 0x233010de}
	for i, c := range "00000009:CB:00.0" {
		reflect.ValueOf(&pci.BusId[i]).Elem().Set(reflect.ValueOf(c).Convert(reflect.TypeOf(pci.BusId[i])))
	}
	d.Minor, d.MigMode = 5, nvml.DEVICE_MIG_ENABLE
	d.GetPciInfoFunc = gives(pci)
	d.GetSerialFunc, d.GetBoardPartNumberFunc, d.GetModuleIdFunc = gives("serial"), gives("part"), gives(3)
	d.GetVbiosVersionFunc, d.GetInforomImageVersionFunc, d.GetGspFirmwareVersionFunc = gives("vbios"),
		gives("inforom"), gives("gsp")
	d.GetMemoryInfo_v2Func = gives(nvml.Memory_v2{Total: 1000, Reserved: 30, Used: 20})
	d.GetMaxClockInfoFunc = func(c nvml.ClockType) (uint32, nvml.Return) {
		return map[nvml.ClockType]uint32{nvml.CLOCK_SM: 1980, nvml.CLOCK_MEM: 2619}[c], nvml.SUCCESS
	}
	d.GetEnforcedPowerLimitFunc, d.GetPowerManagementDefaultLimitFunc = gives[uint32](500250), gives[uint32](700000)
	d.GetPersistenceModeFunc, d.GetComputeRunningProcessesFunc = gives(nvml.FEATURE_ENABLED),
		gives(make([]nvml.ProcessInfo, 2))
	d.GetCurrPcieLinkGenerationFunc, d.GetMaxPcieLinkGenerationFunc, d.GetGpuMaxPcieLinkGenerationFunc = gives(3),
		gives(4), gives(5)
	d.GetCurrPcieLinkWidthFunc, d.GetMaxPcieLinkWidthFunc, d.GetPcieReplayCounterFunc = gives(8), gives(16), gives(41)
	d.GetEccModeFunc = func() (nvml.EnableState, nvml.EnableState, nvml.Return) {
		return nvml.FEATURE_DISABLED, nvml.FEATURE_ENABLED, nvml.SUCCESS // on after the next reboot only
	}
	d.GetTotalEccErrorsFunc = func(kind nvml.MemoryErrorType, span nvml.EccCounterType) (uint64, nvml.Return) {
		return 100 + 10*uint64(span) + uint64(kind), nvml.SUCCESS
	}
	d.GetSramEccErrorStatusFunc = gives(nvml.EccSramErrorStatus{BThresholdExceeded: 1})
	d.GetRemappedRowsFunc = func() (int, int, bool, bool, nvml.Return) { return 6, 7, true, false, nvml.SUCCESS }
	d.GetGpuFabricInfoFunc = gives(nvml.GpuFabricInfo{State: nvml.GPU_FABRIC_STATE_NOT_STARTED, CliqueId: 9})
	d.GetNvLinkStateFunc = oneLink
	d.GetNvLinkErrorCounterFunc = func(_ int, c nvml.NvLinkErrorCounter) (uint64,
		nvml.Return) {
		return 50 + uint64(c), nvml.SUCCESS
	}

	same(t, readFirst(dgx), &record.GPU{
		UUID: d.UUID, Minor: new(5), Name: d.Config.Name, Serial: "serial", PartNumber: "part", ModuleID: new(3),
		PCI: record.PCIDevice{
			Address: "0009:cb:00.0", Vendor: "10de", Device: "2330",
			Link: record.PCIeLink{Generation: new(3), Width: new(8), MaxGeneration: new(5), MaxWidth: new(16)},
		},
		VBIOS: "vbios", InfoROM: "inforom", GSPFirmware: "gsp", ComputeCapability: "9.0",
		MemoryBytes: new(uint64(1000)), MemoryUsedBytes: new(uint64(20)),
		MaxSMClockMHz: new(1980), MaxMemoryClockMHz: new(2619),
		PowerLimitWatts: new(500.25), DefaultPowerLimitWatts: new(700.0),
		MIG: new(true), Persistence: new(true), Processes: new(2),
		ECC: record.ECC{
			Enabled: new(false), VolatileCorrected: new(uint64(100)), VolatileUncorrected: new(uint64(101)),
			AggregateCorrected: new(uint64(110)), AggregateUncorrected: new(uint64(111)),
			SRAMThresholdExceeded: new(true),
		},
		Remaps: &record.Remaps{Correctable: 6, Uncorrectable: 7, Pending: true}, PCIeReplays: new(uint64(41)),
		NVLinks: []record.NVLink{{Index: 2, Active: true,
			Errors: map[string]uint64{"replay": 50, "recovery": 51, "crc": 52}}},
		Fabric: &record.Fabric{State: "not-started"},
	})
}

func oneLink(link int) (nvml.EnableState, nvml.Return) {
	if link != 2 {
		return 0, nvml.ERROR_INVALID_ARGUMENT
	}
	return nvml.FEATURE_ENABLED, nvml.SUCCESS
}

func TestBlackwellLinkCounters(t *testing.T) {
	dgx := dgxb200.New()
	d := mocked(dgx)
	d.GetNvLinkStateFunc = oneLink
	d.GetFieldValuesFunc = func(values []nvml.FieldValue) nvml.Return {
		for i := range values {
			if v := &values[i]; v.FieldId > 200 && v.ScopeId == 2 {
				v.NvmlReturn, v.ValueType = uint32(nvml.SUCCESS), uint32(nvml.VALUE_TYPE_UNSIGNED_INT)
				binary.NativeEndian.PutUint32(v.Value[:], v.FieldId)
				v.Value[7] = 0xff // the rest of the union is not part of the value
			}
		}
		return nvml.SUCCESS
	}
	same(t, readFirst(dgx).NVLinks[0].Errors, map[string]uint64{
		"receive": 208, "integrity": 211, "recovery_failed": 214, "recovery": 215, "effective": 219, "symbol": 221,
		"malformed": 206, "overrun": 207, "receive_remote": 209, "receive_general": 210,
	})
}

func TestVisibleSkipsOnlyDeniedGPUs(t *testing.T) {
	dgx := dgxh100.New()
	answer := nvml.ERROR_NO_PERMISSION
	dgx.DeviceGetHandleByIndexFunc = func(index int) (nvml.Device, nvml.Return) {
		if index > 1 {
			return nil, answer
		}
		return dgx.Devices[index], nvml.SUCCESS
	}
	got, err := visible(dgx)
	must(t, err)
	want := []string{dgx.Devices[0].(*server.Device).UUID, dgx.Devices[1].(*server.Device).UUID}
	slices.Sort(want)
	same(t, got, want)

	answer = nvml.ERROR_GPU_IS_LOST
	_, err = visible(dgx)
	wantError(t, err, "index 2: the GPU has fallen off")
	same(t, len(dgx.ShutdownCalls()), 2)
}

func TestServeRefusesBadInput(t *testing.T) {
	for _, args := range [][]string{nil, {"list"}, {"inventory", "-1"}, {"watch", "1"}} {
		wantError(t, Serve(args, nil, io.Discard), "must be `inventory [INDEX]`, `watch` or `track`")
	}
	wantError(t, serve(dgxh100.NewWithGPUs(), []string{"watch"}, strings.NewReader("soon\n"), io.Discard),
		`"soon" is not the number`)
}

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("the error is %v, want one that says %q", err, part)
	}
}
