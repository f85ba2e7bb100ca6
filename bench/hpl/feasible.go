package hpl

import (
	"strconv"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// fixesGrid is true of settings that fit only one number of ranks.
func (set settings) fixesGrid() bool { return set.P != 0 || set.Q != 0 || set.Dat != "" }

// CheckAcross implements bench.AcrossChecker.
func (set settings) CheckAcross(manifests.Duration) error {
	key := "p"
	if set.Dat != "" {
		key = "dat"
	}
	if set.fixesGrid() {
		return bench.Invalid(key, "p, q and dat fit one number of ranks, and groups of nodes differ in size: "+
			"take them out of this entry")
	}
	return nil
}

// Figures implements bench.Listed. Only an input file of the suite's own can ask for several runs.
func (set settings) Figures(bool) []bench.Figure {
	labels := record.Labels{}
	if set.Dat == "" {
		labels["run"] = ""
		if set.NB > 0 {
			labels["nb"] = strconv.Itoa(set.NB)
		}
	}
	return []bench.Figure{{Metric: rate().Name, Labels: labels}, {Metric: ratePerGPU().Name, Labels: labels}}
}
