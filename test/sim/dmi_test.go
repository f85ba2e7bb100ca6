//go:build linux && cgo

package sim

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/audit/plausible"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// ofBin makes all NPUs of a server of one bin.
func ofBin(f *host, name string, cores, mhz int, gib uint64) *host {
	for i := range f.NPUs {
		npu := &f.NPUs[i]
		npu.Name, npu.Cores, npu.MaxClockMHz, npu.MemoryBytes = name, &cores, &mhz, new(gib<<30)
	}
	return f
}

func dmiPrints(pattern, with string) Fault {
	form := regexp.MustCompile(pattern)
	return Fault{Output: func(step record.Step, _ record.Process, out *Output) {
		if step.Benchmark == "ascend-dmi" {
			out.Stdout = form.ReplaceAllString(out.Stdout, with)
		}
	}}
}

func allSlow(uses Resource, factor float64) Fault {
	return Fault{Scale: when(factor, func(w Work) bool { return w.Uses&uses != 0 && len(w.NPUs) > 0 })}
}

func TestHealthyAscendServersPass(t *testing.T) {
	bare := rig.Ascend()
	bare.RDMA = nil
	for name, c := range map[string]Config{
		"910B3":           {Suite: "ascend-910b", Host: rig.Ascend()},
		"no host adapter": {Suite: "ascend-910b", Host: bare},
		"910B1":           {Suite: "ascend-910b", Host: ofBin(rig.Ascend(), "910B1", 25, 1850, 64)},
		"910B4":           {Suite: "auto", Host: ofBin(rig.Ascend(), "910B4", 20, 1650, 32)},
		"unknown bin":     {Suite: "auto", Host: ofBin(rig.Ascend(), "910B9", 20, 1400, 64)},
		"A3":              {Suite: "auto", Host: rig.AscendA3()},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.SampleSeconds = 8
			a := Assess(t, Run(t, c).Seal(t, newKey(t)), audit.Options{})
			if a.Verdict != record.VerdictPass || len(a.Results.Parts) > 0 || report.Caveat(a) != "" {
				t.Errorf("it is %s (%s), with the parts %v", a.Verdict, report.Caveat(a), a.Results.Parts)
				logFindings(t, a.Results)
			}
		})
	}
}

func TestEachFaultInAscendDMIBlamesItsNPU(t *testing.T) {
	npu, fail, open := broken("npu", "5"), record.VerdictFail, record.VerdictIncomplete
	link := func(w Work) bool { return w.On("2", NVLink) && w.On("5", NVLink) }
	unknown := func() *host { return ofBin(rig.Ascend(), "910B9", 20, 1400, 64) }
	for i, c := range []struct {
		suite string
		build func() *host
		planted
	}{
		{"ascend-910b", rig.Ascend, planted{"compute at 5%", fail, npu, words("compute", "Replace"), Fault{Scale: Slow("5", Compute, 0.05)}}},
		{"auto", rig.Ascend, planted{"compute at 5% with no order", fail, npu, words("compute"), Fault{Scale: Slow("5", Compute, 0.05)}}},
		{"ascend-910b", rig.Ascend, planted{"compute 12% slow", fail, npu, words("peers"), Fault{Scale: Slow("5", Compute, 0.88)}}},
		{"ascend-910b", rig.Ascend, planted{"compute 5% slow", record.VerdictPass, npu, words("watch"), Fault{Scale: Slow("5", Compute, 0.95)}}},
		{"ascend-910b", rig.Ascend, planted{"all at 5%", fail, broken("host", ""), words("compute"), allSlow(Compute, 0.05)}},
		{"auto", rig.Ascend, planted{"all at 5% with no order", fail, broken("host", ""), words("compute"), allSlow(Compute, 0.05)}},
		{"ascend-910b", rig.Ascend, planted{"slow HBM", fail, npu, words("memory bandwidth"), Fault{Scale: Slow("5", HBM, 0.85)}}},
		{"ascend-910b", rig.Ascend, planted{"slow host link", fail, npu, words("host transfers", "riser"), Fault{Scale: Slow("5", PCIe, 0.5)}}},
		{"ascend-910b", rig.Ascend, planted{"all HCCS links of one", fail, npu, words("between NPUs"), Fault{Scale: Slow("5", NVLink, 0.75)}}},
		{"ascend-910b", rig.Ascend, planted{"one HCCS link", fail, append(broken("npu", "2"), npu...), words("with 5 only"), Fault{Scale: when(0.75, link)}}},
		{"ascend-910b", rig.Ascend, planted{"HBM fails the diagnosis", fail, npu, words("hbm failed"), Fault{Wrong: func(w Work) bool { return w.On("5", HBM) }}}},
		{"auto", rig.AscendA3, planted{"one die of a module", fail, broken("npu", "4"), words("compute"), Fault{Scale: Slow("5", Compute, 0.6)}}},
		{"auto", rig.AscendA3, planted{"the links of one die", fail, npu, words("between NPUs"), Fault{Scale: Slow("5", NVLink, 0.25)}}},
		{"auto", unknown, planted{"an unknown bin is slow", open, nil, nil, allSlow(Compute, 0.05)}},
		{"ascend-910b", unknown, planted{"an unknown bin is slow in an order", open, nil, nil, allSlow(Compute, 0.05)}},
		{"auto", rig.Ascend, planted{"no output", open, nil, nil, dmiPrints(`(?s).*`, "")}},
		{"ascend-910b", rig.Ascend, planted{"an unknown layout", open, nil, nil, dmiPrints(`TFLOPS@`, "PFLOPS@")}},
		{"ascend-910b", rig.Ascend, planted{"always the first device", open, nil, nil, dmiPrints(`(?m)^    \d `, "    0 ")}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			ev, results := Run(t, Config{
				Suite: only(t, c.suite, "ascend-dmi"), Host: c.build(), Seed: uint64(i), Noise: 0.005, SampleSeconds: 8, Fault: c.Fault,
			}).Grade(t)
			wantNoBreach(t, ev, results)
			check(t, c.planted, results)
		})
	}
}

