package record

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// LogGap accounts for the records from First to Last, which a kernel log does not hold.
type LogGap struct {
	First, Last int64
	// Lost is true if the kernel had overwritten them all before they were read.
	Lost bool
	// Otherwise, Cut of them were about hardware and found no room, and the Others were not about hardware.
	Cut, Others int64
}

const (
	gapLost    = " lost by the kernel"
	gapLeftOut = " left out: "
	gapOthers  = " not about hardware, "
	gapCut     = " cut for size"
)

// String gives the gap's line in the member.
func (g LogGap) String() string {
	span := fmt.Sprintf("# %d-%d", g.First, g.Last)
	if g.Lost {
		return span + gapLost
	}
	return fmt.Sprint(span, gapLeftOut, g.Others, gapOthers, g.Cut, gapCut)
}

func readLogGap(written string) (g LogGap, isGap bool) {
	first, rest, _ := strings.Cut(strings.TrimPrefix(written, "# "), "-")
	last, lost := strings.CutSuffix(rest, gapLost)
	if g.Lost = lost; !lost {
		last, rest, _ = strings.Cut(rest, gapLeftOut)
		others, cut, _ := strings.Cut(strings.TrimSuffix(rest, gapCut), gapOthers)
		g.Others, g.Cut = readLogNumber(others), readLogNumber(cut)
	}
	g.First, g.Last = readLogNumber(first), readLogNumber(last)
	return g, min(g.First, g.Last, g.Others, g.Cut) >= 0
}

// readLogNumber gives -1 for anything but a number. No sum of a few of them overflows.
func readLogNumber(word string) int64 {
	n, err := strconv.ParseUint(word, 10, 56)
	if err != nil {
		return -1
	}
	return int64(n)
}

// Keep adds the kernel's next record.
func (log *KernelLog) Keep(line KernelLine) {
	line.Number = log.Records
	log.Lines = append(log.Lines, line)
	log.Records++
}

// LeaveOut accounts for the kernel's next records: some that are not about hardware, and some that are cut for size.
func (log *KernelLog) LeaveOut(others, cut int64) {
	log.addGap(LogGap{Others: others, Cut: cut}, others+cut)
}

// Lose accounts for the kernel's next records, which it has overwritten.
func (log *KernelLog) Lose(count int64) { log.addGap(LogGap{Lost: true}, count) }

func (log *KernelLog) addGap(gap LogGap, count int64) {
	if count <= 0 {
		return
	}
	gap.First, gap.Last = log.Records, log.Records+count-1
	log.Records += count
	if n := len(log.Gaps) - 1; n >= 0 && log.Gaps[n].Last+1 == gap.First && log.Gaps[n].Lost == gap.Lost {
		before := &log.Gaps[n]
		before.Last, before.Others, before.Cut = gap.Last, before.Others+gap.Others, before.Cut+gap.Cut
		return
	}
	log.Gaps = append(log.Gaps, gap)
}

// Unaccounted gives the first number that is not accounted for exactly once, and in order.
func (log *KernelLog) Unaccounted() (number int64, found bool) {
	for lines, gaps := log.Lines, log.Gaps; len(lines)+len(gaps) > 0; {
		switch {
		case len(lines) > 0 && lines[0].Number == number:
			number, lines = number+1, lines[1:]
		case len(gaps) > 0 && gaps[0].First == number && gaps[0].addsUp():
			number, gaps = gaps[0].Last+1, gaps[1:]
		default:
			return number, true
		}
	}
	return max(min(number, log.Records), 0), number != log.Records || number == 0
}

func (g LogGap) addsUp() bool {
	return g.Last >= g.First && (g.Lost || g.Others+g.Cut == g.Last-g.First+1)
}

// LinesFrom gives the lines from a number on.
func (log *KernelLog) LinesFrom(number int64) []KernelLine {
	i, _ := slices.BinarySearchFunc(log.Lines, number, func(l KernelLine, n int64) int { return cmp.Compare(l.Number, n) })
	return log.Lines[i:]
}

// LostSince counts the records that the kernel logged after an earlier reading of the same boot,
// and had overwritten by this one. It is 0 unless both are numbered.
func (log *KernelLog) LostSince(earlier *KernelLog) (lost int64) {
	for _, gap := range log.Gaps {
		if gap.Lost && earlier.Numbered {
			lost += max(gap.Last+1-max(gap.First, earlier.Records), 0)
		}
	}
	return lost
}

// WholeSince reports whether the log has every line about hardware since an earlier reading of the same boot.
func (log *KernelLog) WholeSince(earlier *KernelLog) bool {
	lacks := func(gap LogGap) bool { return gap.Last >= earlier.Records && (gap.Lost || gap.Cut > 0) }
	return log.Numbered && earlier.Numbered && !slices.ContainsFunc(log.Gaps, lacks)
}
