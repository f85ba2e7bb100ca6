package custom

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
)

func configure(with string) (bench.Benchmark, error) {
	benchmark := Definition().New()
	node, err := manifests.ParseYAML([]byte("{<<: {image: tools, command: [job]}, " + with + "}"))
	if err == nil {
		err = node.Decode(benchmark)
	}
	if err == nil {
		err = benchmark.Check()
	}
	return benchmark, err
}

func mustConfigure(t testing.TB, with string) bench.Benchmark {
	t.Helper()
	benchmark, err := configure(with)
	if err != nil {
		t.Fatal(err)
	}
	return benchmark
}

func read(benchmark bench.Benchmark, stdout, stderr string) bench.Reading {
	return benchmark.Read(benchmark.Plan(rig.Plain(), 1).Steps[0], []bench.Output{{Stdout: stdout, Stderr: stderr}})
}

func TestRead(t *testing.T) {
	const pattern = `metrics: [{name: rate, pattern: '^rate: (\S+)$'}]`
	const jobs = "note: starting\n[not json\n" + `{"jobs": [{"bw": 12.5, "p": {"99.000000": 7}}, {"bw": "3e2"}]}` + "\nbye\n"
	for _, c := range []struct {
		with, stdout, stderr string
		status               record.Status
		values               string
	}{
		{pattern, "rate: 5\r\nrate: 6.5\r\n", "", record.Pass, "[5 6.5]"},
		{pattern, "rate: 5\nrate: nan\n", "", record.Incomplete, "[5]"},
		{pattern, "rate: 1,200\n", "", record.Incomplete, "[]"},
		{pattern, "", "rate: 5\n", record.Incomplete, "[]"},
		{pattern + ", require: done", "rate: 5\n", "", record.Incomplete, "[5]"},
		{pattern + ", reject: 'ERROR.*'", "rate: 5\n", "ERROR: mismatch", record.Fail, "[5]"},
		{"metrics: [{name: bw, json: jobs.*.bw}]", jobs, "", record.Pass, "[12.5 300]"},
		{"metrics: [{name: p99, json: jobs.0.p.99.000000}]", jobs, "", record.Pass, "[7]"},
		{"metrics: [{name: p99, json: jobs.*.p.99.000000}]", jobs, "", record.Incomplete, "[7]"},
		{"metrics: [{name: bw, json: jobs.2.bw}]", jobs, "", record.Incomplete, "[]"},
		{"metrics: [{name: bw, json: jobs}]", jobs, "", record.Incomplete, "[]"},
	} {
		r := read(mustConfigure(t, c.with), c.stdout, c.stderr)
		var values []float64
		for _, m := range r.Measurements {
			values = append(values, m.Value)
		}
		if r.Status() != c.status || fmt.Sprint(values) != c.values {
			t.Errorf("%s on %q: got %v and %+v, want %s %s", c.with, c.stdout, values, r.Problems, c.values, c.status)
		}
	}
}

func TestRefusedParameters(t *testing.T) {
	for with, want := range map[string]string{
		"gpus: all":                                 "an exit code alone proves nothing",
		"require: x, command: fio --name=a":         "as a list",
		"require: x, image: ../x":                   "not an image name",
		"require: x, files: {../a: b}":              "not a plain file name",
		"require: x, env: {A=B: c}":                 "cannot name a variable",
		"require: x, devices: /dev/../etc/shadow":   "under /dev",
		"require: x, gpus: all, npus: each":         "not both",
		"require: 'PASSED|'":                        "matches empty output",
		"require: '('":                              "missing closing )",
		"metrics: [{name: a, pattern: x}]":          "exactly one group",
		"metrics: [{name: a}]":                      "either a pattern or a json path",
		"metrics: [{name: a, json: b, unit: gb/s}]": "bytes or bits",
	} {
		if _, err := configure(with); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", with, err, want)
		}
	}
}

func TestDevices(t *testing.T) {
	whole := mustConfigure(t, "require: x, gpus: all, rdma: all").Plan(rig.H100(), 1).Steps[0].Processes
	if d := whole[0].Devices; len(whole) != 1 || len(d.GPUs) != 8 || len(d.RDMA) != 8 || !whole[0].Network {
		t.Errorf("got %+v", whole)
	}
	perNPU := mustConfigure(t, "require: x, npus: each")
	if processes := perNPU.Plan(rig.Ascend(), 1).Steps[0].Processes; len(processes) != 8 || processes[5].Devices.NPUs[0] != 5 {
		t.Errorf("got %+v", processes)
	}
	if plan := perNPU.Plan(rig.H100(), 1); len(plan.Steps) > 0 || plan.Problems[0].Status != record.Incomplete {
		t.Errorf("with no NPU, got %+v", plan)
	}
}

func FuzzRead(f *testing.F) {
	benchmark := mustConfigure(f, `metrics: [{name: a, pattern: 'a=(\S*)'}, {name: b, json: b.*.c}]`)
	f.Add("a=1\n" + `{"b": [{"c": 2}]}`)
	f.Fuzz(func(t *testing.T, stdout string) {
		if r := read(benchmark, stdout, ""); r.Status() == record.Pass && len(r.Measurements) < 2 {
			t.Errorf("a pass with %+v", r.Measurements)
		}
	})
}
