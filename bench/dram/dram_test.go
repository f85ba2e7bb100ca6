package dram

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

const (
	second = manifests.Duration(time.Second)
	// good tested 900 of 1000 MiB.
	good = `{"cache_bytes":33554432,"event":"setup","threads":2,"total_bytes":1048576000}
{"bytes":943718400,"check_seconds":0.5,"checked":250000000,"elsewhere_bytes":0,"event":"result","passes":2,"seconds":1.1,"swapped_bytes":0,"wrong":0}
{"event":"end"}
`
	flip = `{"event":"fault","expected":"0x00000000000000ff","got":"0x80000000000000fe","offset":4096}` + "\n"
)

func readOne(p *Params, stdout string) bench.Reading {
	return p.Read(p.Plan(&record.Fingerprint{}, 1).Steps[0], []bench.Output{{Stdout: stdout}})
}

func TestFigures(t *testing.T) {
	r := readOne(&Params{Duration: second}, good)
	if m := r.Measurements; len(r.Problems) != 0 || len(m) != 2 || m[0].Value != 90 || m[1].Value != 8 {
		t.Errorf("%+v", r)
	}
}

func TestWhatWasNotShownGoodDoesNotPass(t *testing.T) {
	edit := func(old, with string) string { return strings.Replace(good, old, with, 1) }
	for _, c := range []struct {
		stdout string
		size   manifests.Size
		status record.Status
		says   string
	}{
		{flip, 0, record.Fail, "wrong: 1, in bits 0 63, first at offset 0x1000"},
		{flip + good, 0, record.Fail, "wrong: 1,"},
		{strings.Replace(flip, "}", `,"physical":"0x0000000123456000"}`, 1), 0, record.Fail, "address 0x123456000"},
		{edit(`"wrong":0`, `"wrong":70,"bits":"0xffff"`), 0, record.Fail, "70, in bits 0xffff, first at an unknown"},
		{"", 0, record.Incomplete, "no result"},
		{edit(`{"event":"end"}`, ""), 0, record.Incomplete, "end marker"},
		{edit(`,"wrong":0`, ""), 0, record.Incomplete, "in full"},
		{edit(`"passes":2`, `"passes":1`), 0, record.Incomplete, "in full"},
		{edit("250000000", "200000000"), 0, record.Incomplete, "in full"},
		{edit("1.1", "0.9"), 0, record.Incomplete, "short of"},
		{edit("943718400", "0"), 0, record.Incomplete, "needed all"},
		{edit("943718400", "419430400"), 0, record.Incomplete, "only 400 of 1000 MiB"},
		{edit("943718400", "419430400"), 900 << 20, record.Incomplete, "only 400 of 900 MiB"},
		{edit("943718400", "419430400"), 400 << 20, record.Pass, ""},
		{edit("943718400", "629145600"), 0, record.Warn, "only 600 of 1000 MiB"},
		{edit(`"swapped_bytes":0`, `"swapped_bytes":524288000`), 0, record.Incomplete, "turn swap off"},
		{edit(`"elsewhere_bytes":0`, `"elsewhere_bytes":943718400`), 0, record.Incomplete, "only 0 of"},
		{edit("33554432", "734003200"), 0, record.Incomplete, "a cache of 700 MiB"},
	} {
		r := readOne(&Params{Duration: second, Size: c.size}, c.stdout)
		if r.Status() != c.status || !strings.Contains(fmt.Sprint(r.Problems), c.says) {
			t.Errorf("want %s and %q, got %v from\n%s", c.status, c.says, r.Problems, c.stdout)
		}
	}
}

func TestALoadIsCheckedAndNotMeasured(t *testing.T) {
	load := Load(new(1), "2-7", 2, second, 5)
	for stdout, want := range map[string]record.Status{
		good: record.Pass, flip: record.Fail, "": record.Incomplete,
		strings.Replace(good, "943718400", "2097152", 1): record.Incomplete,
		strings.Replace(good, "250000000", "1", 1):       record.Incomplete,
	} {
		r := ReadLoad(load, bench.Output{Stdout: stdout}, second)
		if r.Status() != want || len(r.Measurements) > 0 || want != record.Pass && r.Problems[0].Labels["numa"] != "1" {
			t.Errorf("want %s, got %+v", want, r)
		}
	}
}

func TestEveryNodeOfDRAMIsPlanned(t *testing.T) {
	gib := func(n uint64) *uint64 { return new(n << 30) }
	host := &record.Fingerprint{GPUs: []record.GPU{{MemoryBytes: gib(96)}}, NUMA: []record.NUMANode{
		{ID: 0, CPUs: "0-7", MemoryBytes: gib(480)}, {ID: 1, CPUs: "8-15", MemoryBytes: gib(0)},
		{ID: 2, MemoryBytes: gib(95)}, {ID: 3, MemoryBytes: gib(256)}, {ID: 4, MemoryBytes: gib(0)}, {ID: 5, CPUs: "16"},
	}}
	for arch, want := range map[string]string{"amd64": "0 2 3 5", "arm64": "0 3 5"} {
		host.OS.Arch = arch
		var nodes []string
		for _, p := range (&Params{Duration: second}).Plan(host, 1).Steps[0].Processes {
			nodes = append(nodes, fmt.Sprint(*p.NUMA))
		}
		if got := strings.Join(nodes, " "); got != want {
			t.Errorf("%s: nodes %s, want %s", arch, got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(good)
	f.Add(flip + good)
	f.Fuzz(func(t *testing.T, stdout string) {
		if r := readOne(&Params{Duration: second}, stdout); r.Status() == record.Pass && len(r.Measurements) != 2 {
			t.Errorf("a pass without figures: %+v", r)
		}
	})
}
