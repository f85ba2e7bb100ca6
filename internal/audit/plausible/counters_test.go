package plausible_test

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit/plausible"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

const traceSuite = `
name: trace
benchmarks:
  - {use: sm, with: {duration: 2s}}
  - {use: gemm, with: {types: [fp16, fp64, fp32], warmup: 2s, duration: 3s}}
  - {use: memory}
  - {use: soak, with: {duration: 35s, type: fp16}}
`

// realTrace is a run whose samples, readings and lengths of attempts are those that an H200 gave for traceSuite.
func realTrace(t *testing.T) sim.Members {
	host := rig.VM()
	host.GPUs = host.GPUs[:1]
	host.GPUs[0].NVLinks, host.GPUs[0].PCIeReplays = nil, new(uint64(5))
	m := sim.Run(t, sim.Config{Suite: traceSuite, Host: rig.OnBus(host)})
	load := func(name string) []byte {
		data, err := os.ReadFile("testdata/h200/" + name + ".csv")
		must(t, err)
		return bytes.ReplaceAll(data, []byte("GPU-00000000-0000-0000-0000-000000000000"), []byte(host.GPUs[0].UUID))
	}
	m[record.CountersMember(1)] = load("counters")
	for step, seconds := range map[string]float64{"sm": 2.6, "gemm": 26.5, "memory": 5.4, "soak": 36} {
		dir := record.DirOf(step, 1)
		m[dir.Telemetry()] = load(step)
		var attempt record.Attempt
		must(t, json.Unmarshal(m[dir.Record()], &attempt))
		attempt.Seconds = &seconds
		m.Put(t, dir.Record(), attempt)
	}
	return m
}

// ofReadings gives what the comparisons with the readings found. The rest of a realTrace is simulated, at other times.
func ofReadings(t *testing.T, m sim.Members) (found plausible.Report) {
	report, _ := examine(t, m)
	found.Breaches = slices.DeleteFunc(report.Breaches, func(b plausible.Breach) bool {
		return b.Code == plausible.Timeline || b.Code == plausible.WorkOutlasts || b.Code == plausible.ImpossibleClock
	})
	found.Notes = report.Notes
	return found
}

// inColumn rewrites a column of the CSV members whose names end in suffix.
func inColumn(t *testing.T, m sim.Members, suffix, column string, change func(row int, old string) string) {
	for name, data := range m {
		if !strings.HasSuffix(name, suffix) {
			continue
		}
		rows, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
		must(t, err)
		at := slices.Index(rows[0], column)
		for i, row := range rows[1:] {
			row[at] = change(i, row[at])
		}
		var out bytes.Buffer
		must(t, csv.NewWriter(&out).WriteAll(rows))
		m[name] = out.Bytes()
	}
}

func all(value string) func(int, string) string { return func(int, string) string { return value } }

func TestARealTraceIsClean(t *testing.T) {
	report := ofReadings(t, realTrace(t))
	wantClean(t, report)
	if len(report.Notes) > 0 {
		t.Errorf("notes: %q", report.Notes)
	}
}

func TestEditsOfARealTrace(t *testing.T) {
	halved := func(row int, _ string) string { return []string{"300", "310"}[row%2] }
	for _, c := range []struct {
		member, column string
		change         func(int, string) string
		code, says     string
	}{
		{"soak/1/telemetry.csv", "throttle", all("0"), plausible.ThrottleHidden, "the power cap held its clocks down for 35.1 of 36.0 s"},
		{"gemm/1/telemetry.csv", "throttle", all("0"), plausible.ThrottleHidden, "gemm"},
		{"soak/1/telemetry.csv", "power_w", halved, plausible.PowerDisagrees, "305 W over 36.0 s, and its energy counter gives 681 W"},
		{"counters.csv", "pcie_width", all("8"), plausible.LinkDisagrees, "PCIe 5 x16 or better"},
		{"counters.csv", "pcie_generation", all("3"), plausible.LinkDisagrees, "11 readings"},
		{"counters.csv", "energy_j", all(""), plausible.ReadingsMissing, "lack a counter"},
	} {
		m := realTrace(t)
		inColumn(t, m, c.member, c.column, c.change)
		want(t, ofReadings(t, m).Breaches, c.code, c.says)
	}
}

// addEnergyInSoak raises the energy counter from the last reading within the soak on.
func addEnergyInSoak(t *testing.T, m sim.Members, joules int) {
	inColumn(t, m, "counters.csv", "energy_j", func(row int, old string) string {
		n, err := strconv.Atoi(old)
		must(t, err)
		return strconv.Itoa(n + joules*min(row/10, 1))
	})
}

