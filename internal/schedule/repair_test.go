package schedule_test

import (
	"math"
	"slices"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/schedule"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

// A repair runs one node's suite and then these rounds, so they are all that it adds to that suite's time.
func TestRepairOfOneNodeIn128AddsAtMostFiveMinutes(t *testing.T) {
	nodes := sim.Nodes(rig.HGX(), 128)
	series := record.Series{Repair: 1, Retested: []string{"gpu0017"}, Partners: []string{"gpu0016", "gpu0018"}}
	table, err := manifests.BuiltInHardware()
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"auto", "hgx-h100"} {
		text, _ := manifests.BuiltIn(name)
		suite, err := plan.Load(text)
		if err == nil {
			suite, err = suite.ForCluster([]*record.Fingerprint{nodes[0].Host}, table)
		}
		if err != nil {
			t.Fatal(err)
		}
		m, planned := schedule.ForSeries(suite, 1, nodes, series, schedule.History{}), 0.0
		estimate := m.Seconds()
		(&sim.Fabric{Nodes: nodes}).Drive(m, 1, func(attempt record.Attempt, _ map[string]record.Streams) {
			planned += attempt.Step.ExpectSeconds
			if !slices.ContainsFunc(attempt.Step.Processes, func(p record.Process) bool { return p.Node == "gpu0017" }) {
				t.Errorf("%s: %s does not touch the node", name, attempt.Step.Title)
			}
			for _, p := range attempt.Step.Processes {
				if !series.Tests(p.Node) {
					t.Errorf("%s: %s needs %s", name, attempt.Step.Title, p.Node)
				}
			}
		})
		t.Logf("%s: %.0f s planned, %.0f s estimated", name, planned, estimate)
		result := m.Result()
		if planned == 0 || planned > 300 || math.Abs(estimate-planned) > 1 || len(result.Doubts) > 0 {
			t.Errorf("%s: %.0f s planned, %.0f s estimated, in doubt %v", name, planned, estimate, result.Doubts)
		}
		if schedule.PartnersWanted(suite, 1) != len(series.Partners) {
			t.Errorf("%s wants %d partners", name, schedule.PartnersWanted(suite, 1))
		}
	}
}

func TestRepairTestsTwoRailsAtOnceOnlyIfTheyShareNothing(t *testing.T) {
	suite, err := plan.Load([]byte(`
name: rails
expect: {rdma: [{ports: 8, link: infiniband, rate: 400 Gb/s}]}
benchmarks: [{use: host-tcp}]
cluster: [{use: perftest}]`))
	if err != nil {
		t.Fatal(err)
	}
	series := record.Series{Repair: 1, Retested: []string{"gpu0001"}, Partners: []string{"gpu0002", "gpu0003"}}
	for oneNUMA, want := range map[bool]int{false: 8, true: 16} {
		nodes, rounds := sim.Nodes(rig.HGX(), 3), 0
		for _, adapter := range nodes[2].Host.RDMA {
			if oneNUMA {
				adapter.PCI.NUMA = new(0)
			}
		}
		m := schedule.ForSeries(suite, 1, nodes, series, schedule.History{})
		(&sim.Fabric{Nodes: nodes}).Drive(m, 1, func(record.Attempt, map[string]record.Streams) { rounds++ })
		if result := m.Result(); rounds != want || len(result.Doubts) > 0 {
			t.Errorf("one NUMA node %t: %d rounds, in doubt %v", oneNUMA, rounds, result.Doubts)
		}
	}
}
