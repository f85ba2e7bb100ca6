package forgery

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/countersign"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func builtIn(name string) string {
	data, _ := manifests.BuiltIn(name)
	return string(data)
}

func TestHonestRunsOfTheBuiltInSuites(t *testing.T) {
	d := newDeal(t, order)
	for suite, host := range map[string]*record.Fingerprint{
		"auto": rig.H100(), "ascend-910b": rig.Ascend(), "smoke": rig.HGX(), "hgx-h100": rig.HGX(),
	} {
		t.Run(suite, func(t *testing.T) {
			t.Parallel()
			bundle := d.seal(t, sim.Run(t, sim.Config{Suite: suite, Host: host}))
			want(t, ok(audit.Assess(bundle, d.withNothing())), 0, "",
				"PASS by the vendor's own limits", "the same as the built-in suite "+suite)
		})
	}
}

func TestHonestRunsGetTheirVerdicts(t *testing.T) {
	d := newDeal(t, order)
	stop := inRun(func(r *record.Run) { r.Sessions[0].Stopped = "interrupt" })
	for _, c := range []struct {
		forgery
		exit int
	}{
		{forgery{name: "healthy", says: "PASS by the limits of your challenge"}, 0},
		{forgery{name: "slow GPU", run: slow(), says: gpu3}, 1},
		{forgery{name: "bad memory", run: badMemory(), says: gpu3}, 1},
		{forgery{name: "passed on a retry", run: slowUntil(2), says: "retry"}, 0},
		{forgery{name: "messages in other words", forge: results(func(r *record.Results) {
			for i := range r.Findings {
				r.Findings[i].Message = "so it was"
			}
		})}, 0},
		{forgery{name: "the kernel forgot its oldest lines", forge: inLog(2, forgetting(5))}, 0},
		{forgery{name: "interrupted", code: "not-run", forge: func(t *testing.T, m sim.Members) {
			drop(m, "steps/"+lastStep)
			stop(t, m)
		}}, 3},
		{forgery{name: "sealed after the window", code: "sealed-late", forge: func(t *testing.T, m sim.Members) {
			drop(m, "steps/"+lastStep)
			stop(t, m)
			late := d.challenge.NotAfter.Add(time.Hour)
			for n := 3; n <= 4; n++ {
				m[record.FingerprintMember(n)], m[record.KernelLogMember(n)] = m[record.FingerprintMember(
					2)], m[record.KernelLogMember(2)]
				edit(t, m, record.FingerprintMember(n), func(f *record.Fingerprint) { f.Taken = late })
			}
			inRun(func(r *record.Run) {
				r.Sessions = append(r.Sessions,
					record.Session{Started: late, Seconds: new(2.0), Engine: r.Sessions[0].Engine, Before: 3, After: 4})
			})(t, m)
		}}, 3},
		{forgery{name: "plain processes", code: "plain-processes", forge: inRun(func(r *record.Run) {
			r.Sessions[0].Engine, r.Sessions[0].Images = record.Engine{Kind: record.EngineProcess}, nil
		})}, 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			edit := recount
			if c.forge != nil {
				edit = inTurn(c.forge, recount)
			}
			want(t, d.forged(t, c.run, edit), c.exit, c.code, c.says)
		})
	}
}

func TestAnUnpinnedImageIsIncomplete(t *testing.T) {
	d := newDeal(t, order)
	delete(d.challenge.Images, "nvbandwidth")
	d.challenge = signed(d.challenge.Challenge, d.customer)
	want(t, ok(audit.Assess(d.seal(t, d.run(t, sim.Config{})), d.withChallenge())), 3, "image-unpinned", "nvbandwidth")
}

func TestTheCustomersSuiteDecides(t *testing.T) {
	d := newDeal(t, order)
	withSuite := func(c sim.Config, suite string) *audit.Assessment {
		o := d.withSuite()
		o.Suite = ok(plan.Load([]byte(suite)))
		return ok(audit.Assess(d.seal(t, d.run(t, c)), o))
	}
	want(t, withSuite(sim.Config{}, strings.Replace(order, "600 TFLOPS", "900 TFLOPS", 1)), 1, "",
		"the bundle claims PASS")
	want(t, withSuite(slow(), strings.Replace(order, "600 TFLOPS", "400 TFLOPS", 1)), 0, "", "the bundle claims FAIL")
	// A wrong result fails the server, even in a step that the customer did not ask for.
	want(t, withSuite(badMemory(), orderUpTo("memory")), 1, "", gpu3)
}

