package audit

import (
	"cmp"
	"math"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/evidence"
)

// journal is what a server's run and a cluster's have in common: sessions, numbered attempts and a closing record.
type journal struct {
	// member holds the sessions and the closing record.
	member   string
	sessions []record.Session
	closing  *record.Closing
	// held counts the attempts among the members.
	held int
	// entries are in the order in which they ran. They may be fewer than held, if some were not read.
	entries []entry
}

// entry is the little of an attempt that places it in its journal.
type entry struct {
	name              string
	sequence, session int
	waited            float64
	seconds           *float64
	// stopped is true if it says that the appliance was stopped, or died, while it ran.
	stopped bool
}

func entryOf(dir record.AttemptDir, a record.Attempt) entry {
	return entry{string(dir), a.Sequence, a.Session, a.Waited, a.Seconds, a.Seconds == nil}
}

const (
	// roundingSeconds allows for the rounding of a session's times, which all come from one clock.
	roundingSeconds = 0.1
	// longWaitSeconds is four times the longest wait for a GPU to go idle.
	longWaitSeconds = 120
)

// checkJournal checks the numbers of the attempts against each other and the closing record.
func (x *examination) checkJournal(j journal) {
	check, numbered := x.Check(Order), func(s record.Session) bool { return s.Appliance.Revisions.Rules >= numberedSince }
	for i, session := range j.sessions {
		if !numbered(session) && session.Waited == nil {
			x.lacks(x.wantsNumbers(), notRecorded, "the numbers of the attempts, and their count, were not recorded")
		} else if numbered(session) {
			x.checkSessionTime(j, i+1)
		}
	}
	switch closing := j.closing; {
	case len(j.sessions) == 0 && closing == nil, len(j.sessions) > 0 && !numbered(j.sessions[len(j.sessions)-1]):
	case closing == nil:
		check.breach("closing-missing", "%s has no closing record", j.member)
	case closing.Sessions != len(j.sessions):
		check.breach("session-missing", "the closing record counts %d sessions, and %s lists %d",
			closing.Sessions, j.member, len(j.sessions))
	case closing.Attempts != j.held:
		check.breach("attempt-missing", "the closing record counts %d attempts, and the bundle holds %d",
			closing.Attempts, j.held)
	}
	for i, e := range j.entries {
		known := e.session >= 1 && e.session <= len(j.sessions) && len(j.entries) == j.held
		if known && numbered(j.sessions[e.session-1]) && e.sequence != i+1 {
			check.breach("attempt-missing", "%s has the number %d in its run, and %d attempts come before it",
				e.name, e.sequence, i)
			return
		}
	}
}

// checkSessionTime checks that the nth session ends as its attempts say, and that they account for all of its time.
func (x *examination) checkSessionTime(j journal, n int) {
	check, session := x.Check(Order), j.sessions[n-1]
	died := session.Seconds == nil && session.After == 0 && n < len(j.sessions)
	entries, total, timed := j.of(n), 0.0, len(j.entries) == j.held
	for i, e := range entries {
		if e.stopped && (i < len(entries)-1 || !died && session.Stopped == "") {
			check.breach("stop-contradicted", "%s is on record as interrupted, and session %d did not stop there", e.name, n)
		}
		// Without a length, its last record could not be written.
		if timed = timed && e.seconds != nil; timed {
			total += max(e.waited, 0) + *e.seconds
		}
	}
	switch {
	case died:
	case session.Seconds == nil || session.Waited == nil:
		check.breach("closing-missing", "session %d was closed, and its length is gone", n)
	case timed && math.Abs(*session.Seconds-total-max(*session.Waited, 0)) > roundingSeconds:
		check.breach("time-unaccounted", "session %d took %.1f s, and its attempts and the waits between them %.1f s",
			n, *session.Seconds, total+max(*session.Waited, 0))
	}
}

// of gives the entries of the nth session.
func (j journal) of(n int) []entry {
	bySession := func(e entry, n int) int { return cmp.Compare(e.session, n) }
	from, _ := slices.BinarySearchFunc(j.entries, n, bySession)
	count, _ := slices.BinarySearchFunc(j.entries[from:], n+1, bySession)
	return j.entries[from : from+count]
}

// worked gives the seconds for which the nth session is known to have run tests.
func (j journal) worked(n int) (seconds float64) {
	if across := j.sessions[n-1].Across; across != nil && across.Seconds != nil {
		seconds = *across.Seconds
	}
	for _, e := range j.of(n) {
		seconds += *cmp.Or(e.seconds, new(0.0))
	}
	return seconds
}

// journal gives the server's. All its planned attempts must have been read.
func (l *ledger) journal() journal {
	j := journal{
		member: record.RunMember, sessions: l.Run.Sessions, closing: l.Run.Closing,
		held: record.CountAttempts(l.Members.Names()),
	}
	for _, step := range l.Plan.Steps {
		for _, attempt := range l.attempts[step.ID] {
			e := entryOf(record.DirOf(step.ID, attempt.Number), attempt)
			e.stopped = e.stopped || stoppedFromOutside(step, attempt)
			j.entries = append(j.entries, e)
		}
	}
	slices.SortStableFunc(j.entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.session, b.session), cmp.Compare(a.sequence, b.sequence))
	})
	return j
}

// stoppedFromOutside is true of an attempt with an interrupted process, unless a partner's failure explains that.
func stoppedFromOutside(step record.Step, attempt record.Attempt) bool {
	interrupted := func(e record.Exit) bool { return e.Ending == record.Interrupted }
	partnered := slices.ContainsFunc(step.Processes, func(p record.Process) bool { return p.Listens != 0 })
	failed := slices.ContainsFunc(attempt.Exits, func(e record.Exit) bool { return !e.OK() && !interrupted(e) })
	return slices.ContainsFunc(attempt.Exits, interrupted) && (!partnered || !failed)
}

// tellLongWaits names time in which an attempt could have run and been removed. It accuses nobody: a host that
// sleeps, or an appliance that is paused or cannot print, leaves the same.
func (l *ledger) tellLongWaits(j journal) {
	for i, session := range j.sessions {
		entries := j.of(i + 1)
		if len(entries) == 0 || session.Seconds == nil || session.Waited == nil {
			continue
		}
		// Before the first attempt, images are fetched and built.
		longest := max(*session.Waited, slept(l.Node, session))
		for _, e := range entries[1:] {
			longest = max(longest, e.waited)
		}
		if longest > longWaitSeconds {
			l.check.remark(OK, "long-wait", "session %d has %.0f s in which no attempt is on record", i+1, longest)
		}
	}
}

// slept gives the least time for which the host slept in a session. Its uptime counts that, and the session's clock
// does not. It is 0 or less if the host did not sleep, or if that is unknown.
func slept(own *evidence.Node, session record.Session) float64 {
	uptime := func(n int) *float64 {
		if n < 1 || n > len(own.Hosts) {
			return nil
		}
		return own.Hosts[n-1].UptimeSeconds
	}
	before, after := uptime(session.Before), uptime(session.After)
	if before == nil || after == nil || session.Seconds == nil {
		return 0
	}
	return *after - *before - *session.Seconds
}

// journal gives the cluster's, once all its rounds have been seen.
func (r *rounds) journal() journal {
	cluster := &r.evidence.Cluster
	j := journal{member: record.ClusterMember, sessions: cluster.Sessions, closing: cluster.Closing, entries: r.entries}
	for _, m := range r.evidence.Listed {
		if record.IsAttempt(m.Name) {
			j.held++
		}
	}
	return j
}
