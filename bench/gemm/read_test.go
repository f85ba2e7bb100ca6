package gemm

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/rig"
)

func TestFigures(t *testing.T) {
	p := params(t, "types: [bf16, int8]")
	r := graded(t, p, "", usual("bf16")+usual("int8")+digestOf("a"))
	for metric, want := range map[string]string{
		"sustained": "680.32 TFLOPS, 680.32 TOPS", "sustained_spread": "2.94 %, 2.94 %", "sustained_clock": "1400.00 MHz, 1400.00 MHz",
		"sustained_share": "68.76 %, 34.38 %", "sustained_share_at_clock": "89.88 %, 44.94 %",
		"peak": "944.89 TFLOPS, 944.89 TOPS", "peak_clock": "1800.00 MHz, 1800.00 MHz",
		"peak_share": "95.50 %, 47.75 %", "peak_share_at_clock": "97.09 %, 48.55 %",
	} {
		if got := values(r, metric); got != want {
			t.Errorf("%s is %s, want %s", metric, got, want)
		}
	}
	for _, m := range r.Measurements {
		i := slices.IndexFunc(p.Metrics(), func(metric bench.Metric) bool { return metric.Name == m.Metric })
		if len(m.Labels) != len(p.Metrics()[i].Labels) || strings.HasPrefix(m.Metric, "peak") != (m.Labels["inputs"] == "zeros") {
			t.Errorf("%s has the labels %s", m.Metric, m.Labels)
		}
	}
	if r.Problems != nil || r.Facts["samples gpu="+rig.H100().GPUs[0].PCI.Address+" type=bf16"] != "690 680 670" {
		t.Errorf("got %+v, %v", r.Problems, r.Facts)
	}

	r = graded(t, params(t, "types: bf16"), "ffff", usual("bf16"))
	finds(t, r, record.Note, "10de:ffff) has no reference")
	if values(r, "sustained") == "" || values(r, "sustained_share")+values(r, "peak_share_at_clock") != "" {
		t.Errorf("an unknown GPU gives %+v", r.Measurements)
	}
}

