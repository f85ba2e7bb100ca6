package forgery

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/sim"
)

// revised makes a run name other revisions than today's.
func revised(t testing.TB, m sim.Members, change func(*record.Revisions)) sim.Members {
	edit(t, m, record.RunMember, func(run *record.Run) {
		for i := range run.Sessions {
			change(&run.Sessions[i].Appliance.Revisions)
		}
	})
	return m
}

func firstRules(r *record.Revisions) { r.Rules = 1 }

// claimPass seals results with no finding against the server, as a release with fewer rules would have.
func claimPass(r *record.Results) {
	r.Findings = slices.DeleteFunc(r.Findings, func(f record.Finding) bool {
		return f.Status.Verdict() != record.VerdictPass
	})
	r.Verdict, r.Parts = record.VerdictPass, nil
}

func TestOlderRulesExcuseTheClaimAndNeverTheEvidence(t *testing.T) {
	d := newDeal(t, order)
	xid := sim.Config{Fault: sim.Fault{LogDuring: []string{"NVRM: Xid (PCI:0000:4d:00): 48, An uncorrectable double bit error"}}}
	for says, run := range map[string]sim.Config{"Xid 48": xid, "below the minimum": slow(), "wrong": badMemory()} {
		m := d.run(t, run)
		results(claimPass)(t, m)
		want(t, ok(audit.Assess(d.seal(t, m), d.withNothing())), 4, "verdict-differs")
		bundle := d.seal(t, revised(t, m, firstRules))
		for _, o := range []audit.Options{d.withNothing(), d.withSuite(), d.withChallenge()} {
			want(t, ok(audit.Assess(bundle, o)), 1, "",
				"sealed as PASS under older rules; today FAIL", "new: fail", says)
		}
	}
}

func TestOlderRulesExcuseNoFigureAndNoContradiction(t *testing.T) {
	d := newDeal(t, order)
	older := func(forge func(*testing.T, sim.Members)) func(*testing.T, sim.Members) {
		return func(t *testing.T, m sim.Members) { forge(t, revised(t, m, firstRules)) }
	}
	takenOut := dropping("steps/memory/")
	catch(t, d, d.withNothing(), []forgery{
		{"verdict", slow(), older(results(func(r *record.Results) { r.Verdict = record.VerdictPass })),
			"verdict-differs", "its own findings give FAIL"},
		{"figure", sim.Config{}, older(results(func(r *record.Results) { r.Measurements[0].Value = 777 })),
			"measurement-differs", "claims 777"},
		{"step", badMemory(), older(takenOut), "step-missing", "memory"},
		{"command", sim.Config{}, older(inStep("gemm", func(a *record.Attempt) {
			a.Step.Processes[0].Command[2] = "fp8"
		})), "step-differs", "fp8"},
	})
}

func TestAChallengeSaysWhichRevisionsPass(t *testing.T) {
	d := newDeal(t, order)
	bundle := d.seal(t, revised(t, d.run(t, sim.Config{}), firstRules))
	want(t, ok(audit.Assess(bundle, d.withNothing())), 0, "", "PASS on older evidence")
	want(t, ok(audit.Assess(bundle, d.withChallenge())), 3, "older-revision", "revision 1 of the rules")

	terms := d.challenge.Challenge
	terms.Revisions = bundles.FirstRevisions()
	d.challenge = signed(terms, d.customer)
	want(t, ok(audit.Assess(d.seal(t, revised(t, d.run(t, sim.Config{}), firstRules)), d.withChallenge())), 0, "",
		"PASS by the limits of your challenge")
}

func TestAnOlderBundleLacksWhatYourSuiteHasGained(t *testing.T) {
	d := newDeal(t, order)
	m := sim.Run(t, sim.Config{Suite: orderUpTo("nccl-tests")})
	want(t, ok(audit.Assess(d.seal(t, m), d.withSuite())), 4, "step-missing")
	want(t, ok(audit.Assess(d.seal(t, revised(t, m, firstRules)), d.withSuite())), 3, "not-recorded",
		"lacking: step "+lastStep)
}

