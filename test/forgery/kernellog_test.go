package forgery

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/collect/probe"
	"github.com/gpu-acceptance/appliance/test/sim"
)

const (
	fatalXid  = "NVRM: Xid (PCI:0000:4d:00): 48, An uncorrectable double bit error"
	hungDrive = "nvme nvme0: I/O 12 QID 3 timeout, reset controller"
)

// logEdit writes a record of a log into its new version.
type logEdit func(into *record.KernelLog, line *record.KernelLine)

// inLog writes the nth kernel log again, with numbers that add up. The line is nil for a record that it left out.
func inLog(n int, write logEdit) func(*testing.T, sim.Members) {
	return func(_ *testing.T, m sim.Members) {
		log := record.ReadKernelLog(string(m[record.KernelLogMember(n)]))
		into := &record.KernelLog{Numbered: true, UptimeSeconds: log.UptimeSeconds}
		for number := range log.Records {
			var line *record.KernelLine
			if from := log.LinesFrom(number); len(from) > 0 && from[0].Number == number {
				line = &from[0]
			}
			write(into, line)
		}
		m[record.KernelLogMember(n)] = into.Bytes()
	}
}

// disguising counts the lines that have a word among those that are not about hardware.
func disguising(word string) logEdit {
	return func(into *record.KernelLog, line *record.KernelLine) {
		if line == nil || strings.Contains(line.Text, word) {
			into.LeaveOut(1, 0)
		} else {
			into.Keep(*line)
		}
	}
}

// forgetting has the kernel overwrite its oldest records.
func forgetting(count int64) logEdit {
	return func(into *record.KernelLog, line *record.KernelLine) {
		if into.Records < count {
			into.Lose(1)
		} else {
			disguising("\n")(into, line)
		}
	}
}

func inTurn(edits ...func(*testing.T, sim.Members)) func(*testing.T, sim.Members) {
	return func(t *testing.T, m sim.Members) {
		for _, one := range edits {
			one(t, m)
		}
	}
}

func TestEditedKernelLogs(t *testing.T) {
	d := newDeal(t, order)
	before := sim.Config{Fault: sim.Fault{Log: []string{fatalXid}}}
	during := sim.Config{Fault: sim.Fault{LogDuring: []string{hungDrive}}}
	copying := func(from, to int) func(*testing.T, sim.Members) {
		return func(_ *testing.T, m sim.Members) { m[record.KernelLogMember(to)] = m[record.KernelLogMember(from)] }
	}
	catch(t, d, d.withChallenge(), []forgery{
		{"an Xid deleted from both", before, rewriting("kernel.log", `.*Xid.*\n`, ""), "log-unaccounted", "host/1/"},
		{"an Xid deleted from the closing one", before, rewriting("2/kernel.log", `.*Xid.*\n`, ""),
			"log-unaccounted", "host/2/"},
		{"the first line deleted from both", before, rewriting("kernel.log", `.*EDAC MC: Ver.*\n`, ""),
			"log-unaccounted", "record 3"},
		{"the last line deleted", during, rewriting("kernel.log", `.*nvme0.*\n`, ""), "log-unaccounted", "host/2/"},
		{"the end cut off", during, rewriting("kernel.log", `.*nvme0.*\n.*\n`, ""), "log-unaccounted", "its last line"},
		{"both emptied", during, rewriting("kernel.log", `(?s).*`, ""), "log-unaccounted", "host/1/"},
		{"both left with only a count", during, rewriting("kernel.log", `(?s).*# end: \d+`, "# end: 0"),
			"log-unaccounted", "record 0"},
		{"both removed", during, inTurn(dropping("host/1/kernel.log"), dropping("host/2/kernel.log")),
			"log-missing", "host/1/"},
		{"the numbers stripped", during, rewriting("kernel.log", `(?m)^(#.*\n|.*nvme0.*\n|\d+ )`, ""),
			"log-unaccounted", "its last line"},
		{"an Xid disguised in one", before, inLog(2, disguising("Xid")), "log-line-missing", "Xid"},
		{"an Xid reworded in one", before, inText("host/1/kernel.log", "): 48,", "): 43,"), "log-line-missing", "Xid"},
		{"an Xid lost from the earlier one", before, inLog(1, forgetting(1000)), "log-line-missing", "was lost"},
		{"the opening one in place of the closing one", during, copying(1, 2), "log-misplaced", "before its fingerprint"},
		{"the closing one in place of the opening one", during, copying(2, 1), "log-misplaced", "had begun"},
		{"the count lowered", before, inLog(2, func(into *record.KernelLog, _ *record.KernelLine) {
			into.Lose(1 - into.Records)
		}), "log-line-missing", "counts 1 records"},
	})
}

