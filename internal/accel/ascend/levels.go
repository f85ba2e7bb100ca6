package ascend

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

const (
	fixReplace = "Replace the NPU."
	fixUsed    = "A new NPU has none. Ask for its history, or replace it."
	fixRetest  = "Run the suite again, and replace the NPU if they go on."
	fixHCCS    = "Power the server off and on. If it comes back, reseat the NPUs at both ends, then replace the NPU or the board."
)

func tables() []rule.Table {
	return []rule.Table{memoryCounters(), hccsCounters(), portCounters(), sensors()}
}

func memoryCounters() rule.Table {
	const asGPUs = "not calibrated; as for GPUs"
	one := rule.From(1)
	uncorrected, corrected := record.Say("uncorrectable memory errors"), record.Say("corrected memory errors")
	correctedRise := rule.Levels{Warn: rule.From(1000), Fail: rule.Level{From: 10_000, AMinute: 100}}
	return rule.Table{Title: "Ascend NPUs' memory", Rows: []rule.Row{{
		Names: []string{countUncorrected}, What: uncorrected, Code: "ecc-uncorrectable", Fix: fixReplace,
		Rise: rule.AnyUncorrectable(), Highest: rule.AnyUncorrectable(), Source: asGPUs,
	}, {
		Names: []string{countLifeUncorrected}, What: uncorrected, Code: "ecc-uncorrectable", Fix: fixReplace,
		Rise:        rule.AnyUncorrectable(),
		Highest:     rule.Levels{Warn: one, Ordered: one, Fail: rule.From(1000), Reason: record.ReasonUncorrectable},
		LifetimeFix: fixUsed, Source: asGPUs,
	}, {
		Names: []string{countCorrected}, What: corrected, Code: "ecc-corrected", Fix: fixRetest,
		Rise: correctedRise, Highest: rule.Levels{Warn: rule.From(10_000), Fail: rule.Flood()}, Source: asGPUs,
	}, {
		Names: []string{countLifeCorrected}, What: corrected, Code: "ecc-corrected", Fix: fixRetest,
		Rise: correctedRise, Highest: rule.Levels{Warn: rule.From(100_000), Fail: rule.From(1_000_000)},
		LifetimeFix: fixUsed, Source: asGPUs,
	}, {
		Names: []string{pagesUncorrected}, What: record.Say("pages isolated for uncorrectable errors"),
		Code: "row-remap", Fix: fixReplace, Rise: rule.AnyUncorrectable(),
		Highest:     rule.Levels{Warn: one, Ordered: one, Fail: rule.From(64), Reason: record.ReasonUncorrectable},
		LifetimeFix: fixUsed, Source: "not calibrated; Huawei takes an NPU out of service at 64 isolated rows",
	}, {
		Names: []string{pagesCorrected}, What: record.Say("pages isolated for correctable errors"),
		Code: "row-remap", Fix: fixRetest,
		Rise: rule.Levels{Warn: one, Fail: rule.From(16)}, Highest: rule.Levels{Warn: rule.From(16), Fail: rule.From(64)},
		LifetimeFix: fixUsed, Source: "not calibrated; Huawei gives notice at 16 isolated rows",
	}, {
		Names: []string{pagesPending}, What: record.Say("bad pages that wait to be isolated"), Code: "row-remap",
		Fix:  "Restart the server, and start a new run. Replace the NPU if more pages go bad.",
		Rise: rule.Levels{Fail: one}, Highest: rule.Levels{Fail: one}, Source: asGPUs,
	}}}
}

func hccsCounters() rule.Table {
	return rule.Table{Title: "Each HCCS link", Rows: []rule.Row{{
		// A link corrects these by itself, and a few are normal.
		Names: []string{countRetries, countCRC}, Code: "hccs-errors", Fix: fixHCCS,
		Rise:   rule.Levels{Warn: rule.From(1), Fail: rule.Level{From: 101, AMinute: 14}},
		Source: "not calibrated; 14 a minute is one error in 10¹² bits at 224 Gb/s",
	}}}
}

func portCounters() rule.Table {
	return rule.Table{Title: "Each NPU's own port", Rows: []rule.Row{{
		Names: []string{countLinkUps}, What: record.Say("times that its link came up"), Code: "npu-link", Fix: rule.FixCable,
		Rise: rule.Levels{Fail: rule.From(1)}, Highest: rule.Levels{Warn: rule.From(20), Fail: rule.Flood()},
		Source: rule.NotCalibrated,
	}, {
		Names: []string{countBadPackets, "mac_rx_fcs_err_pkt_num"}, Code: "port-errors", Fix: rule.FixCable,
		Rise:   rule.Levels{Warn: rule.From(1), Fail: rule.Level{From: 101, AMinute: 12}},
		Source: "not calibrated; 12 a minute is one error in 10¹² bits at 200 Gb/s",
	}, {
		Names: []string{"roce_rx_err_pkt_num", "roce_tx_err_pkt_num"}, Code: "port-errors", Fix: rule.FixCable,
		Rise:   rule.Levels{Warn: rule.From(1), Fail: rule.Level{From: 10_000, AMinute: 100}},
		Source: "not calibrated; the peer may cause a few",
	}, {
		Names: []string{"roce_new_pkt_rty_num"}, Information: "Congestion causes these retries too",
	}}}
}

func sensors() rule.Table {
	return rule.Table{Title: "Ascend NPUs' sensors", Rows: []rule.Row{{
		Names: []string{"temperature_c"}, Format: "it reached %.0f °C", Code: "temperature",
		Fix:     "Check the airflow, the fans and the heat sink's contact.",
		Highest: rule.Levels{Warn: rule.From(90), Fail: rule.From(100)},
		Source:  "Huawei asks for under 90 °C in a compute test; the failure is not calibrated",
	}, {
		Names:       []string{"power_w", "sm_clock_mhz", "utilisation_pct"},
		Information: "They follow the workload. The clock is that of the AI cores",
	}}}
}
