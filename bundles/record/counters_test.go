package record

import (
	"bytes"
	"encoding/csv"
	"reflect"
	"strings"
	"testing"
)

func countersOf(readings ...Reading) []byte {
	rows := [][]string{ReadingHeader()}
	for _, r := range readings {
		rows = append(rows, r.Row())
	}
	var out bytes.Buffer
	_ = csv.NewWriter(&out).WriteAll(rows) // a buffer takes all
	return out.Bytes()
}

func someReadings() []Reading {
	return []Reading{{
		Seconds: 0.074, GPU: "a", Occasion: SessionOpens, PCIeGeneration: new(5), PCIeWidth: new(16), Listening: true,
		Totals:   Totals{new(2357.0), new(1.5), new(2.5), new(3.5), new(4.5)},
		Counters: 9, Errors: map[string]uint64{"pcie_replays": 1<<64 - 1, "nvlink3.crc": 2},
	}, {
		Seconds: 9, GPU: "a", Occasion: NoAnswer, Detail: `it said "no", twice`, Xids: []int{79, 45},
	}}
}

func TestCountersAreReadAsWritten(t *testing.T) {
	data := append(countersOf(someReadings()...), "9.5,a,ti"...)
	got, err := ReadCounters(data, 100)
	if err != nil || !reflect.DeepEqual(got, Readings{"a": someReadings()}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestDamagedCounters(t *testing.T) {
	for old, c := range map[string][2]string{
		"energy_j,": {"", "line 1 does not name"}, "2357": {"NaN", "line 2: energy_j"}, "crc:2": {"crc", "line 2: errors"},
		"79 45": {"79 x", "line 3: xids"}, ",9,": {",1,", "line 2: errors"}, "true,": {"true", "wrong number of fields"},
	} {
		_, err := ReadCounters(bytes.Replace(countersOf(someReadings()...), []byte(old), []byte(c[0]), 1), 100)
		if err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%q as %q: the error is %v, want %q", old, c[0], err, c[1])
		}
	}
}

func TestCountersAreBounded(t *testing.T) {
	if got, err := ReadCounters(countersOf(someReadings()...), 1); err == nil || len(got["a"]) != 1 {
		t.Errorf("got %v, %v", got, err)
	}
}

func FuzzReadCounters(f *testing.F) {
	f.Add(countersOf(someReadings()...))
	f.Fuzz(func(t *testing.T, data []byte) {
		all, _ := ReadCounters(data, 100)
		for gpu, own := range all {
			again, err := ReadCounters(countersOf(own...), 100)
			if err != nil || len(again.Xids(gpu)) != len(all.Xids(gpu)) && !strings.Contains(gpu, "\r") {
				t.Errorf("what was read does not read again: %v", err)
			}
			for _, s := range all.Sampled(gpu) {
				if !(s.Seconds() > 0 && s.Throttled(ThrottlePowerCap) >= 0) {
					t.Errorf("got the stretch %+v", s)
				}
			}
		}
	})
}
