package rdma

import (
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

func TestTheGradedCountersAreThoseThatAreReadTwice(t *testing.T) {
	for _, row := range portTable(400).Rows {
		for _, name := range row.Names {
			port := record.Port{Counters: map[string]uint64{name: 1}}
			host := record.Fingerprint{RDMA: []record.Adapter{{Ports: []record.Port{port}}}}
			if graded := row.Information == ""; host.HasKernelCounts() != graded {
				t.Errorf("%s: graded is %t, and read twice is not", name, graded)
			}
		}
	}
}
