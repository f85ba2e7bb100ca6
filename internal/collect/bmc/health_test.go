package bmc_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/bmc"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// Event offsets.
const (
	present, failed, inputLost          = 0, 1, 3
	redundant, lost, sufficient         = 0, 1, 3
	lowCritical, highWarn, highCritical = 2, 7, 9
	corrected, uncorrectable            = 0, 1
	logCleared                          = 2
)

const (
	psu2 = rig.SensorSupply + 1
	psu3 = rig.SensorSupply + 2
)

type edit = func(*bmc.Facts)

func all(edits ...edit) edit {
	return func(b *bmc.Facts) {
		for _, change := range edits {
			if change != nil {
				change(b)
			}
		}
	}
}

func shows(sensor int, offsets ...int) edit {
	return func(b *bmc.Facts) {
		b.Sensors[sensor].States = new(uint16)
		for _, offset := range offsets {
			*b.Sensors[sensor].States |= 1 << offset
		}
	}
}

func reads(sensor int, value float64) edit {
	return func(b *bmc.Facts) { b.Sensors[sensor].Value = &value }
}

func logs(sensor int, offset byte, asserted bool) edit {
	return func(b *bmc.Facts) { rig.LogEvent(b, b.Sensors[sensor], offset, asserted) }
}

// logsFor is logs for a sensor that has no record.
func logsFor(sensorType, number, kind, offset byte, asserted bool) edit {
	return func(b *bmc.Facts) {
		rig.LogEvent(b, bmc.Sensor{Owner: bmc.OwnerBMC, Type: sensorType, Number: number, Kind: kind}, offset, asserted)
	}
}

func emptyLog(b *bmc.Facts) { b.Log.Events = nil }
func fullLog(b *bmc.Facts)  { b.Log.Full = true }

// looksAt gives a look after each edit of one healthy BMC.
func looksAt(edits ...edit) (looks []rule.Look) {
	b := rig.HealthyBMC()
	for _, change := range edits {
		all(change)(b)
		looks = append(looks, rule.Look{Fingerprint: rig.WithBMC(&record.Fingerprint{}, b)})
	}
	return looks
}

// finds checks the findings, each given as the start of "status code part: message".
func finds(t *testing.T, order *manifests.Expect, looks []rule.Look, want ...string) {
	t.Helper()
	source := bmc.Source()
	rules := source.Rules
	if order != nil {
		rules = append(rules, source.Order)
	}
	findings, _ := rule.Apply(rule.Run{Expect: order, Looks: looks}, rules...)
	var got []string
	for _, f := range findings {
		got = append(got, fmt.Sprintf("%s %s %s: %s", f.Status, f.Code, f.Labels[record.PartComponent], f.Message))
	}
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		t.Errorf("got\n  %s\nwant\n  %s", strings.Join(got, "\n  "), strings.Join(want, "\n  "))
	}
}

