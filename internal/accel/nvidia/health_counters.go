package nvidia

import (
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

const fixReset = "Reset the GPU or reboot, and start a new run. Replace the GPU if more rows go bad."

// counters grades a GPU's memory errors and PCIe replays, with the driver's own flags about them.
func counters(c *rule.Check, gpu record.GPU) {
	find := sameGPU(gpu)
	found := rule.CountersDuring(c, gpuCounters(), find, countsOf, readCounts(c, gpu, nil))
	c.Report(ofGPU(gpu), append(flagged(c, gpu), found...))
	if rule.Ever(c, find, func(g *record.GPU) bool { return g.PCIeReplays == nil }) != nil {
		c.Unread(record.Say("PCIe replays"), gpu.PCI.Address)
	}
	remapsRows := hasECC(gpu) && !desktop(gpu) && (architecture(gpu) >= 8 || architecture(gpu) == 0)
	if remapsRows && rule.Ever(c, find, func(g *record.GPU) bool { return g.Remaps == nil }) != nil {
		c.Unread(record.Say("row remaps"), gpu.PCI.Address)
	}
}

func countsOf(g *record.GPU) rule.Counts {
	own := *g
	own.NVLinks = nil
	return own.ErrorCounts()
}

// readCounts follows a GPU's counters through the readings, or those of one of its links. It is nil if all are zero.
func readCounts(c *rule.Check, gpu record.GPU, link *record.NVLink) rule.During {
	during := func(i int, name string) []uint64 {
		if link != nil {
			name = link.CounterName(name)
		}
		return c.Looks[i].Readings.Counts(gpu.UUID, name)
	}
	for _, look := range c.Looks {
		own := look.Readings[gpu.UUID]
		for i := range own {
			for name := range own[i].Errors {
				if link == nil || strings.HasPrefix(name, link.CounterName("")) {
					return during
				}
			}
		}
	}
	return nil
}

// flagged gives a failure for each flag that the driver has raised at any time.
func flagged(c *rule.Check, gpu record.GPU) []rule.Symptom {
	var symptoms []rule.Symptom
	for _, look := range c.Looks {
		g := rule.Value(look.GPU(gpu.PCI.Address))
		remaps, repairs := rule.Value(g.Remaps), rule.Value(g.Repairs)
		for _, r := range look.Readings[gpu.UUID] {
			remaps.Failed = remaps.Failed || r.Errors["row_remaps.failed"] > 0
			remaps.Pending = remaps.Pending || r.Errors["row_remaps.pending"] > 0
		}
		for _, flag := range []struct {
			raised            bool
			code, format, fix string
			reason            record.Reason
		}{
			{raised: rule.Is(g.ECC.SRAMThresholdExceeded, true), code: "ecc-uncorrectable", fix: fixGPU,
				format: "its uncorrectable SRAM errors are over NVIDIA's threshold", reason: record.ReasonUncorrectable},
			{raised: rule.Is(g.UnrepairableMemory, true), code: "row-remap", fix: fixGPU,
				format: "it has bad memory that cannot be repaired", reason: record.ReasonUncorrectable},
			{raised: remaps.Failed, code: "row-remap", fix: fixGPU, format: "it failed to remap a bad row of memory"},
			{raised: remaps.Pending, code: "row-remap", fix: fixReset,
				format: "a bad row of its memory is waiting to be remapped"},
			{raised: repairs.ChannelPending, code: "row-remap", fix: fixReset,
				format: "a bad channel of its memory is waiting to be repaired"},
			{raised: repairs.TPCPending, code: "row-remap", fix: fixReset,
				format: "a bad cluster of its SMs (a TPC) is waiting to be repaired"},
			{raised: rule.Is(g.InfoROMValid, false), code: "inforom", fix: fixGPU,
				format: "its InfoROM is corrupt, so its record of memory errors cannot be trusted"},
		} {
			if flag.raised {
				symptoms = append(symptoms, rule.Symptom{
					Status: record.Fail, Code: flag.code, Fix: flag.fix, Phrase: record.Say(flag.format),
					Reason: flag.reason,
				})
			}
		}
	}
	return symptoms
}

// hasECC is true where the counters should be there to read.
func hasECC(gpu record.GPU) bool {
	if gpu.ECC.Enabled != nil {
		return *gpu.ECC.Enabled
	}
	return !desktop(gpu)
}

func eccOn(c *rule.Check, gpu record.GPU) {
	find := sameGPU(gpu)
	uncounted := func(g *record.GPU) bool {
		return g.ECC.VolatileUncorrected == nil || g.ECC.AggregateUncorrected == nil
	}
	switch {
	case !desktop(gpu) && rule.Ever(c, find, func(g *record.GPU) bool { return rule.Is(g.ECC.Enabled, false) }) != nil:
		c.Setting(c.Strict(), "ecc-off", ofGPU(gpu),
			record.Say("ECC is off, so memory errors go unseen"), "Run `nvidia-smi -e 1` as root, and reboot.")
	case hasECC(gpu) && rule.Ever(c, find, uncounted) != nil:
		c.Unread(record.Say("ECC counters"), gpu.PCI.Address)
	}
}

// infoROMRead finds a GPU that says nothing of its InfoROM, where another of its model does.
func infoROMRead(c *rule.Check, gpu record.GPU) {
	if gpu.InfoROM != "" || gpu.InfoROMValid != nil || desktop(gpu) {
		return
	}
	for _, peer := range c.Host.GPUs {
		if peer.PCI.Device == gpu.PCI.Device && peer.InfoROM != "" {
			c.Unread(record.Say("InfoROMs"), gpu.PCI.Address)
		}
	}
}

// recovery reports what the driver says that the GPU needs. It does not always log an Xid for that.
func recovery(c *rule.Check, gpu record.GPU) {
	// NVML's nvmlDeviceGpuRecoveryAction_t. Traffic between GPUs must stop for the lesser two, but the GPU still works.
	names := map[int]string{
		1: "GPU reset", 2: "node reboot", 3: "drain P2P", 4: "drain and reset",
		5: "recover IMEX domain", 6: "bus reset", 7: "system reboot",
	}
	const drainP2P, recoverIMEX = 3, 5
	var symptoms []rule.Symptom
	for _, look := range c.Looks {
		action := rule.Value(rule.Value(look.GPU(gpu.PCI.Address)).RecoveryAction)
		if action == 0 {
			continue
		}
		name, known := names[action]
		if !known {
			name = strconv.Itoa(action)
		}
		symptoms = append(symptoms, rule.Symptom{
			Status: rule.FailIf(known && action != drainP2P && action != recoverIMEX), Code: "gpu-recovery",
			Phrase: record.Say("its driver asks for a recovery action: %s", name),
			Fix:    "Reset the GPU or reboot, and start a new run. Replace the GPU if it comes back.",
		})
	}
	c.Report(ofGPU(gpu), symptoms)
}
