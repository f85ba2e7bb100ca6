package forgery

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func interrupt(a *record.Attempt) {
	for i := range a.Exits {
		a.Exits[i].Ending, a.Exits[i].Code = record.Interrupted, nil
	}
}

func recount(t *testing.T, m sim.Members) { m.Recount(t) }

func inClosing(change func(*record.Closing)) func(*testing.T, sim.Members) {
	return inRun(func(r *record.Run) { change(r.Closing) })
}

// stoppedInLastStep is a run whose last step showed wrong results, was stopped, and passed when it was resumed.
func stoppedInLastStep() sim.Config {
	return sim.Config{Fault: sim.Fault{Attempts: map[string]int{lastStep: 2}, Wrong: func(w sim.Work) bool {
		return w.Program == "all_reduce_perf" && w.Attempt == 1
	}}}
}

// resumed moves the second attempt of stoppedInLastStep into a session of its own. With died, the first was killed.
func resumed(died bool) func(*testing.T, sim.Members) {
	return func(t *testing.T, m sim.Members) {
		second := record.DirOf(lastStep, 2).Record()
		edit(t, m, second, func(a *record.Attempt) { a.Session, a.Retry = 2, false })
		inStep(lastStep, interrupt)(t, m)
		again := read[record.Attempt](t, m, second)
		length := *again.Seconds + 1
		for n := 3; n <= 4; n++ {
			m.CopyHost(2, n)
			m[record.KernelLogMember(n)] = m[record.KernelLogMember(2)]
		}
		m.Track(t, 3)
		for n := 2; n <= 3; n++ {
			inHost(n, func(f *record.Fingerprint) { f.Taken, *f.UptimeSeconds = again.Started, *f.UptimeSeconds-length })(t, m)
			rewriting(record.KernelLogMember(n), `uptime of \d+`, "uptime of 0")(t, m)
		}
		inRun(func(r *record.Run) {
			later, first := r.Sessions[0], &r.Sessions[0]
			later.Started, later.Seconds, later.Before, later.After = again.Started, &length, 3, 4
			if first.Stopped = "Ctrl-C was pressed"; died {
				first.Stopped, first.Seconds, first.Waited, first.After = "", nil, nil, 0
			}
			r.Sessions = append(r.Sessions, later)
		})(t, m)
		if died {
			inStep(lastStep, func(a *record.Attempt) { a.Seconds = nil })(t, m)
		}
		m.Recount(t)
	}
}

func TestAResumedRunIsNoBreach(t *testing.T) {
	d := newDeal(t, order)
	for _, died := range []bool{false, true} {
		m := d.run(t, stoppedInLastStep())
		resumed(died)(t, m)
		want(t, ok(audit.Assess(d.seal(t, m), d.withChallenge())), 1, "")
	}
}

func TestEditedJournals(t *testing.T) {
	d := newDeal(t, order)
	stop := inRun(func(r *record.Run) { r.Sessions[0].Stopped = "Ctrl-C was pressed" })
	dropLast := inTurn(dropping("steps/"+lastStep+"/"), stop)
	// The attempt that passed takes the place of the one that failed.
	replaceFirst := func(t *testing.T, m sim.Members) {
		drop(m, "steps/"+lastStep+"/1/")
		move(m, "steps/"+lastStep+"/2/", "steps/"+lastStep+"/1/")
		inStep(lastStep, func(a *record.Attempt) { a.Number, a.Retry = 1, false })(t, m)
	}
	oneLess := inClosing(func(c *record.Closing) { c.Attempts-- })
	catch(t, d, d.withChallenge(), []forgery{
		{"the last retry dropped", stoppedInLastStep(), dropping("steps/" + lastStep + "/2/"),
			"attempt-missing", "counts 5 attempts, and the bundle holds 4"},
		{"the last step dropped, and a stop made up", sim.Config{}, dropLast, "attempt-missing", "closing record"},
		{"and the count lowered", sim.Config{}, inTurn(dropLast, oneLess), "time-unaccounted", "session 1"},
		{"and the session's length removed", sim.Config{}, inTurn(dropLast, oneLess,
			inRun(func(r *record.Run) { r.Sessions[0].Seconds = nil })), "closing-missing", "its length"},
		{"the closing record removed", sim.Config{}, inRun(func(r *record.Run) { r.Closing = nil }),
			"closing-missing", "run.json"},
		{"a failed attempt replaced by the next", stoppedInLastStep(), inTurn(replaceFirst, oneLess),
			"attempt-missing", "has the number 5"},
		{"the same where the appliance died", stoppedInLastStep(), inTurn(resumed(true), replaceFirst, oneLess),
			"attempt-missing", "has the number 5"},
		{"the last session dropped", stoppedInLastStep(), inTurn(resumed(false), dropping("steps/"+lastStep+"/2/"),
			dropping("host/3/"), dropping("host/4/"), inRun(func(r *record.Run) { r.Sessions = r.Sessions[:1] })),
			"session-missing", "counts 2 sessions"},
		{"the first session dropped", sim.Config{}, func(t *testing.T, m sim.Members) {
			for n := 3; n <= 4; n++ {
				m[record.KernelLogMember(n)] = m[record.KernelLogMember(2)]
			}
			addSession(t, m)
			drop(m, "steps/")
			move(m, "host/3/", "host/1/")
			move(m, "host/4/", "host/2/")
			inRun(func(r *record.Run) { r.Sessions = r.Sessions[1:]; r.Sessions[0].Before, r.Sessions[0].After = 1, 2 })(t, m)
		}, "session-missing", "counts 2 sessions"},
		{"a failed attempt made an interrupted one", badMemory(), inStep("memory", interrupt),
			"stop-contradicted", "steps/memory/1"},
		{"and a stop made up", badMemory(), inTurn(inStep("memory", interrupt), stop), "stop-contradicted", "steps/memory/1"},
		{"the last attempt made an interrupted one", sim.Config{}, inStep(lastStep, interrupt),
			"stop-contradicted", lastStep},
		{"a death made up", badMemory(), inStep("memory", func(a *record.Attempt) { a.Seconds = nil }),
			"stop-contradicted", "steps/memory/1"},
	})
}

