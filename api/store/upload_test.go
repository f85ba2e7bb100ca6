package store_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/gpu-acceptance/appliance/api"
	"github.com/gpu-acceptance/appliance/api/store"
	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/internal/revision"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func form(files ...[]byte) (body []byte, header, contentType string) {
	var out bytes.Buffer
	w := multipart.NewWriter(&out)
	must(w.WriteField("remark", "rack 7"))
	for _, file := range files {
		ok(ok(w.CreateFormFile("bundle", "../out.tgz")).Write(file))
	}
	must(w.Close())
	return out.Bytes(), "Content-Type", w.FormDataContentType()
}

func asZstd(tgz []byte) []byte {
	return ok(zstd.NewWriter(nil)).EncodeAll(ok(io.ReadAll(ok(gzip.NewReader(bytes.NewReader(tgz))))), nil)
}

func TestTheSameBundleIsOneEntry(t *testing.T) {
	s := newSite(t)
	bundle := s.bundle(sim.Config{})
	var created atomic.Int32
	var senders sync.WaitGroup
	for range 6 {
		senders.Go(func() {
			if _, fresh, err := s.store.Add(t.Context(), bytes.NewReader(bundle)); err != nil {
				t.Error(err)
			} else if fresh {
				created.Add(1)
			}
		})
	}
	senders.Wait()
	if created.Load() != 1 {
		t.Errorf("%d uploads created it", created.Load())
	}
	var first, again store.Entry
	s.post(form(bundle)).Is(http.StatusOK).JSON(&first)
	answer := s.post(asZstd(bundle)).Is(http.StatusOK).JSON(&again)
	if first != again || first.Verdict != record.VerdictPass ||
		answer.Header.Get("Location") != "/v1/bundles/"+first.ID {
		t.Errorf("%+v, then %+v at %q", first, again, answer.Header.Get("Location"))
	}
	s.lists("", first)
	s.holds(1)
}

func TestRefusals(t *testing.T) {
	s := newSite(t)
	good := s.bundle(sim.Config{})
	flipped := bytes.Clone(good)
	flipped[len(good)/2] ^= 1
	forged := s.run(sim.Config{Fault: slow()})
	_, results := forged.Grade(t)
	results.Verdict = record.VerdictPass
	forged.Put(t, record.ResultsMember, results)
	stranger := ok(keys.Generate(""))

	const refused = http.StatusUnprocessableEntity
	s.post(nil).Is(refused).Says(`"reason":"damaged"`, "empty")
	s.post([]byte("hello")).Is(refused).Says(`"reason":"damaged"`, "neither gzip nor zstd")
	s.post(good[:len(good)-20]).Is(refused).Says(`"reason":"damaged"`, "truncated")
	s.post(flipped).Is(refused).Says(`"reason":"damaged"`)
	s.post(s.run(sim.Config{}).Seal(t, stranger)).Is(refused).Says(`"reason":"untrusted"`, "keys trust",
		stranger.Public().Fingerprint())
	s.post(forged.Seal(t, s.vendor)).Is(refused).Says(`"reason":"breach"`, "verdict-differs")

	s.post(form()).Is(http.StatusBadRequest).Says("no file")
	s.post(form(good, good)).Is(http.StatusBadRequest).Says("more than one file")
	body, header, contentType := form(good)
	s.post(body[:len(body)/2], header, contentType).Is(http.StatusBadRequest).Says("did not arrive whole")
	s.post(good, header, "multipart/form-data").Is(http.StatusBadRequest).Says("boundary")
	s.lists("")
	s.holds(0)
}

func TestANewerFormatIsBelievedOnlyFromATrustedSigner(t *testing.T) {
	s := newSite(t)
	for reason, key := range map[string]keys.Private{store.Newer: s.vendor, store.Damaged: ok(keys.Generate(""))} {
		start, _, err := bundles.SignList(bundles.PredicateType+"0", "node", nil, key)
		must(err)
		bundle := ok(zstd.NewWriter(nil)).EncodeAll(append(start, make([]byte, 1024)...), nil)
		s.post(bundle).Is(http.StatusUnprocessableEntity).Says(`"reason":"`+reason+`"`, "version 20")
	}
	s.holds(0)
}

func TestASubmitterLearnsNothingOfOtherBundles(t *testing.T) {
	s := newSite(t)
	id := s.add(s.bundle(sim.Config{})).ID
	for _, path := range []string{"", "/" + id, "/" + id + "/audit", "/" + id + "/download",
		"/" + id + "/files/run.json"} {
		s.Get(api.RoleSubmit, "/v1/bundles"+path).Is(http.StatusForbidden)
	}
}

