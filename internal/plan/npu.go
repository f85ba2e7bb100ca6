package plan

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// MeasuresNPUCompute reports whether any of the suite's entries does.
func (s *Suite) MeasuresNPUCompute() bool {
	return slices.ContainsFunc(s.Entries, func(entry Entry) bool {
		step, ok := entry.Benchmark.(bench.NPUCompute)
		return ok && step.MeasuresNPUCompute()
	})
}

// CodeNPUsUntested is that of the finding for ordered NPUs whose compute the suite does not measure.
const CodeNPUsUntested = "npu-compute-untested"

// untestedNPUs keeps an order of NPUs from being accepted with no figure for their compute.
func untestedNPUs(suite *Suite, host *record.Fingerprint) []record.Finding {
	order := suite.resolved.Expect
	if order == nil || order.NPU == nil || len(host.NPUs) == 0 || suite.MeasuresNPUCompute() {
		return nil
	}
	said := record.Say("NPU compute was not tested")
	return []record.Finding{{
		Status: record.Incomplete, Code: CodeNPUsUntested, Message: said.String(), Phrase: said,
		Fix: "Add ascend-dmi to the suite, or train on the NPUs; docs/reference/suites.md shows how.",
	}}
}
