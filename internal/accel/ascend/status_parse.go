package ascend

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/collect/cable"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

// The counters that rules ask for by name.
const (
	countUncorrected     = "double_bit"
	countCorrected       = "single_bit"
	countLifeUncorrected = "double_bit_aggregate"
	countLifeCorrected   = "single_bit_aggregate"
	pagesUncorrected     = "double_bit_isolated_pages"
	pagesCorrected       = "single_bit_isolated_pages"
	pagesPending         = "next_isolated_pages"
	countRetries         = "hccs_retries"
	countCRC             = "hccs_errors"
	countLinkUps         = "link_up_count"
	countBadPackets      = "mac_rx_bad_pkt_num"
)

var (
	faultForm   = regexp.MustCompile(`^(?:0X)?([0-9A-F]{1,16})$`)
	linkUpsForm = regexp.MustCompile(`(?m)^\[devid \d+\]link up count *: *(\d+)\s*$`)
)

// parseFaults reads `npu-smi info -t health`.
func parseFaults(out string) []string {
	listed := strings.ToUpper(collect.Pairs(out, ":")["error code"])
	if listed == "NA" {
		return []string{}
	}
	var codes []string
	for word := range strings.FieldsSeq(listed) {
		match := faultForm.FindStringSubmatch(word)
		if match == nil {
			return nil
		}
		codes = append(codes, match[1])
	}
	return codes
}

// parseECC reads `npu-smi info -t ecc`, and adds a chip's HBM and DDR together.
func parseECC(out string, chip int) rule.Counts {
	values, counts := eccOf(out, chip), rule.Counts{}
	for key, name := range map[string]string{
		"double bit error count": countUncorrected, "single bit error count": countCorrected,
		"double bit aggregate total err cnt": countLifeUncorrected, "single bit aggregate total err cnt": countLifeCorrected,
		"double bit isolated pages count": pagesUncorrected, "single bit isolated pages count": pagesCorrected,
		"double bit next-isolated pages count": pagesPending, "single bit next-isolated pages count": pagesPending,
	} {
		for _, memory := range []string{"hbm ", "ddr "} {
			n, err := strconv.ParseUint(values[memory+key], 10, 32)
			// The tool gets the pending pages by a subtraction, which can wrap around.
			if err == nil && (name != pagesPending || n < 1<<31) {
				counts[name] += n
			}
		}
	}
	if !counted(counts, countUncorrected) {
		return nil
	}
	return counts
}

// parseHCCS reads `npu-smi info -t hccs`, whose lists have an entry for each link.
func parseHCCS(out string) *HCCS {
	values := collect.Pairs(out, ":")
	list := func(key string) []string { return strings.Fields(strings.Trim(values["hccs "+key], "[]")) }
	health, modes := values["hccs health status"], list("lane mode")
	if health != "OK" && health != "NOK" || len(modes) == 0 {
		return nil
	}
	hccs := &HCCS{OK: health == "OK"}
	for i, mode := range modes {
		lanes := collect.Whole(mode)
		if lanes == nil {
			return nil
		}
		counts := map[string]*uint64{}
		for name, all := range map[string][]string{countRetries: list("retry count"), countCRC: list("error count")} {
			if len(all) == len(modes) {
				counts[name] = collect.Scaled(all[i], 1)
			}
		}
		hccs.Links = append(hccs.Links, Link{Lanes: *lanes, Counts: rule.Known(counts)})
	}
	return hccs
}

// parsePort reads hccn_tool's -link_stat and -stat, and keeps the counters of portCounters.
func parsePort(linkStat, stat string) rule.Counts {
	values, counts := collect.Pairs(stat, ":"), map[string]*uint64{}
	if match := linkUpsForm.FindStringSubmatch(linkStat); match != nil {
		values[countLinkUps] = match[1]
	}
	for _, row := range portCounters().Rows {
		for _, name := range row.Names {
			counts[name] = collect.Scaled(values[name], 1)
		}
	}
	return rule.Known(counts)
}

// parseOptical reads hccn_tool's -optical. Its thresholds are the module's alarms.
func parseOptical(out string) *cable.Module {
	values := collect.Pairs(out, ":")
	if _, known := values["present"]; !known {
		if strings.Contains(out, "Command unsupported on this optical module") {
			return &cable.Module{}
		}
		return nil
	}
	reading := func(key, unit string) (float64, bool) {
		number, found := strings.CutSuffix(values[key], " "+unit)
		value, err := strconv.ParseFloat(number, 64)
		if unit == "mW" {
			value = math.Round(1000*math.Log10(max(value, 1e-4))) / 100 // in dBm, from the tool's least step
		}
		return value, found && err == nil && math.Abs(value) < 1e6
	}
	sensor := func(threshold, unit string, keys ...string) *cable.Sensor {
		var s cable.Sensor
		for _, key := range keys {
			if value, ok := reading(key, unit); ok {
				s.Lanes = append(s.Lanes, value)
			}
		}
		low, hasLow := reading(threshold+" low thres", unit)
		high, hasHigh := reading(threshold+" high thres", unit)
		if s.Lanes == nil {
			return nil
		} else if hasLow && hasHigh && low < high {
			s.Alarm = &cable.Range{low, high}
		}
		return &s
	}
	lanes := func(name string) []string {
		keys := make([]string, 8)
		for lane := range keys {
			keys[lane] = fmt.Sprint(name, lane)
		}
		return slices.Insert(keys, 0, name)
	}
	return &cable.Module{
		Vendor: collect.Stated(values["vendor name"]), PartNumber: collect.Stated(values["vendor part number"]),
		Serial: collect.Stated(values["vendor serial number"]),
		// A 400G module in a 200G port, or a splitter, lists lanes that the link does not use.
		SpareLanes: true,
		Celsius:    sensor("temp", "C", "temperature"), Millivolts: sensor("vcc", "mV", "vcc"),
		RxDBm: sensor("rxpower", "mW", lanes("rx power")...), TxDBm: sensor("txpower", "mW", lanes("tx power")...),
	}
}
