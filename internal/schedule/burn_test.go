package schedule_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/schedule"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func burning(entry string) string { return strings.Replace(entry, "{", "{duration: 6h, ", 1) }

// burn is a burn-in that keeps its attempts, so that they can be planned again.
type burn struct {
	*schedule.Machine
	sim.Fabric
	suite    *plan.Suite
	session  int
	attempts map[string]*record.Attempt
	logs     map[string]map[string]record.Streams
}

func newBurn(t *testing.T, nodes int, entry string) *burn {
	b := &burn{
		Fabric: sim.Fabric{Nodes: sim.Nodes(rig.H100(), nodes)}, suite: suiteOf(t, entry), session: 1,
		attempts: map[string]*record.Attempt{}, logs: map[string]map[string]record.Streams{},
	}
	b.Machine = schedule.New(b.suite, 1, b.Nodes)
	return b
}

// run runs up to n steps. edit, unless nil, changes each attempt.
func (b *burn) run(n int, edit func(*record.Attempt)) *burn {
	for step, due := b.Next(); due && n > 0; step, due = b.Next() {
		attempt, streams := b.Attempt(step)
		if attempt.Session = b.session; edit != nil {
			edit(&attempt)
		}
		b.attempts[step.ID], b.logs[step.ID] = &attempt, streams
		b.Record(attempt, streams)
		if n--; n == 0 {
			break
		}
	}
	return b
}

func (b *burn) resume() *burn {
	b.session++
	b.Resume()
	return b
}

// finish runs to the end, and holds the result to that of an audit.
func (b *burn) finish(t *testing.T) schedule.Result {
	t.Helper()
	r, audit := b.run(500, nil).Result(), schedule.New(b.suite, 1, b.Nodes)
	err := audit.Replay(func(id string) (*record.Attempt, map[string]record.Streams, error) {
		return b.attempts[id], b.logs[id], nil
	}, func(planned record.Step, ran record.Attempt) {
		if diff := cmp.Diff(ran.Step, planned); diff != "" {
			t.Error(diff)
		}
	})
	if diff := cmp.Diff(r, audit.Result(), cmpopts.IgnoreFields(record.Finding{}, "Phrase")); err != nil || diff != "" {
		t.Errorf("the audit differs (%v): %s", err, diff)
	}
	return r
}

func endAll(ending record.Ending, code *int) func(*record.Attempt) {
	return func(a *record.Attempt) {
		for i := range a.Exits {
			a.Exits[i].Ending, a.Exits[i].Code = ending, code
		}
	}
}

func hours(b *burn) (total float64) {
	for _, a := range b.attempts {
		total += *a.Seconds / 3600
	}
	return total
}

func TestBurnInPassesOnlyAtItsEnd(t *testing.T) {
	for _, entry := range []string{burning(collective), "{use: hpl-cuda, duration: 1h}"} {
		b := newBurn(t, 4, entry)
		wanted, estimate := b.suite.Cluster[0].Duration.Hours(), b.Seconds()/3600
		for _, due := b.Next(); due; _, due = b.Next() {
			if r := b.Result(); status(r) != record.Incomplete || !r.Doubts.Has("gpu0001") {
				t.Fatalf("after %d steps:\n%s", len(r.Steps), told(r))
			}
			b.run(1, nil)
		}
		r := b.finish(t)
		if want(t, r, record.Pass); len(r.Doubts) > 0 || len(r.Measurements) > 8 {
			t.Errorf("the doubts are %v, with %d figures", r.Doubts, len(r.Measurements))
		}
		if took := hours(b); took < wanted || took > 1.3*wanted || estimate < wanted || estimate > 1.5*wanted {
			t.Errorf("%s took %.2f h, and was estimated at %.2f", entry, took, estimate)
		}
	}
}

func TestSliceThatEndsEarlyCountsForLess(t *testing.T) {
	b := newBurn(t, 2, burning(collective)).run(7, func(a *record.Attempt) { a.Exits[0].Seconds = new(600.0) })
	says(t, b.Result(), "stopped at 1:00:00 of 6:00:00")
	b = newBurn(t, 2, burning(collective)).run(2, func(a *record.Attempt) {
		a.Exits[0].Seconds, a.Exits[1].Seconds = new(1e300), new(1e300)
	})
	says(t, b.Result(), "stopped at 1:00:00 of 6:00:00")
}

func TestSteadyFaultInABurnInIsFoundInMinutes(t *testing.T) {
	for _, n := range []int{3, 4, 5, 16} {
		for _, wrong := range []bool{false, true} {
			b := newBurn(t, n, burning(collective)).run(3, nil)
			if b.WrongNodes = map[string]bool{"gpu0002": wrong}; !wrong {
				b.SlowNodes = map[string]float64{"gpu0002": 0.8}
			}
			r := b.finish(t)
			want(t, r, record.Fail, "gpu0002")
			says(t, r, "passed 6:00:00 of burn-in")
			if len(r.Doubts) != 1 || len(r.Unexplained) > 0 || r.Blamed[0].Wrong != wrong || hours(b) > 8 {
				t.Errorf("%d nodes took %.1f h, with the doubts %v:\n%s", n, hours(b), r.Doubts, told(r))
			}
		}
	}
}

func TestFaultOfLongLoadIsBisectedWithWholeSlices(t *testing.T) {
	b := newBurn(t, 8, burning(collective))
	for step, due := b.Next(); due; step, due = b.Next() {
		b.WrongNodes = map[string]bool{"gpu0006": step.ExpectSeconds > 1000}
		b.run(1, nil)
	}
	want(t, b.finish(t), record.Fail, "gpu0006")
}

func TestFaultThatDoesNotRecurStandsAndBlamesNobody(t *testing.T) {
	wrong := newBurn(t, 8, burning(collective)).run(2, nil)
	wrong.WrongNodes = map[string]bool{"gpu0006": true}
	wrong.run(1, nil).WrongNodes = nil
	crashed := newBurn(t, 8, burning(collective)).run(2, nil).run(1, endAll(record.Exited, new(139)))
	for b, worst := range map[*burn]record.Status{wrong: record.Fail, crashed.resume(): record.Incomplete} {
		r := b.finish(t)
		want(t, r, worst)
		says(t, r, "what went wrong in round-00003 did not recur")
		if says(t, r, "8 nodes passed 6:00:00"); !r.Doubts.Has("gpu0001") || len(r.Blamed)+len(r.Suspects) > 0 {
			t.Errorf("the doubts are %v, and the suspects %v", r.Doubts, r.Suspects)
		}
	}
}

func TestBlamedNodeDoesNotExplainAnotherSlice(t *testing.T) {
	b := newBurn(t, 8, burning(collective)).run(1, nil)
	b.WrongNodes = map[string]bool{"gpu0006": true}
	b.run(1, nil).WrongNodes = nil
	b.run(3, nil).WrongNodes = map[string]bool{"gpu0001": true}
	r := b.finish(t)
	if want(t, r, record.Fail, "gpu0001"); !r.Doubts.Has("gpu0006") || r.Unexplained[0].Step != "round-00002" {
		t.Errorf("the doubts are %v:\n%s", r.Doubts, told(r))
	}
}

func TestFlakyNodeNeverGetsAnotherBlamed(t *testing.T) {
	found := 0
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		b := newBurn(t, 3+int(seed%5), burning(collective)).run(1, nil)
		flaky, failed := b.Nodes[random.IntN(len(b.Nodes))].Name, false
		for step, due := b.Next(); due; step, due = b.Next() {
			b.WrongNodes = map[string]bool{flaky: random.IntN(10) < 6}
			failed = failed || b.WrongNodes[flaky] &&
				slices.ContainsFunc(step.Processes, func(p record.Process) bool { return p.Node == flaky })
			b.run(1, nil)
		}
		r := b.Result()
		found += len(r.Blamed)
		if failed && (status(r) != record.Fail || !r.Doubts.Has(flaky)) ||
			slices.ContainsFunc(r.Blamed, func(blame schedule.Blame) bool { return blame.Node != flaky }) {
			t.Fatalf("seed %d, with %s flaky:\n%s", seed, flaky, told(r))
		}
	}
	if found < 10 {
		t.Errorf("only %d were found", found)
	}
}

func TestBurnInGivesUpOnWhatNoNodeExplains(t *testing.T) {
	b := newBurn(t, 2, burning(collective)).run(2, nil)
	b.SlowNodes = map[string]float64{"gpu0002": 0.8}
	says(t, b.finish(t), "of 6:00:00, after 3 failures that no node explains")

	b = newBurn(t, 4, burning(strings.Replace(collective, "340", "900", 1)))
	if want(t, b.finish(t), record.Fail); hours(b) > 0.1 {
		t.Errorf("a limit that none meets took %.1f h", hours(b))
	}
}

func TestInterruptedBurnInLosesOneSlice(t *testing.T) {
	b := newBurn(t, 4, burning(collective)).run(1, nil)
	for range 5 {
		b.run(1, nil).run(1, endAll(record.Interrupted, nil))
		want(t, b.Result(), record.Incomplete)
		b.resume()
	}
	if want(t, b.finish(t), record.Pass); hours(b) > 11.2 {
		t.Errorf("6 h and 5 lost slices took %.1f h", hours(b))
	}

	b = newBurn(t, 4, burning(collective)).run(3, nil).run(1, endAll(record.NotStarted, nil))
	want(t, b.finish(t), record.Incomplete)
	if r := b.resume().finish(t); status(r) != record.Pass {
		t.Errorf("after a slice that did not start:\n%s", told(r))
	}

	b = newBurn(t, 4, burning(collective)).run(2, nil)
	for range 5 {
		b.run(1, endAll(record.Interrupted, nil)).resume()
	}
	says(t, b.finish(t), "slice 2 of nccl-tests with gpu0001")
}

func TestLostNodeMakesUpItsHours(t *testing.T) {
	b := newBurn(t, 4, burning(collective)).run(5, nil)
	b.Lost = func(_ record.Step, node string) bool { return node == "gpu0003" }
	r := b.finish(t)
	want(t, r, record.Incomplete, "gpu0003")
	says(t, r, "3 nodes passed 6:00:00")
	before := hours(b)
	want(t, b.resume().finish(t), record.Incomplete, "gpu0003")
	b.Lost = nil
	r = b.resume().finish(t)
	want(t, r, record.Warn, "gpu0003")
	if says(t, r, "4 nodes passed 6:00:00"); hours(b)-before < 1.9 || hours(b)-before > 2.2 {
		t.Errorf("2 h took %.1f h", hours(b)-before)
	}
}

func TestClusterBurnInSuite(t *testing.T) {
	b := newBurn(t, 4, "cluster-burn-in")
	r := b.finish(t)
	want(t, r, record.Pass)
	if says(t, r, "4 nodes passed 16:00:00"); hours(b) < 24 || hours(b) > 24.5 {
		t.Errorf("it took %.1f h", hours(b))
	}

	b = newBurn(t, 8, "cluster-burn-in").run(12, nil)
	b.SlowNodes = map[string]float64{"gpu0007": 0.7}
	r = b.finish(t)
	if want(t, r, record.Fail, "gpu0007"); len(r.Blamed) != 1 || r.Blamed[0].Benchmark != "burn-in-train" {
		t.Errorf("a straggler:\n%s", told(r))
	}
}

func TestAWrongResultInABurnInNamesItsNPU(t *testing.T) {
	b := newBurn(t, 4, burning("{use: train, with: {device: npu, models: [llama3-8b]}}"))
	b.Nodes = sim.Nodes(rig.Ascend(), 4)
	b.Machine, b.WrongNodes = schedule.New(b.suite, 1, b.Nodes), map[string]bool{"gpu0003": true}
	b.run(1, nil).WrongNodes = nil
	r := b.finish(t)
	if want(t, r, record.Fail, "gpu0003"); len(r.Blamed) == 1 && !strings.Contains(r.Blamed[0].Why, "in train, NPU 0:") {
		t.Errorf("it says %s", r.Blamed[0].Why)
	}
}
