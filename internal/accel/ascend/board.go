package ascend

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

// modules is how many NPUs a board has.
const modules = 8

// onBus counts the NPUs of the 910 series, whether or not the driver sees them.
func onBus(host *record.Fingerprint) int {
	return len(slices.DeleteFunc(slices.Clone(host.Accelerators), func(a record.Accelerator) bool {
		return a.Kind != record.KindNPU || !onBoard(a.PCI)
	}))
}

// boardSize is how many NPUs the host should have, or 0 if that is unknown. The driver's own scripts expect 8 or 16
// in a server, but the same chips come on plug-in cards and in servers of four, so up to four say nothing.
func boardSize(host *record.Fingerprint) int {
	if have := onBus(host); have > modules/2 {
		return (have + modules - 1) / modules * modules
	}
	return 0
}

// boardComplete counts the NPUs on bare metal.
func boardComplete(c *rule.Check) {
	have, want := onBus(c.Host), boardSize(c.Host)
	if rule.Virtual(c.Host) || c.Gapped(record.GapPCI) || have >= want {
		return
	}
	// NPUs that show no network port of their own may be cards, of which a server can have any number.
	ported := slices.ContainsFunc(c.Host.NPUs, func(npu record.NPU) bool { return npu.LinkUp != nil })
	// A board numbers its NPUs by their place, so the gaps show which are missing.
	var missing []record.Labels
	for id := range want {
		if c.Host.NPU(id) == nil {
			missing = append(missing, ofNPU(record.NPU{ID: id}))
		}
	}
	phrase := record.Say("it is missing: the board has %d of its %d NPUs", have, want)
	if !ported || len(missing) != want-have {
		missing, phrase = []record.Labels{nil}, record.Say("Its NPU board has %d of its %d NPUs.", have, want)
	}
	for _, part := range missing {
		c.Fault(rule.FailIf(ported), "board-incomplete", part, phrase,
			"Power the server off and on, and look in the BMC's log. "+
				"If the part stays away, reseat it or replace the baseboard.")
	}
}

// is310 is true of the chips for inference. They have no network port, and npu-smi does not count their cores.
func is310(npu record.NPU) bool { return npu.PCI.Device == "d100" || npu.PCI.Device == "d500" }

// onBoard is true of the 910 series. The 310 series comes only on cards.
func onBoard(npu record.PCIDevice) bool {
	return slices.Contains([]string{"d801", "d802", "d803"}, npu.Device)
}
