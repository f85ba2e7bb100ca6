// Package sim simulates ascend-dmi for tests. The appliance never links it.
package sim

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
)

type object = map[string]any

// Programs lists what it simulates.
func Programs() []kit.Program {
	return []kit.Program{{Is: kit.Named("ascend-dmi"), Wrapped: true, Print: func(j kit.Job) kit.Output {
		out := kit.Output{Seconds: 0.8 * j.Step.ExpectSeconds}
		switch {
		case j.Has("-f"):
			out.Stdout = compute(j)
		case j.Has("--dg"):
			out.Stdout = asJSON(diagnosis(j))
		case j.Flag("-t") == "p2p":
			out.Stdout = asJSON(pair(j))
		default:
			out.Stdout = asJSON(copies(j))
		}
		return out
	}}}
}

func asJSON(value object) string {
	text, err := json.MarshalIndent(value, "", "    ")
	if err != nil {
		panic(err)
	}
	return string(text) + "\n"
}

// named finds the NPU whose logical ID follows a flag.
func named(j kit.Job, flag string) record.NPU {
	id := int(j.Number(flag))
	if i := slices.IndexFunc(j.Host.NPUs, func(n record.NPU) bool { return n.LogicalID != nil && *n.LogicalID == id }); i >= 0 {
		id = i
	}
	return j.Host.NPUs[id]
}

// rates gives a die's figures in GB/s. A 910B3's are from ForceInjection/AI-fundamentals,
// and an A3's from the tests of FlagRT/FlagPerf. A part of 32 GB is estimated at half the HBM rate.
func rates(npu record.NPU) map[string]float64 {
	all := map[string]float64{"d2d": 1538, "h2d": 24.8, "d2h": 27.6, "Unidirectional": 26.2, "Bidirectional": 50.8}
	if npu.PCI.Device == "d803" {
		all = map[string]float64{"d2d": 1539, "h2d": 58, "d2h": 42.8, "Unidirectional": 198.9, "Bidirectional": 377.6}
	}
	if npu.MemoryBytes != nil && *npu.MemoryBytes < 48<<30 {
		all["d2d"] /= 2
	}
	return all
}

func compute(j kit.Job) string {
	npu, kind := named(j, "-d"), j.Flag("-t")
	dies := []record.NPU{npu}
	if npu.PCI.Device == "d803" {
		dies = j.Host.Dies(npu.Card)
	}
	// This gives the 313.7 TFLOPS of a 910B3, and the 752.5 and 1462 of an A3 module. The other types are estimated.
	perClock := map[string]float64{"fp16": 8710, "bf16": 8500, "int8": 16926, "hf32": 4300, "fp32": 2200}[kind]
	var devices []string
	rate := 0.0
	for i, die := range dies {
		cores, mhz := 20, 1800
		if die.Cores != nil && die.MaxClockMHz != nil {
			cores, mhz = min(*die.Cores, 24), *die.MaxClockMHz
		}
		rate += float64(cores*mhz) * perClock / 1e6 * j.Speed(j.NPUWork(kind, kit.Compute, die.ID))
		devices = append(devices, strconv.Itoa(int(j.Number("-d"))+i))
	}
	column := "TFLOPS@" + strings.ToUpper(kind)
	if kind == "int8" {
		column = "TOPS@INT8"
	}
	const row = "    %-14s%-21s%-20s%-19s%s\n"
	rule := strings.Repeat("-", 89) + "\n"
	return rule + fmt.Sprintf(row, "Device", "Execute Times", "Duration(ms)", column, "Power(W)") + rule +
		fmt.Sprintf(row, strings.Join(devices, "/"), "360,000,000", "1702", fmt.Sprintf("%.3f", rate),
			fmt.Sprintf("%.1f", 231*j.Jitter())) + rule
}

func result(bytes, rate float64) object {
	return object{
		"size": fmt.Sprintf("%.0f Bytes", bytes), "execute_times": 5,
		"bandwidth": fmt.Sprintf("%f GB/s", rate), "elapsed_time": fmt.Sprintf("%.2f us", bytes/rate/1e3),
	}
}

func copies(j kit.Job) object {
	npu, test := named(j, "-d"), j.Flag("-t")
	uses, bytes := kit.PCIe|kit.HostMemory, j.Number("-s")
	if test == "d2d" {
		uses, bytes = kit.HBM, 20.97e9
	}
	rate := rates(npu)[test] * j.Speed(j.NPUWork(test, uses, npu.ID))
	return object{"bandwidths": []object{{"device_id": j.Number("-d"), "results": []object{result(bytes, rate)}}}}
}

func pair(j kit.Job) object {
	from, to := named(j, "--ds"), named(j, "--dd")
	var tests []object
	for _, way := range []string{"Unidirectional", "Bidirectional"} {
		rate := rates(from)[way] * j.Speed(j.NPUWork(way, kit.NVLink, from.ID, to.ID))
		var results []object
		for bytes := 2.0; bytes <= 32<<20; bytes *= 16 {
			results = append(results, result(bytes, rate*bytes/(bytes+1e5)))
		}
		tests = append(tests, object{
			"type": way + " Peer to Peer Test", "results": results,
			"source_device_id": j.Number("--ds"), "target_device_id": j.Number("--dd"),
		})
	}
	return object{"bandwidths": tests}
}

func diagnosis(j kit.Job) object {
	var items []object
	for name := range strings.SplitSeq(j.Flag("-i"), ",") {
		item := object{"item_name": name, "item_result": "PASS"}
		if name == "driver" || name == "device" {
			item["item_result"] = "HEALTH"
		}
		if j.Has("-d") && j.Wrong(j.NPUWork(name, map[string]kit.Resource{"hbm": kit.HBM}[name], named(j, "-d").ID)) > 0 {
			item["item_result"] = "FAIL"
		}
		items = append(items, item)
	}
	return object{"DiagnosisItems": []object{{"sub_items": items}}}
}
