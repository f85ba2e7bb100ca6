package delivery_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/test/sim"
)

const suite = `
name: rack
expect: {rdma: [{ports: 8, link: infiniband, rate: 400 Gb/s}]}
benchmarks: [{use: gemm, with: {types: [bf16], duration: 6s}}]
cluster: [{use: nccl-tests, with: {collectives: [all_reduce]}, limits: [{metric: busbw, where: {size: 8 GiB}, min: 300 GB/s}]}]
`

func ok[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func deliver(t testing.TB, d sim.Delivery) sim.Members {
	d.Suite, d.Nodes, d.SampleSeconds = suite, 4, 3
	return sim.Cluster(t, d, ok(keys.Generate("")))
}

func graded(m sim.Members) *delivery.Summary {
	return ok(audit.GradeDelivery(ok(evidence.ReadFiles(m.Files()))))
}

func edit(t *testing.T, m sim.Members, change func(*record.Cluster)) {
	cluster := ok(evidence.ReadFiles(m.Files())).Cluster
	change(&cluster)
	m.Put(t, record.ClusterMember, cluster)
}

func TestOutliersAndFirmware(t *testing.T) {
	s := graded(deliver(t, sim.Delivery{Faults: map[int]sim.Fault{
		2: {Scale: sim.Slow(gpu, sim.Compute, 0.8)},
		3: {Host: func(f *record.Fingerprint) { f.OS.Kernel = "4.0" }},
	}}))
	if len(s.Outliers) == 0 || s.Verdict != record.VerdictPass || len(s.Duplicates) > 0 {
		t.Fatalf("got %s, %v, %v", s.Verdict, s.Outliers, s.Duplicates)
	}
	for _, o := range s.Outliers {
		if o.Node != "gpu0002" || o.Device != "gpu="+gpu || o.Behind < 16 || o.Behind > 24 {
			t.Errorf("got %+v", o)
		}
	}
	if f := s.Firmware; len(f) != 1 || f[0].What != "kernel" ||
		!slices.Equal(f[0].Versions[1].Nodes, []string{"gpu0003"}) {
		t.Errorf("got %+v", f)
	}
}

func TestTheCoordinatorsWarningsAreFindings(t *testing.T) {
	m := deliver(t, sim.Delivery{})
	edit(t, m, func(c *record.Cluster) { c.Sessions[0].Warnings = []string{"gpu0002's clock is off."} })
	if s := graded(m); s.Verdict != record.VerdictPass || s.Findings[0].Message != "gpu0002's clock is off." {
		t.Errorf("got %s, %+v", s.Verdict, s.Findings)
	}
}

func TestStartingAgainClearsNoFault(t *testing.T) {
	m := deliver(t, sim.Delivery{Across: sim.Fabric{SlowNodes: map[string]float64{"gpu0003": 0.5}}})
	for name, data := range deliver(t, sim.Delivery{}) {
		if rest, found := strings.CutPrefix(name, "steps/1/"); found {
			m["steps/2/"+rest] = data
		}
	}
	edit(t, m, func(c *record.Cluster) { c.Series = append(c.Series, c.Series[0]) })
	if s := graded(m); s.Verdict != record.VerdictFail ||
		s.Nodes[2].Verdict != record.VerdictFail || len(s.Steps) != 1 {
		t.Errorf("got %s, %+v", s.Verdict, s.Nodes)
	}
}

func TestNothingPassesByOmission(t *testing.T) {
	healthy := deliver(t, sim.Delivery{})
	round := record.RoundDir(1, "round-00001", 1)
	for name, leaveOut := range map[string]func(sim.Members){
		"the step":   func(m sim.Members) { delete(m, round.Record()) },
		"its logs":   func(m sim.Members) { delete(m, round.Logs()) },
		"the series": func(m sim.Members) { edit(t, m, func(c *record.Cluster) { c.Series = nil }) },
		"a node of the series": func(m sim.Members) {
			edit(t, m, func(c *record.Cluster) { c.Series[0].Bundles = c.Series[0].Bundles[1:] })
		},
		"a node's bundle": func(m sim.Members) {
			edit(t, m, func(c *record.Cluster) { c.Nodes = append(c.Nodes, record.ClusterNode{Name: "late"}) })
		},
		"a benchmark of the suite": func(m sim.Members) {
			m[record.SuiteMember] = []byte(strings.Replace(suite, "benchmarks: [", "benchmarks: [{use: memory}, ", 1))
		},
	} {
		m := maps.Clone(healthy)
		if leaveOut(m); graded(m).Verdict != record.VerdictIncomplete {
			t.Errorf("without %s, the verdict is %s", name, graded(m).Verdict)
		}
	}
}

// Whatever cluster.json says, a pass needs every node that is inside.
func FuzzCluster(f *testing.F) {
	healthy := deliver(f, sim.Delivery{})
	f.Add(healthy[record.ClusterMember])
	f.Add(ok(json.Marshal(record.Cluster{Nodes: []record.ClusterNode{{Name: "a"}}, Series: []record.Series{{}}})))
	f.Fuzz(func(t *testing.T, cluster []byte) {
		m := maps.Clone(healthy)
		m[record.ClusterMember] = cluster
		e, err := evidence.ReadFiles(m.Files())
		if err != nil {
			return
		}
		if s, err := audit.GradeDelivery(e); err == nil && s.Verdict == record.VerdictPass && len(e.Places()) != 4 {
			t.Errorf("it passes with %d bundles", len(e.Places()))
		}
	})
}
