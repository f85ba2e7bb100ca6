package rule

import (
	"cmp"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

const (
	// The log's clock drifts from the uptime's. These allow for that, and are not calibrated.
	mostDriftSeconds, mostDriftShare = 300, 0.01
	// mostDetails bounds the lines of one error record.
	mostDetails = 100
)

// FirmwareMark is in each line of an error record that the firmware hands to the kernel.
const FirmwareMark = "[Hardware Error]:"

// LogLine is a line of the kernel log, in its context.
type LogLine struct {
	record.KernelLine
	// Head is the index of the line that begins its record. For most lines it is their own.
	Head int
	// Details has the further lines of the record that it begins.
	Details []string

	// Host is the fingerprint that was taken with the first log that has it. It is nil during the capture.
	Host *record.Fingerprint
	// During is false for a line from before the run.
	During bool
	// AgeSeconds is how long before the run it came. It is 0 if that is unknown.
	AgeSeconds float64
}

// Log gives the distinct lines of all the kernel logs of the run.
func (c *Check) Log() []LogLine {
	type key struct {
		boot   int
		micros int64
		text   string
	}
	first := cmp.Or(c.Looks[0].Log, &record.KernelLog{})
	start := c.startOf(first)
	lines := make([]LogLine, 0, len(first.Lines))
	seen, boot := make(map[key]struct{}, len(first.Lines)), 0
	for i, look := range c.Looks {
		if i > 0 && look.BootID != c.Looks[i-1].BootID {
			boot++
		}
		for _, written := range Value(look.Log).Lines {
			k := key{boot, written.Micros, written.Text}
			if _, known := seen[k]; known {
				continue
			}
			seen[k] = struct{}{}
			line := LogLine{KernelLine: written, Host: look.Fingerprint}
			line.During = i > 0 && (boot > 0 || start.precedes(written))
			if !line.During && written.Micros >= 0 {
				line.AgeSeconds = max(start.uptime, start.lastLine) - float64(written.Micros)/1e6
			}
			lines = append(lines, line)
		}
	}
	JoinRecords(lines)
	return lines
}

// logStart is what is known of the moment at which the run began. Its times are seconds from boot.
type logStart struct {
	first *record.KernelLog
	// read is true if the first log was read to its end.
	read             bool
	uptime, lastLine float64
}

func (c *Check) startOf(first *record.KernelLog) logStart {
	start := logStart{
		first: first, uptime: Value(c.Host.UptimeSeconds),
		read: c.Looks[0].Log != nil && !c.Gapped(record.GapKernelLog),
	}
	for _, line := range first.Lines {
		start.lastLine = max(start.lastLine, float64(line.Micros)/1e6)
	}
	return start
}

// precedes reports whether the run began before a line that its first log lacks.
func (s logStart) precedes(line record.KernelLine) bool {
	// A log with no levels kept fewer kinds of line, so it says nothing of a line that has one.
	sameKinds := s.first.Leveled || line.Level == record.LevelUnknown
	switch {
	case line.Micros < 0:
		return true
	case s.read && s.first.Numbered && line.Number >= 0:
		return line.Number >= s.first.Records // whatever its time says
	case s.read && sameKinds:
		return true
	}
	drift := min(mostDriftSeconds, s.uptime*mostDriftShare)
	return float64(line.Micros)/1e6 >= max(s.uptime-drift, s.lastLine)
}

// JoinRecords sets Head and Details. The firmware's error records take many lines, with other lines between them.
// Each line starts with the record's number, "{1}". The records of the previous boot have none, and only their
// indent tells their lines from those of a machine check. An error of the block layer gets the latest status that
// its NVMe drive gave.
func JoinRecords(lines []LogLine) {
	heads, statuses := map[string]int{}, map[string][]string{}
	for i := range lines {
		lines[i].Head = i
		if text := lines[i].Text; strings.HasPrefix(text, "nvme") && strings.Contains(text, "(sct 0x") {
			statuses[NamedDevice(text)] = []string{text}
		} else if len(statuses) > 0 && strings.Contains(text, " error, dev ") {
			lines[i].Details = statuses[NamedDevice(text)]
		}
		number, rest, marked := strings.Cut(lines[i].Text, FirmwareMark)
		if !marked {
			continue
		}
		head, begun := heads[number]
		switch {
		case strings.HasPrefix(rest, " event severity:"):
			heads[number] = i
		case strings.HasPrefix(rest, " Hardware error from"):
			delete(heads, number) // the numbers start again at each boot
		case begun && (number != "" || strings.HasPrefix(rest, "  ")) && len(lines[head].Details) < mostDetails:
			lines[i].Head = head
			lines[head].Details = append(lines[head].Details, strings.TrimSpace(rest))
		}
	}
}
