// Package nvidia holds all that is particular to NVIDIA's GPUs. The calls into NVML are in package nvmlchild.
package nvidia

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

const pciVendor = "10de"

// Vendor gives NVIDIA's GPUs.
func Vendor() accel.Vendor {
	return accel.Vendor{
		Source: collect.Source{
			Name: "nvidia", Capture: capture, Parts: parts, Wear: wear, Rules: rules(), Tables: tables,
			KnownLines: knownLines, LogPrefixes: logPrefixes,
		},
		Title: "NVIDIA", Noun: "GPU", Kind: record.KindGPU, Label: bench.LabelGPU, ByAddress: true,
		Claims: func(e collect.BusEntry) bool { return e.Vendor == pciVendor && (e.Is("0300") || e.Is("0302")) },
		Driver: func(f *record.Fingerprint) record.Driver { return f.NVIDIA },
		Asked:  func(asked record.Devices) bool { return len(asked.GPUs) > 0 },
		Uses: func(asked record.Devices, part collect.Part) bool {
			return slices.ContainsFunc(asked.GPUs, func(gpu record.GPURef) bool { return gpu.UUID == part.UUID })
		},

		Give: give, Methods: toolkitMethods, Prepare: loadUVM,
		Variables: []string{
			"NVIDIA_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "NVIDIA_DISABLE_REQUIRE",
		},
		Places: places, Foreign: foreignGPUs,

		Watch: watch, Track: track, TrackedSince: 3, EventLines: eventLines,
		Outputs: outputs, Obstacles: obstacles, Order: order, Display: display, PeerToPeer: true,
	}
}

func order(expect *manifests.Expect) *accel.Order {
	want := expect.GPU
	if want == nil {
		return nil
	}
	return &accel.Order{
		Count: want.Count, Model: want.Model, Driver: want.Driver, Firmware: want.VBIOS, FirmwareKey: "vbios",
	}
}

// display tells a GPU that may only drive a screen from one that is there to compute.
func display(gpu record.PCIDevice, system record.System) bool {
	// These data centre GPUs can present themselves as display adapters: T4, A40, A10, L40, L40S, L4.
	if slices.Contains([]string{"1eb8", "2235", "2236", "26b5", "26b9", "27b8"}, gpu.Device) {
		return false
	}
	// The other data centre GPUs are "3D controllers", but so is the second GPU of many notebooks.
	return gpu.Class == "030000" || system.Portable()
}

// parts numbers the GPUs in PCI order, as nvidia-smi does.
func parts(f *record.Fingerprint) []collect.Part {
	return slices.Clone(record.Derive(f, "GPUs", listParts))
}

func listParts(f *record.Fingerprint) []collect.Part {
	all := make([]collect.Part, len(f.GPUs))
	for i := range f.GPUs {
		gpu := &f.GPUs[i]
		all[i] = collect.Part{
			Kind: "GPU", Label: bench.LabelGPU, ID: gpu.PCI.Address, Number: strconv.Itoa(i), SensorKey: gpu.UUID,
			Model: gpu.Name, Serial: gpu.Serial, UUID: gpu.UUID, PCI: gpu.PCI, MemoryBytes: gpu.MemoryBytes,
			Firmware: []collect.Version{
				{Name: "VBIOS", Value: gpu.VBIOS},
				{Name: "InfoROM", Value: gpu.InfoROM},
				{Name: "GSP firmware", Value: gpu.GSPFirmware},
			},
			Family: gpu.PCI.Device, Card: cardOf(f, i),
			Details: func() collect.Details { return details(gpu) },
		}
	}
	return all
}

func details(gpu *record.GPU) collect.Details {
	power := text.Known("%g W", gpu.PowerLimitWatts)
	d := collect.Details{
		Summary: []string{power},
		State:   []string{power, text.Either(gpu.ECC.Enabled, "ECC on", "ECC off")},
		Settings: map[string]string{
			"part number": gpu.PartNumber, "power limit": power,
			"ECC": text.Known("%t", gpu.ECC.Enabled), "MIG": text.Known("%t", gpu.MIG),
			"PCIe width": text.Known("x%d", gpu.PCI.Link.Width), "active NVLinks": strconv.Itoa(gpu.ActiveNVLinks()),
		},
	}
	if errors := gpu.ECC.AggregateUncorrected; errors != nil {
		d.State = append(d.State, text.Count(int(*errors), "uncorrected error"))
	}
	if rows := gpu.Remaps; rows != nil {
		d.State = append(d.State, text.Count(rows.Correctable+rows.Uncorrectable, "remapped row"),
			text.Either(&rows.Pending, "remap pending", ""), text.Either(&rows.Failed, "remap failed", ""))
	}
	if links := len(gpu.NVLinks); links > 0 {
		d.Summary = append(d.Summary, fmt.Sprintf("NVLink %d/%d", gpu.ActiveNVLinks(), links))
		d.State = append(d.State, fmt.Sprintf("%d of %d NVLinks up", gpu.ActiveNVLinks(), links))
	}
	if gpu.Fabric != nil {
		d.State = append(d.State, "fabric "+fabricState(*gpu))
	}
	d.State = append(d.State, text.Either(gpu.MIG, "MIG on", ""))
	if gpu.PDI != "" {
		d.State = append(d.State, "PDI "+gpu.PDI)
	}
	return d
}
