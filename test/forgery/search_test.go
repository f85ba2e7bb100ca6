package forgery

import (
	"bytes"
	"flag"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/test/sim"
	"github.com/gpu-acceptance/appliance/test/sim/bound"
)

var wide = flag.Uint64("wide", 0, "try up to 800 single edits of each failing run, chosen by this seed")

// trial is a failing run and its healthy twin, which has the same server, challenge and noise.
type trial struct {
	failing, twin sim.Members
	// audit grades and signs the members, and gives the exit status of their audit under the challenge.
	audit func(sim.Members) int
	// mayPass, unless nil, is a quicker test that spares most edits the audit.
	mayPass func(sim.Members) bool
}

func TestNoSingleEditTurnsAFailIntoAPass(t *testing.T) {
	list := readSingleSources()
	all, ran := trials(), 0
	t.Cleanup(func() {
		t.Logf("%d edits of %d failing runs, of which %d passed", list.tried, ran, list.passed)
		if ran == len(all) && !t.Failed() {
			list.wantAllNeeded(t)
		}
	})
	for i, name := range slices.Sorted(maps.Keys(all)) {
		if testing.Short() && i%16 != 0 {
			continue
		}
		t.Run(name, func(t *testing.T) {
			ran++
			t.Parallel()
			search(t, all[name](t), list)
		})
	}
}

func trials() map[string]func(*testing.T) trial {
	all := clusterTrials()
	for _, f := range families() {
		var d *deal
		var twin sim.Members
		var once sync.Once
		for name, fault := range f.faults {
			all[f.name+": "+name] = func(t *testing.T) trial {
				once.Do(func() {
					d = newSmallDeal(t, f.suite, f.host)
					twin = d.run(t, sim.Config{Host: f.host})
					wantPass(t, d.exitOfNode(t, maps.Clone(twin)))
				})
				return trial{
					failing: d.run(t, sim.Config{Host: f.host, Fault: fault}), twin: twin,
					audit: func(m sim.Members) int { return d.exitOfNode(t, m) },
					// The audit grades in the same way, unless the bundle claims to be older.
					mayPass: func(m sim.Members) bool {
						return d.grade(m).Verdict == record.VerdictPass || !sameRevisions(m, twin)
					},
				}
			}
		}
	}
	return all
}

const exitFail, exitUnreadable = 1, 2

// wantPass makes sure that nothing but the fault keeps an edited run from passing.
func wantPass(t *testing.T, exitOfTwin int) {
	if exitOfTwin != 0 {
		t.Errorf("the audit of the healthy twin exits %d", exitOfTwin)
	}
}

// grade gives no verdict if the evidence cannot be read.
func (d *deal) grade(m sim.Members) (results record.Results) {
	if node, err := d.suites.ReadNode(m); err == nil {
		results, _ = audit.Grade(node)
	}
	return results
}

func (d *deal) exitOfNode(t *testing.T, m sim.Members) int {
	m.Put(t, record.ResultsMember, d.grade(m))
	return d.exitOf(m.Seal(t, d.vendor))
}

var revisionsField = regexp.MustCompile(`"revisions":.*?}}`)

func sameRevisions(a, b sim.Members) bool {
	return bytes.Equal(revisionsField.Find(a[record.RunMember]), revisionsField.Find(b[record.RunMember]))
}

func (d *deal) exitOf(sealed []byte) int {
	r, err := d.audit(sealed)
	if err != nil {
		return exitUnreadable
	}
	return r.Exit
}

func search(t *testing.T, run trial, list *singleSources) {
	if exit := run.audit(maps.Clone(run.failing)); exit != exitFail {
		t.Fatalf("with no edit, the audit exits %d", exit)
	}
	seed := fnv.New64()
	seed.Write([]byte(t.Name()))
	random := rand.New(rand.NewPCG(seed.Sum64(), *wide)) //nolint:gosec // a sample, and no secret
	for _, c := range choose(changes(run.failing, run.twin), list, random) {
		m := maps.Clone(run.failing)
		if m[c.member] = c.data(); m[c.member] == nil {
			delete(m, c.member)
		} else if bytes.Contains(m[c.member], []byte(`"check":`)) {
			// A check value is no second source, so it is made to agree too.
			m[c.member] = []byte(bound.Rechecked(string(m[c.member])))
		}
		if !list.allows(c, (run.mayPass == nil || run.mayPass(m)) && run.audit(m) == 0) {
			t.Errorf("this passes: %s", c)
		}
	}
}

// choose takes one edit of each kind: where the run differs from its twin if there is such an edit, or else at
// the faulty part. Text has no fields, so it gives more than one.
func choose(all []singleEdit, list *singleSources, random *rand.Rand) (chosen []singleEdit) {
	rank := func(c singleEdit) int {
		switch {
		// These show that the list has no entry too many.
		case c.aimed && strings.Contains(c.how, "twin") && len(c.fields) == 1 && list.entriesOf(c) != nil:
			return 0
		case c.aimed && (c.place == "" || strings.HasPrefix(c.how, "set to") && len(c.fields) == 1):
			return 1
		case c.aimed:
			return 2
		}
		return 3
	}
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	var ranked [4][]singleEdit
	for _, c := range all {
		n := rank(c)
		ranked[n] = append(ranked[n], c)
	}
	mostAimed, mostOthers := 36, 6
	if *wide != 0 {
		mostAimed, mostOthers = 400, 400
	}
	seen, aimed, others := map[[3]string]int{}, 0, 0
	for _, c := range slices.Concat(ranked[:]...) {
		kind := [3]string{kindOf(c.member), c.fields[0], c.how}
		most := 1
		if c.aimed && *wide != 0 {
			most = 8
		}
		if c.aimed && (c.fields[0] == textLine || c.fields[0] == textWord) {
			most *= 4
		}
		if seen[kind]++; seen[kind] > most {
			continue
		}
		switch {
		case c.aimed && aimed < mostAimed:
			aimed++
		case !c.aimed && others < mostOthers:
			others++
		default:
			continue
		}
		chosen = append(chosen, c)
	}
	return chosen
}
