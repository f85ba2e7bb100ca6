// Package test checks rules that hold for the whole module.
package test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/gpu-acceptance/appliance/"

// layer gives a package's line in the layering. Imports point down or stay within a line.
func layer(name string) int {
	return slices.IndexFunc([][]string{
		{"appliance"},
		{"api"},
		{"internal/app"},
		{"internal/run", "internal/cluster"},
		{"internal/report", "internal/compare"},
		{"internal/audit"},
		{"internal/diagnose", "internal/delivery", "internal/schedule"},
		{"internal/grade"},
		{"internal/evidence"},
		{"internal/plan", "internal/revision"},
		{"internal/collect", "internal/accel", "internal/rule"},
		{"internal/engine", "internal/guard", "internal/mpilaunch", "internal/hostbench", "images"},
		{"bench", "internal/binding", "internal/progress"},
		{"manifests", "bundles", "native"},
		{"internal/text", "internal/atomicfile", "internal/children", "internal/hostroot"},
	}, func(line []string) bool {
		return slices.ContainsFunc(line, func(root string) bool { return under(name, root) })
	})
}

func under(name, root string) bool { return name == root || strings.HasPrefix(name, root+"/") }

func TestImportsPointDown(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", "{{.ImportPath}}{{range .Imports}} {{.}}{{end}}", module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	onlyImporter := map[string]string{"github.com/docker/docker": "internal/engine/docker", "github.com/NVIDIA/go-nvml": "internal/accel/nvidia/nvmlchild"}
	for line := range strings.Lines(strings.ReplaceAll(string(listing), module, "./")) {
		fields := strings.Fields(line)
		name := strings.TrimPrefix(fields[0], "./")
		if under(name, "test") || simulated(name) {
			continue
		}
		if layer(name) < 0 {
			t.Errorf("%s has no place in the layering", name)
		}
		pure := under(name, "bench") || under(name, "internal/schedule") || under(name, "internal/plan") || under(name, "internal/grade") || under(name, "internal/rule")
		for _, imported := range fields[1:] {
			own, ours := strings.CutPrefix(imported, "./")
			hardware := slices.Contains([]string{"internal/run", "internal/engine", "internal/collect/probe"}, own)
			if ours && layer(own) < layer(name) || hardware && (pure || name == "internal/report" || under(name, "internal/audit")) {
				t.Errorf("%s may not import %s", name, own)
			}
			if pure && (under(imported, "os") || imported == "net" || imported == "syscall") {
				t.Errorf("%s does no I/O, so it may not import %s", name, imported)
			}
			for library, importer := range onlyImporter {
				if under(imported, library) && name != importer {
					t.Errorf("only %s may import %s, not %s", importer, library, name)
				}
			}
		}
	}
}
