// Package vendors lists the accelerator vendors, and gives one view of all their devices.
package vendors

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel"
	"github.com/gpu-acceptance/appliance/internal/accel/ascend"
	"github.com/gpu-acceptance/appliance/internal/accel/nvidia"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

// All lists the accelerator vendors. A new one needs a line here.
func All() []accel.Vendor {
	return []accel.Vendor{
		nvidia.Vendor(),
		ascend.Vendor(),
	}
}

// ByKey finds a vendor by its word in a suite.
func ByKey(key string) (accel.Vendor, bool) {
	for _, vendor := range All() {
		if vendor.Key() == key {
			return vendor, true
		}
	}
	return accel.Vendor{}, false
}

// Parts lists the accelerators that the drivers see.
func Parts(host *record.Fingerprint) []collect.Part {
	var parts []collect.Part
	for _, vendor := range All() {
		parts = append(parts, vendor.Parts(host)...)
	}
	return parts
}

// Named finds the accelerator that the labels of a finding or a figure name.
func Named(host *record.Fingerprint, labels record.Labels) (collect.Part, bool) {
	for _, part := range Parts(host) {
		if id, has := labels[part.Label]; has && id == part.ID {
			return part, true
		}
	}
	return collect.Part{}, false
}

// Asked reports whether a process has an accelerator.
func Asked(process record.Process) bool {
	return slices.ContainsFunc(All(), func(v accel.Vendor) bool { return v.Asked(process.Devices) })
}

// Peers lists the accelerators that send data straight over PCIe.
func Peers(host *record.Fingerprint) []record.PCIDevice {
	var devices []record.PCIDevice
	for _, vendor := range All() {
		if !vendor.PeerToPeer {
			continue
		}
		for _, part := range vendor.Parts(host) {
			devices = append(devices, part.PCI)
		}
	}
	return devices
}

// Unseen is an accelerator on the PCI bus that its driver does not list.
type Unseen struct {
	record.Accelerator
	Vendor accel.Vendor
}

// UnseenOf lists the accelerators that no driver sees.
func UnseenOf(host *record.Fingerprint) []Unseen {
	var unseen []Unseen
	for _, vendor := range All() {
		onBus := slices.DeleteFunc(slices.Clone(host.Accelerators), func(a record.Accelerator) bool {
			// An older release may have taken another device for an accelerator.
			entry := collect.BusEntry{Vendor: a.PCI.Vendor, Device: a.PCI.Device, Class: a.PCI.Class}
			known := entry.Vendor != "" && entry.Device != "" && entry.Class != ""
			return a.Kind != vendor.Kind || known && !vendor.Claims(entry)
		})
		parts, listed := vendor.Parts(host), map[string]bool{}
		for _, part := range parts {
			listed[part.PCI.Address] = true
		}
		// Some devices do not tell their address. Then only the count shows whether one is missing.
		if !vendor.ByAddress && listed[""] && len(parts) >= len(onBus) {
			continue
		}
		for _, device := range onBus {
			if !listed[device.PCI.Address] {
				unseen = append(unseen, Unseen{device, vendor})
			}
		}
	}
	return unseen
}

// Sampled reports whether a process has an accelerator whose sensors can be read.
func Sampled(process record.Process) bool {
	return slices.ContainsFunc(All(), func(v accel.Vendor) bool { return v.Watch != nil && v.Asked(process.Devices) })
}

// Watched gives a function that lists the accelerators of a process whose sensors are sampled at a revision of the rules.
func Watched(host *record.Fingerprint, rules int) func(record.Process) []collect.Part {
	all := slices.DeleteFunc(All(), func(v accel.Vendor) bool { return v.Watch == nil || v.WatchedSince > rules })
	parts := make([][]collect.Part, len(all))
	for i, vendor := range all {
		parts[i] = vendor.Parts(host)
	}
	return func(process record.Process) (used []collect.Part) {
		for i, vendor := range all {
			for _, part := range parts[i] {
				if vendor.Uses(process.Devices, part) {
					used = append(used, part)
				}
			}
		}
		return used
	}
}

// Tracks reports whether the host has accelerators whose counters are read during a session, at a revision of the rules.
func Tracks(host *record.Fingerprint, rules int) bool {
	return slices.ContainsFunc(All(), func(v accel.Vendor) bool {
		return v.Track != nil && v.TrackedSince <= rules && len(v.Parts(host)) > 0
	})
}

// EventLines gives the kernel lines that stand for the events among a session's readings.
func EventLines(host *record.Fingerprint, readings record.Readings) (lines []string) {
	for _, vendor := range All() {
		if vendor.EventLines != nil {
			lines = append(lines, vendor.EventLines(host, readings)...)
		}
	}
	return lines
}

// LostDrivers says why each driver that worked in one fingerprint does not work in a later one.
func LostDrivers(before, after *record.Fingerprint) []string {
	var reasons []string
	for _, vendor := range All() {
		if now := vendor.Driver(after); vendor.Driver(before).State == record.DriverOK && now.State != record.DriverOK {
			reasons = append(reasons, now.Why)
		}
	}
	return reasons
}
