package host_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/host"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/hostbench"
	"github.com/gpu-acceptance/appliance/manifests"
)

const (
	end       = `{"event":"end"}` + "\n"
	memoryLog = `{"event":"setup","threads":2,"array_bytes":134217728,"cache_bytes":33554432}
{"event":"result","kernel":"copy","elements":1000000000,"seconds":2,"checked":16777216,"wrong":0}
{"event":"result","kernel":"scale","elements":2000000000,"seconds":2,"checked":16777216,"wrong":0}
{"event":"result","kernel":"add","elements":1000000000,"seconds":2,"checked":16777216,"wrong":0}
{"event":"result","kernel":"triad","elements":2000000000,"seconds":2,"checked":16777216,"wrong":0}
` + end
	gemmLog = `{"event":"setup","threads":2}
{"event":"result","n":1024,"tile":64,"tiles":1000,"seconds":2,"checked":1000,"wrong":0}
` + end
	tcpLog = `{"event":"setup","threads":2}
{"event":"result","test":"throughput","bytes":5000000000,"seconds":2,"checked":5000000000,"wrong":0}
{"event":"result","test":"latency","round_trips":100000,"seconds":2,"checked":6400000,"wrong":0}
` + end
)

type sample struct {
	definition bench.Definition
	log        string
	want       []string
}

func samples() []sample {
	return []sample{
		{host.Memory(), memoryLog, []string{
			"bandwidth 8 GB/s kernel=copy numa=all", "bandwidth 16 GB/s kernel=scale numa=all",
			"bandwidth 12 GB/s kernel=add numa=all", "bandwidth 24 GB/s kernel=triad numa=all",
		}},
		{host.GEMM(), gemmLog, []string{"sustained 0.004194304 TFLOPS "}},
		{host.TCP(), tcpLog, []string{"throughput 20 Gb/s ", "latency 20 µs "}},
	}
}

func read(b bench.Benchmark, log string) *bench.Reading {
	r := b.Read(b.Plan(&record.Fingerprint{}, 1).Steps[0], []bench.Output{{Stdout: log}})
	return &r
}

func TestRatesComeFromWorkAndTime(t *testing.T) {
	for _, s := range samples() {
		r := read(s.definition.New(), s.log)
		var got []string
		for _, m := range r.Measurements {
			got = append(got, fmt.Sprint(m.Metric, " ", m.Value, " ", m.Unit, " ", m.Labels))
		}
		if diff := cmp.Diff(s.want, got); diff != "" || len(r.Problems) > 0 {
			t.Error(diff, r.Problems)
		}
	}
}

// A Slurm job that lacks --exclusive has a few CPUs of each NUMA node.
func TestMemoryIsNotJudgedByAFewOfItsCPUs(t *testing.T) {
	for cpus, want := range map[string]record.Status{"4": record.Pass, "112": record.Incomplete} {
		r := read(host.Memory().New(), strings.Replace(memoryLog, `"threads":2`, `"threads":2,"node_cpus":`+cpus, 1))
		if r.Status() != want || (len(r.Measurements) == 4) != (want == record.Pass) {
			t.Errorf("with 2 of %s CPUs: %+v", cpus, r)
		}
	}
}

func TestThePlannedCommandsRunAndRead(t *testing.T) {
	brief := manifests.Duration(20 * time.Millisecond)
	for b, rows := range map[bench.Benchmark]int{
		&host.MemoryParams{Duration: brief, Size: 4<<20 + 8}: 4, &host.GEMMParams{Duration: brief, N: 192}: 1, &host.TCPParams{Duration: brief}: 2,
	} {
		step := b.Plan(&record.Fingerprint{NUMA: []record.NUMANode{{CPUs: "0"}}}, 1<<63).Steps[0]
		var out bytes.Buffer
		if err := errors.Join(b.Check(), hostbench.Main(step.Processes[0].Command[3:], &out)); err != nil {
			t.Fatal(err)
		}
		r := b.Read(step, []bench.Output{{Stdout: out.String()}})
		if r.Status().Verdict() != record.VerdictPass || len(r.Measurements) < rows {
			t.Errorf("%+v\n%s", r, &out)
		}
	}
}

func TestNoLineMayBeMissingOrRepeated(t *testing.T) {
	for _, s := range samples() {
		lines := slices.Collect(strings.Lines(s.log))
		for i := range lines {
			for _, log := range [][]string{lines[:i], slices.Concat(lines[:i], lines[i+1:]), slices.Concat(lines[:i+1], lines[i:])} {
				if got := read(s.definition.New(), strings.Join(log, "")).Status(); got != record.Incomplete {
					t.Errorf("got %s for\n%s", got, log)
				}
			}
		}
	}
}

