//go:build linux

package probe

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

const ringSample = `5,0,0,-;Linux version 6.8.0
6,812,2250011,-;EDAC MC0: Giving out device to module i10nm_edac
4,2210,93120450117,-,caller=T4411;NVRM: Xid (PCI:0000:1a:00): 79, pid=0; GPU has fallen off the bus.
 SUBSYSTEM=pci
 DRIVER=nvidia;NVRM
6,2211,93120460000,-;docker0: port 1 entered disabled state
12,2212,93120470000,-;NVRM: Xid (PCI:0000:1a:00): 48, written by a program
3,2213,93121000002,-;mlx5_core 0000:1b:00.0: device's health compromised
`

func TestKernelLog(t *testing.T) {
	got, err := files(t, map[string]string{"dev/kmsg": ringSample, "proc/uptime": "93200.71 5.00"}).KernelLog().Read()
	must(t, err)
	same(t, string(got), `# 0-0 left out: 1 not about hardware, 0 cut for size
# 1-811 lost by the kernel
812 <6>[    2.250011] EDAC MC0: Giving out device to module i10nm_edac
# 813-2209 lost by the kernel
2210 <4>[93120.450117] NVRM: Xid (PCI:0000:1a:00): 79, pid=0; GPU has fallen off the bus.
# 2211-2212 left out: 2 not about hardware, 0 cut for size
2213 <3>[93121.000002] mlx5_core 0000:1b:00.0: device's health compromised
# end: 2214 records, read at an uptime of 93200 s
`)
	if _, err := files(t, nil).KernelLog().Read(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing log gives %v", err)
	}
}

// pipedRing gives a host whose /dev/kmsg is a pipe, and the end at which its kernel writes.
func pipedRing(t *testing.T) (Prober, *os.File) {
	p := files(t, map[string]string{"dev/null": ""})
	path := filepath.Join(p.Root, "dev/kmsg")
	must(t, syscall.Mkfifo(path, 0o644))
	kernel, err := os.OpenFile(path, os.O_RDWR, 0)
	must(t, err)
	t.Cleanup(func() { kernel.Close() })
	return p, kernel
}

func TestKernelLogNeverWaits(t *testing.T) {
	p, kernel := pipedRing(t)
	_, err := kernel.WriteString(ringSample)
	must(t, err)
	got, err := p.KernelLog().Read()
	must(t, err)
	same(t, len(record.ReadKernelLog(string(got)).Lines), 3)
}

// Some containers have /dev/null there. Its silence must not count as a clean log, and no line is thrown away.
func TestAStandInIsNotTheKernelLog(t *testing.T) {
	const line = "4,7,1000000,-;NVRM: Xid (PCI:0000:1a:00): 79, lost\n"
	for ring, lines := range map[string]int{"": 0, "login:": 0, line + line: 2} {
		got, err := files(t, map[string]string{"dev/kmsg": ring}).KernelLog().Read()
		if err == nil || !strings.Contains(err.Error(), "not the kernel's") || strings.Count(string(got), "\n") != lines {
			t.Errorf("%q gives %q, %v", ring, got, err)
		}
	}
}

func TestThisKernelsLog(t *testing.T) {
	var logs [2]*record.KernelLog
	for i := range logs {
		data, err := Prober{}.KernelLog().Read()
		if err != nil {
			same(t, len(data), 0)
			t.Skip(err)
		}
		logs[i] = record.ReadKernelLog(string(data))
		if n, found := logs[i].Unaccounted(); found || logs[i].UptimeSeconds == 0 {
			t.Fatalf("record %d is not accounted for, or the uptime is missing:\n%s", n, data)
		}
	}
	if logs[1].Records < logs[0].Records {
		t.Errorf("the count falls from %d to %d", logs[0].Records, logs[1].Records)
	}
	for _, line := range logs[1].Lines {
		if first := logs[0].LinesFrom(line.Number); len(first) > 0 && first[0].Number == line.Number {
			same(t, first[0], line)
		}
	}
	t.Logf("%d records, %d kept, %d gaps", logs[1].Records, len(logs[1].Lines), len(logs[1].Gaps))
}

