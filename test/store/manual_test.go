//go:build linux

package store

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/sim"
	"github.com/gpu-acceptance/appliance/test/tier"
)

// TestManual runs the shell examples of docs/reference/api.md, and wants the output that their "#>" lines show.
func TestManual(t *testing.T) {
	tier.Need(t, tier.Curl)
	l := lab.New(t)
	vendor := trustedVendor(l.Dir)
	for name, c := range map[string]sim.Config{
		"out.tgz":   {Fault: sim.Fault{Scale: sim.Slow("0000:4d:00.0", sim.Compute, 0.7)}},
		"again.tgz": {Seed: 1},
	} {
		c.Suite = order
		must(os.WriteFile(l.Path(name), sim.Run(t, c).Seal(t, vendor), 0o600))
	}
	url, _ := serve(t, l)
	whole := ok(os.ReadFile(filepath.Join(tier.Repository(t), "docs/reference/api.md")))
	page, _, _ := strings.Cut(string(whole), "\n## Runs")
	var script, want string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(page, -1) {
		script += strings.ReplaceAll(block[1], "http://127.0.0.1:8080", url)
	}
	for line := range strings.Lines(script) {
		if shown, is := strings.CutPrefix(line, "#> "); is {
			want += shown
		}
	}
	if got := l.Shell(script); got != want || want == "" {
		t.Errorf("the examples print:\n%s\nand the manual shows:\n%s", got, want)
	}
}
