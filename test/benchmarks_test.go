package test

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// simulated reports whether a package is the simulated output of a benchmark.
func simulated(name string) bool { return under(name, "bench") && path.Base(name) == "sim" }

// What the rest of the appliance knows of a benchmark comes from its Definition and the interfaces in bench.
func TestOnlyTheListImportsABenchmark(t *testing.T) {
	buildsOn := map[string][]string{
		"bench/soak":       {"bench/host", "bench/dram"}, // their programs are its loads on the host
		"bench/torch":      {"bench/nccl"},               // it uses the ports that nccl-tests chooses
		"bench/congestion": {"bench/perftest"},           // perftest makes its traffic
	}
	listing, err := exec.Command("go", "list", "-f",
		"{{.ImportPath}}{{range .Imports}} {{.}}{{end}}", module+"...").Output()
	check(t, err)
	for line := range strings.Lines(strings.ReplaceAll(string(listing), module, "")) {
		fields := strings.Fields(line)
		for _, imported := range fields[1:] {
			// bench/torch is no benchmark, but what those in PyTorch share.
			concrete := strings.HasPrefix(imported, "bench/") && imported != "bench/all" && imported != "bench/torch"
			importer := "bench/all"
			if simulated(imported) {
				importer = "test/sim"
			}
			// A simulation may use its own benchmark, and the simulations of those that it builds on.
			user, used := strings.TrimSuffix(fields[0], "/sim"), imported
			if simulated(fields[0]) {
				used = strings.TrimSuffix(imported, "/sim")
			}
			if concrete && fields[0] != importer && user != used && !slices.Contains(buildsOn[user], used) {
				t.Errorf("only %s may import %s, not %s", importer, imported, fields[0])
			}
		}
	}
}

func TestEverySimulationIsListed(t *testing.T) {
	list, err := os.ReadFile("sim/programs.go")
	check(t, err)
	folders, err := filepath.Glob("../bench/*/sim")
	check(t, err)
	for _, folder := range folders {
		if name := strings.TrimPrefix(filepath.ToSlash(folder), "../"); !strings.Contains(string(list), name) {
			t.Errorf("the simulator lacks %s: run `go generate ./test/sim`", name)
		}
	}
}
