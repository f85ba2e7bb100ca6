package rig

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/ascend"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/collect/cable"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

func healthyNPU(id int) *ascend.Status {
	light := func(dBm, low float64) *cable.Sensor {
		return &cable.Sensor{Lanes: []float64{dBm, dBm, dBm, dBm}, Alarm: &cable.Range{low, 5.5}}
	}
	s := &ascend.Status{
		Faults: []string{}, HCCS: &ascend.HCCS{OK: true},
		Memory: rule.Counts{
			"single_bit": 0, "double_bit": 0, "single_bit_aggregate": 0, "double_bit_aggregate": 0,
			"single_bit_isolated_pages": 0, "double_bit_isolated_pages": 0, "next_isolated_pages": 0,
		},
		Port: rule.Counts{
			"link_up_count": 1, "mac_rx_bad_pkt_num": 0, "mac_rx_fcs_err_pkt_num": 0,
			"roce_rx_err_pkt_num": 0, "roce_tx_err_pkt_num": 0, "roce_new_pkt_rty_num": 0,
		},
		Module: &cable.Module{
			Vendor: "Example Optics", PartNumber: "EO-200-SR4", Serial: fmt.Sprintf("EO25N%05d", 310+id), SpareLanes: true,
			Celsius:    &cable.Sensor{Lanes: []float64{44}, Alarm: &cable.Range{0, 70}},
			Millivolts: &cable.Sensor{Lanes: []float64{3280}, Alarm: &cable.Range{3135, 3465}},
			RxDBm:      light(0.25, -8.4), TxDBm: light(1.5, -5.5),
		},
	}
	for range 7 {
		s.HCCS.Links = append(s.HCCS.Links, ascend.Link{Lanes: 4, Counts: rule.Counts{"hccs_retries": 0, "hccs_errors": 0}})
	}
	return s
}

// npuStatuses gives the status of each NPU. One that was never edited is healthy.
func npuStatuses(f *record.Fingerprint) ascend.Statuses {
	edited, all := ascend.StatusesOf(f), ascend.Statuses{}
	for _, npu := range f.NPUs {
		if all[npu.ID] = edited[npu.ID]; edited[npu.ID] == nil {
			all[npu.ID] = healthyNPU(npu.ID)
		}
	}
	return all
}

// EditNPU changes an NPU's fault codes, counters, HCCS links or optics. The tools refuse to tell what is nil.
func EditNPU(f *record.Fingerprint, id int, edit func(*ascend.Status)) {
	all := npuStatuses(f)
	edit(all[id])
	f.Facts = maps.Clone(f.Facts)
	collect.SetFacts(f, ascend.StatusName, all)
}

func withNPUStatuses(f *record.Fingerprint) *record.Fingerprint {
	collect.SetFacts(f, ascend.StatusName, npuStatuses(f))
	return f
}

// AscendStatusAnswers lists what the tools print for ascend.StatusSource.
func AscendStatusAnswers(f *record.Fingerprint) (answers []Answer) {
	all := npuStatuses(f)
	for _, npu := range f.NPUs {
		s := all[npu.ID]
		add := func(query, tool, arguments, output string) {
			answers = append(answers, Answer{fmt.Sprint(query, "-", npu.ID), tool, arguments, output})
		}
		chip := fmt.Sprintf(" -i %d -c %d", npu.Card, npu.Chip)
		if s.Faults != nil {
			add("health", "npu-smi", "info -t health"+chip,
				keyed([][2]string{{"Health Status", npu.Health}, {"Error Code", strings.Join(s.Faults, " ")}}))
		}
		add("ecc", "npu-smi", fmt.Sprint("info -t ecc -i ", npu.Card), npuECC(f.Dies(npu.Card), all))
		if s.HCCS != nil {
			add("hccs", "npu-smi", "info -t hccs"+chip, npuHCCS(s.HCCS))
		}
		if npu.LinkUp == nil {
			continue
		}
		port := func(query, output string) {
			add(query, "hccn_tool", fmt.Sprintf("-i %d -%s -g", npu.ID, query), output)
		}
		stat := "packet statistics:\nmac_tx_mac_pause_num:0"
		for _, name := range slices.Sorted(maps.Keys(s.Port)) {
			if name == "link_up_count" {
				port("link_stat", fmt.Sprintf("[devid %d]link up count       : %d", npu.ID, s.Port[name]))
			} else {
				stat += fmt.Sprintf("\n%s:%d", name, s.Port[name])
			}
		}
		port("stat", stat)
		if s.Module != nil {
			port("optical", npuOptical(s.Module))
		}
	}
	return answers
}

