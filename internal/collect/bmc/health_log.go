package bmc

import (
	"cmp"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

const fixClearLog = "Save the BMC's event log, clear it with `ipmitool sel clear`, and run again."

// checkLog finds the run's events by comparing readings of the log, never by the BMC's clock.
func (g *grader) checkLog() {
	var before *look
	var cleared, full bool
	unknown := 0
	for i := range g.looks {
		l := &g.looks[i]
		if l.Log == nil {
			continue
		}
		// Between two sessions, someone may have pulled the plugs for a repair.
		if before == nil || before.closing && before == &g.looks[i-1] {
			g.checkStanding(l.Facts)
			before = l
			continue
		}
		added, lost := l.Log.since(before.Log)
		cleared = cleared || lost
		// A full log that drops its oldest records still takes new ones.
		wraps := len(l.Log.Events)-len(added) < len(before.Log.Events)
		full = full || l.Log.Full && !wraps
		g.checkEvents(l.Facts, added, l.boot != before.boot)
		unknown += len(slices.DeleteFunc(added, Event.decodable))
		before = l
	}
	if cleared {
		g.Add(record.Incomplete, "", "bmc-log-lost", nil,
			record.Say("The BMC's event log was cleared or overwritten during the run, so a fault may have been missed."),
			"Run again, and leave the log alone meanwhile.")
	} else if full {
		g.Setting(record.Incomplete, "bmc-log-full", nil,
			record.Say("The BMC's event log is full, so a fault during the run may not have been recorded."), fixClearLog)
	}
	if unknown > 0 {
		g.Add(record.Warn, "", "bmc-event-unknown", nil,
			record.Say("During the run, the BMC logged records that only its maker can decode: %d.", unknown),
			"Read them on the BMC's web page.")
	}
	g.listHistory(g.looks[0].Facts)
}

// decodable is false of a maker's own record, sensor type or event type.
func (e Event) decodable() bool {
	s := e.state()
	return e.standard() && (s.kind < KindSpecific || s.kind == KindSpecific && s.sensorType < 0xc0)
}

func (g *grader) checkEvents(facts *Facts, added []Event, restarted bool) {
	// When the rack loses power, supplies, fans and voltages all raise alarms. One that stays shows in the readings.
	outage := restarted && slices.ContainsFunc(added, func(e Event) bool {
		return e.fault().status != "" && e.state().inputLost()
	})
	for _, e := range added {
		m := e.fault()
		if m.status == "" {
			continue
		}
		if outage && m.span != momentary {
			m.status = record.Warn
		}
		g.note(facts, sensorOf(e, facts.Sensors), e.state(), m, &e)
	}
}

// checkStanding grades the old faults that no record took back. A reading overrules them, since a BMC that loses
// its own power logs no end to the fault.
func (g *grader) checkStanding(facts *Facts) {
	for _, e := range facts.Log.standing() {
		sensor, m := sensorOf(e, facts.Sensors), e.fault()
		if sensor.States != nil {
			continue
		}
		// A sensor that is listed and silent is most often a slot that was emptied since.
		if sensor.Name != unnamed(sensor.Number) && !sensor.EventOnly || facts.State != StateOK {
			m.status = record.Warn
		}
		g.note(facts, sensor, e.state(), m, nil)
	}
}

// listHistory names what happened before the run, and blames nothing.
func (g *grader) listHistory(facts *Facts) {
	if facts.Log == nil {
		return
	}
	var faults []*record.Phrase
	var seen []string
	for _, e := range slices.Backward(facts.Log.Events) {
		// Racking a server logs lost power and lost redundancy. The report's section has those.
		m := e.fault()
		if m.status != record.Fail || m.span != momentary || len(faults) == 3 {
			continue
		}
		what := record.Say("%s: %s", sensorOf(e, facts.Sensors).title(), m.words)
		if !slices.Contains(seen, what.String()) {
			seen, faults = append(seen, what.String()), append(faults, record.Say("%s (%s)", what, cmp.Or(e.date(), "?")))
		}
	}
	if len(faults) > 0 {
		g.Add(record.Note, "", "bmc-history", nil,
			record.Say("The BMC logged errors before the run. The latest: %s.", rule.Join(faults)),
			"Ask the vendor whether these parts were repaired.")
	}
}
