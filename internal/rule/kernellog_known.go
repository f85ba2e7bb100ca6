package rule

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Severity says how an event is graded, by when it came.
type Severity int

// The severities.
const (
	// Harmless gives no finding. It is for lines that only look like errors, and for the details of another line.
	Harmless Severity = iota
	// Informational is always a note.
	Informational
	// Corrected is an error that the hardware repaired. It is graded by how often it came during the run.
	Corrected
	// Application is a fault that a program can cause. It is graded as Suspect, and blames no part.
	Application
	// Suspect warns during the run, and is a note before it.
	Suspect
	// Flaw always warns.
	Flaw
	// Serious fails during the run, and warns before it.
	Serious
	// Fatal fails, unless it came hours before the run: a reset may have cured it, so then it warns.
	Fatal
	// Lasting always fails.
	Lasting
)

// Scope says which part an event is about.
type Scope int

// The scopes.
const (
	// OfDevice is the part that the line names. It is the host if the line names none, or one that is not listed.
	OfDevice Scope = iota
	// OfLink is each graded part that the line names, or that is below the bridge that it names.
	OfLink
	// OfDisk is the drive that the line names. Lines about volumes and external disks are ignored.
	OfDisk
	// OfHost is the host, whatever the line names.
	OfHost
)

// Event is what a line of the kernel log means.
type Event struct {
	// Code is that of the finding that it leads to.
	Code     string
	Severity Severity
	Scope    Scope
	Reason   record.Reason
	// What names it in a few words. Lines with the same What and Device are counted together.
	What *record.Phrase
	Fix  string

	// Device and Text are taken from the line. Device is a PCI address, or a name such as "nvme0".
	Device, Text string
	// Part may be set where the part must be blamed even if no fingerprint lists it.
	Part record.Labels
}

// Kind is the same for events that are counted together.
func (e Event) Kind() string {
	return e.Code + " " + strconv.Itoa(int(e.Severity)) + " " + e.Device + " " + e.What.String()
}

// KnownLine is a row in the table of kernel lines that we can grade. A known line is always kept in the bundle.
type KnownLine struct {
	// Word is text that the line must have. It saves running Form on most lines.
	Word string
	// Form must match too. It starts with ^, because other lines quote names that programs choose freely.
	Form *regexp.Regexp
	Event
	// Read is for a line whose meaning depends on its fields. It gets Event, and the submatches of Form.
	Read func(e Event, match []string, line LogLine) []Event
}

// Recognize gives the events of a line by the first row that knows it. A harmless line is known, and has none.
func Recognize(table []KnownLine, line LogLine) (events []Event, known bool) {
	for i := range table {
		row := &table[i]
		if !strings.Contains(line.Text, row.Word) {
			continue
		}
		match := row.Form.FindStringSubmatch(line.Text)
		if match == nil {
			continue
		}
		if row.Severity == Harmless && row.Read == nil {
			return nil, true
		}
		e := row.Event
		e.Device, e.Text = NamedDevice(line.Text), line.Text
		if row.Read != nil {
			return row.Read(e, match, line), true
		}
		return []Event{e}, true
	}
	return nil, false
}

// FromPCIDevice matches how the kernel begins a line about a PCI device: its driver, then its address.
const FromPCIDevice = `^[\w-]+ [0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]\b`

var (
	// NVIDIA's driver leaves the function out, and may pad the domain. Intel's IOMMU leaves the domain out.
	addressForm = regexp.MustCompile(`(?i)\b(?:0000)?([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}(?:\.[0-7])?)\b|` +
		`device \[([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])\]`)
	nameForm = regexp.MustCompile(`^(?:nvme|block|infiniband) ([a-z]\w+):|^(nvme\d\w*|mlx\d\w+)[:/]|` +
		`^sd [\d:]+ \[(\w+)\]|^[\w/ :]+ error, dev (\w+),`)
	// The line of one path to an NVMe namespace says nvme0c1n1, where the disk is nvme0n1.
	pathForm = regexp.MustCompile(`^(nvme\d+)c\d+`)
)

// NamedDevice gives the drive, adapter or PCI address that a line is about, or "".
func NamedDevice(line string) string {
	if match := nameForm.FindStringSubmatch(line); match != nil {
		return pathForm.ReplaceAllString(cmp.Or(match[1:]...), "$1")
	}
	match := addressForm.FindStringSubmatch(line)
	switch {
	case match == nil:
		return ""
	case match[1] == "":
		return "0000:" + strings.ToLower(match[2])
	}
	return strings.ToLower(match[1])
}
