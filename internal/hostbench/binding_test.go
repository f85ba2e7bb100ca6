package hostbench

import (
	"bytes"
	"runtime"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/internal/binding"
	"github.com/gpu-acceptance/appliance/internal/hostbench/simd"
)

func TestTheAuditWorksOutTheSameSamples(t *testing.T) {
	cases := map[string]int{"gemm --n 320": 1, "memory --size 1048584": 4, "tcp": 0}
	if runtime.GOOS == "linux" {
		cases["memtest --size 1"] = 1
	}
	for args, want := range cases {
		command := strings.Fields("appliance internal hostbench " + args + " --seconds 0.01 --seed 18446744073709551615 --id n1/part")
		var out bytes.Buffer
		if err := Main(command[3:], &out); err != nil {
			t.Fatal(err)
		}
		v, exact := binding.Verify(command, out.String()), 0
		if v.Altered+v.Miscomputed != 0 || len(v.Starts) != 1 || v.Starts[0].Seed != 1<<64-1 || v.Starts[0].Device != "n1/part" {
			t.Fatalf("%+v in\n%s", v, &out)
		}
		for line := range strings.Lines(out.String()) {
			if sample := v.Starts[0].Exact(command, line); strings.Trim(sample, "0") != "" {
				exact++
			}
		}
		if exact != want {
			t.Errorf("%d exact samples, not %d, in\n%s", exact, want, &out)
		}
	}
}

func TestAWrongSampleIsReportedAsAFault(t *testing.T) {
	s := &sweeper{region: &region{words: make([]uint64, 1)}, emit: func(event) {}}
	if s.sample(common{seed: 1}); s.wrong != 1 {
		t.Errorf("the memory test counts %d wrong words", s.wrong)
	}
	p := newProduct(simd.Portable(), side, 1)
	p.a[0]++
	if _, wrong := p.sample(1); wrong == 0 {
		t.Error("the product's wrong tile was not counted")
	}
}
