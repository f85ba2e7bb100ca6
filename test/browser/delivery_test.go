//go:build linux

package browser_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/gpu-acceptance/appliance/bundles/countersign"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/browser"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
	"github.com/gpu-acceptance/appliance/test/tier"
)

const railOrder = order + `expect: {rdma: [{ports: 8, link: infiniband, rate: 400 Gb/s}]}
cluster: [{use: perftest, with: {tests: [write_bw]}, limits: [{metric: bandwidth, share: 80%}]}]
`

// upload sends a bundle, and returns the path of its page.
func (s *site) upload(file string) string {
	s.t.Helper()
	s.visit("/upload")
	s.choose(file)
	s.Shows("Bundle of")
	return strings.TrimPrefix(browser.Run(s.Tab, chromedp.Location()), s.url)
}

// showsOnFirstScreen checks that a laptop shows each text without scrolling.
func (s *site) showsOnFirstScreen(texts ...string) {
	s.t.Helper()
	s.Shows(texts...)
	for _, text := range texts {
		bottom := browser.Run(s.Tab, chromedp.Evaluate[float64](fmt.Sprintf(`Math.min(
			...[...document.querySelectorAll("body *")].filter(e => e.offsetHeight && e.innerText?.includes(%q))
				.map(e => e.getBoundingClientRect().bottom + scrollY))`, text)))
		if bottom > 600 {
			s.t.Errorf("%q ends %.0f pixels down the page", text, bottom)
		}
	}
}

// showsIn checks the text of the elements that match a selector.
func (s *site) showsIn(selector string, texts ...string) {
	s.t.Helper()
	shown := s.textOf(selector)
	for _, text := range texts {
		if !strings.Contains(shown, text) {
			s.t.Errorf("%s does not show %q:\n%s", selector, text, shown)
		}
	}
}

