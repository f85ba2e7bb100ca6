package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// The kinds of statement, which are also the codes of their differences.
const (
	ofMeasurement = "measurement-differs"
	ofFinding     = "finding-differs"
	ofStep        = "step-result-differs"
	ofOrder       = "order-line-differs"
	ofPart        = "part-differs"
	ofNode        = "node-differs"
)

// statement is one thing that results say, without its wording.
type statement struct {
	kind, subject, value string
	record.Origin
}

func statements(results delivery.Summary) []statement {
	var all []statement
	for _, m := range results.Measurements {
		all = append(all, statement{
			ofMeasurement, Subject(m.Metric, m.Labels, m.Origin), number(m.Value) + " " + m.Unit, m.Origin,
		})
	}
	for _, f := range results.Findings {
		// A note does not affect the verdict, so it is not compared.
		if f.Status != record.Note {
			all = append(all, statementOf(f))
		}
	}
	for _, node := range results.Nodes {
		all = append(all, statement{kind: ofNode, subject: "node " + node.Name, value: string(node.Verdict)})
	}
	for _, s := range results.Steps {
		value := fmt.Sprintf("%s after %s", s.Status, text.Count(s.Attempts, "attempt"))
		if !s.Finished {
			value += ", unfinished"
		}
		all = append(all, statement{ofStep, "step " + s.ID, value, record.Origin{Benchmark: s.Benchmark, Step: s.ID}})
	}
	for _, line := range results.Order {
		all = append(all, statement{kind: ofOrder, subject: "the order's " + line.Item, value: string(line.Status)})
	}
	for _, part := range results.Parts {
		subject := strings.TrimSpace(part.Kind + " " + part.ID)
		all = append(all, statement{
			kind: ofPart, subject: subject, value: fmt.Sprintf("%s (%s)", part.Status, part.Cause),
		})
	}
	return all
}

func statementOf(f record.Finding) statement {
	name, value := "the finding "+f.Code, string(f.Status)
	if c := f.Check; c != nil {
		name = "the " + f.Code + " on " + c.Metric
		value += " at " + number(c.Value) + " " + c.Unit
		value += bound("min", c.Min) + bound("max", c.Max) + bound("warn", c.Warn)
	}
	return statement{ofFinding, Subject(name, f.Labels, f.Origin), value, f.Origin}
}

// Subject names a measurement or finding by its labels and its place in the run.
func Subject(name string, labels record.Labels, origin record.Origin) string {
	if len(labels) > 0 {
		name += " [" + labels.String() + "]"
	}
	if place := cmp.Or(origin.Step, origin.Benchmark); place != "" {
		name += " of " + place
	}
	if origin.Attempt > 1 {
		name += ", attempt " + strconv.Itoa(origin.Attempt)
	}
	return name
}

func number(value float64) string { return strconv.FormatFloat(value, 'g', -1, 64) }

func bound(name string, value *float64) string {
	if value == nil {
		return ""
	}
	return ", " + name + " " + number(*value)
}

// without gives the statements of all that others lacks, counting repeats.
func without(all, others []statement) []statement {
	left := make(map[statement]int, len(others))
	for _, s := range others {
		left[s]++
	}
	var rest []statement
	for _, s := range all {
		if left[s]--; left[s] < 0 {
			rest = append(rest, s)
		}
	}
	return rest
}

func sameMeasurement(a, b record.Measurement) bool {
	return a.Metric == b.Metric && a.Value == b.Value && a.Unit == b.Unit && a.Origin == b.Origin &&
		maps.Equal(a.Labels, b.Labels)
}

