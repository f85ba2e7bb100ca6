package compare

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Trend is what became of a lifetime count.
type Trend string

// The trends.
const (
	Steady Trend = "same"
	Rose   Trend = "rose"
	Fell   Trend = "fell"
	// Unread is a count that only one side knows of the same part.
	Unread Trend = "unread"
	// OtherPart is a count of parts that are not known to be the same one, so their difference is no wear.
	OtherPart Trend = "other-part"
)

// Wear is one lifetime count of a part, at the end of each run. A or B is nil where that side does not know it.
type Wear struct {
	// Kind, Place and Serial are those of the part in B, or in A if it was removed.
	Kind   string  `json:"kind"`
	Place  string  `json:"place,omitempty"`
	Serial string  `json:"serial,omitempty"`
	Fate   Fate    `json:"fate"`
	Key    string  `json:"key"`
	What   string  `json:"what"`
	Unit   string  `json:"unit,omitempty"`
	A      *uint64 `json:"a,omitempty"`
	B      *uint64 `json:"b,omitempty"`
	Trend  Trend   `json:"trend"`
}

// Odometer holds the last reading that one run took of each lifetime count.
type Odometer struct {
	taken time.Time
	// counts are by the kind of part, and its place in the run's first fingerprint.
	counts map[[2]string][]collect.Wear
}

// ReadOdometer reads a run's fingerprints. A part that stopped answering during the run keeps its earlier reading.
func ReadOdometer(hosts []*record.Fingerprint) Odometer {
	o := Odometer{counts: map[[2]string][]collect.Wear{}}
	for _, host := range hosts {
		o.taken = host.Taken
		readings := sources.Wear(host)
		for _, p := range Hosts(hosts[0], host).Parts {
			if p.A == nil || p.B == nil || p.Fate == Swapped {
				continue
			}
			at := [2]string{p.Kind, p.A.Place}
			for _, reading := range readings {
				if reading.Kind != p.Kind || reading.Place != p.B.Place {
					continue
				}
				if i := indexOf(o.counts[at], reading.Key); i >= 0 {
					o.counts[at][i] = reading
				} else {
					o.counts[at] = append(o.counts[at], reading)
				}
			}
		}
	}
	return o
}

func indexOf(readings []collect.Wear, key string) int {
	return slices.IndexFunc(readings, func(w collect.Wear) bool { return w.Key == key })
}

func valueOf(readings []collect.Wear, key string) *uint64 {
	if i := indexOf(readings, key); i >= 0 {
		return &readings[i].Value
	}
	return nil
}

func (o Odometer) of(kind string, part *Part) []collect.Wear {
	if part == nil {
		return nil
	}
	return o.counts[[2]string{kind, part.Place}]
}

// hoursTo is nil unless both know their time.
func (o Odometer) hoursTo(later Odometer) *float64 {
	if o.taken.IsZero() || later.taken.IsZero() {
		return nil
	}
	return new(math.Round(later.taken.Sub(o.taken).Hours()*10) / 10)
}

// wearOf follows each part to the place that it has in B.
func wearOf(a, b Odometer, h Hardware) []Wear {
	all := []Wear{}
	for _, p := range h.Parts {
		before, after, part := a.of(p.Kind, p.A), b.of(p.Kind, p.B), cmp.Or(p.B, p.A)
		gauges := slices.Concat(before, after)
		for i, gauge := range gauges {
			if indexOf(gauges, gauge.Key) < i {
				continue
			}
			w := Wear{
				Kind: p.Kind, Place: part.Place, Serial: part.Serial, Fate: p.Fate,
				Key: gauge.Key, What: gauge.What, Unit: gauge.Unit,
				A: valueOf(before, gauge.Key), B: valueOf(after, gauge.Key),
			}
			switch {
			case !p.same():
				w.Trend = OtherPart
			case w.A == nil || w.B == nil:
				w.Trend = Unread
			default:
				w.Trend = map[int]Trend{-1: Fell, 0: Steady, 1: Rose}[cmp.Compare(*w.B, *w.A)]
			}
			all = append(all, w)
		}
	}
	return all
}

// notable is false for a count that stayed, and for a swap of one unworn part for another.
func (w Wear) notable() bool {
	if w.Trend != OtherPart {
		return w.Trend != Steady
	}
	if w.Fate == Unidentified && w.A != nil && w.B != nil {
		return *w.A != *w.B
	}
	return w.A != nil && *w.A > 0 || w.B != nil && *w.B > 0
}

// Worn lists the counts that a reader should see.
func (d Diff) Worn() []Wear {
	worn := []Wear{}
	for _, w := range d.Wear {
		if w.notable() {
			worn = append(worn, w)
		}
	}
	return worn
}

// WearTally counts the lifetime counts by their trend, and says how far apart they were read.
func (d Diff) WearTally() string {
	if len(d.Wear) == 0 {
		return "neither run records a lifetime count"
	}
	counts := map[Trend]int{}
	for _, w := range d.Wear {
		counts[w.Trend]++
	}
	words := []string{text.Count(counts[Steady], "lifetime count") + " the same"}
	for _, trend := range []struct {
		Trend
		words string
	}{{Rose, "rose"}, {Fell, "fell"}, {Unread, "read on one side only"}, {OtherPart, "not of the same part"}} {
		if n := counts[trend.Trend]; n > 0 {
			words = append(words, fmt.Sprint(n, " ", trend.words))
		}
	}
	tally := strings.Join(words, ", ")
	switch hours := d.HoursApart; {
	case hours == nil:
		return tally
	case *hours < 0:
		return fmt.Sprintf("%s; B was read %.1f hours BEFORE A", tally, -*hours)
	default:
		return fmt.Sprintf("%s; B was read %.1f hours after A", tally, math.Abs(*hours))
	}
}

// Row gives the part, the count's name, its two values and what became of it, for a table.
func (w Wear) Row() []string {
	value := func(v *uint64) string {
		if v == nil {
			return "-"
		}
		return text.Join(" ", strconv.FormatUint(*v, 10), w.Unit)
	}
	change := string(w.Fate) + " part"
	switch w.Trend {
	case Rose:
		change = "rose by " + value(new(*w.B-*w.A))
	case Fell:
		change = "FELL by " + value(new(*w.A-*w.B))
	case Steady, Unread:
		change = string(w.Trend)
	case OtherPart:
	}
	return []string{text.Join(" ", w.Kind, w.Place), w.What, value(w.A), value(w.B), change}
}
