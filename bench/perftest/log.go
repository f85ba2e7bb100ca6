package perftest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// report is what one process printed from its title on, or several whose lines are interleaved.
type report struct {
	// line is where it starts, from 1.
	line            int
	titles, headers int
	// These are "" if not seen, and mixed if interleaved processes differ.
	test, direction, device, connection string
	// local and remote identify the first queue pair at each end.
	local, remote string
	server        bool

	columns []column
	rows    []row
	// open counts its tables that no line of dashes has closed yet.
	open int
	// filled is true once the table has a row, even a bad one.
	filled bool
	// ready is true once a line of dashes has followed the addresses.
	ready bool
	// extra is the direction of a table of --report-both, and histogram is true in the list of -H.
	extra     string
	histogram bool
}

const mixed = "\x00"

func agree(known *string, value string) {
	if *known != "" && *known != value {
		value = mixed
	}
	*known = value
}

// finished is false for a report that was cut short. The server of a read or atomic latency test has no table.
func (r *report) finished() bool {
	tables := r.titles
	if r.server && isLatency(r.test) && fetches(r.test) && r.ready {
		tables--
	}
	return r.open == 0 && r.headers >= tables
}

// log is all that some lines hold.
type log struct {
	reports []*report
	// notes holds only problems.
	notes bench.Reading

	// unclosed has an entry for each open table that has rows.
	unclosed []*report
	// greeted is the line of a server's greeting that no title has followed yet.
	greeted int
	// told counts what has been said since the last title, by kind, and toldAt says which problem holds it, or -1.
	told, toldAt map[string]int
	object       map[string]string
}

var (
	titleLine = regexp.MustCompile(
		`^(Send|RDMA_Write|RDMA_Read|Atomic)(_imm)?[ _]((?:[A-Za-z_]+[ _]){0,4}?)(BW|Latency)[ _](?:\w+[ _])?Test$`)
	setting = regexp.MustCompile(`\b(Device|Connection type)\s*: (\S+)`)
	address = regexp.MustCompile(`^(local|remote) address: (LID \w+ QPN \w+ PSN \w+)`)
)

const rule = "----------------------------------------"

func parse(lines []string) *log {
	l := &log{told: map[string]int{}, toldAt: map[string]int{}}
	// Most logs show no symptom, and one search of the whole is far quicker than one of each line.
	whole := strings.Join(lines, "\n")
	known := slices.DeleteFunc(symptoms(), func(s symptom) bool { return !s.shownBy(whole) })
	previous := ""
	for i, line := range lines {
		number := i + 1
		// A row is flushed before its newline, so another process's dashes can land on its line.
		line, glued, ruled := strings.Cut(strings.TrimSpace(line), rule)
		if line != "" {
			l.read(number, line, known)
			previous = line
		}
		if ruled && !opens(lines[number:]) {
			l.closeTable(previous)
		}
		if ruled && len(l.reports) > 0 && l.last().remote != "" {
			l.last().ready = true
		}
		if ruled || line == "" {
			previous = ""
		}
		glued = strings.TrimLeft(glued, "- \t")
		if glued != "" {
			l.read(number, glued, known)
		}
	}
	for _, r := range l.reports {
		if !r.finished() {
			l.cutShort(r.line)
		}
	}
	if l.greeted > 0 {
		l.cutShort(l.greeted)
	}
	return l
}

func (l *log) cutShort(line int) {
	l.notes.Add(record.Incomplete, nil, "the run that starts at line %d stops before its end", line)
}

// opens reports whether the line of dashes before these lines starts them, and so ends no table.
func opens(rest []string) bool {
	if len(rest) == 0 {
		return false
	}
	next := strings.TrimSpace(rest[0])
	return strings.HasPrefix(next, columnBytes) ||
		strings.HasSuffix(next, " Test") || strings.HasPrefix(next, "Scatter2CQE")
}

func (l *log) last() *report { return l.reports[len(l.reports)-1] }

func (l *log) begin(number int) *report {
	l.reports = append(l.reports, &report{line: number})
	clear(l.told)
	return l.last()
}

