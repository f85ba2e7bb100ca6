package rule

import (
	"cmp"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// NotCalibrated is the source of a level that is our own judgement.
const NotCalibrated = "not calibrated"

// Table says how the counters or sensors of one kind of part are graded.
// docs/reference/health.md is checked against it.
type Table struct {
	Title string
	Rows  []Row
	// StuckCode and StuckFix, if set, replace a row's own for a counter that is at its maximum.
	StuckCode, StuckFix string
}

// Row holds readings that are graded alike. It has either levels and their Source, or Information.
type Row struct {
	// Names are those in the fingerprint or the telemetry.
	Names []string
	// What names a counter in a finding. Nil means its name.
	What *record.Phrase
	// Format words a sensor's finding, from its value.
	Format    string
	Code, Fix string

	// Rise holds a counter's growth during the run, and Highest the highest reading of a counter or sensor.
	Rise, Highest Levels
	// LifetimeFix marks a counter that no restart clears. It is the fix for a count from before the run.
	LifetimeFix string
	// Full is where a counter of under 32 bits stops.
	Full   uint64
	Source string

	// Information says why the readings have no levels.
	Information string
}

// Levels say from where a reading warns and fails. Ordered fails only under an order.
type Levels struct {
	Warn, Ordered, Fail Level
	// PowerSaving says that a laptop's power saving can reach Fail, which then only warns.
	PowerSaving bool
	// Reason is that of a failure. record.ReasonUncorrectable makes it stand until the part is replaced.
	Reason record.Reason
}

// AnyUncorrectable fails from the first error, which no later pass clears.
func AnyUncorrectable() Levels { return Levels{Fail: From(1), Reason: record.ReasonUncorrectable} }

// Level is reached by a value of From or more. The zero Level is never reached.
type Level struct {
	From float64
	// AMinute is a rate that a count must also exceed, since a long time gathers more errors than a short one.
	AMinute float64
}

// From gives a level that takes no account of time.
func From(value float64) Level { return Level{From: value} }

// Flood is the level at which corrected errors since boot fail. It is far above what a healthy part gathers.
func Flood() Level { return Level{From: 100_000, AMinute: 1} }

// status gives "" where no level is reached.
func (l Levels) status(c *Check, value, minutes float64) record.Status {
	reached := func(level Level) bool {
		return level.From > 0 && value >= level.From && value > min(level.AMinute*minutes, 1<<31)
	}
	switch {
	case reached(l.Fail) || c.Expect != nil && reached(l.Ordered):
		return FailIf(!l.PowerSaving || !c.SavesPower())
	case reached(l.Warn):
		return record.Warn
	}
	return ""
}

// Symptom is a reading that has reached a level.
type Symptom struct {
	Status    record.Status
	Code, Fix string
	Phrase    *record.Phrase
	Reason    record.Reason
}

// Counts holds one part's counters by name. One that is unknown is left out.
type Counts map[string]uint64

// Known leaves out the counts that are nil.
func Known(counts map[string]*uint64) Counts {
	known := Counts{}
	for name, n := range counts {
		if n != nil {
			known[name] = *n
		}
	}
	return known
}

// Counters holds a part's counters to their levels. find gives nil for a fingerprint that lacks the part.
func Counters[T any](c *Check, table Table, find func(*record.Fingerprint) *T, read func(*T) Counts) []Symptom {
	return CountersDuring(c, table, find, read, nil)
}

// KernelCounters is Counters for a fingerprint's KernelCounts, which it follows through the recounts too.
func KernelCounters[T any](c *Check, table Table, find func(*record.Fingerprint) *T, read func(*T) Counts) []Symptom {
	if !slices.ContainsFunc(c.Looks, func(look Look) bool { return look.Recounted != nil }) {
		return Counters(c, table, find, read)
	}
	again := make([]Counts, len(c.Looks))
	for i, look := range c.Looks {
		if part := find(cmp.Or(look.Recounted, look.Fingerprint)); part != nil {
			again[i] = read(part)
		}
	}
	return CountersDuring(c, table, find, read, func(i int, name string) (counts []uint64) {
		first, known := again[i][name]
		if !known || c.Looks[i].Closing {
			return nil
		}
		if next := i + 1; next < len(c.Looks) && c.Looks[next].Closing && c.Looks[next].BootID == c.Looks[i].BootID {
			if last, known := again[next][name]; known {
				return []uint64{first, last}
			}
		}
		return []uint64{first}
	})
}

// During gives a counter from each reading of the session that the ith look opens.
type During func(i int, name string) []uint64

// CountersDuring also follows each counter through those readings. during is nil if they count no error.
func CountersDuring[T any](
	c *Check, table Table, find func(*record.Fingerprint) *T, read func(*T) Counts, during During,
) []Symptom {
	counts, counted := make([]Counts, len(c.Looks)), during != nil
	for i, look := range c.Looks {
		if part := find(look.Fingerprint); part != nil {
			counts[i] = read(part)
			for _, n := range counts[i] {
				counted = counted || n > 0
			}
		}
	}
	if !counted {
		return nil
	} else if during == nil {
		during = func(int, string) []uint64 { return nil }
	}
	var symptoms []Symptom
	for _, row := range table.Rows {
		if row.Information != "" {
			continue
		}
		for _, name := range row.Names {
			n := c.follow(func(i int) (uint64, bool) {
				count, known := counts[i][name]
				return count, known
			}, func(i int) []uint64 { return during(i, name) })
			if n.Most == 0 {
				continue
			}
			if s := c.counter(table, row, cmp.Or(row.What, record.Say("%s", name)), n); s.Status != "" {
				symptoms = append(symptoms, s)
			}
		}
	}
	return symptoms
}

func (c *Check) counter(table Table, row Row, what *record.Phrase, n Counter) Symptom {
	if n.Most == row.Full || n.Most == 1<<32-1 || n.Most == 1<<64-1 {
		return Symptom{
			record.Fail, cmp.Or(table.StuckCode, row.Code), cmp.Or(table.StuckFix, row.Fix),
			record.Say("the count of %s is stuck at its maximum, %d, and hides new errors", what, n.Most),
			row.Highest.Reason,
		}
	}
	total := Symptom{
		row.Highest.status(c, float64(n.Most), c.minutesUp()), row.Code, row.Fix,
		record.Say("%s: %d since boot", what, n.Most), row.Highest.Reason,
	}
	if row.LifetimeFix != "" {
		n.Rose = max(n.Rose, n.Grew) // what came between two sessions counts too
		total.Fix, total.Phrase = row.LifetimeFix, record.Say("%s: %d in its life", what, n.Most)
	}
	// The suite and the tests between nodes are judged separately, so that a long
	// quiet stretch in one cannot hide a burst in the other.
	status := slices.MaxFunc([]record.Status{
		row.Rise.status(c, float64(n.Rose-n.across), c.Minutes),
		row.Rise.status(c, float64(n.across), c.MinutesAcross),
		row.Rise.status(c, float64(n.Rose), c.Minutes+c.MinutesAcross),
	}, byGravity)
	if byGravity(total.Status, status) > 0 {
		return total
	}
	return Symptom{status, row.Code, row.Fix, record.Say("%s rose by %d during the run", what, n.Rose), row.Rise.Reason}
}

// minutesUp is the time in which the counts since boot have gathered. It is a year at most, and where it is
// unknown, so that no uptime excuses a million errors.
func (c *Check) minutesUp() float64 {
	const year = 365 * 24 * 60
	var minutes float64
	for _, look := range c.Looks {
		if look.UptimeSeconds == nil {
			return year
		}
		minutes = max(minutes, *look.UptimeSeconds/60)
	}
	return min(minutes, year)
}

// Readings holds the highest values of a part's sensors, by name, to their levels.
func (c *Check) Readings(table Table, highest map[string]float64) []Symptom {
	var symptoms []Symptom
	for _, row := range table.Rows {
		for _, name := range row.Names {
			if status := row.Highest.status(c, highest[name], 0); status != "" {
				symptoms = append(symptoms, Symptom{
					Status: status, Code: row.Code, Fix: row.Fix, Phrase: record.Say(row.Format, highest[name]),
				})
			}
		}
	}
	return symptoms
}

// Report makes one finding of a part's symptoms for each code. It names the gravest, and has the fix of the first.
func (c *Check) Report(part record.Labels, symptoms []Symptom) {
	const mostNamed = 4
	slices.SortStableFunc(symptoms, func(a, b Symptom) int { return byGravity(b.Status, a.Status) })
	for len(symptoms) > 0 {
		lead := symptoms[0]
		var phrases []*record.Phrase
		for _, s := range symptoms {
			if s.Code == lead.Code && s.Status == record.Fail {
				lead.Reason = cmp.Or(lead.Reason, s.Reason)
			}
			said := func(p *record.Phrase) bool { return p.String() == s.Phrase.String() }
			if s.Code == lead.Code && len(phrases) < mostNamed && !slices.ContainsFunc(phrases, said) {
				phrases = append(phrases, s.Phrase)
			}
		}
		phrase := Join(phrases)
		if part == nil {
			phrase = record.Say("On the host, %s.", phrase)
		}
		c.Fault(lead.Status, lead.Code, part, phrase, lead.Fix)
		c.Because(lead.Reason)
		symptoms = slices.DeleteFunc(symptoms, func(s Symptom) bool { return s.Code == lead.Code })
	}
}

func byGravity(a, b record.Status) int {
	order := []record.Status{record.Warn, record.Fail}
	return cmp.Compare(slices.Index(order, a), slices.Index(order, b))
}
