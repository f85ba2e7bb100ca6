package manifests

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// The units that measurements are given in. A metric has one, whatever its tool printed.
const (
	TFLOPS       = "TFLOPS"
	TOPS         = "TOPS"
	GBps         = "GB/s"
	Gbps         = "Gb/s"
	Microseconds = "µs"
	Seconds      = "s"
	Bytes        = "B"
	Percent      = "%"
	MHz          = "MHz"
)

// unit is a spelling that a suite may use, as a multiple of its kind's base.
type unit struct {
	name, base string
	factor     float64
}

var units = []unit{
	{"GFLOPS", TFLOPS, 1e-3}, {TFLOPS, TFLOPS, 1}, {"PFLOPS", TFLOPS, 1e3},
	{"GOPS", TOPS, 1e-3}, {TOPS, TOPS, 1},
	{"B/s", GBps, 1e-9}, {"kB/s", GBps, 1e-6}, {"KiB/s", GBps, 0x1p10 / 1e9},
	{"MB/s", GBps, 1e-3}, {GBps, GBps, 1}, {"TB/s", GBps, 1e3},
	{"MiB/s", GBps, 0x1p20 / 1e9}, {"GiB/s", GBps, 0x1p30 / 1e9},
	{"b/s", Gbps, 1e-9}, {"kb/s", Gbps, 1e-6}, {"Mb/s", Gbps, 1e-3}, {Gbps, Gbps, 1}, {"Tb/s", Gbps, 1e3},
	{"Mbps", Gbps, 1e-3}, {"Gbps", Gbps, 1},
	{"Mbit/s", Gbps, 1e-3}, {"Gbit/s", Gbps, 1},
	{"ns", Microseconds, 1e-3}, {Microseconds, Microseconds, 1}, {"μs", Microseconds, 1}, {"us", Microseconds, 1},
	{"ms", Microseconds, 1e3}, {Seconds, Microseconds, 1e6},
	{"min", Microseconds, 60e6}, {"h", Microseconds, 3600e6}, {"d", Microseconds, 86400e6},
	{Bytes, Bytes, 1}, {"kB", Bytes, 1e3}, {"MB", Bytes, 1e6}, {"GB", Bytes, 1e9}, {"TB", Bytes, 1e12},
	{"KiB", Bytes, 0x1p10}, {"MiB", Bytes, 0x1p20}, {"GiB", Bytes, 0x1p30}, {"TiB", Bytes, 0x1p40},
}

// findUnit ignores letter case, unless case is all that tells bits from bytes.
// A unit that it does not know, such as a site's "images/s", is its own base.
func findUnit(name string) (unit, error) {
	var loose []unit
	for _, u := range units {
		if u.name == name {
			return u, nil
		}
		if strings.EqualFold(u.name, name) {
			loose = append(loose, u)
		}
	}
	switch {
	case len(loose) == 0:
		return unit{name, name, 1}, nil
	case strings.EqualFold(name, "gbps") && strings.Contains(name, "B"),
		strings.EqualFold(name, "mbps") && strings.Contains(name, "B"):
		return unit{}, fmt.Errorf("%q could mean bytes or bits: write %s or %s", name, GBps, Gbps)
	case loose[0].base != loose[len(loose)-1].base:
		return unit{}, fmt.Errorf("%q could mean bytes or bits: write %s or %s", name, loose[0].name, loose[1].name)
	}
	return loose[0], nil
}

// Quantity is a finite number with its unit, such as "430 GB/s".
type Quantity struct {
	Value float64
	Unit  string
}

var quantityForm = regexp.MustCompile(`^([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)[\s\pZ]*((?:[\pL%°].*)?)$`)

// UnmarshalText reads a number and the unit after it.
func (q *Quantity) UnmarshalText(data []byte) error {
	parts := quantityForm.FindStringSubmatch(strings.TrimSpace(string(data)))
	if parts == nil {
		return fmt.Errorf("%q is not a number with a unit: "+
			"write it like 430.5 GB/s, with no separators in the number", data)
	}
	value, err := strconv.ParseFloat(parts[1], 64)
	if err != nil || math.Abs(value) > 1e30 {
		return fmt.Errorf("%s is out of range", parts[1])
	}
	u, err := findUnit(parts[2])
	*q = Quantity{value, u.name}
	return err
}

// MarshalText writes what UnmarshalText reads.
func (q Quantity) MarshalText() ([]byte, error) { return []byte(q.String()), nil }

func (q Quantity) String() string {
	return strings.TrimSpace(strconv.FormatFloat(q.Value, 'f', -1, 64) + " " + q.Unit)
}

// In converts the quantity to another unit of the same kind.
func (q Quantity) In(name string) (float64, error) {
	from, err := findUnit(q.Unit)
	if err != nil {
		return 0, err
	}
	to, err := findUnit(name)
	switch {
	case err != nil:
		return 0, err
	case q.Unit == "" && name != "":
		return 0, fmt.Errorf("%s has no unit: write %s %s", q, q, name)
	case name == "" && q.Unit != "":
		return 0, fmt.Errorf("%s has a unit, but the metric is a plain number", q)
	case !strings.EqualFold(from.base, to.base),
		from.base == GBps && to.base == Gbps, from.base == Gbps && to.base == GBps:
		return 0, fmt.Errorf("%s is the wrong kind of unit here: give it in %s", q.Unit, name)
	}
	return q.Value * from.factor / to.factor, nil
}

// Size is a whole number of bytes, written "8 GiB" or "4096".
type Size int64

// UnmarshalText reads a size.
func (s *Size) UnmarshalText(data []byte) error {
	var q Quantity
	err := q.UnmarshalText(data)
	value := q.Value
	if err == nil && q.Unit != "" {
		value, err = q.In(Bytes)
	}
	if err != nil || value < 0 || value > 1<<53 || value != math.Trunc(value) {
		return fmt.Errorf("%q is not a size: write a whole number of bytes, or one like 64 KiB or 8 GiB", data)
	}
	*s = Size(value)
	return nil
}

// MarshalText writes what UnmarshalText reads.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// String uses the largest binary unit that keeps the size exact.
func (s Size) String() string {
	name := Bytes
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if s == 0 || s%1024 != 0 {
			break
		}
		s, name = s/1024, larger
	}
	return fmt.Sprintf("%d %s", int64(s), name)
}
