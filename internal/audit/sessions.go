package audit

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/evidence"
)

// checkSessions checks what run.json says of the run, and the fingerprints that go with it.
func (l *ledger) checkSessions() {
	if _, err := l.Suite.Retries(&l.Run.Options.Retries); err != nil {
		l.check.breach("retries",
			"the run allowed itself %d retries, which its own suite does not", l.Run.Options.Retries)
	}
	taken, pins := 0, map[string]string{}
	for i, session := range l.Run.Sessions {
		// A session that died has no closing fingerprint, but only one that has it seals a bundle.
		last := i == len(l.Run.Sessions)-1
		switch {
		case session.Before <= taken || session.Before > len(l.Hosts) || i == 0 && session.Before != 1:
			l.check.breach("fingerprint-missing", "session %d has no opening fingerprint of its own", i+1)
		case (last || session.After != 0) && (session.After != session.Before+1 || session.After > len(l.Hosts)):
			l.check.breach("fingerprint-missing", "the closing fingerprint of session %d is gone", i+1)
		case last && session.After < len(l.Hosts):
			l.check.breach("session-missing",
				"fingerprint %d is of a session that %s does not list", len(l.Hosts), record.RunMember)
		}
		taken = max(session.Before, session.After)
		l.accountCounters(session)
		if session.Across != nil {
			l.account(record.SensorsMember(session.Before))
		}
		for _, image := range session.Images {
			if pin, pinned := pins[image.Name]; pinned && pin != image.Digest {
				l.check.breach("image-differs",
					"image %s was pinned to %s, and then ran as %s", image.Name, pin, image.Digest)
			} else if image.Pinned {
				pins[image.Name] = image.Digest
			}
		}
	}
}

// checkBoots finds where the boot IDs do not show whether the host restarted in the middle of a session.
// Grading goes by them both to report a restart and to count errors from one fingerprint to the next.
func (x *examination) checkBoots(own *evidence.Node) {
	for i, is := range own.Hosts[1:] {
		was := own.Hosts[i]
		switch {
		case slices.ContainsFunc(own.Run.Sessions, func(s record.Session) bool { return s.After == i+1 }):
		case (was.BootID == "") != (is.BootID == ""):
			x.shortfall(Order, "boot-unknown",
				"only one of fingerprints %d and %d has a boot ID, so the errors between them were not counted",
				i+1, i+2)
		case was.BootID == is.BootID && was.UptimeSeconds != nil && is.UptimeSeconds != nil &&
			*is.UptimeSeconds < *was.UptimeSeconds:
			x.shortfall(Order, "boot-unknown",
				"the uptime falls from fingerprint %d to %d, as after a restart, and their boot IDs show none",
				i+1, i+2)
		}
	}
}
