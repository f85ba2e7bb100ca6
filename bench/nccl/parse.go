package nccl

import (
	"cmp"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
)

// run is what one start of a test program printed, before it is judged.
type run struct {
	version, collective string
	// announced is true where the program named itself, and so will say when it is done.
	announced, concluded bool
	settings             *settings
	// reduced is the maximum size that the program fell back to.
	reduced int64
	ranks   []rank
	// further counts the ranks that each entry of ranks stands for beside its own. JSON lists only processes.
	further int
	hosts   map[string]bool
	layout  *layout
	rows    []row
	// partial is the start of a row that other text broke into.
	partial []string
	// outOfBounds and average are the footer's figures, as printed.
	outOfBounds, average string
	tooSlow              bool
	// failure is the first error that stopped the program. Later ones only unwind its calls.
	failure string
	// unread is the first of the lines that could not be read.
	unread  string
	unreads int
	debug   debug
}

// settings are a run's options. A sweep either multiplies by factor or adds step.
type settings struct {
	min, max, factor, step int64
	checked                bool
}

type rank struct{ group, address string }

var (
	versionLine  = regexp.MustCompile(`^nccl-tests version (\S+)(?: nccl-headers=\d+ nccl-library=(\d+))?`)
	settingsLine = regexp.MustCompile(`^nThread \d+ nGpus \d+ minBytes (\d{1,15}) maxBytes (\d{1,15}) ` +
		`step: (\d{1,15})\((factor|bytes)\).* validation: (\d+)`)
	rankLine    = regexp.MustCompile(`^Rank +(\d+) (?:Group +(\d+) )?Pid +\d+ on +(\S+) device +\d+ \[(\S+)\]`)
	footLine    = regexp.MustCompile(`^(?:Out of bounds values|Avg bus bandwidth) *: (\S+) *(OK|FAILED)?$`)
	failureLine = regexp.MustCompile(`: Test (?:(?:NCCL |CUDA )?failure|timeout) `)
	programName = regexp.MustCompile(`([a-z_]+)_perf(?:_mpi)?\b`)
)

const (
	versionMark = "# nccl-tests version"
	tooFewGPUs  = "Invalid number of GPUs"
)

// parser splits a log into its runs, in text or JSON.
type parser struct {
	runs []*run
	// typed is the collective that the last command line named. Older versions do not say it themselves.
	typed string
}

func parse(lines []string) []*run {
	var p parser
	for i := 0; i < len(lines); i++ {
		line := strings.TrimSpace(lines[i])
		if strings.HasPrefix(line, "{") {
			i += p.json(lines[i:]) - 1
			continue
		}
		// A run that was killed in mid-line leaves the next one's first line glued to it.
		if strings.LastIndexByte(line, '#') > 0 {
			if at := max(strings.LastIndex(line, versionMark), strings.LastIndex(line, "# nThread ")); at > 0 {
				p.line(line[:at], true)
				line = line[at:]
			}
		}
		if line != "" {
			p.line(line, i == len(lines)-1)
		}
	}
	for _, r := range p.runs {
		r.dropPartial()
	}
	return p.runs
}

func (p *parser) json(lines []string) (used int) {
	var doc document
	used, err := bench.DecodeJSON(lines, &doc)
	ours := slices.ContainsFunc(lines[:used], func(line string) bool {
		return strings.Contains(line, `"nccl_version"`)
	})
	if err == nil && doc.Config != nil && ours {
		p.runs = append(p.runs, doc.run())
	} else if err != nil && (ours || errors.Is(err, io.ErrUnexpectedEOF)) {
		p.start().cannotRead("JSON: " + err.Error())
	}
	return used
}

func (p *parser) start() *run {
	p.runs = append(p.runs, &run{collective: p.typed})
	p.typed = ""
	return p.runs[len(p.runs)-1]
}

// current is the latest run, or a new one if there is none or a part of it came twice.
func (p *parser) current(over func(*run) bool) *run {
	if len(p.runs) == 0 || over != nil && over(p.runs[len(p.runs)-1]) {
		return p.start()
	}
	return p.runs[len(p.runs)-1]
}

func pastSettings(r *run) bool { return r.settings != nil || r.layout != nil || r.unreads > 0 }

func pastRows(r *run) bool { return r.outOfBounds != "" }

