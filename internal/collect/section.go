package collect

import "github.com/gpu-acceptance/appliance/bundles/record"

// Section is a source's part of a server's report. It shows readings, and leaves judgement to the rules.
type Section struct {
	// Note may be nil.
	Title, Note *record.Phrase
	Tables      []Table
}

// Table is a table of a Section. One without a Head has a name and a value in each row.
type Table struct {
	// Caption may be nil.
	Caption *record.Phrase
	Head    []*record.Phrase
	// Rows have a *record.Phrase for words to translate, and a string for what a device said. Empty is unknown.
	Rows [][]any
	// Long keeps a table of many rows out of the terminal.
	Long bool
}

// Row adds a row.
func (t *Table) Row(cells ...any) { t.Rows = append(t.Rows, cells) }
