package audit

import (
	"fmt"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// numberedSince is the revision of the rules from which kernel lines and attempts are numbered.
const numberedSince = 3

// logReading is a kernel log, with the fingerprint that was taken just before it.
type logReading struct {
	name string
	host *record.Fingerprint
	// log is nil if there is none.
	log *record.KernelLog
	// rules is the revision of the release that read it, which decides what is about hardware.
	rules int
	// closes is true if the reading before it opened its session, which then worked for this many seconds.
	closes bool
	worked float64
}

func (r logReading) unread() bool { return r.host.Gapped(record.GapKernelLog) }

func (l *ledger) checkKernelLogs(j journal) error {
	var before logReading
	for i, host := range l.Hosts {
		n := i + 1
		log, err := l.KernelLog(n)
		if err != nil {
			return err
		}
		l.account(record.FingerprintMember(n), record.KernelLogMember(n), record.RecountMember(n))
		reading := logReading{name: record.KernelLogMember(n), host: host, log: log, rules: l.RulesOf(n)}
		if k := slices.IndexFunc(j.sessions, func(s record.Session) bool { return s.After == n }); k >= 0 {
			reading.closes, reading.worked = true, j.worked(k+1)
		}
		before = l.x.checkLog(before, reading)
	}
	return nil
}

// Look implements delivery.Watcher.
func (r *rounds) Look(partner string, look record.Look, log *record.KernelLog) {
	cluster := &r.evidence.Cluster
	name := fmt.Sprintf("%s (%s)", cluster.LooksMember(cluster.Series[r.series-1].Repair, partner), partner)
	// No release without numbers had repairs.
	reading := logReading{name: name, host: look.Host, log: log, rules: numberedSince}
	if look.Session >= 1 && look.Session <= len(cluster.Sessions) {
		reading.rules = max(reading.rules, cluster.Sessions[look.Session-1].Appliance.Revisions.Rules)
	}
	before := r.looked
	if before.name != name {
		before = logReading{}
	}
	reading.closes = look.Closing && r.lookedIn == look.Session
	r.looked, r.lookedIn = r.x.checkLog(before, reading), look.Session
}

// checkLog checks a reading by itself, and against the one before. It returns what the next is compared with.
func (x *examination) checkLog(before, r logReading) logReading {
	if !x.accountsForAll(r) {
		r.log = nil
	}
	if before.log == nil || r.log == nil || !r.closes && !sameBoot(before.host, r.host) {
		return r
	}
	numbered := before.log.Numbered && r.log.Numbered
	if numbered {
		x.compareByNumber(before, r)
		x.checkOpenedInTime(before, r)
	} else {
		x.compareByText(before, r)
	}
	// A flood of messages or a forger removed these, and the errors of the run may be among them.
	switch {
	case x.answered == nil || !r.closes:
	case numbered && r.log.LostSince(before.log) > 0:
		x.shortfall(Order, "log-lost", "%s lacks %d records of its session, which the kernel had overwritten, "+
			"so errors during the run may be gone too", r.name, r.log.LostSince(before.log))
	case !numbered && len(before.log.Lines) > 0 && !shareALine(before.log.Lines, r.log.Lines):
		x.shortfall(Order, "log-lost",
			"%s has no line of its session's opening log, so errors during the run may be gone too", r.name)
	}
	return r
}

func sameBoot(earlier, later *record.Fingerprint) bool {
	restarted := earlier.UptimeSeconds != nil && later.UptimeSeconds != nil &&
		*later.UptimeSeconds < *earlier.UptimeSeconds
	return earlier.BootID != "" && earlier.BootID == later.BootID && !restarted
}

// accountsForAll reports whether a log was read to its end, and tells what became of each record.
func (x *examination) accountsForAll(r logReading) bool {
	check := x.Check(Order)
	switch {
	case r.unread():
		if x.answered != nil {
			x.shortfall(Order, "log-unread", "%s could not be read, so errors during the run may be unseen: "+
				"run as root on the host, or set kernel.dmesg_restrict=0", r.name)
		}
		return false
	case r.log == nil:
		check.breach("log-missing", "%s is gone, though its fingerprint says that it was read", r.name)
		return false
	case !r.log.Numbered && r.rules < numberedSince:
		x.lacks(x.wantsNumbers(), notRecorded, "the sequence numbers of the kernel log were not recorded")
		return true
	case !r.log.Numbered:
		check.breach("log-unaccounted", "%s lacks its last line, which counts the kernel's records", r.name)
		return false
	}
	if number, found := r.log.Unaccounted(); found {
		check.breach("log-unaccounted", "%s does not account for the kernel's record %d", r.name, number)
		return false
	}
	read, up := float64(r.log.UptimeSeconds), r.host.UptimeSeconds
	if up != nil && read > 0 && read < *up-uptimeSlack {
		check.breach("log-misplaced", "%s was read at an uptime of %.0f s, before its fingerprint at %.0f s",
			r.name, read, *up)
	}
	return true
}

// uptimeSlack is in seconds. Uptimes are rounded down, and a container's is worked out by its host.
const uptimeSlack = 3

// checkOpenedInTime finds a closing log in the opening one's place, where the run's errors would count as old ones.
func (x *examination) checkOpenedInTime(opening, closing logReading) {
	read, from, to := float64(opening.log.UptimeSeconds), opening.host.UptimeSeconds, closing.host.UptimeSeconds
	if closing.closes && from != nil && to != nil && read > max(*from, *to-closing.worked)+uptimeSlack {
		x.Check(Order).breach("log-misplaced", "%s was read at an uptime of %.0f s, after the tests had begun",
			opening.name, read)
	}
}

func (x *examination) wantsNumbers() bool {
	return x.answered != nil && x.answered.Revisions.Rules >= numberedSince
}

// compareByNumber compares two readings of one boot's log. The kernel only adds records and overwrites the oldest.
func (x *examination) compareByNumber(earlier, later logReading) {
	if later.log.Records < earlier.log.Records {
		x.Check(Order).breach("log-line-missing", "%s counts %d records, and the earlier %s counts %d",
			later.name, later.log.Records, earlier.name, earlier.log.Records)
		return
	}
	if oldest := oldestRecord(later.log); oldest < oldestRecord(earlier.log) {
		x.Check(Order).breach("log-line-missing", "%s says that record %d was lost, and the later %s has it",
			earlier.name, oldest, later.name)
		return
	}
	// Another release may keep other lines, and clip them differently.
	if earlier.rules == later.rules {
		x.checkHolds(later, earlier.log.Lines)
		x.checkHolds(earlier, later.log.Lines)
	}
}

// oldestRecord gives the first number that the kernel had not overwritten.
func oldestRecord(log *record.KernelLog) int64 {
	if len(log.Gaps) > 0 && log.Gaps[0].First == 0 && log.Gaps[0].Lost {
		return log.Gaps[0].Last + 1
	}
	return 0
}

// checkHolds checks that a reading has another's lines, or says that they were lost or cut. Both account for all.
func (x *examination) checkHolds(r logReading, others []record.KernelLine) {
	lines, gaps, cut := r.log.Lines, r.log.Gaps, int64(0)
	for _, line := range others {
		if line.Number >= r.log.Records {
			return
		}
		for len(lines) > 0 && lines[0].Number < line.Number {
			lines = lines[1:]
		}
		for len(gaps) > 0 && gaps[0].Last < line.Number {
			gaps, cut = gaps[1:], 0
		}
		held := len(lines) > 0 && lines[0] == line
		if len(gaps) > 0 && gaps[0].First <= line.Number {
			cut++
			held = gaps[0].Lost || cut <= gaps[0].Cut
		}
		if !held {
			x.lineMissing(r, line)
			return
		}
	}
}

func (x *examination) lineMissing(r logReading, line record.KernelLine) {
	x.Check(Order).breach("log-line-missing", "%s lacks a line that another reading of that log has: %s",
		r.name, text.Clip(line.Text, 160))
}
