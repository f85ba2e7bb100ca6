package plausible

import (
	"maps"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/nvidia"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// tracked is one GPU in one session, with its readings.
type tracked struct {
	*checker
	session record.Session
	number  int
	// opening and closing are the GPU in the session's fingerprints. closing is nil if there is none, or it lacks the GPU.
	opening, closing *record.GPU
	host             *record.Fingerprint
	// readings are its own among all.
	all        record.Readings
	readings   []record.Reading
	violations [4]violation
	xids       []int
	// broken is true of a GPU that an Xid fails. Its sensors and counters may give anything, and accuse nobody.
	broken bool
	// sampled has the stretch of each telemetry.csv, and the rest is what comparing those has shown.
	sampled    map[string]record.Stretch
	energy     energyAccount
	link       linkAccount
	highestMHz float64
}

func (t *tracked) remark(code, format string, args ...any) Breach {
	return Breach{Code: code, Device: bench.GPUName(t.opening.PCI.Address)}.saying(format, args...)
}

func (t *tracked) breach(code, format string, args ...any) {
	t.Breaches = append(t.Breaches, t.remark(code, format, args...))
}

// track gives the GPUs of each session that has readings, and reports a session that should have them.
func (c *checker) track() [][]*tracked {
	all, timed := make([][]*tracked, len(c.Run.Sessions)), violations()
	for i, session := range c.Run.Sessions {
		host := c.fingerprint(session.Before)
		if host == nil || !vendors.Tracks(host, session.Appliance.Revisions.Rules) || c.stoppedAtOnce(i+1) {
			continue
		}
		readings, err := c.Counters(session)
		if err != nil || readings == nil {
			what := Breach{}.saying("%s is gone", record.CountersMember(session.Before))
			if err != nil {
				what = what.saying("the sensors' record cannot be read: %v", err.Error())
			}
			c.lacksReadings(session, what)
			continue
		}
		for n := range host.GPUs {
			gpu := &host.GPUs[n]
			t := &tracked{
				checker: c, session: session, number: i + 1, host: host, opening: gpu, violations: timed,
				all: readings, readings: readings[gpu.UUID],
				xids: readings.Xids(gpu.UUID), sampled: readings.Sampled(gpu.UUID),
				broken: slices.ContainsFunc(c.results.Findings, func(f record.Finding) bool {
					return f.Code == "xid" && f.Status == record.Fail && f.Labels[bench.LabelGPU] == gpu.PCI.Address
				}),
			}
			if after := c.fingerprint(session.After); after != nil {
				t.closing = after.GPU(gpu.UUID)
			}
			t.whole()
			all[i] = append(all[i], t)
		}
	}
	return all
}

// stoppedAtOnce is true of a session that was stopped before its first test, and so has nothing to hide.
func (c *checker) stoppedAtOnce(number int) bool {
	session := c.Run.Sessions[number-1]
	return session.Stopped != "" && session.Across == nil && !slices.ContainsFunc(c.Plan.Steps, func(step record.Step) bool {
		attempts, _ := c.Attempts(step.ID) // Check reports an error
		return slices.ContainsFunc(attempts, func(a record.Attempt) bool { return a.Session == number })
	})
}

// lacksReadings allows for a power cut, which loses what was not yet on disk, and for a disk that filled up.
func (c *checker) lacksReadings(session record.Session, what Breach) {
	switch {
	case session.After == 0:
	case session.Stopped != "":
		what.Code = Unwatched
		c.Notes = append(c.Notes, what)
	default:
		what.Code = ReadingsMissing
		c.Breaches = append(c.Breaches, what)
	}
}

// on gives the GPU's reading of an occasion that comes once, or nil.
func (t *tracked) on(occasion record.Occasion) *record.Reading {
	for i := range t.readings {
		if t.readings[i].Occasion == occasion {
			return &t.readings[i]
		}
	}
	return nil
}

// whole checks that the readings span the session or say why not, and that they hold what the fingerprints do.
func (t *tracked) whole() {
	lacks := func(format string, args ...any) { t.lacksReadings(t.session, t.remark("", format, args...)) }
	unanswered := t.on(record.NoAnswer)
	if ofAll := t.all[""]; unanswered == nil && len(ofAll) > 0 {
		unanswered = &ofAll[0]
	}
	first, last := t.on(record.SessionOpens), t.on(record.SessionCloses)
	switch {
	case t.closing == nil: // the session died, or the GPU was lost, which grading reports
	case (first == nil || last == nil) && unanswered == nil:
		lacks("session %d lacks the opening or the closing reading of its counters", t.number)
	case first != nil && last == nil && t.session.Stopped != "": // whatever stopped the run may have killed the child
	case first == nil || last == nil:
		t.Notes = append(t.Notes, t.remark(Unwatched, "its counters could not be read throughout session %d: %s",
			t.number, text.Clip(unanswered.Detail, 120)))
	case len(t.xids) == 0 && t.on(record.NewXid) != nil:
		lacks("an Xid event of session %d has lost its number", t.number)
	case t.blank():
		lacks("the readings of session %d lack a counter that both of its fingerprints have", t.number)
	case unanswered != nil:
		t.Unchecked("in session %d, the GPUs' Xid events were not heard for a while: %s",
			t.number, text.Clip(unanswered.Detail, 120))
	case !last.Listening:
		t.Unchecked("the driver sends no Xid events, so Xids have the kernel log as their only source")
	}
	if t.opening.Totals.HardwareThermalSeconds == nil {
		t.Unchecked("the driver gives no thermal violation times, so throttle bits are held against the clocks alone")
	}
}

// blank is true if no reading has a value that the same call gave just before and just after them.
func (t *tracked) blank() bool {
	lost := func(of func(record.Totals) *float64) bool {
		return of(t.opening.Totals) != nil && of(t.closing.Totals) != nil &&
			!slices.ContainsFunc(t.readings, func(r record.Reading) bool { return of(r.Totals) != nil })
	}
	for _, v := range t.violations {
		if lost(func(all record.Totals) *float64 { return all.Throttled(v.reason) }) {
			return true
		}
	}
	return lost(func(all record.Totals) *float64 { return all.EnergyJoules }) ||
		!slices.ContainsFunc(t.readings, func(r record.Reading) bool { return r.Counters > 0 }) &&
			len(t.opening.ErrorCounts()) > 0 && len(t.closing.ErrorCounts()) > 0
}

// concludeSessions makes the checks of whole sessions, once their attempts have been compared.
func (c *checker) concludeSessions() {
	for i, gpus := range c.sessions {
		if session := c.Run.Sessions[i]; session.Across != nil && len(gpus) > 0 {
			c.compareAcross(session, gpus)
		}
		for _, t := range gpus {
			t.conclude()
		}
	}
}

func (t *tracked) conclude() {
	t.concludeEnergy()
	if t.closing == nil {
		return
	}
	if !t.broken {
		t.concludeLink()
		t.errorCounters()
	}
	if len(t.xids) == 0 {
		return
	}
	if during, whole := t.LogDuring(t.session); whole {
		log, _ := t.KernelLog(t.session.After) // LogDuring has read it
		if xid, found := nvidia.UnloggedXid(t.host, *t.opening, t.xids, during, log.Lines); found {
			t.breach(XidUnlogged, "the driver raised Xid %d in session %d, and the kernel log, which is complete, lacks it",
				xid, t.number)
		}
	}
}

// errorCounters finds a counter that falls in the moment between a fingerprint and the reading next to it, so that the
// fingerprints show less of a rise than the readings do. No test runs in that moment.
func (t *tracked) errorCounters() {
	first, last := t.on(record.SessionOpens), t.on(record.SessionCloses)
	if first == nil || last == nil || len(last.Errors) == 0 || !t.driverStayed(first, last) {
		return
	}
	opening, closing := t.opening.ErrorCounts(), t.closing.ErrorCounts()
	for _, name := range slices.Sorted(maps.Keys(last.Errors)) {
		before, hadBefore := opening[name]
		after, hasAfter := closing[name]
		from, to := first.Errors[name], last.Errors[name]
		// One that falls at other times too wraps, or some program clears it.
		steady := slices.IsSorted(t.all.Counts(t.opening.UUID, name))
		if !hadBefore || !hasAfter || after < before || first.Counters != len(opening) || !steady {
			continue
		}
		device := bench.GPUName(t.opening.PCI.Address)
		if falls(before, from, to-from) {
			t.counterFell(device, name, t.session.Before, before, from, false)
			return
		} else if falls(to, after, to-from) {
			t.counterFell(device, name, t.session.After, after, to, true)
			return
		}
	}
}

// counterFell reports a count of the nth fingerprint that the reading next to it contradicts.
func (c *checker) counterFell(device, name string, n int, own, read uint64, closing bool) {
	b := Breach{Code: CounterFalls, Device: device}
	if closing {
		b = b.saying("%s is %d in fingerprint %d, and %d in the reading just before it", name, own, n, read)
	} else {
		b = b.saying("%s is %d in fingerprint %d, and %d in the reading just after it", name, own, n, read)
	}
	c.Breaches = append(c.Breaches, b)
}

// driverStayed is true if the driver cannot have started anew, which clears counters, around a session's readings.
// Without persistence mode it does so whenever no program has the GPU open.
func (t *tracked) driverStayed(first, last *record.Reading) bool {
	fell := func(earlier, later record.Totals) bool {
		return earlier.EnergyJoules != nil && later.EnergyJoules != nil && *later.EnergyJoules < *earlier.EnergyJoules
	}
	return rule.Is(t.opening.Persistence, true) && rule.Is(t.closing.Persistence, true) &&
		!fell(t.opening.Totals, first.Totals) && !fell(last.Totals, t.closing.Totals)
}

// falls excuses a counter of 16 or 32 bits that wrapped, at about the pace at which it rose.
func falls(earlier, later, rise uint64) bool {
	wraps := func(size uint64) bool { return earlier < size && size-earlier+later <= rise/10+1 }
	return later < earlier && !wraps(1<<16) && !wraps(1<<32)
}
