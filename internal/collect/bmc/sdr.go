package bmc

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
)

// Sensor is one sensor, as its record describes it, with its reading.
type Sensor struct {
	Name string `json:"name"`
	// Owner, LUN and Number name it in events.
	Owner  byte `json:"owner"`
	LUN    byte `json:"lun,omitempty"`
	Number byte `json:"number"`
	// Type is what it watches, and Kind how its states are to be read. They are IPMI's sensor type and event type.
	Type byte `json:"type"`
	Kind byte `json:"kind"`
	Place
	// EventOnly is true of a sensor that cannot be read, and is seen only in the log.
	EventOnly bool `json:"event_only,omitempty"`
	// States has a bit for each event offset that is asserted. It is nil without a reading.
	States *uint16  `json:"states,omitempty"`
	Value  *float64 `json:"value,omitempty"`
	Unit   string   `json:"unit,omitempty"`
}

// Place is the piece of the server that a sensor or a FRU belongs to.
type Place struct {
	Entity   byte `json:"entity,omitempty"`
	Instance byte `json:"instance,omitempty"`
}

// OwnerBMC is the BMC's own address. Sensors of other controllers are seen only in the log.
const OwnerBMC = 0x20

func (s Sensor) has(offset byte) bool { return s.States != nil && *s.States&(1<<offset) != 0 }

// described is a sensor without its reading.
type described struct {
	Sensor
	// full is the record, if it says how to convert a reading.
	full []byte
}

// locator says where a FRU is.
type locator struct {
	FRU
	lun byte
}

// repository holds the records that describe a BMC's sensors and FRUs.
type repository struct {
	sensors  []described
	locators []locator
}

const (
	sdrHeader = 5

	recordFull      = 0x01
	recordCompact   = 0x02
	recordEventOnly = 0x03
	recordFRU       = 0x11
)

func sdrLength(r []byte) int { return sdrHeader + int(r[4]) }

// wholeSDR reports whether a record, which follows the ID of the next, has all of its bytes.
func wholeSDR(entry []byte) bool {
	return len(entry) >= 2+sdrHeader && len(entry) >= 2+sdrLength(entry[2:])
}

// add reads a whole record. It reports false if that is too short for its type.
func (repo *repository) add(r []byte) bool {
	nameAt, known := map[byte]int{recordFull: 47, recordCompact: 31, recordEventOnly: 16, recordFRU: 15}[r[3]]
	if !known {
		return true
	} else if len(r) <= nameAt {
		return false
	}
	name := r[nameAt+1 : min(len(r), nameAt+1+int(r[nameAt]&0x1f))]
	// Many BMCs leave the encoding of a plain name at 0.
	title := decode(cmp.Or(r[nameAt]>>6, encodingLatin), name)
	if r[3] == recordFRU {
		if logical := r[7]&0x80 != 0; logical && r[5] == OwnerBMC {
			place := Place{r[12], r[13] & 0x7f}
			repo.locators = append(repo.locators, locator{FRU{ID: r[6], Name: title, Place: place}, r[7] >> 3 & 3})
		}
		return true
	}

	s := described{Sensor: Sensor{
		Name: cmp.Or(title, unnamed(r[7])), Owner: r[5], LUN: r[6] & 3, Number: r[7],
		Place: Place{r[8], r[9] & 0x7f}, Type: r[12], Kind: r[13] & 0x7f, EventOnly: r[5] != OwnerBMC,
	}}
	switch r[3] {
	case recordFull:
		s.full = r
		repo.addShared(s, 0, 0)
	case recordCompact:
		repo.addShared(s, r[23], r[24])
	case recordEventOnly:
		s.Type, s.Kind, s.EventOnly = r[10], r[11]&0x7f, true
		repo.addShared(s, r[12], r[13])
	}
	return true
}

func unnamed(number byte) string { return fmt.Sprintf("#0x%02x", number) }

// addShared adds the sensors of one record, which may stand for several with consecutive numbers.
func (repo *repository) addShared(first described, sharing, suffix byte) {
	count := max(sharing&0x0f, 1)
	for i := range count {
		s := first
		s.Number += i
		if suffix&0x80 != 0 {
			s.Instance += i
		}
		if n := int(suffix&0x7f + i); count > 1 && sharing&0x30 != 0 && n < 26 {
			s.Name += string(rune('A' + n))
		} else if count > 1 {
			s.Name += strconv.Itoa(n)
		}
		repo.sensors = append(repo.sensors, s)
	}
}

// frus lists each FRU once. The server's own is there whether or not a record names it.
func (repo *repository) frus() []locator {
	var all []locator
	for _, place := range append(slices.Clone(repo.locators), locator{}) {
		if !slices.ContainsFunc(all, func(l locator) bool { return l.ID == place.ID && l.lun == place.lun }) {
			all = append(all, place)
		}
	}
	return all[:min(len(all), mostFRUs)]
}

// with gives the sensor with a response to Get Sensor Reading.
func (s described) with(response []byte) Sensor {
	const scanning, unavailable = 0x40, 0x20
	if len(response) < 2 || response[1]&(scanning|unavailable) != scanning {
		return s.Sensor
	}
	// A BMC may leave out the states that are clear.
	response = append(slices.Clone(response), 0, 0)
	states := uint16(response[2]) | uint16(response[3]&0x7f)<<8
	if s.Kind == KindThreshold {
		states = 0
		for bit, offset := range [...]int{0, 2, 4, 7, 9, 11} {
			states |= uint16(response[2]>>bit&1) << offset
		}
		s.Value, s.Unit = convert(s.full, response[0])
	}
	s.States = &states
	return s.Sensor
}

// convert gives a reading in its unit, or nil if the record has no formula that is known here.
func convert(full []byte, reading byte) (*float64, string) {
	if full == nil {
		return nil, ""
	}
	signed := func(value, bits int) int { return value - value>>(bits-1)<<bits }
	x := int(reading)
	switch full[20] >> 6 {
	case 1: // one's complement
		x = signed(x, 8) + x>>7
	case 2:
		x = signed(x, 8)
	case 3:
		return nil, ""
	}
	m, b := signed(int(full[24])|int(full[25]>>6)<<8, 10), signed(int(full[26])|int(full[27]>>6)<<8, 10)
	// The conversions keep an ARM processor from fusing two steps: every reader must get the same figure.
	value := float64(m*x) + float64(float64(b)*math.Pow10(signed(int(full[29]&0x0f), 4)))
	value *= math.Pow10(signed(int(full[29]>>4), 4))
	if formula := full[23] & 0x7f; formula == 7 && value != 0 {
		value = 1 / value
	} else if formula != 0 {
		return nil, ""
	}
	unit := map[byte]string{1: "°C", 2: "°F", 4: "V", 5: "A", 6: "W", 18: "rpm"}[full[21]]
	if unit == "" && full[20]&1 != 0 {
		unit = "%"
	}
	return new(math.Round(value*1e3) / 1e3), unit
}
