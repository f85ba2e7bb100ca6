package run

import (
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// checkOrder holds the host against the order. In a cluster, the coordinator counts the nodes.
func (s *session) checkOrder() ([]record.Finding, []record.OrderLine) {
	findings, lines := grade.Order(s.Suite, s.host)
	if s.node != nil {
		return findings, lines
	}
	more, line := grade.NodeCount(s.Suite, 1, false)
	return slices.Concat(findings, more), slices.Concat(line, lines)
}

// tellOrder says before the first step that the run cannot pass. It goes on, since its evidence is of use all the same.
func (s *session) tellOrder() {
	findings, _ := s.checkOrder()
	verdict := grade.Judge(findings)
	if s.node != nil || verdict == record.VerdictPass {
		return
	}
	const most = 10
	for _, f := range findings[:min(len(findings), most)] {
		s.Progress.Note(text.Clip(strings.Join(strings.Fields(
			strings.ToUpper(string(f.Status))+" "+f.Labels.String()+" "+f.Message), " "), 1000))
	}
	s.Progress.Note("The order is not met, so this run will be " + string(verdict) +
		" at best. It goes on: press Ctrl-C to stop it, and `appliance doctor` says what to fix.")
}
