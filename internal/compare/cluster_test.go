package compare

import (
	"maps"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func TestNodesPairByNameThenBySerial(t *testing.T) {
	a := []delivery.Node{{Name: "a", Serial: "S1"}, {Name: "b", Serial: "S2"}, {Name: "c", Serial: "Not Specified"}}
	b := []delivery.Node{{Name: "x", Serial: "s2"}, {Name: "A", Serial: "S9"}, {Name: "y", Serial: "Not Specified"}}
	if got := pairNodes(a, b, nil); !maps.Equal(got, map[int]int{0: 1, 1: 0}) {
		t.Errorf("the pairs are %v", got)
	}
}

func TestFiguresAcrossNodesFollowThePortWhoeverItsPartners(t *testing.T) {
	ring := func(slow string, names ...string) *Delivery {
		f := emptyCluster()
		for i, name := range names {
			peer, value := names[(i+1)%len(names)], 390.0
			if name == slow || peer == slow {
				value = 190
			}
			f.Summary.Nodes = append(f.Summary.Nodes, delivery.Node{Name: name, ID: name, Verdict: record.VerdictPass})
			f.Summary.Measurements = append(f.Summary.Measurements, record.Measurement{
				Metric: "bandwidth", Unit: "Gb/s", Value: value,
				Labels: record.Labels{"node": name, "peer_node": peer, "rail": "0", "port": "mlx5_0:1"},
			})
		}
		return f
	}
	d := compareClusters(ring("", "a", "b", "c", "d"), ring("c", "a", "c", "b", "d", "e"))
	var text strings.Builder
	d.WriteText(&text)
	if len(d.Figures) != 2 || d.Within != 3 || d.Figures[0].Movement != Worse || d.Figures[0].Labels["node"] != "c" ||
		!strings.Contains(text.String(), "e  - → PASS  only in B") {
		t.Errorf("got:\n%s", &text)
	}
}

func TestASweepThatOneSideLacksShowsItsLargestSize(t *testing.T) {
	sweep := func(nodes string, sizes ...string) *Delivery {
		f := emptyCluster()
		for _, size := range sizes {
			f.Summary.Measurements = append(f.Summary.Measurements,
				record.Measurement{Metric: "busbw", Value: 1, Labels: record.Labels{"nodes": nodes, "size": size}})
		}
		return f
	}
	for want, b := range map[string]*Delivery{
		"missing 4 1024, new 5 1024, ":   sweep("5", "8", "64", "1024"),
		"missing 4 1024, missing 4 64, ": sweep("4", "8"),
	} {
		d := compareClusters(sweep("4", "8", "64", "1024"), b)
		var got strings.Builder
		for _, f := range d.Figures {
			got.WriteString(string(f.Movement) + " " + f.Labels["nodes"] + " " + f.Labels["size"] + ", ")
		}
		if got.String() != want {
			t.Errorf("got %q, want %q", &got, want)
		}
	}
}

func emptyCluster() *Delivery {
	summary := &delivery.Summary{}
	return &Delivery{Assessment: &audit.Assessment{
		Kind: bundles.KindCluster, Own: &evidence.Delivery{Suite: &plan.Suite{}}, Summary: summary, OwnSummary: summary,
	}}
}

func TestADigestGivesEveryMeasurementBack(t *testing.T) {
	key, err := keys.Generate("")
	if err != nil {
		t.Fatal(err)
	}
	d, seen := &Delivery{}, make([][]record.Measurement, 3)
	members := sim.Cluster(t, sim.Delivery{Config: sim.Config{Suite: suite, SampleSeconds: 5}, Nodes: 3}, key)
	d.Assessment = sim.Assess(t, members.SealCluster(t, key), audit.Options{Visit: func(i int, s *audit.Server) {
		seen[i] = s.OwnResults.Measurements
		d.Keep(i, s)
	}})
	for i, want := range seen {
		if got := d.Run(i).Results.Measurements; len(want) == 0 || !reflect.DeepEqual(got, want) {
			t.Errorf("node %d has %v, want %v", i, got, want)
		}
	}
	if wear := Compare(d.Run(0), d.Run(0)).Wear; len(wear) != (8+5)*4 {
		t.Errorf("8 GPUs and 5 drives have the lifetime counts %v", wear)
	}
	if len(d.kinds) > len(seen[0]) {
		t.Errorf("three like nodes with %d figures each take %d kinds", len(seen[0]), len(d.kinds))
	}
}

// BenchmarkDigestsOf1024Nodes reports the memory that one side of a comparison keeps beside its assessment.
func BenchmarkDigestsOf1024Nodes(b *testing.B) {
	simulator := sim.New(b, sim.Config{Suite: "hgx-h100", SampleSeconds: 9})
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	for b.Loop() {
		// The nodes of a cluster share one suite, and the assessment holds their fingerprints.
		first, _ := simulator.Run(b, 1, 1).Grade(b)
		d, before := &Delivery{}, heap()
		for i := range 1024 {
			ev, results := simulator.Run(b, 1, i+1).Grade(b)
			ev.Suite = first.Suite
			d.Keep(i, &audit.Server{Place: evidence.Place{Index: i}, Own: ev, OwnResults: results})
		}
		b.ReportMetric(heap()-before, "MiB")
		runtime.KeepAlive(d)
	}
}
