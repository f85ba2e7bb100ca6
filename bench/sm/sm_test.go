package sm

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
)

func table(t testing.TB) manifests.Hardware {
	t.Helper()
	hardware, err := manifests.BuiltInHardware()
	if err != nil {
		t.Fatal(err)
	}
	return hardware
}

func oneGPU() *record.Fingerprint { return rig.Guest(rig.H100(), 1) }

func read(host *record.Fingerprint, hardware manifests.Hardware, stdout string) bench.Reading {
	p := Definition().New().(*Params)
	step := p.Plan(host, 1).Steps[0]
	r := p.Read(step, []bench.Output{{Stdout: stdout}})
	p.Derive(step, bench.Setting{Host: host, Hardware: hardware}, &r)
	return r
}

func says(r bench.Reading, words string) bool {
	return slices.ContainsFunc(r.Problems, func(p bench.Problem) bool { return strings.Contains(p.Message, words) })
}

func TestHealthyGPU(t *testing.T) {
	r := read(oneGPU(), table(t), rig.Sample(t, "healthy"))
	if len(r.Problems) != 0 || len(r.Measurements) != 1 || r.Measurements[0].Value != 132 {
		t.Errorf("got %+v", r)
	}
}

func TestWhatDoesNotPass(t *testing.T) {
	healthy, hardware := rig.Sample(t, "healthy"), table(t)
	edit := func(pattern, with string) string { return regexp.MustCompile(pattern).ReplaceAllString(healthy, with) }
	wrong := func(sms ...int) (lines string) {
		for _, sm := range sms {
			for _, unit := range []string{"fp32", "shared"} {
				lines += fmt.Sprintf(`{"event":"wrong_sm","unit":%q,"sm":%d,"wrong_rounds":1}`+"\n", unit, sm)
			}
		}
		return lines
	}
	const fail, incomplete = record.Fail, record.Incomplete
	for name, c := range map[string]struct {
		stdout string
		status record.Status
		says   string
	}{
		"planted bit flips": {rig.Sample(t, "flipped"), fail, "wrong results on SM 17 (tensor cores), SM 18 (FP32), " +
			"SM 19 (FP64), SM 20 (integer units), SM 21 (shared memory)"},
		"a crash after a wrong SM": {wrong(0), fail, "on SM 0 (FP32, shared memory)"},
		"many wrong SMs":           {wrong(9, 8, 7, 6, 5, 4, 3) + healthy, fail, "on 7 SMs, among them SM 3 "},
		"no majority":              {edit(`"split_rounds":0`, `"split_rounds":1`), fail, "half of its SMs"},
		"a planted idle SM":        {rig.Sample(t, "absent"), incomplete, "tensor cores reached 131 of its 132 SMs"},
		"an SM counted twice":      {edit(`,5,`, `,4,`), incomplete, "reached 131 of"},
		"a unit left out":          {edit(`.*"fp64".*\n`, ""), incomplete, "FP64 reached 0 of"},
		"no rounds":                {edit(`"rounds":\d+`, `"rounds":0`), incomplete, "reached 0 of"},
		"no word of a majority":    {edit(`"split_rounds":0,`, ""), incomplete, "reached 0 of"},
		"part of the GPU": {
			strings.Replace(edit(`,131]`, "]"), `"sms":132`, `"sms":131`, 1), incomplete, "only 131 SMs were compared",
		},
		"too short":   {edit(`"seconds":[\d.]+`, `"seconds":1.9`), incomplete, "short of the 2 s"},
		"another GPU": {edit(`"uuid":"GPU-`, `"uuid":"MIG-`), incomplete, "not the one"},
		"cut off":     {edit(`{"event":"end"}`, ""), incomplete, "end marker"},
		"empty":       {"", incomplete, "no result"},
	} {
		if r := read(oneGPU(), hardware, c.stdout); r.Status() != c.status || !says(r, c.says) || len(r.Measurements) != 0 {
			t.Errorf("%s: got %+v", name, r)
		}
	}
}

// A wrong result stands against its part until that is replaced, whatever a later run shows.
func TestWrongSMIsAWrongResult(t *testing.T) {
	r := read(oneGPU(), table(t), rig.Sample(t, "flipped"))
	if len(r.Problems) != 1 || !r.Problems[0].Finding("output", record.Origin{}).IsWrongResult() {
		t.Errorf("got %+v", r.Problems)
	}
}

func TestMIGInstanceIsNotTheGPU(t *testing.T) {
	host := oneGPU()
	host.GPUs[0].MIG = new(true)
	if r := read(host, manifests.Hardware{}, rig.Sample(t, "healthy")); r.Status() != record.Incomplete || !says(r, "MIG") {
		t.Errorf("got %+v", r)
	}
}

func TestLocate(t *testing.T) {
	for name, want := range map[string]string{
		"gemm-flipped": "SM 17 (tensor cores)", "soak-flipped": "SM 17 (tensor cores)",
		"linpack-flipped": "SM 17 (tensor cores)", "healthy": "its 132 SMs agreed",
		// Neither a comparison that missed an SM nor an older program says anything of the SMs.
		"absent": "", "../../gemm/testdata/h200-all": "",
	} {
		var r bench.Reading
		bench.LocateWrongSM(&r, rig.Sample(t, name))
		if len(r.Problems) != min(len(want), 1) || want != "" && !says(r, want) {
			t.Errorf("%s: got %+v", name, r.Problems)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(rig.Sample(f, "healthy"))
	f.Add(rig.Sample(f, "flipped"))
	host, hardware := oneGPU(), table(f)
	f.Fuzz(func(t *testing.T, stdout string) {
		bench.LocateWrongSM(new(bench.Reading), stdout)
		if r := read(host, hardware, stdout); r.Status() == record.Pass &&
			(len(r.Measurements) != 1 || r.Measurements[0].Value < 132) {
			t.Errorf("a pass with %+v", r.Measurements)
		}
	})
}
