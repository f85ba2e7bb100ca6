package nvidia

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

const (
	fixGPU     = "Replace the GPU."
	fixUsed    = "A new GPU has none. Ask for its history, or replace it."
	fixBurnIn  = "Run the burn-in suite, and replace the GPU if they go on."
	fixCooling = "Check the airflow, the fans and the heat sink's contact."
	fixPower   = "Check the power supplies, their cables and the BMC's log."
	fixUnnamed = "Check the airflow, the heat sink and the power supplies."
)

func tables() []rule.Table {
	return []rule.Table{gpuCounters(), nvlinkCounters(), nvlinkRates(), sensors()}
}

func gpuCounters() rule.Table {
	one := rule.From(1)
	uncorrected, corrected := record.Say("uncorrectable memory errors"), record.Say("corrected memory errors")
	correctedRise := rule.Levels{Warn: rule.From(1000), Fail: rule.Level{From: 10_000, AMinute: 100}}
	return rule.Table{Title: "NVIDIA GPUs", Rows: []rule.Row{{
		Names: []string{"ecc.volatile_uncorrected"}, What: uncorrected, Code: "ecc-uncorrectable", Fix: fixGPU,
		Rise: rule.AnyUncorrectable(), Highest: rule.AnyUncorrectable(),
		Source: "DCGM",
	}, {
		Names: []string{"ecc.aggregate_uncorrected"}, What: uncorrected, Code: "ecc-uncorrectable", Fix: fixGPU,
		Rise:        rule.AnyUncorrectable(),
		Highest:     rule.Levels{Warn: one, Ordered: one, Fail: rule.From(1000), Reason: record.ReasonUncorrectable},
		LifetimeFix: fixUsed, Source: rule.NotCalibrated,
	}, {
		Names: []string{"ecc.volatile_corrected"}, What: corrected, Code: "ecc-corrected", Fix: fixBurnIn,
		Rise: correctedRise, Highest: rule.Levels{Warn: rule.From(10_000), Fail: rule.Flood()},
		Source: "1,000 is Oracle's and 10,000 Azure's, both for SRAM; the rest is not calibrated",
	}, {
		Names: []string{"ecc.aggregate_corrected"}, What: corrected, Code: "ecc-corrected", Fix: fixBurnIn,
		Rise: correctedRise, Highest: rule.Levels{Warn: rule.From(100_000), Fail: rule.From(1_000_000)},
		LifetimeFix: fixUsed, Source: "not calibrated; Azure lets a GPU in service have 20 million",
	}, {
		// Such a row is an uncorrectable error on record, whatever the ECC counters say now.
		Names: []string{"row_remaps.uncorrectable"}, What: record.Say("memory rows remapped for uncorrectable errors"),
		Code: "row-remap", Fix: fixGPU,
		Rise:        rule.AnyUncorrectable(),
		Highest:     rule.Levels{Warn: one, Ordered: one, Fail: rule.From(63), Reason: record.ReasonUncorrectable},
		LifetimeFix: fixUsed, Source: "not calibrated; 63 is DCGM's limit for retired pages",
	}, {
		Names: []string{"row_remaps.correctable"}, What: record.Say("memory rows remapped for correctable errors"),
		Code: "row-remap", Fix: fixBurnIn,
		Rise:        rule.Levels{Warn: one, Fail: rule.From(11)},
		Highest:     rule.Levels{Warn: rule.From(11), Fail: rule.From(63)},
		LifetimeFix: fixUsed, Source: "SuperBench saw most nodes with over 10 slow down; the rest is not calibrated",
	}, {
		Names: []string{"pcie_replays"}, What: record.Say("PCIe replays"), Code: "pcie-replays", Fix: rule.FixRiser,
		Rise: rule.Levels{
			Warn: rule.From(rule.SomeReplays), Fail: rule.Level{From: 80, AMinute: rule.ReplaysAMinute},
			PowerSaving: true,
		},
		Highest: rule.Levels{Warn: rule.From(10_000), Fail: rule.Flood(), PowerSaving: true},
		Source:  "80 and 31 a minute are DCGM's; the rest is not calibrated",
	}}}
}

func nvlinkCounters() rule.Table {
	return rule.Table{Title: "Each NVLink's `errors`", Rows: []rule.Row{{
		// A link corrects these by itself, and a few are normal.
		Names: []string{"replay", "crc", "effective"}, Code: "nvlink-errors", Fix: fixNVLink,
		Rise:   rule.Levels{Warn: rule.From(1), Fail: rule.Level{From: 101, AMinute: 12}},
		Source: "not calibrated; 12 a minute is one error in 10¹² bits at 25 GB/s",
	}, {
		// On NVLink 5, a symbol error is one that correction missed.
		Names: []string{
			"recovery", "recovery_failed", "symbol", "integrity", "malformed", "overrun",
			"receive", "receive_remote", "receive_general",
		},
		Code: "nvlink-errors", Fix: fixNVLink, Rise: rule.Levels{Fail: rule.From(1)}, Source: "DCGM",
	}}}
}

