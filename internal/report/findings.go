package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// untold gives the findings that belong to no part to act on. With full, it also keeps the symptoms that
// a part's short message left out. Missed limits are not kept, since they have a table of their own.
func (r *Report) untold(full bool) []record.Finding {
	told := map[int]bool{}
	for _, part := range r.Parts {
		for _, i := range part.Findings {
			told[i] = told[i] || !full || r.Findings[i].Check != nil || slices.Contains(part.Quoted, i)
		}
	}
	var rest []record.Finding
	for i, finding := range r.Findings {
		if !told[i] {
			rest = append(rest, finding)
		}
	}
	return rest
}

// statement is one or more findings that say the same.
type statement struct {
	status                record.Status
	subject, message, fix string
}

// statements lists all but the passes. Findings that differ only in their
// step or device share one, so that one missing image is not told eighty times.
func (l locale) statements(findings []record.Finding) []statement {
	type key struct {
		status             record.Status
		benchmark, message string
	}
	var order []key
	groups := map[key][]record.Finding{}
	for _, finding := range findings {
		k := key{finding.Status, finding.Benchmark, finding.Message}
		if slices.Contains([]string{"left-out", "not-run"}, finding.Code) {
			k.benchmark = ""
		}
		if finding.Status == record.Pass {
			continue
		} else if groups[k] == nil {
			order = append(order, k)
		}
		groups[k] = append(groups[k], finding)
	}

	var all []statement
	for _, k := range order {
		first := groups[k][0]
		subject := text.Join(" ", cmp.Or(first.Step, first.Benchmark), readable(first.Labels))
		if others := len(groups[k]) - 1; others > 0 && others < 8 && k.benchmark == "" && first.Benchmark != "" {
			for _, other := range groups[k][1:] {
				subject += ", " + cmp.Or(other.Step, other.Benchmark)
			}
		} else if others > 0 {
			subject = strings.TrimSpace(l.say("%s and %d more", subject, others))
		}
		all = append(all, statement{
			k.status, subject, l.tell(first.Message, first.Phrase), l.tell(first.Fix, first.FixPhrase),
		})
	}
	return all
}

// FindingTable lists all but the passes, in English.
func FindingTable(findings []record.Finding) text.Table { return locale{}.findingTable(findings) }

func (l locale) findingTable(findings []record.Finding) text.Table {
	var table text.Table
	for _, s := range l.statements(findings) {
		table.Add(l.status(s.status), text.Join(": ", s.subject, s.message))
		if s.fix != "" {
			table.Add("", "→ "+s.fix)
		}
	}
	return table
}
