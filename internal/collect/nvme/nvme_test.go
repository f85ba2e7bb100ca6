package nvme

import (
	"bytes"
	"context"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
)

type (
	host = record.Fingerprint
	log  = record.DriveHealth
)

func server() *host { return rig.WithDrives(rig.Plain()) }

// graded gives "status code drive" for each finding.
func graded(before, after *host, order *manifests.Expect) string {
	looks := []rule.Look{{Fingerprint: before}, {Fingerprint: after, Closing: true}}
	findings, _ := rule.Apply(rule.Run{Looks: looks, Expect: order, Minutes: 10}, Source().Rules...)
	var all []string
	for _, f := range findings {
		all = append(all, strings.TrimSpace(string(f.Status)+" "+f.Code+" "+f.Labels[record.PartDisk]))
	}
	return strings.Join(all, "; ")
}

func TestStatesOfADrive(t *testing.T) {
	for name, c := range map[string]struct {
		log
		want string
	}{
		// The first five are states of real drives, as smartctl_exporter and scrutiny publish them.
		"healthy":           {log{Spare: 100, SpareThreshold: 10, Hours: 861, Celsius: new(33)}, ""},
		"error log entries": {log{Spare: 100, SpareThreshold: 10, Hours: 2436, LogEntries: 15}, ""},
		"far from new":      {log{Spare: 99, SpareThreshold: 10, Wear: 73, Hours: 8843}, ""},
		"backup failed":     {log{CriticalWarning: 16, Spare: 100, SpareThreshold: 10}, "fail drive-warning nvme1n1"},
		"media errors":      {log{Spare: 100, SpareThreshold: 10, Wear: 3, MediaErrors: 7}, "fail drive-media nvme1n1"},

		"no spare by design": {log{Celsius: new(50)}, ""},
		"a reserved bit":     {log{CriticalWarning: 128}, "fail drive-warning nvme1n1"},
		"spare, and no bit":  {log{Spare: 9, SpareThreshold: 10}, "fail drive-warning nvme1n1; warn drive-wear nvme1n1"},
		"spare is going":     {log{Spare: 80, SpareThreshold: 10}, "warn drive-wear nvme1n1"},
		"at its rated life":  {log{Wear: 100}, "warn drive-wear nvme1n1"},
		"past it":            {log{Wear: 101}, "fail drive-wear nvme1n1"},
		"warm":               {log{Celsius: new(75)}, "warn drive-temperature nvme1n1"},
		"too hot for itself": {log{CriticalWarning: 2, Celsius: new(72)}, "fail drive-temperature nvme1n1"},
	} {
		bad := server()
		bad.Disks[1].Health = healthOf(collect.Output{Text: string(rig.HealthPage(&c.log))})
		if diff := cmp.Diff(&c.log, bad.Disks[1].Health); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		for _, pair := range [][2]*host{{bad, bad}, {server(), bad}, {bad, server()}} {
			if got := graded(pair[0], pair[1], &manifests.Expect{}); got != c.want {
				t.Errorf("%s: got %q, want %q", name, got, c.want)
			}
		}
	}
}

func every(change func(*record.Disk)) func(*host) {
	return func(f *host) {
		f.Disks = f.Disks[1:3]
		change(&f.Disks[0])
		change(&f.Disks[1])
	}
}