// checkClaim compares the sealed results with those that the bundle's own suite and raw output give today.
// A server's results are a summary with no nodes. older says that older revisions may explain a difference.
func (x *examination) checkClaim(suite *plan.Suite, claimed, found delivery.Summary, older bool) {
	check := x.Check(Recomputation)
	// Measurements are most of the statements, and seldom differ.
	if slices.EqualFunc(claimed.Measurements, found.Measurements, sameMeasurement) {
		claimed.Measurements, found.Measurements = nil, nil
	}
	said, shown := statements(claimed), statements(found)
	said, shown = without(said, shown), without(shown, said)
	verdict := cmp.Or(claimed.Verdict, "no verdict")
	if !older {
		if claimed.Verdict != found.Verdict {
			check.breach("verdict-differs", "the bundle claims %s, and its raw output gives %s", verdict, found.Verdict)
		}
		reportDifferences(check, said, shown)
		return
	}

	// An older release may have had other findings, but its verdict must still follow from them.
	if follows := grade.Judge(slices.Clone(claimed.Findings)); claimed.Verdict != follows {
		check.breach("verdict-differs", "the bundle claims %s, and its own findings give %s", verdict, follows)
	}
	x.Older.Regraded = claimed.Verdict != found.Verdict
	x.Older.addNew(found.Findings, shown)
	differs := len(said)+len(shown) > 0
	excused := func(s statement) bool { return s.kind != ofMeasurement || x.olderEntry(suite, s.Benchmark) }
	noteExcusedFigures(check, said, shown, excused)
	reportDifferences(check, slices.DeleteFunc(said, excused), slices.DeleteFunc(shown, excused))
	if differs {
		check.finish("worked out again; the sealed results differ, as those of older revisions may")
	}
}

// noteExcusedFigures names a sealed figure that is not today's. An older release may have read it so, but a false
// claim looks the same, and the reader may have been shown it.
func noteExcusedFigures(check *Check, said, shown []statement, excused func(statement) bool) {
	today := map[string]string{}
	for _, s := range shown {
		today[s.subject] = s.value
	}
	for _, s := range said {
		if value, both := today[s.subject]; both && s.kind == ofMeasurement && excused(s) {
			check.remark(OK, "older-figure", "%s: the bundle claims %s; its raw output gives %s, which counts",
				s.subject, s.value, value)
		}
	}
}

// checkNodeClaims finds a node that an older cluster's summary passes, though the same revisions had sealed that
// node's own bundle with another verdict. No upgrade explains that.
func (x *examination) checkNodeClaims(claimed delivery.Summary) {
	for _, s := range x.Servers {
		if s.Earlier || s.Older == nil || s.Older.Rules != x.revisions.Rules || len(s.Older.Benchmarks) > 0 {
			continue
		}
		passed := s.Index < len(claimed.Nodes) && claimed.Nodes[s.Index].Verdict == record.VerdictPass
		if passed && s.Claimed != record.VerdictPass && !s.Older.Regraded {
			x.Check(Recomputation).breach(ofNode,
				"node %s: the bundle claims PASS; the node's own bundle claims %s", s.Node, s.Claimed)
		}
	}
}

// addNew keeps the warnings and worse among the findings that the claim does not have.
func (o *Older) addNew(found []record.Finding, unclaimed []statement) {
	isNew := map[statement]bool{}
	for _, s := range unclaimed {
		isNew[s] = true
	}
	for _, f := range found {
		if f.Status.Rank() >= record.Warn.Rank() && len(o.NewFindings) < mostRemarks && isNew[statementOf(f)] {
			o.NewFindings = append(o.NewFindings, f)
		}
	}
}

// reportDifferences makes a breach of each statement that is only in the claim (said), or
// only in the raw output (shown).
func reportDifferences(check *Check, said, shown []statement) {
	instead := map[[2]string][]string{}
	for _, s := range shown {
		key := [2]string{s.kind, s.subject}
		instead[key] = append(instead[key], s.value)
	}
	for _, s := range said {
		key, value := [2]string{s.kind, s.subject}, "none"
		if values := instead[key]; len(values) > 0 {
			value, instead[key] = values[0], values[1:]
		}
		check.breach(s.kind, "%s: the bundle claims %s; its raw output gives %s", s.subject, s.value, value)
	}
	for _, s := range shown {
		if slices.Contains(instead[[2]string{s.kind, s.subject}], s.value) {
			check.breach(s.kind, "%s: the bundle leaves it out; its raw output gives %s", s.subject, s.value)
		}
	}
}
