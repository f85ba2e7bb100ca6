package perftest

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/gpu-acceptance/appliance/bench"
)

var (
	// bare is all that --output=bandwidth prints.
	bare   = regexp.MustCompile(`^\d+\.\d{6}$`)
	rowEnd = regexp.MustCompile(`(\s\d+\.\d+\s*){3}$`)
	// gluedRow is figures, and then words.
	gluedRow = regexp.MustCompile(`^([\d.\s]+\.\d+)\s*([A-Za-z]{2}.*)`)
)

// readHeader opens a table: one for each title, or three under --report-both. Any other has no title.
func (l *log) readHeader(number int, line string) {
	if len(l.reports) == 0 {
		l.begin(number)
	}
	r := l.last()
	switch {
	case r.histogram && r.open > 0:
		// -H prints the header again after its list.
		r.histogram = false
		return
	case r.headers >= max(r.titles, 1) && (r.extra == "" || r.headers >= 3*max(r.titles, 1)):
		r = l.begin(number)
	}
	r.columns = parseHeader(line)
	if r.columns == nil {
		l.reject(number, line, "is a header that is damaged or not known")
	}
	r.headers++
	r.open++
	r.filled = r.filled && r.open > 1
	if r.filled {
		l.unclosed = append(l.unclosed, r)
	}
}

// cutGlued splits a whole row from the message that follows it on its line. rest is "" for any other line.
// perftest flushes a row before its newline, so under 2>&1 its next error lands there.
func (l *log) cutGlued(line string) (row, rest string) {
	if len(l.reports) == 0 || l.last().open == 0 || !bench.StartsWithDigit(line) ||
		!strings.ContainsFunc(line, unicode.IsLetter) || endsAsRow(line) {
		return "", ""
	}
	parts := gluedRow.FindStringSubmatch(line)
	if parts == nil || len(strings.Fields(parts[1])) != len(l.last().columns) {
		return "", ""
	}
	return parts[1], parts[2]
}

// readRows takes a line of results. It leaves a damaged one, which may also hold an error.
func (l *log) readRows(number int, line string) bool {
	numeric := line[0] >= '0' && line[0] <= '9'
	if len(l.reports) == 0 || l.last().open == 0 {
		if stray := numeric && (bare.MatchString(line) || endsAsRow(line)); !stray {
			return false
		}
		l.reject(number, line, "has figures but no header, so their unit is not known")
		return true
	}
	r := l.last()
	first, _, _ := strings.Cut(strings.ReplaceAll(line[:min(len(line), 24)], "\t", " "), " ")
	if strings.Trim(first, "0123456789") != "" && !endsAsRow(line) {
		return false
	}
	if !r.filled {
		r.filled, l.unclosed = true, append(l.unclosed, slices.Repeat([]*report{r}, r.open)...)
	}
	if r.columns == nil {
		return true
	}
	// Two processes' rows can share a line.
	words := strings.Fields(line)
	if len(words)%len(r.columns) != 0 {
		l.reject(number, line, rowDamaged)
		return false
	}
	had := len(r.rows)
	for words := range slices.Chunk(words, len(r.columns)) {
		row, fault := parseRow(r.columns, words)
		if fault != "" {
			r.rows = r.rows[:had]
			l.reject(number, line, fault)
			return false
		}
		row.direction = r.extra
		r.rows = append(r.rows, row)
	}
	return true
}

func endsAsRow(line string) bool {
	last := line[len(line)-1]
	return last >= '0' && last <= '9' && rowEnd.MatchString(line[max(len(line)-120, 0):])
}
