package nvme

import (
	"cmp"
	"fmt"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
)

func wear(f *record.Fingerprint) (all []collect.Wear) {
	type log = record.DriveHealth
	table := []collect.Gauge[log]{
		{Key: "wear", What: "rated life used", Unit: "%", Read: func(h *log) *uint64 { return new(uint64(h.Wear)) }},
		{Key: "power_on_hours", What: "power-on time", Unit: "h", Read: func(h *log) *uint64 { return &h.Hours }},
		{Key: "written", What: "data written", Unit: "GB", Read: func(h *log) *uint64 { return new(h.WrittenBytes / 1e9) }},
		{Key: "media_errors", What: "media errors", Read: func(h *log) *uint64 { return &h.MediaErrors }},
	}
	for _, drive := range drives(f) {
		if h := drive.KnownHealth(); h != nil {
			all = append(all, collect.ReadWear(table, record.PartDisk, drive.Name, h)...)
		}
	}
	return all
}

func section(first, last *record.Fingerprint) *collect.Section {
	table := collect.Table{Head: []*record.Phrase{
		record.Say("Drive"), record.Say("Serial"), record.Say("Slot"), record.Say("PCIe link"), record.Say("Warning bits"),
		record.Say("Media errors"), record.Say("Spare"), record.Say("Wear"), record.Say("Hours"), record.Say("°C"),
	}}
	for _, drive := range drives(first) {
		if drive.Health == nil {
			continue
		}
		link := ""
		if l := rule.LinkOf(drive.PCI.Link); l.Generation > 0 && l.Width > 0 {
			link = fmt.Sprintf("Gen%d x%d", l.Generation, l.Width)
		}
		row := []any{drive.Name, drive.Serial, cmp.Or(drive.Slot, drive.PCI.Address), link}
		before, after := readings(drive.KnownHealth()), readings(sameDrive(last, drive).KnownHealth())
		for i := range before {
			if before[i] != after[i] {
				before[i] = cmp.Or(before[i], "?") + " → " + cmp.Or(after[i], "?")
			}
			row = append(row, before[i])
		}
		table.Row(row...)
	}
	if table.Rows == nil {
		return nil
	}
	return &collect.Section{
		Title: record.Say("NVMe drives"), Tables: []collect.Table{table},
		Note: record.Say("An arrow shows a change during the run. Nothing was written to a drive. " +
			"A drive answers for blocks that were never written without reading its flash, " +
			"so the read rate of a new drive proves its link and controller, and not its flash."),
	}
}

// readings words a log for the table's last columns. What is unknown is empty.
func readings(h *record.DriveHealth) [6]string {
	if h == nil {
		return [6]string{}
	}
	spare := ""
	if hasSpare(h) {
		spare = fmt.Sprintf("%d%%", h.Spare)
	}
	return [6]string{
		fmt.Sprintf("%#02x", h.CriticalWarning), fmt.Sprint(h.MediaErrors), spare,
		fmt.Sprintf("%d%%", h.Wear), fmt.Sprint(h.Hours), text.Known("%d", h.Celsius),
	}
}
