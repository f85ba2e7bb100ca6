package report

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gpu-acceptance/appliance/test/browser"
)

var shots = flag.String("shots", "", "a folder in which to keep the pages, their screenshots and their PDFs")

func TestPageInABrowser(t *testing.T) {
	tab, dir := browser.New(t), *shots
	if dir == "" {
		dir = t.TempDir()
	}
	pass, fail := healthy(t), faulty(t)
	for _, c := range []struct {
		name, lang string
		report     *Report
		firstPage  []string
	}{
		{"pass", English, pass, []string{"Accept:", "Order against delivery"}},
		{"pass", Chinese, pass, []string{"可以验收"}},
		{"fail", English, fail, []string{"Do not accept.", "Repair or replace: GPU 3", fail.Host.GPUs[3].Serial}},
		{"fail", Chinese, fail, []string{"不予验收", fail.Host.GPUs[3].Serial}},
		{
			"marked-up", English, markedUp(t, "<b>"+strings.Repeat("long", 60)+`</b><img src="x"><script>0</script>`),
			[]string{"<b>long"},
		},
	} {
		base := filepath.Join(dir, c.name+"-"+c.lang)
		save := func(ending string, data []byte) string {
			if err := os.WriteFile(base+ending, data, 0o644); err != nil {
				t.Fatal(err)
			}
			return base + ending
		}
		url := "file://" + save(".html", []byte(rendered(t, c.report, HTML, c.lang)))
		if requests := tab.Open(url); !slices.Equal(requests, []string{url}) {
			t.Errorf("%s requests %q", base, requests)
		}
		if n := browser.Run(tab, chromedp.Evaluate[int](`document.querySelectorAll("script, b, [src], [href], [style]").length`)); n != 0 {
			t.Errorf("%s has %d elements that are not the report's", base, n)
		}
		if border := browser.Run(tab, chromedp.Evaluate[string](`getComputedStyle(document.querySelector(".banner")).borderLeftWidth`)); border != "12px" {
			t.Errorf("%s: the policy refuses the style, since the border is %s", base, border)
		}
		for _, width := range []int64{360, 740, 1100} {
			if over := tab.Overflow(width); over > 0 {
				t.Errorf("%s is %d pixels wider than a window of %d", base, over, width)
			}
			if *shots != "" && width != 740 && c.name == "fail" {
				save("-"+strconv.FormatInt(width, 10)+".png", tab.Screenshot())
			}
		}
		pdf := save(".pdf", tab.PDF())
		info := string(must(exec.Command("pdfinfo", pdf).Output()))
		if !strings.Contains(info, "(A4)") || !regexp.MustCompile(`Pages: +[1-9]\n`).MatchString(info) {
			t.Errorf("%s is not a handful of A4 pages:\n%s", pdf, info)
		}
		first := string(must(exec.Command("pdftotext", "-l", "1", pdf, "-").Output()))
		for _, want := range c.firstPage {
			if !strings.Contains(first, want) {
				t.Errorf("%q is not on the first page of %s:\n%s", want, pdf, first)
			}
		}
	}
}
