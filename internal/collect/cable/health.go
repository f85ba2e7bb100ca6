package cable

import (
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// track is one graded cable, through the run.
type track struct {
	end
	// seen has an entry for each look. It is nil where the look lacks the port, or is older than the source.
	seen []*end
}

// tracks follows the cables of the graded ports. A port that was switched off is no cable's fault.
func tracks(c *rule.Check) (all []*track) {
	for i, look := range c.Looks {
		for _, e := range ends(look.Fingerprint) {
			graded := slices.IndexFunc(c.Ports, func(p manifests.HostPort) bool { return p.Name == e.Port.Name })
			if graded < 0 || e.Port.Port.PhysicalState == "disabled" {
				continue
			}
			n := slices.IndexFunc(all, func(t *track) bool { return t.ID == e.ID })
			if n < 0 {
				n, all = len(all), append(all, &track{e, make([]*end, len(c.Looks))})
			}
			all[n].seen[i] = &e
		}
	}
	return all
}

// report tells the symptoms of a cable as its port's, and says which member of a bond has them.
func (t *track) report(c *rule.Check, symptoms []rule.Symptom) {
	for i, s := range symptoms {
		if len(t.Port.Port.Members) > 1 {
			symptoms[i].Phrase = record.Say("at %s (cable serial %s), %s", t.PCI, rule.Value(t.Module).Serial, s.Phrase)
		}
	}
	c.Report(rule.OfPort(t.Port), symptoms)
}

// modules reports each module's worst look. Of two alike, that is the later, when the server was warm.
func modules(c *rule.Check) {
	weight := func(symptoms []rule.Symptom) (sum int) {
		for _, s := range symptoms {
			sum += map[record.Status]int{record.Warn: 1, record.Fail: 10}[s.Status]
		}
		return sum
	}
	for _, t := range tracks(c) {
		var worst []rule.Symptom
		for _, e := range t.seen {
			if e == nil || e.Module == nil {
				continue
			}
			if symptoms := e.Module.Symptoms(); weight(symptoms) >= weight(worst) {
				worst = symptoms
			}
		}
		t.report(c, worst)
	}
}

// windows gives what the link counted in each session, which is the suite or the tests between nodes.
func (t *track) windows(c *rule.Check) (all []window, cleared bool) {
	for i := 1; i < len(c.Looks); i++ {
		before, after := rule.Value(t.seen[i-1]).Errors, rule.Value(t.seen[i]).Errors
		from, to := c.Looks[i-1], c.Looks[i]
		if before != nil && after != nil && !from.Closing && from.BootID == to.BootID {
			w, lost := after.since(before, elapsed(from.Fingerprint, to.Fingerprint))
			all, cleared = append(all, w), cleared || lost
		}
	}
	return all, cleared
}

// bitErrors grades the sessions together and each alone, so that a long quiet one cannot hide a burst in another.
func bitErrors(c *rule.Check) {
	ordered := orderedCables(c)
	for _, t := range tracks(c) {
		windows, _ := t.windows(c)
		if windows == nil {
			continue
		}
		var whole window
		for _, w := range windows {
			whole.add(w)
		}
		counted := t.seen[slices.IndexFunc(t.seen, func(e *end) bool { return e != nil && e.Errors != nil })]
		speed := counted.Errors.Speed
		var symptoms []rule.Symptom
		for i, l := range limitsOf(speed, c.Expect != nil, ordered[t.Port.Name]) {
			lossy := i == effectiveRate && !strings.HasPrefix(speed, "IB-")
			worst := whole.symptom(i, l, lossy)
			for _, w := range windows {
				if s := w.symptom(i, l, lossy); s.Status == record.Fail && worst.Status != record.Fail || worst.Status == "" {
					worst = s
				}
			}
			if worst.Status != "" {
				symptoms = append(symptoms, worst)
			}
		}
		t.report(c, symptoms)
	}
}

// replaced notes a cable that was changed between two sessions. One that was pulled during a test shows as a lost link.
func replaced(c *rule.Check) {
	for _, t := range tracks(c) {
		was := ""
		for _, e := range t.seen {
			now := rule.Value(rule.Value(e).Module).Serial
			if was != "" && now != "" && now != was {
				c.Add(record.Note, "", "cable-replaced", rule.OfPort(t.Port),
					record.Say("its cable was replaced during the run: serial %s, then %s", was, now), "")
			}
			if now != "" {
				was = now
			}
		}
	}
}

const fixUnread = "Run as root, with a kit or with the packages mstflint and ethtool. " +
	"Clear no counter during a run. If mstlink hangs, restart the server."

// unreadUnordered is for a run whose order has no ports. Otherwise the order's rule reports, which `doctor` runs too.
func unreadUnordered(c *rule.Check) {
	if !c.PortsOrdered() {
		unread(c)
	}
}

// unread names the links that were not judged, with one finding for each reason.
func unread(c *rule.Check) {
	type gap struct {
		status record.Status
		why    *record.Phrase
		fix    string
		ports  []string
	}
	var gaps []*gap
	ordered := orderedCables(c)
	for _, t := range tracks(c) {
		why, curable := t.lacks(c, ordered[t.Port.Name])
		if why == nil {
			continue
		}
		status, fix := record.Note, ""
		if curable {
			fix = fixUnread
		}
		if curable && c.PortsOrdered() {
			status = record.Incomplete
		}
		i := slices.IndexFunc(gaps, func(g *gap) bool { return g.status == status && g.why.String() == why.String() })
		if i < 0 {
			i, gaps = len(gaps), append(gaps, &gap{status: status, why: why, fix: fix})
		}
		gaps[i].ports = append(gaps[i].ports, t.ID)
	}
	for _, g := range gaps {
		c.Add(g.status, "", "cable-unread", nil,
			record.Say("The cables of %s were not fully checked: %s.", text.Some(g.ports), g.why), g.fix)
	}
}

// lacks says why a link was not fully judged. It is curable if the right tool, run as root, would have read it,
// or if the order has a limit that needs it.
func (t *track) lacks(c *rule.Check, want *manifests.ExpectCable) (why *record.Phrase, curable bool) {
	order := rule.Value(want)
	limited := order.Limited()
	hasCounters := t.Port.Adapter.PCI.Driver == mlx5
	for _, e := range t.seen {
		// The rules of ports and bonds report a link that is down.
		if e == nil || !e.Port.Up() || len(e.Port.Port.Members) > 1 && e.Listed && e.Why == "" && e.Errors == nil {
			continue
		}
		switch {
		case !e.Listed || e.Errors == nil && e.Why != "":
			// The tools quote the address, which would make each port a finding of its own.
			said := strings.ReplaceAll(e.whyUnread(), e.PCI, "…")
			return record.Say("%s", said), limited || hasCounters && !rule.Virtual(c.Host)
		case e.Errors == nil:
			why, curable = record.Say("no tool gave their bit errors"), limited || hasCounters
		case order.RawBER != nil && e.Errors.Raw == nil || order.SymbolBER != nil && e.Errors.Symbol == nil:
			return record.Say("the adapter does not count an error rate that the order limits"), true
		case why == nil && e.Module != nil && !e.Module.Judged():
			why = record.Say("the modules give no optical power, or no limits for it")
		}
	}
	if _, cleared := t.windows(c); cleared {
		return record.Say("their counters were cleared during the run"), true
	}
	return why, curable
}
