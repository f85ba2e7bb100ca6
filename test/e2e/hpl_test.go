//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/tier"
)

func TestHPLOnTwoRanks(t *testing.T) {
	tier.Need(t, tier.MPI)
	l := lab.New(t).StartDocker()
	entry, _ := images.Lookup("hpl-cpu")
	l.Shell(lab.Binary() + strings.TrimPrefix(entry.PackCommand(), "appliance"))
	run := func(with string) lab.Result {
		return l.Run(suite("\n  - {use: hpl-cpu, with: {"+with+"}}\n"), "--force", "--engine", "docker")
	}

	run("ranks: 2, memory_per_rank: 4 MiB").Exits(0).Says("HPL on 2 CPU ranks", "grid=1x2 n=960")
	if rates := l.Report().Values("hpl-cpu", "rate"); len(rates) != 1 || rates[0] <= 0 {
		t.Errorf("the rates are %v", rates)
	}
	output := l.Member("steps/hpl-cpu/1/hpl.stdout")
	// The last says that hpcc's other tests were sized for the small problem.
	for _, want := range []string{"CommWorldProcs=2\n", "HPL_N=960\n", "...... PASSED\n", "PTRANS_n=128\n"} {
		if !strings.Contains(output, want) {
			t.Errorf("the output lacks %q:\n%s", want, output)
		}
	}

	run("ranks: 2, n: 500, threshold: 1.0e-9").Exits(1).Says("the solution is wrong")
	if rates := l.Report().Finds(record.Fail, "output", "fails the check").Values("hpl-cpu", "rate"); rates != nil {
		t.Errorf("a wrong solution has the rates %v", rates)
	}

	sample, err := os.ReadFile(filepath.Join(tier.Repository(t), "bench/hpl/testdata/hpccinf.txt"))
	if err != nil {
		t.Fatal(err)
	}
	run(fmt.Sprintf("dat: %q", sample)).Exits(2).Says("line 4", "sends the results to a file")
	dat := strings.Split(string(sample), "\n")
	dat[3], dat[4], dat[5], dat[13], dat[14] = "6", "3", "200   300   400", "2", "0 2"
	run(fmt.Sprintf("dat: %q", strings.Join(dat, "\r\n"))).Exits(0).Says("n=400 nb=80 run=6")
	if rates := l.Report().Values("hpl-cpu", "rate"); len(rates) != 6 {
		t.Errorf("three orders by two algorithms gave the rates %v", rates)
	}
}
