package accel

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

// Generic completes a vendor that has no fields of its own in the stored records, which is every one but
// NVIDIA and Ascend. Its Read calls Store, and processes ask for its devices in record.Devices.Others.
func Generic(v Vendor) Vendor {
	v.Label = bench.LabelAccelerator
	v.Driver = func(f *record.Fingerprint) record.Driver {
		return cmp.Or(f.Drivers[v.Kind], record.Driver{State: record.DriverAbsent})
	}
	v.Applies = func(f *record.Fingerprint) bool {
		return v.Driver(f).State != record.DriverAbsent || len(v.Parts(f)) > 0
	}
	v.Asked = func(asked record.Devices) bool { return len(asked.Others) > 0 }
	v.Uses = func(asked record.Devices, part collect.Part) bool { return slices.Contains(asked.Others, part.ID) }
	v.Parts = func(f *record.Fingerprint) []collect.Part {
		var parts []collect.Part
		for _, d := range f.Devices {
			if d.Kind != v.Kind {
				continue
			}
			parts = append(parts, collect.Part{
				Kind: v.Noun, Label: v.Label, ID: d.ID, Number: strconv.Itoa(len(parts)), SensorKey: d.ID,
				Model: d.Name, Serial: d.Serial, UUID: d.UUID, PCI: d.PCI, MemoryBytes: d.MemoryBytes,
				Firmware: []collect.Version{{Name: "firmware", Value: d.Firmware}}, Family: d.Name,
			})
		}
		return parts
	}
	return v
}

// Store puts a generic vendor's driver and devices in a fingerprint, in place of any that
// it had. Of a device's place on the PCI bus, the caller gives only the address.
func Store(f *record.Fingerprint, kind string, driver record.Driver, devices []record.Device) {
	if f.Drivers == nil {
		f.Drivers = map[string]record.Driver{}
	}
	f.Drivers[kind] = driver
	f.Devices = slices.DeleteFunc(f.Devices, func(d record.Device) bool { return d.Kind == kind })
	for _, device := range devices {
		device.Kind = kind
		for _, onBus := range f.Accelerators {
			if onBus.PCI.Address == device.PCI.Address {
				device.PCI = onBus.PCI
			}
		}
		f.Devices = append(f.Devices, device)
	}
	slices.SortStableFunc(f.Devices, func(a, b record.Device) int { return cmp.Compare(a.Kind, b.Kind) })
}

// AskedOf lists the IDs of a generic vendor's devices that a process asks for.
func AskedOf(kind string, asked record.Devices, f *record.Fingerprint) []string {
	var ids []string
	for _, device := range f.Devices {
		if device.Kind == kind && slices.Contains(asked.Others, device.ID) {
			ids = append(ids, device.ID)
		}
	}
	return ids
}
