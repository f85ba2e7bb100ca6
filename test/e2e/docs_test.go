//go:build linux

package e2e

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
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

func TestManualHasValidSuites(t *testing.T) {
	l := lab.New(t)
	for path, page := range pages(t) {
		for _, example := range suitesIn(page) {
			l.Appliance("suites", "check", l.Write(filepath.Base(path)+".yaml", example)).Exits(0)
		}
	}
}

// anchors returns the names by which a link can point at a page's headings.
func anchors(page string) []string {
	var names []string
	dropped := regexp.MustCompile(`[^\pL\d _-]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		names = append(names, strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}

func TestManualsLinksHoldAndItsIndexIsWhole(t *testing.T) {
	all, docs := pages(t), filepath.Join(tier.Repository(t), "docs")
	links := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	for path, page := range all {
		for _, link := range links.FindAllStringSubmatch(page, -1) {
			target := filepath.Join(filepath.Dir(path), cmp.Or(link[1], filepath.Base(path)))
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which is not there", path, link[1])
			} else if link[2] != "" && !slices.Contains(anchors(all[target]), link[2]) {
				t.Errorf("%s links to %s#%s, which is no heading", path, link[1], link[2])
			}
		}
		name, inDocs := strings.CutPrefix(path, docs+"/")
		if inDocs && name != "README.md" && !strings.Contains(all[docs+"/README.md"], "]("+name+")") {
			t.Errorf("docs/README.md does not list %s", name)
		}
	}
}

// TestManualsFlagsExist covers the commands that no test can run as they stand, such as those for a rack.
func TestManualsFlagsExist(t *testing.T) {
	l := lab.New(t)
	commands := regexp.MustCompile(`(?m)^(?:sudo |exec )?(?:\./kit-)?appliance ([a-z]+(?: [a-z]+\b)?)([^#&|\n]*)`)
	flags := regexp.MustCompile(` (--[a-z-]+)`)
	helps := map[string]string{}
	for path, page := range pages(t) {
		for _, command := range commands.FindAllStringSubmatch(strings.ReplaceAll(page, "\\\n", ""), -1) {
			name := command[1]
			for _, flag := range flags.FindAllStringSubmatch(command[2], -1) {
				if strings.HasPrefix(name, "internal") || strings.HasPrefix(name, "serve tokens") {
					continue
				}
				if helps[name] == "" {
					helps[name] = l.Appliance(append(strings.Fields(name), "--help")...).Exits(0).Stdout
				}
				if !strings.Contains(helps[name], " "+flag[1]+" ") {
					t.Errorf("%s: appliance %s has no flag %s", path, name, flag[1])
				}
			}
		}
	}
}

// productSource returns the product's Go code, with the strings that are split over lines joined.
func productSource(t *testing.T) string {
	t.Helper()
	var all strings.Builder
	for _, folder := range []string{"api", "appliance", "bench", "bundles", "images", "internal"} {
		folder = filepath.Join(tier.Repository(t), folder)
		err := filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			data, err := os.ReadFile(path)
			all.Write(data)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return regexp.MustCompile(`" ?\+\s+"`).ReplaceAllString(all.String(), "")
}

func TestManualsTroubleshootingQuotesTheProduct(t *testing.T) {
	source := productSource(t)
	var heading string
	seen := map[string]int{}
	for line := range strings.Lines(pages(t)[filepath.Join(tier.Repository(t), "docs/troubleshooting.md")]) {
		first, _, _ := strings.Cut(strings.TrimPrefix(line, "| "), " |")
		if first == "Message" || first == "Code" {
			heading = first
		}
		if !strings.HasPrefix(line, "| `") {
			continue
		}
		for quote := range strings.SplitSeq(strings.Trim(first, "`"), "`, `") {
			seen[heading]++
			if heading == "Code" {
				quote = strconv.Quote(quote)
			}
			for piece := range strings.SplitSeq(quote, "…") {
				if !strings.Contains(source, piece) {
					t.Errorf("the product never says %q", piece)
				}
			}
		}
	}
	if seen["Message"] == 0 || seen["Code"] == 0 {
		t.Errorf("the page's tables were not found: %v", seen)
	}
}

func TestManualsGlossaryHasTheReportsChinese(t *testing.T) {
	var report string
	paths, _ := filepath.Glob(filepath.Join(tier.Repository(t), "internal/report/zh/*.json"))
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		report += string(data)
	}
	_, terms, _ := strings.Cut(pages(t)[filepath.Join(tier.Repository(t), "docs/glossary.md")], "\n## ")
	words := regexp.MustCompile(`\p{Han}+`).FindAllString(strings.ReplaceAll(terms, "| 中文 |", ""), -1)
	if len(words) == 0 {
		t.Error("the glossary has no Chinese")
	}
	for _, word := range words {
		if !strings.Contains(report, word) {
			t.Errorf("the Chinese report never says %s", word)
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
