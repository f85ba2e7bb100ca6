package bmc

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// look is what the BMC said with one fingerprint.
type look struct {
	*Facts
	boot    string
	closing bool
}

// grader gathers the faults of each sensor, so that one fault is one finding however often it was seen.
type grader struct {
	*rule.Check
	looks    []look
	suspects []*suspect
}

// suspect is a sensor with the worst that was seen of it.
type suspect struct {
	Sensor
	supply *Supply
	status record.Status
	words  []*record.Phrase
	// inputLost is true if a plug may be the cause.
	inputLost bool
	// event is the first record of the run that shows the fault.
	event  *Event
	reason record.Reason
}

// CodeUnread is the finding of a BMC that is there, and was not read.
const CodeUnread = "bmc-unread"

// A bundle decides how many sensors there are.
const mostSuspects = 256

func health(c *rule.Check) {
	g := &grader{Check: c}
	for _, l := range c.Looks {
		if facts := Of(l.Fingerprint); facts != nil {
			g.looks = append(g.looks, look{facts, l.BootID, l.Closing})
		}
	}
	if !slices.ContainsFunc(g.looks, func(l look) bool { return l.exists() }) {
		return
	}
	g.checkAccess()
	for _, l := range g.looks {
		for _, s := range l.Sensors {
			for _, now := range s.faults() {
				g.note(l.Facts, s, now, now.meaning(), nil)
			}
		}
	}
	if first := g.looks[0]; first.State == StateOK && first.fitted() == nil {
		c.Add(record.Note, "", "bmc-no-supplies", nil,
			record.Say("The BMC shows no power supply, so none was counted."), "")
	}
	g.checkFans()
	g.checkLog()
	for _, s := range g.suspects {
		g.report(s)
	}
}

// checkAccess needs the first and the last reading. The log covers one that failed between them.
func (g *grader) checkAccess() {
	status := record.Note
	if g.Expect != nil {
		status = record.Incomplete
	}
	first, last := g.looks[0], g.looks[len(g.looks)-1]
	for _, l := range []look{first, last} {
		var why *record.Phrase
		var fix string
		switch l.State {
		case StateOK:
			status = record.Incomplete // it was to be read, so its loss is no matter of choice
			continue
		case StateDenied:
			why, fix = record.Say("only root may ask the BMC"), "Run as root."
		case StateNoDriver, StateAbsent:
			why = record.Say("the server has a BMC, and /dev/ipmi0 is missing")
			fix = "Run `modprobe -a ipmi_si ipmi_ssif ipmi_devintf`. If the device stays away, look in `dmesg` for why."
		default:
			status, why = record.Incomplete, record.Say("the BMC failed (%s)", l.Why)
			fix = "Restart the BMC from its web page, or unplug the server for a minute. Then run again."
		}
		g.Add(status, "", CodeUnread, nil,
			record.Say("Power supplies, fans and the BMC's event log were not tested: %s.", why), fix)
		return
	}
}

// checkFans finds a fan that stops with no threshold to say so. One that never turned may be an empty header.
func (g *grader) checkFans() {
	first, last := g.looks[0], g.looks[len(g.looks)-1]
	for _, was := range first.Sensors {
		if !was.isFan() || rule.Value(was.Value) <= 0 || last.State != StateOK {
			continue
		}
		if now := last.find(was); rule.Value(now.Value) <= 0 {
			g.note(last.Facts, now, state{}, warns(momentary, "turning at the start of the run, and not at its end"), nil)
		}
	}
}

func (s Sensor) same(other Sensor) bool {
	return s.Owner == other.Owner && s.LUN == other.LUN && s.Number == other.Number && s.Type == other.Type
}

// find gives this reading of a sensor, which is empty if there is none.
func (f *Facts) find(s Sensor) Sensor {
	if i := slices.IndexFunc(f.Sensors, s.same); i >= 0 {
		return f.Sensors[i]
	}
	s.States, s.Value = nil, nil
	return s
}

