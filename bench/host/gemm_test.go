package host_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/host"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// cpu is one thread's result. Unless they are given, it ran for 2 s, and cores are of one kind.
type cpu struct {
	socket, core, tiles, wrong int
	seconds                    float64
	kind                       string
}

func coresLog(cpus ...cpu) string {
	var threads []string
	var tiles, wrong int
	for i, c := range cpus {
		tiles, wrong = tiles+c.tiles, wrong+c.wrong
		if c.seconds == 0 {
			c.seconds = 2
		}
		threads = append(threads, fmt.Sprintf(
			`{"place":{"cpu":%d,"socket":"%d","core":"%d","siblings":"%d","kind":%q},"tiles":%d,"wrong":%d,"cpu_seconds":%g}`,
			i, c.socket, c.core, 10*c.socket+c.core, c.kind, c.tiles, c.wrong, c.seconds))
	}
	return fmt.Sprintf(`{"event":"setup","threads":%d,"vector":"avx2"}
{"event":"result","n":1024,"tile":64,"tiles":%d,"seconds":2,"checked":%[2]d,"wrong":%d,"cpus":[%s]}
`, len(cpus), tiles, wrong, strings.Join(threads, ",")) + end
}

func told(r *bench.Reading) (lines []string) {
	for _, m := range r.Measurements {
		if m.Metric == "slowest_core" {
			lines = append(lines, fmt.Sprint(m.Value, "% ", m.Labels))
		}
	}
	for _, p := range r.Problems {
		lines = append(lines, fmt.Sprint(p.Status, " ", p.Labels, ": ", p.Message))
	}
	return lines
}

func TestCoresAreNamedAndComparedWithTheirLike(t *testing.T) {
	sound, wrongOne := cpu{tiles: 1000}, cpu{socket: 1, core: 3, tiles: 1000, wrong: 2}
	for name, c := range map[string]struct {
		log  string
		want []string
	}{
		"a slow core": {
			coresLog(sound, cpu{core: 1, tiles: 300}, cpu{core: 2, tiles: 1000}),
			[]string{"30% socket=0", "note socket=0: the slowest is core 1 of socket 0 (CPU 1)"},
		},
		"a slow socket":   {coresLog(sound, cpu{socket: 1, tiles: 500}), []string{"100% socket=0", "50% socket=1"}},
		"a busy core":     {coresLog(sound, cpu{core: 1, tiles: 100, seconds: 0.2}), []string{"100% socket=0"}},
		"a small core":    {coresLog(sound, cpu{core: 1, tiles: 200, kind: "small"}), []string{"100% socket=0"}},
		"uneven siblings": {coresLog(cpu{tiles: 900}, cpu{tiles: 100}, cpu{core: 1, tiles: 500}, cpu{core: 1, tiles: 500}), []string{"100% socket=0"}},
		"a wrong core": {coresLog(sound, wrongOne), []string{
			"fail socket=1: wrong result: core 3 of socket 1 (CPU 13) got 2 of 1000 tiles of the matrix product wrong",
		}},
		"all wrong": {coresLog(cpu{tiles: 1000, wrong: 1}, wrongOne), []string{
			"fail : wrong result: 3 of 2000 checked tiles of the matrix product are not what they should be",
		}},
		"corrupt inputs": {strings.Replace(coresLog(sound, wrongOne), `"cpus"`, `"inputs_changed":true,"cpus"`, 1), []string{
			"fail : wrong result: the matrices that all cores share were corrupt, so no one core is blamed",
		}},
		"a wrong thread with no place": {strings.ReplaceAll(coresLog(sound, wrongOne), "place", "x"), []string{
			"fail : wrong result: 2 of 2000 checked tiles of the matrix product are not what they should be",
		}},
		"one place is lacking": {strings.Replace(coresLog(sound, sound), "place", "x", 1), []string{
			"incomplete : the threads could not each be held to a known core and timed, so no core is judged",
		}},
		"no places": {strings.ReplaceAll(coresLog(sound), "place", "x"), []string{
			"warn : the threads could not each be held to a known core and timed, so no core is judged",
		}},
	} {
		if diff := cmp.Diff(c.want, told(read(host.GEMM().New(), c.log))); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestAWrongTileOutlivesAStoppedRun(t *testing.T) {
	fault := func(core int) string {
		return fmt.Sprintf(`{"event":"fault","wrong":1,"cpus":[{"place":{"socket":"1","core":"%d","siblings":"%[1]d"},`+
			`"tiles":40,"wrong":1}]}`+"\n", core)
	}
	setup, sound, _ := strings.Cut(coresLog(cpu{tiles: 300}, cpu{core: 1, tiles: 300}, cpu{core: 2, tiles: 300}), "\n")
	_, wrong, _ := strings.Cut(coresLog(cpu{tiles: 300}, cpu{socket: 1, core: 7, tiles: 300, wrong: 5}), "\n")
	for rest, want := range map[string]int{fault(7): 1, fault(7) + fault(8): 2, fault(7) + sound: 1, fault(7) + wrong: 1} {
		r := read(host.GEMM().New(), setup+"\n"+rest)
		said := strings.Join(told(r), "\n")
		if strings.Count(said, "fail") != want || !strings.Contains(said, "core 7 of socket 1") || len(r.Measurements) > 0 {
			t.Errorf("%s\nfrom\n%s", said, rest)
		}
	}
}

func TestEveryThreadMustBeAccountedFor(t *testing.T) {
	log := coresLog(cpu{tiles: 1000}, cpu{core: 1, tiles: 900})
	for _, bad := range []string{
		strings.Replace(log, `"cpus"`, `"x"`, 1), strings.Replace(log, `"vector"`, `"x"`, 1),
		strings.Replace(log, `"threads":2`, `"threads":3`, 1), strings.Replace(log, `:900`, `:901`, 1),
		strings.Replace(log, `:900,"wrong":0`, `:900,"wrong":1`, 1), coresLog(cpu{tiles: 1000}, cpu{core: 1}),
	} {
		if r := read(host.GEMM().New(), bad); r.Status() != record.Incomplete || len(r.Measurements) > 0 {
			t.Errorf("%+v from\n%s", r, bad)
		}
	}
}

func TestCPUsThatWereLeftOutAreCounted(t *testing.T) {
	p := host.GEMM().New().(*host.GEMMParams)
	for log, want := range map[string]record.Status{
		coresLog(cpu{tiles: 300}, cpu{tiles: 300}):                  record.Warn,
		coresLog(cpu{tiles: 300}, cpu{tiles: 300}, cpu{tiles: 300}): record.Pass,
		gemmLog: record.Pass, // revision 1
	} {
		r := read(p, log)
		p.Derive(record.Step{}, bench.Setting{Host: &record.Fingerprint{CPU: record.CPU{Threads: new(3)}}}, r)
		if r.Status() != want {
			t.Errorf("%+v from\n%s", r, log)
		}
	}
}

func TestALoadIsCheckedAndGivesNoFigures(t *testing.T) {
	for second, want := range map[cpu]record.Status{
		{core: 1, tiles: 10, seconds: 0.5}: record.Pass, {core: 1, tiles: 10, seconds: 0.01}: record.Incomplete,
		{core: 1, tiles: 10, wrong: 1}: record.Fail,
	} {
		r := host.ReadCPULoad(bench.Output{Stdout: coresLog(cpu{tiles: 1000}, second)}, manifests.Duration(2*time.Second))
		if r.Status() != want || len(r.Measurements) > 0 {
			t.Errorf("%+v: %+v", second, r)
		}
	}
}