func TestEveryTypeOnARealH200(t *testing.T) {
	data, err := os.ReadFile("testdata/h200-all.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	_, body, _ := strings.Cut(strings.TrimSuffix(string(data), `{"event":"end"}`+"\n"), "\n")
	p := params(t, "types: all, duration: 3s")
	r := graded(t, p, "2335", body)
	if r.Problems != nil || len(r.Measurements) != 7*len(p.Metrics()) {
		t.Fatalf("got %+v", r)
	}
	if got := values(r, "sustained"); got != "694.20 TFLOPS, 721.46 TFLOPS, 1318.03 TFLOPS, 1470.34 TOPS, 380.95 TFLOPS, 51.53 TFLOPS, 53.48 TFLOPS" {
		t.Errorf("sustained is %s", got)
	}
	// A burst's k is longer than a suite may ask for.
	if got := r.Facts["peak_choice gpu="+rig.H100().GPUs[0].PCI.Address+" type=fp16"]; got != "4224x2048x131072/66.23.35.1.0.0.6.0.5" {
		t.Errorf("the peak's choice is %q", got)
	}
	// No chip beats its own clock, so this checks the table's per-clock rates too.
	for _, m := range r.Measurements {
		if strings.HasSuffix(m.Metric, "_at_clock") && (m.Value < 75 || m.Value > 100) {
			t.Errorf("got %+v", m)
		}
	}
	p.Fixed, err = fixedFrom(r.Facts)
	if err != nil || len(p.Fixed) != 7 || graded(t, p, "2335", body).Problems != nil {
		t.Errorf("its own choices give %+v, %v", p.Fixed, err)
	}
}

func TestFaultyResults(t *testing.T) {
	result, peak, _ := strings.Cut(usual("bf16"), "\n")
	for _, c := range []struct {
		old, replacement string
		want             record.Status
		says             string
	}{
		{`"wrong":0`, `"wrong":3`, record.Fail, "wrong arithmetic"},
		{peak, strings.Replace(result, `"wrong":0`, `"wrong":3`, 1) + "\n", record.Fail, "wrong arithmetic"},
		{peak, "", record.Incomplete, "no peak"},
		{peak, peak + peak, record.Incomplete, "belongs to no result"},
		{peak, peak + digestOf("a"), record.Incomplete, "not asked for"},
		{peak, peak + unsupported("bf16"), record.Incomplete, "has its answer already"},
		{`"m":8448`, `"m":0`, record.Incomplete, "no shape"},
		{`"checked":138412032`, `"checked":69206016`, record.Incomplete, "none of the timed products"},
		{peak, strings.Replace(peak, `"k":8192`, `"k":0`, 1), record.Incomplete, "on zeros"},
		{peak, strings.Replace(peak, algorithm, "1.2", 1), record.Incomplete, "on zeros"},
		{`"tn"`, `"nn"`, record.Incomplete, "that was asked for"},
		{`"fp32"`, `"fp16"`, record.Incomplete, "that was asked for"},
		{algorithm, "", record.Incomplete, "cannot be read"},
		{`"zeros"`, `"random"`, record.Incomplete, "on zeros"},
		{`0.006`, `null`, record.Incomplete, "on zeros"},
		{`1400`, `null`, record.Incomplete, "clock during sustained"},
		{`1800`, `0`, record.Incomplete, "clock during peak"},
		{`690,680,670`, ``, record.Incomplete, "samples"},
		{`690,680,670`, `690,null`, record.Incomplete, "samples"},
		{`690,680,670`, `690`, record.Note, "no spread"},
	} {
		r := graded(t, params(t, "types: bf16"), "", strings.Replace(usual("bf16"), c.old, c.replacement, 1))
		finds(t, r, c.want, c.says)
	}
}

func TestAllTypes(t *testing.T) {
	p := params(t, "types: all")
	ampere := usual("fp64") + usual("fp32") + usual("tf32") + usual("fp16") + usual("bf16") + usual("int8") + digestOf("a")
	finds(t, graded(t, p, "20b2", ampere+unsupported("fp8")), record.Note, "has no fp8")
	finds(t, graded(t, p, "ffff", ampere+unsupported("fp8")), record.Note, "has no fp8")
	finds(t, graded(t, p, "20b2", ampere+usual("fp8")), record.Note, "no reference")
	finds(t, graded(t, p, "2330", ampere+unsupported("fp8")), record.Incomplete, "the H100 SXM has fp8")
	finds(t, graded(t, p, "20b2", ampere), record.Incomplete, "no result")
	finds(t, graded(t, p, "ffff", unsupported(knownTypes()...)), record.Incomplete, "no type at all")
	finds(t, graded(t, params(t, "types: [fp16, fp8]"), "20b2", usual("fp16")+unsupported("fp8")), record.Incomplete, "has no fp8")
}

func TestDigests(t *testing.T) {
	p := params(t, "types: int8")
	// A digit for each GPU's digest, and x for each GPU that is blamed.
	for digits, want := range map[string]string{"a": ".", "aaa": "...", "abaa": ".x..", "baac": "x..x", "ab": "xx", "aabb": "xxxx"} {
		var bodies []string
		for _, digit := range digits {
			bodies = append(bodies, usual("int8")+digestOf(string(digit)))
		}
		r, got := graded(t, p, "", bodies...), ""
		for _, gpu := range rig.H100().GPUs[:len(digits)] {
			blamed := slices.ContainsFunc(r.Problems, func(p bench.Problem) bool { return p.Status == record.Fail && p.Labels["gpu"] == gpu.PCI.Address })
			if blamed == slices.ContainsFunc(r.Measurements, func(m record.Measurement) bool { return m.Labels["gpu"] == gpu.PCI.Address }) {
				t.Errorf("%s: GPU %s has both blame and figures, or neither", digits, gpu.PCI.Address)
			}
			got += map[bool]string{true: "x", false: "."}[blamed]
		}
		if got != want || len(r.Problems) != strings.Count(want, "x") {
			t.Errorf("%s blames %s, want %s: %+v", digits, got, want, r.Problems)
		}
	}
	good := usual("int8") + digestOf("a")
	bad := strings.Replace(usual("int8"), `"wrong":0`, `"wrong":1`, 1) + digestOf("b")
	if r := graded(t, p, "", good, bad); len(r.Problems) != 1 || r.Problems[0].Labels["gpu"] != rig.H100().GPUs[1].PCI.Address || r.Status() != record.Fail {
		t.Errorf("a GPU that failed its own check beside a good one: %+v", r.Problems)
	}
	finds(t, graded(t, p, "", good, usual("int8")), record.Incomplete, "no digest")
	finds(t, graded(t, p, "", strings.Replace(good, `"digest":`, `"checked":4,"wrong":1,"digest":`, 1)), record.Fail, "1 of 4 sampled")
	finds(t, graded(t, p, "", good, usual("int8")+digestOf("z")), record.Incomplete, "cannot be read")
	finds(t, graded(t, p, "", good, strings.Replace(good, `"k":4096`, `"k":64`, 1)), record.Incomplete, "cannot be compared")
}

func TestSweep(t *testing.T) {
	p := params(t, "types: [fp16, bf16], sweep: {m: [4224, 8448], transposes: [nn, tn], accumulators: [fp32, fp16]}")
	var pairs []string
	for _, m := range []int{4224, 8448} {
		for _, transposes := range []string{"nn", "tn"} {
			pairs = append(pairs, pair("fp16", m, transposes, "fp32"), pair("fp16", m, transposes, "fp16"), pair("bf16", m, transposes, "fp32"))
		}
	}
	r := graded(t, p, "2684", strings.Join(pairs, ""))
	distinct := map[string]bool{}
	for _, m := range r.Measurements {
		distinct[m.Metric+m.Labels.String()] = true
	}
	if fixed, _ := fixedFrom(r.Facts); r.Problems != nil || len(distinct) != 12*len(p.Metrics()) || fixed != nil {
		t.Errorf("got %d measurements and %+v", len(distinct), r.Problems)
	}
	// FP16 sums double this card's rating.
	if got := values(r, "sustained_share"); !strings.HasPrefix(got, "205.97 %, 102.99 %") {
		t.Errorf("the shares are %s", got)
	}
	for i := range pairs {
		finds(t, graded(t, p, "", strings.Join(slices.Delete(slices.Clone(pairs), i, i+1), "")), record.Incomplete, "no result")
	}
	rest := strings.Join(pairs[1:], "")
	finds(t, graded(t, p, "", pairs[1]+rest), record.Incomplete, "not asked for")
	r = graded(t, p, "", `{"event":"unsupported","type":"fp16","m":4224,"n":8192,"k":8192,"transposes":"nn"}`+"\n"+rest)
	if finds(t, r, record.Incomplete, "take it out of the sweep"); len(r.Problems) != 1 || r.Problems[0].Labels["accumulator"] != "fp32" {
		t.Errorf("got %+v", r.Problems)
	}
}

func FuzzReadWithPeaksAndDigests(f *testing.F) {
	f.Add(usual("bf16") + usual("int8") + digestOf("a"))
	p, host := params(f, "types: [bf16, int8]"), rig.H100()
	host.GPUs = host.GPUs[:1]
	step := p.Plan(host, 1).Steps[0]
	f.Fuzz(func(t *testing.T, body string) {
		r := p.Read(step, []bench.Output{{Stdout: `{"event":"device","uuid":"` + host.GPUs[0].UUID + "\"}\n" + body + `{"event":"end"}`}})
		fixed, err := fixedFrom(r.Facts)
		if r.Status() == record.Pass && (err != nil || len(fixed) != 2 || !strings.Contains(values(r, "sustained"), "TOPS") || values(r, "peak") == "") {
			t.Errorf("a pass with %+v", r)
		}
	})
}