func TestTheVendorsOwnLimitsAreListed(t *testing.T) {
	d := newDeal(t, order)
	m := sim.Run(t, sim.Config{Suite: strings.NewReplacer("name: hgx-h100", "name: ours",
		"min: 430 GB/s", "min: 300 GB/s").Replace(builtIn("hgx-h100")), SampleSeconds: 2})
	replace(t, m, record.SuiteMember, "watts: 700", "watts: 699")
	want(t, ok(audit.Assess(d.seal(t, m), d.withNothing())), 0, "", "vendor's own limits",
		"hgx-h100 and hardware table in 2 places", "min: 300 GB/s, not 430 GB/s", "watts: 699, not 700")
}

func TestOnlyACustomersChallengeCounts(t *testing.T) {
	d := newDeal(t, order)
	m := d.run(t, sim.Config{})
	want(t, ok(audit.Assess(d.seal(t, m), audit.Options{Trusted: d.trusted})), 0, "challenge-inside",
		"limits of your challenge")
	want(t, ok(audit.Assess(d.seal(t, m), d.withNothing())), 0, "challenge-ignored", "vendor's own limits")

	own := signed(d.challenge.Challenge, d.vendor)
	m[bundles.ChallengeMember] = own.File
	asCustomer := []keys.Trusted{{Name: "acme", Role: keys.Customer, Key: d.vendor.Public()}}
	want(t, ok(audit.Assess(d.seal(t, m), audit.Options{Trusted: asCustomer})), 0, "challenge-ignored",
		"vendor's own limits")
	want(t, ok(audit.Assess(d.seal(t, m), audit.Options{Trusted: asCustomer, Challenge: own})),
		4, "challenge-self-signed")
}

func TestSignersAndWitnesses(t *testing.T) {
	d := newDeal(t, order)
	bundle := d.seal(t, d.run(t, sim.Config{}))
	want(t, ok(audit.Assess(bundle, audit.Options{Trusted: d.trusted, Signers: d.trusted[1:]})),
		4, "signer-untrusted", "unchecked")

	witnessed := func(key keys.Private) audit.Options {
		statement := countersign.Statement{Bundle: bundle.ID, Role: keys.Witness, Remark: "saw it", Time: time.Now()}
		return audit.Options{Trusted: d.trusted, Require: []keys.Role{keys.Witness},
			Countersignatures: []*countersign.Signed{ok(countersign.Open(ok(countersign.Sign(statement, key))))}}
	}
	want(t, ok(audit.Assess(bundle, witnessed(d.witness))), 0, "countersigned", "lin (witness): saw it")
	o := witnessed(d.vendor)
	o.Trusted = []keys.Trusted{{Name: "acme", Role: keys.Witness, Key: d.vendor.Public()}}
	want(t, ok(audit.Assess(bundle, o)), 4, "countersignature-missing", "the one that signed the bundle")
}

// BenchmarkAudit covers all from the compressed bytes of an 8-GPU bundle to the verdict. The target is 0.15 s.
func BenchmarkAudit(b *testing.B) {
	d := newDeal(b, builtIn("hgx-h100"))
	for name, c := range map[string]struct {
		run sim.Members
		audit.Options
	}{
		"challenge": {d.run(b, sim.Config{}), d.withChallenge()},
		"suite":     {d.run(b, sim.Config{}), d.withSuite()},
		"neither":   {sim.Run(b, sim.Config{Suite: "hgx-h100"}), d.withNothing()},
	} {
		if name == "suite" {
			// Other limits than the bundle's, so that it is graded twice.
			c.Suite, c.Trusted = ok(plan.Load([]byte(strings.Replace(builtIn("hgx-h100"),
				"430 GB/s", "440 GB/s", 1)))), d.trusted[:1]
		}
		data := c.run.Seal(b, d.vendor)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				bundle := ok(bundles.Open(bytes.NewReader(data)))
				if r := ok(audit.Assess(bundle, c.Options)); r.Exit != 0 || bundle.Close() != nil {
					b.Fatal(report.AuditHeadline(r))
				}
			}
		})
	}
}

func TestTheAuditSaysNoMoreThanItChecked(t *testing.T) {
	d := newDeal(t, order)
	want(t, ok(audit.Assess(d.seal(t, d.run(t, sim.Config{})), d.withChallenge())), 0, "",
		"images and serials of challenge")
	d.challenge.Serials = nil
	d.challenge = signed(d.challenge.Challenge, d.customer)
	want(t, ok(audit.Assess(d.seal(t, d.run(t, sim.Config{Server: 2})), d.withChallenge())), 0, "",
		"it names no serial")
}

func TestADepartureNamesItsFixedShape(t *testing.T) {
	d := newDeal(t, order)
	m := sim.Run(t, sim.Config{Suite: "name: ours\nbenchmarks: [{use: gemm, with: {types: [bf16], fixed: [{type: bf16, m: 4096, n: 4096, k: 4096, algorithm: 1.2.3.4.5.6.7.8.9}]}}]"})
	want(t, ok(audit.Assess(d.seal(t, m), d.withNothing())), 0, "", "fixed > [bf16]: added")
}