func (s *site) textOf(selector string) string {
	return browser.Run(s.Tab, chromedp.Evaluate[string](
		fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.innerText).join("\n")`, selector)))
}

// bannerIsChinese opens a bundle's Chinese report, and finds no three English words in a row in its banner.
func (s *site) bannerIsChinese(bundle, query string) {
	s.t.Helper()
	s.visit("/v1" + bundle + "/report?format=html&lang=zh" + query)
	banner := s.textOf(".banner")
	if banner == "" || regexp.MustCompile(`[a-z]{2,} [a-z]{2,} [a-z]{2,}`).MatchString(banner) {
		s.t.Errorf("the banner of %s%s is:\n%s", bundle, query, banner)
	}
}

// reloadsUntil waits for what the server finds out in the background.
func (s *site) reloadsUntil(path, text string) {
	s.t.Helper()
	s.lab.Until(path+" shows "+text, func() bool {
		s.visit(path)
		return strings.Contains(s.Text(), text) && !strings.Contains(s.Text(), "still to come")
	})
}

// In the rack, node 2 has two slow GPUs and node 3 a bad cable.
func TestPageFollowsARackWithBadParts(t *testing.T) {
	s := serve(t, newLab(t))
	gpus := rig.HGX().GPUs
	healthy := sim.Delivery{Config: sim.Config{Suite: railOrder, SampleSeconds: 2}, Nodes: 4}
	bad := healthy
	bad.Across.SlowPorts = map[string]float64{"gpu0003 mlx5_0:1": 0.5}
	bad.Faults = map[int]sim.Fault{2: {Scale: func(w sim.Work) float64 {
		return sim.Slow(gpus[3].PCI.Address, sim.Compute, 0.6)(w) * sim.Slow(gpus[6].PCI.Address, sim.Compute, 0.6)(w)
	}}}
	cabled := sim.Nodes(rig.HGX(), 3)[2].Host
	adapter := cabled.RDMA[slices.IndexFunc(cabled.RDMA, func(a record.Adapter) bool { return a.Name == "mlx5_0" })]

	s.lab.Appliance("serve", "tokens", "add", "buyer", "--role", "read", "--role", "submit").Exits(0)
	s.visit("/")
	s.signInAs("buyer", "read,submit")
	rack := s.upload(s.lab.Write("rack.tgz", string(sim.Cluster(t, bad, s.vendor).SealCluster(t, s.vendor))))

	s.step("one token uploads and browses, and is not root", func(s *site) {
		s.showsIn("nav", "Bundles", "Upload")
		status := browser.Run(s.Tab, chromedp.Evaluate[int](
			`(x => (x.open("POST", "/v1/runs", false), x.send("{}"), x.responseText.includes("role run") ? x.status : 0))
			(new XMLHttpRequest())`))
		if status != 403 {
			s.t.Errorf("starting a run gives %d", status)
		}
	})
	s.step("the reasons are on the first screen", func(s *site) {
		s.visit(rack)
		s.check("rack", "FAIL")
		s.showsOnFirstScreen("gpu0002 GPU 3", "Check the cable at: gpu0003")
		s.Press("Open the report")
		s.Shows("Do not accept")
		s.showsOnFirstScreen("gpu0002 GPU 3", "Check the cable at: gpu0003")
	})
	s.step("every bad part can be found", func(s *site) {
		s.visit(rack)
		s.showsIn(".actions", "GPU 3 (", "GPU 6 (", "mlx5_0:1", adapter.GUID, adapter.PCI.Address, cabled.System.Serial)
	})
	s.step("a node with a bad cable is not accepted", func(s *site) {
		s.visit(rack)
		s.Press("gpu0003")
		s.Shows("one node's own run")
		s.showsIn(".banner.fail", "FAIL", "Do not accept", "mlx5_0:1")
		s.showsIn("td.part", "mlx5_0:1", adapter.GUID)
		s.shoot("node")
		s.visit(rack)
		s.Press("gpu0001")
		s.Shows("one node's own run")
		s.showsIn(".banner", "PASS")
		for _, serial := range []string{cabled.System.Serial, cabled.System.UUID, adapter.GUID} {
			s.visit("/history?serial=" + serial)
			s.showsIn(`td[data-head="Part's result"]`, "FAIL")
		}
	})
	s.step("the Chinese report has no caveat in English", func(s *site) {
		for _, node := range []string{"", "&node=gpu0001", "&node=gpu0003"} {
			s.bannerIsChinese(rack, node)
		}
	})
	s.step("the customer's rejection is on the first screen", func(s *site) {
		customer := newKey(s.t)
		s.lab.Appliance("keys", "trust", s.lab.Write("buyer.pub", string(customer.Public().PEM())),
			"--name", "buyer", "--role", "customer").Exits(0)
		signed, err := countersign.Sign(countersign.Statement{
			Bundle: strings.TrimPrefix(rack, "/bundles/"), Role: keys.Customer, Time: time.Now(),
			Decision: countersign.Reject, Exceptions: []string{"<b>Rails</b> are missing"},
		}, customer)
		if err != nil {
			s.t.Fatal(err)
		}
		s.reloadsUntil("/bundles", "FAIL")
		s.visit(rack)
		s.TabTo("Countersignature")
		browser.Run(s.Tab, chromedp.SetUploadFiles(chromedp.CSS("#countersignature"),
			[]string{s.lab.Write("rack.countersig", string(signed))}))
		s.Press("Add it")
		s.check("countersigned", "buyer (customer)", "Exception: <b>Rails</b> are missing")
		s.showsOnFirstScreen("rejected this delivery")
		s.reloadsUntil("/bundles", "rejected by the customer")
		s.check("countersigned-list", "FAIL")
	})
	s.step("the run before the repair is always A", func(s *site) {
		// A repair keeps the start of the run, and adds to its record.
		members := sim.Cluster(s.t, healthy, s.vendor)
		var run record.Cluster
		if err := json.Unmarshal(members[record.ClusterMember], &run); err != nil {
			s.t.Fatal(err)
		}
		first := run.Sessions[0]
		run.Merges = []record.Merge{{Appliance: first.Appliance, Time: first.Started.Add(48 * time.Hour)}}
		members.Put(s.t, record.ClusterMember, run)
		repaired := s.upload(s.lab.Write("rack-2.tgz", string(members.SealCluster(s.t, s.vendor))))
		before, after := strings.TrimPrefix(rack, "/bundles/"), strings.TrimPrefix(repaired, "/bundles/")

		s.visit("/history?serial=" + cabled.System.Serial)
		s.check("repaired-history", "continued 2026-03-04")
		s.showsIn("tbody tr:first-child", "PASS", "no finding")
		for _, query := range []string{"pick=%s&pick=%s", "a=%s&b=%s"} {
			for _, ids := range [][]any{{before, after}, {after, before}} {
				s.visit("/compare?" + fmt.Sprintf(query, ids...))
				s.showsIn("h3", "gpu0003: FAIL → PASS")
			}
		}
	})
	s.step("the suggested command trusts the key of the nodes", func(s *site) {
		nodes, small := newKey(s.t), sim.Delivery{Config: sim.Config{Suite: order, SampleSeconds: 2}, Nodes: 2}
		file := s.lab.Write("foreign.tgz", string(sim.Cluster(s.t, small, nodes).SealCluster(s.t, s.vendor)))
		s.visit("/upload")
		s.choose(file)
		s.check("foreign", "The bundle was not stored", "its node gpu0001")
		s.showsIn(".banner code", nodes.Public().Fingerprint())
		command := strings.Replace(s.textOf(".banner code"), "BUNDLE", "foreign.tgz", 1)
		s.lab.Appliance(strings.Fields(command)[1:]...).Exits(0)
		s.upload(file)
	})

	s.restart("--audit-suite", s.lab.Write("order.yaml", railOrder))
	s.step("the certificate gives the reasons, and accepts no bad node", func(s *site) {
		s.visit("/")
		s.signIn("read")
		s.visit("/v1" + rack + "/report?format=html")
		s.showsOnFirstScreen("FAIL", "gpu0002 GPU 3", "gpu0003 mlx5_0:1")
		s.shoot("certificate")
		s.visit("/v1" + rack + "/report?format=html&node=gpu0003")
		s.showsOnFirstScreen("FAIL", "mlx5_0:1")
	})

	s.restart("--audit-suite", s.lab.Write("other.yaml", strings.Replace(order, "[bf16]", "[bf16], duration: 5m", 1)))
	s.visit("/")
	s.signIn("read")
	s.step("bundles stay listed under another suite", func(s *site) {
		s.Shows("3 bundles")
		s.reloadsUntil("/bundles", "fails its audit")
		s.check("rejected-list", "3 bundles", "REJECTED", "gpu0001 and 3 more")
		s.visit(rack)
		s.check("rejected", "REJECTED", "Its file is kept", "Download")
	})
	s.lab.Shell("rm .config/appliance/trusted/acme.pub")
	s.step("bundles stay listed when their key is removed", func(s *site) {
		s.visit(rack)
		s.check("untrusted", "REJECTED", "appliance keys trust", "gpu0001 and 3 more")
		if strings.Contains(s.Text(), "(acme, vendor)") {
			s.t.Error("the signer is still shown as trusted")
		}
		s.reloadsUntil("/bundles", "signer not trusted")
		s.Shows("3 bundles")
	})
}

// The report of an earlier release's bundle has a caveat on what that release did not record.
func TestPageGivesAnOlderBundlesCaveatInChinese(t *testing.T) {
	s, repository := serve(t, newLab(t)), tier.Repository(t)
	s.lab.Appliance("keys", "trust", filepath.Join(repository, "bundles/testdata/v1/config/trusted/ed25519.pub"),
		"--name", "older", "--role", "vendor").Exits(0)
	s.visit("/")
	s.signIn("run")
	older := s.upload(filepath.Join(repository, "test/frozen/testdata/v1/cluster-fail.tgz"))
	s.Press("Open the report")
	s.Shows("Lacking:")
	s.bannerIsChinese(older, "")
	s.shoot("older-zh")
}
