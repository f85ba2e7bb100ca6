package report

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func assessed(t testing.TB, sealed []byte) *Report {
	t.Helper()
	a := sim.Assess(t, sealed, audit.Options{})
	if breach := a.Breach(); breach != nil {
		t.Fatal(breach.Message)
	}
	return New(a)
}

func simulated(t testing.TB, c sim.Config) *Report {
	t.Helper()
	return assessed(t, sim.Run(t, c).Seal(t, must(keys.Generate(""))))
}

func healthy(t testing.TB) *Report { return simulated(t, sim.Config{Suite: "hgx-h100"}) }

// faulty has a slow GPU 3, and a GPU 5 whose NVLinks are slow.
func faulty(t testing.TB) *Report {
	gpus := rig.HGX().GPUs
	slow, far := sim.Slow(gpus[3].PCI.Address, sim.Compute, 0.8), sim.Slow(gpus[5].PCI.Address, sim.NVLink, 0.7)
	return simulated(t, sim.Config{Suite: "hgx-h100", Fault: sim.Fault{Scale: func(w sim.Work) float64 {
		return slow(w) * far(w)
	}}})
}

// markedUp has the text in its host name, its serials and the logs.
func markedUp(t testing.TB, foreign string) *Report {
	return simulated(t, sim.Config{Suite: "smoke", Fault: sim.Fault{
		Host: func(host *record.Fingerprint) {
			host.Hostname, host.System.Serial, host.GPUs[0].Serial = foreign, foreign, foreign
			host.GPUs[0].ECC.VolatileUncorrected = new(uint64(1))
		},
		Output: func(step record.Step, _ record.Process, out *sim.Output) {
			if step.Benchmark == "gemm" {
				out.Stderr, out.Code = out.Stderr+"\n"+foreign, 1
			}
		},
	}})
}

func rendered(t testing.TB, r *Report, format, lang string) string {
	t.Helper()
	var out strings.Builder
	if err := r.Render(&out, format, lang); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestPageHasEverySectionInOrder(t *testing.T) {
	page := rendered(t, faulty(t), HTML, English)
	var ids []string
	for _, part := range strings.Split(page, `<section id="`)[1:] {
		id, body, _ := strings.Cut(part, `"`)
		ids = append(ids, id)
		if id != "ornn" && slices.Contains([]string{"bars", "pairs", "sizes", "sensors"}, id) != strings.Contains(body,
			"<figure") {
			t.Errorf("the section %s lacks charts, or has some", id)
		}
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return id == "ornn" })
	if got := strings.Join(ids, " "); got != "verdict parts order limits bars pairs sizes sensors source-cables source-host source-bmc source-nvme inventory "+
		"images signer sign-off" {
		t.Errorf("the sections are %s", got)
	}
	for _, want := range []string{"not graded: bursts on zeros", "✗\u00a0GPU\u00a03", `<rect class="failed"`,
		"h3 framed", ">7/8<"} {
		if !strings.Contains(page, want) {
			t.Errorf("%q is not on the page", want)
		}
	}
	if bad := regexp.MustCompile(`NaN|[+-]Inf|%!|ZgotmplZ| style=|<script`).FindString(page); bad != "" {
		t.Errorf("%q is on the page", bad)
	}
	styles := regexp.MustCompile(`(?s)<style>(.*?)</style>`).FindAllStringSubmatch(page, -1)
	if sum := sha256.Sum256([]byte(styles[0][1])); len(styles) != 1 ||
		StyleHash() != "sha256-"+base64.StdEncoding.EncodeToString(sum[:]) {
		t.Errorf("%s is not the hash of the page's one style block", StyleHash())
	}
}

