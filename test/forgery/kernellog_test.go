package forgery

import (
	"fmt"
	"maps"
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

// keptOf gives what the prober keeps of these records of /dev/kmsg.
func keptOf(t *testing.T, ring string) []byte {
	prober := probe.Prober{Root: t.TempDir()}
	if err := os.Mkdir(filepath.Join(prober.Root, "dev"), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(prober.Root, "dev", "kmsg"), []byte(ring), 0o600); err != nil {
		t.Fatal(err)
	}
	return ok(prober.KernelLog())
}

func TestReadingsOfALongKernelLog(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has /dev/kmsg")
	}
	routine := func(from, count int) string {
		var ring strings.Builder
		for i := range count {
			fmt.Fprintf(&ring, "6,0,%d,-;pci 0000:00:01.0: line %d\n", from*1e6+i, i)
		}
		return ring.String()
	}
	const xid = "NVRM: Xid (PCI:0000:4d:00): 31, MMU Fault"
	boot := routine(1, 3000) + "4,0,8000000,-;NVRM: Xid (PCI:0000:4d:00): 13, Graphics Exception\n" +
		"4,0,9000000,-;" + xid + "\n4,0,9500000,-;nvme nvme0: I/O 12 QID 3 timeout, reset controller\n"
	opening := keptOf(t, boot)
	closing := keptOf(t, boot+routine(1900, 1500)+"3,0,1950000000,-;nvidia "+gpu3+": something new\n")
	// What the release before levels would have kept of the opening log.
	older := slices.Concat(regexp.MustCompile(`\[.*Xid.*\n`).FindAll(opening, -1)...)
	without := func(log []byte) []byte { return regexp.MustCompile(`.*MMU Fault\n`).ReplaceAll(log, nil) }

	d := newDeal(t, order)
	run := d.run(t, sim.Config{})
	for _, test := range []struct {
		name string
		// logs has two for each session.
		logs [][]byte
		exit int
		says string
	}{
		{"both leave lines out", [][]byte{opening, closing}, 0, "something new"},
		{"a line taken out", [][]byte{without(opening), closing}, audit.ExitBreach, xid},
		{"resumed after an upgrade", [][]byte{older, older, opening, closing}, 0, "before the run: nvme nvme0"},
		{"resumed, and a line taken out", [][]byte{older, older, without(opening), without(closing)},
			audit.ExitBreach, xid},
	} {
		t.Run(test.name, func(t *testing.T) {
			m := maps.Clone(run)
			for i, log := range test.logs {
				m[record.KernelLogMember(i+1)] = log
			}
			if len(test.logs) > 2 {
				addSession(t, m)
			}
			want(t, ok(audit.Assess(d.seal(t, m), d.withSuite())), test.exit, "", test.says)
		})
	}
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
}
