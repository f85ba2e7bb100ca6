package record

import (
	"fmt"
	"strconv"
	"strings"
)

// The kernel's levels run from 0, an emergency, to 7, debugging.
const (
	LevelError   = 3
	LevelWarning = 4
	// LevelUnknown is the level of a line in a log that has no levels.
	LevelUnknown = -1
)

// KernelLine is one line of a kernel log.
type KernelLine struct {
	// Number is the kernel's sequence number, from 0 at each boot. It is negative if the line has none.
	Number int64
	Level  int
	// Micros counts from boot. It is negative if the line has no time.
	Micros int64
	Text   string
}

// String gives the layout of `dmesg --raw`: "<3>[   12.000345] text".
func (l KernelLine) String() string {
	return fmt.Sprintf("<%d>[%5d.%06d] %s", l.Level, l.Micros/1e6, l.Micros%1e6, l.Text)
}

// KernelLog is one reading of the kernel's log.
type KernelLog struct {
	Lines []KernelLine
	// Numbered is false for a log of format 1. In any other, Lines and Gaps account for each number below Records.
	Numbered bool
	Gaps     []LogGap
	// Records is how many the kernel had logged since boot.
	Records int64
	// UptimeSeconds says when it was read. It is 0 if that is unknown.
	UptimeSeconds int64
	// Leveled is false for a log of format 1, which has no levels and keeps fewer kinds of line.
	Leveled bool
	// Partial is true if it says that it left lines out, and not which.
	Partial bool
}

const logEndForm = "# end: %d records, read at an uptime of %d s"

// Bytes gives the member's text.
func (log *KernelLog) Bytes() []byte {
	var data []byte
	gaps := log.Gaps
	for _, line := range log.Lines {
		for ; len(gaps) > 0 && gaps[0].First < line.Number; gaps = gaps[1:] {
			data = fmt.Appendln(data, gaps[0])
		}
		if log.Numbered {
			data = fmt.Appendf(data, "%d ", line.Number)
		}
		data = fmt.Appendln(data, line)
	}
	for _, gap := range gaps {
		data = fmt.Appendln(data, gap)
	}
	if log.Numbered {
		data = fmt.Appendf(data, logEndForm+"\n", log.Records, log.UptimeSeconds)
	}
	return data
}

// ReadKernelLog reads a member. It never fails: a line with no number, level or time is still a line.
func ReadKernelLog(data string) *KernelLog {
	log := &KernelLog{Lines: make([]KernelLine, 0, min(strings.Count(data, "\n"), 4096))}
	for written := range strings.Lines(data) {
		written = strings.TrimSpace(written)
		switch {
		case written == "":
		case written[0] == '#':
			log.readComment(written)
		default:
			line := readKernelLine(written)
			log.Lines = append(log.Lines, line)
			log.Leveled = log.Leveled || line.Level != LevelUnknown
		}
	}
	return log
}

func (log *KernelLog) readComment(written string) {
	if gap, isGap := readLogGap(written); isGap {
		log.Gaps = append(log.Gaps, gap)
	} else if _, err := fmt.Sscanf(written, logEndForm, &log.Records, &log.UptimeSeconds); err == nil {
		log.Numbered, log.Leveled = true, true
	} else {
		log.Partial = true
	}
}

// readKernelLine uses no regular expression, because the audit of a large delivery reads millions of lines.
func readKernelLine(written string) KernelLine {
	line := KernelLine{Number: -1, Level: LevelUnknown, Micros: -1, Text: written}
	if word, rest, _ := strings.Cut(written, " "); written[0] <= '9' && strings.HasPrefix(rest, "<") {
		if line.Number = readLogNumber(word); line.Number >= 0 {
			written = rest
		}
	}
	if len(written) > 3 && written[0] == '<' && written[1] >= '0' && written[1] <= '7' && written[2] == '>' {
		line.Level, line.Text = int(written[1]-'0'), written[3:]
	}
	stamp, rest, closed := strings.Cut(line.Text, "]")
	if !closed || !strings.HasPrefix(stamp, "[") {
		return line
	}
	whole, fraction, _ := strings.Cut(strings.TrimLeft(stamp[1:], " "), ".")
	seconds, err := strconv.ParseUint(whole, 10, 40)
	if err != nil {
		return line
	}
	micros, err := strconv.ParseUint(fraction, 10, 20)
	if err != nil {
		return line
	}
	line.Micros, line.Text = int64(seconds*1e6+micros), strings.TrimLeft(rest, " ")
	return line
}
