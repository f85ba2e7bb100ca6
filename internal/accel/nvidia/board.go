package nvidia

import (
	"maps"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

func named(gpu record.GPU, models ...string) bool {
	return slices.ContainsFunc(models, func(model string) bool {
		return strings.Contains(gpu.Name, model) &&
			slices.Contains(strings.Fields(strings.ReplaceAll(gpu.Name, "-", " ")), model)
	})
}

// oneCard reports whether two GPUs are on one card, and so share its serial number.
func oneCard(a, b record.GPU) bool {
	switch {
	case a.PCI.Device != b.PCI.Device:
		return false
	case named(a, "GB200", "GB300"):
		// Modules 1 and 2 are on one board, and 3 and 4 on the other. NVML does not call these multi-GPU boards.
		return a.ModuleID != nil && b.ModuleID != nil && (*a.ModuleID+1)/2 == (*b.ModuleID+1)/2
	case rule.Is(a.MultiGPUBoard, true) && a.BoardID != nil && b.BoardID != nil:
		return *a.BoardID == *b.BoardID
	}
	// Without the board's ID, only the serial tells which GPUs of such a card belong together.
	return (rule.Is(a.MultiGPUBoard, true) || named(a, "A16", "M10", "M60", "K80")) && a.Serial == b.Serial
}

// cardOf names a GPU's card by the address of its first GPU. It is empty for the first, and for a GPU that is alone.
func cardOf(f *record.Fingerprint, index int) string {
	gpu := f.GPUs[index]
	if first := slices.IndexFunc(f.GPUs[:index], func(g record.GPU) bool { return oneCard(gpu, g) }); first >= 0 {
		return f.GPUs[first].PCI.Address
	}
	return ""
}

// hgxGPUs is how many GPUs a board with NVSwitches carries.
const hgxGPUs = 8

// board is what should be on the PCI bus. The zero value expects nothing.
type board struct {
	gpus, switches int
	// mesh is true if NVLinks join the GPUs directly.
	mesh bool
}

// boardOf works out the GPU board from the parts that are there. A virtual machine may be given any share
// of a board. The counts are those of NVIDIA's HGX boards: six NVSwitches up to Ampere, four on Hopper,
// and none on the PCI bus from Blackwell on.
func boardOf(c *rule.Check) board {
	host := c.Host
	if rule.Virtual(host) || c.Gapped(record.GapPCI) {
		return board{}
	}
	have, switches := gpusOnBus(host), host.NVIDIA.NVSwitches
	i := slices.IndexFunc(host.GPUs, func(gpu record.GPU) bool { return isModule(c, gpu) && !desktop(gpu) })
	if i < 0 {
		if switched(host) && len(host.GPUs) == 0 {
			return board{gpus: hgxGPUs}
		}
		return board{}
	}
	gpu := host.GPUs[i]
	switch {
	case len(gpu.PCI.Path) == 0:
		return board{} // a sandbox hides the bus
	case named(gpu, "GB200", "GB300"):
		return graceBoards(host)
	case architecture(gpu) >= 10:
		return board{gpus: hgxGPUs}
	case switches == 0 && architecture(gpu) < 8:
		return board{} // V100 boards without NVSwitches come with two to eight GPUs
	case switches == 0 && have <= 4:
		// A lone module may sit on a plug-in adapter, where none of its links is up.
		if slices.ContainsFunc(host.GPUs, func(g record.GPU) bool { return g.ActiveNVLinks() > 0 }) {
			return board{gpus: 4, mesh: true}
		}
		return board{}
	}
	each := 6
	if architecture(gpu) != 7 && architecture(gpu) != 8 {
		each = 4
	}
	boards := 1
	if switches > 6 {
		boards = 2
	}
	b := board{gpus: boards * hgxGPUs, switches: boards * each}
	// No source was found for the NVSwitches of the other models, so only links that are down show one missing.
	if !named(gpu, "V100", "A100", "H100", "H200") && !linksDown(c, gpu) {
		b.switches = 0
	}
	return b
}

// graceBoards expects two GPUs for each processor, if one board shows two. Some trays have one for each by design.
func graceBoards(host *record.Fingerprint) board {
	for i := range host.GPUs {
		if cardOf(host, i) != "" {
			return board{gpus: max(2*rule.Value(host.CPU.Sockets), (len(host.GPUs)+1)/2*2)}
		}
	}
	return board{}
}

// isModule reports whether a GPU is of a model that comes only on a board with NVLink.
func isModule(c *rule.Check, gpu record.GPU) bool {
	if links := rule.Value(c.Hardware.GPU(gpu.PCI)).NVLink; links != nil && links.Links != nil {
		return *links.Links > 0 && !links.Bridge
	}
	return named(gpu, "GB200", "GB300") || switched(c.Host) && len(gpu.NVLinks) > 0
}

func linksDown(c *rule.Check, gpu record.GPU) bool {
	return gpu.ActiveNVLinks() < rule.Value(rule.Value(rule.Value(c.Hardware.GPU(gpu.PCI)).NVLink).Links)
}

// switched reports whether the host shows NVSwitches, or the adapter that manages them.
func switched(host *record.Fingerprint) bool {
	return host.NVIDIA.NVSwitches > 0 ||
		slices.ContainsFunc(host.RDMA, func(a record.Adapter) bool { return a.Management })
}

// gpusOnBus counts the GPUs, whether or not the driver sees them. A card that only drives a screen is left out.
func gpusOnBus(host *record.Fingerprint) int {
	addresses := map[string]bool{}
	for _, gpu := range host.GPUs {
		addresses[gpu.PCI.Address] = !desktop(gpu)
	}
	for _, device := range host.Accelerators {
		if device.Kind == record.KindGPU && host.GPU(device.PCI.Address) == nil {
			addresses[device.PCI.Address] = !display(device.PCI, host.System)
		}
	}
	maps.DeleteFunc(addresses, func(_ string, counts bool) bool { return !counts })
	return len(addresses)
}
