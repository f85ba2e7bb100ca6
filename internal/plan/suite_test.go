package plan

import (
	"bytes"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/gpu-acceptance/appliance/bench/all"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
)

const sample = `name: order
benchmarks:
  - use: gemm
    with: {types: [bf16], duration: 10s}
    limits:
      - {metric: sustained, where: {type: bf16}, min: 620 TFLOPS, warn: 0.65 PFLOPS}
`

func mustLoad(t testing.TB, text string) *Suite {
	t.Helper()
	suite, err := Load([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return suite
}

func TestErrorsGiveThePlace(t *testing.T) {
	for _, c := range []struct{ old, replacement, want string }{
		{"use: gemm", "use: gem", `line 3, column 10: unknown benchmark "gem": use one of gemm`},
		{"limits:", "limit:", `line 5, column 5: unknown key "limit"`},
		{"duration: 10s", "durations: 10s", `line 4, column 27: unknown key "durations"`},
		{"duration: 10s", "duration: 10", `line 4, column 37: "10" is not a duration`},
		{"duration: 10s", "m: 2.7", `line 4, column 30: "2.7" is not a whole number`},
		{"duration: 10s", "m: 100", "line 4, column 30: m: 100 is not a multiple of 16"},
		{"duration: 10s", "m: 64, M: 128", "m is given twice"},
		{"[bf16]", "[fp4]", `line 4, column 19: types: unknown value "fp4"`},
		{"[bf16]", "[]", "the list is empty"},
		{"metric: sustained", "metric: speed", `line 6, column 18: unknown metric "speed": use one of sustained`},
		{"type: bf16", "dtype: bf16", `unknown label "dtype"`},
		{"620 TFLOPS", "620 GB/s", "line 6, column 55: GB/s is the wrong kind of unit here: give it in TFLOPS"},
		{"620 TFLOPS", "null", "the value is missing"},
		{", min: 620 TFLOPS", "", "give min or max"},
		{"0.65 PFLOPS", "600 TFLOPS", "warn is below min"},
		{"warn: 0.65 PFLOPS", "max: 1 TFLOPS", "min is above max"},
		{"name: order", "format: 2\nname: order\nfuture: true", "line 1, column 9: this release reads suite format 1"},
		{"name: order\n", "", "no name"},
		{"  - use: gemm", "  - use: gemm\n  - use: gemm", "line 4, column 5: two entries are named gemm"},
		{"use: gemm", "use: gemm\n    name: ../up", "cannot name an entry"},
		{"use: gemm", "use: gemm\n    when: tpu", `unknown kind of hardware "tpu"`},
	} {
		if _, err := Load([]byte(strings.Replace(sample, c.old, c.replacement, 1))); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q: got %v, want %q", c.replacement, err, c.want)
		}
	}
}

func TestSuitesAsPeopleSaveThem(t *testing.T) {
	want := mustLoad(t, sample)
	if limit := want.Entries[0].Limits[0]; *limit.Min != 620 || *limit.Warn != 650 {
		t.Errorf("the limit is %v, warn %v", *limit.Min, *limit.Warn)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	for name, text := range map[string]string{
		"CRLF":   strings.ReplaceAll(sample, "\n", "\r\n"),
		"BOM":    "\ufeff" + sample,
		"UTF-16": utf16,
		"spaces": "\n---\n" + strings.ReplaceAll(sample, "\n", "  \n"),
		"case":   strings.NewReplacer("use: gemm", "Use: GEMM", "[bf16]", "BF16", "sustained", "Sustained", "TFLOPS", "tflops").Replace(sample),
	} {
		if got := mustLoad(t, text).Resolved(); !bytes.Equal(got, want.Resolved()) {
			t.Errorf("%s reads as\n%s", name, got)
		}
	}
}

// Every benchmark's defaults must make a plan that can be sealed, on any host.
func TestEveryBenchmarkPlansAndNonePassesOnSilence(t *testing.T) {
	for _, definition := range all.Benchmarks() {
		with := ""
		if definition.Name == "custom" {
			with = ", with: {image: a, command: [b], require: c}"
		}
		suite := mustLoad(t, "name: a\nbenchmarks: [{name: longest-name-of-23-char, use: "+definition.Name+with+"}]")
		for _, host := range []*record.Fingerprint{rig.H100(), rig.Ascend(), rig.Plain(), {}} {
			planned := Build(suite, host, 1)
			if err := CheckFits(planned.Steps, 0); err != nil || len(planned.Steps)+len(planned.Findings) == 0 {
				t.Errorf("%s planned nothing, or nothing that fits: %v", definition.Name, err)
			}
			for _, step := range planned.Steps {
				reading := suite.Entries[0].Benchmark.Read(step, silence(step))
				if reading.Status().Verdict() == record.VerdictPass || step.DeadlineSeconds <= step.ExpectSeconds {
					t.Errorf("%s passes with no output, or its deadline comes too soon", step.ID)
				}
			}
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add([]byte(sample))
	for _, name := range manifests.BuiltInNames() {
		data, _ := manifests.BuiltIn(name)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		suite, err := Load(data)
		if err != nil && strings.Contains(err.Error(), "with its defaults written out") && !strings.Contains(err.Error(), "over the limit") {
			t.Fatal(err)
		}
		if err == nil {
			Build(suite, rig.H100(), 1)
		}
	})
}
