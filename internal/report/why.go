package report

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// The top of a report gives so many reasons, each of so many bytes at most.
const (
	mostReasons   = 3
	longestReason = 330
)

// why says what was found that keeps a delivery from passing, the worst first.
func (l locale) why(r *Report) (lines []string) {
	add := func(status record.Status, subject, message string) {
		if status == statusOf(r.assessment.Verdict) && status != record.Pass {
			lines = append(lines, text.Clip(text.Join(": ", subject, message), longestReason))
		}
	}
	var others []record.Finding
	if r.cluster != nil {
		for _, a := range r.cluster.Actions {
			add(a.Status, text.Join(" ", a.Node, l.tell(a.Part, a.part)), l.tell(a.Message, a.message))
		}
		others = l.otherAcross(r.cluster)
	} else {
		for _, p := range r.Parts {
			add(p.Status, l.tell(p.Name, p.NamePhrase), l.tell(p.Message, p.Phrase))
		}
		others = r.untold(false)
	}
	// Beside a part that is named, the other findings are mostly its effects.
	if len(lines) == 0 {
		for _, told := range l.statements(others) {
			add(told.status, told.subject, told.message)
		}
	}
	if more := len(lines) - mostReasons; more > 0 {
		return append(lines[:mostReasons], l.say("%d more are in the report below.", more))
	}
	return lines
}
