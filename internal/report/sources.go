package report

import (
	"cmp"
	"fmt"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Section is what one source of facts shows, in one language.
type Section struct {
	Source string  `json:"source"`
	Title  string  `json:"title"`
	Note   string  `json:"note,omitempty"`
	Tables []Table `json:"tables,omitempty"`
}

// Table is a table of a Section. One without a head has a name and a value in each row.
type Table struct {
	Caption string     `json:"caption,omitempty"`
	Head    []string   `json:"head,omitempty"`
	Rows    [][]string `json:"rows"`
	long    bool
}

// A bundle decides how many parts there are, and how long their names are.
const (
	mostSourceRows = 64
	longestCell    = 200
)

func (l locale) sectionsOf(r *Report) (all []Section) {
	for _, source := range sources.All() {
		if source.Section == nil || r.lastHost == nil {
			continue
		}
		own := source.Section(r.Host, r.lastHost)
		if own == nil {
			continue
		}
		s := Section{Source: source.Name, Title: l.cellText(own.Title), Note: l.cellText(own.Note)}
		for _, table := range own.Tables {
			if len(table.Rows) > 0 {
				s.Tables = append(s.Tables, l.tableOf(table))
			}
		}
		all = append(all, s)
	}
	return all
}

func (l locale) tableOf(own collect.Table) Table {
	table := Table{Caption: l.cellText(own.Caption), long: own.Long}
	for _, name := range own.Head {
		table.Head = append(table.Head, l.cellText(name))
	}
	for _, cells := range own.Rows {
		row := make([]string, cmp.Or(len(own.Head), 2))
		for i := range min(len(row), len(cells)) {
			row[i] = l.cellText(cells[i])
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

func (l locale) cellText(value any) string {
	switch phrase, isPhrase := value.(*record.Phrase); {
	case phrase != nil:
		return l.fill(phrase)
	case isPhrase || value == nil:
		return ""
	}
	return text.Clip(fmt.Sprint(value), longestCell)
}

// sourceSections lays the sections out. A cluster's report has none of them: each node's own report has.
func (l locale) sourceSections(r *Report, withLong bool) (all []section) {
	for _, own := range l.sectionsOf(r) {
		s := section{ID: "source-" + own.Source, Title: own.Title, Note: own.Note}
		for _, table := range own.Tables {
			if table.long && !withLong {
				continue
			}
			g := grid{Class: "devices", Head: table.Head}
			if table.Head == nil {
				g = pairs(table.Rows)
			} else {
				for _, row := range table.Rows {
					g.add(cells(row...)...)
				}
			}
			g.Caption = table.Caption
			s.Grids = append(s.Grids, l.cut(g, mostSourceRows))
		}
		all = append(all, s)
	}
	return all
}
