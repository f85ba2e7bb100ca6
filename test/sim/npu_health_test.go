//go:build linux && cgo

package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/ascend"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/collect/cable"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// setNPUCounter is setCounter for the counters that only NPUs have.
func setNPUCounter(f *host, name string, pick int, n uint64) (part string, ofNPUs bool) {
	owner := f
	if len(f.NPUs) == 0 {
		owner = rig.Ascend()
	}
	id := owner.NPUs[pick%len(owner.NPUs)].ID
	rig.EditNPU(owner, id, func(s *ascend.Status) {
		for _, counts := range []rule.Counts{s.Memory, s.Port, s.HCCS.Links[pick%7].Counts} {
			if _, has := counts[name]; has {
				counts[name], ofNPUs = n, true
			}
		}
	})
	if owner != f {
		return "", ofNPUs
	}
	return fmt.Sprint("npu ", id), ofNPUs
}

func onNPUStatus(edit func(*ascend.Status), ids ...int) func(*host) {
	return func(f *host) {
		for _, id := range ids {
			rig.EditNPU(f, id, edit)
		}
	}
}

func cutHCCS(link int) func(*ascend.Status) {
	return func(s *ascend.Status) { s.HCCS.OK, s.HCCS.Links[link].Lanes = false, 0 }
}

func npuAt(celsius int) func(record.Step, string, *record.Sample) {
	return func(_ record.Step, npu string, s *record.Sample) {
		if npu == "5" {
			s.TemperatureC = &celsius
		}
	}
}

func npuHealthFaults() []planted {
	five, others := broken("npu", "5"), []int{0, 1, 2, 3, 4, 6, 7}
	on5 := func(edit func(*ascend.Status)) func(*host) { return onNPUStatus(edit, 5) }
	return []planted{
		{"healthy", pass, nil, nil, Fault{}},
		{"HCCS link down", fail, words("hardware npu 2", "hardware npu 5"), words("6 of its 7 HCCS links"), Fault{
			After: onNPUStatus(cutHCCS(3), 2, 5),
		}},
		{"HCCS link narrow", fail, five, words("2 of 4 lanes"), Fault{
			Host: on5(func(s *ascend.Status) { s.HCCS.Links[1].Lanes = 2 }),
		}},
		{"HCCS errors", fail, five, words("HCCS link 4", "9000"), Fault{
			After: on5(func(s *ascend.Status) { s.HCCS.Links[4].Counts["hccs_errors"] = 9000 }),
		}},
		{"cut off from all", fail, five, words("0 of its 7"), Fault{Host: func(f *host) {
			onNPUStatus(cutHCCS(0), others...)(f)
			for link := range 7 {
				on5(cutHCCS(link))(f)
			}
		}}},
		{"flapping port", fail, five, words("came up rose by 2", "cable"), Fault{
			After: on5(func(s *ascend.Status) { s.Port["link_up_count"] = 3 }),
		}},
		{"bad packets", fail, five, words("mac_rx_bad_pkt_num"), Fault{
			After: on5(func(s *ascend.Status) { s.Port["mac_rx_bad_pkt_num"] = 48_000 }),
		}},
		{"uncorrectable error", fail, five, words("NPU 5 (serial EA25C005417", "slot 5, 0000:2b:00.0)", "uncorrectable"), Fault{
			After: on5(func(s *ascend.Status) { s.Memory["double_bit"], s.Memory["double_bit_aggregate"] = 1, 1 }),
		}},
		{"isolated pages", fail, five, words("pages isolated", "history"), Fault{
			Host: on5(func(s *ascend.Status) { s.Memory["double_bit_isolated_pages"] = 3 }),
		}},
		{"page not yet isolated", fail, five, words("wait to be isolated"), Fault{
			Host: on5(func(s *ascend.Status) { s.Memory["next_isolated_pages"] = 1 }),
		}},
		{"fault code", fail, five, words("80E18402", "64 rows"), Fault{
			After: on5(func(s *ascend.Status) { s.Faults = []string{"80E18402"} }),
		}},
		{"bad memory and a flapping port", fail, five, words("64 rows", "Replace the NPU"), Fault{
			After: on5(func(s *ascend.Status) { s.Faults, s.Port["link_up_count"] = []string{"80E18402"}, 3 }),
		}},
		{"narrow PCIe link", fail, five, words("x8"), Fault{Host: func(f *host) {
			f.NPUs[5].PCI.Link.Width = new(8)
			rig.OnBus(f)
		}}},
		{"dim optic", fail, five, words("received power on lane 3", "Clean"), Fault{
			Host: on5(func(s *ascend.Status) { s.Module.RxDBm.Lanes[2] = -13 }),
		}},
		{"heat", fail, five, words("103 °C", "airflow"), Fault{Sensors: npuAt(103)}},
		{"missing", fail, words("hardware npu 5", "order host"), words("7 of its 8"), Fault{Host: func(f *host) {
			onNPUStatus(cutHCCS(0), others...)(f)
			f.NPUs = slices.Delete(f.NPUs, 5, 6)
			rig.OnBus(f)
		}}},
		{"32 GB in a 64 GB order", fail, five, words("32768"), Fault{
			Host: func(f *host) { f.NPUs[5].MemoryBytes = new(uint64(32 << 30)) },
		}},
		{"lower bin", fail, five, words("1500"), Fault{Host: func(f *host) { f.NPUs[5].MaxClockMHz = new(1500) }}},

		{"minor fault code", pass, nil, nil, Fault{Host: on5(func(s *ascend.Status) { s.Faults = []string{"80E18401"} })}},
		{"copper cable", pass, nil, nil, Fault{Host: on5(func(s *ascend.Status) { s.Module = &cable.Module{} })}},
		{"errors from before the run", pass, nil, nil, Fault{Host: on5(func(s *ascend.Status) {
			s.Port["mac_rx_bad_pkt_num"], s.Port["link_up_count"], s.HCCS.Links[0].Counts["hccs_retries"] = 5000, 4, 800
		})}},
		{"no fault codes", incomplete, nil, nil, Fault{After: on5(func(s *ascend.Status) { s.Faults = nil })}},
		{"no ECC counters", incomplete, nil, nil, Fault{Host: on5(func(s *ascend.Status) { s.Memory = nil })}},
		{"no HCCS links", incomplete, nil, nil, Fault{Host: on5(func(s *ascend.Status) { s.HCCS = nil })}},
		{"no port counters", incomplete, nil, nil, Fault{Host: on5(func(s *ascend.Status) { s.Port = nil })}},
		{"no optics", incomplete, nil, nil, Fault{Host: on5(func(s *ascend.Status) { s.Module = nil })}},
	}
}