// hardwareLines takes in a ring piece by piece, and cuts the log for size after each.
func hardwareLines(pieces ...string) *record.KernelLog {
	var k KernelLog
	for _, piece := range pieces {
		k.add(piece)
		k.cutForSize()
	}
	k.log.Numbered = k.log.Records > 0
	return &k.log
}

// A pipe gives each record once, as a ring does that overwrites it before the next reading.
func TestFollowingKeepsWhatTheRingOverwrites(t *testing.T) {
	p, kernel := pipedRing(t)
	write := func(records string) {
		_, err := kernel.WriteString(records)
		must(t, err)
	}
	log := p.KernelLog()
	write("5,0,0,-;Linux version 6.8.0\n")
	_, err := log.Read()
	must(t, err)

	write("5,0,0,-;Linux version 6.8.0\n4,1,1000000,-;NVRM: Xid (PCI:0000:1a:00): 79, lost\n")
	log.Follow()()
	if left, err := unix.IoctlGetInt(int(kernel.Fd()), unix.TIOCINQ); left > 0 || err != nil {
		t.Fatalf("following left %d bytes unread: %v", left, err)
	}

	write("4,2,2000000,-;[UFW BLOCK] IN=eno1 OUT=\n")
	got, err := log.Read()
	must(t, err)
	same(t, string(got), `# 0-0 left out: 1 not about hardware, 0 cut for size
1 <4>[    1.000000] NVRM: Xid (PCI:0000:1a:00): 79, lost
# 2-2 left out: 1 not about hardware, 0 cut for size
# end: 3 records, read at an uptime of 0 s
`)
}

func TestFloodDoesNotHideAnXid(t *testing.T) {
	ring := []byte(ringSample)
	for i := range 5000 {
		ring = fmt.Appendf(ring, "4,%d,%[1]d,-;NVRM: Xid (PCI:0000:1a:00): 13, warp %[4]d\n"+
			"6,%[2]d,%[2]d,-;docker0: port 1 entered disabled state\n"+
			"4,%[3]d,%[3]d,-;pcieport 0000:00:01.0: AER: Corrected error\n", 2214+3*i, 2215+3*i, 2216+3*i, i)
	}
	log := hardwareLines(string(ring))
	same(t, len(log.Lines), 3+2*mostLinesOfAKind)
	// The gaps are bounded with the lines.
	same(t, len(log.Gaps), 5+mostLinesOfAKind)
	for _, want := range []string{"): 79,", "warp 4999", "4800 not about hardware, 9600 cut for size"} {
		if !strings.Contains(string(log.Bytes()), want) {
			t.Errorf("%q is missing", want)
		}
	}
	var pieces []string
	for lines := range slices.Chunk(slices.Collect(strings.Lines(string(ring))), 4001) {
		pieces = append(pieces, strings.Join(lines, ""))
	}
	same(t, string(hardwareLines(pieces...).Bytes()), string(log.Bytes()))
}

func FuzzKernelLog(f *testing.F) {
	f.Add(ringSample)
	stamped := regexp.MustCompile(`^((\d+ )?<[0-7]>\[ *\d+\.\d{6}\] |# \d+-\d+ l|# end: )`)
	f.Fuzz(func(t *testing.T, ring string) {
		written := string(hardwareLines(ring).Bytes())
		for line := range strings.Lines(written) {
			if !stamped.MatchString(line) || len(line) > longestLine+60 {
				t.Fatalf("bad line %q", line)
			}
		}
		log := record.ReadKernelLog(written)
		if n, found := log.Unaccounted(); found && log.Numbered {
			t.Fatalf("record %d is not accounted for:\n%s", n, written)
		}
	})
}
