//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/tier"
)

// TestManualsGuidesRun runs the vendor's and the customer's guide as they stand, with each party in a home of its own.
// A guide goes on to its next block once the other parties have made the files that it names.
func TestManualsGuidesRun(t *testing.T) {
	l := lab.New(t).StartDocker()
	l.Shell("mkdir vendor customer witness bin; ln -s " + lab.Binary() + " bin/appliance")
	var guides [][][]string
	for _, name := range []string{"vendor.md", "customer.md"} {
		guides = append(guides, regexp.MustCompile("(?s)```sh\n# (vendor|customer|witness)\n(.*?)```").
			FindAllStringSubmatch(pages(t)[filepath.Join(tier.Repository(t), "docs", name)], -1))
	}
	sent := regexp.MustCompile(`\.\./(\w+/\S+)`)
	canGoOn := func(blocks [][]string) bool {
		return len(blocks) > 0 && !slices.ContainsFunc(sent.FindAllStringSubmatch(blocks[0][2], -1),
			func(file []string) bool {
				_, err := os.Stat(l.Path(file[1]))
				return err != nil
			})
	}
	// No test may depend on this machine's speed, so a slower replay is let through, and nothing else.
	slower := regexp.MustCompile(`\nNOT REPRODUCED\n  \d+ figures? worse than claimed.*\n\s*Judged: .*\n$`)
	var said string
	for next := slices.IndexFunc(guides, canGoOn); next >= 0; next = slices.IndexFunc(guides, canGoOn) {
		party, commands := guides[next][0][1], guides[next][0][2]
		guides[next] = guides[next][1:]
		result := l.Begin(l.Command("bash", "-euo", "pipefail",
			"-c", "PATH=$PWD/bin:$PATH; cd "+party+"; HOME=$PWD\n"+commands)).Wait()
		if !slower.MatchString(result.Stdout) {
			result.Exits(0)
		}
		said += result.Stdout
	}
	for _, left := range guides {
		if len(left) > 0 {
			t.Errorf("nobody makes a file that this needs:\n%s", left[0][0])
		}
	}
	for _, want := range []string{"Watched the run in hall 2", "REPRODUCED", "within tolerance"} {
		if !strings.Contains(said, want) {
			t.Errorf("the guides' commands never said %q:\n%s", want, said)
		}
	}
}
