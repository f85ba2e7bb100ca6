package report

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// timeline is the sensors of a whole run, its attempts laid end to end, since the host's clock may jump between them.
type timeline struct {
	// These hold, by accelerator, each bucket's mean power and clock, and its highest temperature.
	power, temperature, clock map[string][]reading
	seconds                   float64
	// unread is why a part of the record is left out.
	unread error
}

type reading struct{ seconds, value float64 }

// timelinePoints is about as many as a printed chart can tell apart.
const timelinePoints = 150

func timelineOf(ev *evidence.Node) timeline {
	t := timeline{power: map[string][]reading{}, temperature: map[string][]reading{}, clock: map[string][]reading{}}
	for _, step := range ev.Plan.Steps {
		attempts, err := ev.Attempts(step.ID)
		t.unread = cmp.Or(t.unread, err)
		for _, attempt := range attempts {
			buckets, err := ev.Telemetry(step.ID, attempt.Number)
			t.unread = cmp.Or(t.unread, err)
			start := t.seconds
			for _, b := range buckets {
				t.seconds = max(t.seconds, start+b.LastSeconds)
				if b.PowerWatts != nil {
					t.power[b.GPU] = append(t.power[b.GPU], reading{start + b.Seconds, b.PowerWatts.Mean})
				}
				if b.SMClockMHz != nil {
					t.clock[b.GPU] = append(t.clock[b.GPU], reading{start + b.Seconds, b.SMClockMHz.Mean})
				}
				if b.TemperatureC != nil {
					t.temperature[b.GPU] = append(t.temperature[b.GPU], reading{start + b.Seconds, b.TemperatureC.Max})
				}
			}
		}
	}
	return t
}

func (l locale) sensorSection(r *Report) section {
	s := section{ID: "sensors", Title: l.say("Power and temperature over time"), Note: l.say("No sensor was recorded.")}
	t := r.sensors
	unit, axis := 60.0, l.say("minutes")
	if t.seconds > 3*3600 {
		unit, axis = 3600, l.say("hours")
	}
	var ticks []tick
	for n, step := 0.0, roundStep(t.seconds/unit); n <= 6; n++ {
		ticks = append(ticks, tick{n * step * unit, short(n * step)})
	}
	names := map[string]string{}
	for _, part := range vendors.Parts(r.Host) {
		names[part.SensorKey] = part.Title()
	}
	draw := func(title string, readings map[string][]reading) {
		var curves []curve
		for _, key := range slices.Sorted(maps.Keys(readings)) {
			line := thinned(readings[key], t.seconds/timelinePoints)
			line.name = cmp.Or(names[key], key)
			curves = append(curves, line)
		}
		slices.SortStableFunc(curves, func(a, b curve) int {
			return cmp.Or(len(a.name)-len(b.name), cmp.Compare(a.name, b.name))
		})
		if curves != nil {
			s.Note = l.say("The steps are laid end to end. Each point is the highest reading of its stretch.")
			s.Charts = append(s.Charts, plot(title, axis, curves[:min(len(curves), maxDevices)], ticks))
		}
	}
	draw(l.say("Power, W"), t.power)
	draw(l.say("Temperature, °C"), t.temperature)
	draw(l.say("Clock, MHz"), t.clock)
	if t.unread != nil {
		s.Note = text.Join(" ", s.Note, l.say("Part of the record cannot be read: %v", t.unread))
	}
	return s
}

// thinned keeps the highest reading of each stretch, so that no peak is lost.
func thinned(readings []reading, stretch float64) curve {
	var line curve
	next := math.Inf(-1)
	for _, r := range readings {
		if last := len(line.y) - 1; last >= 0 && r.seconds <= next {
			line.y[last] = max(line.y[last], r.value)
			continue
		}
		line.x, line.y, next = append(line.x, r.seconds), append(line.y, r.value), r.seconds+stretch
	}
	return line
}
