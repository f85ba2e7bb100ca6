package plausible

import (
	"fmt"
	"slices"

	"github.com/gpu-acceptance/appliance/internal/collect/tpm"
)

// Across looks for parts and logs that several bundles share.
func Across(bundles []Marks) Report {
	var report Report
	// Each bundle is compared only with the first bundle that has the same mark, so the time is not quadratic.
	first := map[Identity]int{}
	for i, b := range bundles {
		marks := slices.Concat(b.System, b.Parts, b.Minor, []Identity{{Kind: "run", Value: b.Run}})
		for _, log := range b.Logs {
			marks = append(marks, Identity{Kind: "log", Value: log.Sum})
		}
		var related []int
		for _, mark := range marks {
			if earlier, seen := first[mark]; !seen {
				first[mark] = i
			} else if earlier != i && !slices.Contains(related, earlier) {
				related = append(related, earlier)
			}
		}
		for _, earlier := range related {
			report.compare(bundles[earlier], b)
		}
	}
	return report
}

func shared(a, b []Identity) []Identity {
	return slices.DeleteFunc(slices.Clone(a), func(id Identity) bool { return !slices.Contains(b, id) })
}

// oneServer allows for a repair, and for a host that does not tell its serial.
func oneServer(a, b Marks) bool {
	// A TPM's key may change with its firmware, and two servers must not become one by using the same TPM.
	isTPM := func(id Identity) bool { return id.Kind == tpm.Kind }
	oneTPM := slices.ContainsFunc(shared(a.System, b.System), isTPM)
	a.System = slices.DeleteFunc(slices.Clone(a.System), isTPM)
	same, parts := shared(a.System, b.System), len(shared(a.Parts, b.Parts))
	differs := slices.ContainsFunc(a.System, func(id Identity) bool {
		ofKind := func(other Identity) bool { return other.Kind == id.Kind }
		return slices.ContainsFunc(b.System, ofKind) && !slices.ContainsFunc(same, ofKind)
	})
	most := 2*parts > min(len(a.Parts), len(b.Parts))
	switch {
	case a.Run == b.Run && a.Hostname != b.Hostname:
		return false
	case differs:
		return len(same) > 0 && most
	}
	return len(same) > 0 || most || a.Run == b.Run || parts > 0 && a.Hostname == b.Hostname ||
		oneTPM && min(len(a.Parts), len(b.Parts)) == 0
}

func (r *Report) compare(a, b Marks) {
	say := func(code, format string, args ...any) Breach {
		return Breach{Code: code, Bundles: []string{a.Name, b.Name}, Message: fmt.Sprintf(format, args...)}
	}
	ids, minor := slices.Concat(shared(a.System, b.System), shared(a.Parts, b.Parts)), shared(a.Minor, b.Minor)
	switch one := oneServer(a, b); {
	case one && a.Run == b.Run:
		r.Notes = append(r.Notes, say(SameRun, "they hold the same run, %s, and count as one server", a.Run))
		return
	case one:
		r.Notes = append(r.Notes,
			say(SameServer, "they are two runs on the same server (%s, %s), and count as one", a.Hostname, b.Hostname))
	case len(ids) > 0:
		r.Breaches = append(r.Breaches,
			say(SharedIdentity, "two servers (%s, %s) have the same %s", a.Hostname, b.Hostname, some(ids)))
	case len(minor) > 0:
		r.Notes = append(r.Notes,
			say(SharedPart, "two servers (%s, %s) have the same %s", a.Hostname, b.Hostname, some(minor)))
	}

	theirs := map[string]Log{}
	for _, log := range a.Logs {
		theirs[log.Sum] = log
	}
	copied := slices.DeleteFunc(slices.Clone(b.Logs), func(log Log) bool { return theirs[log.Sum] == Log{} })
	if len(copied) > 0 {
		log := copied[0]
		breach := say(SharedLog,
			"the second's log has, to the last digit, the figures of the first's %s; they share %d of %d logs",
			theirs[log.Sum].place(), len(copied), len(b.Logs))
		breach.Step, breach.Attempt, breach.Device = log.Step, log.Attempt, log.Device
		r.Breaches = append(r.Breaches, breach)
	}
}

func some(ids []Identity) string {
	words := ids[0].Kind + " " + ids[0].Value
	if len(ids) > 1 {
		words += fmt.Sprintf(", and share %d more", len(ids)-1)
	}
	return words
}