func TestABadRowGivesNoMeasurement(t *testing.T) {
	for _, s := range samples() {
		for _, edit := range []struct {
			from, to string
			want     record.Status
		}{
			{`"wrong":0`, `"wrong":1`, record.Fail},
			{`,"wrong":0`, ``, record.Incomplete},
			{`"checked":`, `"checked":9`, record.Incomplete},
			{`"checked":`, `"checked":-`, record.Incomplete},
			{`"seconds":2`, `"seconds":0.5`, record.Incomplete},
			{`"seconds":2`, `"seconds":null`, record.Incomplete},
			{`"result"`, `"other"`, record.Incomplete},
		} {
			r := read(s.definition.New(), strings.Replace(s.log, edit.from, edit.to, 1))
			if r.Status() != edit.want || len(r.Measurements) != len(s.want)-1 {
				t.Errorf("%s with %s: %+v", s.definition.Name, edit.to, r)
			}
		}
	}
}

func TestOtherWorkThanWasAskedForIsIncomplete(t *testing.T) {
	for b, log := range map[bench.Benchmark]string{&host.MemoryParams{Size: 1 << 30}: memoryLog, &host.GEMMParams{N: 512}: gemmLog} {
		if r := read(b, log); r.Status() != record.Incomplete || len(r.Measurements) > 0 {
			t.Errorf("%+v", r)
		}
	}
}

func TestArraysNearTheCacheAreSaid(t *testing.T) {
	for cache, want := range map[string]record.Status{"1": record.Pass, "67108864": record.Warn, "268435456": record.Incomplete} {
		r := read(host.Memory().New(), strings.Replace(memoryLog, "33554432", cache, 1))
		if r.Status() != want || (len(r.Measurements) == 0) != (want == record.Incomplete) {
			t.Errorf("cache of %s: %+v", cache, r)
		}
	}
}

func TestEachNodeWithCPUsAndMemoryGetsAProcess(t *testing.T) {
	some, none := uint64(1<<30), uint64(0)
	plan := host.Memory().New().Plan(&record.Fingerprint{NUMA: []record.NUMANode{
		{ID: 0, CPUs: "0-3", MemoryBytes: &some}, {ID: 1, CPUs: "4-7", MemoryBytes: &none},
		{ID: 2, MemoryBytes: &some}, {ID: 3, MemoryBytes: &none}, {ID: 8, CPUs: "8-11"},
	}}, 5)
	var got []string
	for _, p := range plan.Steps[0].Processes {
		got = append(got, fmt.Sprint(p.Name, " ", *p.NUMA, " ", p.Labels, " ", p.Image, ": ", strings.Join(p.Command, " ")))
	}
	for _, p := range plan.Problems {
		got = append(got, fmt.Sprint(p.Status, " ", p.Labels))
	}
	if diff := cmp.Diff([]string{
		"numa-0 0 numa=0 host: appliance internal hostbench memory --seconds 1 --seed 5 --size 0 --node 0 --processes 2 --id /numa-0",
		"numa-8 8 numa=8 host: appliance internal hostbench memory --seconds 1 --seed 5 --size 0 --node 8 --processes 2 --id /numa-8",
		"warn numa=1", "note numa=2",
	}, got); diff != "" || len(plan.Steps) != 1 {
		t.Error(diff)
	}
}

func TestBadParametersNameTheirKey(t *testing.T) {
	second := manifests.Duration(time.Second)
	for b, key := range map[bench.Benchmark]string{
		&host.MemoryParams{Duration: second, Size: 4096}: "size", &host.MemoryParams{Duration: second, Size: 1<<20 + 1}: "size",
		&host.GEMMParams{Duration: second, N: 1000}: "n", &host.GEMMParams{Duration: second, N: 16384}: "n",
		&host.MemoryParams{}: "duration", &host.GEMMParams{N: 64}: "duration", &host.TCPParams{}: "duration",
	} {
		if bad, ok := errors.AsType[*bench.ParamError](b.Check()); !ok || bad.Key != key {
			t.Errorf("%+v: got %v, want an error for %s", b, bad, key)
		}
	}
	for _, s := range samples() {
		if err := s.definition.New().Check(); err != nil {
			t.Error(err)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, s := range samples() {
		f.Add(s.log)
	}
	f.Add(coresLog(cpu{tiles: 300}, cpu{socket: 1, tiles: 300}))
	f.Fuzz(func(t *testing.T, log string) {
		for _, s := range samples() {
			r := read(s.definition.New(), log)
			if r.Status().Verdict() == record.VerdictPass && len(r.Measurements) < len(s.want) {
				t.Errorf("%s passes with %d measurements", s.definition.Name, len(r.Measurements))
			}
			for _, m := range r.Measurements {
				if m.Value <= 0 {
					t.Errorf("%s measures %+v", s.definition.Name, m)
				}
			}
		}
	})
}
