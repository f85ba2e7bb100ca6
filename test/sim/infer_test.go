//go:build linux && cgo

package sim

import (
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
)

func TestServingAndLayerFaults(t *testing.T) {
	slow := func(test string, factor float64) Fault {
		return Fault{Scale: when(factor, func(w Work) bool { return w.Test == test && slices.Contains(w.GPUs, gpu3) })}
	}
	for name, c := range map[string]struct {
		fault Fault
		says  string
	}{
		"a wrong answer":        {Fault{Wrong: wrongIn("python3", "prefill", gpu3)}, "away from its reference"},
		"an answer that varies": {Fault{Wrong: wrongIn("python3", "decode", gpu3)}, "other answers"},
		"a wrong convolution":   {Fault{Wrong: wrongIn("python3", "convolution", gpu3)}, "away from its reference"},
		"decoding lags":         {slow("decode", 0.8), "median"},
		"prefill lags":          {slow("prefill", 0.8), "median"},
		"convolution lags":      {slow("convolution", 0.7), "median"},
	} {
		t.Run(name, func(t *testing.T) {
			_, results := Run(t, Config{Suite: "workloads", Fault: c.fault, SampleSeconds: 5}).Grade(t)
			says := slices.ContainsFunc(results.Findings, func(f record.Finding) bool {
				return f.Status == record.Fail && strings.Contains(f.Message, c.says)
			})
			if !says || namedBy(results.Findings, record.Fail) != "("+gpu3+")" || len(results.Parts) != 1 {
				t.Errorf("it blames %+v", results.Parts)
				logFindings(t, results)
			}
		})
	}
}

// With no gemm or memory in the run, the hardware table gives the floors and the ceilings.
func TestServingAndLayersAreBoundedBothWays(t *testing.T) {
	for test, entry := range map[string]string{"decode": "infer", "prefill": "infer", "convolution": "layers", "attention": "layers"} {
		run := func(factor float64) *audit.Assessment {
			fault := Fault{Scale: when(factor, func(w Work) bool { return w.Test == test })}
			return Assess(t, Run(t, Config{Suite: own("{use: " + entry + "}"), Fault: fault}).Seal(t, newKey(t)), audit.Options{})
		}
		if slow, healthy, fast := run(0.2), run(1), run(2.5); slow.Verdict != record.VerdictFail ||
			healthy.Verdict != record.VerdictPass || fast.Breach() == nil {
			t.Errorf("%s: slow is %s, healthy is %s, and too fast has the breach %v", test, slow.Verdict, healthy.Verdict, fast.Breach())
		}
	}
}
