package forgery

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/revision"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func membersOf(sealed []byte) sim.Members {
	bundle, m := ok(bundles.Open(bytes.NewReader(sealed))), sim.Members{}
	defer bundle.Close()
	for _, name := range bundle.Names()[1:] {
		m[name] = ok(bundle.Read(name))
	}
	return m
}

func TestFormat1LacksTheSecondRecords(t *testing.T) {
	const folder = "../frozen/testdata/v1/challenged/"
	sealed := ok(os.ReadFile(folder + "challenged.tgz"))
	old := ok(challenge.Open(ok(os.ReadFile(folder + "challenge.json"))))
	lacking := []string{
		"lacking: the sequence numbers of the kernel log", "lacking: the numbers of the attempts", "the release that made it took none",
		"lacking: the output of host-gemm has no seed or check values",
	}
	trusted := ok(keys.Store{Dir: "../../bundles/testdata/v1/config"}.Trusted())
	bundle := ok(bundles.Open(bytes.NewReader(sealed)))
	defer bundle.Close()
	want(t, ok(audit.Assess(bundle, audit.Options{Trusted: trusted, Challenge: old})), 0, "not-recorded",
		append(lacking, "PASS on older evidence")...)

	// The same terms from this release, down to the nonce, and the vendor puts that challenge into the old bundle.
	d, terms, m := newDeal(t, order), old.Challenge, membersOf(sealed)
	terms.Revisions = revision.Today()
	d.challenge = signed(terms, d.customer)
	m[bundles.ChallengeMember] = d.challenge.File
	want(t, ok(audit.Assess(d.seal(t, m), d.withChallenge())), 3, "older-revision", lacking...)

	revised(t, m, func(r *record.Revisions) { *r = revision.Today() })
	want(t, ok(audit.Assess(d.seal(t, m), d.withChallenge())), 4, "log-unaccounted")
}

// The vendor takes out the records that would contradict an edit, and says that an older release ran.
func TestClaimingAnOlderReleaseDodgesNothing(t *testing.T) {
	d := newDeal(t, order)
	strip := inTurn(
		rewriting("kernel.log", `(?m)^(#.*\n|.*Xid.*\n|\d+ )`, ""),
		rewriting("step.json", `"sequence":\d+,`, ""),
		inRun(func(r *record.Run) { r.Closing = nil }),
		func(_ *testing.T, m sim.Members) {
			for name := range m {
				if strings.HasSuffix(name, "/counters.csv") || strings.HasSuffix(name, "/recount.json") {
					delete(m, name)
				}
			}
		},
	)
	xid := sim.Config{Fault: sim.Fault{LogDuring: []string{"NVRM: Xid (PCI:0000:4d:00): 48, An uncorrectable double bit error"}}}
	for name, c := range map[string]struct {
		claim func(*record.Revisions)
		exit  int
		code  string
	}{
		"today's":          {func(*record.Revisions) {}, 4, "log-unaccounted"},
		"older benchmarks": {func(r *record.Revisions) { r.Benchmarks = nil }, 4, "log-unaccounted"},
		"the last rules":   {func(r *record.Revisions) { r.Rules-- }, 3, "older-revision"},
		"format 1":         {func(r *record.Revisions) { *r = record.Revisions{} }, 3, "older-revision"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			want(t, d.forged(t, xid, inTurn(strip, func(t *testing.T, m sim.Members) { revised(t, m, c.claim) })), c.exit, c.code)
		})
	}
	// A benchmark of an older revision prints no check values.
	want(t, d.forged(t, sim.Config{}, func(t *testing.T, m sim.Members) {
		revised(t, m, func(r *record.Revisions) { r.Benchmarks["gemm"]-- })
	}), 3, "older-revision", "of gemm")
}
