//go:build linux && cgo

package sim

import (
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/rig"
)

func TestDrives(t *testing.T) {
	const (
		pass, fail, incomplete = record.VerdictPass, record.VerdictFail, record.VerdictIncomplete
		allNew                 = "{count: 4, size: 7.68 TB, new: true}"
	)
	slow := Fault{Scale: Slow("nvme2n1", Drive, 0.3)}
	second := func(change func(*record.Disk)) edit { return func(f *host) { change(&f.Disks[2]) } }
	used := Fault{Host: second(func(d *record.Disk) { d.Health.Wear, d.Health.Hours = 73, 8843 })}
	blamed := broken("disk", "nvme2n1")
	for _, c := range []struct {
		order string
		planted
	}{
		{allNew, planted{name: "healthy", verdict: pass}},
		{"", planted{"slow", fail, blamed, words("for its peers", "Reseat it"), slow}},
		{"", planted{"a read error", fail, blamed, words("a read failed", "replace it"),
			Fault{Wrong: func(w Work) bool { return w.Drive == "nvme2n1" }}}},
		{"", planted{"a warning during the run", fail, blamed, words("critical warning", "Replace the drive"),
			Fault{After: second(func(d *record.Disk) { d.Health.CriticalWarning = 4 })}}},
		{"", planted{name: "all crawl", verdict: incomplete, Fault: ofResource(0.01, Drive)}},
		{"", planted{name: "another model", verdict: pass,
			Fault: with(slow, second(func(d *record.Disk) { d.Model = "Other" }))}},
		{"", planted{name: "a busy boot drive", verdict: pass,
			Fault: with(Fault{Scale: Slow("nvme2n1", Drive, 0.01)}, second(func(d *record.Disk) { d.InUse = true }))}},
		{"", planted{name: "mounted, and all but dead", verdict: incomplete, Fault: Fault{Scale: Slow("nvme0n1", Drive, 0.001)}}},
		{"", planted{name: "one of a mounted array", verdict: incomplete, Fault: with(slow, func(f *host) {
			for i := range f.Disks {
				f.Disks[i].InUse = true
			}
		})}},
		{"", planted{name: "it shares a root port", verdict: pass,
			Fault: with(slow, func(f *host) { f.Disks[2].PCI.Path = f.Disks[0].PCI.Path })}},
		{"", planted{name: "it alone holds data", verdict: pass, Fault: Fault{
			Scale: slow.Scale, Output: func(_ record.Step, p record.Process, out *Output) {
				if p.Name == "nvme2n1" {
					out.Stdout = strings.ReplaceAll(out.Stdout, `"blank":`, `"blank":0,"was":`)
				}
			}}}},
		{"", planted{name: "a guest", verdict: pass,
			Fault: with(ofResource(0.01, Drive), func(f *host) { f.OS.Virtual = new(true) })}},
		{allNew, planted{"used, and ordered new", fail, words("order disk nvme2n1"), words("8843 h / 73% wear"), used}},
		{"{count: 4, size: 7.68 TB}", planted{name: "used", verdict: pass, Fault: used}},
		{"{count: 4, size: 7.68 TB, max_hours: 9000}", planted{name: "young enough", verdict: pass, Fault: used}},
		{"{count: 3, size: 7.68 TB, new: true}, {count: 1, size: 7.68 TB}",
			planted{name: "enough are new", verdict: pass, Fault: used}},
		{allNew, planted{name: "ordered new, and unread", verdict: incomplete, Fault: Fault{
			Host: second(func(d *record.Disk) { d.Health = &record.DriveHealth{Unread: record.DriveDenied} })}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			suite := own("{use: disk-read}")
			if c.order != "" {
				suite += "expect: {disks: [" + c.order + "]}"
			}
			config := Config{Suite: suite, Host: rig.WithDrives(rig.Plain()), Fault: c.Fault, Probe: c.order == allNew}
			_, results := Run(t, config).Grade(t)
			check(t, c.planted, results)
			if c.blamed != nil && results.Parts[0].Name != "Drive nvme2n1 (serial EN76A00204, slot 12)" {
				t.Error(results.Parts[0].Name)
			}
		})
	}
}
