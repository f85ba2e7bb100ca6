package record

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestKernelLogOfFormat1(t *testing.T) {
	log := ReadKernelLog("# left out: 3 earlier lines of kinds that repeat below\r\n[   12.000345] <3> a\r\nno time\n")
	want := []KernelLine{{-1, LevelUnknown, 12000345, "<3> a"}, {-1, LevelUnknown, -1, "no time"}}
	if !slices.Equal(log.Lines, want) || log.Leveled || log.Numbered || !log.Partial {
		t.Errorf("got %+v", log)
	}
}

const numberedLog = `# 0-99 lost by the kernel
# 100-109 left out: 7 not about hardware, 3 cut for size
110 <3>[1234567.000001] [ascend] a
111 <6>[    0.000000] b
# 112-113 lost by the kernel
# 114-114 left out: 1 not about hardware, 0 cut for size
# end: 115 records, read at an uptime of 1234570 s
`

func TestKernelLogReadsBack(t *testing.T) {
	log := &KernelLog{Numbered: true, Leveled: true, UptimeSeconds: 1234570}
	log.Lose(100)
	log.LeaveOut(7, 0)
	log.LeaveOut(0, 3)
	log.Keep(KernelLine{Level: 3, Micros: 1234567000001, Text: "[ascend] a"})
	log.Lose(0)
	log.Keep(KernelLine{Level: 6, Text: "b"})
	log.Lose(2)
	log.LeaveOut(1, 0)
	if got := string(log.Bytes()); got != numberedLog {
		t.Errorf("it writes:\n%s", got)
	}
	for _, written := range []string{numberedLog, strings.ReplaceAll(numberedLog, "\n", "\r\n")} {
		if got := ReadKernelLog(written); !reflect.DeepEqual(got, log) {
			t.Errorf("it reads %+v", got)
		}
	}
	for since, want := range map[int64]struct {
		lost  int64
		whole bool
	}{1: {101, false}, 100: {2, false}, 113: {1, false}, 114: {0, true}} {
		earlier := &KernelLog{Numbered: true, Records: since}
		if lost, whole := log.LostSince(earlier), log.WholeSince(earlier); lost != want.lost || whole != want.whole {
			t.Errorf("since %d: %d are lost, and whole is %v", since, lost, whole)
		}
	}
}

func TestEveryLineOfAKernelLogIsNeededOnce(t *testing.T) {
	if n, found := ReadKernelLog(numberedLog).Unaccounted(); found {
		t.Fatalf("record %d is not accounted for", n)
	}
	lines := slices.Collect(strings.Lines(numberedLog))
	for i, want := range []int64{0, 100, 110, 111, 112, 114} {
		if n, found := ReadKernelLog(strings.Replace(numberedLog, lines[i], "", 1)).Unaccounted(); !found || n != want {
			t.Errorf("without %q it gives %d, %v", lines[i], n, found)
		}
		if _, found := ReadKernelLog(strings.Replace(numberedLog, lines[i], lines[i]+lines[i], 1)).Unaccounted(); !found {
			t.Errorf("%q may stand twice", lines[i])
		}
	}
	for _, written := range []string{
		strings.Replace(numberedLog, "3 cut", "2 cut", 1), "# end: 0 records, read at an uptime of 1 s",
	} {
		if _, found := ReadKernelLog(written).Unaccounted(); !found {
			t.Errorf("this accounts for all:\n%s", written)
		}
	}
}

func FuzzReadKernelLog(f *testing.F) {
	f.Add(numberedLog + "<3>[   12.000345] a\n[1.5] b\n<9>[")
	f.Fuzz(func(t *testing.T, data string) {
		log := ReadKernelLog(data)
		if n, _ := log.Unaccounted(); n < 0 {
			t.Fatalf("record %d is not accounted for", n)
		}
		for _, line := range log.Lines {
			line.Number = -1
			if line.Level < LevelUnknown || line.Level > 7 || line.Micros < -1 {
				t.Fatalf("bad line %+v", line)
			}
			if line.Level < 0 || line.Micros < 0 {
				continue
			}
			if again := ReadKernelLog(line.String()).Lines; len(again) != 1 || again[0] != line {
				t.Fatalf("%+v reads back as %+v", line, again)
			}
		}
	})
}
