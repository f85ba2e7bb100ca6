package host

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

const edacDir = "sys/devices/system/edac/mc"

// MemoryErrors reads EDAC's counts alone.
func MemoryErrors(machine *collect.Machine) record.Memory {
	m := reader{machine}
	return record.Memory{
		CorrectedErrors: m.memoryErrors("ce_count"), UncorrectedErrors: m.memoryErrors("ue_count"), EDAC: m.edacCounts(nil),
	}
}

// memoryErrors sums one counter over all memory controllers.
func (m reader) memoryErrors(counter string) *uint64 {
	controllers, _ := m.Numbered(edacDir, "mc")
	if len(controllers) == 0 {
		return nil
	}
	var sum uint64
	for _, n := range controllers {
		count := collect.Scaled(m.Need(record.GapMemoryErrors, edacDir, fmt.Sprint("mc", n), counter), 1)
		if count == nil {
			return nil
		}
		sum += *count
	}
	return &sum
}

// edacCounts reads the counts of each module. Some drivers, such as AMD's, count by rank.
func (m reader) edacCounts(slots map[string]string) (all []record.EDACCount) {
	controllers, _ := m.Numbered(edacDir, "mc")
	for _, controller := range controllers {
		for _, kind := range []string{"dimm", "rank"} {
			numbers, _ := m.Numbered(fmt.Sprint(edacDir, "/mc", controller), kind)
			for _, n := range numbers {
				id := fmt.Sprintf("mc%d/%s%d", controller, kind, n)
				label := spaced(m.Text(edacDir, id, "dimm_label"))
				corrected := collect.Scaled(m.Text(edacDir, id, "dimm_ce_count"), 1)
				uncorrected := collect.Scaled(m.Text(edacDir, id, "dimm_ue_count"), 1)
				if corrected != nil && uncorrected != nil {
					all = append(all, record.EDACCount{
						ID: id, Label: label, Slot: slots[label], Corrected: *corrected, Uncorrected: *uncorrected,
					})
				}
			}
		}
	}
	return all
}

// slotsByLabel maps each EDAC label that can mean only one fitted DIMM to its slot. The firmware's EDAC driver
// labels a module with SMBIOS's bank and slot, and `ras-mc-ctl --register-labels` with the slot. The processors'
// own drivers name a controller and a channel, and no table says to which slot a board wires those.
func slotsByLabel(table []byte, dimms []record.DIMM) map[string]string {
	const labelBytes = 31 // The kernel cuts a label to this length.
	all, _ := parseStructures(table)
	slots := map[string]string{}
	for _, s := range all {
		if s.fields[0] != smbiosMemoryDevice {
			continue
		}
		bank, name := s.rawText(0x11), s.rawText(0x10)
		fits := slices.DeleteFunc(slices.Clone(dimms), func(d record.DIMM) bool {
			return d.Slot != s.text(0x10) && d.Slot != s.bankAndSlot()
		})
		slot := ""
		if s.number(0x0c, 2) != 0 && len(fits) == 1 {
			slot = fits[0].Slot
		}
		labels := []string{name, bank + " " + name}
		for i, label := range labels {
			labels[i] = spaced(label[:min(len(label), labelBytes)])
		}
		for _, label := range slices.Compact(labels) {
			if _, taken := slots[label]; taken || label == "" {
				slots[label] = ""
			} else {
				slots[label] = slot
			}
		}
	}
	return slots
}

func spaced(s string) string { return strings.Join(strings.Fields(s), " ") }
