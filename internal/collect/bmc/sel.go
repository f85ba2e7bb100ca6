package bmc

import (
	"encoding/binary"
	"encoding/hex"
	"slices"
	"time"
)

// Log is the system event log.
type Log struct {
	// Events are in the BMC's order, the oldest first.
	Events []Event `json:"events,omitempty"`
	// Full means that there is no room for another record.
	Full bool `json:"full,omitempty"`
	// Erased is the BMC's stamp of when a record was last deleted.
	Erased uint32 `json:"erased,omitempty"`
}

// Event is one record of the log.
type Event [16]byte

// MarshalText gives hexadecimal.
func (e Event) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, e[:]), nil }

// UnmarshalText reads hexadecimal.
func (e *Event) UnmarshalText(text []byte) error {
	data, err := hex.AppendDecode(nil, text)
	copy(e[:], data)
	return err
}

func (e Event) id() uint16 { return binary.LittleEndian.Uint16(e[:]) }

// standard is false of a record whose meaning only its maker knows.
func (e Event) standard() bool { return e[2] < 0xc0 }

func (e Event) asserted() bool { return e[12]&0x80 == 0 }

func (e Event) state() state { return state{e[10], e[12] & 0x7f, e[13] & 0x0f} }

func (e Event) is(s state) bool { return e.standard() && e.state() == s }

// date is by the BMC's clock, which may be wrong, so it is only shown. It is empty if that clock was not set.
func (e Event) date() string {
	stamp := binary.LittleEndian.Uint32(e[3:])
	if e[2] >= 0xe0 || stamp <= 0x20000000 || stamp == 0xffffffff {
		return ""
	}
	return time.Unix(int64(stamp), 0).UTC().Format(time.DateTime)
}

// sensorOf gives the sensor that an event names, or one that has only what the event tells.
func sensorOf(e Event, sensors []Sensor) Sensor {
	own := Sensor{Name: unnamed(e[11]), Owner: e[7], LUN: e[8] & 3, Number: e[11], Type: e[10], Kind: e[12] & 0x7f}
	alike := func(s Sensor) bool { return s.Number == own.Number && s.Type == own.Type }
	i := slices.IndexFunc(sensors, func(s Sensor) bool { return alike(s) && s.Owner == own.Owner && s.LUN == own.LUN })
	if i < 0 {
		// Software logs under its own address for the BMC's sensors.
		i = slices.IndexFunc(sensors, alike)
	}
	if i < 0 {
		return own
	}
	return sensors[i]
}

// since gives the records that an earlier reading of the log did not have. lost is true if the log was cleared
// or has wrapped all the way round since then, so that there may have been more.
func (l *Log) since(earlier *Log) (added []Event, lost bool) {
	// Without the ID, which some BMCs count from the oldest record that is left.
	had := map[[14]byte]int{}
	for _, e := range earlier.Events {
		had[[14]byte(e[2:])]++
	}
	for _, e := range l.Events {
		if key := [14]byte(e[2:]); had[key] > 0 {
			had[key]--
		} else {
			added = append(added, e)
		}
	}
	if slices.ContainsFunc(added, Event.clearsLog) {
		return added, true
	} else if len(earlier.Events) == 0 {
		return added, l.Erased != earlier.Erased
	}
	return added, len(added) == len(l.Events)
}

func (e Event) clearsLog() bool { return e.is(state{TypeLogging, KindSpecific, 2}) && e.asserted() }

// standing gives the assertions of lasting faults that no later record takes back.
func (l *Log) standing() []Event {
	type source struct{ owner, lun, sensorType, number, kind byte }
	open := map[source]*[16]int{} // each offset's place in the log, counted from 1
	for i, e := range l.Events {
		if !e.standard() {
			continue
		}
		s := e.state()
		key := source{e[7], e[8] & 3, s.sensorType, e[11], s.kind}
		// These kinds are in one state at a time.
		if open[key] == nil || e.asserted() && s.kind != KindThreshold && s.kind != KindSpecific {
			open[key] = new([16]int)
		}
		if open[key][s.offset] = 0; e.asserted() && s.meaning().span == lasting {
			open[key][s.offset] = i + 1
		}
	}
	var places []int
	for _, offsets := range open {
		places = append(places, offsets[:]...)
	}
	slices.Sort(places)
	var all []Event
	for _, place := range places {
		if place > 0 {
			all = append(all, l.Events[place-1])
		}
	}
	return all
}