// closeTable ends the latest table. Processes that shared a file close theirs late, with only dashes.
func (l *log) closeTable(previous string) {
	if len(l.unclosed) == 0 || strings.Contains(previous, "inline") {
		return
	}
	if r := l.unclosed[len(l.unclosed)-1]; r == l.last() || previous == "" && l.last().finished() {
		r.open--
		l.unclosed = l.unclosed[:len(l.unclosed)-1]
	}
}

func (l *log) read(number int, line string, known []symptom) {
	row, rest := l.cutGlued(line)
	switch {
	case rest != "":
		l.readRows(number, row)
		line = rest
	case strings.HasPrefix(line, columnBytes):
		l.readHeader(number, line)
	case l.readRows(number, line) || l.readJSON(number, line):
		return
	case strings.HasSuffix(line, " Test") && l.readTitle(number, line):
		return
	case strings.Contains(line, "Waiting for client to connect"):
		l.greeted = number
	}
	for _, s := range known {
		if s.shownBy(line) {
			l.tell(s.status, s.fix, string(s.status), 4, fmt.Sprintf("perftest says at line %d", number), line)
			return
		}
	}
	if rest != "" {
		l.reject(number, rest, "has other output after its row")
	} else if len(l.reports) > 0 {
		l.last().readDetail(line)
	}
}

// tell adds a problem of a kind, or adds to the one that this run has, up to most lines.
func (l *log) tell(status record.Status, fix, kind string, most int, lead, line string) {
	line = text.Clip(strings.Join(strings.Fields(line[:min(len(line), 1000)]), " "), 120)
	l.told[kind]++
	switch {
	case l.told[kind] == 1:
		l.toldAt[kind] = -1
		if l.notes.AddFix(status, nil, fix, "%s: %s", lead, line) {
			l.toldAt[kind] = len(l.notes.Problems) - 1
		}
	case l.told[kind] <= most && l.toldAt[kind] >= 0:
		l.notes.Problems[l.toldAt[kind]].Message += "; " + line
	}
}

func (l *log) reject(number int, line, fault string) {
	status, fix := record.Incomplete, ""
	if fault == rowNoTraffic {
		status, fix = record.Fail, checkThePath
	}
	l.tell(status, fix, fault, 1, fmt.Sprintf("line %d %s", number, fault), line)
}

func (l *log) readTitle(number int, line string) bool {
	title := titleLine.FindStringSubmatch(line[:min(len(line), 100)])
	if title == nil {
		return false
	}
	// Both ends print their titles before either prints an address.
	if len(l.reports) == 0 || l.last().local != "" || l.last().headers > 0 {
		l.begin(number)
	}
	r := l.last()
	r.titles++
	r.server, l.greeted = r.server || l.greeted > 0, 0
	verb := strings.ToLower(strings.TrimPrefix(title[1], "RDMA_")) + title[2]
	switch {
	case title[4] == "Latency":
		agree(&r.test, verb+"_lat")
	case strings.Contains(title[3], "Bidirectional"):
		agree(&r.test, verb+"_bw")
		agree(&r.direction, bothWays)
	default:
		agree(&r.test, verb+"_bw")
		agree(&r.direction, oneWay)
	}
	return true
}

func (r *report) readDetail(line string) {
	switch {
	case line == "Local results:" || line == "Remote results:":
		r.extra = strings.ToLower(strings.TrimSuffix(line, " results:"))
	case strings.HasPrefix(line, "#, "):
		r.histogram = true
	case r.headers > 0:
	case strings.HasPrefix(line, "Dual-port") || strings.HasPrefix(line, "Connection type"):
		if match := setting.FindStringSubmatch(line); match != nil && match[1] == "Device" {
			agree(&r.device, text.Clip(match[2], 64))
		} else if match != nil {
			agree(&r.connection, match[2])
		}
	case r.local == "" || r.remote == "":
		if match := address.FindStringSubmatch(line); match != nil && match[1] == "remote" {
			r.remote = match[2]
		} else if match != nil && r.local == "" {
			r.local = match[2]
		}
	}
}