func TestForeignTextStaysText(t *testing.T) {
	const foreign = "=1+1;@SUM(1)\x1b[2J\u009b\u202e\u2066\x00<i>&amp;</i>|[a](b)`c`]]>[[ATTACHMENT|f]]\r\n# d"
	r := markedUp(t, foreign)
	r.Findings = append(r.Findings, record.Finding{
		Status: record.Fail, Message: foreign, Fix: foreign, Labels: record.Labels{"port": foreign},
		Origin: record.Origin{Benchmark: foreign},
		Check:  &record.Check{Metric: foreign, Unit: foreign, Value: -1, Min: new(2.0), Source: foreign},
	})
	for _, lang := range Languages() {
		got := map[string]string{}
		for _, format := range Formats() {
			out := strings.TrimPrefix(rendered(t, r, format, lang), "\ufeff")
			if i := strings.IndexFunc(out, func(c rune) bool { return c != '\n' && !unicode.IsGraphic(c) }); i >= 0 {
				t.Errorf("%s has the control character in %q", format, out[i:i+3])
			}
			got[format] = out
			if !strings.Contains(out, "=1+1") {
				t.Errorf("%s has lost the text", format)
			}
		}
		if strings.Contains(got[HTML], "<i>") || !strings.Contains(got[HTML], `\u202e\u2066\x00&lt;i&gt;&amp;amp;`) {
			t.Error("the HTML has markup")
		}
		if bare := regexp.MustCompile(`\\[[:punct:]]`).ReplaceAllString(got[Markdown], ""); strings.ContainsAny(bare, "<>[]`&@") || strings.Contains(bare, "\n# d") {
			t.Errorf("the Markdown has markup:\n%s", bare)
		}
		var back Report
		if err := json.Unmarshal([]byte(got[JSON]), &back); err != nil || back.Host.Hostname != foreign {
			t.Errorf("the JSON does not read back: %v", err)
		}
		var suites junitReport
		if err := xml.Unmarshal([]byte(got[JUnit]), &suites); err != nil || !strings.Contains(suites.Suite.Hostname, "<i>&amp;</i>") || strings.Contains(got[JUnit], "[[ATTACHMENT") {
			t.Errorf("the JUnit does not read back as text: %v", err)
		}
		rows, value := must(csv.NewReader(strings.NewReader(got[CSV])).ReadAll()), slices.Index(csvColumns(), "value")
		for _, row := range rows {
			for i, field := range row {
				if i != value && field != "" && strings.ContainsAny(field[:1], "=+-@") || strings.Contains(field, ";@") {
					t.Fatalf("the CSV has the formula %q", field)
				}
			}
		}
		if !slices.ContainsFunc(rows, func(row []string) bool { return row[value] == "-1" }) {
			t.Error("a negative figure is no longer a number")
		}
	}
}

func TestJUnitIsGreenOnlyForAPass(t *testing.T) {
	pass := healthy(t)
	bare := func(verdict record.Verdict) *Report {
		return New(&audit.Assessment{Verdict: verdict, Results: record.Results{Verdict: verdict}, Servers: pass.assessment.Servers})
	}
	for _, r := range []*Report{pass, faulty(t), bare(record.VerdictFail), bare(record.VerdictIncomplete), bare("")} {
		out := rendered(t, r, JUnit, English)
		var got junitReport
		if err := xml.Unmarshal([]byte(out), &got); err != nil {
			t.Fatal(err)
		}
		failures, errors := strings.Count(out, "<failure "), strings.Count(out, "<error ")
		if (failures+errors == 0) != (r == pass) || (failures > 0) != (r.Verdict == record.VerdictFail) {
			t.Errorf("%q gives %d failures and %d errors", r.Verdict, failures, errors)
		}
		names := map[string]bool{}
		for _, c := range got.Suite.Cases {
			names[c.Class+" "+c.Name] = true
		}
		if want := (junitCounts{r.Suite, len(names), failures, errors}); got.junitCounts != want || got.Suite.junitCounts != want {
			t.Errorf("the counts are %+v, not %+v", got.junitCounts, want)
		}
		if accepts := strings.Contains(rendered(t, r, Markdown, English), "**Accept"); accepts != (r == pass) {
			t.Errorf("%q: accepted is %t", r.Verdict, accepts)
		}
	}
}

func TestTextEndsOnThePartsAndTheVerdict(t *testing.T) {
	out := rendered(t, faulty(t), Text, English)
	if !regexp.MustCompile(`(?s)items are as ordered\n\nParts to act on\n.*GPU 3 .*Verdict +FAIL\nCovers +Judged: [^\n]*\n$`).MatchString(out) || strings.Count(out, "\n") > 160 {
		t.Errorf("got\n%s", out)
	}
}

func TestUnknownFormatOrLanguage(t *testing.T) {
	for _, c := range [][3]string{{"pdf", English, "junit"}, {HTML, "fr", "zh"}} {
		if err := new(Report).Render(io.Discard, c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q gives %v", c, err)
		}
	}
}

func TestPageKeepsSymptomsThatAPartLeavesOut(t *testing.T) {
	r := markedUp(t, "host")
	r.Parts[0].Findings = append(r.Parts[0].Findings, len(r.Findings))
	r.Findings = append(r.Findings, record.Finding{Status: record.Fail, Message: "a fifth symptom"})
	if page := rendered(t, r, HTML, English); !strings.Contains(page, "a fifth symptom") {
		t.Error("the symptom is nowhere on the page")
	}
}
