package sheet

import (
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/internal/text"
)

// Separators may stand between cells. Where two are equally common, the earlier one is taken.
const Separators = "\t;,"

// Row is the cells of one line, without the spaces and quotes around them.
type Row struct {
	Line  int
	Cells []string
}

var (
	// A "#" that fills its cell is the heading of a column of numbers, and no comment.
	commentLine = regexp.MustCompile(`^ *"?#([^\t;," ]| +[^\t;, ]| *$)`)
	// Nor is a spreadsheet's error in the first column.
	errorCell = regexp.MustCompile(`^"?#(N/A|DIV/0!|[A-Z]+[!?]|#+)"?[\t;,]`)
	// Excel reads and may write such a first line.
	separatorLine = regexp.MustCompile(`(?i)^"?sep=.?"?[\t;,]*$`)
	openCell      = regexp.MustCompile(`^([^#]*[\t;,])? *"([^"]|"")*$`)
	enclosed      = regexp.MustCompile(`"[^"]*"|\[[^]]*\]|# .*`)
)

// records gives the lines that are no comments. A quoted cell may go on over several lines.
func records(data []byte) (all []Row, err error) {
	lines := strings.Split(text.Decode(data), "\n")
	for i := 0; i < len(lines); i++ {
		comment := commentLine.MatchString(lines[i]) && !errorCell.MatchString(lines[i])
		if comment || separatorLine.MatchString(lines[i]) {
			continue
		}
		first := i
		for open := strings.Count(lines[i], `"`)%2 == 1 && openCell.MatchString(lines[i]); open; {
			if i++; i == len(lines) {
				return nil, fmt.Errorf("line %d: a quote is never closed: close it, or remove it", first+1)
			}
			open = strings.Count(lines[i], `"`)%2 == 0
		}
		all = append(all, Row{first + 1, []string{strings.Join(lines[first:i+1], " ")}})
	}
	return all, nil
}

// separatorOf gives the separator that the most records have.
func separatorOf(records []Row) rune {
	counts := map[rune]int{}
	for _, record := range records {
		bare := enclosed.ReplaceAllString(strings.TrimSpace(record.Cells[0]), "")
		for _, separator := range Separators {
			if strings.ContainsRune(strings.TrimSpace(bare), separator) {
				counts[separator]++
			}
		}
	}
	if len(counts) == 0 {
		return ','
	}
	return slices.MaxFunc([]rune(Separators), func(a, b rune) int { return counts[a] - counts[b] })
}

// readRows gives the rows that are not empty.
func readRows(data []byte) (rows []Row, separator rune, err error) {
	all, err := records(data)
	if err != nil {
		return nil, 0, err
	}
	separator = separatorOf(all)
	for _, row := range all {
		if strings.Trim(row.Cells[0], Separators+` "`) == "" {
			continue
		}
		reader := csv.NewReader(strings.NewReader(row.Cells[0]))
		// Trimming would take a tab for a space, and so drop an empty cell.
		reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = separator, true, separator != '\t'
		cells, err := reader.Read()
		if err != nil {
			return nil, 0, fmt.Errorf("line %d: %w", row.Line, err)
		}
		if row.Cells = tidy(joinRanges(cells, separator)); len(row.Cells) > 0 {
			rows = append(rows, row)
		}
	}
	return rows, separator, nil
}

// joinRanges puts a range such as gpu[1-4,7] together again, since people do not quote it.
func joinRanges(cells []string, separator rune) (joined []string) {
	start := 0
	for i, open := 0, false; i < len(cells); i++ {
		if at := strings.LastIndexAny(cells[i], "[]"); at >= 0 {
			open = cells[i][at] == '[' && separator == ','
		}
		if !open {
			joined, start = append(joined, strings.Join(cells[start:i+1], ",")), i+1
		}
	}
	return append(joined, cells[start:]...)
}

// tidy trims each cell, and drops the empty ones at the end.
func tidy(cells []string) []string {
	for i, cell := range cells {
		cells[i] = Bare(cell)
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// Bare drops the spaces and quotes around a value. Spreadsheets mark a number as text with ' or ="...".
func Bare(cell string) string {
	cell = strings.TrimPrefix(strings.Trim(strings.TrimSpace(cell), "\ufeff\u200b"), `="`)
	return strings.TrimSpace(strings.Trim(cell, `"'`))
}
