package plan

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gpu-acceptance/appliance/bench/all"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// A kit is checked against Needs, so a step may call nothing else.
func TestNeedsAreWhatTheStepsCall(t *testing.T) {
	entries := []string{"{use: custom, with: {image: mine, command: [/opt/run, x], metrics: [{name: n, pattern: '(.)'}]}}", "{use: hpl-cpu, with: {program: xhpl}}"}
	for _, definition := range all.Benchmarks() {
		if definition.Name != "custom" {
			entries = append(entries, "{use: "+definition.Name+"}")
		}
	}
	for _, entry := range entries {
		suite := mustLoad(t, "name: a\nbenchmarks: ["+entry+"]")
		needs, called := suite.Entries[0].Benchmark.Needs(), map[string]bool{}
		for _, host := range []*record.Fingerprint{rig.HGX(), rig.Ascend()} {
			for _, step := range Build(suite, host, 1).Steps {
				for _, process := range step.Processes {
					command, launched := process.Command, process.Command[0]
					if launched == "mpirun" {
						launched = command[slices.Index(command, "-np")+2]
					}
					if process.Image != needs.Image || !slices.Contains(needs.Programs, command[0]) || !slices.Contains(needs.Programs, launched) {
						t.Errorf("%s needs %v, and runs %q in %s", entry, needs, command, process.Image)
					}
					for _, word := range command {
						called[word] = true
					}
				}
			}
		}
		for _, program := range needs.Programs {
			// A script calls hpcc.
			if !called[program] && !called[program+".sh"] {
				t.Errorf("%s never calls %s", entry, program)
			}
		}
	}
}

func TestNeedsLeaveOutImagesAndHardware(t *testing.T) {
	auto, _ := manifests.BuiltIn("auto")
	for want, without := range map[string][]string{
		"[host perftest]":                    {" GPU", "npu"},
		"[host cuda nvbandwidth nccl-tests]": {"rdma", "hpl-cuda", "npu"},
	} {
		needs, err := mustLoad(t, string(auto)).Needs(without)
		var names []string
		for _, need := range needs {
			names = append(names, need.Image)
		}
		if fmt.Sprint(names) != want || err != nil {
			t.Errorf("without %v: %v, %v", without, names, err)
		}
	}
}
