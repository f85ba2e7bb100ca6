package forgery

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func amended(c *challenge.Signed, key keys.Private, a challenge.Amendment) *challenge.Signed {
	a.Time = c.NotBefore
	return ok(challenge.Open(ok(c.Amend(a, key))))
}

func swap(old, with string) challenge.Amendment {
	return challenge.Amendment{Swaps: []challenge.Swap{{Old: old, New: with}}}
}

func TestTheAuditFollowsAmendments(t *testing.T) {
	t.Parallel()
	d, serial := newDeal(t, orderUpTo("memory")), rig.HGX().System.Serial
	run, asBuilt := d.run(t, sim.Config{SampleSeconds: 3}), d.challenge
	terms := asBuilt.Challenge
	terms.Serials = []string{"OLD"}
	before := signed(terms, d.customer)
	after := amended(before, d.customer, swap("OLD", serial))
	terms = asBuilt.Challenge
	terms.NotAfter = terms.NotBefore.Add(time.Hour)
	closed := signed(terms, d.customer)
	extended := amended(closed, d.customer, challenge.Amendment{NotAfter: asBuilt.NotAfter})

	// The vendor amends a copy that they signed themselves, and moves the amendment to the customer's file.
	own := signed(before.Challenge, d.vendor)
	forged := slices.Concat(before.File, amended(own, d.vendor, swap("OLD", serial)).File[len(own.File):])

	for name, c := range map[string]struct {
		inside []byte
		given  *challenge.Signed
		exit   int
		code   string
	}{
		"a new part, no amendment":     {before.File, before, 4, "serial-differs"},
		"both have it":                 {after.File, after, 0, "amended"},
		"only the bundle has it":       {after.File, before, 0, "amended"},
		"only the reader has it":       {before.File, after, 0, "amended"},
		"the reader gives no copy":     {after.File, nil, 0, "amended"},
		"the old part is still there":  {asBuilt.File, amended(asBuilt, d.customer, swap(serial, "NEW")), 3, "serial-not-swapped"},
		"neither part is there":        {before.File, amended(before, d.customer, swap("OLD", "NEW")), 4, "serial-differs"},
		"a later amendment is dropped": {after.File, amended(after, d.customer, swap(serial, "NEW")), 3, "serial-not-swapped"},
		"amended apart":                {after.File, amended(before, d.customer, swap("OLD", "NEW")), 3, "amendment-differs"},
		"late":                         {closed.File, closed, 4, "outside-window"},
		"late, and extended after":     {closed.File, extended, 0, "amended"},
		"the vendor's amendment":       {forged, before, 4, "unreadable"},
	} {
		t.Run(name, func(t *testing.T) {
			run[bundles.ChallengeMember] = c.inside
			r := ok(audit.Assess(d.seal(t, run), audit.Options{Trusted: d.trusted, Challenge: c.given}))
			if want(t, r, c.exit, c.code); c.exit == 0 && len(r.Amendments) != 1 {
				t.Errorf("the assessment has the amendments %+v", r.Amendments)
			}
		})
	}
}

func TestAClustersNodesMayHaveRunBeforeAnAmendment(t *testing.T) {
	t.Parallel()
	d := newRack(t)
	terms := d.challenge.Challenge
	last := terms.Serials[1]
	terms.Serials = []string{terms.Serials[0], "OLD"}
	d.challenge = signed(terms, d.customer)
	after := amended(d.challenge, d.customer, swap("OLD", last))
	m := d.deliver(t, sim.Delivery{})
	m[bundles.ChallengeMember] = after.File
	bundle := d.sealCluster(t, m)
	want(t, ok(audit.Assess(bundle, d.withChallenge())), 0, "amended", "OLD is replaced by "+last)
	d.challenge = amended(after, d.customer, swap(last, "NEW"))
	want(t, ok(audit.Assess(bundle, d.withChallenge())), 3, "serial-not-swapped", last)
}

func TestANodeDoesNotPassOutsideItsDelivery(t *testing.T) {
	t.Parallel()
	d := newRack(t)
	m := d.deliver(t, sim.Delivery{Across: sim.Fabric{SlowPorts: map[string]float64{"gpu0003 mlx5_0:1": 0.5}}})
	inside := ok(bundles.Open(bytes.NewReader(m[record.NodeMember(3, 1)])))
	defer inside.Close()
	// The other nodes have the challenge's serials, which is no breach.
	for _, o := range []audit.Options{d.withChallenge(), d.withSuite(), d.withNothing()} {
		want(t, ok(audit.Assess(inside, o)), 3, "taken-out", "tests between nodes")
	}

	// A node that was lost before the tests between nodes has no session of theirs.
	lost := d.run(t, sim.Config{SampleSeconds: 3})
	want(t, ok(audit.Assess(d.seal(t, lost), d.withNothing())), 0, "")
	edit(t, lost, record.RunMember, func(r *record.Run) { r.Cluster = "0123456789ab" })
	want(t, ok(audit.Assess(d.seal(t, lost), d.withNothing())), 3, "taken-out", "0123456789ab")
}