// With every number made to agree, what is left is the time that the attempt took.
func TestALongWaitIsNamed(t *testing.T) {
	d := newDeal(t, order+"  - {use: soak, with: {duration: 150s}}\n")
	m := d.run(t, sim.Config{SampleSeconds: 2})
	inTurn(dropping("steps/soak"), inRun(func(r *record.Run) { r.Sessions[0].Stopped = "Ctrl-C" }), recount)(t, m)
	want(t, ok(audit.Assess(d.seal(t, m), d.withChallenge())), 3, "long-wait", "no attempt is on record")
}

func TestEditedJournalsOfACluster(t *testing.T) {
	d := newRack(t)
	honest := d.deliver(t, sim.Delivery{Across: sim.Fabric{SlowNodes: map[string]float64{"gpu0001": 0.5}}})
	rounds := slices.DeleteFunc(honest.Names(), func(name string) bool { return !record.IsAttempt(name) })
	inCluster := func(change func(*record.Cluster)) func(*testing.T, sim.Members) {
		return func(t *testing.T, m sim.Members) { edit(t, m, record.ClusterMember, change) }
	}
	dropLast := inTurn(dropping(strings.TrimSuffix(rounds[len(rounds)-1], "step.json")),
		inCluster(func(c *record.Cluster) { c.Sessions[0].Stopped = "Ctrl-C was pressed" }))
	inFirst := func(change func(*record.Attempt)) func(*testing.T, sim.Members) {
		return func(t *testing.T, m sim.Members) { edit(t, m, rounds[0], change) }
	}
	for _, f := range []forgery{
		{name: "the last step of a bisection dropped", forge: dropLast, code: "attempt-missing", says: "closing record"},
		{name: "and the count lowered", forge: inTurn(dropLast, inCluster(func(c *record.Cluster) { c.Closing.Attempts-- })),
			code: "time-unaccounted", says: "session 1"},
		{name: "the closing record removed", forge: inCluster(func(c *record.Cluster) { c.Closing = nil }),
			code: "closing-missing", says: "cluster.json"},
		{name: "all the tests between nodes dropped", code: "session-missing", says: "counts 1 sessions",
			forge: inTurn(dropping("steps/"), inCluster(func(c *record.Cluster) { c.Sessions, c.Series = nil, nil }))},
		{name: "a round of a series that was dropped", forge: inFirst(func(a *record.Attempt) { a.Sequence = 9 }),
			code: "attempt-missing", says: "has the number 9"},
		{name: "a death made up", forge: inFirst(func(a *record.Attempt) { a.Seconds = nil }),
			code: "stop-contradicted", says: "round-00001"},
		{name: "a node's record of its health dropped", code: "session-missing", says: "gpu0002",
			forge: func(t *testing.T, m sim.Members) {
				swapNode(t, m, d.vendor, func(own sim.Members) {
					inTurn(dropping("host/3/"), dropping("host/4/"), dropping(record.ResultsMember),
						inRun(func(r *record.Run) { r.Sessions = r.Sessions[:1] }))(t, own)
				})
			}},
	} {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			m := maps.Clone(honest)
			f.forge(t, m)
			want(t, ok(audit.Assess(d.sealCluster(t, m), d.withChallenge())), 4, f.code, f.says)
		})
	}
}
