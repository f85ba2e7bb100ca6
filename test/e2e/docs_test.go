//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/tier"
)

// pages returns the manual's text by path.
func pages(t *testing.T) map[string]string {
	t.Helper()
	all := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "docs/*/*/*.md"} {
		paths, _ := filepath.Glob(filepath.Join(tier.Repository(t), pattern))
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			all[path] = string(data)
		}
	}
	return all
}

// suitesIn returns a page's YAML examples, each made a whole suite.
func suitesIn(page string) []string {
	var suites []string
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(page, -1) {
		example := block[1]
		if !strings.Contains(example, "benchmarks:") && !strings.Contains(example, "extends:") {
			example = "benchmarks:\n" + example
		}
		if !strings.HasPrefix(example, "name:") {
			example = "name: example\n" + example
		}
		suites = append(suites, example)
	}
	return suites
}

func TestManualHasValidSuitesAndLinks(t *testing.T) {
	l := lab.New(t)
	for path, page := range pages(t) {
		for _, example := range suitesIn(page) {
			l.Appliance("suites", "check", l.Write(filepath.Base(path)+".yaml", example)).Exits(0)
		}
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)(?:#[^)]*)?\)`).FindAllStringSubmatch(page, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), link[1])); err != nil {
				t.Errorf("%s links to %s, which is not there", path, link[1])
			}
		}
	}
}

func TestManualsCustomBenchmarkRuns(t *testing.T) {
	tier.Need(t, tier.Fio)
	l := lab.New(t).StartDocker()
	l.Appliance("images", "pack", "fio", "fio").Exits(0)
	// Its limit is left out, since no test may depend on this machine's speed.
	page := pages(t)[filepath.Join(tier.Repository(t), "docs/reference/benchmarks/custom.md")]
	example, _, _ := strings.Cut(suitesIn(page)[0], "    limits:")
	l.Run(example).Exits(0)
	if values := l.Report().Values("fio", "read"); len(values) != 1 || values[0] <= 0 {
		t.Errorf("fio measured %v", values)
	}
}
