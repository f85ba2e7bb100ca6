package report

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gpu-acceptance/appliance/test/browser"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

// twoPartsAndAPort has two slow GPUs in node 2, and a bad port in node 3.
func twoPartsAndAPort(t *testing.T) *Report {
	gpus := rig.HGX().GPUs
	one, other := sim.Slow(gpus[3].PCI.Address, sim.Compute, 0.7), sim.Slow(gpus[6].PCI.Address, sim.Compute, 0.6)
	return delivered(t, railSuite, sim.Delivery{
		Nodes: 5, Across: sim.Fabric{SlowPorts: map[string]float64{"gpu0003 mlx5_0:1": 0.5}},
		Faults: map[int]sim.Fault{2: {Scale: func(w sim.Work) float64 { return one(w) * other(w) }}},
	})
}

func TestEveryBadPartOfARackCanBeFound(t *testing.T) {
	c := twoPartsAndAPort(t)
	gpus, host := c.cluster.hosts["gpu0002"].GPUs, c.cluster.hosts["gpu0003"]
	wants := []string{gpus[3].Serial, gpus[6].Serial, host.System.Serial}
	for _, adapter := range host.RDMA {
		if adapter.Name == "mlx5_0" {
			wants = append(wants, "GUID "+adapter.Ports[0].GUID, adapter.PCI.Address)
		}
	}
	for _, lang := range Languages() {
		why := strings.Join(must(localeOf(lang)).why(c), "\n")
		for _, want := range wants {
			if !strings.Contains(why, want) {
				t.Errorf("the banner lacks %q:\n%s", want, why)
			}
			for _, format := range Formats() {
				if !strings.Contains(strings.ReplaceAll(rendered(t, c, format, lang), `\`, ""), want) {
					t.Errorf("%s in %s lacks %q", format, lang, want)
				}
			}
		}
	}
}

func TestTheReasonForAFailIsOnTheFirstScreen(t *testing.T) {
	tab, path := browser.New(t), filepath.Join(t.TempDir(), "page.html")
	server, rack := faulty(t), twoPartsAndAPort(t)
	for i, r := range []*Report{server, rack, ordered(server), ordered(rack)} {
		must(0, os.WriteFile(path, []byte(rendered(t, r, HTML, English)), 0o644))
		tab.Open("file://" + path)
		tab.Overflow(1100)
		top := browser.Run(tab, chromedp.Evaluate[string](`[...document.querySelectorAll(".why")]
			.filter(p => p.getBoundingClientRect().bottom < 600).map(p => p.textContent).join("\n")`))
		if !regexp.MustCompile(`GPU 3.*compute [\d.]+ T(FL)?OPS against`).MatchString(top) {
			t.Errorf("the top of page %d names no part and figure: %q", i, top)
		}
	}
}

func TestTheChineseVerdictHasNoEnglishSentence(t *testing.T) {
	l, sentence := must(localeOf(Chinese)), regexp.MustCompile(`[a-z]{2,} [a-z]{2,} [a-z]{2,}`)
	server, rack := simulated(t, sim.Config{Suite: "smoke"}), delivered(t, rackSuite, sim.Delivery{Nodes: 2})
	for _, r := range []*Report{server, rack, twoPartsAndAPort(t)} {
		b := l.banner(r)
		said := append([]string{b.Verdict, b.Covers, b.Answer}, append(b.Why, b.Reasons...)...)
		for _, line := range said {
			if sentence.MatchString(line) {
				t.Errorf("English in %q", line)
			}
		}
	}
}
