package manifests

import (
	"math"
	"strings"
	"testing"
	"time"
)

func TestQuantityIn(t *testing.T) {
	for _, c := range []struct {
		text, unit string
		want       float64
		refused    string
	}{
		{text: "620 TFLOPS", unit: TFLOPS, want: 620},
		{text: " 0.62pflops ", unit: TFLOPS, want: 620},
		{text: "4.3\u00a0TB/s", unit: GBps, want: 4300},
		{text: "1024 MiB/s", unit: GBps, want: 1.073741824},
		{text: "400 Gbps", unit: Gbps, want: 400},
		{text: "2500 ns", unit: Microseconds, want: 2.5},
		{text: "2.5 us", unit: Microseconds, want: 2.5},
		{text: "90 Images/s", unit: "images/s", want: 90},
		{text: "3", unit: "", want: 3},
		{text: "400 Gb/s", unit: GBps, refused: "give it in GB/s"},
		{text: "400 GB/s", unit: Gbps, refused: "give it in Gb/s"},
		{text: "400 gb/s", unit: Gbps, refused: "bytes or bits"},
		{text: "400 GBps", unit: Gbps, refused: "bytes or bits"},
		{text: "620 TOPS", unit: TFLOPS, refused: "give it in TFLOPS"},
		{text: "620", unit: TFLOPS, refused: "write 620 TFLOPS"},
		{text: "3 s", unit: "", refused: "plain number"},
		{text: "1,200 TFLOPS", unit: TFLOPS, refused: "no separators"},
		{text: "1 200 TFLOPS", unit: TFLOPS, refused: "no separators"},
		{text: "NaN GB/s", unit: GBps, refused: "not a number"},
		{text: "1e999 GB/s", unit: GBps, refused: "out of range"},
	} {
		var q Quantity
		got, err := 0.0, q.UnmarshalText([]byte(c.text))
		if err == nil {
			got, err = q.In(c.unit)
		}
		if c.refused != "" && (err == nil || !strings.Contains(err.Error(), c.refused)) ||
			c.refused == "" && (err != nil || math.Abs(got-c.want) > 1e-9) {
			t.Errorf("%q in %q = %v, %v; want %v, %q", c.text, c.unit, got, err, c.want, c.refused)
		}
	}
}

func TestSize(t *testing.T) {
	for text, want := range map[string]Size{"8 GiB": 8 << 30, "8gib": 8 << 30, "1.5 KiB": 1536, "4096": 4096, "1 MB": 1e6, "8G": -1, "0.5": -1, "-1": -1, "1 GB/s": -1} {
		var got, again Size
		err := got.UnmarshalText([]byte(text))
		if (err != nil) != (want < 0) ||
			err == nil && (got != want || again.UnmarshalText([]byte(got.String())) != nil || again != want) {
			t.Errorf("%q = %d, %v, and reads back as %d; want %d", text, got, err, again, want)
		}
	}
}

func TestDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{"10s": 10 * time.Second, "5 MIN": 5 * time.Minute, "1h 30m": 90 * time.Minute, "10": -1, "-1s": -1,
		"3d": 72 * time.Hour, "1.5 Days": 36 * time.Hour, "1d 12h": 36 * time.Hour,
		"d": -1, "-1d": -1, "1d-1h": -1, "1d5": -1, "1.2.3d": -1, "200000d": -1} {
		var got Duration
		if err := got.UnmarshalText([]byte(text)); (err != nil) != (want < 0) ||
			err == nil && time.Duration(got) != want {
			t.Errorf("%q = %v, %v; want %v", text, got, err, want)
		}
	}
}
