package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/internal/audit"
)

// repairLines tell each repair, and say so where no part was replaced.
func (l locale) repairLines(a *audit.Assessment) (lines []string) {
	for _, repair := range a.Repairs {
		var swaps []string
		for _, swap := range repair.Swaps {
			swaps = append(swaps, l.say("%s, serial %s → %s",
				swap.Part, cmp.Or(swap.Old, l.say("none")), cmp.Or(swap.New, l.say("none"))))
		}
		what := l.say("replaced %s", strings.Join(swaps, "; "))
		if len(swaps) == 0 {
			what = l.say("NO PART with a serial was replaced")
		}
		if repair.Failed == "" {
			lines = append(lines, l.say("%s was tested anew on %s: %s.", repair.Node, day(repair.Time), what))
		} else {
			lines = append(lines, l.say("%s failed, and was tested again on %s: %s.",
				repair.Node, day(repair.Time), what))
		}
	}
	return lines
}

// retried names the nodes that failed, and were tested again with the same parts.
func retried(a *audit.Assessment) (nodes []string) {
	for _, repair := range a.Repairs {
		if repair.Failed != "" && len(repair.Swaps) == 0 && !slices.Contains(nodes, repair.Node) {
			nodes = append(nodes, repair.Node)
		}
	}
	return nodes
}
