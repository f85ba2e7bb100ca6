package audit

import (
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// compareByText compares two readings of which one or both have no numbers.
func (x *examination) compareByText(before, after logReading) {
	if leavesOut(before.log) || leavesOut(after.log) {
		return
	}
	earlier, later := commonLines(before.log, after.log), commonLines(after.log, before.log)
	if len(earlier) <= len(later) && slices.Equal(earlier, later[:len(earlier)]) {
		return
	}
	lacks := func(log logReading, has, lines []record.KernelLine) {
		set := make(map[record.KernelLine]bool, len(has))
		for _, line := range has {
			set[line] = true
		}
		overlap := false
		for _, line := range lines {
			overlap = overlap || set[line]
			if overlap && !set[line] {
				x.lineMissing(log, line)
				return
			}
		}
	}
	lacks(after, later, earlier)
	slices.Reverse(later)
	lacks(before, earlier, later)
}

// commonLines gives the lines of a log that the other reading should have too, unless the kernel forgot them.
func commonLines(log, other *record.KernelLog) []record.KernelLine {
	if log.Leveled == other.Leveled {
		return slices.Clone(log.Lines)
	}
	// A run that was resumed after an upgrade has logs that keep different lines. Both keep the Xids.
	var xids []record.KernelLine
	for _, line := range log.Lines {
		if strings.HasPrefix(line.Text, "NVRM: Xid") {
			xids = append(xids, record.KernelLine{Micros: line.Micros, Text: line.Text})
		}
	}
	return xids
}

// leavesOut reports whether a log lacks lines about hardware that the kernel still had.
func leavesOut(log *record.KernelLog) bool {
	return log.Partial || slices.ContainsFunc(log.Gaps, func(gap record.LogGap) bool { return gap.Cut > 0 })
}

func shareALine(a, b []record.KernelLine) bool {
	set := make(map[record.KernelLine]bool, len(a))
	for _, line := range a {
		set[line] = true
	}
	return slices.ContainsFunc(b, func(line record.KernelLine) bool { return set[line] })
}
