package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// labelGroup marks the figures of a part of the cluster, which ran only to find a bad node.
const labelGroup = "group"

// acrossSection sums the cross-node figures up over all pairs, or groups of a size.
func (l locale) acrossSection(c *cluster) section {
	s := section{ID: "across", Title: l.say("Tests across nodes"), Note: l.say("Nothing was tested across nodes.")}
	if len(c.Steps) > 0 {
		finished := slices.DeleteFunc(slices.Clone(c.Steps), func(step record.StepResult) bool {
			return !step.Finished
		})
		s.Note = l.say("%s, %d of %d steps finished", c.suite.Name, len(finished), len(c.Steps))
	}
	s.Grids = l.burnIns(c)
	measurements := slices.DeleteFunc(slices.Clone(c.Measurements), func(m record.Measurement) bool {
		return m.Labels[labelGroup] != ""
	})
	// Between nodes, a figure has no finding if it passed or if its port is blamed.
	// Its limit then comes from the suite, and its result from its round.
	limits, results, rounds := map[string][]plan.Limit{}, map[string]record.Status{}, map[string]record.Status{}
	var findings, passes []record.Finding
	for _, step := range c.Steps {
		rounds[step.ID] = step.Status
	}
	for i, m := range measurements {
		measurements[i].Labels = anywhere(m.Labels)
		key := railTest(m)
		if len(limits[key]) == 0 {
			limits[key] = c.limitsOn(m)
			if len(limits[key]) > 0 {
				passes = append(passes, record.Finding{
					Status: record.Pass, Labels: measurements[i].Labels, Origin: m.Origin,
					Check: &record.Check{Metric: m.Metric},
				})
			}
		}
		if status := rounds[m.Step]; status == record.Fail || status == record.Incomplete && results[key] == "" {
			results[key] = status
		}
	}
	unheld := map[string]bool{}
	for _, f := range c.Findings {
		if f.Code == "limit-unmatched" && len(f.Labels) > 0 {
			unheld[f.Benchmark] = true
		}
		if f.Check != nil {
			f.Labels = anywhere(f.Labels)
			findings = append(findings, f)
		}
	}
	table := grid{Class: "devices", Head: []string{
		l.say("Benchmark"), l.say("Metric"), l.say("Measured"), l.say("Limit"), l.say("Result"),
	}}
	for _, r := range l.summedUp(measurements, append(findings, passes...), nil) {
		key, _ := rowKey(r.benchmark, r.metric, r.labels)
		limit, result := l.say("none"), cell{Text: "-"}
		if r.worst != nil {
			limit = cmp.Or(l.suiteLimits(limits[key]), l.bounds(r.worst.Check))
			if status := cmp.Or(results[key], r.worst.Status); r.worst.Status == record.Fail {
				result = l.mark(record.Fail)
			} else if status != record.Pass || !unheld[r.benchmark] {
				result = l.mark(status)
			}
		}
		metric := text.Join(" ", r.metric, readable(r.labels))
		table.add(append(cells(r.benchmark, metric, l.measured(r), limit), result)...)
	}
	s.Grids = append(s.Grids, l.cut(table, mostFigures))
	return s
}

// burnIns tells how long the nodes were under load. The table of figures has only the range of the slices.
func (l locale) burnIns(c *cluster) []grid {
	table := grid{Head: []string{l.say("Benchmark"), l.say("Burn-in")}}
	for _, f := range c.Findings {
		if f.Code == "burn-in" || f.Code == "burn-in-short" {
			table.add(cells(f.Benchmark, l.tell(f.Message, f.Phrase))...)
		}
	}
	if len(table.Rows) == 0 {
		return nil
	}
	return []grid{table}
}

func (c *cluster) limitsOn(m record.Measurement) (limits []plan.Limit) {
	for _, entry := range c.suite.Cluster {
		for _, limit := range entry.Limits {
			if entry.Name == m.Benchmark && limit.Matches(m) {
				limits = append(limits, limit)
			}
		}
	}
	return limits
}

// suiteLimits gives limits as the suite has them, since a share or a median is another figure for each pair.
func (l locale) suiteLimits(limits []plan.Limit) string {
	var told []string
	for _, limit := range limits {
		parts := []string{l.bounds(&record.Check{Min: limit.Min, Max: limit.Max, Warn: limit.Warn})}
		if limit.Share != nil {
			parts = append(parts, l.levels(*limit.Share, func(level string) string {
				return l.say("%s%% of the rated speed", level)
			}))
		}
		if limit.Peers != nil {
			parts = append(parts, l.levels(*limit.Peers, func(level string) string {
				return l.say("%s%% off the median", level)
			}))
		}
		if one := text.Join("; ", parts...); limit.WarnOnly {
			told = append(told, l.say("warn")+" "+one)
		} else {
			told = append(told, one)
		}
	}
	return text.Join("; ", told...)
}

func (l locale) levels(levels plan.Levels, word func(string) string) string {
	if levels.Fail == nil {
		return l.say("warn") + " " + word(short(*levels.Warn))
	}
	return word(short(*levels.Fail))
}

// fewPairs is how many findings of one rail's pairs are told singly. A slow switch gives one for each of its ports.
const fewPairs = 4

// crowd is the findings of pairs that have the same result on one rail.
type crowd struct {
	benchmark, rail string
	status          record.Status
}

func crowdOf(f record.Finding) crowd { return crowd{f.Benchmark, f.Labels[bench.LabelRail], f.Status} }

func crowdsOf(findings []record.Finding) map[crowd]int {
	crowds := map[crowd]int{}
	for _, f := range findings {
		if f.Labels[bench.LabelPeerNode] != "" {
			crowds[crowdOf(f)]++
		}
	}
	return crowds
}

// otherAcross rewrites the findings of pairs and groups for people.
// It names the two ends in place of labels, and drops a fix that is meant for one part.
func (l locale) otherAcross(c *cluster) (told []record.Finding) {
	crowds := crowdsOf(c.others)
	for _, f := range c.others {
		switch n := crowds[crowdOf(f)]; {
		case f.Code == "left-out" && f.Labels[bench.LabelRail] != "":
			// Each later test on a rail would tell of the blamed port again.
			continue
		case f.Labels[bench.LabelPeerNode] != "" && n == 0:
			// The first finding of this rail was shown for all of them.
			continue
		case f.Labels[bench.LabelPeerNode] != "":
			f.Step = text.Join(" ", f.Benchmark, f.Labels["test"])
			if f.Status.Rank() < record.Incomplete.Rank() {
				// Only a failure's message names the ends.
				f.Step += " " + pairOf(f.Labels)
			}
			if n > fewPairs {
				crowds[crowdOf(f)], f.Step = 0, l.say("%s, the first of %d like it", f.Step, n)
			}
			f.Labels = record.Labels{
				bench.LabelRail: f.Labels[bench.LabelRail], bench.LabelSize: f.Labels[bench.LabelSize],
			}
			maps.DeleteFunc(f.Labels, func(_, value string) bool { return value == "" })
		case f.Labels[bench.LabelNodes] != "" && f.Check != nil:
			var blamed []string
			for _, b := range c.Blamed {
				if b.Benchmark == f.Benchmark && f.Status == record.Fail {
					blamed = append(blamed, b.Node)
				}
			}
			f.Step = ""
			if len(blamed) > 0 {
				f.Fix = l.say("Smaller groups traced it to %s.", l.few(blamed, 8))
			}
		}
		told = append(told, f)
	}
	return told
}
