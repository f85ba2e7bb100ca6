package congestion_test

import (
	"encoding/json"
	"testing"

	congestionsim "github.com/gpu-acceptance/appliance/bench/congestion/sim"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/schedule"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func TestMain(m *testing.M) { sim.Main(m) }

func TestACongestedFabricPassesOnlyAfterARepairWithAllItsNodes(t *testing.T) {
	if testing.Short() {
		t.Skip("it seals and audits three deliveries")
	}
	key, err := keys.Generate("ed25519")
	if err != nil {
		t.Fatal(err)
	}
	const suite = "name: a\nbenchmarks: {use: host-tcp}\n" +
		"cluster: {use: congestion, with: {network: tcp}, limits: {metric: latency_factor, max: 3}}"
	fixed := sim.Delivery{Config: sim.Config{Suite: suite, Host: rig.Plain()}, Nodes: 8}
	congested := fixed
	congested.Across.Scale = func(_ string, w sim.Work) float64 {
		if w.Test == congestionsim.Loaded {
			return 0.1
		}
		return 1
	}
	before := sim.Cluster(t, congested, key)
	verdict := func(m sim.Members) record.Verdict {
		return sim.Assess(t, m.SealCluster(t, key), audit.Options{}).Results.Verdict
	}
	whole := before.Repair(t, sim.Repair{Delivery: fixed, Retest: []int{1, 2, 3, 4, 5, 6, 7, 8}}, key)
	inHalves := before.Repair(t, sim.Repair{Delivery: fixed, Retest: []int{1, 2, 3, 4}}, key).
		Repair(t, sim.Repair{Delivery: fixed, Retest: []int{5, 6, 7, 8}}, key)
	if verdict(before) != record.VerdictFail || verdict(whole) != record.VerdictPass ||
		verdict(inHalves) == record.VerdictPass {
		t.Errorf("it is %s, then %s, and %s in halves", verdict(before), verdict(whole), verdict(inHalves))
	}
}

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
