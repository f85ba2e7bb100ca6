//go:build linux && cgo

package sim

import (
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/report"
)

func TestBlamedGPUHasItsSMAndWhatAReturnNeeds(t *testing.T) {
	key, err := keys.Generate("ed25519")
	must(t, err)
	for _, program := range []string{"sm", "gemm", "linpack", "soak"} {
		test := map[string]string{"sm": "tensor"}[program]
		m := Run(t, Config{Suite: "name: one\nbenchmarks: [{use: " + program + "}]", Fault: Fault{
			Wrong: wrongIn(program, test, gpu3),
			Host: onGPU(gpu3, func(gpu *record.GPU) {
				gpu.PDI, gpu.Repairs = "0x0a1b2c3d4e5f6071", &record.Repairs{}
			}),
		}})
		a := Assess(t, m.Seal(t, key), audit.Options{})
		parts := a.Results.Parts
		if a.Verdict != record.VerdictFail || len(parts) != 1 || parts[0].ID != gpu3 || parts[0].Fix != "Replace it." ||
			!strings.HasSuffix(parts[0].Message, "wrong results on SM 17 (tensor cores). "+
				"For a return: PDI 0x0a1b2c3d4e5f6071, no channel or TPC repair pending.") {
			t.Errorf("%s: %s, with %+v", program, a.Verdict, parts)
		}
		if program == "sm" && (a.Coverage.NotJudged.Has("sm") || len(a.Results.Measurements) != 7) {
			t.Errorf("the other GPUs have %+v, and the coverage is %+v", a.Results.Measurements, a.Coverage)
		}
		var page strings.Builder
		must(t, report.New(a).Render(&page, report.HTML, report.Chinese))
		for _, want := range []string{"SM 17（张量核心）结果错误", "退换所需信息：PDI 0x0a1b2c3d4e5f6071，没有待执行的"} {
			if !strings.Contains(page.String(), want) {
				t.Errorf("%s: the Chinese report lacks %s", program, want)
			}
		}
	}
}
