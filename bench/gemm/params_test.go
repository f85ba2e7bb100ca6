package gemm

import (
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/rig"
)

const fixedBF16 = "type: bf16, m: 8448, n: 8192, k: 8192, algorithm: " + algorithm

func TestCommands(t *testing.T) {
	host := rig.H100()
	own := "{type: BF16, m: 64, n: 64, k: 64, algorithm: " + algorithm + ", gpu: '0000" + strings.ToUpper(host.GPUs[0].PCI.Address) + "'}"
	for _, c := range []struct{ with, want string }{
		{"", "--types fp16,bf16 --warmup 2 --seconds 3"},
		{"types: [fp16, bf16], m: 8192, n: 8192, k: 8192, warmup: 2s, duration: 10s", "--types fp16,bf16 --m 8192 --n 8192 --k 8192 --warmup 2 --seconds 10"},
		{"types: ALL, n: 4096", "--types all --m 8192 --n 4096 --k 8192 --warmup 2 --seconds 3"},
		{"k: 64, sweep: {m: [128, 256], transposes: [NN, tn]}",
			"--types fp16,bf16 --m 128,256 --n 8192 --k 64 --transposes nn,tn --accumulators fp32 --warmup 2 --seconds 3"},
		{"fixed: {" + fixedBF16 + "}", "--types fp16,bf16 --fix bf16=8448x8192x8192/" + algorithm + " --warmup 2 --seconds 3"},
		{"fixed: [{" + fixedBF16 + "}, " + own + "]", "--types fp16,bf16 --fix bf16=64x64x64/" + algorithm + " --warmup 2 --seconds 3"},
	} {
		plan := params(t, c.with).Plan(host, 7)
		if got := strings.Join(plan.Steps[0].Processes[0].Command, " "); got != "gemm --gpu "+host.GPUs[0].UUID+" "+c.want+" --seed 7" || plan.Problems != nil {
			t.Errorf("%s plans %s, %+v", c.with, got, plan.Problems)
		}
	}
	if step := params(t, "m: 8192, duration: 10s").Plan(host, 7).Steps[0]; step.ExpectSeconds != 28 || step.DeadlineSeconds != 236 {
		t.Errorf("a stored suite's step has changed: %+v", step)
	}
	if plan := params(t, "fixed: {"+fixedBF16+", gpu: 'ff:00.0'}").Plan(host, 7); len(plan.Problems) != 1 || plan.Problems[0].Status != record.Incomplete {
		t.Errorf("a fixed product for an absent GPU gives %+v", plan.Problems)
	}
}

func TestBadParameters(t *testing.T) {
	const sizes = "[64, 128, 256, 512, 1024, 2048]"
	for _, c := range []struct{ with, want string }{
		{"types: [all, fp16]", "give it alone"},
		{"m: -16", "out of range"},
		{"sweep: {m: []}", "has 0 sizes"},
		{"sweep: {m: [64, 64]}", "listed twice"},
		{"sweep: {k: 100}", "multiple of 16"},
		{"m: 64, sweep: {m: 128}", "keep one"},
		{"sweep: {transposes: nx}", "unknown value"},
		{"types: bf16, sweep: {accumulators: fp16}", "only the type fp16"},
		{"sweep: {m: " + sizes + ", n: " + sizes + ", k: " + sizes + "}", "over 256"},
		{"sweep: {}, fixed: {" + fixedBF16 + "}", "separate entries"},
		{"types: fp16, fixed: {" + fixedBF16 + "}", `unknown value "bf16"`},
		{"m: 64, fixed: {" + fixedBF16 + "}", "leave those out"},
		{"fixed: [{" + fixedBF16 + "}, {" + fixedBF16 + "}]", "second time"},
		{"fixed: {" + fixedBF16 + ".1}", "nine whole numbers"},
		{"fixed: {" + fixedBF16 + "9999999999}", "nine whole numbers"},
		{"fixed: {" + fixedBF16 + " --seconds 0}", "nine whole numbers"},
		{"fixed: {" + fixedBF16 + ", gpu: 3}", "not a PCI address"},
		{"fixed: {type: bf16, algorithm: " + algorithm + "}", "out of range"},
	} {
		if _, err := parse(c.with); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.with, err, c.want)
		}
	}
}

func TestFactsRepeatTheRun(t *testing.T) {
	p := params(t, "types: bf16")
	first, second := usual("bf16"), pair("bf16", 4224, "tn", "fp32")
	var err error
	p.Fixed, err = fixedFrom(graded(t, p, "", first, second).Facts)
	if err != nil || len(p.Fixed) != 2 || p.Check() != nil {
		t.Fatalf("got %+v, %v", p.Fixed, err)
	}
	if command := p.Plan(rig.H100(), 1).Steps[0].Processes[1].Command; !slices.Contains(command, "bf16=4224x8192x8192/"+algorithm) {
		t.Errorf("the second GPU gets %v", command)
	}
	if r := graded(t, p, "", first, second); r.Problems != nil {
		t.Errorf("the same output again gives %+v", r.Problems)
	}
	finds(t, graded(t, p, "", first, first), record.Incomplete, "not the 4224×8192×8192")
	finds(t, graded(t, p, "", strings.ReplaceAll(first, "66.24", "67.24"), second), record.Incomplete, "not the "+algorithm)
	for _, value := range []string{"", "64x64x64/--help", "1x64x64/" + algorithm} {
		if fixed, err := fixedFrom(map[string]string{"choice gpu=0000:1b:00.0 type=bf16": value}); err == nil {
			t.Errorf("%q gives %+v", value, fixed)
		}
	}
}

func FuzzFixedFrom(f *testing.F) {
	f.Add("choice gpu=0000:1b:00.0 type=bf16", "8448x8192x8192/"+algorithm)
	f.Fuzz(func(t *testing.T, key, value string) {
		p := params(t, "types: all")
		p.Fixed, _ = fixedFrom(map[string]string{key: value})
		if err := p.Check(); err != nil || len(p.Fixed) > 0 && strings.ContainsAny(p.Fixed[0].choice(), " ,=-") {
			t.Errorf("got %+v, %v", p.Fixed, err)
		}
	})
}
