package plausible

import (
	"os"
	"testing"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/gemm"
	"github.com/gpu-acceptance/appliance/bench/infer"
	"github.com/gpu-acceptance/appliance/bench/layers"
	"github.com/gpu-acceptance/appliance/bench/linpack"
	"github.com/gpu-acceptance/appliance/bench/memory"
	"github.com/gpu-acceptance/appliance/bench/sm"
	"github.com/gpu-acceptance/appliance/bench/soak"
	"github.com/gpu-acceptance/appliance/bench/train"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/evidence"
)

// The log "stalled" is of a process that was stopped for 80 ms of every 130.
func TestRealLogsKeepToTheirClocksAndCheckValues(t *testing.T) {
	const uuid, address = "GPU-00000000-0000-0000-0000-000000000000", "0000:00:06.0"
	host := &record.Fingerprint{GPUs: []record.GPU{{Name: "NVIDIA H200", UUID: uuid, PCI: record.PCIDevice{Address: address}}}}
	for log, benchmark := range map[string]bench.Definition{
		"gemm": gemm.Definition(), "memory": memory.Definition(), "stalled": memory.Definition(), "linpack": linpack.Definition(),
		"soak": soak.Definition(), "sm": sm.Definition(), "train": train.Definition(), "infer": infer.Definition(), "layers": layers.Definition(),
	} {
		data, err := os.ReadFile("../../binding/testdata/h200-" + log + ".jsonl")
		if err != nil {
			t.Fatal(err)
		}
		p := bench.Ran{Stdout: string(data)}
		p.Command, p.Devices.GPUs = []string{benchmark.Name, "--seed", "12345678901234567890"}, bench.GPUs(host.GPUs...)
		if log == "stalled" {
			p.Command[2] = "3"
		}
		c := &checker{Node: &evidence.Node{Hosts: []*record.Fingerprint{host}}, noted: map[string]bool{}}
		a := &attempt{checker: c, host: host, said: map[[2]string]bool{}}
		benchmark.New().(bench.Examiner).Examine(a, p)
		if a.bound(p, benchmark); len(a.Breaches) > 0 || len(a.logs) == 0 {
			t.Errorf("%s: %q, and %d logs were read", log, a.Breaches, len(a.logs))
		}
	}
}
