package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/revision"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// findChallenge finds the challenge that the bundle is held to: the reader's own copy,
// or else the one inside if a trusted customer signed it.
func (x *examination) findChallenge(bundle *bundles.Bundle) error {
	var inside *challenge.Signed
	data, err := bundle.Read(bundles.ChallengeMember)
	if err == nil {
		inside, err = x.shared.openChallenge(data)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", bundles.ChallengeMember, err)
	}
	check := x.Check(Order)
	if own := x.options.Challenge; own != nil {
		switch {
		case inside == nil:
			check.breach("challenge-unanswered", "the bundle answers no challenge")
		case inside.ID != own.ID:
			check.breach("challenge-unanswered",
				"the bundle answers another challenge, %.12s, and yours is %.12s", inside.ID, own.ID)
		}
		if own.Signer.Equal(bundle.Signer) {
			check.breach("challenge-self-signed",
				"the key that signed the bundle signed the challenge too, so it is no customer's")
		}
		x.answered = x.later(own, inside)
	} else if inside != nil && x.believes(inside, bundle.Signer) {
		x.answered = inside
		// A node's replaced bundle gains from a window that was extended afterwards, as the others do.
		if whole := x.shared.answered; whole != nil && whole.Includes(inside) {
			x.answered = whole
		}
	}
	if x.Kind == bundles.KindCluster {
		x.shared.answered = x.answered
	}
	if x.answered == nil {
		return nil
	}
	x.challenged, x.Amendments = true, x.answered.Amendments
	x.ChallengeID, x.ChallengeSigner = x.answered.ID, keys.NewSigner(x.answered.Signer, x.options.Trusted)
	for i, a := range x.Amendments {
		check.remark(OK, "amended", "amendment %d (%.12s) of the challenge: %s", i+1, a.ID, a)
	}
	if err := revision.Check(x.answered.Revisions); err != nil {
		return fmt.Errorf("the challenge: %w", err)
	}
	return nil
}

// later chooses between the reader's copy of the challenge and the bundle's, which may be nil.
// Only the challenge's own key can amend it, so an amendment counts whichever copy has it.
func (x *examination) later(own, inside *challenge.Signed) *challenge.Signed {
	if inside == nil || inside.ID != own.ID {
		return own
	}
	later, err := challenge.Later(own, inside)
	if err != nil {
		// The vendor kept to what the customer signed, and is not accused.
		x.shortfall(Order, "amendment-differs", "the bundle ran under amendment %.12s, and your copy of the challenge "+
			"was amended apart from that. If you stand by the bundle's, give that copy with --challenge", inside.Head())
		return inside
	}
	return later
}

// believes reports whether the challenge inside a bundle is a customer's, and says so.
func (x *examination) believes(inside *challenge.Signed, bundleSigner keys.Public) bool {
	check := x.Check(Order)
	switch known, _ := keys.Find(x.options.Trusted, inside.Signer); {
	case inside.Signer.Equal(bundleSigner):
		check.remark(OK, "challenge-ignored",
			"the challenge inside is the vendor's word: the bundle's own key signed it")
	case known.Role != keys.Customer:
		check.remark(OK, "challenge-ignored",
			"the challenge inside is the vendor's word: its signer %s is not trusted "+
				"as a customer. Give your own copy with --challenge", inside.Signer.Fingerprint())
	default:
		check.remark(OK, "challenge-inside", "the challenge is the one inside the bundle, signed by %s. "+
			"To be sure that it is the latest, give your own copy with --challenge", known.Name)
		return true
	}
	return false
}

// checkSerials looks for the challenge's serials in the hosts. nodes counts untested ones too,
// and all has the hosts of replaced bundles as well.
func (x *examination) checkSerials(nodes int, hosts, all []*record.Fingerprint) {
	if x.answered == nil {
		return
	}
	missing, unswapped := x.answered.CompareSerials(sources.Serials(hosts...))
	if len(unswapped) > 0 {
		x.shortfall(Order, "serial-not-swapped", "an amendment of the challenge replaces %s, "+
			"and the evidence is from before that swap", strings.Join(unswapped, ", "))
	}
	if len(missing) == 0 {
		return
	}
	serials := text.Clip(strings.Join(missing, ", "), 400)
	switch never, _ := x.answered.CompareSerials(sources.Serials(all...)); {
	case len(hosts) < nodes:
		x.shortfall(Order, "serial-unseen",
			"no part has the challenge's serial %s; it may be in a node that was not tested", serials)
	case len(never) == 0:
		x.shortfall(Order, "serial-replaced", "no part has the challenge's serial %s; it was in a node that has been "+
			"replaced. The challenge's signer can accept the new part with `appliance challenge amend`", serials)
	default:
		x.Check(Order).breach("serial-differs", "no part has the challenge's serial %s", serials)
	}
}

