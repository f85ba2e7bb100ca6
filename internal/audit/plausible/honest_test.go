package plausible_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit/plausible"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func table(t testing.TB) manifests.Hardware {
	t.Helper()
	hardware, err := manifests.BuiltInHardware()
	must(t, err)
	return hardware
}

func examine(t testing.TB, members record.Members) (plausible.Report, plausible.Marks) {
	t.Helper()
	ev, err := evidence.ReadNode(members)
	must(t, err)
	results, err := grade.Node(ev)
	must(t, err)
	return plausible.Check(ev, results, table(t))
}

func wantClean(t testing.TB, report plausible.Report) {
	t.Helper()
	for _, breach := range report.Breaches {
		t.Errorf("%s: %s", breach.Code, breach)
	}
}

// want looks for a breach or note with a code and all the words.
func want(t testing.TB, found []plausible.Breach, code string, words ...string) {
	t.Helper()
	if !slices.ContainsFunc(found, func(b plausible.Breach) bool {
		return b.Code == code && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(b.String(), word) })
	}) {
		t.Errorf("no %s with %q among %q", code, words, found)
	}
}

func TestHonestRunsOfEverySuite(t *testing.T) {
	hosts := map[string]*record.Fingerprint{"ascend-910b": rig.Ascend()}
	for _, suite := range manifests.BuiltInNames() {
		t.Run(suite, func(t *testing.T) {
			s := sim.New(t, sim.Config{Suite: suite, Host: cmp.Or(hosts[suite], rig.HGX()), SampleSeconds: map[string]float64{"burn-in": 9, "cluster-burn-in": 3}[suite]})
			var delivery []plausible.Marks
			for n := 1; n <= 3; n++ {
				report, marks := examine(t, s.Run(t, uint64(n), n))
				wantClean(t, report)
				delivery = append(delivery, marks)
			}
			if report := plausible.Across(delivery); len(report.Breaches)+len(report.Notes) > 0 {
				t.Errorf("three servers give %+v", report)
			}
		})
	}
}

// APPLIANCE_HONEST_BUNDLES is a pattern for further bundles, such as those that hold real serials.
func TestRealBundles(t *testing.T) {
	paths, err := filepath.Glob(os.Getenv("APPLIANCE_HONEST_BUNDLES"))
	must(t, err)
	var all []plausible.Marks
	for _, path := range append(paths, "../../../test/e2e/testdata/h200.tgz") {
		file, err := os.Open(path)
		must(t, err)
		bundle, err := bundles.Open(file)
		must(t, err)
		report, marks := examine(t, bundle)
		must(t, cmp.Or(bundle.Close(), file.Close()))
		wantClean(t, report)
		t.Log(path, report.Notes)
		if len(marks.Logs) == 0 || len(marks.Parts) == 0 {
			t.Errorf("%s leaves no marks", path)
		}
		all = append(all, marks)
	}
	wantClean(t, plausible.Across(all))
}

func scaled(factor float64, program, test string) sim.Fault {
	return sim.Fault{Scale: func(w sim.Work) float64 {
		if w.Program == program && strings.Contains(w.Test, test) {
			return factor
		}
		return 1
	}}
}

func oneGPU() *record.Fingerprint {
	return rig.Guest(rig.H100(), 1)
}

func suiteOf(entries string) string { return fmt.Sprintf("{name: short, benchmarks: [%s]}", entries) }

