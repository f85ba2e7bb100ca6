package delivery

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/grade"
)

// countNodes holds the number of nodes against the order. One that was not tested counts, and has its own finding.
func (s *Summary) countNodes(e cluster, tested []named) {
	hosts := make([]*record.Fingerprint, len(tested))
	for i, node := range tested {
		hosts[i] = node.Host
	}
	tooFew, order := grade.NodeCount(e.Suite, len(s.Nodes)-grade.Repeats(hosts), e.Cluster.Replays == nil)
	s.Findings, s.Order = append(s.Findings, tooFew...), order
}
