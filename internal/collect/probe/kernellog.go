package probe

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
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

// followInterval lets a ring of 128 KiB, the kernel's default, take about 1,000 lines a second.
const followInterval = time.Second

// KernelLog gathers the kernel's records. Each reading holds all that the earlier ones, and Follow, have seen.
type KernelLog struct {
	machine *collect.Machine
	log     record.KernelLog
	// disordered is true if the numbers did not rise, as the kernel's do.
	disordered bool
}

// KernelLog has read nothing yet.
func (p Prober) KernelLog() *KernelLog { return &KernelLog{machine: p.machine()} }

// Read gives the lines about hardware, as record.KernelLog writes them.
// It never waits. With an error, it still gives the lines that it had read.
func (k *KernelLog) Read() ([]byte, error) {
	ring, err := openKernelRing(k.machine.Path("dev/kmsg"))
	if err == nil {
		defer ring.close()
		err = k.drain(ring)
	}
	k.cutForSize()
	log := k.log
	if log.Numbered = log.Records > 0 && !k.disordered; !log.Numbered {
		log.Gaps = nil
	}
	seconds, _, _ := strings.Cut(k.machine.Text("proc/uptime"), ".")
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

// Follow takes in new records after a Read, until stop, which must come before the next. Over hours, a firewall's lines
// alone fill the kernel's ring and push out the errors. Whatever Follow misses, the next Read gives as lost.
func (k *KernelLog) Follow() (stop func()) {
	// What gave no records may be the console, whose input is not ours to take.
	if k.log.Records == 0 {
		return func() {}
	}
	ring, err := openKernelRing(k.machine.Path("dev/kmsg"))
	if err != nil {
		return func() {}
	}
	stopped := make(chan struct{})
	var following sync.WaitGroup
	following.Go(func() {
		defer ring.close()
		for held := 0; k.drain(ring) == nil; {
			if len(k.log.Lines) > 2*held+mostRoutine {
				k.cutForSize()
				held = len(k.log.Lines)
			}
			select {
			case <-stopped:
				return
			case <-time.After(followInterval):
			}
		}
	})
	return func() {
		close(stopped)
		following.Wait()
	}
}

// drain accounts for the ring's new records. Of those that are not about hardware, it keeps only how many they were.
func (k *KernelLog) drain(ring kernelRing) error {
	records, err := ring.read()
	k.add(string(records))
	return err
}

func (k *KernelLog) add(records string) {
	if records == "" {
		return
	}
	table, prefixes, known := sources.KnownLines(), sources.LogPrefixes(), k.log.Records
	for _, message := range readRing(records) {
		if message.Number < known {
			continue
		}
		k.disordered = k.disordered || message.Number < k.log.Records
		k.log.Lose(message.Number - k.log.Records)
		if message.ofKernel && message.kept(table, prefixes) {
			message.Text = text.Clip(hideAddresses(message.Text), longestLine)
			k.log.Keep(message.KernelLine)
		} else {
			k.log.LeaveOut(1, 0)
		}
	}
}

// cutForSize leaves only the lines that the budget admits.
func (k *KernelLog) cutForSize() {
	lines := make([]rule.LogLine, len(k.log.Lines))
	for i, line := range k.log.Lines {
		lines[i].KernelLine = line
	}
	rule.JoinRecords(lines)
	keep := make([]bool, len(lines))
	room := budget{table: sources.KnownLines(), graded: map[string]int{}, other: map[string]int{}}
	for i, line := range slices.Backward(lines) {
		keep[i] = line.Head == i && room.admits(line)
	}

	var log record.KernelLog
	gaps := k.log.Gaps
	copyGaps := func() {
		for ; len(gaps) > 0 && gaps[0].First == log.Records; gaps = gaps[1:] {
			if gap := gaps[0]; gap.Lost {
				log.Lose(gap.Last - gap.First + 1)
			} else {
				log.LeaveOut(gap.Others, gap.Cut)
			}
		}
	}
	for _, line := range lines {
		if copyGaps(); keep[line.Head] {
			log.Keep(line.KernelLine)
		} else {
			log.LeaveOut(0, 1)
		}
	}
	copyGaps()
	k.log = log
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
