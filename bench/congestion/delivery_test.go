package congestion_test

import (
	"encoding/json"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/schedule"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func TestAThousandNodesFitInABundle(t *testing.T) {
	if testing.Short() {
		t.Skip("it simulates 8,192 processes")
	}
	nodes := sim.Nodes(rig.HGX(), 1024)
	m := schedule.New(load(t, "limits: {metric: latency_factor, max: 3}"), 1, nodes)
	(&sim.Fabric{Nodes: nodes}).Drive(m, 1, func(attempt record.Attempt, streams map[string]record.Streams) {
		step, err := json.MarshalIndent(attempt, "", "  ")
		logs := 0
		for _, s := range streams {
			logs += len(s.Stdout)
		}
		t.Logf("%d processes: a record of %d MiB, and %d MiB of logs", len(streams), len(step)>>20, logs>>20)
		if err != nil || len(step)+logs > evidence.MaxRecord/4 {
			t.Errorf("the step takes %d bytes: %v", len(step)+logs, err)
		}
	})
	if r := m.Result(); record.Worst(r.Findings) != record.Pass || len(r.Measurements) != 8*10 {
		t.Errorf("%d measurements, and %+v", len(r.Measurements), r.Findings)
	}
}
