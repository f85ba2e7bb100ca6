package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/countersign"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/revision"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// How many lines of a kind are printed. JSON has the rest.
const (
	shownOfACode    = 3
	shownDepartures = 30
	shownFindings   = 6
	shownNodes      = 12
)

// AuditHeadline is the answer in one sentence, for the reader who gave the audit its options.
func AuditHeadline(r *audit.Assessment) string {
	if r.Decision == countersign.Reject {
		return auditedVerdict(r) + "; the customer has REJECTED the delivery"
	}
	return auditedVerdict(r)
}

func auditedVerdict(r *audit.Assessment) string {
	switch {
	case r.Exit == audit.ExitBreach:
		var failed []string
		for _, check := range r.Checks {
			if check.Status == audit.Breached {
				failed = append(failed, check.Name)
			}
		}
		return "REJECTED: the evidence fails on " + strings.Join(failed, ", ") + ", so it gives no verdict"
	case r.Limits == audit.OfVendor:
		const limits = "by the vendor's own limits, since you gave no --challenge or --suite"
		return sentence(r, text.Join("; ", limits, locale{}.departures(r)))
	default:
		return sentence(r, "by the limits of "+r.Reference)
	}
}

// WriteAudit prints the headline, what it covers, and a line for each check with what it found.
func WriteAudit(w io.Writer, r *audit.Assessment) {
	fmt.Fprintf(w, "%s\n\n", text.Join("\n", text.Safe(AuditHeadline(r)), text.Safe(Covers(r))))
	var about text.Table
	server := r.Host
	if r.Serial != "" {
		server += ", serial " + r.Serial
	}
	for _, row := range [][]string{
		{"Bundle", r.Path}, {"ID", r.ID}, {"Server", server}, {"Nodes", nodeTally(r)}, {"Suite", r.Suite},
	} {
		if row[1] != "" {
			about.Add(row...)
		}
	}
	about.Write(w)
	fmt.Fprintln(w)

	var table text.Table
	add := func(name, status string, lines ...string) {
		for _, line := range lines {
			table.Add(name, status, line)
			name, status = "", ""
		}
	}
	for _, check := range r.Checks {
		status := string(check.Status)
		if check.Status == audit.Breached || check.Status == audit.Incomplete {
			status = strings.ToUpper(status)
		}
		add(strings.ToUpper(check.Name[:1])+check.Name[1:], status, checkLines(check)...)
	}
	if r.Limits == audit.OfVendor {
		add("Limits", "vendor's", limitLines(r)...)
	} else if r.Limits != "" {
		add("Limits", "yours", limitLines(r)...)
	}
	add("TPM", tpmStatus(r.TPM), locale{}.tpmLines(r.TPM)...)
	if r.Older != nil {
		add("Revisions", "older", olderLines(r.Older)...)
	}
	add("Repairs", fmt.Sprint(len(r.Repairs)), locale{}.repairLines(r)...)
	add("Verdict", string(cmp.Or(r.Verdict, "none")), verdictLines(r)...)
	add("Decision", string(cmp.Or(r.Decision, "none")), locale{}.decisionLines(r.Countersignatures, r.Unread)...)
	table.Write(w)
}

// nodeTally counts a cluster's nodes by their verdicts.
func nodeTally(r *audit.Assessment) string {
	counts := map[record.Verdict]int{}
	for _, node := range r.Nodes {
		counts[node.Verdict]++
	}
	var words []string
	for _, verdict := range []record.Verdict{record.VerdictPass, record.VerdictFail, record.VerdictIncomplete} {
		if counts[verdict] > 0 {
			words = append(words, fmt.Sprint(counts[verdict], " ", verdict))
		}
	}
	return strings.Join(words, ", ")
}