// An honest host can give these too, so they are INCOMPLETE, also for an order that expects no hardware.
func TestAKernelLogThatIsUnreadOrOverrunPassesNoChallenge(t *testing.T) {
	d := newDeal(t, strings.Replace(order, "expect:", "#", 1))
	unread := func(n int) func(*testing.T, sim.Members) {
		return inTurn(dropping(record.KernelLogMember(n)), inHost(n, func(f *record.Fingerprint) {
			f.Unread = append(f.Unread, record.Gap{What: record.GapKernelLog, Why: "permission denied"})
		}))
	}
	for code, c := range map[string]struct {
		edit    func(*testing.T, sim.Members)
		finding string
	}{
		"log-unread": {inTurn(unread(1), unread(2)), "health-unread"},
		"log-lost":   {inLog(2, forgetting(1000)), "log-overrun"},
	} {
		m := d.run(t, sim.Config{Fault: sim.Fault{LogDuring: []string{hungDrive}}})
		c.edit(t, m)
		bundle := d.seal(t, m)
		want(t, ok(audit.Assess(bundle, d.withChallenge())), 3, code)
		r := ok(audit.Assess(bundle, d.withNothing()))
		named := func(f record.Finding) bool { return f.Code == c.finding }
		if r.Exit != 0 || !slices.ContainsFunc(r.Results.Findings, named) {
			t.Errorf("with no challenge it exits %d, and should name %s: %v", r.Exit, c.finding, r.Findings)
		}
	}
}

// keptOf gives what the prober keeps of a ring that holds these messages from the nth on.
func keptOf(t *testing.T, messages []string, oldest int) []byte {
	prober := probe.Prober{Root: t.TempDir()}
	var ring []byte
	for n := oldest; n < len(messages); n++ {
		ring = fmt.Appendf(ring, "%c,%d,%d,-;%s\n", messages[n][0], n, 1e6+n, messages[n][2:])
	}
	err := errors.Join(os.Mkdir(filepath.Join(prober.Root, "dev"), 0o755),
		os.WriteFile(filepath.Join(prober.Root, "dev", "kmsg"), ring, 0o600))
	return ok(ok(prober, err).KernelLog().Read())
}

