package replay

import (
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/test/sim"
)

func TestReplayRepeatsABurnIn(t *testing.T) {
	v := deliver(t, `
name: rack
benchmarks: [{use: gemm, with: {types: [bf16], duration: 6s}}]
cluster: [{use: nccl-tests, duration: 10m, slice: 5m, with: {collectives: [all_reduce], min_size: 8 GiB}}]
`, sim.Delivery{Nodes: 2})
	here := site{nodes: []string{"a", "b"}, servers: []int{2, 1}}
	if outcome, said := here.replay(t, v); !outcome.Reproduced || !strings.Contains(said, "burn-in: 10m0s") {
		t.Errorf("the same nodes:\n%s", said)
	}
	here.across.SlowNodes = map[string]float64{"b": 0.8}
	if outcome, said := here.replay(t, v); outcome.Reproduced {
		t.Errorf("with a slow node:\n%s", said)
	}
}
