//go:build linux

package cluster

import (
	"slices"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/tier"
)

func TestServingAndLayersNameACorruptRank(t *testing.T) {
	tier.Need(t, tier.PyTorch, tier.Root)
	l := lab.New(t)
	plant(l, "PLANT_NAN=1")
	l.Run(`
name: faults
benchmarks:
  - {use: infer, with: &two {device: cpu, ranks: 2, duration: 100ms}}
  - {use: layers, with: *two}
`, "--engine", "process", "--retries", "0").Exits(1)
	r := l.Report().Finds(record.Fail, "output", "not finite")
	var ranks []string
	for _, f := range r.Findings {
		if f.Status == record.Fail {
			ranks = append(ranks, f.Labels["rank"])
		}
	}
	// Two batch sizes, and two layers both ways.
	if !slices.Equal(ranks, slices.Repeat([]string{"1"}, 6)) || len(r.Values("infer", "tokens")) != 2 || len(r.Values("layers", "rate")) != 4 {
		t.Errorf("it found %+v, and measured %+v", r.Findings, r.Measurements)
	}
}
