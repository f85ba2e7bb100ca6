package train

import (
	"cmp"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// measureSharded takes the results of all ranks, and those that they gave alone.
func (p *Params) measureSharded(r *bench.Reading, alone, sharded []result) {
	bySpeed := func(a, b result) int { return cmp.Compare(a.Tokens, b.Tokens) }
	whole := slices.MinFunc(sharded, bySpeed)
	p.measure(r, whole.line, whole.test())
	// Against the slowest rank alone, this is the cost of the links and not that of a slow GPU.
	if len(alone) == len(sharded) {
		if base := slices.MinFunc(alone, bySpeed); base.Layers == whole.Layers {
			r.Measure(p.scaling(), 100*whole.Tokens/base.Tokens, whole.test())
		}
	}

	// Collectives make all steps equally long, so only a rank's own work shows who holds the others up.
	byWork := slices.SortedStableFunc(slices.Values(sharded), func(a, b result) int {
		return cmp.Compare(a.ComputeSeconds.Median, b.ComputeSeconds.Median)
	})
	usual := byWork[(len(byWork)-1)/2].ComputeSeconds.Median
	r.Fact("slowest rank "+whole.Model, byWork[len(byWork)-1].rank.String())
	var order []string
	slowest := map[string]result{}
	for _, one := range sharded {
		// In a group, a node's slowest rank stands for it.
		key := cmp.Or(one.rank.labels[bench.LabelNode], one.rank.String())
		known, seen := slowest[key]
		if !seen {
			order = append(order, key)
		}
		if one.ComputeSeconds.Median > known.ComputeSeconds.Median {
			slowest[key] = one
		}
	}
	for _, key := range order {
		labels := slowest[key].rank.labels
		if node := labels[bench.LabelNode]; node != "" {
			labels = record.Labels{bench.LabelNode: node}
		}
		r.Measure(p.rankSpeed(), 100*usual/slowest[key].ComputeSeconds.Median, whole.test().With(labels))
	}
}
