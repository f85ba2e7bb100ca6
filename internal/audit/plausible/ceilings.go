package plausible

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/manifests"
)

func (a *attempt) Under(device, what string, rate float64, c bench.Ceiling) {
	if c.Value > 0 && rate > c.Value*bench.Slack {
		a.Breach(ImpossibleRate, device, "%s is %.5g %s, above the %.5g of %s", what, rate, c.Unit, c.Value, c.Of)
	} else if c.Value > 0 && c == a.bus {
		a.fills(a.busOf, rate/c.Value)
	}
}

// Table implements bench.Ceilings.
func (a *attempt) Table() manifests.Hardware { return a.hardware }

// row gives the auditor's row for a GPU, or nil.
func (a *attempt) row(address string) *manifests.GPU {
	row := a.hardware.GPUAt(a.host, address)
	if gpu := a.host.GPU(address); row == nil && gpu != nil {
		a.Unchecked("the hardware table has no row for %s (%s:%s), so its rates have no ceiling",
			gpu.Name, gpu.PCI.Vendor, gpu.PCI.Device)
	}
	return row
}

func (a *attempt) lacks(row *manifests.GPU, what string) bench.Ceiling {
	if row != nil {
		a.Unchecked("the hardware table gives no %s for the %s, so that has no ceiling", what, row.Model)
	}
	return bench.Ceiling{}
}

// TopClock is the highest SM clock in MHz, or 0. The vendor could edit the fingerprint, so the table caps it.
func (a *attempt) TopClock(address string) float64 {
	rated, top := 0.0, 0.0
	if gpu := a.host.GPU(address); gpu != nil && gpu.MaxSMClockMHz != nil {
		top = float64(*gpu.MaxSMClockMHz)
	}
	row := a.row(address)
	if row == nil {
		// It may be a card that is overclocked.
		return 1.5 * top
	}
	for _, rate := range row.Rates {
		rated = max(rated, rate.MHz)
	}
	switch {
	case rated == 0:
		return top
	case row.BoostsPastRated:
		return 1.5 * rated
	case top <= 0:
		return 1.15 * rated
	}
	return min(top, 1.15*rated)
}

// Compute checks a rate against the GPU's arithmetic at the recorded clock, or at its highest if there is none.
func (a *attempt) Compute(gpu string, claim bench.ComputeClaim) {
	row, kind := a.row(gpu), claim.Type
	mhz, margin := claim.MHz, claim.Slack
	if top := a.TopClock(gpu); mhz <= 0 || mhz > top {
		mhz = top
	}
	_, halved := row.Theoretical(manifests.FP16Accumulate)
	if halved && claim.Accumulator == "fp16" {
		kind = manifests.FP16Accumulate
	}
	most, known := row.TheoreticalAt(kind, mhz)
	if !known {
		a.lacks(row, kind+" rate")
		return
	}
	// Datasheets give a reduced FP64 rate to one digit only, and GeForce FP8 is twice as fast with FP16 accumulation.
	if kind == "fp64" && row.Rates[kind].PerClock < 16 || kind == "fp8" && halved {
		margin *= 2
	}
	if claim.Rate > most*margin {
		a.Breach(ImpossibleRate, bench.GPUName(gpu), "%s %s is %.5g %s, above the %.5g of the %s at %.0f MHz",
			claim.Type, claim.What, claim.Rate, bench.RateUnit(kind), most, row.Model, mhz)
	}
}

// Memory bounds a kernel that moves so many bytes in each pass.
func (a *attempt) Memory(address string, bytes float64) bench.Ceiling {
	row := a.row(address)
	if row == nil || row.MemoryGBps == nil {
		return a.lacks(row, "memory rate")
	}
	c := bench.Ceiling{Value: *row.MemoryGBps, Unit: manifests.GBps, Of: "the " + row.Model + "'s memory"}
	if row.BoostsPastRated {
		c = c.Times(1.25, ", overclocked")
	}
	// The cache may keep a part of each pass, which counts where the arrays are small.
	const largestCache = 128 << 20
	return c.Times(1/(1-largestCache/max(bytes, 2*largestCache)), " and cache")
}

