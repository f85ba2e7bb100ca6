//go:build linux && cgo

package sim

import (
	"slices"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

func TestAProcessorIsBlamedOnlyWhenItIsAtFault(t *testing.T) {
	const pass = record.VerdictPass
	suite, second := own("{use: host-gemm}"), broken("socket", "1")
	inSecond := func(w Work) bool { return slices.Contains(w.Nodes, 1) }
	noClock := func(f *host) { f.CPU.MaxMHz = nil }
	for _, c := range []floorCase{
		{"a wrong core", suite, Fault{Wrong: inSecond}, fail, second, "output"},
		{"a slow socket", suite, Fault{Scale: when(0.3, inSecond)}, fail, second, "floor"},
		{"a slow socket with no known clock", suite, with(Fault{Scale: when(0.3, inSecond)}, noClock), fail, second, "floor"},
		{"both slow", suite, ofResource(0.3, CPU), fail, words("hardware socket 0", "hardware socket 1"), "floor"},
		{"both slow with no known clock", suite, with(ofResource(0.1, CPU), noClock), incomplete, nil, "not-judged"},
		{"a low clock under load", suite, ofResource(0.6, CPU), pass, nil, ""},
		{"a guest", suite, with(Fault{Scale: when(0.05, inSecond)}, oneGPU), pass, nil, "not-judged"},
		{"a laptop", suite, with(ofResource(0.05, CPU), laptop), pass, nil, "not-judged"},
		{"matrices beyond the cache", own("{use: host-gemm, with: {n: 4096}}"), ofResource(0.2, CPU), pass, nil, "not-judged"},
	} {
		c.run(t)
	}
}