// line reads one line. One that is cut may stop in the middle of a number.
func (p *parser) line(line string, cut bool) {
	if strings.Contains(line, "NCCL ") {
		if before, message, ok := cutDebug(line); ok {
			r := p.current(nil)
			r.debug.line(message)
			line = r.withoutHost(before)
			if line == "" {
				return
			}
		}
	}
	if strings.HasPrefix(line, tooFewGPUs) || strings.Contains(line, " Test ") && failureLine.MatchString(line) {
		r := p.current(nil)
		r.failure = cmp.Or(r.failure, strings.TrimLeft(line, ". "))
		return
	}
	switch {
	case cut && len(line) > 1 && strings.HasPrefix(versionMark, line):
		p.start()
	case line[0] == '#':
		p.comment(strings.TrimSpace(line[1:]), cut)
	case line[0] >= '0' && line[0] <= '9' || strings.HasPrefix(line, "N/A"):
		if fields := strings.Fields(line); startsRow(fields) {
			p.current(pastRows).row(fields, cut)
		} else if len(p.runs) > 0 {
			p.current(nil).restOfRow(fields, cut)
		}
	case strings.Contains(line, "_perf"):
		p.typed = ""
		if names := programName.FindAllStringSubmatch(line, 2); len(names) == 1 {
			p.typed = names[0][1]
		}
	}
}

func (p *parser) comment(line string, cut bool) {
	word, rest, _ := strings.Cut(line, " ")
	switch word {
	case "nccl-tests":
		r := p.current(func(r *run) bool { return pastSettings(r) || r.version != "" })
		if m := versionLine.FindStringSubmatch(line); m != nil {
			r.version, r.debug.version = m[1], dotted(m[2])
		}
	case "Collective":
		if program, ok := strings.CutPrefix(rest, "test starting: "); ok {
			r := p.current(func(r *run) bool { return pastSettings(r) || r.announced })
			r.announced, r.collective = true, collectiveOf(program)
		} else if program, ok := strings.CutPrefix(rest, "test concluded: "); ok {
			r := p.current(nil)
			r.concluded = collectiveOf(program) == r.collective
		}
	case "nThread":
		r := p.current(pastSettings)
		if m := settingsLine.FindStringSubmatch(line); m != nil {
			r.settings = &settings{min: whole(m[1]), max: whole(m[2]), step: whole(m[3]), checked: whole(m[5]) > 0}
			if m[4] == "factor" {
				r.settings.factor, r.settings.step = r.settings.step, 0
			}
		} else {
			r.cannotRead("# " + line)
		}
	case "Rank":
		p.current(pastRows).rank(line)
	case "Reducing":
		if fields := strings.Fields(rest); len(fields) > 3 {
			p.current(nil).reduced = whole(fields[2])
		}
	case "size":
		p.current(func(r *run) bool { return r.layout != nil }).layout = layoutOf(strings.Fields(line))
	case "Out", "Avg":
		m := footLine.FindStringSubmatch(line)
		switch {
		case m == nil || m[2] == "" && (cut || word == "Out"):
		case word == "Out":
			p.current(pastRows).outOfBounds = m[1]
		default:
			r := p.current(nil)
			r.average, r.tooSlow = m[1], m[2] == "FAILED"
		}
	}
}

func (r *run) rank(line string) {
	m := rankLine.FindStringSubmatch(line)
	if m == nil || m[1] != strconv.Itoa(len(r.ranks)) {
		r.cannotRead("# " + line)
		return
	}
	if r.hosts == nil {
		r.hosts = map[string]bool{}
	}
	r.ranks, r.hosts[m[3]] = append(r.ranks, rank{group: m[2], address: m[4]}), true
}

// count gives the number of ranks that these entries stand for.
func (r *run) count(entries []rank) int { return len(entries) * (1 + r.further) }

func (r *run) cannotRead(what string) {
	r.unreads++
	if r.unreads == 1 {
		r.unread = what
	}
}

// collectiveOf gives "all_reduce" for "/opt/all_reduce_perf_mpi", and "" for a program that was renamed.
func collectiveOf(program string) string {
	if m := programName.FindStringSubmatch(program[strings.LastIndexAny(program, `/\`)+1:]); m != nil {
		return m[1]
	}
	return ""
}

// whole reads digits, and gives -1 for anything else.
func whole(word string) int64 {
	n, err := strconv.ParseUint(word, 10, 50)
	if err != nil {
		return -1
	}
	return int64(n)
}
