package audit

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/audit/plausible"
	"github.com/gpu-acceptance/appliance/internal/revision"
)

// accountCounters lists the readings that an older release did not take. Package plausible checks those that are due.
func (l *ledger) accountCounters(session record.Session) {
	if session.Before < 1 || session.Before > len(l.Hosts) {
		return
	}
	host, name := l.Hosts[session.Before-1], record.CountersMember(session.Before)
	recount, _ := l.Recount(session.Before)
	if recount == nil && session.Appliance.Revisions.Rules < plausible.RecountsSince && host.HasKernelCounts() {
		l.x.lacks(l.x.answered != nil && l.x.answered.Revisions.Rules >= plausible.RecountsSince, notRecorded,
			"the second readings of the kernel's error counts were not recorded")
	}
	due := func(rules int) bool { return vendors.Tracks(host, rules) }
	if !due(revision.Rules) {
		return
	}
	if !l.unexplained[name] && !due(session.Appliance.Revisions.Rules) {
		l.x.lacks(l.x.answered != nil && due(l.x.answered.Revisions.Rules), notRecorded,
			"the GPUs' counters and Xid events during the run were not recorded")
	}
	l.account(name)
}
