package collectivesoak_test

import (
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/collectivesoak"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

// simulated gives a healthy run of two nodes, and reads it after an edit to each node's output.
func simulated() (read func(edit func(node int, stdout string) string) bench.Reading) {
	b, _ := collectivesoak.Definition().New().(bench.Collective)
	nodes := sim.Nodes(rig.HGX(), 2)
	step := b.PlanGroup(nodes, manifests.Hardware{}, 1).Steps[0]
	attempt, streams := (&sim.Fabric{Nodes: nodes}).Attempt(step)
	return func(edit func(int, string) string) bench.Reading {
		var outputs []bench.Output
		for i, exit := range attempt.Exits {
			outputs = append(outputs, bench.Output{Stdout: edit(i, streams[exit.Process].Stdout), Exit: exit})
		}
		return b.ReadGroup(nodes, step, outputs)
	}
}

func replace(stdout, pattern, with string) string {
	return regexp.MustCompile(pattern).ReplaceAllString(stdout, with)
}

func TestRatesFollowFromTheCounts(t *testing.T) {
	r := simulated()(func(node int, stdout string) string {
		stdout = replace(replace(stdout, `"seconds":[\d.]+`, `"seconds":40`), `"sums":\d+`, `"sums":4000`)
		stdout = replace(stdout, `"products":\d+`, `"products":32000`)
		if node == 1 {
			stdout = strings.Replace(stdout, `"products":32000`, `"products":8000`, 1)
		}
		return stdout
	})
	// 2 × 4096² × 16384 operations a product. 2³⁰ bytes a sum, times 2 × 15/16 for a ring of 16.
	want := []float64{439.8, 109.95, 201.33}
	if len(r.Problems) > 0 || len(r.Measurements) != len(want) {
		t.Fatalf("got %+v", r)
	}
	for i, m := range r.Measurements {
		if math.Abs(m.Value/want[i]-1) > 0.001 {
			t.Errorf("got %+v, want %g", m, want[i])
		}
	}
}

func TestWhatDoesNotPass(t *testing.T) {
	read := simulated()
	for _, c := range []struct {
		pattern, with, words, blames string
		status                       record.Status
	}{
		{`"wrong_products":0`, `"wrong_products":2`, "2 of its products", sim.NodeName(2), record.Fail},
		{`"wrong_sums":0`, `"wrong_sums":1`, "8 of 16 ranks", "", record.Fail},
		{`,"wrong_sums":0`, ``, "not of the work", "", record.Incomplete},
		{`"ranks":16`, `"ranks":8`, "not of the work", "", record.Incomplete},
		{`"sums":\d+`, `"sums":1`, "not of the work", "", record.Incomplete},
		{`"seconds":[\d.]+`, `"seconds":3`, "not of the work", "", record.Incomplete},
		{`x16384`, `x64`, "not of the work", "", record.Incomplete},
		{`.*"result".*"rank":15.*\n`, ``, "no result", "", record.Incomplete},
	} {
		r := read(func(node int, stdout string) string {
			if node == 0 {
				return stdout
			}
			return replace(stdout, c.pattern, c.with)
		})
		if r.Status() != c.status || len(r.Measurements) > 0 || !strings.Contains(r.Problems[0].Message, c.words) ||
			r.Problems[0].Labels[bench.LabelNode] != c.blames {
			t.Errorf("with %s for %s: got %+v", c.with, c.pattern, r)
		}
	}
}

func FuzzReadGroup(f *testing.F) {
	read := simulated()
	read(func(_ int, stdout string) string { f.Add(stdout); return stdout })
	f.Fuzz(func(t *testing.T, fuzzed string) {
		r := read(func(node int, stdout string) string { return []string{stdout, fuzzed}[node] })
		if r.Status() == record.Pass && len(r.Measurements) != 3 {
			t.Errorf("a pass with %+v", r.Measurements)
		}
	})
}

// unlike has one node whose GPUs are faster than those of the largest.
type unlike struct {
	bench.ClusterAuditor
	largest, fast *ceilings
}

func (u unlike) On(node string) bench.Auditor { return map[string]bench.Auditor{"fast": u.fast}[node] }
func (u unlike) Largest() bench.Auditor       { return u.largest }
func (unlike) Wires() bench.Ceiling           { return bench.Ceiling{} }

// ceilings notes the rates that are held to one node's GPUs.
type ceilings struct {
	bench.Auditor
	rates []float64
}

func (*ceilings) Host() *record.Fingerprint                    { return rig.HGX() }
func (c *ceilings) Compute(_ string, claim bench.ComputeClaim) { c.rates = append(c.rates, claim.Rate) }

func TestANodesRateIsHeldToItsOwnGPUs(t *testing.T) {
	a := unlike{largest: &ceilings{}, fast: &ceilings{}}
	new(collectivesoak.Params).ExamineAcross(a,
		record.Measurement{Metric: "rate", Value: 1200, Labels: record.Labels{bench.LabelNode: "fast"}})
	if len(a.largest.rates) != 0 || len(a.fast.rates) != 1 {
		t.Errorf("the largest node is given %v, and the node itself %v", a.largest.rates, a.fast.rates)
	}
}
