package nccl

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// largestAcross is where a sweep across nodes ends at the latest, unless max_size is given.
const largestAcross = manifests.Size(8 * gibibyte)

// Figures implements bench.Listed.
func (p *Params) Figures(across bool) (figures []bench.Figure) {
	run, largest := p.Collectives, manifests.Size(1<<40)
	if across {
		run, largest = run[:1], largestAcross
	}
	last := cmp.Or(p.MaxSize, p.lastSize(largest))
	for _, collective := range run {
		for size := p.MinSize; size <= last; size *= manifests.Size(p.Factor) {
			labels := record.Labels{labelCollective: collective, bench.LabelSize: strconv.FormatInt(int64(size), 10)}
			for _, metric := range p.Metrics() {
				figures = append(figures, bench.Figure{Metric: metric.Name, Labels: labels})
			}
		}
	}
	return figures
}

// CheckAcross implements bench.AcrossChecker.
func (p *Params) CheckAcross(manifests.Duration) error {
	if len(p.Collectives) > 1 && !slices.Equal(p.Collectives, collectives()) {
		return bench.Invalid("collectives",
			"an entry runs one collective across nodes, and this one names %d: give each an entry of its own",
			len(p.Collectives))
	}
	return nil
}
