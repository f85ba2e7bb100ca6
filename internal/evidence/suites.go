package evidence

import (
	"crypto/sha256"
	"encoding/json"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Suites loads each suite once: that takes longer than grading a node by it.
type Suites struct {
	loaded Memo[[sha256.Size]byte, *plan.Suite]
	fitted Memo[fit, *plan.Suite]
	parts  Memo[*plan.Suite, string]
	// records lets the nodes share what their records have in common.
	records record.Decoder
}

type fit struct {
	suite *plan.Suite
	rows  [sha256.Size]byte
}

// Load is plan.Load. The same text gives the same pointer.
func (s *Suites) Load(data []byte) (*plan.Suite, error) {
	return s.loaded.Get(sha256.Sum256(data), func() (*plan.Suite, error) { return plan.Load(data) })
}

// For is suite.For. Hosts that match the same rows get the same pointer.
func (s *Suites) For(suite *plan.Suite, host *record.Fingerprint, table manifests.Hardware) (*plan.Suite, error) {
	rows, err := json.Marshal(table.With(suite.Hardware).For(host))
	if err != nil {
		return nil, err
	}
	return s.fitted.Get(fit{suite, sha256.Sum256(rows)}, func() (*plan.Suite, error) { return suite.For(host, table) })
}

// Same reports whether a node ran its cluster's suite. The hardware rows depend on the host, so they may differ.
// Only a replay may fix GEMM shapes that the cluster's suite leaves open, since a small shape is an easier test.
func (s *Suites) Same(node, cluster *plan.Suite, replay bool) bool {
	part := func(suite *plan.Suite) string {
		text, _ := s.parts.Get(suite, func() (string, error) { return string(suite.NodePart()), nil })
		return text
	}
	return part(node) == part(cluster) || replay && node.Repeats(cluster)
}