// Each of these is how some honest GPU or driver behaves.
func TestOddDriversAreNoBreach(t *testing.T) {
	copyColumn := func(t *testing.T, m sim.Members, from, to string) {
		var cells []string
		inColumn(t, m, "counters.csv", from, func(_ int, old string) string { cells = append(cells, old); return old })
		inColumn(t, m, "counters.csv", to, func(row int, _ string) string { return cells[row] })
	}
	for name, change := range map[string]func(*testing.T, sim.Members){
		"the thermal time of a cool GPU runs with the power cap's": func(t *testing.T, m sim.Members) {
			copyColumn(t, m, "power_cap_s", "software_thermal_s")
		},
		"the power cap's time runs all the time": func(t *testing.T, m sim.Members) {
			copyColumn(t, m, "seconds", "power_cap_s")
		},
		"the energy counter runs slow": func(t *testing.T, m sim.Members) { copyColumn(t, m, "seconds", "energy_j") },
		"a violation time jumps": func(t *testing.T, m sim.Members) {
			inColumn(t, m, "counters.csv", "power_brake_s", func(row int, _ string) string {
				return []string{"0", "18446744073.709"}[min(row/5, 1)]
			})
		},
		"the power sensor is stuck": func(t *testing.T, m sim.Members) {
			inColumn(t, m, "soak/1/telemetry.csv", "power_w", all("80"))
		},
		"the sampler stalls once the load begins": func(_ *testing.T, m sim.Members) {
			name := record.DirOf("soak", 1).Telemetry()
			m[name] = bytes.Join(bytes.SplitAfter(m[name], []byte("\n"))[:4], nil)
		},
		"it stalls for as long as the GPU is hot": func(t *testing.T, m sim.Members) {
			name := record.DirOf("soak", 1).Telemetry()
			m[name] = bytes.Join(slices.Delete(bytes.SplitAfter(m[name], []byte("\n")), 12, 52), nil)
			inColumn(t, m, name, "temperature_c", all("85"))
			inColumn(t, m, "counters.csv", "software_thermal_s", func(row int, _ string) string {
				return []string{"0", "20"}[min(row/10, 1)]
			})
		},
		"the link flaps": func(t *testing.T, m sim.Members) {
			inColumn(t, m, "counters.csv", "pcie_width", all("8"))
			inColumn(t, m, "sm/1/telemetry.csv", "pcie_width", func(row int, _ string) string { return []string{"8", "16"}[row%2] })
		},
		"the thermal time of a warm GPU runs with the power cap's": func(t *testing.T, m sim.Members) {
			copyColumn(t, m, "power_cap_s", "software_thermal_s")
			inColumn(t, m, "telemetry.csv", "temperature_c", all("81"))
		},
		"the power sensor gives rubbish once": func(t *testing.T, m sim.Members) {
			inColumn(t, m, "soak/1/telemetry.csv", "power_w", func(row int, old string) string {
				return cmp.Or(map[int]string{9: "65535"}[row], old)
			})
		},
		"the energy counter jumps": func(t *testing.T, m sim.Members) { addEnergyInSoak(t, m, 1e9) },
		"the energy counter also counts a Grace CPU, which works in the soak": func(t *testing.T, m sim.Members) {
			editHosts(t, m, func(f *record.Fingerprint) { f.OS.Arch = "arm64" })
			addEnergyInSoak(t, m, 36*300)
		},
		"the link idles just before and after the samples": func(_ *testing.T, m sim.Members) {
			m[record.CountersMember(1)] = regexp.MustCompile(`(,(?:begin|end),.*),5,16,`).
				ReplaceAll(m[record.CountersMember(1)], []byte("$1,1,8,"))
		},
		"a GPU that an Xid fails reads anything": func(t *testing.T, m sim.Members) {
			inColumn(t, m, "counters.csv", "xids", all("119"))
			editHosts(t, m, func(f *record.Fingerprint) { f.NVIDIA.PrintsXids = new(false) })
			inColumn(t, m, "counters.csv", "pcie_width", all("1"))
			inColumn(t, m, "telemetry.csv", "throttle", all("0"))
		},
		"it sends no events": func(t *testing.T, m sim.Members) { inColumn(t, m, "counters.csv", "listening", all("false")) },
	} {
		t.Run(name, func(t *testing.T) {
			m := realTrace(t)
			change(t, m)
			wantClean(t, ofReadings(t, m))
			_, results := m.Grade(t)
			for _, f := range results.Findings {
				if strings.HasPrefix(f.Code, "throttle-") && !strings.HasSuffix(name, "is hot") {
					t.Errorf("it is blamed: %v", f)
				}
			}
		})
	}
}

func TestClocksThatNothingExplainsAreNoted(t *testing.T) {
	m := realTrace(t)
	inColumn(t, m, "telemetry.csv", "throttle", all("0"))
	inColumn(t, m, "counters.csv", "power_cap_s", all("0"))
	report := ofReadings(t, m)
	wantClean(t, report)
	want(t, report.Notes, plausible.Unwatched, "soak", "they give no reason")
}

func TestLockedClocksNeedNoReason(t *testing.T) {
	m := realTrace(t)
	inColumn(t, m, "telemetry.csv", "throttle", all("0"))
	inColumn(t, m, "telemetry.csv", "sm_clock_mhz", all("1410"))
	inColumn(t, m, "counters.csv", "power_cap_s", all("0"))
	if report := ofReadings(t, m); len(report.Breaches)+len(report.Notes) > 0 {
		t.Errorf("found %+v", report)
	}
}

// The GPU is at its power limit from gemm on, and also too hot in the soak.
func TestHeatIsFoundBesideThePowerCap(t *testing.T) {
	m := realTrace(t)
	inColumn(t, m, "soak/1/telemetry.csv", "temperature_c", all("87"))
	inColumn(t, m, "counters.csv", "software_thermal_s", func(row int, _ string) string {
		return cmp.Or(map[int]string{10: "7", 11: "35", 12: "35"}[row], "0")
	})
	want(t, ofReadings(t, m).Breaches, plausible.ThrottleHidden, "the driver's thermal limit")
}
