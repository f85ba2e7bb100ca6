package report

import (
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/internal/audit"
)

// shownBenchmarks is how many a part of the line names. JSON has them all.
const shownBenchmarks = 4

// Covers says in one English line what the verdict covers. It is empty after a breach.
func Covers(a *audit.Assessment) string { return locale{}.covers(a) }

func (l locale) covers(a *audit.Assessment) string {
	c := a.Coverage
	if c == nil {
		return ""
	}
	byMetric := func(t audit.Topic) string { return t.Benchmark + " " + strings.Join(t.Metrics, "/") }
	unjudged := l.topics(a, c.NotJudged, func(t audit.Topic) string {
		if c.Judged.Has(t.Benchmark) {
			return byMetric(t)
		}
		return t.Benchmark
	})
	untested := l.topics(a, c.NotTested, func(t audit.Topic) string {
		if t.Nodes == 0 && (c.Judged.Has(t.Benchmark) || c.NotJudged.Has(t.Benchmark)) {
			return l.say("part of %s", t.Benchmark)
		}
		return t.Benchmark
	})
	if n := len(c.NoHardware); n > 1 {
		untested = append(untested, l.say("%d benchmarks for absent hardware", n))
	} else if n == 1 {
		untested = append(untested, l.say("%s (no such hardware)", c.NoHardware[0].Benchmark))
	}
	if len(untested) == 0 {
		untested = []string{l.say("nothing that the suite asks for")}
	}
	line := l.say("Judged: %s. Measured, not judged: %s. Not tested: %s.",
		l.list(l.topics(a, c.Judged, func(t audit.Topic) string { return t.Benchmark })),
		l.list(unjudged), l.list(untested))
	if len(c.FloorsChanged) > 0 {
		floors := l.topics(a, c.FloorsChanged, byMetric)
		line = l.say("%s Floors that the suite moved or waived: %s.", line, l.list(floors))
	}
	return line
}

func (l locale) list(names []string) string {
	if len(names) == 0 {
		return l.say("nothing")
	}
	if l.lang == Chinese {
		return strings.Join(names, "、")
	}
	return strings.Join(names, ", ")
}

// topics names a list, with the benchmarks last. nameOf names one of those.
func (l locale) topics(a *audit.Assessment, list audit.Topics, nameOf func(audit.Topic) string) []string {
	var others, benchmarks []string
	for _, t := range list {
		name := l.topic(t, nameOf)
		if t.Nodes > 0 && t.Nodes < len(a.Nodes) && t.Kind != audit.KindNode {
			name = l.say("%s on %s", name, l.nodeCount(t.Nodes))
		}
		if t.Kind == audit.KindBenchmark {
			benchmarks = append(benchmarks, name)
		} else {
			others = append(others, name)
		}
	}
	if more := len(benchmarks) - shownBenchmarks; more > 1 {
		benchmarks = append(benchmarks[:shownBenchmarks], l.say("%d more benchmarks", more))
	}
	return slices.Concat(others, benchmarks)
}

func (l locale) topic(t audit.Topic, nameOf func(audit.Topic) string) string {
	switch t.Kind {
	case audit.KindHealth:
		return l.say("health records")
	case audit.KindKernelErrors:
		return l.say("unknown errors in the kernel log")
	case audit.KindOrder:
		return l.say("the order")
	case audit.KindGPU:
		return l.say("GPUs")
	case audit.KindNPUCompute:
		return l.say("NPU compute")
	case audit.KindRDMA:
		return l.say("RDMA ports")
	case audit.KindBMC:
		return l.say("the BMC")
	case audit.KindAcross:
		return l.say("links between servers")
	case audit.KindNode:
		return l.nodeCount(t.Nodes)
	default:
		return nameOf(t)
	}
}
