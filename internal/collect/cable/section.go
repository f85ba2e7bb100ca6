package cable

import (
	"fmt"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
)

func section(first, last *record.Fingerprint) *collect.Section {
	sensors := collect.Table{Head: []*record.Phrase{
		record.Say("Port"), record.Say("Cable serial"), record.Say("°C"), record.Say("Rx dBm"), record.Say("Tx dBm"),
		record.Say("Raw BER"), record.Say("Effective BER"), record.Say("Symbol BER"), record.Say("Other end"),
	}}
	earlier := ends(first)
	for _, e := range ends(last) {
		if e.Module == nil && e.Errors == nil {
			continue
		}
		var w window
		i := slices.IndexFunc(earlier, func(was end) bool { return was.ID == e.ID && was.Errors != nil })
		if i >= 0 && e.Errors != nil && first != last {
			w, _ = e.Errors.since(earlier[i].Errors, elapsed(first, last))
		}
		m, peer := rule.Value(e.Module), ""
		if e.Peer != nil {
			peer = e.Peer.short()
		}
		sensors.Row(e.ID, m.Serial, text.Known("%.0f", m.Celsius.highest()), m.Span(m.RxDBm), m.Span(m.TxDBm),
			w.of[rawRate].String(), w.of[effectiveRate].String(), w.of[symbolRate].String(), peer)
	}
	if sensors.Rows == nil {
		return nil
	}
	return &collect.Section{
		Title: record.Say("Cables and optics"), Tables: []collect.Table{sensors},
		Note: record.Say("Sensors are as at the end, from the weakest lane to the strongest. Bit error rates (BER) are " +
			"over the whole run. With no error, the figure is the rate that one error would have given."),
	}
}

// Span gives the weakest and the strongest of the lanes in use.
func (m *Module) Span(s *Sensor) string {
	var used []float64
	for lane, value := range s.lanes() {
		if m.inUse(lane) {
			used = append(used, value)
		}
	}
	switch len(used) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("%.1f", used[0])
	}
	return fmt.Sprintf("%.1f…%.1f", slices.Min(used), slices.Max(used))
}

func (t tally) String() string {
	switch {
	case t.bits == 0:
		return ""
	case t.errors == 0:
		return fmt.Sprintf("<%.0e", 1/t.bits)
	}
	return fmt.Sprintf("%.1e", t.rate())
}