func TestReadingsOfALongKernelLog(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has /dev/kmsg")
	}
	const xid = "NVRM: Xid (PCI:0000:4d:00): 31, MMU Fault"
	routine := slices.Repeat([]string{"6 pci 0000:00:01.0: a line"}, 600)
	boot := slices.Concat(routine, []string{"4 NVRM: Xid (PCI:0000:4d:00): 13, Graphics Exception", "4 " + xid,
		"6 docker0: port 1 entered disabled state", "4 " + hungDrive})
	whole := slices.Concat(boot, routine, []string{"3 nvidia " + gpu3 + ": something new"})
	opening, closing := keptOf(t, boot, 0), keptOf(t, whole, 0)
	// What the release before levels would have kept of the opening log.
	older := slices.Concat(regexp.MustCompile(`\[.*Xid.*\n`).FindAll(opening, -1)...)
	reworded := bytes.ReplaceAll(opening, []byte(xid), []byte("NVRM: ready"))

	d := newDeal(t, order)
	run := d.run(t, sim.Config{})
	for _, test := range []struct {
		name string
		// logs has two for each session.
		logs [][]byte
		exit int
		says string
	}{
		{"one cuts what the other keeps", [][]byte{opening, closing}, 0, "something new"},
		{"all of the opening one is overwritten, and no more", [][]byte{opening, keptOf(t, whole, len(boot))}, 0,
			"something new"},
		{"a line reworded", [][]byte{reworded, closing}, audit.ExitBreach, xid},
		{"resumed after an upgrade", [][]byte{older, older, opening, closing}, 3, "sequence numbers"},
		{"resumed, and a line reworded", [][]byte{older, older, reworded, reworded}, audit.ExitBreach, xid},
	} {
		t.Run(test.name, func(t *testing.T) {
			m := maps.Clone(run)
			for i, log := range test.logs {
				m[record.KernelLogMember(i+1)] = log
			}
			if len(test.logs) > 2 {
				addSession(t, m)
				inRun(func(r *record.Run) { firstRules(&r.Sessions[0].Appliance.Revisions) })(t, m)
			}
			want(t, ok(audit.Assess(d.seal(t, m), d.withSuite())), test.exit, "", test.says)
		})
	}
}

// Whatever the kernel logs, and whenever its ring wraps, four honest readings agree.
func TestHonestKernelLogsAreNoBreach(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has /dev/kmsg")
	}
	kinds := []string{
		"6 pci 0000:00:01.0: a line", "4 [UFW BLOCK] IN=eno1 OUT= SRC=192.0.2.7 DST=192.0.2.9", "4 " + hungDrive,
		"4 {1}[Hardware Error]: event severity: corrected", "4 {1}[Hardware Error]:   section_type: PCIe error",
	}
	d := newDeal(t, order)
	run := d.run(t, sim.Config{})
	for seed := range uint64(6) {
		random, m := rand.New(rand.NewPCG(seed, 1)), maps.Clone(run) //nolint:gosec // a seeded test
		var messages []string
		size := 100 + random.IntN(2000)
		for n := 1; n <= 4; n++ {
			for range 1 + random.IntN(900) {
				messages = append(messages, kinds[random.IntN(len(kinds))])
			}
			m[record.KernelLogMember(n)] = keptOf(t, messages, max(len(messages)-size, 0))
		}
		addSession(t, m)
		want(t, ok(audit.Assess(d.seal(t, m), d.withChallenge())), 1, "", "stopped answering")
	}
}

func TestAPartnersKernelLogIsChecked(t *testing.T) {
	d := newRack(t)
	before := d.deliver(t, sim.Delivery{Faults: map[int]sim.Fault{2: slow().Fault}})
	repair := sim.Repair{Retest: []int{2}, Partners: []int{1, 3}, Look: func(n int, look *record.Look) {
		if n == 3 && look.Closing {
			look.Log = new("")
		}
	}}
	repair.Suite, repair.RunSeed, repair.Challenge = d.challenge.Suite, d.challenge.Seed(), d.challenge.File
	m := before.Repair(t, repair, d.vendor)
	want(t, ok(audit.Assess(d.sealCluster(t, m), d.withChallenge())), 4, "log-unaccounted", "gpu0003")
}

// addSession adds one that runs no step, with fingerprints 3 and 4.
func addSession(t *testing.T, m sim.Members) {
	var taken time.Time
	for n := 3; n <= 4; n++ {
		m.CopyHost(2, n)
		edit(t, m, record.FingerprintMember(n), func(f *record.Fingerprint) { taken = f.Taken })
	}
	edit(t, m, record.RunMember, func(r *record.Run) {
		later := r.Sessions[0]
		later.Started, later.Seconds, later.Before, later.After = taken, new(2.0), 3, 4
		r.Sessions = append(r.Sessions, later)
	})
	m.Track(t, 3)
	m.Recount(t)
}