func nvlinkRates() rule.Table {
	return rule.Table{Title: "Each NVLink's `bit_error_rates`", Rows: []rule.Row{{
		Names: []string{"effective"}, Format: "its effective bit error rate is %.2g",
		Code: "nvlink-errors", Fix: fixNVLink,
		Highest: rule.Levels{Warn: rule.From(1e-13), Fail: rule.From(1.1e-12)},
		Source:  "DCGM fails over 1e-12; the warning is not calibrated",
	}, {
		Names: []string{"symbol"}, Format: "its symbol bit error rate is %.2g", Code: "nvlink-errors", Fix: fixNVLink,
		Highest: rule.Levels{Warn: rule.From(5e-15), Fail: rule.From(1e-14)},
		Source:  "UFM, for InfiniBand NDR; DCGM fails any",
	}}}
}

func sensors() rule.Table {
	few, tenth := rule.From(rule.FewSamples), rule.From(10)
	return rule.Table{Title: "NVIDIA GPUs' sensors", Rows: []rule.Row{{
		Names: []string{"temperature_c"}, Format: "it reached %.0f °C", Code: "temperature", Fix: fixCooling,
		Highest: rule.Levels{Warn: rule.From(88), Fail: rule.From(96)},
		Source:  "an H100 gives 87 °C as its highest for operation; the failure is not calibrated",
	}, {
		Names: []string{"memory_temperature_c"}, Format: "its memory reached %.0f °C",
		Code: "temperature", Fix: fixCooling, Highest: rule.Levels{Warn: rule.From(96), Fail: rule.From(106)},
		Source: "an A100 or H100 gives 95 °C as its highest for operation; the failure is not calibrated",
	}, {
		Names: []string{"throttle.hardware_thermal"}, Format: "heat cut its clocks in %.0f of its samples",
		Code: "throttle-thermal", Fix: fixCooling,
		Highest: rule.Levels{Warn: rule.From(1), Fail: few}, Source: rule.NotCalibrated,
	}, {
		Names: []string{"throttle.software_thermal"}, Format: "heat cut its clocks in %.0f of its samples",
		Code: "throttle-thermal", Fix: fixCooling,
		Highest: rule.Levels{Warn: rule.From(1)}, Source: rule.NotCalibrated,
	}, {
		Names: []string{"throttle.software_thermal_pct"}, Format: "heat cut its clocks for %.0f%% of a step",
		Code: "throttle-thermal", Fix: fixCooling,
		Highest: rule.Levels{Ordered: tenth, Fail: rule.From(50)}, Source: rule.NotCalibrated,
	}, {
		// A laptop or desktop card is built to run at its thermal limit.
		Names: []string{"throttle.software_thermal_desktop_pct"}, Format: "heat cut its clocks for %.0f%% of a step",
		Code: "throttle-thermal", Fix: fixCooling, Highest: rule.Levels{Ordered: tenth}, Source: rule.NotCalibrated,
	}, {
		Names: []string{"throttle.power_brake"}, Format: "the power brake cut its clocks in %.0f of its samples",
		Code: "throttle-power-brake", Fix: fixPower,
		Highest: rule.Levels{Warn: rule.From(1), Fail: few, PowerSaving: true}, Source: rule.NotCalibrated,
	}, {
		// These are the driver's violation times, at about the levels of the samples.
		Names: []string{"hardware_thermal_s"}, Format: "heat cut its clocks for %.1f s, by the driver's count",
		Code: "throttle-thermal", Fix: fixCooling,
		Highest: rule.Levels{Warn: rule.From(0.5), Fail: rule.From(2)}, Source: rule.NotCalibrated,
	}, {
		Names: []string{"power_brake_s"}, Format: "the power brake cut its clocks for %.1f s, by the driver's count",
		Code: "throttle-power-brake", Fix: fixPower,
		Highest: rule.Levels{Warn: rule.From(0.5), Fail: rule.From(2), PowerSaving: true}, Source: rule.NotCalibrated,
	}, {
		// This reason alone also shows for a moment when the clocks change.
		Names:  []string{"throttle.hardware_slowdown"},
		Format: "the hardware cut its clocks in %.0f of its samples, and named no cause",
		Code:   "throttle-hardware", Fix: fixUnnamed, Highest: rule.Levels{Warn: few}, Source: rule.NotCalibrated,
	}, {
		Names: []string{"throttle.hardware_slowdown_pct"}, Format: "the hardware cut its clocks for %.0f%% of a step",
		Code: "throttle-hardware", Fix: fixUnnamed,
		Highest: rule.Levels{Fail: tenth, PowerSaving: true}, Source: rule.NotCalibrated,
	}, {
		Names: []string{
			"throttle.idle", "throttle.application_clocks", "throttle.power_cap", "throttle.sync_boost",
		},
		Information: "Healthy GPUs show these reasons, the power cap above all under load",
	}, {
		Names:       []string{"power_w", "sm_clock_mhz", "memory_clock_mhz", "utilisation_pct"},
		Information: "They follow the workload. The benchmarks' figures show what a low clock costs",
	}, {
		Names:       []string{"pcie_generation", "pcie_width"},
		Information: "No one level fits all hosts: `pcie-link` holds them to what both ends of the link can do",
	}}}
}
