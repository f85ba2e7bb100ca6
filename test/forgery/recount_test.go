package forgery

import (
	"maps"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

// kernelCounts sets one count of each kind. A rise of 4,180 fails each.
var kernelCounts = map[string]func(*inventory, uint64){
	"mlx5_0:1/port_rcv_errors": func(f *inventory, n uint64) { f.RDMA[3].Ports[0].Counters["port_rcv_errors"] = n },
	"/aer.correctable":         func(f *inventory, n uint64) { f.RDMA[3].PCI.AER.Correctable = n },
	"memory/corrected":         func(f *inventory, n uint64) { f.Memory.CorrectedErrors = &n },
	"mc0/dimm3/corrected":      func(f *inventory, n uint64) { f.Memory.EDAC[3].Corrected = n },
}

func countingDeal(t *testing.T) (*deal, sim.Members) {
	host := networkServer()
	d := newSmallDeal(t, orderOf("rdma: [{ports: 4, link: infiniband, rate: 400 Gb/s}]", "{use: host-gemm}"), host)
	return d, d.run(t, sim.Config{Host: host})
}

// counted has the run see four values, in the order in which it reads them.
func counted(t *testing.T, healthy sim.Members, set func(*inventory, uint64), values [4]uint64) sim.Members {
	m := maps.Clone(healthy)
	for n, at := range map[int]struct{ own, again uint64 }{1: {values[0], values[1]}, 2: {values[3], values[2]}} {
		host := read[inventory](t, m, record.FingerprintMember(n))
		set(&host, at.again)
		again := host.KernelCounts()
		set(&host, at.own)
		m.Put(t, record.FingerprintMember(n), host)
		m.Put(t, record.RecountMember(n), record.NewRecount(&host, again, n == 2))
	}
	return m
}

func inRecount(n int, set func(*record.Recount)) change {
	return func(t *testing.T, m sim.Members) { edit(t, m, record.RecountMember(n), set) }
}

func TestEditsThatTheRecountsContradict(t *testing.T) {
	d, healthy := countingDeal(t)
	for name, set := range kernelCounts {
		to := func(n int, count uint64) change { return inHost(n, func(f *inventory) { set(f, count) }) }
		unread := inRecount(2, func(r *record.Recount) {
			for name := range r.Errors {
				r.Unread = append(r.Unread, name)
			}
		})
		seen := inRecount(2, func(r *record.Recount) {
			for name := range r.Errors {
				r.Fell = append(r.Fell, name)
			}
		})
		for how, c := range map[string]struct {
			forge      change
			exit       int
			code, says string
		}{
			"opening raised":           {to(1, 4180), 4, "counter-falls", name + " is 4180 in fingerprint 1"},
			"closing lowered":          {to(2, 0), 4, "counter-falls", name + " is 0 in fingerprint 2"},
			"and said to be cleared":   {inTurn(to(2, 0), seen), 1, "", "rose by 4180"},
			"and said to be unread":    {inTurn(to(2, 0), unread), 3, "unwatched", name},
			"and the recount deleted":  {inTurn(to(2, 0), dropping(record.RecountMember(2))), 4, "readings-missing", "is gone"},
			"and the recounts blanked": {inTurn(to(2, 0), rewriting("recount.json", `(?s).+`, "{}")), 4, "readings-missing", "is gone"},
			"and the recounts damaged": {inTurn(to(2, 0), rewriting("recount.json", `(?s).+`, "{")), 4, "readings-missing", "cannot be read"},
			"the recount lowered":      {inRecount(2, func(r *record.Recount) { r.Errors = nil }), 1, "", "rose by 4180"},
		} {
			t.Run(name+": "+how, func(t *testing.T) {
				t.Parallel()
				m := counted(t, healthy, set, [4]uint64{0, 0, 4180, 4180})
				c.forge(t, m)
				want(t, ok(audit.Assess(d.seal(t, m), d.withChallenge())), c.exit, c.code, c.says)
			})
		}
	}
}

func TestCountsThatFallHonestlyAreNoBreach(t *testing.T) {
	d, healthy := countingDeal(t)
	for name, set := range kernelCounts {
		for how, c := range map[string]struct {
			values [4]uint64
			exit   int
		}{
			"old errors":                        {[4]uint64{7, 7, 7, 7}, 0},
			"cleared before the first reading":  {[4]uint64{7, 0, 0, 0}, 0},
			"cleared during the tests":          {[4]uint64{7, 7, 0, 0}, 0},
			"cleared after the last reading":    {[4]uint64{7, 7, 7, 0}, 0},
			"cleared, and as many come again":   {[4]uint64{4180, 0, 4180, 4180}, 1},
			"a rise that is cleared at the end": {[4]uint64{0, 0, 4180, 0}, 1},
			"a counter that wraps":              {[4]uint64{0, 0, 1<<32 - 2, 3}, 1},
			"a counter that is full":            {[4]uint64{0, 0, 1<<32 - 1, 1<<32 - 1}, 1},
		} {
			t.Run(name+": "+how, func(t *testing.T) {
				t.Parallel()
				want(t, ok(audit.Assess(d.seal(t, counted(t, healthy, set, c.values)), d.withChallenge())), c.exit, "")
			})
		}
	}
}

// An old count that one reading lacks must not look like a rise from zero.
func TestARecountThatFailsBlamesNoPart(t *testing.T) {
	d, healthy := countingDeal(t)
	m := counted(t, healthy, kernelCounts["mlx5_0:1/port_rcv_errors"], [4]uint64{4180, 4180, 4180, 4180})
	host := read[inventory](t, m, record.FingerprintMember(1))
	m.Put(t, record.RecountMember(1), record.NewRecount(&host, nil, false))
	want(t, ok(audit.Assess(d.seal(t, m), d.withChallenge())), 3, "unwatched", "a second time")
	if verdict := d.grade(m).Verdict; verdict != record.VerdictPass {
		t.Errorf("the verdict is %s", verdict)
	}
}

func TestRecountsDuringTheTestsBetweenNodes(t *testing.T) {
	d, m := countingDeal(t)
	flaps := func(f *inventory) { f.RDMA[3].Ports[0].Counters["link_error_recovery"] = 3 }
	from := read[inventory](t, m, record.FingerprintMember(2)).Taken.Add(time.Minute)
	m.Watch(t, record.Across{Cluster: "c", Session: 1, Seconds: new(600.0)}, from, sim.Fault{After: flaps})
	want(t, ok(audit.Assess(d.seal(t, m), d.withChallenge())), 1, "")
	inHost(3, flaps)(t, m)
	want(t, ok(audit.Assess(d.seal(t, m), d.withChallenge())), audit.ExitBreach, "counter-falls", "fingerprint 3")
}

// BenchmarkRecounts is the work that they add to the audit of a node with old errors.
func BenchmarkRecounts(b *testing.B) {
	host, m := withCounts(rig.WithDrives(rig.H100())), sim.Members{}
	host.RDMA[3].Ports[0].Counters["link_downed"] = 2
	m.PutHost(b, 1, host)
	for b.Loop() {
		for _, closing := range []bool{false, true} {
			var again record.Recount
			if record.Unmarshal(m[record.RecountMember(1)], &again) != nil || again.Applied(host) != nil ||
				len(again.Falls(host, closing)) > 0 {
				b.Fatal("the readings differ")
			}
		}
	}
}

func TestLoweringTheFirstRecountHidesNoErrorsAfterAReset(t *testing.T) {
	d, healthy := countingDeal(t)
	m := counted(t, healthy, kernelCounts["mlx5_0:1/port_rcv_errors"], [4]uint64{9000, 9000, 4180, 4180})
	want(t, ok(audit.Assess(d.seal(t, m), d.withChallenge())), 1, "", "rose by 4180")
	m[record.RecountMember(1)] = m[record.RecountMember(2)]
	want(t, ok(audit.Assess(d.seal(t, m), d.withChallenge())), audit.ExitBreach, "counter-falls")
}
