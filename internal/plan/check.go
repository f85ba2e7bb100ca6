package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Check is LoadNode, and also refuses an entry that can never pass, such as one with a limit on a label's
// value that no measurement has. Load lets those pass, since a bundle may hold one.
func Check(root manifests.Node) (*Suite, error) {
	suite, err := LoadNode(root)
	if err != nil {
		return nil, err
	}
	own, across := root.At("benchmarks"), root.At("cluster")
	if err := cmp.Or(
		checkLabels(suite.Entries, suite.resolved.Benchmarks, own), suite.checkFeasible(suite.Entries, false, own),
		checkLabels(suite.Cluster, suite.resolved.Cluster, across), suite.checkFeasible(suite.Cluster, true, across),
	); err != nil {
		return nil, err
	}
	return suite, nil
}

func checkLabels(entries []Entry, written []manifests.Entry, at manifests.Node) error {
	for i, entry := range entries {
		labelled, ok := entry.Benchmark.(bench.Labelled)
		if !ok {
			continue
		}
		known := labelled.LabelValues()
		for j, limit := range written[i].Limits {
			for _, key := range slices.Sorted(maps.Keys(limit.Where)) {
				label, value := strings.ToLower(strings.TrimSpace(key)), limit.Where[key]
				if values, closed := known[label]; closed {
					if err := manifests.Choose(label, &value, values...); err != nil {
						return at.Item(i).At("limits").Item(j).At("where").At(label).Errorf("%v", err)
					}
				}
			}
		}
	}
	return nil
}
