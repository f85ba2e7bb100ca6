package bmc

import (
	"slices"
	"testing"
)

func TestReadingsAreConverted(t *testing.T) {
	for want, c := range map[string]struct{ format, unit, formula, m, mHigh, b, bHigh, exponents, reading byte }{
		"12.12 V":  {unit: 4, m: 6, exponents: 0xe0, reading: 202},
		"-5 °C":    {format: 0x80, unit: 1, m: 1, reading: 0xfb},
		"-4 °C":    {format: 0x40, unit: 1, m: 1, reading: 0xfb},
		"9000 rpm": {unit: 18, m: 0x2c, mHigh: 0x40, reading: 30},
		"-12.8 V":  {unit: 4, m: 0xfe, mHigh: 0xc0, b: 0xf4, bHigh: 0xc0, exponents: 0xf1, reading: 4},
		"40 %":     {format: 1, m: 1, reading: 40},
		"0.25":     {formula: 7, m: 1, reading: 4},
		"":         {formula: 0x70, m: 1, reading: 4},
	} {
		var s Sensor
		s.Value, s.Unit = convert([]byte{
			20: c.format, c.unit, 23: c.formula, c.m, c.mHigh, c.b, c.bHigh, 29: c.exponents,
		}, c.reading)
		if got := s.reading(); got != want {
			t.Errorf("%+v reads %q, want %q", c, got, want)
		}
	}
}

func TestTextsAreDecoded(t *testing.T) {
	for want, field := range map[string][]byte{
		"IPMI": {encodingSixBit, 0x29, 0xdc, 0xa6}, "12-3": {encodingBCD, 0x12, 0xb3}, "0aff": {encodingBinary, 0x0a, 0xff},
		"Müller": {encodingLatin, 'M', 0xfc, 'l', 'l', 'e', 'r', ' ', 0, 'x'},
	} {
		if got := decode(field[0], field[1:]); got != want {
			t.Errorf("%x reads %q, want %q", field, got, want)
		}
	}
	if got := decode(encodingLatin, []byte("a\x1b[2J")); slices.Contains([]byte(got), 0x1b) {
		t.Errorf("%q would drive a terminal", got)
	}
}

func TestOneRecordForSeveralSensors(t *testing.T) {
	var repo repository
	repo.add([]byte{3: recordCompact, 5: OwnerBMC, 7: 0x70, EntitySupply, 1, 23: 2, 0x81, 31: 0xc2, 'P', 'S'})
	if s := repo.sensors; len(s) != 2 || s[0].Name != "PS1" || s[1].Name != "PS2" || s[1].Number != 0x71 || s[1].Instance != 2 {
		t.Errorf("the sensors are %+v", s)
	}
}

func TestACorruptFRUHasNoSerial(t *testing.T) {
	data := []byte{1, 0, 1, 0, 0, 0, 0, 0xfe, 1, 2, 0x17, 0xc0, 0xc3, 'A', 'B', 'C', 0xc1, 0, 0, 0, 0, 0, 0, 0xdc}
	if got := (FRU{}).with(data).serial(); got != "ABC" {
		t.Errorf("the serial is %q", got)
	}
	data[13]++
	if got := (FRU{}).with(data).serial(); got != "" {
		t.Errorf("the corrupt serial is %q", got)
	}
}
