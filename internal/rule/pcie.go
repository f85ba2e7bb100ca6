package rule

import (
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// The fixes for a bad PCIe link and a bad network link.
const (
	FixRiser = "Reseat it, or replace the riser."
	FixCable = "Clean and reseat its cable at both ends, then replace the cable or the transceiver."
)

// SomeReplays is the count of PCIe retries that earns a warning. A healthy link retries now and then,
// above all when it changes speed.
const SomeReplays = 8

// ReplaysAMinute is one error in 10¹² bits on Gen5 x16, which is DCGM's limit.
const ReplaysAMinute = 31

// Link is a PCIe link's generation and width. Zero is unknown.
type Link struct{ Generation, Width int }

// Gbps is the signalling rate: 256 for Gen4 x16.
func (l Link) Gbps() int { return min(l.Width, 32) << min(max(l.Generation, 0), 8) }

// Virtual is true in a guest, where the PCI bus is made up by the hypervisor.
func Virtual(host *record.Fingerprint) bool {
	system := host.System.Vendor + " " + host.System.Product
	names := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(system, word) })
	}
	// A hypervisor that passes GPUs through is often told to hide the processor's flag.
	if names("QEMU", "KVM", "VMware", "Xen", "Virtual", "OpenStack", "Cloud Hypervisor") {
		return true
	}
	if host.OS.Virtual != nil {
		return *host.OS.Virtual
	}
	// A cloud may give its bare-metal hosts the same name, so this counts only where there is no flag, as on arm64.
	if names("Amazon EC2", "Google Compute Engine", "Alibaba Cloud", "Tencent Cloud") && !names(".metal") {
		return true
	}
	// A real card has a bridge above it.
	return slices.ContainsFunc(host.GPUs, func(gpu record.GPU) bool { return len(gpu.PCI.Path) == 1 })
}

// LinkOf gives the present state of a link.
func LinkOf(l record.PCIeLink) Link { return Link{Value(l.Generation), Value(l.Width)} }

// MostOf gives the most that the device of a link can do.
func MostOf(l record.PCIeLink) Link { return Link{Value(l.MaxGeneration), Value(l.MaxWidth)} }

// Below reports whether the link is slower or narrower than the other.
func (l Link) Below(other Link) bool { return l.Generation < other.Generation || l.Width < other.Width }

// Reach is the most that both ends of a device's link can do. It is the device's own where the slot is unknown.
func (c *Check) Reach(device record.PCIDevice, own Link) (most Link, slotKnown bool) {
	slot := MostOf(Value(device.Slot))
	if slot.Gbps() == 0 || slot.Generation == 0 || Virtual(c.Host) {
		return own, false
	}
	return Link{min(own.Generation, slot.Generation), min(own.Width, slot.Width)}, true
}

// RanAt says how a link fell short.
func RanAt(ran, most Link) *record.Phrase {
	switch {
	case ran.Generation >= most.Generation:
		return record.Say("its PCIe link ran at x%d of x%d", ran.Width, most.Width)
	case ran.Width >= most.Width:
		return record.Say("its PCIe link ran at Gen%d of Gen%d", ran.Generation, most.Generation)
	}
	return record.Say("its PCIe link ran at Gen%d x%d of Gen%d x%d",
		ran.Generation, ran.Width, most.Generation, most.Width)
}

// AERTable gives the levels for the kernel's counts of PCIe errors.
func AERTable() Table {
	one := From(1)
	return Table{Title: "PCIe links of GPUs, NPUs, adapters and drives", Rows: []Row{{
		Names: []string{"aer.fatal"}, What: record.Say("fatal PCIe errors"), Code: "pcie-errors", Fix: FixRiser,
		Rise: AnyUncorrectable(), Highest: Levels{Fail: one}, Source: "not calibrated; each resets the link",
	}, {
		// Probing the bus at boot can leave a few.
		Names: []string{"aer.non_fatal"}, What: record.Say("uncorrectable PCIe errors"),
		Code: "pcie-errors", Fix: FixRiser,
		Rise: AnyUncorrectable(), Highest: Levels{Warn: one, Fail: From(1000)}, Source: NotCalibrated,
	}, {
		Names: []string{"aer.correctable"}, What: record.Say("corrected PCIe errors"),
		Code: "pcie-errors", Fix: FixRiser,
		Rise:    Levels{Warn: From(SomeReplays), Fail: Level{From: 1000, AMinute: ReplaysAMinute}, PowerSaving: true},
		Highest: Levels{Warn: From(10_000), Fail: Flood(), PowerSaving: true},
		Source:  "31 a minute is DCGM's rate for replays; the rest is not calibrated",
	}}}
}

// AER grades the kernel's counts of PCIe errors.
// Many hosts leave those to the firmware, so a missing count is not reported as unread.
func (c *Check) AER(part record.Labels, find func(*record.Fingerprint) *record.AER) {
	c.aer(AERTable(), part, find)
}

// HotPlugAER is AER for a bay. Pulling an earlier part out of it gives errors, so a few from before the run only warn.
func (c *Check) HotPlugAER(part record.Labels, find func(*record.Fingerprint) *record.AER) {
	table := AERTable()
	fatal, nonFatal := &table.Rows[0], table.Rows[1]
	fatal.Highest = nonFatal.Highest
	c.aer(table, part, find)
}

func (c *Check) aer(table Table, part record.Labels, find func(*record.Fingerprint) *record.AER) {
	c.Report(part, KernelCounters(c, table, find, func(a *record.AER) Counts {
		return Counts{"aer.fatal": a.Fatal, "aer.non_fatal": a.NonFatal, "aer.correctable": a.Correctable}
	}))
}