func TestEachFaultOfHealthBlamesItsNPU(t *testing.T) {
	for i, fault := range npuHealthFaults() {
		t.Run(fault.name, func(t *testing.T) {
			t.Parallel()
			config := Config{Suite: "ascend-910b", Host: rig.Ascend(), Seed: uint64(i), Fault: fault.Fault}
			ev, results := Run(t, config).Grade(t)
			wantNoBreach(t, ev, results)
			results.Parts = slices.DeleteFunc(results.Parts, func(p record.Diagnosis) bool { return p.Status != record.Fail })
			check(t, fault, results)
		})
	}
}

func TestOnlyAnUncorrectableErrorStandsUntilTheNPUIsReplaced(t *testing.T) {
	for code, stands := range map[string]bool{"80E01801": true, "8C03A000": false, "": true} {
		sick := rig.Ascend()
		sick.NPUs[5].Health = "Alarm"
		rig.EditNPU(sick, 5, func(s *ascend.Status) { s.Faults = append(s.Faults, strings.Fields(code)...) })
		results := gradeHost(t, "smoke", sick)
		wantVerdict(t, results, fail)
		lasting := func(f record.Finding) bool { return f.Reason == record.ReasonUncorrectable }
		if got := slices.ContainsFunc(results.Findings, lasting); got != stands {
			t.Errorf("an alarm with the code %q stands: %t", code, got)
		}
	}
}

func TestEachDieOfAnA3IsJudgedByItself(t *testing.T) {
	h := rig.AscendA3()
	wantBlamed := func(want ...string) {
		if got := failedParts(gradeHost(t, "smoke", h)); !slices.Equal(got, want) {
			t.Errorf("blamed %q, want %q", got, want)
		}
	}
	wantBlamed()
	rig.EditNPU(h, 11, func(s *ascend.Status) { s.Memory["double_bit"] = 1 })
	wantBlamed("npu 11")
}

func TestTheReportShowsNPUs(t *testing.T) {
	key, err := keys.Generate(keys.Ed25519)
	must(t, err)
	fault := Fault{After: onNPUStatus(func(s *ascend.Status) { s.Faults = []string{"80E18402"} }, 5)}
	sealed := Run(t, Config{Suite: "ascend-910b", Host: rig.Ascend(), Fault: fault}).Seal(t, key)
	r := report.New(Assess(t, sealed, audit.Options{}))
	for lang, all := range map[string][]string{
		report.English: {"HCCS links up", "EO25N00315", "Clock, MHz", "slot 5", "64 rows of memory"},
		report.Chinese: {"连通的 HCCS 链路", "时钟频率", "槽位 5", "已隔离 64 行"},
	} {
		var out strings.Builder
		must(t, r.Render(&out, report.HTML, lang))
		for _, want := range all {
			if !strings.Contains(out.String(), want) {
				t.Errorf("the report lacks %q", want)
			}
		}
	}
}

func TestAnNPUWithNoSamplesIsNotShownCool(t *testing.T) {
	fault := Fault{Sensors: func(_ record.Step, npu string, s *record.Sample) {
		if npu == "5" {
			s.TemperatureC = nil
		}
	}}
	_, results := Run(t, Config{Suite: "ascend-910b", Host: rig.Ascend(), Fault: fault}).Grade(t)
	wantVerdict(t, results, incomplete)
}

func TestSmallNPUsFailAnOrderOfLargeOnesEvenIfAllAreAlike(t *testing.T) {
	h := rig.Ascend()
	for i := range h.NPUs {
		h.NPUs[i].MemoryBytes = new(uint64(32 << 30))
	}
	results := gradeHost(t, own("{use: host-memory}")+"\nexpect: {npu: {memory: 64 GiB}}\n", h)
	wantVerdict(t, results, fail)
	if !hasFinding(results, record.Fail, "order") {
		t.Errorf("the order is not failed: %v", results.Findings)
	}
}
