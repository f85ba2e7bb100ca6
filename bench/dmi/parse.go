package dmi

import (
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
)

// log is all that some output holds. Devices have the tool's numbers.
type log struct {
	products []product
	sweeps   []sweep
	items    []item
	// errors are the tool's own, and unread has the lines that look like results and cannot be read.
	errors, unread []string
}

// product is a row of the compute test. Its device is "0/1" for the two dies of a module.
type product struct {
	device, kind string
	rate, watts  float64
}

// sweep is the largest copy of one bandwidth test. What the output does not say is empty.
type sweep struct {
	test, direction, device, peer string
	bytes, rate                   float64
}

// item is one verdict of the diagnosis.
type item struct {
	name, verdict string
	notes         []string
}

var (
	titleLine   = regexp.MustCompile(`^(?:Host to Device|Device to Host|Device to Device|\w+ Peer to Peer|Bandwidth) Test$`)
	deviceLine  = regexp.MustCompile(`^Device (\d+): `)
	errorLine   = regexp.MustCompile(`(?i)error code \[0x[0-9a-f]+\]`)
	itemLine    = regexp.MustCompile(`^(\w+):$`)
	verdictLine = regexp.MustCompile(`^[A-Z][A-Z_]+$`)
	rateColumn  = regexp.MustCompile(`^(TFLOPS|TOPS)@(\w+)$`)
	deviceCell  = regexp.MustCompile(`^(\d+(/\d+)?|all)$`)
	// These are the only names of columns with a space in them.
	joinNames = strings.NewReplacer("Execute Times", "Times", "Elapsed Time", "Time")
)

// sweepOf starts a sweep from the title of its test.
func sweepOf(title string) sweep {
	return map[string]sweep{
		"Host to Device Test": {test: testToDevice}, "Device to Host Test": {test: testToHost},
		"Device to Device Test":            {test: testMemory},
		"Unidirectional Peer to Peer Test": {test: testPeer, direction: oneWay},
		"Bidirectional Peer to Peer Test":  {test: testPeer, direction: bothWays},
	}[title]
}

// parser holds the place in the text layouts.
type parser struct {
	log
	// heading describes the rows that follow, and columns names their cells. A matrix has peers instead.
	heading        sweep
	columns, peers []string
	// tableStart is where the sweeps of this table begin.
	tableStart int
	// item is named on the line before its verdict, and noted is true while notes may follow that.
	item  string
	noted bool
}

func parse(lines []string) log {
	var p parser
	for i := 0; i < len(lines); i++ {
		line := strings.TrimSpace(lines[i])
		switch {
		case strings.HasPrefix(line, "{"):
			i += p.document(lines[i:]) - 1
		case i == len(lines)-1 && bench.StartsWithDigit(line):
			// The log stops within this row, perhaps within a number.
			p.unread = append(p.unread, line)
		case strings.Trim(line, "-") != "":
			p.line(line)
		}
	}
	return p.log
}

func (p *parser) line(line string) {
	cells := strings.Fields(joinNames.Replace(line))
	named, noted := p.item, p.noted
	p.item, p.noted = "", false
	switch {
	case noted && strings.HasPrefix(line, "***"):
		last := &p.items[len(p.items)-1]
		last.notes, p.noted = append(last.notes, strings.TrimLeft(line, "* ")), true
	case errorLine.MatchString(line):
		p.errors = append(p.errors, line)
	case itemLine.MatchString(line):
		p.item, p.columns, p.peers = strings.TrimSuffix(line, ":"), nil, nil
	case named != "" && verdictLine.MatchString(line):
		p.items, p.noted = append(p.items, item{name: named, verdict: line}), true
	case titleLine.MatchString(line):
		p.heading, p.columns, p.peers = sweepOf(line), nil, nil
	case deviceLine.MatchString(line):
		p.heading.device, p.tableStart = deviceLine.FindStringSubmatch(line)[1], len(p.sweeps)
	case slices.Contains(cells, "Bandwidth(GB/s)") || slices.ContainsFunc(cells, rateColumn.MatchString):
		p.columns, p.peers, p.tableStart = cells, nil, len(p.sweeps)
	case !deviceCell.MatchString(cells[0]) && !isNumber(cells[0]):
	case p.columns != nil && !p.row(cells), p.columns == nil && p.heading.test == testPeer && !p.matrixRow(cells):
		p.unread = append(p.unread, line)
	}
}

// number reads a figure that is not negative. Counts have commas between their thousands.
func number(word string) (float64, bool) {
	if grouped.MatchString(word) {
		word = strings.ReplaceAll(word, ",", "")
	}
	value, ok := bench.Number(word)
	return value, ok && value >= 0
}

var grouped = regexp.MustCompile(`^\d{1,3}(,\d{3}){2,}$`)

func isNumber(word string) bool {
	_, ok := number(word)
	return ok
}

// row reads a row of a table by the names of its columns.
func (p *parser) row(cells []string) bool {
	if len(cells) != len(p.columns) {
		return false
	}
	named := map[string]string{}
	for i, column := range p.columns {
		named[column] = cells[i]
	}
	if i := slices.IndexFunc(p.columns, rateColumn.MatchString); i >= 0 {
		return p.product(named["Device"], p.columns[i], cells[i], named["Power(W)"])
	}
	s := p.heading
	rate, isRate := number(named["Bandwidth(GB/s)"])
	bytes, isSize := number(named["Size(Bytes)"])
	if gigabytes, ok := number(named["Size(GB)"]); ok {
		bytes, isSize = gigabytes*1e9, true
	}
	if s.bytes, s.rate = bytes, rate; s.device == "" {
		s.device = named["ID"]
	}
	if isRate && isSize {
		p.keepLargest(s)
	}
	return isRate && isSize
}

// keepLargest adds a copy to the table's sweep of its device.
func (p *parser) keepLargest(s sweep) {
	last := len(p.sweeps) - 1
	switch {
	case last < p.tableStart || p.sweeps[last].device != s.device:
		p.sweeps = append(p.sweeps, s)
	case s.bytes >= p.sweeps[last].bytes:
		p.sweeps[last] = s
	}
}

// product takes the name of a rate, such as TFLOPS@FP16.
func (l *log) product(device, name, rate, watts string) bool {
	match := rateColumn.FindStringSubmatch(name)
	value, ok := number(rate)
	if !ok || match == nil || !deviceCell.MatchString(device) {
		return false
	}
	kind := strings.ToLower(match[2])
	if !slices.Contains(allTypes(), kind) || bench.RateUnit(kind) != match[1] {
		return false
	}
	l.products = append(l.products, product{device, kind, value, bench.NumberOrZero(watts)})
	return true
}

// matrixRow reads the matrix of all pairs, whose first line lists the targets.
func (p *parser) matrixRow(cells []string) bool {
	if p.peers == nil {
		p.peers = cells
		return true
	}
	if len(cells) != len(p.peers)+1 {
		return false
	}
	whole := true
	for i, peer := range p.peers {
		if peer == cells[0] {
			continue
		}
		rate, ok := number(cells[i+1])
		if whole = whole && ok; ok {
			p.sweeps = append(p.sweeps, sweep{testPeer, p.heading.direction, cells[0], peer, 0, rate})
		}
	}
	return whole
}
