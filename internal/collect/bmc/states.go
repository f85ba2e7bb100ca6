package bmc

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Types of sensor.
const (
	TypeTemperature = 0x01
	TypeVoltage     = 0x02
	TypeFan         = 0x04
	TypeProcessor   = 0x07
	TypeSupply      = 0x08
	TypePowerUnit   = 0x09
	TypeMemory      = 0x0c
	TypeDrive       = 0x0d
	TypeLogging     = 0x10
	TypeInterrupt   = 0x13
	typeIntrusion   = 0x05
	typeFirmware    = 0x0f
	typeSystem      = 0x12
	typeChipset     = 0x19
	typeCable       = 0x1b
	typeSlot        = 0x21
	typePresence    = 0x25
	typeBattery     = 0x29
)

// Kinds of sensor.
const (
	KindThreshold  = 0x01
	kindState      = 0x03
	kindPredictive = 0x04
	kindLimit      = 0x05
	kindSeverity   = 0x07
	kindPresence   = 0x08
	kindRunning    = 0x0a
	KindRedundancy = 0x0b
	// KindSpecific has states that depend on the sensor's type.
	KindSpecific = 0x6f
)

// state is something that a sensor can assert.
type state struct{ sensorType, kind, offset byte }

// span says when an asserted state counts.
type span int

const (
	// momentary is an error that no record takes back. It counts during the run, or while its sensor shows it.
	momentary span = iota
	// lasting also counts from the log alone, until it is deasserted.
	lasting
	// onlyNew counts only during the run, since a healthy server may rest in it.
	onlyNew
)

// meaning is what a state says. Its status is empty if it is no fault.
type meaning struct {
	status record.Status
	span   span
	words  *record.Phrase
}

func fails(s span, format string) meaning { return meaning{record.Fail, s, record.Say(format)} }
func warns(s span, format string) meaning { return meaning{record.Warn, s, record.Say(format)} }

func (s state) meaning() meaning {
	if s.kind == KindSpecific {
		return s.specificMeaning()
	}
	switch [2]byte{s.kind, s.offset} {
	case [2]byte{KindThreshold, 0}:
		return warns(lasting, "below its warning threshold")
	case [2]byte{KindThreshold, 2}, [2]byte{KindThreshold, 4}:
		return fails(lasting, "below its critical threshold")
	case [2]byte{KindThreshold, 7}:
		return warns(lasting, "above its warning threshold")
	case [2]byte{KindThreshold, 9}, [2]byte{KindThreshold, 11}:
		return fails(lasting, "above its critical threshold")
	case [2]byte{kindState, 1}:
		// Whether this is good or bad is the maker's choice, as with "power good".
		if s.sensorType <= TypeSupply || s.sensorType == TypeMemory {
			return warns(onlyNew, "signal asserted")
		}
	case [2]byte{kindPredictive, 1}:
		return fails(lasting, "failure predicted")
	case [2]byte{kindLimit, 1}:
		return warns(momentary, "limit exceeded")
	case [2]byte{kindSeverity, 1}, [2]byte{kindSeverity, 4}:
		return warns(momentary, "in a warning state")
	case [2]byte{kindSeverity, 2}, [2]byte{kindSeverity, 3}, [2]byte{kindSeverity, 5}, [2]byte{kindSeverity, 6}:
		return fails(momentary, "in a critical state")
	case [2]byte{kindPresence, 0}:
		if s.sensorType == TypeSupply || s.sensorType == TypeFan {
			return removed()
		}
	// HPE's fans have these states, and no thresholds. An empty bay may rest off line.
	case [2]byte{kindRunning, 4}:
		if s.sensorType == TypeFan {
			return fails(onlyNew, "off line")
		}
	case [2]byte{kindRunning, 6}:
		return warns(momentary, "degraded")
	case [2]byte{KindRedundancy, 1}, [2]byte{KindRedundancy, 3}, [2]byte{KindRedundancy, 4}:
		return fails(lasting, "redundancy lost")
	case [2]byte{KindRedundancy, 5}:
		return fails(lasting, "too few units are working")
	case [2]byte{KindRedundancy, 2}, [2]byte{KindRedundancy, 6}, [2]byte{KindRedundancy, 7}:
		return warns(lasting, "redundancy degraded")
	}
	return meaning{}
}

func removed() meaning { return fails(onlyNew, "no longer present") }