func TestAnNPUAboveItsCeilingIsABreach(t *testing.T) {
	hardware, err := manifests.BuiltInHardware()
	must(t, err)
	for uses, factor := range map[Resource]float64{Compute: 1.4, HBM: 1.4, PCIe: 4, NVLink: 12} {
		ev, results := Run(t, Config{
			Suite: only(t, "auto", "ascend-dmi"), Host: rig.Ascend(), SampleSeconds: 8, Fault: Fault{Scale: Slow("5", uses, factor)},
		}).Grade(t)
		report, _ := plausible.Check(ev, results, hardware)
		if !slices.ContainsFunc(report.Breaches, func(b plausible.Breach) bool { return b.Code == plausible.ImpossibleRate && b.Device == "NPU 5" }) {
			t.Errorf("resource %d at %g times its rate gives %v", uses, factor, report.Breaches)
		}
	}
}

func TestOrderedNPUsNeedATestOfCompute(t *testing.T) {
	suite := extending(t, "ascend-910b", "drop: [ascend-dmi]")
	_, results := Run(t, Config{Suite: string(suite.Resolved()), Host: rig.Ascend(), SampleSeconds: 8}).Grade(t)
	wantVerdict(t, results, record.VerdictIncomplete)
	if !strings.Contains(results.Findings[0].Message, "NPU compute was not tested") {
		logFindings(t, results)
		t.Error("it does not say why")
	}
}

// The floor of train on NPUs is unsure, so NPUs that are all slow are INCOMPLETE.
func TestTrainStandsInForAscendDMI(t *testing.T) {
	suite := extending(t, "ascend-910b", "drop: [ascend-dmi]\nbenchmarks: [{use: train, with: {device: npu}}]")
	for want, fault := range map[record.Verdict]Fault{record.VerdictPass: {}, record.VerdictIncomplete: allSlow(Compute, 0.05)} {
		_, results := Run(t, Config{Suite: string(suite.Resolved()), Host: rig.Ascend(), SampleSeconds: 8, Fault: fault}).Grade(t)
		wantVerdict(t, results, want)
	}
}

func TestAnOldAscendBundleIsIncompleteUnderTodaysSuite(t *testing.T) {
	const old = "name: ascend-910b\nexpect: {npu: {model: Ascend 910B, count: 8, rate: 200 Gb/s}}\nbenchmarks: [{use: host-memory}]"
	m := Run(t, Config{Suite: old, Host: rig.Ascend()})
	ev, _ := m.Grade(t)
	run := ev.Run
	run.Sessions = slices.Clone(run.Sessions)
	run.Sessions[0].Appliance.Revisions.Rules = 2
	m.Put(t, record.RunMember, run)
	sealed := m.Seal(t, newKey(t))
	for want, options := range map[record.Verdict]audit.Options{
		record.VerdictPass: {}, record.VerdictIncomplete: {Suite: extending(t, "ascend-910b", "")},
	} {
		if a := Assess(t, sealed, options); a.Verdict != want || len(a.Results.Parts) > 0 {
			t.Errorf("it is %s, want %s", a.Verdict, want)
			logFindings(t, a.Results)
		}
	}
}
