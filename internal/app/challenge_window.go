package app

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/manifests"
)

// clockSlack opens a window early, so that a clock which is a little behind refuses no fresh challenge.
const clockSlack = time.Hour

// DefaultValidFor is the length of a window whose end is not given.
const DefaultValidFor = "14d"

// Window is when a challenge may be answered, as the user wrote it. It opens now, unless From says otherwise.
type Window struct{ From, Until, ValidFor *string }

func (w Window) set(c *challenge.Challenge, now time.Time) (err error) {
	start := now.UTC().Truncate(time.Second)
	c.NotBefore = start.Add(-clockSlack)
	if w.From != nil {
		if start, err = readTime("--from", *w.From, 0); err != nil {
			return err
		}
		c.NotBefore = start
	}
	if c.NotAfter, err = w.end(start); err != nil {
		return err
	}
	if c.NotAfter.Before(now) || !c.NotAfter.After(c.NotBefore) {
		return fmt.Errorf("no run could fit the window %s, since it is empty or past: close it later", c.Window())
	}
	return nil
}

func (w Window) end(start time.Time) (time.Time, error) {
	switch {
	case w.Until != nil && w.ValidFor != nil:
		return time.Time{}, errors.New("--until and --valid-for both close the window: give one")
	case w.Until != nil:
		return readTime("--until", *w.Until, 24*time.Hour-time.Second)
	}
	length, err := readLength(valueOr(w.ValidFor, DefaultValidFor))
	return start.Add(length), err
}

// readTime adds timeOfDay to a bare date. A time needs its zone, since customer and vendor seldom share one.
func readTime(flag, value string, timeOfDay time.Duration) (time.Time, error) {
	value = strings.ToUpper(strings.TrimSpace(value))
	if day, err := time.Parse(time.DateOnly, value); err == nil {
		return day.Add(timeOfDay), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if t, err := time.Parse(layout, strings.Replace(value, " ", "T", 1)); err == nil {
			return t.UTC(), nil
		}
	}
	return time.Time{}, fmt.Errorf("%s: %q is no date such as 2027-01-15, "+
		"nor a time with its zone such as 2027-01-15T09:00+08:00", flag, value)
}

func readLength(value string) (time.Duration, error) {
	const longest = 3650 * 24 * time.Hour
	var length manifests.Duration
	if length.UnmarshalText([]byte(value)) != nil || length <= 0 || time.Duration(length) > longest {
		return 0, fmt.Errorf("--valid-for: %q is no length such as 36h or 14d, up to 3650d", value)
	}
	return time.Duration(length), nil
}
