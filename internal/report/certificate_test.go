package report

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/countersign"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/compare"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/test/browser"
	"github.com/gpu-acceptance/appliance/test/sim"
)

// ordered gives a copy of a report, as if the customer's challenge had decided.
func ordered(r *Report, edits ...func(*Report)) *Report {
	a := *r.assessment
	a.Limits, a.Departures, a.ChallengeID = audit.OfChallenge, nil, strings.Repeat("5c", 32)
	a.Signer, a.ChallengeSigner = new(someKey("acme-factory")), someKey("northwind")
	c := *r
	c.assessment, c.Limits, c.Bundle.Signer = &a, a.Limits, *a.Signer
	for _, edit := range edits {
		edit(&c)
	}
	return &c
}

func someKey(name string) keys.Signer {
	return keys.Signer{Name: name, Trusted: true, Fingerprint: must(keys.Generate("")).Public().Fingerprint()}
}

func someDay() time.Time { return time.Date(2026, 3, 9, 8, 0, 0, 0, time.UTC) }

func decided(d countersign.Decision, standing countersign.Standing, exceptions ...string) func(*Report) {
	return func(r *Report) {
		a := r.assessment
		a.Countersignatures = append(slices.Clip(a.Countersignatures), countersign.Evaluated{
			Statement: countersign.Statement{Role: keys.Customer, Time: someDay(), Decision: d, Exceptions: exceptions},
			Name:      "northwind", Fingerprint: a.ChallengeSigner.Fingerprint,
			Standing: standing, Counts: standing == countersign.Counts,
		})
		a.Decision = countersign.Decided(a.Countersignatures)
	}
}

// repaired adds repairs, of which the last replaced nothing.
func repaired(n int) func(*Report) {
	return func(r *Report) {
		a := r.assessment
		for i := range n {
			repair := delivery.Repair{Node: sim.NodeName(i + 1), Time: someDay(), Failed: "it was slow"}
			if i < n-1 {
				repair.Swaps = []delivery.Swap{{Part: "GPU 0000:4d:00.0", Old: "1650000042121", New: "1650000099887"}}
			}
			a.Repairs = append(a.Repairs, repair)
		}
		a.Amendments = []challenge.SignedAmendment{{Amendment: challenge.Amendment{
			Time: someDay(), NotAfter: someDay().AddDate(0, 0, 7),
			Swaps: []challenge.Swap{{Old: "1650000042121", New: "1650000099887"}},
		}}}
	}
}

func replayed(reproduced bool, verdict record.Verdict) func(*Report) {
	return func(r *Report) {
		replay := Replay{
			Run: compare.Side{ID: strings.Repeat("7e", 32), Verdict: record.VerdictPass}, Verdict: verdict,
			Signer: r.assessment.ChallengeSigner, Reproduced: reproduced, Hardware: compare.SameHardware, Figures: 412,
		}
		if !reproduced {
			replay.Worse = 3
		}
		r.Replays = []Replay{replay}
	}
}

// grownTo copies a cluster's first node, which is far quicker than to simulate so many.
func grownTo(n int, name string) func(*Report) {
	return func(r *Report) {
		c, a := *r.cluster, r.assessment
		c.Nodes, a.Servers = slices.Clone(c.Nodes), slices.Clone(a.Servers)
		for i := len(c.Nodes); i < n; i++ {
			node := c.Nodes[0]
			node.Name, node.Serial = fmt.Sprintf(name, i+1), fmt.Sprintf("ES2603A0117%04d", i+1)
			c.Nodes, a.Servers = append(c.Nodes, node), append(a.Servers, a.Servers[0])
		}
		r.cluster = &c
	}
}

func TestTheCertificateIsOnePage(t *testing.T) {
	tab, dir := browser.New(t), *shots
	if dir == "" {
		dir = t.TempDir()
	}
	good, bad := delivered(t, railSuite, sim.Delivery{Nodes: 3}), rack(t, 6, "96.00.00.00.01")
	fans := "The spare fans follow by 30 March."
	accepted := decided(countersign.Accept, countersign.Counts, fans, "机柜 B 的两根理线架缺失，供应商于下周补齐。")
	long := slices.Repeat([]string{strings.Repeat("WIDE WORDS ", 45) + "end"}, 12)
	for _, c := range []struct {
		name   string
		report *Report
		annex  bool
	}{
		{"1-pass", ordered(healthy(t), accepted, replayed(true, record.VerdictPass)), false},
		{"1-fail", ordered(faulty(t), decided(countersign.Reject, countersign.Rejects, fans)), false},
		{"128-pass", ordered(good, grownTo(128, "gpu%04d"), repaired(2), accepted,
			replayed(true, record.VerdictPass)), false},
		{"128-fail", ordered(bad, grownTo(128, "gpu%04d"), repaired(2),
			decided(countersign.Reject, countersign.Rejects, fans)), false},
		{"crowded", ordered(bad, grownTo(300, "gpu%04d.hall-2.example.net"), repaired(12),
			decided(countersign.Accept, countersign.Counts, long...)), true},
	} {
		for _, lang := range Languages() {
			l, base := must(localeOf(lang)), filepath.Join(dir, "certificate-"+c.name+"-"+lang)
			must(0, os.WriteFile(base+".html", []byte(rendered(t, c.report, HTML, lang)), 0o644))
			tab.Open("file://" + base + ".html")
			if over := tab.Overflow(360); over > 0 {
				t.Errorf("%s is %d pixels wider than a phone", base, over)
			}
			must(0, os.WriteFile(base+".pdf", tab.PDF(), 0o644))
			printed := string(must(exec.Command("pdftotext", "-raw", base+".pdf", "-").Output()))
			tight := func(s string) string { return strings.Join(strings.Fields(s), "") }
			first, rest, _ := strings.Cut(printed, "\f")
			next := l.say("Acceptance report: %s", l.subject(c.report))
			if c.annex {
				next = l.word("Annex to the certificate")
			}
			// The page's number comes first.
			if _, body, _ := strings.Cut(rest, "\n"); !strings.HasPrefix(tight(body), tight(next)) {
				t.Errorf("page 2 of %s does not start with %q, but with:\n%.400s", base, next, rest)
			}
			a := c.report.assessment
			wants := []string{"Signature and seal", "签字及盖章", l.verdict(a), a.ID, a.Signer.Fingerprint}
			lists := slices.Concat(l.repairLines(a), l.decisions(a), l.exceptions(a), l.replayLines(c.report))
			if c.report.cluster == nil {
				lists = append(lists, a.Serial, c.report.Host.GPUs[7].Serial)
			} else {
				for _, node := range c.report.cluster.Nodes {
					lists = append(lists, node.Name+node.Serial)
				}
			}
			for i, want := range append(wants, lists...) {
				if !strings.Contains(tight(first), tight(want)) &&
					(i < len(wants) || !c.annex || !strings.Contains(tight(rest), tight(want))) {
					t.Errorf("%s lacks %q", base, want)
				}
			}
		}
	}
}