func TestTheCustomersSuiteDecidesEverywhere(t *testing.T) {
	s := newSite(t)
	lax := s.add(s.bundle(sim.Config{Suite: strings.Replace(order, "600", "100", 1), Fault: slow()}))
	if lax.Verdict != record.VerdictPass || lax.Limits != audit.OfVendor ||
		!strings.Contains(lax.Headline, "vendor's own limits, since no customer's") {
		t.Errorf("with no order: %+v", lax)
	}
	for _, format := range []string{report.Text, report.HTML, report.Markdown, report.JSON, report.CSV, report.JUnit} {
		s.get("/v1/bundles/" + lax.ID + "/report?format=" + format).Is(http.StatusOK).Says("own limits")
	}

	s.set(func(o *audit.Options) { o.Suite = ok(plan.Load([]byte(order))) })
	s.sync()
	s.lists("verdict=PASS")
	s.lists("verdict=FAIL&limits=suite", lax)
	s.get("/v1/bundles/"+lax.ID).Says(`"verdict":"FAIL"`, `"claimed_verdict":"PASS"`, "the customer's suite order")
	s.get("/v1/bundles/"+lax.ID+"/audit").Says(`"verdict":"FAIL"`, `"limits":"suite"`)
	if answer := s.get("/v1/bundles/" + lax.ID + "/report").Says(`"verdict": "FAIL"`); answer.Header.Get("Appliance-Limits") != "suite" {
		t.Errorf("the report's headers are %v", answer.Header)
	}
	if diff := ok(s.store.Diff(t.Context(), lax.ID, lax.ID)); diff.A.Verdict != record.VerdictFail {
		t.Errorf("the diff says %+v", diff.A)
	}

	s.set(func(o *audit.Options) { o.Suite = ok(plan.Load([]byte(strings.Replace(order, "600", "200", 1)))) })
	s.sync()
	s.lists("verdict=PASS&limits=suite", lax)
}

func TestAChallengeInsideCountsOnceItsSignerIsACustomer(t *testing.T) {
	s, customer := newSite(t), ok(keys.Generate(""))
	day := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	c := challenge.Challenge{
		Revisions: revision.Today(),
		Nonce:     strings.Repeat("5a", 32), NotBefore: day, NotAfter: day.AddDate(0, 0, 7),
		Serials: []string{rig.HGX().System.Serial},
		Suite:   string(ok(ok(plan.Load([]byte(order))).Ordered(ok(manifests.BuiltInHardware()), nil)).Resolved()),
		Images:  map[string]challenge.Image{},
	}
	ev, _ := s.run(sim.Config{}).Grade(t)
	for _, image := range ev.Run.Sessions[0].Images {
		if image.Name != "host" {
			c.Images[image.Name] = challenge.Image{Platforms: map[string]string{"linux/amd64": image.Digest}}
		}
	}
	answer := func(config sim.Config) []byte {
		config.RunSeed = c.Seed()
		members := s.run(config)
		members[bundles.ChallengeMember] = ok(challenge.Sign(c, customer))
		return members.Seal(t, s.vendor)
	}
	eased := answer(sim.Config{Suite: strings.Replace(c.Suite, "600", "100", 1), Fault: slow()})
	honest, cheat := s.add(answer(sim.Config{Suite: c.Suite})), s.add(eased)
	s.lists("verdict=PASS&limits=vendor", honest, cheat)

	s.trust("us", keys.Customer, customer)
	s.sync()
	s.lists("verdict=PASS", honest)
	s.lists("verdict=PASS&limits=challenge", honest)
	s.stands(cheat, "breach")
	s.post(eased).Is(http.StatusUnprocessableEntity).Says("suite-differs")
	s.holds(2)

	// A server that was given the first file follows the amendment in a bundle.
	c.Serials = []string{"OLD"}
	first := ok(challenge.Open(ok(challenge.Sign(c, customer))))
	s.set(func(o *audit.Options) { o.Challenge = first })
	s.post(answer(sim.Config{Suite: c.Suite})).Is(http.StatusUnprocessableEntity).Says("serial-differs")
	repaired := s.run(sim.Config{Suite: c.Suite, RunSeed: c.Seed()})
	repaired[bundles.ChallengeMember] = ok(first.Amend(
		challenge.Amendment{Time: c.NotBefore, Swaps: []challenge.Swap{{Old: "OLD", New: honest.Serial}}}, customer))
	if entry := s.add(repaired.Seal(t, s.vendor)); entry.Verdict != honest.Verdict {
		t.Errorf("the amended challenge gives %+v", entry)
	}
}
