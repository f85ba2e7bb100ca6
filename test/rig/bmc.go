package rig

import (
	"context"
	"encoding/binary"
	"fmt"
	"io/fs"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/collect/bmc"
)

// Numbers of the sensors of HealthyBMC. Supply n and fan n have the first one's number plus n-1.
const (
	SensorSupply     = 0
	SensorRedundancy = 6
	SensorInlet      = 7
	SensorFan        = 8
)

// HealthyBMC is that of a server with six power supplies and four fans. Its log is as racking leaves it.
func HealthyBMC() *bmc.Facts {
	b := &bmc.Facts{
		State: bmc.StateOK, Firmware: "1.23", Manufacturer: 32473, Product: 821, Others: 8, Log: &bmc.Log{},
		FRUs: []bmc.FRU{{
			Maker: "Example Systems", Model: "ES-821", PartNumber: "ES-821-00",
			ProductSerial: "ES2603A0117", BoardSerial: "EB2602K0451", ChassisSerial: "EC2601C0090",
		}},
	}
	add := func(s bmc.Sensor, states uint16) {
		s.Owner, s.Number, s.States = bmc.OwnerBMC, byte(len(b.Sensors)), &states
		b.Sensors = append(b.Sensors, s)
	}
	for n := byte(1); n <= 6; n++ {
		place := bmc.Place{Entity: bmc.EntitySupply, Instance: n}
		add(bmc.Sensor{Name: fmt.Sprintf("PSU%d Status", n), Type: bmc.TypeSupply, Kind: bmc.KindSpecific, Place: place}, 1)
		b.FRUs = append(b.FRUs, bmc.FRU{
			ID: n, Name: fmt.Sprint("PSU", n), Place: place,
			Maker: "Example Power", Model: "EP-3000", ProductSerial: fmt.Sprint("EP30K0042", n),
		})
	}
	add(bmc.Sensor{Name: "PSU Redundancy", Type: bmc.TypePowerUnit, Kind: bmc.KindRedundancy}, 1)
	add(bmc.Sensor{
		Name: "Inlet Temp", Type: bmc.TypeTemperature, Kind: bmc.KindThreshold,
		Place: bmc.Place{Entity: bmc.EntityInlet, Instance: 1}, Value: new(23.0), Unit: "°C",
	}, 0)
	for n := range 4 {
		add(bmc.Sensor{
			Name: fmt.Sprint("FAN", n+1), Type: bmc.TypeFan, Kind: bmc.KindThreshold,
			Value: new(6200 + 100*float64(n)), Unit: "rpm",
		}, 0)
	}
	const inputLost = 3
	LogEvent(b, b.Sensors[SensorSupply+1], inputLost, true)
	LogEvent(b, b.Sensors[SensorSupply+1], inputLost, false)
	return b
}

// LogEvent adds to the log that a sensor asserted or deasserted a state, a minute after the record before.
func LogEvent(b *bmc.Facts, s bmc.Sensor, offset byte, asserted bool) {
	id, stamp := uint16(1), uint32(1772100000)
	if n := len(b.Log.Events); n > 0 {
		last := b.Log.Events[n-1]
		id, stamp = binary.LittleEndian.Uint16(last[:])+1, binary.LittleEndian.Uint32(last[3:])+60
	}
	e := bmc.Event{2: 2, 7: s.Owner, s.LUN, 4, s.Type, s.Number, s.Kind, offset, 0xff, 0xff}
	binary.LittleEndian.PutUint16(e[:], id)
	binary.LittleEndian.PutUint32(e[3:], stamp)
	if !asserted {
		e[12] |= 0x80
	}
	b.Log.Events = append(b.Log.Events, e)
}

// WithBMC gives a host a BMC, or for nil none, and the facts that reading it gives.
func WithBMC(f *record.Fingerprint, b *bmc.Facts) *record.Fingerprint {
	bmc.Source().ReadInto(f, CaptureBMC(b))
	return f
}

// EditBMC plants a fault in a host's BMC.
func EditBMC(f *record.Fingerprint, edit func(*bmc.Facts)) {
	b := bmc.Of(f)
	edit(b)
	WithBMC(f, b)
}

// OpenBMC stands in for Linux's driver.
func OpenBMC(b *bmc.Facts) func(string) (collect.IPMI, error) {
	return func(string) (collect.IPMI, error) {
		if b == nil || b.State == bmc.StateAbsent {
			return nil, fs.ErrNotExist
		} else if b.State == bmc.StateDenied {
			return nil, fs.ErrPermission
		}
		return NewController(b), nil
	}
}

// CaptureBMC gives the raw output of a BMC, which is nil if there is none.
func CaptureBMC(b *bmc.Facts) collect.Raw {
	return bmc.Source().Capture(context.Background(), &collect.Machine{Root: "/dev/null", OpenIPMI: OpenBMC(b)}, nil)
}
