package bench

import (
	"slices"
	"strconv"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// NoNPU is the plan of an NPU benchmark on a host that shows none.
func NoNPU() Plan {
	return Cannot("Run `appliance fingerprint` to see what the Ascend driver says.",
		"no Ascend NPU was found to run it on")
}

// NPUs asks for all of a host's NPUs.
func NPUs(host *record.Fingerprint) (ids []int) {
	for _, npu := range host.NPUs {
		ids = append(ids, npu.ID)
	}
	return ids
}

// NPUOf finds the NPU that a label's value names, or gives nil.
func NPUOf(host *record.Fingerprint, label string) *record.NPU {
	id, err := strconv.Atoi(label)
	if err != nil {
		return nil
	}
	return host.NPU(id)
}

// withCANN sources the settings of CANN, whose folder was renamed in 8.5, and of the ToolBox. It is a
// constant, so the shell parses no parameter. The sourced scripts get no arguments to misread.
const withCANN = `appliance_command=("$@"); set --; ` +
	`for appliance_script in /usr/local/Ascend/{ascend-toolkit,cann,toolbox}/set_env.sh; do ` +
	`[ ! -f "$appliance_script" ] || . "$appliance_script"; done; exec "${appliance_command[@]}"`

// UnderCANN has bash start a command in the environment that CANN's programs need.
func UnderCANN(command ...string) []string {
	return slices.Concat([]string{"bash", "-c", withCANN, "bash"}, command)
}

// NPUCompute is a share of one die's rate for a kind of matrix product, in TFLOPS or TOPS.
// Without the row of its bin it is unsure.
func (s Scene) NPUCompute(label, kind string, percent float64) Level {
	// Without a ceiling, NPUs that are all equally slow must not pass as each other's peers.
	unknown := Level{NoPeers: true, NeedsCeiling: true}
	npu := NPUOf(s.Host, label)
	if npu == nil {
		return unknown
	}
	level := Level{Percent: percent, Basis: record.BasisTheoretical}
	if rate, known := s.Hardware.NPU(*npu).Theoretical(kind); known {
		level.Reference = rate
		return level.UnsureIf(s.Virtual)
	}
	if npu.Cores == nil || npu.MaxClockMHz == nil {
		return unknown
	}
	// A core multiplies two FP16 matrices of 16 × 16 in a clock cycle. FP32 is quoted at an eighth of that, or more.
	perClock := map[string]float64{"fp16": 8192, "bf16": 8192, "int8": 16384, "hf32": 2048, "fp32": 1024}[kind]
	if level.Reference = float64(*npu.Cores) * perClock * float64(*npu.MaxClockMHz) / 1e6; level.Reference <= 0 {
		return unknown
	}
	return level.UnsureIf(true)
}

// NPUMemory is a share of one die's memory bandwidth, in GB/s.
func (s Scene) NPUMemory(label string, percent float64) Level {
	npu := NPUOf(s.Host, label)
	if npu == nil {
		return Level{}
	}
	level := Level{Percent: percent, Basis: record.BasisTheoretical}
	if row := s.Hardware.NPU(*npu); row != nil && row.MemoryGBps != nil {
		level.Reference = *row.MemoryGBps
		return level.UnsureIf(s.Virtual)
	}
	// The table's chips have 25 GB/s for each GiB of HBM. Smaller chips have DDR, and nothing is known of that.
	if npu.MemoryBytes != nil && npu.Cores != nil && *npu.Cores >= 20 {
		level.Reference = 25 * float64(min(*npu.MemoryBytes>>30, 64))
	}
	return level.UnsureIf(true)
}