// note adds a fault of a sensor. event is nil unless it was logged during the run.
func (g *grader) note(facts *Facts, sensor Sensor, which state, m meaning, event *Event) {
	ordersOne := g.Expect != nil && g.Expect.BMC != nil && rule.Value(g.Expect.BMC.PowerSupplies) == 1
	if ordersOne && sensor.ofPower() && which.kind == KindRedundancy && which.offset != 5 {
		return
	}
	i := slices.IndexFunc(g.suspects, func(s *suspect) bool { return s.same(sensor) })
	if i < 0 && len(g.suspects) >= mostSuspects {
		// The least serious gives way.
		least := slices.MinFunc(g.suspects, func(a, b *suspect) int { return a.status.Rank() - b.status.Rank() })
		if i = slices.Index(g.suspects, least); m.status.Rank() <= least.status.Rank() {
			return
		}
	} else if i < 0 {
		i, g.suspects = len(g.suspects), append(g.suspects, &suspect{})
	}
	s := g.suspects[i]
	if s.status == "" || m.status.Rank() > s.status.Rank() {
		*s = suspect{Sensor: sensor, supply: facts.supplyOf(sensor), status: m.status}
	} else if m.status != s.status {
		return
	}
	if !slices.ContainsFunc(s.words, func(p *record.Phrase) bool { return p.Format == m.words.Format }) {
		s.words = append(s.words, m.words)
	}
	if which.uncorrectable() {
		s.reason = record.ReasonUncorrectable
	}
	s.inputLost = s.inputLost || which.inputLost()
	if s.event == nil {
		s.event = event
	}
}

func (s Sensor) ofPower() bool { return s.Type == TypeSupply || s.Type == TypePowerUnit }

func (s Sensor) reading() string {
	if s.Value == nil {
		return ""
	}
	return text.Join(" ", strconv.FormatFloat(*s.Value, 'f', -1, 64), s.Unit)
}

func (g *grader) report(s *suspect) {
	words := rule.Join(s.words)
	code, phrase := "bmc-sensor", record.Say("the BMC's sensor %s shows: %s", s.title(), words)
	switch {
	case s.event != nil:
		// The data tells the maker which DIMM or device it was.
		code, phrase = "bmc-event", record.Say("during the run, the BMC logged for %s: %s (record %s, data %s)",
			s.title(), words, fmt.Sprintf("%x", s.event.id()), fmt.Sprintf("% x", s.event[13:]))
	case s.Value != nil:
		phrase = record.Say("the BMC's sensor %s reads %s: %s", s.title(), s.reading(), words)
	case s.States == nil && !s.isFan():
		phrase = record.Say("the BMC's log has a fault of %s that was never deasserted: %s", s.title(), words)
	}
	cause, part, fix := g.blame(s)
	g.Add(s.status, cause, code, part, phrase, fix)
	g.Because(s.reason)
}

// title adds its type to a sensor that has only a number.
func (s Sensor) title() any {
	if s.Name != unnamed(s.Number) {
		return s.Name
	}
	kind := map[byte]*record.Phrase{
		TypeTemperature: record.Say("Temperature"), TypeVoltage: record.Say("Voltage"), TypeFan: record.Say("Fan"),
		TypeProcessor: record.Say("Processor"), TypeSupply: record.Say("Power supply"),
		TypePowerUnit: record.Say("Power unit"), TypeMemory: record.Say("Memory"), TypeDrive: record.Say("Drive slot"),
		TypeLogging: record.Say("Event log"), TypeInterrupt: record.Say("Bus"),
	}[s.Type]
	if kind == nil {
		kind = record.Say("Type 0x%02x", s.Type)
	}
	return record.Say("%s %s", kind, s.Name)
}

// blame gives the part to act on. It is nil for the server as a whole.
func (g *grader) blame(s *suspect) (cause record.Cause, part record.Labels, fix string) {
	const (
		fixRoom   = "Cool the air at the front of the server, and keep hot exhaust away from it."
		fixCord   = "Check the supply's cord and its feed. If they are sound, replace the supply."
		fixSupply = "Reseat the power supply. Replace it if the fault stays or returns."
		fixSpare  = "Check that every power supply is fitted and has power."
		fixFan    = "Reseat the fan. Replace it if the fault stays or returns."
		fixOther  = "Look the sensor up on the BMC's web page, and have the vendor repair the part that it names."
	)
	cause, part, fix = record.CauseHardware, component(fmt.Sprint(s.title())), fixOther
	switch {
	case s.isInlet():
		return record.CauseConfiguration, nil, fixRoom
	case s.Type == TypeLogging && s.status != record.Fail:
		return record.CauseConfiguration, nil, fixClearLog
	case s.Kind == KindRedundancy && s.ofPower():
		// It follows from the fault of a supply, if there is one.
		for _, other := range g.suspects {
			if other.supply != nil && other.status == record.Fail {
				return g.blame(other)
			}
		}
		return cause, nil, fixSpare
	case s.inputLost:
		fix = fixCord
	case s.supply != nil || s.Type == TypeSupply:
		fix = fixSupply
	case s.Type == TypeFan:
		fix = fixFan
	}
	if s.supply != nil {
		part = component(s.supply.ID)
	}
	return cause, part, fix
}
