package report

import (
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/compare"
	"github.com/gpu-acceptance/appliance/internal/text"
)

func tpmStatus(t *audit.TPM) string {
	switch {
	case t == nil || t.Quotes == 0:
		return "none"
	case t.Tied < t.Servers:
		return "partly"
	}
	return "quoted"
}

// tpmLines say what the TPM quotes show. A rejected bundle has no line.
func (l locale) tpmLines(t *audit.TPM) (lines []string) {
	if t == nil {
		return nil
	}
	for _, sentence := range t.Sentences() {
		lines = append(lines, l.fill(sentence))
	}
	return lines
}

// tpmRows are tpmLines for a table of facts.
func (l locale) tpmRows(t *audit.TPM) (table text.Table) {
	label := "TPM"
	for _, line := range l.tpmLines(t) {
		table.Add(label, line)
		label = ""
	}
	return table
}

// tpmResult is what a replay showed of the bundle's TPM, or "" if the bundle has no quote.
func (l locale) tpmResult(match compare.TPMMatch) string {
	if sentence := match.Sentence(); sentence != nil {
		return l.fill(sentence)
	}
	return ""
}