func TestFaultsBeforeAndDuringARun(t *testing.T) {
	badDIMM := logsFor(bmc.TypeMemory, 0x53, bmc.KindSpecific, uncorrectable, true)
	clearing := logsFor(bmc.TypeLogging, 0x47, bmc.KindSpecific, logCleared, true)
	boot := logsFor(0x1f, 0x48, bmc.KindSpecific, 1, true)
	for name, c := range map[string]struct {
		before, during edit
		want           []string
	}{
		"healthy":        {},
		"an empty log":   {before: emptyLog},
		"routine events": {during: boot},
		"a plug pulled before the run, with no end in the log": {before: logs(psu2, inputLost, true)},
		"the whole server once lost power": {
			before: logsFor(bmc.TypePowerUnit, 0x41, bmc.KindSpecific, 4, true),
		},
		"an empty fan header": {before: reads(rig.SensorFan, 0)},
		"processors and drives that are present, empty bays, and a log with room": {before: func(b *bmc.Facts) {
			for i, s := range []bmc.Sensor{
				{Type: bmc.TypeProcessor, States: new(uint16(1 << 7))}, {Type: bmc.TypeDrive, States: new(uint16(1))},
				{Type: bmc.TypeDrive}, {Type: bmc.TypePowerUnit, States: new(uint16)},
			} {
				s.Name, s.Owner, s.Number, s.Kind = "other", bmc.OwnerBMC, byte(0x60+i), bmc.KindSpecific
				b.Sensors = append(b.Sensors, s)
			}
			for range 545 {
				boot(b)
			}
		}},
		"an old uncorrectable error": {
			before: badDIMM, want: []string{"note bmc-history : The BMC logged errors before the run. The latest: " +
				"Memory #0x53: uncorrectable memory error (2026-02-26 10:02:00)"},
		},
		"an old fault of a slot that is now empty": {
			before: all(logs(psu3, failed, true), func(b *bmc.Facts) { b.Sensors[psu3].States = nil }),
			want:   []string{"warn bmc-sensor PSU3"},
		},
		"a dead supply": {
			before: all(shows(psu3, present, failed), shows(rig.SensorRedundancy, lost)),
			want: []string{
				"fail bmc-sensor PSU3: the BMC's sensor PSU3 Status shows: failure detected",
				"fail bmc-sensor PSU3: the BMC's sensor PSU Redundancy shows: redundancy lost",
			},
		},
		"a supply that fails under load, and recovers": {
			during: all(logs(psu3, failed, true), logs(psu3, failed, false)),
			want: []string{"fail bmc-event PSU3: during the run, the BMC logged for PSU3 Status: failure detected " +
				"(record 3, data 01 ff ff)"},
		},
		"a supply that is pulled and put back": {
			during: all(logs(psu3, present, false), logs(psu3, present, true)), want: []string{"fail bmc-event PSU3"},
		},
		"the same event again, with a clock that stands still": {
			during: func(b *bmc.Facts) {
				again := b.Log.Events[0]
				again[0] = 3
				b.Log.Events = append(b.Log.Events, again)
			},
			want: []string{"fail bmc-event PSU2"},
		},
		"no redundancy": {before: shows(rig.SensorRedundancy, sufficient), want: []string{"fail bmc-sensor : "}},
		"a slow fan": {
			during: all(reads(rig.SensorFan, 300), shows(rig.SensorFan, 0, lowCritical)),
			want:   []string{"fail bmc-sensor FAN1: the BMC's sensor FAN1 reads 300 rpm: below its critical threshold"},
		},
		"a fan that stops, with no threshold":  {during: reads(rig.SensorFan, 0), want: []string{"warn bmc-sensor FAN1"}},
		"a warm room":                          {during: shows(rig.SensorInlet, highWarn), want: []string{"warn bmc-sensor : "}},
		"a fan with states that goes off line": {during: logsFor(bmc.TypeFan, 0x30, 0x0a, 4, true), want: []string{"fail bmc-event Fan #0x30"}},
		"a fan with states that is degraded":   {during: logsFor(bmc.TypeFan, 0x30, 0x0a, 6, true), want: []string{"warn bmc-event Fan #0x30"}},
		"a hot room":                           {during: logs(rig.SensorInlet, highCritical, true), want: []string{"fail bmc-event : "}},
		"an uncorrectable error":               {during: badDIMM, want: []string{"fail bmc-event Memory #0x53"}},
		"a corrected error": {
			during: logsFor(bmc.TypeMemory, 0x53, bmc.KindSpecific, corrected, true), want: []string{"warn bmc-event"},
		},
		"a maker's own event":      {during: logsFor(0xc3, 1, 0x70, 1, true), want: []string{"warn bmc-event-unknown"}},
		"a log cleared before":     {before: all(emptyLog, clearing)},
		"a log cleared during":     {during: all(emptyLog, clearing), want: []string{"incomplete bmc-log-lost"}},
		"a log cleared in silence": {during: emptyLog, want: []string{"incomplete bmc-log-lost"}},
		"an empty log cleared in silence": {
			before: emptyLog, during: func(b *bmc.Facts) { b.Log.Erased++ }, want: []string{"incomplete bmc-log-lost"},
		},
		"a full log": {before: fullLog, want: []string{"incomplete bmc-log-full"}},
		"a full log that wraps": {
			before: fullLog, during: all(boot, func(b *bmc.Facts) { b.Log.Events, b.Log.Erased = b.Log.Events[1:], 9 }),
		},
		"a fault in a log that wraps": {
			before: fullLog, during: all(badDIMM, func(b *bmc.Facts) { b.Log.Events = b.Log.Events[1:] }),
			want: []string{"fail bmc-event Memory"},
		},
		"a log that wraps all the way": {
			during: all(boot, boot, func(b *bmc.Facts) { b.Log.Events = b.Log.Events[2:] }),
			want:   []string{"incomplete bmc-log-lost"},
		},
		"logging is off": {
			during: logsFor(bmc.TypeLogging, 0x47, bmc.KindSpecific, 3, true), want: []string{"incomplete bmc-event"},
		},
	} {
		t.Run(name, func(t *testing.T) { finds(t, nil, looksAt(c.before, c.during), c.want...) })
	}
}

// A supply is pulled and put back, on a BMC whose sensors are seen only in its log.
func TestFaultsThatOnlyTheLogShows(t *testing.T) {
	supply := func(offset byte, asserted bool) edit {
		return logsFor(bmc.TypeSupply, 0x51, bmc.KindSpecific, offset, asserted)
	}
	unit := func(offset byte, asserted bool) edit {
		return logsFor(bmc.TypePowerUnit, 0x02, bmc.KindRedundancy, offset, asserted)
	}
	pulled := all(emptyLog, logsFor(bmc.TypeLogging, 0x07, bmc.KindSpecific, logCleared, true), supply(inputLost, true),
		unit(redundant, false), unit(lost, true), unit(sufficient, true), supply(present, false))
	restored := all(supply(present, true), supply(inputLost, false),
		unit(lost, false), unit(sufficient, false), unit(redundant, true))

	finds(t, nil, looksAt(pulled, nil),
		"fail bmc-sensor Power supply #0x51: the BMC's log has a fault of Power supply #0x51 that was never deasserted: input power lost",
		"fail bmc-sensor : the BMC's log has a fault of Power unit #0x02 that was never deasserted: redundancy lost")
	finds(t, nil, looksAt(all(pulled, restored), nil))
	// Some BMCs log only the new state.
	finds(t, nil, looksAt(all(unit(lost, true), unit(redundant, true)), nil))
}

