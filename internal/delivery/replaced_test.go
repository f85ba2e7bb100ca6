package delivery_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/sim"
)

// again gives the third node a further, healthy bundle, and the cluster a further series that passes.
func again(t *testing.T, m sim.Members, later time.Duration, merged bool) {
	own := sim.New(t, sim.Config{Suite: suite, SampleSeconds: 3}).Run(t, 7, 3)
	for n := 1; n <= 2; n++ {
		var host record.Fingerprint
		ok(0, json.Unmarshal(own[record.FingerprintMember(n)], &host))
		sim.Connect(&host, 3)
		own.Put(t, record.FingerprintMember(n), host)
	}
	var run record.Run
	ok(0, json.Unmarshal(own[record.RunMember], &run))
	run.Sessions[0].Started = run.Sessions[0].Started.Add(later)
	own.Put(t, record.RunMember, run)
	for name, data := range deliver(t, sim.Delivery{}) {
		if rest, found := strings.CutPrefix(name, "steps/1/"); found {
			m["steps/2/"+rest] = data
		}
	}
	edit(t, m, func(c *record.Cluster) {
		node := &c.Nodes[2]
		node.Earlier = []record.NodeBundle{*node.Bundle}
		node.Bundle = m.PutNode(t, record.NodeMember(3, 2), own.Seal(t, ok(keys.Generate(""))))
		var series record.Series
		for _, n := range c.Nodes {
			series.Bundles = append(series.Bundles, n.Bundle.ID)
		}
		c.Series = append(c.Series, series)
		if merged {
			c.Merges = []record.Merge{{Bundles: []string{node.Bundle.ID}}}
		}
	})
}

func TestOnlyALaterTestThatIsMergedClearsAFault(t *testing.T) {
	between := sim.Delivery{Across: sim.Fabric{SlowNodes: map[string]float64{"gpu0003": 0.5}}}
	own := sim.Delivery{Faults: map[int]sim.Fault{3: {Scale: sim.Slow(gpu, sim.Compute, 0.1)}}}
	wrong := sim.Delivery{Faults: map[int]sim.Fault{3: {Wrong: func(sim.Work) bool { return true }}}}
	for name, c := range map[string]struct {
		first  sim.Delivery
		later  time.Duration
		merged bool
		want   record.Verdict
	}{
		"between nodes, resumed":   {between, time.Hour, false, record.VerdictFail},
		"between nodes, merged":    {between, time.Hour, true, record.VerdictPass},
		"its own, resumed":         {own, time.Hour, false, record.VerdictFail},
		"its own, merged":          {own, time.Hour, true, record.VerdictPass},
		"a wrong result, merged":   {wrong, time.Hour, true, record.VerdictFail},
		"its own, an older merged": {own, -time.Hour, true, record.VerdictIncomplete},
	} {
		m := deliver(t, c.first)
		again(t, m, c.later, c.merged)
		if s := graded(m); s.Verdict != c.want || s.Nodes[2].Verdict != c.want {
			t.Errorf("%s: got %s, %+v", name, s.Verdict, s.Nodes[2])
		}
	}
}
