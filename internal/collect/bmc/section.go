package bmc

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// mostListed is how many kinds of event the report lists. The bundle has every record.
const mostListed = 20

func section(first, last *record.Fingerprint) *collect.Section {
	before, after := Of(first), cmp.Or(Of(last), &Facts{})
	if before == nil {
		return nil
	}
	s := &collect.Section{Title: record.Say("BMC")}
	switch {
	case !before.exists():
		s.Note = record.Say("This host has no BMC, so power supplies and fans were not tested.")
	case before.Firmware == "":
		s.Note = record.Say("Not tested: %s.", &record.Phrase{Format: before.Why})
	default:
		s.Tables = []collect.Table{summary(before, after), supplyTable(before, after), fruTable(before), logTable(before, after)}
	}
	return s
}

func summary(before, after *Facts) collect.Table {
	var t collect.Table
	t.Row(record.Say("Firmware"), before.Firmware)
	count := func(f *Facts) *record.Phrase { return record.Say("%s", cmp.Or(text.Known("%d", f.fitted()), "?")) }
	t.Row(record.Say("Power supplies present"), change(count(before), count(after)))
	for _, s := range before.Sensors {
		if s.Kind == KindRedundancy && s.States != nil {
			t.Row(s.Name, change(condition(s), condition(after.find(s))))
		}
	}
	for _, group := range []struct {
		caption *record.Phrase
		member  func(Sensor) bool
	}{{record.Say("Fans"), Sensor.isFan}, {record.Say("Inlet temperature"), Sensor.isInlet}} {
		t.Row(group.caption, change(before.spread(group.member), after.spread(group.member)))
	}
	read := slices.DeleteFunc(slices.Clone(before.Sensors), func(s Sensor) bool { return s.States == nil })
	t.Row(record.Say("Sensors with a reading"), len(read)+before.Others)
	if before.Log != nil && after.Log != nil {
		added, _ := after.Log.since(before.Log)
		t.Row(record.Say("Event log"), record.Say("records before the run: %d; new: %d", len(before.Log.Events), len(added)))
	}
	return t
}

func change(before, after *record.Phrase) *record.Phrase {
	if before.String() == after.String() {
		return before
	}
	return record.Say("%s → %s", before, after)
}

// spread gives the lowest and highest reading of a group, among those in the unit of its first.
func (f *Facts) spread(member func(Sensor) bool) *record.Phrase {
	group := slices.DeleteFunc(slices.Clone(f.Sensors), func(s Sensor) bool { return !member(s) || s.Value == nil })
	if len(group) == 0 {
		return record.Say("no reading")
	}
	unit := group[0].Unit
	group = slices.DeleteFunc(group, func(s Sensor) bool { return s.Unit != unit })
	slices.SortFunc(group, func(a, b Sensor) int { return cmp.Compare(*a.Value, *b.Value) })
	low, high := group[0], group[len(group)-1]
	span := high.reading()
	if low.Unit = ""; *low.Value != *high.Value {
		span = low.reading() + "–" + span
	}
	if len(group) == 1 {
		return record.Say("%s", span)
	}
	return record.Say("%s (%d sensors)", span, len(group))
}

// condition says what some sensors show.
func condition(sensors ...Sensor) *record.Phrase {
	var words []*record.Phrase
	known := false
	for _, s := range sensors {
		known = known || s.States != nil
		for _, now := range s.faults() {
			m := now.meaning()
			if !slices.ContainsFunc(words, func(p *record.Phrase) bool { return p.Format == m.words.Format }) {
				words = append(words, m.words)
			}
		}
	}
	switch {
	case len(words) > 0:
		return rule.Join(words)
	case !known:
		return record.Say("no reading")
	case sensors[0].Kind == KindRedundancy && sensors[0].has(0):
		return record.Say("fully redundant")
	}
	return record.Say("no fault shown")
}

func (f *Facts) supplyCondition(id string) *record.Phrase {
	if slices.ContainsFunc(f.Supplies, func(p Supply) bool { return p.ID == id && !p.Present }) {
		return record.Say("not present")
	}
	return condition(slices.DeleteFunc(slices.Clone(f.Sensors), func(s Sensor) bool {
		return rule.Value(f.supplyOf(s)).ID != id
	})...)
}

func supplyTable(before, after *Facts) collect.Table {
	t := collect.Table{Long: true, Head: []*record.Phrase{
		record.Say("Power supply"), record.Say("Model"), record.Say("Serial"), record.Say("State"),
	}}
	for _, p := range before.Supplies {
		t.Row(p.ID, p.Model, p.Serial, change(before.supplyCondition(p.ID), after.supplyCondition(p.ID)))
	}
	return t
}

func fruTable(facts *Facts) collect.Table {
	t := collect.Table{Long: true, Head: []*record.Phrase{
		record.Say("FRU"), record.Say("Model"), record.Say("Product serial"), record.Say("Board serial"),
		record.Say("Chassis serial"),
	}}
	for _, fru := range facts.FRUs {
		if supplyAt(facts.Supplies, fru.Name, fru.Place) == nil {
			t.Row(text.Join(" ", fmt.Sprint(fru.ID), fru.Name), text.Join(" ", fru.Maker, cmp.Or(fru.Model, fru.PartNumber)),
				fru.ProductSerial, fru.BoardSerial, fru.ChassisSerial)
		}
	}
	return t
}

// logTable has a row for each kind of fault, the newest first.
func logTable(before, after *Facts) collect.Table {
	t := collect.Table{Long: true, Head: []*record.Phrase{
		record.Say("Logged"), record.Say("Sensor"), record.Say("Event"), record.Say("Times"),
		record.Say("Last, by the BMC's clock"),
	}}
	list := func(when *record.Phrase, facts *Facts, events []Event) {
		rows, counts := map[[4]byte][]any{}, map[[4]byte]int{}
		for _, e := range slices.Backward(events) {
			words := e.fault().words
			if e.clearsLog() {
				words = record.Say("log cleared")
			} else if e.is(state{typeIntrusion, KindSpecific, 0}) && e.asserted() {
				words = record.Say("chassis opened")
			}
			key := [4]byte{e[10], e[11], e[12], e[13] & 0x0f}
			if words == nil {
				continue
			} else if row := rows[key]; row != nil {
				counts[key]++
				row[3] = counts[key] + 1
			} else if len(t.Rows) < mostListed {
				rows[key] = []any{when, sensorOf(e, facts.Sensors).title(), words, 1, e.date()}
				t.Row(rows[key]...)
			}
		}
	}
	if before.Log != nil && after.Log != nil {
		added, _ := after.Log.since(before.Log)
		list(record.Say("since the run began"), after, added)
	}
	if before.Log != nil {
		list(record.Say("before the run"), before, before.Log.Events)
	}
	return t
}
