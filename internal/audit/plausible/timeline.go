package plausible

import (
	"math"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// outlasts compares two lengths in seconds. A GPU's clock and the host's drift apart a little.
func outlasts(inner, outer float64) bool { return inner > 1.02*outer+0.5 }

func (a *attempt) Fits(p bench.Ran, seconds float64) {
	if p.Exit.Seconds != nil && outlasts(seconds, *p.Exit.Seconds) {
		a.Breach(WorkOutlasts, p.Device(),
			"its log holds %.1f s of work, and the process ran for %.1f s", seconds, *p.Exit.Seconds)
	}
}

func (a *attempt) fitsAttempt(p bench.Ran) {
	switch exit := p.Exit; {
	case exit.OK() && exit.Seconds == nil:
		a.Breach(Timeline, p.Device(), "the process ended well, yet has no length")
	case exit.Seconds == nil:
	case a.Seconds == nil:
		a.Unchecked("an attempt at %s has no length, as when the appliance dies", a.Step.ID)
	default:
		end := *exit.Seconds
		if exit.StartSeconds != nil {
			end += max(*exit.StartSeconds, 0)
		}
		if outlasts(end, *a.Seconds) {
			a.Breach(Timeline, p.Device(),
				"the process ends after %.1f s, and its attempt after %.1f s", end, *a.Seconds)
		}
	}
}

// timeline checks attempts, given in the plan's order, against their sessions.
func (c *checker) timeline(attempts []record.Attempt) {
	sessions := make([][]record.Attempt, len(c.Run.Sessions))
	for i, a := range attempts {
		switch {
		case a.Session < 1 || a.Session > len(sessions):
			c.outOfTime(a, "it belongs to session %d, and the run has %d", a.Session, len(sessions))
		case a.Number > 1 && a.Session < attempts[i-1].Session:
			c.outOfTime(a, "it belongs to session %d, and the attempt before it to session %d",
				a.Session, attempts[i-1].Session)
		default:
			sessions[a.Session-1] = append(sessions[a.Session-1], a)
		}
	}
	for i, session := range c.Run.Sessions {
		total := 0.0
		for _, a := range sessions[i] {
			total += length(a)
		}
		if session.Across != nil && session.Across.Seconds != nil {
			total += *session.Across.Seconds
		}
		if session.Seconds != nil && outlasts(total, *session.Seconds) {
			c.outOfTime(record.Attempt{}, "the attempts of session %d take %.1f s, and the session %.1f s",
				i+1, total, *session.Seconds)
		}
		c.inOrder(i+1, session, sessions[i])
	}
}

func (c *checker) outOfTime(a record.Attempt, format string, args ...any) {
	c.Breaches = append(c.Breaches, Breach{Code: Timeline, Step: a.Step.ID, Attempt: a.Number}.saying(format, args...))
}

func length(a record.Attempt) float64 {
	if a.Seconds == nil {
		return 0
	}
	return max(*a.Seconds, 0)
}

// clockSlack is how many seconds time stamps may be off, though nobody set the clock.
const clockSlack = 5

// steady reports whether the host's uptime shows that its wall clock did not jump in a session.
func (c *checker) steady(session record.Session) bool {
	before, after := c.fingerprint(session.Before), c.fingerprint(session.After)
	return before != nil && after != nil && before.UptimeSeconds != nil && after.UptimeSeconds != nil &&
		math.Abs(after.Taken.Sub(before.Taken).Seconds()-(*after.UptimeSeconds-*before.UptimeSeconds)) <= clockSlack/2.0
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// inOrder goes by the wall clock, and so only where that was steady.
func (c *checker) inOrder(n int, session record.Session, attempts []record.Attempt) {
	if !c.steady(session) {
		c.Unchecked("the clock of session %d is not known to have run steadily, "+
			"so its time stamps were not put in order", n)
		return
	}
	before, after := c.fingerprint(session.Before), c.fingerprint(session.After)
	// A retry may come after later steps, so it only has to follow its own step.
	var last, lastFirst record.Attempt
	for _, a := range attempts {
		earlier := lastFirst
		if a.Step.ID == last.Step.ID {
			earlier = last
		} else if a.Retry {
			earlier = record.Attempt{}
		}
		switch {
		case a.Started.Sub(before.Taken).Seconds() < -clockSlack ||
			after.Taken.Sub(a.Started).Seconds() < length(a)-clockSlack:
			c.outOfTime(a, "it ran for %.1f s from %s, outside its session, which lasted from %s to %s",
				length(a), stamp(a.Started), stamp(before.Taken), stamp(after.Taken))
			continue
		case earlier.Number > 0 && a.Started.Sub(earlier.Started).Seconds() < length(earlier)-clockSlack:
			c.outOfTime(a, "it starts at %s, before the end of %s, which ran for %.1f s from %s",
				stamp(a.Started), earlier.Step.ID, length(earlier), stamp(earlier.Started))
		}
		last = a
		if !a.Retry {
			lastFirst = a
		}
	}
}
