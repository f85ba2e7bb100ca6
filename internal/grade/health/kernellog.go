package health

import (
	"maps"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
)

const (
	// recentSeconds is how far back Azure's node health check holds an Xid against a node.
	recentSeconds = 2 * 3600
	// floodAnHour is the count and the rate at which lines of corrected errors fail. The kernel prints only some of
	// the errors, so the true rate is higher. It is not calibrated.
	floodAnHour = 100
	// mostKinds bounds the kinds of event that cannot fail a run. Ten times as many bounds the rest.
	mostKinds = 200
	// longestQuote bounds the text of a line in a finding.
	longestQuote = 160
)

// logged is an event, with all the lines that tell of it.
type logged struct {
	rule.Event
	first, last rule.LogLine
	count       int
	// unlogged is true of one that only a driver's events told of.
	unlogged bool
}

// kernelLog grades the kernel's lines by the table that the sources of facts give.
func kernelLog(c *rule.Check) {
	table, parts := sources.KnownLines(), newLogParts(c)
	var all []*logged
	var unknown []rule.LogLine
	index := map[logKey]*logged{}
	for i, line := range c.Log() {
		if line.Head != i {
			continue
		}
		events, known := rule.Recognize(table, line)
		if !known && line.During && line.Level <= record.LevelWarning {
			unknown = append(unknown, line)
		}
		for _, e := range events {
			key := logKey{e.Kind(), line.Host.BootID, line.During}
			if seen := index[key]; seen != nil {
				seen.last = line
				seen.count++
			} else if hasRoom(all, e) {
				index[key] = &logged{Event: e, first: line, last: line, count: 1}
				all = append(all, index[key])
			}
		}
	}
	var findings []record.Finding
	for _, e := range withDriverEvents(c, table, all) {
		findings = append(findings, e.findings(c, parts)...)
	}
	for _, f := range findings {
		if !repeatsOfPart(f, findings) {
			c.Add(f.Status, f.Cause, f.Code, f.Labels, f.Phrase, f.Fix)
			c.Because(f.Reason)
		}
	}
	reportUnknown(c, unknown, parts, findings)
}

func hasRoom(all []*logged, e rule.Event) bool {
	return len(all) < mostKinds || e.Severity >= rule.Serious && len(all) < 10*mostKinds
}

// withDriverEvents adds the errors that a driver sent as events during the run, and that no line tells of.
// An event may carry another GPU's error, so where a line of the run has the number, the log says whose it is.
func withDriverEvents(c *rule.Check, table []rule.KnownLine, all []*logged) []*logged {
	for _, look := range c.Looks {
		for _, text := range vendors.EventLines(look.Fingerprint, look.Readings) {
			line := rule.LogLine{KernelLine: record.KernelLine{Text: text}, Host: look.Fingerprint, During: true}
			events, _ := rule.Recognize(table, line)
			for _, e := range events {
				told := slices.ContainsFunc(all, func(seen *logged) bool {
					return seen.last.During && (seen.Device == e.Device || !seen.unlogged) &&
						seen.What.String() == e.What.String()
				})
				if !told && hasRoom(all, e) {
					all = append(all, &logged{Event: e, first: line, last: line, count: 1, unlogged: true})
				}
			}
		}
	}
	return all
}

type logKey struct {
	kind, boot string
	during     bool
}

// repeatsOfPart is true of a finding that names no part, where one that is as serious names the part.
func repeatsOfPart(f record.Finding, all []record.Finding) bool {
	return f.Labels == nil && f.Code == "xid" && slices.ContainsFunc(all, func(other record.Finding) bool {
		return other.Labels != nil && other.Code == f.Code && other.Cause != "" &&
			other.Status.Rank() >= f.Status.Rank()
	})
}

// findings gives one for each part that the event is about.
func (e *logged) findings(c *rule.Check, parts *logParts) []record.Finding {
	switch {
	case e.Part != nil:
		return e.finding(e.Severity, e.Part, e.Fix)
	case e.Scope == rule.OfHost && e.Severity == rule.Corrected && memoryCounted(c):
		return nil
	case e.Scope == rule.OfHost:
		return e.finding(e.Severity, nil, e.Fix)
	case e.Scope == rule.OfLink:
		return e.linkFindings(parts)
	}
	named := parts.named(e.first.Host, e.Device)
	switch {
	case named != nil && !named.external:
		return e.finding(e.Severity, named.labels, e.Fix)
	case named != nil || e.Scope == rule.OfDisk:
		return nil
	}
	return e.finding(e.Severity, nil, e.Fix)
}

