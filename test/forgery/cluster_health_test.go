package forgery

import (
	"bytes"
	"maps"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/test/sim"
)

const xid = "NVRM: Xid (PCI:0000:18:00): 74, pid=4242, name=all_reduce_perf, NVLink: fatal error detected on link 3"

func rise(counter string, by uint64) func(*record.Fingerprint) {
	return func(f *record.Fingerprint) { f.RDMA[0].Ports[0].Counters[counter] += by }
}

func TestFaultsThatShowOnlyBetweenNodes(t *testing.T) {
	d := newRack(t)
	for name, c := range map[string]struct {
		fault sim.Fault
		exit  int
		says  string
	}{
		"an Xid":           {sim.Fault{LogDuring: []string{xid}}, 1, "Xid 74 during the run"},
		"a link flaps":     {sim.Fault{After: rise("link_downed", 1)}, 1, "link_downed rose by 1"},
		"a dirty cable":    {sim.Fault{After: rise("symbol_error", 5000)}, 1, "symbol_error rose by 5000"},
		"a few bit errors": {sim.Fault{After: rise("symbol_error", 3)}, 0, "4 PASS"},
		"a GPU is gone":    {sim.Fault{After: dropGPU}, 1, "gpu0002"},
		"heat under load": {sim.Fault{Sensors: func(_ record.Step, gpu string, s *record.Sample) {
			if gpu == gpu3 && *s.UtilisationPct > 0 {
				*s.Throttle = record.ThrottleSoftwareThermal
			}
		}}, 1, "heat cut its clocks"},
		"the sensors fall silent": {sim.Fault{Sensors: func(_ record.Step, _ string, s *record.Sample) {
			s.Seconds = min(s.Seconds, 1)
		}}, 3, "read for only 1 of"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := ok(audit.Assess(d.sealCluster(t, d.deliver(t, sim.Delivery{During: map[int]sim.Fault{2: c.fault}})),
				d.withChallenge()))
			if want(t, r, c.exit, "", c.says); verdicts(r) != "PASS "+string(r.Results.Verdict)+" PASS PASS" {
				t.Errorf("the nodes get %s", verdicts(r))
			}
		})
	}
}

func TestHealthBetweenNodesCannotBeLeftOut(t *testing.T) {
	d := newRack(t)
	honest := d.deliver(t, sim.Delivery{During: map[int]sim.Fault{2: {LogDuring: []string{xid}}}})
	cut := func(t *testing.T, own sim.Members) {
		drop(own, "host/3/")
		drop(own, "host/4/")
		edit(t, own, record.RunMember, func(r *record.Run) { r.Sessions = r.Sessions[:1] })
		own.Recount(t)
	}
	clean := func(change func(*record.Across)) func(*testing.T, sim.Members) {
		return func(t *testing.T, own sim.Members) {
			inLog(4, disguising("Xid"))(t, own)
			edit(t, own, record.RunMember, func(r *record.Run) { change(r.Sessions[1].Across) })
		}
	}
	for name, c := range map[string]struct {
		forge   func(*testing.T, sim.Members)
		watched bool
		says    string
	}{
		"the bundle ends before": {cut, true, "no record of its health"},
		"it is of another run": {
			clean(func(a *record.Across) { a.Cluster = "0123456789ab" }), true, "no record of its health",
		},
		"it ends before the work": {clean(func(a *record.Across) { *a.Seconds = 2 }), true, "no record of its health"},
		"it has no length":        {clean(func(a *record.Across) { a.Seconds = nil }), true, "no record of its health"},
		"none was to be kept":     {cut, false, "health was not recorded"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m, own := maps.Clone(honest), sim.Members{}
			inside := ok(bundles.Open(bytes.NewReader(m[record.NodeMember(2, 1)])))
			defer inside.Close()
			for _, name := range inside.Names()[1:] {
				own[name] = ok(inside.Read(name))
			}
			delete(own, record.ResultsMember)
			c.forge(t, own)
			edit(t, m, record.ClusterMember, func(cluster *record.Cluster) {
				cluster.Nodes[1].Bundle = m.PutNode(t, record.NodeMember(2, 1), own.Seal(t, d.vendor))
				cluster.Series[0].Bundles[1], cluster.Series[0].Watched = cluster.Nodes[1].Bundle.ID, c.watched
			})
			want(t, ok(audit.Assess(d.sealCluster(t, m), d.withChallenge())), 3, "", c.says)
		})
	}
}

func TestNodesOfAFailureThatBlamesNoneAreIncomplete(t *testing.T) {
	d := newDeal(t, rackOrder)
	for _, across := range []sim.Fabric{
		{SlowPorts: map[string]float64{"gpu0002 mlx5_0:1": 0.5}}, {SlowNodes: map[string]float64{"gpu0002": 0.5}},
	} {
		m := sim.Cluster(t, sim.Delivery{
			Config: sim.Config{Suite: rackOrder, SampleSeconds: 9}, Nodes: 2, Across: across,
		}, d.vendor)
		r := ok(audit.Assess(d.sealCluster(t, m), d.withNothing()))
		if want(t, r, 1, ""); verdicts(r) != "INCOMPLETE INCOMPLETE" {
			t.Errorf("the nodes get %s", verdicts(r))
		}
	}
}
