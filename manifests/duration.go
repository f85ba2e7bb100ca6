package manifests

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
)

// Duration is a length of time, written "10s", "5 min", "1h30m" or "3d". Suites and flags all read it here.
type Duration time.Duration

// daysForm splits off the days, which time.ParseDuration does not know. A day is 24 hours.
var daysForm = regexp.MustCompile(`^([\d.]+)d(?:ays?)?(\d.*)?$`)

// UnmarshalText reads a duration.
func (d *Duration) UnmarshalText(data []byte) error {
	rest, days := strings.ToLower(strings.Join(strings.Fields(string(data)), "")), "0"
	if parts := daysForm.FindStringSubmatch(rest); parts != nil {
		days, rest = parts[1], cmp.Or(parts[2], "0")
	}
	hourEachDay, daysErr := time.ParseDuration(days + "h")
	value, err := time.ParseDuration(strings.NewReplacer("min", "m", "sec", "s").Replace(rest))
	if daysErr != nil || err != nil || value < 0 || hourEachDay > (math.MaxInt64-value)/24 {
		return fmt.Errorf("%q is not a duration: write one like 10s, 5m, 1h30m or 3d", data)
	}
	*d = Duration(24*hourEachDay + value)
	return nil
}

// MarshalText writes what UnmarshalText reads.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// String gives days as hours, which is how bundles hold them.
func (d Duration) String() string { return time.Duration(d).String() }

// Seconds gives the duration in seconds.
func (d Duration) Seconds() float64 { return time.Duration(d).Seconds() }