// checkAnswer checks one server's run against the challenge, apart from the serials.
func (x *examination) checkAnswer(own *evidence.Node, attempts map[string][]record.Attempt) {
	x.checkTerms("run", own.Run.Seed, len(own.Run.Options.Only) > 0)
	x.checkRevisions(x.revisions, benchmarksOf(own.Suite.Entries, nameAlone))
	if late, err := checkWindow(x.answered, own, attempts); err != nil && late {
		x.shortfall(Order, "sealed-late", "%v; no step ran then", err)
	} else if err != nil {
		x.Check(Order).breach("outside-window", "%v", err)
	}
	for _, session := range own.Run.Sessions {
		x.checkImages(session, own.Hosts[:1])
	}
	x.checkBoots(own)
}

// checkAnswerAcross checks a cluster's tests between nodes against the challenge.
func (x *examination) checkAnswerAcross(own *evidence.Delivery) {
	cluster := own.Cluster
	if len(cluster.Sessions) == 0 {
		return
	}
	limited := slices.ContainsFunc(cluster.Series, func(s record.Series) bool { return len(s.Only) > 0 })
	x.checkTerms("cluster", cluster.Seed, limited || len(cluster.Options.Only) > 0)
	x.checkRevisions(own.RevisionsAcross(), benchmarksOf(own.Suite.Cluster, revision.Across))
	if slices.ContainsFunc(cluster.Deciding(), func(s record.Series) bool { return !s.Watched }) {
		x.shortfall(Order, "health-unwatched", "the nodes' health was not recorded during the tests between nodes")
	}
	if err := x.answered.CheckTime(cluster.Sessions[0].Started); err != nil {
		x.Check(Order).breach("outside-window", "the run started at %v", err)
	}
	for _, session := range cluster.Sessions {
		// A session in which no step ran between nodes has no image, and may name no engine.
		plain := session.Engine.Kind != "" && !session.Engine.InContainers()
		if len(x.Servers) > 0 && (len(session.Images) > 0 || plain) {
			x.checkImages(session, x.hosts(true))
		}
	}
}

func (x *examination) checkTerms(of string, seed uint64, limited bool) {
	if seed != x.answered.Seed() {
		x.Check(Order).breach("seed-differs",
			"the %s's seed is %d, and the challenge's nonce gives %d", of, seed, x.answered.Seed())
	}
	if limited {
		x.Check(Order).breach("suite-differs", "the run claims to be limited by --only, which a challenged run refuses")
	}
}

// checkImages checks a session's images against the challenge's pins for the platform of any one of the hosts.
func (x *examination) checkImages(session record.Session, hosts []*record.Fingerprint) {
	c := x.answered
	if !session.Engine.InContainers() {
		x.shortfall(Order, "plain-processes",
			"the benchmarks ran as plain processes, so no digest shows which programs they were")
	}
	pinned := func(host *record.Fingerprint) bool {
		return !slices.ContainsFunc(session.Images, func(image record.Image) bool {
			return c.CheckImage(image, platformOf(host)) != nil
		})
	}
	if slices.ContainsFunc(hosts, pinned) {
		return
	}
	platform := platformOf(hosts[0])
	for _, image := range session.Images {
		if err := c.CheckImage(image, platform); err != nil && c.Digest(image.Name, platform) == "" {
			x.shortfall(Order, "image-unpinned", "%v", err)
		} else if err != nil {
			x.Check(Order).breach("image-differs", "%v", err)
		}
	}
}

func platformOf(host *record.Fingerprint) string { return "linux/" + host.OS.Arch }

// checkWindow returns the first time on record that lies outside the window. late is true if that
// time belongs to a later session which ran no step, and only sealed the run.
func checkWindow(
	c *challenge.Signed, own *evidence.Node, attempts map[string][]record.Attempt,
) (late bool, outside error) {
	at := func(t time.Time, what string) {
		if err := c.CheckTime(t); err != nil && outside == nil {
			outside = fmt.Errorf("%s at %w", what, err)
		}
	}
	at(own.Run.Sessions[0].Started, "the run started")
	worked := 1
	for _, step := range own.Plan.Steps {
		for _, attempt := range attempts[step.ID] {
			at(attempt.Started, step.ID+" started")
			worked = max(worked, attempt.Session)
		}
	}
	for i, session := range own.Run.Sessions {
		if outside != nil {
			break
		}
		late = i >= worked
		at(session.Started, "the run was resumed")
		for _, n := range []int{session.Before, session.After} {
			if n >= 1 && n <= len(own.Hosts) {
				at(own.Hosts[n-1].Taken, "a fingerprint was taken")
			}
		}
	}
	return late, outside
}
