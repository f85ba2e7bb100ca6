package infer

import (
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/torch"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
)

func read(on torch.On, stdout string) bench.Reading {
	p := &Params{On: on, Duration: manifests.Duration(100 * time.Millisecond)}
	return p.Read(p.Plan(rig.Guest(rig.H100(), 1), 1).Steps[0], []bench.Output{{Stdout: stdout}})
}

func TestTheWorkOfLlama3(t *testing.T) {
	// The model has 8,030,261,248 weights, of which 525,336,576 are its embedding and 266,240 its norms.
	work := (&Params{On: torch.OnGPUs()}).Work()
	if got := work.WeightBytes(); got != 2*(8030261248-525336576-266240) {
		t.Errorf("a token reads %.0f bytes", got)
	}
	if got := work.PrefillOperations() / 1e12; math.Abs(got-7.2166) > 0.001 {
		t.Errorf("a prompt takes %g TFLOP", got)
	}
}

func TestRatesAreThoseThatThePythonPrinted(t *testing.T) {
	for name, on := range map[string]torch.On{"h200": torch.OnGPUs(), "cpu": {Device: "cpu", Ranks: 2}} {
		stdout := rig.Sample(t, name)
		r, printed := read(on, stdout), regexp.MustCompile(`"tokens_per_second":([\d.]+)`).FindAllStringSubmatch(stdout, -1)
		if len(r.Problems) > 0 || len(r.Measurements) != 6*len(printed) {
			t.Fatalf("%s: got %+v", name, r)
		}
		for i, rate := range printed {
			if m := r.Measurements[6*i+1]; m.Metric != "tokens" || math.Abs(m.Value/bench.NumberOrZero(rate[1])-1) > 0.001 {
				t.Errorf("%s: got %+v, want %s tokens/s", name, m, rate[1])
			}
		}
	}
}

func TestWhatDoesNotPass(t *testing.T) {
	for _, c := range []struct {
		pattern, with string
		status        record.Status
		words         string
	}{
		{`"difference":[\d.]+`, `"difference":1.4`, record.Fail, "140% away"},
		{`"difference":[\d.]+`, `"difference":null`, record.Fail, "not finite"},
		{`"unlike_rounds":0`, `"unlike_rounds":1`, record.Fail, "other answers in 1 of"},
		{`,"unlike_rounds":0`, ``, record.Incomplete, "not of the work"},
		{`"prompt":512`, `"prompt":16`, record.Incomplete, "not of the work"},
		{`"model":"llama3-8b"`, `"model":"tiny"`, record.Incomplete, "not of the work"},
		{`"layers":32`, `"layers":2`, record.Incomplete, "a result too many"},
		{`"rounds":`, `"rounds":1`, record.Incomplete, "do not add up"},
		{`"decode_seconds":[\d.]+`, `"decode_seconds":0`, record.Incomplete, "do not add up"},
		{`.*"batch":32.*\n`, ``, record.Incomplete, "lacks a result"},
		{`.*"batch":32.*\n`, `$0$0`, record.Incomplete, "a result too many"},
		{`(?s)"result".*`, `"error","code":"does_not_fit","message":"it does not fit"}` + "\n" + `{"event":"end"}`, record.Incomplete, "does not fit"},
	} {
		r := read(torch.OnGPUs(), regexp.MustCompile(c.pattern).ReplaceAllString(rig.Sample(t, "h200"), c.with))
		if r.Status() != c.status || !strings.Contains(r.Problems[0].Message, c.words) || r.Problems[0].Labels[bench.LabelGPU] == "" {
			t.Errorf("with %s for %s: got %+v", c.with, c.pattern, r.Problems)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(rig.Sample(f, "h200"))
	f.Fuzz(func(t *testing.T, stdout string) {
		if r := read(torch.OnGPUs(), stdout); r.Status() == record.Pass && len(r.Measurements) != 12 {
			t.Errorf("passed with %+v", r.Measurements)
		}
	})
}