func checkLines(c audit.Check) []string {
	var lines []string
	if c.Summary != "" || len(c.Remarks) == 0 {
		lines = append(lines, c.Summary)
	}
	var codes []string
	messages := map[string][]string{}
	for _, status := range []audit.Status{audit.Breached, audit.Incomplete, audit.OK} {
		for _, remark := range c.Remarks {
			if remark.Status != status {
				continue
			}
			if messages[remark.Code] == nil {
				codes = append(codes, remark.Code)
			}
			messages[remark.Code] = append(messages[remark.Code], remark.Message)
		}
	}
	for _, code := range codes {
		lines = append(lines, first(shownOfACode, messages[code])...)
	}
	return lines
}

func limitLines(r *audit.Assessment) []string {
	switch {
	case r.Limits == audit.OfChallenge:
		return []string{"the limits, hardware rows and retries of your challenge"}
	case len(r.Departures) == 0:
		return []string{"the bundle's suite is the same as " + r.Reference}
	}
	lines := []string{fmt.Sprintf("the bundle's suite departs from %s in %s:", r.Reference,
		text.Count(len(r.Departures), "place"))}
	for _, line := range first(shownDepartures, r.Departures) {
		lines = append(lines, "  "+line)
	}
	if r.Older != nil && r.Limits == audit.OfVendor {
		lines = append(lines, "this compares with today's built-in limits, and an earlier release may have had others")
	}
	return lines
}

func olderLines(older *audit.Older) []string {
	var revisions, found []string
	if older.Rules < revision.Rules {
		revisions = append(revisions, fmt.Sprintf("revision %d of the rules (today %d)", older.Rules, revision.Rules))
	}
	for _, name := range slices.Sorted(maps.Keys(older.Benchmarks)) {
		revisions = append(revisions, fmt.Sprintf("revision %d of %s", older.Benchmarks[name], name))
	}
	lines := []string{"an earlier release made it, with " + strings.Join(revisions, ", ")}
	for _, what := range first(shownFindings, older.Lacking) {
		lines = append(lines, "lacking: "+what)
	}
	for _, f := range older.NewFindings {
		found = append(found, "new: "+findingLine(f))
	}
	return append(lines, first(shownFindings, found)...)
}

func verdictLines(r *audit.Assessment) []string {
	if r.Exit == audit.ExitBreach && r.Kind == "" {
		return []string{"do not accept the server on this bundle"}
	} else if r.Exit == audit.ExitBreach {
		return []string{"do not accept the delivery on this bundle"}
	}
	var named, reasons []string
	for _, verdict := range []record.Verdict{record.VerdictFail, record.VerdictIncomplete} {
		var names []string
		for _, node := range r.Nodes {
			if node.Verdict == verdict {
				names = append(names, node.Name)
			}
		}
		if more := len(names) - shownNodes; more > 1 {
			names = append(names[:shownNodes], fmt.Sprint("and ", more, " more"))
		}
		if len(names) > 0 {
			named = append(named, string(verdict)+": "+strings.Join(names, ", "))
		}
	}
	for _, part := range r.Results.Parts {
		if part.Status == record.Fail {
			reasons = append(reasons, part.Name+": "+part.Message)
		}
	}
	if len(reasons) == 0 {
		told := map[[3]string]bool{}
		for _, f := range r.Findings {
			// One of each kind and entry is enough to say why.
			if kind := [3]string{f.Code, f.Benchmark, f.Labels[bench.LabelNode]}; !told[kind] {
				told[kind] = true
				reasons = append(reasons, findingLine(f))
			}
		}
	}
	const source = "worked out from the raw output; `appliance report` shows the figures"
	return slices.Concat([]string{source}, named, first(shownFindings, reasons))
}

func first(n int, lines []string) []string {
	if len(lines) <= n+1 {
		return lines
	}
	return append(lines[:n:n], "and more like these, which --json lists")
}

func findingLine(f record.Finding) string {
	return audit.Subject(string(f.Status), f.Labels, f.Origin) + ": " + text.Clip(f.Message, 160)
}