func TestOddButHonest(t *testing.T) {
	as := func(device string, mhz int) func(*record.Fingerprint) {
		return func(f *record.Fingerprint) { f.GPUs[0].PCI.Device, f.GPUs[0].MaxSMClockMHz = device, &mhz }
	}
	unknown := scaled(3, "memory", "")
	unknown.Host = as("ffff", 1980)
	// 2.9 GHz on a card that is rated at 2.52.
	boosted := sim.Fault{Host: as("2684", 2520), Output: func(_ record.Step, _ record.Process, out *sim.Output) {
		out.Stdout = `{"event":"result","type":"bf16","m":1000,"n":1000,"k":1000,"products":188000,"seconds":2,"clock_mhz":2900}` + "\n"
	}}
	for name, c := range map[string]struct {
		entry string
		host  *record.Fingerprint
		fault sim.Fault
		note  string
	}{
		"sums in the switch": {"{use: nccl-tests}", rig.HGX(), scaled(1.5, "all_reduce_perf", ""), ""},
		"one rank":           {"{use: nccl-tests}", oneGPU(), scaled(1000, "all_reduce_perf", ""), ""},
		"GeForce boost":      {"{use: gemm}", oneGPU(), boosted, ""},
		"unknown GPU":        {"{use: memory}", oneGPU(), unknown, "no row"},
		"loopback": {"{use: perftest}", rig.HGX(), sim.Fault{Scale: func(w sim.Work) float64 {
			return map[bool]float64{true: 1.15, false: 1}[w.Uses&sim.Cable == 0]
		}}, ""},
		"Soft-RoCE": {"{use: perftest}", rig.HGX(), scaled(3, "ib_write_bw", ""), "no physical link"},
		"no utilisation": {"{use: linpack}", oneGPU(), sim.Fault{Sensors: func(_ record.Step, _ string, s *record.Sample) {
			s.UtilisationPct, s.PowerWatts = nil, nil
		}}, "covers too little"},
		"utilisation stuck at zero": {"{use: linpack}", oneGPU(), sim.Fault{Sensors: func(_ record.Step, _ string, s *record.Sample) { s.UtilisationPct = new(0) }}, ""},
		"the same failure everywhere": {"{use: memory}", rig.HGX(), sim.Fault{Output: func(_ record.Step, _ record.Process, out *sim.Output) {
			*out = sim.Output{Stdout: `{"event":"error","message":"no device"}` + "\n", Code: 2}
		}}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			m := sim.Run(t, sim.Config{Suite: suiteOf(c.entry), Host: c.host, Fault: c.fault})
			if name == "Soft-RoCE" {
				editHosts(t, m, func(f *record.Fingerprint) {
					for i := range f.RDMA {
						f.RDMA[i].PCI = nil
					}
				})
			}
			report, _ := examine(t, m)
			wantClean(t, report)
			if c.note != "" {
				want(t, report.Notes, plausible.NotChecked, c.note)
			}
		})
	}
}

func TestAClockThatJumpsIsOnlyNoted(t *testing.T) {
	m := sim.Run(t, sim.Config{Suite: suiteOf("{use: memory}, {use: linpack}"), Host: oneGPU()})
	for _, jump := range []time.Duration{-time.Hour, 9000 * time.Hour} {
		m := maps.Clone(m)
		editJSON(t, m, "steps/linpack/1/step.json", func(a *record.Attempt) { a.Started = a.Started.Add(jump) })
		editJSON(t, m, record.FingerprintMember(2), func(f *record.Fingerprint) { f.Taken = f.Taken.Add(jump) })
		report, _ := examine(t, m)
		wantClean(t, report)
		want(t, report.Notes, plausible.NotChecked, "steadily")
	}
}

func FuzzLogs(f *testing.F) {
	m := sim.Run(f, sim.Config{Suite: suiteOf("{use: gemm}, {use: memory}, {use: nccl-tests}, {use: nvbandwidth}, {use: perftest}"), SampleSeconds: 5})
	ev, results := m.Grade(f)
	hardware := table(f)
	logs := slices.DeleteFunc(m.Names(), func(name string) bool { return !strings.HasSuffix(name, ".stdout") })
	slices.Sort(logs)
	for i := 0; i < len(logs); i += 16 {
		f.Add(uint(i), m[logs[i]])
	}
	f.Fuzz(func(t *testing.T, which uint, data []byte) {
		name := logs[which%uint(len(logs))]
		defer func(old []byte) { m[name] = old }(m[name])
		m[name] = data
		report, _ := plausible.Check(ev, results, hardware)
		for _, breach := range report.Breaches {
			if breach.Code == "" || breach.Step == "" || breach.Device == "" {
				t.Errorf("%+v does not say where", breach)
			}
		}
	})
}

func BenchmarkCheck(b *testing.B) {
	ev, results := sim.Run(b, sim.Config{Suite: "hgx-h100"}).Grade(b)
	hardware := table(b)
	for b.Loop() {
		plausible.Check(ev, results, hardware)
	}
}
