package rig

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/collect/bmc"
)

// Controller answers IPMI requests as the BMC that some facts describe.
type Controller struct {
	facts   *bmc.Facts
	sensors []bmc.Sensor
	// Records is its repository of sensor records.
	Records [][]byte
}

// NewController makes up a voltage for each sensor that the facts only count.
func NewController(b *bmc.Facts) *Controller {
	c := &Controller{facts: b, sensors: slices.Clone(b.Sensors)}
	for i := range b.Others {
		c.sensors = append(c.sensors, bmc.Sensor{
			Name: fmt.Sprint("P12V_", i), Owner: bmc.OwnerBMC, Number: byte(0x80 + i),
			Type: bmc.TypeVoltage, Kind: bmc.KindThreshold, States: new(uint16), Value: new(12.1), Unit: "V",
		})
	}
	add := func(r []byte, name string) {
		r = append(append(r, 0xc0|byte(len(name))), name...)
		binary.LittleEndian.PutUint16(r, uint16(len(c.Records)))
		r[2], r[4] = 0x51, byte(len(r)-5)
		c.Records = append(c.Records, r)
	}
	for _, s := range c.sensors {
		add(sensorRecord(s), s.Name)
	}
	for _, fru := range b.FRUs {
		add([]byte{3: 0x11, 5: bmc.OwnerBMC, fru.ID, 0x80, 10: 0x10, 12: fru.Entity, fru.Instance, 0}, fru.Name)
	}
	return c
}

// scale gives a unit's code, and the power of ten that one step of a reading stands for.
func scale(unit string) (code byte, exponent int) {
	return map[string]byte{"°C": 1, "V": 4, "W": 6, "rpm": 18}[unit], map[string]int{"V": -1, "W": 1, "rpm": 2}[unit]
}

// sensorRecord is a record up to its name.
func sensorRecord(s bmc.Sensor) []byte {
	if s.EventOnly && s.Owner == bmc.OwnerBMC {
		return []byte{3: 3, 5: s.Owner, s.LUN, s.Number, s.Entity, s.Instance, s.Type, s.Kind, 15: 0}
	}
	r := []byte{3: 2, 5: s.Owner, s.LUN, s.Number, s.Entity, s.Instance, 0x63, 0, s.Type, s.Kind, 18: 0xff, 0x7f, 0xc0, 30: 0}
	if s.Kind == bmc.KindThreshold && s.Unit != "" {
		unit, exponent := scale(s.Unit)
		r = append(r, make([]byte, 16)...)
		r[3], r[18], r[19], r[20], r[21], r[24], r[29] = 1, 0, 0, 0, unit, 1, byte(exponent)<<4
	}
	return r
}

// FRUData gives what a FRU stores.
func FRUData(fru bmc.FRU) []byte {
	sealed := func(data []byte) []byte {
		var sum byte
		for _, b := range data {
			sum -= b
		}
		return append(data, sum)
	}
	header, areas := []byte{1, 6: 0}, []byte{}
	add := func(slot, fixed int, fields ...string) {
		area := make([]byte, fixed)
		for _, field := range fields {
			area = append(append(area, 0xc0|byte(len(field))), field...)
		}
		area = append(area, 0xc1)
		area = append(area, make([]byte, 7-len(area)%8)...)
		area[0], area[1] = 1, byte(len(area)/8+1)
		header[slot], areas = byte(1+len(areas)/8), append(areas, sealed(area)...)
	}
	add(2, 3, "", fru.ChassisSerial)
	add(3, 6, "", "", fru.BoardSerial, "", "")
	add(4, 3, fru.Maker, fru.Model, fru.PartNumber, "", fru.ProductSerial, "", "")
	return append(sealed(header), areas...)
}

// Close does nothing.
func (*Controller) Close() error { return nil }

// Ask knows only commands that read, by their numbers in the specification.
func (c *Controller) Ask(_ context.Context, request collect.IPMIRequest) ([]byte, error) {
	const notPresent = 0xcb
	le, data, log := binary.LittleEndian, request.Data, or0(c.facts.Log)
	switch request.Command {
	case 0x0601:
		var major, minor byte
		_, err := fmt.Sscanf(c.facts.Firmware, "%d.%x", &major, &minor)
		id := le.AppendUint32([]byte{0, 0x20, 1, major, minor, 2, 0xbf}, uint32(c.facts.Manufacturer))
		return le.AppendUint16(id[:10], uint16(c.facts.Product)), err
	case 0x042d:
		for _, s := range c.sensors {
			if s.Number == data[0] && s.LUN == request.LUN && !s.EventOnly {
				return sensorReading(s), nil
			}
		}
	case 0x0a10, 0x0a11:
		if i := slices.IndexFunc(c.facts.FRUs, func(f bmc.FRU) bool { return f.ID == data[0] }); i >= 0 {
			stored := FRUData(c.facts.FRUs[i])
			if request.Command == 0x0a10 {
				return append(le.AppendUint16([]byte{0}, uint16(len(stored))), 0), nil
			}
			return append([]byte{0, data[3]}, stored[le.Uint16(data[1:]):][:data[3]]...), nil
		}
	case 0x0a22:
		return []byte{0, 0x34, 0x12}, nil
	case 0x0a23:
		if id := int(le.Uint16(data[2:])); id < len(c.Records) {
			rest := c.Records[id][data[4]:]
			return append(nextID(id+1, id+1 == len(c.Records)), rest[:min(len(rest), int(data[5]))]...), nil
		}
	case 0x0a40:
		info := le.AppendUint16([]byte{0, 0x51}, uint16(len(log.Events)))
		info = le.AppendUint16(info, map[bool]uint16{false: 8192}[log.Full])
		return append(le.AppendUint32(append(info, 0, 0, 0, 0), log.Erased), 2), nil
	case 0x0a43:
		for i, e := range log.Events {
			if id := le.Uint16(data[2:]); id == 0 || id == le.Uint16(e[:]) {
				next := log.Events[(i+1)%len(log.Events)]
				return append(nextID(int(le.Uint16(next[:])), i+1 == len(log.Events)), e[:]...), nil
			}
		}
	default:
		panic(fmt.Sprintf("the BMC was sent the command %#04x, which is not known to only read", request.Command))
	}
	return []byte{notPresent}, nil
}

func nextID(id int, last bool) []byte {
	if last {
		id = 0xffff
	}
	return binary.LittleEndian.AppendUint16([]byte{0}, uint16(id))
}

func sensorReading(s bmc.Sensor) []byte {
	if s.States == nil {
		return []byte{0, 0, 0xe0, 0, 0}
	} else if s.Kind != bmc.KindThreshold {
		return binary.LittleEndian.AppendUint16([]byte{0, 0, 0xc0}, *s.States|0x8000)
	}
	crossed := byte(0xc0)
	for bit, offset := range []int{0, 2, 4, 7, 9, 11} {
		crossed |= byte(*s.States>>offset&1) << bit
	}
	_, exponent := scale(s.Unit)
	return []byte{0, byte(math.Round(or0(s.Value) / math.Pow10(exponent))), 0xc0, crossed}
}