func TestAnOlderBundleLacksWhatTheBuiltInSuiteHasGained(t *testing.T) {
	const former = "name: hgx-h100\nextends: hgx-h100\ndrop: [host-memory-test, host-gemm, hpl-cuda]\n" +
		"benchmarks: [{use: soak, with: {host: false}}]"
	root := ok(manifests.OpenSuite("former.yaml", func(string) ([]byte, error) { return []byte(former), nil }))
	m := sim.Run(t, sim.Config{Suite: string(ok(plan.Check(root)).Resolved()), SampleSeconds: 8})
	d := newDeal(t, order)
	d.suite = ok(plan.Load([]byte(builtIn("hgx-h100"))))
	today := d.seal(t, m)
	want(t, ok(audit.Assess(today, d.withNothing())), 0, "", "[host-memory-test]: left out")
	want(t, ok(audit.Assess(today, d.withSuite())), 4, "step-missing")

	older := d.seal(t, revised(t, m, firstRules))
	a := ok(audit.Assess(older, d.withNothing()))
	want(t, a, 0, "not-recorded", "PASS on older evidence", "lacking: step host-memory-test", "[hpl-cuda]: left out")
	if all := strings.Join(a.Departures, "\n"); strings.Contains(all, "[host-") {
		t.Errorf("the vendor is said to have left out what its release did not have:\n%s", all)
	}
	want(t, ok(audit.Assess(older, d.withSuite())), 3, "older-command", "lacking: step host-gemm", "lacking: soak")
}

func TestLaterRevisionsAccuseNobody(t *testing.T) {
	d := newDeal(t, order)
	for says, change := range map[string]func(*record.Revisions){
		"the rules":           func(r *record.Revisions) { r.Rules++ },
		`benchmark "gemm"`:    func(r *record.Revisions) { r.Benchmarks["gemm"]++ },
		`benchmark "unheard"`: func(r *record.Revisions) { r.Benchmarks["unheard"] = 1 },
	} {
		m := d.run(t, sim.Config{})
		claim(t, m)
		bundle := d.seal(t, revised(t, m, change))
		if _, err := audit.Assess(bundle, d.withNothing()); !errors.Is(err, bundles.ErrNewer) ||
			!strings.Contains(err.Error(), says) {
			t.Errorf("a later revision of %s: %v", says, err)
		}
		want(t, ok(audit.Assess(bundle, audit.Options{})), 4, "signer-untrusted")
	}
}

func TestAnOlderCoordinatorPassesNoNewChallenge(t *testing.T) {
	d := newRack(t)
	m := d.deliver(t, sim.Delivery{})
	edit(t, m, record.ClusterMember, func(c *record.Cluster) { firstRules(&c.Sessions[0].Appliance.Revisions) })
	bundle := d.sealCluster(t, m)
	want(t, ok(audit.Assess(bundle, d.withNothing())), 0, "", "PASS on older evidence")
	want(t, ok(audit.Assess(bundle, d.withChallenge())), 3, "older-revision")
}

func TestOlderNodesExcuseNothingInTodaysSummary(t *testing.T) {
	d := newRack(t)
	m := d.deliver(t, sim.Delivery{Across: sim.Fabric{SlowNodes: map[string]float64{"gpu0001": 0.5}}})
	swapNode(t, m, d.vendor, func(own sim.Members) { revised(t, own, firstRules) })
	want(t, ok(audit.Assess(d.sealCluster(t, maps.Clone(m)), d.withNothing())), 1, "", "gpu0001 is at fault")
	claimCluster(t, m, passAll)
	want(t, ok(audit.Assess(d.sealCluster(t, m), d.withNothing())), 4, "verdict-differs", "claims PASS")
}

func TestAnOlderCommandBetweenNodesDoesNotPassYourSuite(t *testing.T) {
	m := newRack(t).deliver(t, sim.Delivery{})
	edit(t, m, record.RoundDir(1, "round-00001", 1).Record(), func(a *record.Attempt) {
		a.Step.Processes[0].Command = append(a.Step.Processes[0].Command, "--former")
	})
	e := ok(evidence.ReadFiles(m.Files()))
	e.Suite.Cluster[0].Definition.Revision++
	for ordered, verdict := range map[bool]record.Verdict{false: record.VerdictPass, true: record.VerdictIncomplete} {
		e.Ordered = ordered
		if summary := ok(audit.GradeDelivery(e)); summary.Verdict != verdict {
			t.Errorf("with the reader's suite %t, the verdict is %s: %v", ordered, summary.Verdict, summary.Findings[0])
		}
	}
}
