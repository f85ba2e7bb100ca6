package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// repairLines tell each repair, and say so where no part was replaced.
func (l locale) repairLines(a *audit.Assessment) (lines []string) {
	for _, repair := range a.Repairs {
		var swaps []string
		for _, swap := range repair.Swaps {
			swaps = append(swaps, l.say("%s, serial %s → %s",
				l.tell(swap.Part, swap.PartPhrase), cmp.Or(swap.Old, l.say("none")), cmp.Or(swap.New, l.say("none"))))
		}
		what := l.say("replaced %s", strings.Join(swaps, "; "))
		if len(swaps) == 0 {
			what = l.say("NO PART with a serial was replaced")
		}
		line := l.say("%s failed, and was tested again on %s: %s.", repair.Node, day(repair.Time), what)
		if repair.Failed == "" {
			line = l.say("%s was tested anew on %s: %s.", repair.Node, day(repair.Time), what)
		}
		if len(repair.Swaps) > 0 && len(repair.Kept) > 0 {
			line = l.say("%s %s", line, l.say("The blamed part was kept: serial %s.", l.few(repair.Kept, 4)))
		}
		lines = append(lines, line)
	}
	return lines
}

// retries cautions against the nodes that failed, and were tested again with the same parts, or with the blamed one.
func (l locale) retries(a *audit.Assessment) (lines []string) {
	var unchanged, kept []string
	for _, repair := range a.Repairs {
		switch {
		case repair.Failed != "" && len(repair.Swaps) == 0:
			unchanged = append(unchanged, repair.Node)
		case len(repair.Kept) > 0:
			kept = append(kept, repair.Node)
		}
	}
	few := func(nodes []string) string {
		return text.Clip(l.few(slices.Compact(slices.Sorted(slices.Values(nodes))), 6), longestReason)
	}
	if unchanged != nil {
		lines = append(lines, l.say("Failed, and tested again with no swap on record: %s", few(unchanged)))
	}
	if kept != nil {
		lines = append(lines, l.say("Failed, and tested again with the blamed part still in it: %s", few(kept)))
	}
	return lines
}
