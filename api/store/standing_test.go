package store_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/api/store"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/test/sim"
)

// stands checks that a bundle is listed with this reason, and has a verdict only if there is none.
func (s *site) stands(was store.Entry, reason string) {
	s.t.Helper()
	var now store.Entry
	s.get("/v1/bundles/" + was.ID).Is(http.StatusOK).JSON(&now)
	if now.Reason != reason || (now.Verdict == "") == (reason == "") || now.SHA256 != was.SHA256 {
		s.t.Errorf("it stands as %+v, want the reason %q", now, reason)
	}
	s.get("/v1/bundles").Says(was.ID)
}

func TestAStoredBundleStaysListedWhenItIsRejected(t *testing.T) {
	s := newSite(t)
	bundle := s.bundle(sim.Config{Fault: slow()})
	entry, trusted := s.add(bundle), s.options.Trusted
	path := "/v1/bundles/" + entry.ID

	// No scan has run yet, so it is the audit that notices.
	s.set(func(o *audit.Options) { o.Trusted = nil })
	s.get(path + "/audit").Is(http.StatusOK).Says(`"exit":4`)
	s.stands(entry, store.Untrusted)
	s.get(path + "/report").Is(http.StatusUnprocessableEntity).Says("not yet trusted")
	s.get("/v1/diff?a=" + entry.ID + "&b=" + entry.ID).Is(http.StatusUnprocessableEntity)
	s.post(bundle).Is(http.StatusUnprocessableEntity)
	s.lists("verdict=FAIL")
	s.lists("host="+entry.Host+"&serial="+entry.Serial, entry)
	if got := s.get(path + "/download").Is(http.StatusOK); !bytes.Equal(got.Body, bundle) {
		t.Error("the download differs")
	}
	if seen := ok(s.store.History(store.Query{Serial: entry.Serial})).Sightings; seen[0].Status != "" {
		t.Errorf("the history keeps an old finding: %+v", seen)
	}

	s.close()
	must(os.Remove(s.path("index")))
	s.open()
	s.stands(entry, store.Untrusted)

	s.set(func(o *audit.Options) { o.Trusted = trusted })
	s.sync()
	s.stands(entry, "")
	s.set(func(o *audit.Options) { o.Suite = ok(plan.Load([]byte(strings.Replace(order, "6s", "60s", 1)))) })
	s.sync()
	s.stands(entry, store.Breach)
}

func TestABundleWaitsInTheListWithNoVerdict(t *testing.T) {
	s := newSite(t)
	entry := s.add(s.bundle(sim.Config{}))
	s.close()
	calls, hold := 0, make(chan struct{})
	upgraded := ok(store.Open(s.dir, store.Options{Release: "two", Audit: func() (audit.Options, error) {
		if calls++; calls > 1 {
			<-hold
		}
		return s.options, nil
	}}))
	page := ok(upgraded.List(store.Query{Host: entry.Host}))
	close(hold)
	must(upgraded.Close())
	if page.Total != 1 || page.Pending != 1 || page.Bundles[0].Word() != "PENDING" || page.Bundles[0].Verdict != "" {
		t.Errorf("%+v", page)
	}
	s.open()
	s.lists("verdict=PASS", entry)
}

func TestTheTrustOfANodesSignerIsFollowed(t *testing.T) {
	s, nodes := newSite(t), ok(keys.Generate(""))
	s.write("rack.tgz", s.cluster(sim.Delivery{}, nodes))
	s.sync()
	s.lists("")
	s.trust("nodes", keys.Vendor, nodes)
	s.sync()
	entry := s.list("verdict=PASS").Bundles[0]
	s.set(func(o *audit.Options) { o.Trusted = o.Trusted[:1] })
	s.sync()
	s.stands(entry, store.Untrusted)
	s.trust("nodes", keys.Vendor, nodes)
	s.sync()
	s.stands(entry, "")
}

func TestAServersHistoryHasItsVerdict(t *testing.T) {
	s := newSite(t)
	entry := s.add(s.bundle(sim.Config{Fault: slow()}))
	seen := ok(s.store.History(store.Query{Serial: entry.Serial})).Sightings[0]
	if seen.Kind != "server" || seen.Status != record.Fail || !strings.Contains(entry.Why, "GPU 3") {
		t.Errorf("%+v", seen)
	}
}

func TestARunThatWentOnIsTheLaterOneWhateverItsClock(t *testing.T) {
	s := newSite(t)
	members := sim.Cluster(t, sim.Delivery{Config: sim.Config{Suite: order}, Nodes: 2}, s.vendor)
	first := members.SealCluster(t, s.vendor)
	var run record.Cluster
	must(json.Unmarshal(members[record.ClusterMember], &run))
	run.Merges = []record.Merge{{Appliance: run.Sessions[0].Appliance, Time: run.Sessions[0].Started.Add(-time.Hour)}}
	members.Put(t, record.ClusterMember, run)
	after, before := s.add(members.SealCluster(t, s.vendor)), s.add(first)
	top := s.list("limit=1")
	if !before.Before(after) || after.Before(before) || top.Bundles[0].ID != after.ID ||
		s.list("cursor=" + top.Next).Bundles[0].ID != before.ID {
		t.Errorf("before is %+v, and after %+v", before, after)
	}
}
