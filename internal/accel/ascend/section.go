package ascend

import (
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

func section(_, last *record.Fingerprint) *collect.Section {
	statuses := StatusesOf(last)
	if statuses == nil {
		return nil
	}
	chips := collect.Table{Head: []*record.Phrase{
		record.Say("NPU"), record.Say("Slot"), record.Say("Fault codes"), record.Say("Uncorrectable"),
		record.Say("Corrected"), record.Say("Isolated pages"), record.Say("HCCS links up"),
	}}
	ports := collect.Table{Long: true, Head: []*record.Phrase{
		record.Say("NPU"), record.Say("Times up"), record.Say("Bad packets"),
		record.Say("Cable serial"), record.Say("Rx dBm"), record.Say("Tx dBm"),
	}}
	for _, npu := range last.NPUs {
		s, id, links := rule.Value(statuses[npu.ID]), strconv.Itoa(npu.ID), ""
		var faults any = strings.Join(s.Faults, " ")
		if s.Faults != nil && len(s.Faults) == 0 {
			faults = record.Say("none")
		}
		if s.HCCS != nil {
			links = strconv.Itoa(s.HCCS.up())
		}
		chips.Row(id, npu.Slot, faults, total(s.Memory, countLifeUncorrected), total(s.Memory, countLifeCorrected),
			total(s.Memory, pagesUncorrected, pagesCorrected), links)
		if module := rule.Value(s.Module); npu.LinkUp != nil {
			ports.Row(id, total(s.Port, countLinkUps), total(s.Port, countBadPackets),
				module.Serial, module.Span(module.RxDBm), module.Span(module.TxDBm))
		}
	}
	all := []collect.Table{chips}
	if ports.Rows != nil {
		all = append(all, ports)
	}
	return &collect.Section{
		Title: record.Say("NPU health"), Tables: all,
		Note: record.Say("As at the end. Memory errors and isolated pages are over each NPU's life."),
	}
}

// total adds counters together. It is empty if one is unknown.
func total(counts rule.Counts, names ...string) string {
	var sum uint64
	for _, name := range names {
		if !counted(counts, name) {
			return ""
		}
		sum += counts[name]
	}
	return strconv.FormatUint(sum, 10)
}

// wear gives the counts that no restart clears.
func wear(f *record.Fingerprint) (all []collect.Wear) {
	if len(f.NPUs) == 0 {
		return nil
	}
	statuses, table := StatusesOf(f), memoryCounters()
	for _, npu := range f.NPUs {
		for _, row := range table.Rows {
			if n, known := rule.Value(statuses[npu.ID]).Memory[row.Names[0]]; known && row.LifetimeFix != "" {
				all = append(all, collect.Wear{
					Kind: "NPU", Place: strconv.Itoa(npu.ID), Key: row.Names[0], What: row.What.Format, Value: n,
				})
			}
		}
	}
	return all
}
