package delivery_test

import (
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func TestTheOrderedNumberOfNodes(t *testing.T) {
	config := sim.Config{SampleSeconds: 3, Suite: `
name: rack
expect: {nodes: 3}
benchmarks: [{use: gemm, with: {types: [bf16], duration: 6s}}]
`}
	key := ok(keys.Generate(""))
	for _, c := range []struct {
		delivery sim.Delivery
		found    string
		want     record.Verdict
	}{
		{sim.Delivery{Nodes: 3}, "3", record.VerdictPass},
		{sim.Delivery{Nodes: 2}, "2", record.VerdictFail},
		{sim.Delivery{Nodes: 3, Absent: map[int]string{2: "it is off"}}, "3", record.VerdictIncomplete},
	} {
		c.delivery.Config = config
		s := graded(sim.Cluster(t, c.delivery, key))
		if s.Verdict != c.want || len(s.Order) != 1 || s.Order[0].Delivered != c.found {
			t.Errorf("%d nodes give %s, %v, want %s", c.delivery.Nodes, s.Verdict, s.Order, c.want)
		}
	}
	alone := sim.Assess(t, sim.Run(t, config).Seal(t, key), audit.Options{})
	if got := alone.Results; got.Verdict != record.VerdictIncomplete || got.Order[0].Delivered != "1" {
		t.Errorf("one server of three audits as %s, with %v", got.Verdict, got.Order)
	}
}
