package layers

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

func TestRatesAreThoseThatThePythonPrinted(t *testing.T) {
	for name, on := range map[string]torch.On{"h200": torch.OnGPUs(), "cpu": {Device: "cpu", Ranks: 2}} {
		stdout := rig.Sample(t, name)
		r, printed := read(on, stdout), regexp.MustCompile(`"tflops":([^,]+)`).FindAllStringSubmatch(stdout, -1)
		if len(r.Problems) > 0 || len(r.Measurements) != len(printed) {
			t.Fatalf("%s: got %+v", name, r)
		}
		for i, m := range r.Measurements {
			if math.Abs(m.Value/bench.NumberOrZero(printed[i][1])-1) > 0.01 {
				t.Errorf("%s: got %+v, want %s", name, m, printed[i][1])
			}
		}
	}
}

func TestWhatDoesNotPass(t *testing.T) {
	for _, c := range []struct {
		pattern, with, words string
		status               record.Status
	}{
		{`"difference":[\d.]+`, `"difference":0.06`, "6% away", record.Fail},
		{`"difference":[\d.]+`, `"difference":null`, "not finite", record.Fail},
		{`"library":"cudnn"`, `"library":"cpu"`, "not of the work", record.Incomplete},
		{`x8192x`, `x64x`, "not of the work", record.Incomplete},
		{`"seconds":[\d.]+`, `"seconds":0`, "not of the work", record.Incomplete},
		{`.*"attention".*\n`, ``, "lacks a result", record.Incomplete},
	} {
		r := read(torch.OnGPUs(), regexp.MustCompile(c.pattern).ReplaceAllString(rig.Sample(t, "h200"), c.with))
		if r.Status() != c.status || !strings.Contains(r.Problems[0].Message, c.words) {
			t.Errorf("with %s for %s: got %+v", c.with, c.pattern, r.Problems)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(rig.Sample(f, "h200"))
	f.Fuzz(func(t *testing.T, stdout string) {
		if r := read(torch.OnGPUs(), stdout); r.Status() == record.Pass && len(r.Measurements) != 4 {
			t.Errorf("passed with %+v", r.Measurements)
		}
	})
}
