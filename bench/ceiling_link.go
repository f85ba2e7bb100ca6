package bench

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// PCIe gives one direction of the link that a device has in its slot, in GB/s, or 0.
// A slot may be narrow or old by design. The health rules judge a link that trained too low.
func (s Scene) PCIe(device record.PCIDevice) float64 {
	link := device.Link
	if link.Generation == nil || link.Width == nil {
		return 0
	}
	generation := *link.Generation
	// An idle link slows down, so the most that both ends can do counts where it is known.
	if slot := device.Slot; slot != nil && slot.MaxGeneration != nil && link.MaxGeneration != nil {
		generation = min(*slot.MaxGeneration, *link.MaxGeneration)
	}
	return s.pcieRate(generation, *link.Width)
}

// pcieRate gives one direction of a link in GB/s, or 0.
func (s Scene) pcieRate(generation, width int) float64 {
	for _, bus := range s.Hardware.PCIe {
		if bus.Generation == generation {
			return bus.LaneGbps * float64(width) / 8
		}
	}
	// The table starts at generation 3. A lane of generation 1 carries 0.25 GB/s, and one of 2 twice that.
	if generation == 1 || generation == 2 {
		return 0.25 * float64(generation*width)
	}
	return 0
}

// Transfer is a share of a GPU's link to the host, in GB/s.
func (s Scene) Transfer(address string, percent float64) Level {
	gpu := s.Host.GPU(address)
	if gpu == nil {
		return Level{}
	}
	level := Level{Reference: s.PCIe(gpu.PCI), Percent: percent, Basis: record.BasisLinkRate}
	if row := s.Hardware.GPU(gpu.PCI); row != nil && row.PCIeGeneration == nil && s.Host.OS.Arch == "arm64" {
		// The link is NVLink-C2C: 450 GB/s each way (recalled), which two GPUs may share.
		level.Reference = 225
		return level.UnsureIf(true)
	}
	if least := s.leastPCIe(gpu); level.Reference < least {
		level.Reference, level.Unsure = least, true
	}
	// The fingerprint has only the last link. An enclosure or an old switch before it may be much slower.
	const bridgesOfOneSwitch = 4
	level.NoPeers = level.Reference > 0
	return level.UnsureIf(s.Virtual || Shared(gpu) || len(gpu.PCI.Path) > bridgesOfOneSwitch || s.Host.Laptop())
}

// leastPCIe is a quarter of a GPU's own link, or 0. It is for a slot that is unknown or made up: there no health
// rule can fail a link that trained too low, so such a link must not lower the floor without end.
func (s Scene) leastPCIe(gpu *record.GPU) float64 {
	slotKnown := !s.Virtual && gpu.PCI.Slot != nil && gpu.PCI.Slot.MaxGeneration != nil
	// A desktop card may be on a riser or a cable of few lanes.
	if slotKnown || s.Host.Laptop() || strings.Contains(gpu.Name, "GeForce") {
		return 0
	}
	generation, width := gpu.PCI.Link.MaxGeneration, gpu.PCI.Link.MaxWidth
	if row := s.Hardware.GPU(gpu.PCI); row != nil {
		generation, width = cmp.Or(row.PCIeGeneration, generation), cmp.Or(row.PCIeWidth, width)
	}
	if generation == nil || width == nil {
		return 0
	}
	return s.pcieRate(*generation, *width) / 4
}

// Switched is true of a GPU whose NVLinks lead to NVSwitches. Newer switches are not on the PCI bus.
func (s Scene) Switched(gpu *record.GPU) bool {
	return s.Host.NVIDIA.NVSwitches > 0 || gpu.Fabric != nil && gpu.Fabric.State == "completed"
}

// NVLink gives one direction of the active links that are known to lead from a GPU to a peer, in GB/s.
func (s Scene) NVLink(gpu, peer *record.GPU) float64 {
	return s.linksBetween(gpu, peer) * s.oneNVLink(gpu)
}

// NVLinks is NVLink from the host's ith GPU to each of its GPUs.
func (s Scene) NVLinks(i int) []float64 {
	type linksFrom int
	gpus := s.Host.GPUs
	rates := slices.Clone(record.Derive(s.Host, linksFrom(i), func(*record.Fingerprint) (links []float64) {
		for j := range gpus {
			links = append(links, s.linksBetween(&gpus[i], &gpus[j]))
		}
		return links
	}))
	one := s.oneNVLink(&gpus[i])
	for j := range rates {
		rates[j] *= one
	}
	return rates
}

func (s Scene) linksBetween(gpu, peer *record.GPU) float64 {
	direct := 0
	for _, link := range gpu.NVLinks {
		if link.Active && link.Remote == peer.PCI.Address {
			direct++
		}
	}
	if direct == 0 && s.Switched(gpu) {
		return float64(min(gpu.ActiveNVLinks(), peer.ActiveNVLinks()))
	}
	return float64(direct)
}

// oneNVLink is one direction of one link, in GB/s. Without a row it is that of the rows of the same architecture.
func (s Scene) oneNVLink(gpu *record.GPU) float64 {
	if row := s.Hardware.GPU(gpu.PCI); row != nil && row.NVLink != nil {
		if links, rate := row.NVLink.Links, row.NVLink.GBps; links != nil && *links > 0 && rate != nil {
			return *rate / 2 / float64(*links)
		}
	}
	switch {
	case gpu.ComputeCapability == "8.6":
		return 14
	case strings.HasPrefix(gpu.ComputeCapability, "10."):
		return 50
	}
	return 25
}

// AcrossPCIe is the level of traffic between GPUs that no NVLink joins. Healthy hosts differ tenfold, by their
// processors and switches, so it finds only a path that has all but stopped.
func (s Scene) AcrossPCIe(gpus ...record.GPU) Level {
	slowest := math.Inf(1)
	for _, gpu := range gpus {
		slowest = min(slowest, s.PCIe(gpu.PCI))
	}
	return Level{Reference: slowest, Percent: 2, Basis: record.BasisLinkRate, Unsure: true, NoPeers: true}
}

// Port gives one direction of an RDMA port's wire and of its adapter's PCIe link, in Gb/s, and the adapter's place.
// The wire is 0 if it is unknown or, as with Soft-RoCE, only nominal. A slot that is unknown, or a guest's,
// sets no bound.
func (s Scene) Port(name string) (wire, slot float64, place record.PCIDevice) {
	adapterName, number, _ := strings.Cut(name, ":")
	for i := range s.Host.RDMA {
		adapter := &s.Host.RDMA[i]
		if adapter.Name != adapterName || adapter.PCI == nil {
			continue
		}
		for _, port := range adapter.Ports {
			if strconv.Itoa(port.Number) == number && port.RateGbps != nil {
				wire = *port.RateGbps
			}
		}
		slot = 8 * s.PCIe(*adapter.PCI)
		if slot == 0 || s.Virtual {
			slot = math.Inf(1)
		}
		return wire, slot, *adapter.PCI
	}
	return 0, 0, place
}

// SharedPath counts the root complex and the bridges that two devices share.
func SharedPath(a, b record.PCIDevice) int {
	n := 0
	for n < min(len(a.Path), len(b.Path)) && a.Path[n] == b.Path[n] {
		n++
	}
	return n
}

// UnderOneSwitch is true of two devices that share a root complex, a root port and a switch's upstream port.
func UnderOneSwitch(a, b record.PCIDevice) bool { return SharedPath(a, b) >= 3 }