func (e *logged) linkFindings(parts *logParts) []record.Finding {
	below := parts.onLink(e.first.Host, e.Device)
	switch {
	case len(below) > 0:
	case e.Device == "":
		return e.finding(e.Severity, nil, e.Fix) // it may be any device
	case e.Severity >= rule.Serious:
		// The device is none of those that were tested, such as the BMC's or a wireless card.
		return e.finding(rule.Suspect, nil, e.Fix)
	}
	fix := e.Fix
	if len(below) > 1 {
		fix = "Several devices are below this bridge. Check its PCIe switch, riser or cable before any of them."
	}
	var findings []record.Finding
	for _, part := range below {
		if e.Severity != rule.Corrected || !part.counts(e.Device) {
			findings = append(findings, e.finding(e.severityFor(part, parts.c), part.labels, fix)...)
		}
	}
	return findings
}

// severityFor allows for the PCIe errors that healthy parts cause.
func (e *logged) severityFor(part logPart, c *rule.Check) rule.Severity {
	switch {
	case e.Severity == rule.Lasting && part.labels[record.PartDisk] != "":
		// Pulling a drive out gives a fatal error, so an old one may be of the bay's earlier drive.
		return rule.Fatal
	case e.Severity == rule.Corrected && c.SavesPower() && e.status(e.Severity) == record.Fail:
		return rule.Suspect
	}
	return e.Severity
}

// memoryCounted is true if EDAC counted corrected errors. Counts are exact and the log is not, so they decide.
func memoryCounted(c *rule.Check) bool {
	memory := func(host *record.Fingerprint) *record.Memory { return &host.Memory }
	return rule.Follow(c, memory, func(m *record.Memory) *uint64 { return m.CorrectedErrors }).Rose > 0
}

// finding gives one finding, or none.
func (e *logged) finding(severity rule.Severity, part record.Labels, fix string) []record.Finding {
	status := e.status(severity)
	if status == record.Pass {
		return nil
	}
	f := record.Finding{
		Status: status, Cause: record.CauseHardware, Code: e.Code, Labels: maps.Clone(part),
		Phrase: e.phrase(), Fix: fix, Reason: e.Reason,
	}
	// Fitting a part disturbs its link, so an earlier error may be no fault of the part.
	if e.Scope == rule.OfLink && !e.last.During {
		f.Reason = ""
	}
	if status == record.Note {
		f.Fix = ""
	}
	if status == record.Note || severity == rule.Application {
		f.Cause = ""
	}
	return []record.Finding{f}
}

func (e *logged) old() bool { return !e.last.During && e.last.AgeSeconds > recentSeconds }

func (e *logged) status(severity rule.Severity) record.Status {
	during := e.last.During
	switch severity {
	case rule.Lasting:
		return record.Fail
	case rule.Fatal:
		return rule.FailIf(!e.old())
	case rule.Serious:
		return rule.FailIf(during)
	case rule.Flaw:
		return record.Warn
	case rule.Suspect, rule.Application:
		if during {
			return record.Warn
		}
	case rule.Corrected:
		if !during || e.Scope == rule.OfLink && e.count < rule.SomeReplays {
			return record.Pass
		}
		hours := float64(e.last.Micros-e.first.Micros) / 3600e6
		return rule.FailIf(float64(e.count) >= floodAnHour*max(hours, 1))
	}
	return record.Note
}

func (e *logged) phrase() *record.Phrase {
	what, quote := e.What, text.Clip(e.Text, longestQuote)
	if e.count > 1 {
		what = record.Say("%s (%d lines)", what, e.count)
	}
	switch {
	case e.unlogged:
		return record.Say("%s during the run, by an event from the driver", what)
	case e.last.During:
		return record.Say("%s during the run: %s", what, quote)
	case e.old():
		return record.Say("%s, %.0f hours before the run: %s", what, e.last.AgeSeconds/3600, quote)
	}
	return record.Say("%s before the run: %s", what, quote)
}