func (s state) specificMeaning() meaning {
	switch s.sensorType {
	case TypeSupply:
		return s.among(offsets{
			1: fails(lasting, "failure detected"), 2: fails(lasting, "failure predicted"),
			3: fails(lasting, "input power lost"), 4: fails(lasting, "input power lost or out of range"),
			5: fails(lasting, "input power out of range"), 6: fails(lasting, "configuration error"),
		})
	case TypePowerUnit:
		// The server is running, so a loss of all its power is over, whatever the BMC still shows.
		return s.among(offsets{
			2: fails(onlyNew, "shut down by overload"), 4: fails(onlyNew, "input power lost"),
			5: fails(momentary, "power control failure"), 6: fails(momentary, "failure detected"),
			7: fails(lasting, "failure predicted"),
		})
	case TypeProcessor:
		startup := fails(momentary, "failure at startup")
		return s.among(offsets{
			0: fails(momentary, "internal error (IERR)"), 1: fails(momentary, "thermal trip"),
			2: startup, 3: startup, 4: startup, 5: fails(momentary, "configuration error"),
			6: fails(momentary, "uncorrectable error"), 8: fails(momentary, "disabled"),
			0xa: warns(momentary, "throttled"), 0xb: fails(momentary, "uncorrectable machine check"),
			0xc: warns(momentary, "corrected machine check"),
		})
	case TypeMemory:
		return s.among(offsets{
			0: warns(momentary, "corrected memory error"), 1: fails(momentary, "uncorrectable memory error"),
			2: fails(momentary, "parity error"), 3: fails(momentary, "memory scrub failed"),
			4: fails(momentary, "disabled"), 5: warns(momentary, "too many corrected errors to log"),
			7: fails(momentary, "configuration error"), 9: warns(momentary, "throttled"),
			0xa: fails(momentary, "overheated"),
		})
	case TypeDrive:
		return s.among(offsets{1: fails(momentary, "drive fault"), 2: fails(momentary, "failure predicted")})
	case TypeLogging:
		// A log that is cleared or full is judged as a whole.
		off := meaning{record.Incomplete, momentary, record.Say("event logging is off")}
		return s.among(offsets{
			0: fails(momentary, "too many corrected errors to log"), 1: off, 3: off,
			5: warns(momentary, "log almost full"), 6: fails(momentary, "too many corrected errors to log"),
		})
	case TypeInterrupt:
		return s.among(offsets{
			1: fails(momentary, "bus timeout"), 4: fails(momentary, "PCI parity error (PERR)"),
			5: fails(momentary, "PCI system error (SERR)"), 7: warns(momentary, "corrected bus error"),
			8: fails(momentary, "uncorrectable bus error"), 9: fails(momentary, "fatal NMI"),
			0xa: fails(momentary, "fatal bus error"), 0xb: warns(momentary, "bus degraded"),
		})
	case typeFirmware:
		return s.among(offsets{0: warns(onlyNew, "failure at startup")})
	case typeSystem:
		return s.among(offsets{2: fails(onlyNew, "failure detected")})
	case typeChipset:
		return s.among(offsets{1: fails(momentary, "thermal trip")})
	case typeCable:
		// Servers show this for the cables of options that they do not have.
		return s.among(offsets{1: warns(onlyNew, "configuration error")})
	case typeSlot:
		return s.among(offsets{0: fails(momentary, "failure detected")})
	case typeBattery:
		return s.among(offsets{0: warns(lasting, "battery low"), 1: fails(lasting, "failure detected")})
	}
	return meaning{}
}

type offsets [16]meaning

func (s state) among(table offsets) meaning { return table[s.offset] }

// inputLost is true of the states that pulling a plug causes.
func (s state) inputLost() bool {
	return s.kind == KindSpecific &&
		(s.sensorType == TypeSupply && s.offset >= 3 && s.offset <= 5 || s.sensorType == TypePowerUnit && s.offset == 4)
}

// fault gives what an event says is wrong. Its status is empty if nothing is.
func (e Event) fault() meaning {
	switch {
	case e.is(state{TypeSupply, KindSpecific, 0}) && !e.asserted():
		return removed()
	case e.standard() && e.asserted():
		return e.state().meaning()
	}
	return meaning{}
}

// faults gives the faulty states that a sensor shows now.
func (s Sensor) faults() (all []state) {
	for offset := range byte(15) {
		if now := (state{s.Type, s.Kind, offset}); s.has(offset) {
			if m := now.meaning(); m.status != "" && m.span != onlyNew {
				all = append(all, now)
			}
		}
	}
	return all
}

// uncorrectable is true of such an error of a processor or of memory.
func (s state) uncorrectable() bool {
	return s.kind == KindSpecific && (s.sensorType == TypeMemory && s.offset == 1 ||
		s.sensorType == TypeProcessor && (s.offset == 6 || s.offset == 0xb))
}
