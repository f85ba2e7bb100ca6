package dmi

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/tier"
)

const (
	table = "Device  Execute Times  Duration(ms)  TFLOPS@FP16  Power(W)\n------\n0  360,000,000  1700  310.5  230.2\n"
	host  = "Host to Device Test\nDevice 3: Ascend 910B3.\n---\nSize(Bytes) Execute Times Bandwidth(GB/s) Elapsed Time(us)\n" +
		"2 5 0.0001 20\n33554432 5 24.5 1369.6\n---\n"
	peer = `{"bandwidths": [{"type": "Unidirectional Peer to Peer Test", "source_device_id": 0, "target_device_id": 1,
"results": [{"size": "33554432 Bytes", "bandwidth": "26 GB/s"}, {"size": "2 Bytes", "bandwidth": "0.001 GB/s"}]},
{"type": "Bidirectional Peer to Peer Test", "source_device_id": 0, "target_device_id": 1,
"results": [{"size": "33554432 Bytes", "bandwidth": "50 GB/s"}]}]}
`
	summary = "Summary:\n    Arch: aarch64\nHardware:\n    device:\n        HEALTH\n        *** a notice\n    hbm:\n        PASS\n"
)

func figures(r bench.Reading) string {
	var all []string
	for _, m := range r.Measurements {
		words := []string{m.Metric, fmt.Sprint(m.Value), m.Unit}
		for _, key := range []string{"npu", "peer_npu", "dies", "type", "test", "direction", "item", "run"} {
			words = append(words, m.Labels[key])
		}
		all = append(all, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	return strings.Join(all, "; ")
}

func TestPublicSamples(t *testing.T) {
	want := map[string]string{
		"dmi-flops-fp16-a3.txt": "rate 752.465 TFLOPS 0 2 fp16; power 338.5 W 0 2 fp16",
		"dmi-flops-int8-a3.txt": "rate 1462.402 TOPS 0 2 int8; power 342.4 W 0 2 int8",
	}
	files, _ := filepath.Glob(filepath.Join(tier.PublicOutputs(t), "ascend", "dmi-*"))
	if len(files) != len(want) {
		t.Errorf("the samples are %v", files)
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if r := Tool().Parse(bench.Lines(string(data))); figures(r) != want[filepath.Base(file)] || len(r.Problems) > 0 {
			t.Errorf("%s: %s %v", file, figures(r), r.Problems)
		}
	}
}

func TestLogs(t *testing.T) {
	for _, c := range []struct {
		log, want string
		status    record.Status
	}{
		{strings.ReplaceAll(table, "\n", "\r\n"), "rate 310.5 TFLOPS 0 fp16; power 230.2 W 0 fp16", record.Pass},
		{host + host, "bandwidth 24.5 GB/s 3 h2d 1; bandwidth 24.5 GB/s 3 h2d 2", record.Pass},
		{peer, "bandwidth 26 GB/s 0 1 p2p one-way; bandwidth 50 GB/s 0 1 p2p both-ways", record.Pass},
		{"Unidirectional Peer to Peer Test\n  0 1\n0 0 26.1\n1 26.2 0\n", "bandwidth 26.1 GB/s 0 1 p2p one-way; bandwidth 26.2 GB/s 1 0 p2p one-way", record.Pass},
		{`{"computing_power": {"device_id": "2/3", "tops_int8": 1400.5, "power": "300 W"}}`, "rate 1400.5 TOPS 2 2 int8; power 300 W 2 2 int8", record.Pass},
		{`{"computing_power": {"device_id": "all", "tflops_fp16": 6000}}`, "rate 6000 TFLOPS all fp16", record.Warn},
		{summary, "passed 1 device; passed 1 hbm", record.Pass},
		{"hbm:\n  EMERGENCY_WARN\n", "passed 0 hbm", record.Fail},
		{"hbm:\n  GENERAL_WARN\n", "passed 1 hbm", record.Warn},
		{"hbm:\n  SKIP\n", "", record.Incomplete},
		{"hbm:\n  SPLENDID\n", "", record.Incomplete},
		{"cann:\n  FAIL\n", "", record.Incomplete},
		{"CANN:\n  FAIL\n", "", record.Incomplete},
		{"aiflops:\n  FAIL\n  *** Read AI flops threshold failed from configuration file!\n", "", record.Incomplete},
		{`{"error": {"code": 2, "description": "internal error"}}`, "", record.Incomplete},
		{"Error code [0x13] is displayed.\n", "", record.Incomplete},
		{table[:len(table)-3], "", record.Incomplete},
		{peer[:200], "", record.Incomplete},
		{strings.Replace(table, "310.5", "nan", 1), "", record.Incomplete},
		{strings.Replace(table, "310.5", "310,500", 1), "", record.Incomplete},
		{strings.Replace(table, "TFLOPS", "TOPS", 1), "", record.Incomplete},
		{strings.ReplaceAll(peer, "GB/s", "MB/s"), "", record.Incomplete},
	} {
		if r := Tool().Parse(bench.Lines(c.log)); figures(r) != c.want || r.Status() != c.status {
			t.Errorf("%q gives %q and %v", c.log, figures(r), r.Problems)
		}
	}
}

func server(device string, npus, dies int) *record.Fingerprint {
	f := &record.Fingerprint{}
	for id := range npus {
		f.NPUs = append(f.NPUs, record.NPU{ID: id, Card: id / dies, PCI: record.PCIDevice{Vendor: "19e5", Device: device}})
	}
	return f
}

func everything() *Params {
	return &Params{Tests: allTests(), Types: allTypes(), Items: harmlessItems()}
}

func stepNamed(t *testing.T, f *record.Fingerprint, id string) record.Step {
	t.Helper()
	steps := Definition().New().Plan(f, 1).Steps
	i := slices.IndexFunc(steps, func(s record.Step) bool { return s.ID == id })
	if i < 0 {
		t.Fatalf("there is no step %s", id)
	}
	return steps[i]
}

func TestAStepTakesOnlyWhatItAskedFor(t *testing.T) {
	for _, c := range []struct {
		device, step, output string
		want                 record.Status
	}{
		{"d802", "fp16-0", table, record.Pass},
		{"d802", "fp16-1", table, record.Incomplete},
		{"d802", "int8-0", table, record.Incomplete},
		{"d802", "fp16-0", table + table, record.Incomplete},
		{"d802", "fp16-0", table + "Error code [0x02]\n", record.Incomplete},
		{"d803", "fp16-0", table, record.Incomplete},
		{"d803", "fp16-0", strings.Replace(table, "\n0 ", "\n0/1 ", 1), record.Pass},
		{"d802", "h2d-3", host, record.Pass},
		{"d802", "d2h-3", host, record.Incomplete},
		{"d802", "h2d-3", strings.Split(host, "33554432")[0], record.Incomplete},
		{"d802", "p2p-0-1", peer, record.Pass},
		{"d802", "p2p-0-2", peer, record.Incomplete},
		{"d802", "p2p-0-1", strings.Replace(peer, "Bidirectional", "Other", 1), record.Incomplete},
		{"d802", "diagnosis-0", summary + "aicore:\n SKIP\n", record.Pass},
		{"d802", "diagnosis-0", strings.Replace(summary, "hbm", "cann", 1), record.Incomplete},
	} {
		step := stepNamed(t, server(c.device, 8, map[string]int{"d802": 1, "d803": 2}[c.device]), c.step)
		if r := everything().Read(step, []bench.Output{{Stdout: c.output}}); r.Status() != c.want {
			t.Errorf("%s of %q gives %v", c.step, c.output, r.Problems)
		}
	}
}

func TestTheToolGetsLogicalIDs(t *testing.T) {
	f := server("d802", 3, 1)
	f.NPUs = f.NPUs[1:]
	f.NPUs[1].LogicalID = new(7)
	if c := call(stepNamed(t, f, "p2p-1-2").Processes[0].Command); c.flag("--ds") != "0" || c.flag("--dd") != "7" {
		t.Errorf("the command is %q", c)
	}
}

func TestNoPlanCanHarmAnNPU(t *testing.T) {
	allowed := strings.Fields("-f --bw --dg -t -d --ds --dd --et -s -i --fmt -q")
	harmful := strings.Fields("aicore aicpu prbs random dsa tdp edp")
	for _, f := range []*record.Fingerprint{server("d802", 16, 1), server("d803", 16, 2), server("d500", 2, 2)} {
		for _, step := range everything().Plan(f, 1).Steps {
			c := call(step.Processes[0].Command)
			c = c[slices.Index(c, Name):]
			for _, word := range strings.Split(strings.Join(c, ","), ",") {
				if strings.HasPrefix(word, "-") && !slices.Contains(allowed, word) || slices.Contains(harmful, word) {
					t.Errorf("%q has %s", c, word)
				}
			}
			// After --dg, -s asks for a stress test, and no -i for the tool's own choice of items.
			if !slices.Contains(c, "-q") || slices.Contains(c, "--dg") && (slices.Contains(c, "-s") || c.flag("-i") == "") {
				t.Errorf("%q is not safe", c)
			}
		}
	}
	for _, items := range append(slices.Collect(slices.Chunk(harmful, 1)), nil, []string{"hbm -s"}, []string{"hbm,aicore"}) {
		if p := (Params{Tests: allTests(), Types: allTypes(), Items: items}); p.Check() == nil {
			t.Errorf("the items %q are accepted", items)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{table, host, peer, summary, "Bidirectional Peer to Peer Test\n0 1\n0 0 5\n"} {
		f.Add(seed)
	}
	steps := everything().Plan(server("d802", 2, 1), 1).Steps
	f.Fuzz(func(t *testing.T, log string) {
		readings := []bench.Reading{Tool().Parse(bench.Lines(log))}
		for _, step := range steps {
			r := everything().Read(step, []bench.Output{{Stdout: log}})
			if readings = append(readings, r); len(r.Measurements) == 0 && r.Status().Verdict() == record.VerdictPass {
				t.Errorf("%s passes with no figure", step.ID)
			}
		}
		for _, r := range readings {
			if slices.ContainsFunc(r.Measurements, func(m record.Measurement) bool { return m.Value < 0 }) {
				t.Errorf("a figure is negative: %s", figures(r))
			}
		}
	})
}
