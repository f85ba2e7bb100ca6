package probe

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// The log is bounded kind by kind, so that a flood of one message cannot push out the one line that shows a broken
// GPU. The newest lines of a kind are kept, so the boot's lines never push out the run's.
const (
	mostLinesOfAKind = 200
	// mostKinds bounds the kinds of graded line, and apart from those the kinds of other errors and warnings.
	mostKinds = 100
	// mostRoutine bounds all other lines together. A large server logs thousands as it boots.
	mostRoutine = 1000
	longestLine = 400
)

// KernelLog gives the kernel log's lines about hardware, as record.KernelLog writes them.
// It never waits. With an error, it still gives the lines that it had read.
func (p Prober) KernelLog() ([]byte, error) {
	machine := p.machine()
	ring, err := readKernelRing(machine.Path("dev/kmsg"))
	log := hardwareLines(string(ring))
	seconds, _, _ := strings.Cut(machine.Text("proc/uptime"), ".")
	log.UptimeSeconds, _ = strconv.ParseInt(seconds, 10, 64)
	switch {
	case errors.Is(err, fs.ErrPermission):
		err = fmt.Errorf("read the kernel log: %w: run as root, or set kernel.dmesg_restrict=0", err)
	case err != nil:
		err = fmt.Errorf("read the kernel log: %w", err)
	case !log.Numbered:
		// Some containers put /dev/null or the console in its place.
		err = errors.New("read the kernel log: /dev/kmsg gives no numbered records, so it is not the kernel's: " +
			"run on the host")
	}
	return log.Bytes(), err
}

// hardwareLines accounts for every record of the ring. Of those that it leaves out, it keeps only how many they were.
func hardwareLines(ring string) *record.KernelLog {
	table, prefixes := sources.KnownLines(), sources.LogPrefixes()
	messages := readRing(ring)
	// places has each message's index in lines, or -1.
	places := make([]int, len(messages))
	var lines []rule.LogLine
	for i, message := range messages {
		if places[i] = -1; message.ofKernel && message.kept(table, prefixes) {
			message.Text = text.Clip(hideAddresses(message.Text), longestLine)
			places[i], lines = len(lines), append(lines, rule.LogLine{KernelLine: message.KernelLine})
		}
	}
	rule.JoinRecords(lines)

	keep := make([]bool, len(lines))
	room := budget{table: table, graded: map[string]int{}, other: map[string]int{}}
	for i, line := range slices.Backward(lines) {
		keep[i] = line.Head == i && room.admits(line)
	}
	log := &record.KernelLog{Numbered: len(messages) > 0}
	for i, message := range messages {
		log.Numbered = log.Numbered && message.Number >= log.Records
		log.Lose(message.Number - log.Records)
		switch place := places[i]; {
		case place < 0:
			log.LeaveOut(1, 0)
		case keep[lines[place].Head]:
			log.Keep(lines[place].KernelLine)
		default:
			log.LeaveOut(0, 1)
		}
	}
	if !log.Numbered {
		return &record.KernelLog{Lines: log.Lines}
	}
	return log
}

// message is a record of /dev/kmsg.
type message struct {
	record.KernelLine
	// ofKernel is false for what a program wrote to the log.
	ofKernel bool
	// subsystem is that of the device that it is about, if its driver said.
	subsystem string
}

// readRing gives the records. Each is "priority,sequence,microseconds,flags;text", and may be
// followed by lines of " KEY=value".
func readRing(ring string) []message {
	var messages []message
	taken := false
	for line := range strings.Lines(ring) {
		line = strings.TrimRight(line, " \r\n")
		if !strings.HasPrefix(line, " ") {
			var m message
			if m, taken = readMessage(line); taken {
				messages = append(messages, m)
			}
		} else if subsystem, ok := strings.CutPrefix(line, " SUBSYSTEM="); ok && taken {
			messages[len(messages)-1].subsystem = subsystem
		}
	}
	return messages
}

func readMessage(line string) (message, bool) {
	header, said, _ := strings.Cut(line, ";")
	fields := strings.Split(header, ",")
	if len(fields) < 3 {
		return message{}, false
	}
	var values [3]int64
	for i := range values {
		value, err := strconv.ParseUint(fields[i], 10, 55)
		if err != nil {
			return message{}, false
		}
		values[i] = int64(value)
	}
	// The low three bits of the priority are the level. The rest are the facility, which is 0 for the kernel.
	priority := values[0]
	written := record.KernelLine{Level: int(priority & 7), Number: values[1], Micros: values[2], Text: said}
	return message{KernelLine: written, ofKernel: priority < 8}, true
}

// budget counts the lines of each kind.
type budget struct {
	table         []rule.KnownLine
	graded, other map[string]int
	routine       int
}

// figures matches the words in which two lines of one kind differ.
var figures = regexp.MustCompile(`\w*\d\w*`)

func (b *budget) admits(line rule.LogLine) bool {
	events, known := rule.Recognize(b.table, line)
	switch {
	case len(events) > 0:
		worst := slices.MaxFunc(events, func(x, y rule.Event) int { return int(x.Severity - y.Severity) })
		return count(b.graded, worst.Kind(), fmt.Sprint(worst.Code, worst.Severity))
	case known || line.Level <= record.LevelWarning:
		device := fmt.Sprint(line.Level, rule.NamedDevice(line.Text))
		return count(b.other, device+figures.ReplaceAllString(line.Text, ""), device)
	}
	b.routine++
	return b.routine <= mostRoutine
}

// count reports whether a kind has room for another line. Once there are too many kinds, new ones share a wider one.
func count(kinds map[string]int, kind, wider string) bool {
	if kinds[kind] == 0 && len(kinds) >= mostKinds {
		kind = wider
	}
	kinds[kind]++
	return kinds[kind] <= mostLinesOfAKind
}
