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

// untestedNPUs warns that an order of NPUs would be accepted with no figure for
// their compute, which only a site's own step can give.
func untestedNPUs(suite *Suite, host *record.Fingerprint) []record.Finding {
	order := suite.resolved.Expect
	if order == nil || order.NPU == nil || len(host.NPUs) == 0 || suite.MeasuresNPUCompute() {
		return nil
	}
	said := record.Say("NPU compute was not tested")
	return []record.Finding{{
		Status: record.Warn, Code: "npu-compute-untested", Message: said.String(), Phrase: said,
		Fix: "Extend the suite with ascend-dmi or hccl_test as custom steps; docs/reference/suites.md shows how.",
	}}
}
