package host

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// dimmSection lists the DIMMs with their error counts. A virtual machine's are made up.
func dimmSection(first, last *record.Fingerprint) *collect.Section {
	if rule.Virtual(first) || len(first.Memory.DIMMs)+len(first.Memory.EDAC) == 0 {
		return nil
	}
	errorHead := []*record.Phrase{record.Say("Corrected errors"), record.Say("Uncorrected errors")}
	errorCells := func(read func(*record.Memory) rule.Counts) []any {
		before, after := read(&first.Memory), read(&last.Memory)
		return []any{change(before, after, corrected), change(before, after, uncorrected)}
	}
	bySlot := slices.ContainsFunc(first.Memory.EDAC, func(e record.EDACCount) bool { return e.Slot != "" })
	dimms := collect.Table{Long: true, Head: []*record.Phrase{
		record.Say("Slot"), record.Say("Module"), record.Say("Part number"), record.Say("Serial"),
	}}
	if bySlot {
		dimms.Head = append(dimms.Head, errorHead...)
	}
	for _, d := range first.Memory.DIMMs {
		size := ""
		if d.Bytes != nil {
			size = fmt.Sprintf("%g GiB", float64(*d.Bytes)/(1<<30))
		}
		row := []any{
			d.Slot, text.Join(" ", size, d.Type, text.Known("%d MT/s", d.SpeedMTs)),
			text.Join(" ", d.Vendor, d.PartNumber), d.Serial,
		}
		if bySlot {
			row = append(row, errorCells(edacModule{slot: d.Slot}.counts)...)
		}
		dimms.Row(row...)
	}

	section := &collect.Section{Title: record.Say("DIMMs")}
	if len(dimms.Rows) > 0 {
		section.Tables = append(section.Tables, dimms)
	}
	if len(totals(&first.Memory)) == 0 {
		section.Note = record.Say("The kernel gave no EDAC counts, so memory errors are read from the logs alone.")
		return section
	}
	section.Note = record.Say("Errors are EDAC's counts since boot. An arrow shows a change during the run.")
	counted := collect.Table{Head: append([]*record.Phrase{record.Say("Counted for")}, errorHead...)}
	counted.Row(append([]any{record.Say("All memory")}, errorCells(totals)...)...)
	for _, m := range modulesWithErrors(first, last) {
		counted.Row(append([]any{cmp.Or(m.slot, m.edac)}, errorCells(m.counts)...)...)
	}
	section.Tables = append(section.Tables, counted)
	return section
}

// change gives a count, with the earlier one if that differs.
func change(before, after rule.Counts, name string) string {
	was, known := before[name]
	now, still := after[name]
	switch {
	case !still:
		return ""
	case known && was != now:
		return fmt.Sprintf("%d → %d", was, now)
	}
	return strconv.FormatUint(now, 10)
}