func TestSessions(t *testing.T) {
	unplugged := all(logs(psu2, inputLost, true), logs(psu2, failed, true), logs(psu2, inputLost, false))
	repair := looksAt(nil, nil, all(emptyLog, unplugged), nil)
	repair[1].Closing = true
	finds(t, nil, repair)

	// With no closing look, the server went down under test.
	for want, cause := range map[string]edit{"warn bmc-event PSU2": unplugged, "fail bmc-event PSU3": logs(psu3, failed, true)} {
		crash := looksAt(nil, cause, nil)
		crash[0].BootID = "earlier"
		finds(t, nil, crash, want)
	}

	missed := looksAt(nil, nil, logs(psu3, failed, true))
	bmc.Source().ReadInto(missed[1].Fingerprint, denied())
	finds(t, nil, missed, "fail bmc-event PSU3")
}

func TestOrder(t *testing.T) {
	order := func(firmware string, supplies int) *manifests.Expect {
		return &manifests.Expect{BMC: &manifests.ExpectBMC{Firmware: firmware, PowerSupplies: &supplies}}
	}
	finds(t, order(">= 1.20", 6), looksAt(nil, nil))
	finds(t, order("1.24", 6), looksAt(shows(psu3), nil),
		"fail order : bmc.firmware: ordered 1.24, found 1.23", "fail order : bmc.power_supplies: ordered 6, found 5")
	finds(t, order("", 1), looksAt(shows(rig.SensorRedundancy, lost), nil))
	finds(t, order("", 2), looksAt(func(b *bmc.Facts) { b.Sensors = b.Sensors[rig.SensorInlet:] }, nil),
		"note bmc-no-supplies", "incomplete order-unread : bmc.power_supplies: ordered 2, and the BMC has no sensor")

	none := []rule.Look{{Fingerprint: rig.WithBMC(&record.Fingerprint{}, nil)}}
	finds(t, &manifests.Expect{}, none)
	finds(t, order("", 2), none, "incomplete order-unread : bmc.power_supplies: ordered 2, and this host has no BMC")
	older := []rule.Look{{Fingerprint: &record.Fingerprint{}}}
	finds(t, &manifests.Expect{}, older)
	finds(t, order("", 2), older, "incomplete order-unread")

	var own manifests.Expect
	looks := looksAt(nil)
	bmc.Source().AsOrdered(looks[0].Fingerprint, &own)
	if finds(t, &own, looks); own.BMC.Firmware != "1.23" || *own.BMC.PowerSupplies != 6 {
		t.Errorf("the host's own order is %+v", own.BMC)
	}
}

func TestSuppliesUnderTheirMakersNames(t *testing.T) {
	type sensor struct {
		name             string
		entity, instance byte
		states           uint16
	}
	for want, sensors := range map[string][]sensor{
		"PSU1 PSU2":        {{"Status", 10, 1, 1}, {"Status", 10, 2, 1}},
		"PSU0 PSU1":        {{"STATUS_PSU0", 10, 0, 1}, {"STATUS_PSU1", 10, 0, 1}, {"STATUS_PSU2", 10, 0, 0}},
		"PSU1":             {{"PSU1", 10, 1, 1}, {"PSU1 Failure", 10, 1, 0}, {"HSC0 Status Low", 20, 1, 0}},
		"PSU1 PSU1.5":      {{"PS1 Status", 10, 1, 1}, {"GPU PS1 Status", 10, 5, 1}},
		"PSU3":             {{"PSU3 Presence", 7, 1, 1}, {"PSU3 Status", 10, 3, 1}, {"PSU3 AC", 21, 2, 1}},
		"PSU4":             {{"VRM", 3, 1, 1}, {"Status", 10, 4, 1}, {"Power Supplies", 21, 1, 1}},
		"PSULeft PSURight": {{"Left", 0, 0, 1}, {"Right", 0, 0, 1}},
		"PSU10 PSU2":       {{"Power Supply 10", 0, 0, 1}, {"Power Supply 02", 0, 0, 1}},
	} {
		b := &bmc.Facts{Firmware: "1.00"}
		for i, s := range sensors {
			b.Sensors = append(b.Sensors, bmc.Sensor{
				Name: s.name, Owner: bmc.OwnerBMC, Number: byte(i), Type: bmc.TypeSupply, Kind: bmc.KindSpecific,
				Place: bmc.Place{Entity: s.entity, Instance: s.instance}, States: &s.states,
			})
		}
		var got []string
		for _, part := range bmc.Source().Parts(rig.WithBMC(&record.Fingerprint{}, b))[1:] {
			got = append(got, part.ID)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%v gave %v, want %s", sensors, got, want)
		}
	}
}
