//go:build linux

package browser_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/browser"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func TestPageFromSignInToAFinishedRun(t *testing.T) {
	l := newLab(t).PlugIn(rig.Plain())
	s := serve(t, l, "--allow-runs", "--offline", "--engine", "process", "--max-upload", "1",
		"--offer-suite", l.Write("quick.yaml", "name: quick\nbenchmarks: [{use: host-gemm, with: {duration: 10ms, n: 128}}]\n"),
		"--offer-suite", l.Write("slow.yaml", "name: slow\nbenchmarks: [{use: host-gemm, with: {duration: 2m, n: 128}}]\n"))
	s.visit("/")
	s.check("sign-in", "Sign in")
	s.TabTo("Token")
	s.Type("guess\r")
	s.Shows("The token is wrong")
	s.signIn("run")
	s.check("empty", "No bundle is stored yet")

	// The first stop is the skip link, and the stop after it is past the navigation.
	s.Type("\t\r\t\r")
	s.check("upload", "Drop a bundle")
	s.Drop(l.Write("large.tgz", strings.Repeat("x", 1<<20)))
	s.Shows("large.tgz is larger than this server takes")
	s.Drop(s.bundle("stranger.tgz", "gpu-09", newKey(t), sim.Config{}))
	s.check("refused", "The bundle was not stored", "signer not yet trusted", "BREACH")
	s.Drop(s.bundle("first.tgz", "gpu-01", s.vendor, sim.Config{}))
	s.check("pass", "Bundle of gpu-01", "PASS", "By the vendor's own limits", "Integrity", "Recomputation", "Plausibility")
	s.Press("Open the report")
	s.Shows("PASS", "gpu-01", "TFLOPS", "Sign-off")

	s.visit("/upload")
	weak := rig.HGX().GPUs[3]
	s.choose(s.bundle("second.tgz", "gpu-01", s.vendor, sim.Config{Seed: 2, Fault: sim.Fault{
		Host: func(host *record.Fingerprint) {
			host.GPUs[5].Serial, host.NVIDIA.Version = "1650000000005", "580.95.05"
		},
		Scale: func(w sim.Work) float64 {
			if slices.Contains(w.GPUs, weak.PCI.Address) {
				return 0.6
			}
			return 1
		},
	}}))
	s.check("fail", "Bundle of gpu-01", "FAIL", "Findings", "Parts to act on", weak.Serial)
	s.Press("Raw files")
	s.check("files", "signed files")
	s.Press("suite.yaml")
	s.Shows("name: order")

	s.visit("/bundles")
	s.TabTo("Serial or UUID")
	s.Type(weak.Serial + "\r")
	s.Shows("2 bundles found")
	s.Press("History of this serial")
	s.check("history", "History of "+weak.Serial, "In 2 bundles")
	for _, row := range []string{"1", "2"} {
		browser.Run(s.Tab, chromedp.Click(chromedp.CSS("tbody tr:nth-child("+row+") input")))
	}
	s.Press("Compare the two ticked")
	s.check("compare", "Figures that moved", "PASS gpu-01", "FAIL gpu-01", "gemm sustained", "swapped", "580.95.05")

	start := func(suite string) {
		s.Press("Runs")
		s.Shows("Runs on this host")
		s.TabTo("Suite")
		s.Type(suite)
		s.Press("Start the run")
		s.Shows("Run of "+suite, "Progress")
	}
	start("slow")
	s.check("running", "RUNNING", "Step 1 of 1")
	browser.Run(s.Tab, chromedp.Evaluate[bool](`window.kept = true`))
	// A cancel from elsewhere can reach this page only as live progress.
	l.Shell(`curl -fsS -X POST -H "Authorization: Bearer $(cat .config/appliance/tokens/run.token)" ` +
		strings.Replace(browser.Run(s.Tab, chromedp.Location()), "/runs/", "/v1/runs/", 1) + "/cancel")
	s.check("cancelled", "CANCELLED")
	if !browser.Run(s.Tab, chromedp.Evaluate[bool](`window.kept === true`)) {
		t.Error("the page was loaded again, which loses the reader's place")
	}
	s.step("a double click starts one run", func(s *site) {
		s.Press("Runs")
		s.Shows("Runs on this host")
		s.TabTo("Suite")
		s.Type("slow")
		// The first click's request has arrived, and its answer has not been shown, when the second is sent.
		browser.Run(s.Tab, chromedp.Evaluate[bool](`(form => {
			const first = new XMLHttpRequest();
			first.open("POST", form.action, false);
			first.send(new URLSearchParams(new FormData(form)));
			return true;
		})(document.querySelector("main form"))`))
		s.Press("Start the run")
		s.Shows("Run of slow", "Progress")
		s.Press("Cancel the run")
		s.Shows("CANCELLED")
		s.Press("Runs")
		s.Shows("Runs on this host")
		if text := s.Text(); strings.Count(text, "Run of slow") != 2 || strings.Count(text, "CANCELLED") != 2 {
			s.t.Errorf("want the run from before, and one more:\n%s", text)
		}
	})

	start("quick")
	s.check("finished", "The run has finished", "PASS (no GPU was tested)")
	s.Press("Open its audit")
	s.Shows("Bundle of", "PASS (no GPU was tested)")
	s.Press("Replay on this host")
	// A figure measured for 10 ms may or may not repeat, so either outcome will do.
	s.check("replayed", "The replay has finished", "claim was reproduced")
	s.Press("Runs")
	s.check("runs", "Run of quick", "Replay of", "FINISHED")
	s.Press("Bundles")
	s.check("bundles", "gpu-01", "(replay)", "no GPU was tested")

	s.Press("Sign out")
	s.Shows("Sign in")
	s.visit("/bundles")
	s.Shows("Sign in")
}

func TestPageWithoutScriptsForEachRole(t *testing.T) {
	s := serve(t, newLab(t))
	name := "<b>" + strings.Repeat("long", 15) + `</b><img src="x"><script>0</script>`
	s.WithoutScripts()
	s.visit("/")
	s.signIn("submit")
	if text := s.Text(); strings.Contains(text, "Drop a bundle") || strings.Contains(text, "Compare") {
		t.Errorf("the page offers what will not work:\n%s", text)
	}
	s.choose(s.lab.Write("notes.tgz", "not a bundle"))
	s.check("damaged", "The bundle was not stored")
	file := s.bundle("marked-up.tgz", name, s.vendor, sim.Config{})
	s.choose(file)
	s.check("submitted", "The bundle was stored", "PASS", name)
	s.choose(file)
	s.Shows("had this bundle already")
	s.visit("/bundles")
	s.check("forbidden", "needs a token with the role read")
	s.Press("Sign out")
	s.Shows("Sign in")

	s.visit("/bundles?verdict=FAIL")
	s.signIn("read")
	s.Shows("No bundle matches")
	s.Press("Show all")
	s.check("marked-up-list", "1 bundle,", name)
	s.Press(name)
	s.check("marked-up", "Bundle of "+name, "--allow-runs")
	s.Press("Runs")
	s.check("runs-off", "Runs are off", "--allow-runs")
}
