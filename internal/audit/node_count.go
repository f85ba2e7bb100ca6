package audit

import (
	"slices"

	"github.com/gpu-acceptance/appliance/internal/grade"
)

// checkAloneAgainstOrder keeps one server from passing for an order of several. Its sealed results
// cannot say so, since they also count in a delivery that the bundle is merged into.
func (x *examination) checkAloneAgainstOrder(server *Server) {
	findings, lines := grade.NodeCount(server.Evidence.Suite, 1, false)
	if lines == nil {
		return
	}
	x.Results.Order = slices.Concat(lines, x.Results.Order)
	x.decide(x.Results, findings)
	server.Results = x.Results
}