func TestOnlyTheCustomersCriteriaGiveACertificate(t *testing.T) {
	own := simulated(t, sim.Config{Suite: "smoke"})
	for r, want := range map[*Report]bool{
		own: false, ordered(own): true,
		ordered(own, func(r *Report) { r.ofNode = true }):                      false,
		ordered(own, func(r *Report) { r.assessment.Exit = audit.ExitBreach }): false,
	} {
		page := rendered(t, r, HTML, English)
		if got := strings.Contains(page, `id="certificate"`); got != want || got && strings.Contains(page, `id="sign-off"`) {
			t.Errorf("a certificate is there: %t, want %t, and one place to sign", got, want)
		}
	}
}

func TestTheCertificateNeverLooksBetterThanTheAudit(t *testing.T) {
	pass := simulated(t, sim.Config{Suite: "smoke"})
	for _, c := range []struct {
		edit         func(*Report)
		accept       bool
		wants, lacks string
	}{
		{replayed(true, record.VerdictPass), true, "REPRODUCED, on the same hardware", "NOT REPRODUCED"},
		{replayed(false, record.VerdictFail), false, "NOT REPRODUCED", "■"},
		{replayed(false, record.VerdictIncomplete), false, "the replay is incomplete", "REPRODUCED"},
		{decided(countersign.Reject, countersign.Rejects), false, "■ Rejected", "■ Accepted"},
		{decided(countersign.Reject, countersign.Untrusted, "mine"), true, "not trusted as a customer", "1. mine"},
		{decided(countersign.Accept, countersign.Untrusted), true, "does not stand", "■"},
		{decided(countersign.Accept, countersign.Counts, "<i>"), true, "■ Accepted with exceptions", "<i>"},
		{repaired(1), true, "NO PART with a serial was replaced", "■"},
		{func(r *Report) {
			r.Older = &audit.Older{Lacking: []string{"step soak is not recorded"}}
			r.assessment.Older = r.Older
		}, true, `PASS on older evidence`, "■"},
		{repaired(2), true, "with no swap on record: gpu0002 <", "■"},
		{func(r *Report) {
			decided(countersign.Accept, countersign.Counts)(r)
			r.assessment.Unread = []string{"out.tgz.b.countersig is damaged"}
		}, false, "may be a rejection", "■"},
		{func(r *Report) {
			replayed(true, record.VerdictPass)(r)
			r.Replays[0].Hardware = compare.OtherHardware
		}, true, "does not prove that this delivery was tested", "■"},
		{func(r *Report) {
			replayed(true, record.VerdictPass)(r)
			r.Limits, r.assessment.Limits = audit.OfVendor, audit.OfVendor
		}, true, "not the customer", "Acceptance certificate"},
		{func(r *Report) {
			r.assessment.Coverage = &audit.Coverage{
				FloorsChanged: audit.Topics{{Kind: audit.KindBenchmark, Benchmark: "gemm", Metrics: []string{"sustained"}}},
			}
		}, true, "▲ The suite moves or waives floors", "■"},
	} {
		page, _, _ := strings.Cut(rendered(t, ordered(pass, c.edit), HTML, English), "</article>")
		_, page, _ = strings.Cut(page, "<article")
		if strings.Contains(page, "Accept: ") != c.accept || !strings.Contains(page, "✓ PASS") ||
			!strings.Contains(page, c.wants) || strings.Contains(page, c.lacks) {
			t.Errorf("want %q and no %q in:\n%s", c.wants, c.lacks, page)
		}
	}
	refuted := ordered(pass, replayed(false, record.VerdictFail))
	for format, want := range map[string]string{
		Text: "NOT REPRODUCED", Markdown: "NOT REPRODUCED", CSV: ",replay,fail", JUnit: "<failure",
		JSON: `"reproduced": false`,
	} {
		if !strings.Contains(rendered(t, refuted, format, English), want) {
			t.Errorf("%s lacks %q", format, want)
		}
	}
}
