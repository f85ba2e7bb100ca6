package nccl

import (
	"cmp"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/manifests"
)

// largestAcross is where a sweep across nodes ends at the latest, unless max_size is given.
const largestAcross = manifests.Size(8 * gibibyte)

// Figures implements bench.Listed.
func (p *Params) Figures(across bool) []bench.Figure {
	run, largest := p.Collectives, manifests.Size(1<<40)
	if across {
		run, largest = run[:1], largestAcross
	}
	last := cmp.Or(p.MaxSize, p.lastSize(largest))
	var sizes []int64
	for size := p.MinSize; size <= last; size *= manifests.Size(p.Factor) {
		sizes = append(sizes, int64(size))
	}
	return bench.SweepFigures(p.Metrics(), run, sizes)
}

// CheckAcross implements bench.AcrossChecker.
func (p *Params) CheckAcross(manifests.Duration) error {
	return bench.OneAcross(p.Collectives, collectives())
}