// PCIe bounds one direction of a GPU's link. An idle link slows down, so only a busy GPU's samples lower the bound.
func (a *attempt) PCIe(address string) bench.Ceiling {
	row := a.row(address)
	if row == nil || row.PCIeGeneration == nil || row.PCIeWidth == nil {
		return a.lacks(row, "PCIe link")
	}
	generation, width := *row.PCIeGeneration, *row.PCIeWidth
	var seenGeneration, seenWidth, busy int
	for _, b := range a.samples(a.host.GPU(address).UUID) {
		if b.PCIeGeneration != nil && b.PCIeWidth != nil {
			seenGeneration, seenWidth = max(seenGeneration,
				int(b.PCIeGeneration.Max)), max(seenWidth, int(b.PCIeWidth.Max))
			if loaded(b) {
				busy += b.Samples
			}
		}
	}
	if busy >= leastSamples && seenGeneration > 0 && seenWidth > 0 {
		generation, width = min(generation, seenGeneration), min(width, seenWidth)
	}
	i := slices.IndexFunc(a.hardware.PCIe, func(bus manifests.PCIe) bool { return bus.Generation == generation })
	if i < 0 {
		return a.lacks(row, fmt.Sprintf("rate of PCIe %d", generation))
	}
	a.busOf, a.bus = address, bench.Ceiling{
		Value: a.hardware.PCIe[i].LaneGbps * float64(width) / 8,
		Unit:  manifests.GBps, Of: fmt.Sprintf("PCIe %d x%d", generation, width),
	}
	return a.bus
}

// Peer bounds all that a GPU sends to other GPUs.
func (a *attempt) Peer(address string) bench.Ceiling {
	row := a.row(address)
	switch {
	case row == nil || row.NVLink == nil || row.NVLink.Links == nil:
		return a.lacks(row, "NVLink rate")
	case *row.NVLink.Links == 0:
		return a.PCIe(address)
	case row.NVLink.GBps == nil:
		return a.lacks(row, "NVLink rate")
	}
	links, active := *row.NVLink.Links, 0
	for _, host := range a.Hosts {
		if gpu := host.GPU(address); gpu != nil && len(gpu.NVLinks) == links {
			active = max(active, gpu.ActiveNVLinks())
		}
	}
	// If no link shows as up, the links may be asleep, or their state may be unreadable.
	if active == 0 {
		active = links
	}
	bus := a.PCIe(address)
	wire := *row.NVLink.GBps / 2 * float64(active) / float64(links)
	return bench.Ceiling{Value: wire + bus.Value, Unit: manifests.GBps, Of: fmt.Sprintf("%d NVLinks and PCIe", active)}
}

// Port bounds one direction of an RDMA port's wire.
func (a *attempt) Port(name string) bench.Ceiling {
	adapterName, portNumber, _ := strings.Cut(name, ":")
	rate := 0.0
	for _, host := range a.Hosts {
		for _, adapter := range host.RDMA {
			for _, port := range adapter.Ports {
				// A software adapter's rate is nominal, and a bond's is that of one member.
				if adapter.Name == adapterName && strconv.Itoa(port.Number) == portNumber &&
					adapter.PCI != nil && port.RateGbps != nil && !strings.Contains(adapterName, "bond") {
					rate = max(rate, *port.RateGbps)
				}
			}
		}
	}
	return bench.Ceiling{Value: rate, Unit: "Gb/s", Of: "port " + name}
}

// Slot bounds one direction of an adapter's PCIe link, which even loopback traffic crosses.
func (a *attempt) Slot(name string) bench.Ceiling {
	name, _, _ = strings.Cut(name, ":")
	for _, adapter := range a.host.RDMA {
		if adapter.Name != name || adapter.PCI == nil ||
			adapter.PCI.Link.MaxGeneration == nil || adapter.PCI.Link.MaxWidth == nil {
			continue
		}
		link := adapter.PCI.Link
		for _, bus := range a.hardware.PCIe {
			// A PCIe link slower than the port is not real: virtual machines and on-chip adapters report such links.
			rate := bus.LaneGbps * float64(*link.MaxWidth)
			if bus.Generation == *link.MaxGeneration && rate >= a.Port(name+":1").Value {
				return bench.Ceiling{
					Value: rate, Unit: "Gb/s", Of: fmt.Sprintf("its PCIe %d x%d", bus.Generation, *link.MaxWidth),
				}
			}
		}
	}
	return bench.Ceiling{}
}