func npuECC(dies []record.NPU, all ascend.Statuses) string {
	var out strings.Builder
	out.WriteString(keyed([][2]string{{"NPU ID", fmt.Sprint(dies[0].Card)}, {"Chip Count", fmt.Sprint(len(dies))}}))
	for _, die := range dies {
		out.WriteString("\n")
		for _, row := range [][2]string{
			{"Single Bit Error Count", "single_bit"}, {"Double Bit Error Count", "double_bit"},
			{"Single Bit Aggregate Total Err Cnt", "single_bit_aggregate"},
			{"Double Bit Aggregate Total Err Cnt", "double_bit_aggregate"},
			{"Single Bit Isolated Pages Count", "single_bit_isolated_pages"},
			{"Double Bit Isolated Pages Count", "double_bit_isolated_pages"},
			{"Double Bit Next-Isolated Pages Count", "next_isolated_pages"},
		} {
			if n, known := all[die.ID].Memory[row[1]]; known {
				fmt.Fprintf(&out, "\t%-40s : %d\n", "HBM "+row[0], n)
			}
		}
		fmt.Fprintf(&out, "\t%-40s : %d\n", "Chip ID", die.Chip)
	}
	return out.String()
}

func npuHCCS(h *ascend.HCCS) string {
	var lanes, speeds, retries, errors string
	for _, link := range h.Links {
		lanes += fmt.Sprintf("%-13d", link.Lanes)
		speeds += fmt.Sprintf("%-13d", 56*link.Lanes)
		retries += fmt.Sprintf("%-13d", link.Counts["hccs_retries"])
		errors += fmt.Sprintf("%-13d", link.Counts["hccs_errors"])
	}
	return keyed([][2]string{
		{"hccs health status", map[bool]string{true: "OK", false: "NOK"}[h.OK]},
		{"hccs lane mode", "[" + lanes + "]"}, {"hccs link speed", "[" + speeds + "]"},
		{"hccs retry count", "[" + retries + "]"}, {"hccs error count", "[" + errors + "]"},
	})
}

func npuOptical(m *cable.Module) string {
	var out strings.Builder
	out.WriteString("optical info:\n")
	row := func(key, format string, value any) { fmt.Fprintf(&out, "%-21s: %s\n", key, fmt.Sprintf(format, value)) }
	row("present", "%s", "present")
	row("vendor name", "%s", m.Vendor)
	row("vendor part number", "%s", m.PartNumber)
	row("vendor serial number", "%s", m.Serial)
	sensor := func(s *cable.Sensor, key, threshold, format string, convert func(float64) float64) {
		if s == nil {
			return
		}
		for lane, value := range s.Lanes {
			row(strings.ReplaceAll(key, "#", fmt.Sprint(lane)), format, convert(value))
		}
		row(threshold+" High Thres", format, convert(s.Alarm[1]))
		row(threshold+" Low Thres", format, convert(s.Alarm[0]))
	}
	same, milliwatts := func(v float64) float64 { return v }, func(dBm float64) float64 { return math.Pow(10, dBm/10) }
	sensor(m.Celsius, "temperature", "Temp", "%.0f C", same)
	sensor(m.Millivolts, "Vcc", "Vcc", "%.2f mV", same)
	sensor(m.TxDBm, "Tx Power#", "TxPower", "%.4f mW", milliwatts)
	sensor(m.RxDBm, "Rx Power#", "RxPower", "%.4f mW", milliwatts)
	return out.String()
}