func TestLinksAndHostsThatAreNotToBlame(t *testing.T) {
	narrow := func(f *host) { f.Disks[1].PCI.Link.Width = new(2) }
	unread := func(why record.DriveFailure) func(*host) {
		return func(f *host) { f.Disks[1].Health = &log{Unread: why} }
	}
	guest := func(f *host) { f.OS.Virtual = new(true) }
	laptop := func(f *host) { f.System.ChassisType, f.CPU.Sockets = new(10), new(1) }
	for name, c := range map[string]struct {
		changes []func(*host)
		want    string
	}{
		"narrower than its peers": {[]func(*host){narrow}, "fail pcie-link nvme1n1"},
		"a backplane of two lanes": {[]func(*host){every(func(d *record.Disk) { d.PCI.Link.Width = new(2) })},
			"warn pcie-link nvme1n1; warn pcie-link nvme2n1"},
		"all at Gen1": {[]func(*host){every(func(d *record.Disk) { d.PCI.Link.Generation = new(1) })},
			"fail pcie-link nvme1n1; fail pcie-link nvme2n1"},
		"an earlier drive was pulled": {[]func(*host){func(f *host) { f.Disks[1].PCI.AER = &record.AER{Fatal: 1} }},
			"warn pcie-errors nvme1n1"},
		"a guest's link":  {[]func(*host){narrow, guest}, ""},
		"a laptop's link": {[]func(*host){narrow, laptop}, ""},
		"a hot laptop": {[]func(*host){laptop, func(f *host) { f.Disks[1].Health = &log{CriticalWarning: 2, Celsius: new(86)} }},
			"warn drive-temperature nvme1n1"},
		"no answer":        {[]func(*host){unread(record.DriveSilent)}, "fail drive-silent nvme1n1"},
		"no root":          {[]func(*host){unread(record.DriveDenied)}, "note health-unread"},
		"a guest's volume": {[]func(*host){unread(record.DriveNoLog), guest}, ""},
		"an older bundle":  {[]func(*host){every(func(d *record.Disk) { d.Health = nil })}, ""},
	} {
		f := server()
		for _, change := range c.changes {
			change(f)
		}
		if got := graded(f, f, nil); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestADriveIsFollowedByItsSerial(t *testing.T) {
	after := server()
	after.Disks[1].Name, after.Disks[2].Name = "nvme2n1", "nvme1n1"
	after.Disks[1].Health.MediaErrors = 1
	if got := graded(server(), after, nil); got != "fail drive-media nvme1n1" {
		t.Error(got)
	}
	if row := section(server(), after).Tables[0].Rows[1]; row[5] != "0 → 1" || row[2] != "11" {
		t.Error(row)
	}
	if section(rig.Plain(), rig.Plain()) != nil {
		t.Error("a bundle with no health logs has a section")
	}
}

func TestCaptureOutlastsAHungDrive(t *testing.T) {
	f, root := server(), t.TempDir()
	rig.Write(t, root, f)
	f.Disks = f.Disks[:4]
	if err := os.WriteFile(filepath.Join(root, "sys/class/nvme/nvme3/state"), []byte("dead\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		m := &collect.Machine{Root: root, HealthLog: func(node string) ([]byte, error) {
			switch filepath.Base(node) {
			case "nvme0":
				<-t.Context().Done()
			case "nvme2":
				return nil, fs.ErrPermission
			}
			return rig.HealthLogs(server())(node)
		}}
		stopped, stop := context.WithTimeout(t.Context(), time.Second)
		defer stop()
		if out := capture(stopped, m, f)["nvme0"]; out.Failure != collect.FailureInterrupted {
			t.Errorf("a caller that gave up: %+v", out)
		}
		Source().ReadInto(f, capture(t.Context(), m, f))
	})
	want := "fail drive-silent nvme0n1; fail drive-silent nvme3n1; incomplete health-unread"
	if got := graded(f, f, &manifests.Expect{}); got != want || f.Disks[1].KnownHealth() == nil || !f.Gapped(gapUnused) {
		t.Errorf("got %q, with %v unread", got, f.Unread)
	}
}

func TestACounterOfOver64BitsIsNoSmallNumber(t *testing.T) {
	page := rig.HealthPage(&log{})
	page[168] = 1
	if h := healthOf(collect.Output{Text: string(page)}); h.MediaErrors != math.MaxUint64 {
		t.Error(h)
	}
}

func FuzzHealthPage(f *testing.F) {
	whole := rig.HealthPage(server().Disks[0].Health)
	for _, page := range [][]byte{nil, whole, whole[:200], make([]byte, 512), bytes.Repeat([]byte{0xff}, 512)} {
		f.Add(page)
	}
	f.Fuzz(func(t *testing.T, page []byte) {
		s := server()
		s.Disks = s.Disks[:1]
		read(collect.Raw{"nvme0": {Text: string(page)}}, s)
		filled := len(page) == 512 && len(bytes.Trim(page, "\x00")) > 0
		if found := graded(s, s, &manifests.Expect{}); found == "" && (!filled || page[0] != 0) {
			t.Errorf("it passes as %+v", s.Disks[0].Health)
		}
	})
}
