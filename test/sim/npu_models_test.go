//go:build linux && cgo

package sim

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/ascend"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// ascend310P has eight cards with no port and no HCCS, whose cores npu-smi does not count.
func ascend310P() *host {
	f := ofBin(rig.Ascend(), "310P3", 8, 1060, 44)
	for i := range f.NPUs {
		npu := &f.NPUs[i]
		npu.PCI.Device, npu.Cores, npu.LinkUp, npu.LinkGbps, npu.IP, npu.NetHealth = "d500", nil, nil, nil, "", ""
		rig.EditNPU(f, npu.ID, func(s *ascend.Status) { s.HCCS, s.Port, s.Module = nil, nil, nil })
	}
	rig.OnBus(f)
	return f
}

func TestAnOrderMayNameTheFamilyOrTheBin(t *testing.T) {
	a3 := func(cores, mhz int) *host { return ofBin(rig.AscendA3(), "Ascend910", cores, mhz, 64) }
	for _, c := range []struct {
		ordered string
		host    *host
		want    record.Verdict
		says    string
	}{
		{"Ascend 310P", ascend310P(), pass, ""},
		{"Ascend 910B", ascend310P(), fail, "found Ascend 310P"},
		{"Ascend 910B3", rig.Ascend(), pass, ""},
		{"Ascend 910B2", rig.Ascend(), fail, "found Ascend 910B3"},
		{"Ascend A3", a3(24, 1800), pass, ""},
		{"Ascend A3 9382", a3(24, 1800), pass, ""},
		{"Ascend A3 9392", a3(20, 1500), fail, "found Ascend A3 9362"},
		{"Ascend A3 9392", a3(24, 1900), incomplete, ""},
		{"Ascend 910B", a3(24, 1900), fail, ""},
	} {
		t.Run(c.ordered, func(t *testing.T) {
			t.Parallel()
			suite := own("{use: ascend-dmi, with: {tests: [compute], types: [fp16]}, limits: [{metric: rate, min: 1 TFLOPS}]}") +
				fmt.Sprintf("\nexpect: {npu: {model: %s}}\n", c.ordered)
			_, results := Run(t, Config{Suite: suite, Host: c.host, SampleSeconds: 8}).Grade(t)
			if wantVerdict(t, results, c.want); !strings.Contains(fmt.Sprint(results.Findings), c.says) {
				t.Errorf("it does not say %q: %v", c.says, results.Findings)
			}
		})
	}
}

func TestAnOpticWithNoThresholdsIsNamed(t *testing.T) {
	h := rig.Ascend()
	if hasFinding(gradeHost(t, "smoke", h), record.Note, "cable-unread") {
		t.Error("optics with thresholds are named")
	}
	rig.EditNPU(h, 5, func(s *ascend.Status) { s.Module.RxDBm.Alarm[0] = s.Module.RxDBm.Alarm[1] })
	_, results := Run(t, Config{Suite: own("{use: host-memory}"), Host: h}).Grade(t)
	if wantVerdict(t, results, pass); !strings.Contains(fmt.Sprint(results.Findings), "was not judged: 5.") {
		t.Errorf("the findings are %v", results.Findings)
	}
}

func TestAnA3WithNoTestOfComputeSaysSo(t *testing.T) {
	a := Assess(t, Run(t, Config{Suite: own("{use: hccl-tests}"), Host: rig.AscendA3()}).Seal(t, newKey(t)), audit.Options{})
	var out strings.Builder
	must(t, report.New(a).Render(&out, report.Text, report.English))
	if report.Caveat(a) == "" || !strings.Contains(out.String(), "16 × Ascend910") {
		t.Errorf("the report is\n%s", &out)
	}
}
