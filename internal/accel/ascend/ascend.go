// Package ascend holds all that is particular to Huawei's Ascend NPUs.
package ascend

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Vendor gives Huawei's Ascend NPUs.
func Vendor() accel.Vendor {
	return accel.Vendor{
		Source: collect.Source{
			Name: "ascend", Capture: capture, Read: read, Since: 2, Applies: present, Parts: parts,
			Rules:       []rule.Rule{boardComplete, alikeNPUs, eachNPU(driverHealth, port, pcieLink, pcieErrors, heat)},
			LogPrefixes: []string{"[ascend]", "[devdrv]", "devdrv", "davinci"},
		},
		Title: "Ascend", Noun: "NPU", Kind: record.KindNPU, Label: bench.LabelNPU,
		Claims: claims,
		Driver: func(f *record.Fingerprint) record.Driver { return f.Ascend },
		Asked:  func(asked record.Devices) bool { return len(asked.NPUs) > 0 },

		Give: give, Variables: []string{visibleDevices}, Places: places, Foreign: foreignNPUs,
		Watch: watch, WatchedSince: 3, Outputs: captureStatus, Order: order,
		Uses: func(asked record.Devices, part collect.Part) bool {
			return slices.ContainsFunc(asked.NPUs, func(id int) bool { return strconv.Itoa(id) == part.ID })
		},
	}
}

// claims goes by the IDs in the Ascend driver's scripts: 310, 310P, 910, 910B, 910_93 and 950.
// The class is not enough, since the compression engine of a Kunpeng processor has it too.
func claims(e collect.BusEntry) bool {
	return e.Vendor == "19e5" && slices.Contains([]string{"d100", "d500", "d801", "d802", "d803", "d806"}, e.Device)
}

// present reports whether a fingerprint says anything that only the Ascend tools can have said.
func present(f *record.Fingerprint) bool {
	return len(f.NPUs) > 0 || f.Ascend.State != "" && f.Ascend.State != record.DriverAbsent
}

func order(expect *manifests.Expect) *accel.Order {
	want := expect.NPU
	if want == nil {
		return nil
	}
	return &accel.Order{
		Count: want.Count, Model: want.Model, Driver: want.Driver,
		Firmware: want.Firmware, FirmwareKey: "firmware", Memory: want.Memory, Rate: want.Rate,
	}
}

func parts(f *record.Fingerprint) []collect.Part {
	all := make([]collect.Part, len(f.NPUs))
	for i := range f.NPUs {
		npu := &f.NPUs[i]
		id, brand := strconv.Itoa(npu.ID), "Ascend"
		if strings.HasPrefix(npu.Name, brand) { // an A3 is an "Ascend910"
			brand = ""
		}
		all[i] = collect.Part{
			Kind: "NPU", Label: bench.LabelNPU, ID: id, Number: id, Brand: brand,
			Slot: npu.Slot, SensorKey: npu.SensorKey(),
			Model: npu.Name, Serial: npu.Serial, PCI: npu.PCI, MemoryBytes: npu.MemoryBytes, LinkGbps: npu.LinkGbps,
			Firmware: []collect.Version{{Name: "firmware", Value: npu.Firmware}},
			Family:   npu.Name, Card: "NPU " + strconv.Itoa(npu.Card),
			Details: func() collect.Details {
				cores, clock := text.Known("%d cores", npu.Cores), text.Known("%d MHz", npu.MaxClockMHz)
				return collect.Details{
					Summary: []string{npu.Health, text.Known("%g Gb/s", npu.LinkGbps)},
					State: []string{
						text.Named("health", npu.Health), cores, clock,
						text.Either(npu.LinkUp, "link up", "link down"),
					},
					Settings: map[string]string{
						"AI cores": cores, "rated clock": clock, "PCIe width": text.Known("x%d", npu.PCI.Link.Width),
					},
				}
			},
		}
	}
	return all
}
