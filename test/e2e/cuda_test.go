//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/native"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/tier"
)

const ourPrograms = "name: ours\nbenchmarks: [{use: gemm, with: {types: [all]}}, {use: memory}, {use: linpack}, {use: sm}, {use: soak, with: {duration: 1m}}]"

func oneGPU() *record.Fingerprint {
	host := smallHost()
	host.GPUs = host.GPUs[:1]
	return rig.OnBus(host)
}

// The programs are the real ones, compiled by the run.
func TestCUDAProgramsWithoutAFitDriver(t *testing.T) {
	tier.Need(t, tier.CUDA)
	host := oneGPU()
	l := withGPUs(t, host)
	l.Write("old.c",
		"int cuInit(unsigned flags) { return 0; }\nint cuDriverGetVersion(int *version) { *version = 11040; return 0; }\n")
	l.Shell("gcc -shared -fPIC -Wl,-soname,libcuda.so.1 old.c -o driver/libcuda.so." + host.NVIDIA.Version)
	l.Run(ourPrograms, "--engine", "process").Exits(3).Says("Compiling gemm, ")
	report := l.Report()
	for _, m := range report.Measurements {
		// The soak keeps the heat and throttling that NVML showed, whatever became of its program.
		if m.Benchmark != "soak" || m.Unit != "°C" && m.Unit != "s" {
			t.Errorf("it measured %+v", m)
		}
	}

	for _, program := range native.Programs() {
		file := strings.TrimSpace(l.Shell("find .cache -type f -name " + program.Name))
		for driver, says := range map[string]string{"": "no NVIDIA driver", l.Path("driver"): "CUDA 11.4"} {
			result := l.Begin(l.Command("env", "LD_LIBRARY_PATH="+driver, file, "--gpu", host.GPUs[0].UUID)).Wait().
				Exits(2)
			// Anything beside the one line, such as a figure, is no JSON value.
			var line struct{ Event, Message string }
			err := json.Unmarshal([]byte(result.Stdout), &line)
			if err != nil || line.Event != "error" || !strings.Contains(line.Message, says) ||
				!strings.Contains(line.Message, "install a newer driver") {
				t.Errorf("%s with the driver in %q printed %s", program.Name, driver, result.Stdout)
			}
			if driver != "" {
				report.Finds(record.Incomplete, "output", line.Message)
			}
		}
	}
}

// standIn is a script in place of one of our CUDA programs, with the stamp that the linker gives to the real one.
func standIn(revision int, script string) string {
	return fmt.Sprintf("#!/bin/sh\n# appliance.revision.%d\n%s\n", revision, script)
}

func TestCUDAImageThatDoesNotFitThePlan(t *testing.T) {
	frozen, err := filepath.Abs("testdata/h200.tgz")
	if err != nil {
		t.Fatal(err)
	}
	host := oneGPU()
	l := withGPUs(t, host).StartDocker()
	output := l.Shell(fmt.Sprintf(`tar -xOf %s --wildcards 'steps/gemm/1/*.stdout' | sed 's/GPU-[0-9a-f-]*/%s/'`,
		frozen, host.GPUs[0].UUID))
	pack := func(revision int) {
		l.Appliance("images", "pack", "cuda", l.Write("own/gemm", standIn(revision, "echo '"+output+"'"))).Exits(0)
	}

	pack(native.Revision)
	const onlyGEMM = "name: released\nbenchmarks: [{use: gemm, with: {%s}}]"
	for _, with := range []string{"", "types: [fp16, bf16], m: 8192, n: 8192, k: 8192, warmup: 2s, duration: 10s"} {
		// The log is graded, and then the run's own audit sees that it was played back.
		l.Run(fmt.Sprintf(onlyGEMM, with), "--force").Exits(4).Says("does not pass its audit")
		sealed := l.Unaudited()
		if rates := sealed.Values("gemm", "sustained"); len(rates) != 2 || sealed.Verdict != record.VerdictPass {
			t.Errorf("with {%s} it sealed %s, and measured %v", with, sealed.Verdict, rates)
		}
	}

	const fix = "appliance images build cuda`"
	l.Run(ourPrograms, "--dry-run").Says("the cuda image has no program memory, only gemm", fix)
	l.Run(ourPrograms, "--force", "--only", "memory,linpack,soak").Exits(3).
		Says("no program memory", "no program linpack", "no program soak", fix)
	l.Appliance("kit", "create", "--offline", "--suite", "suite.yaml", "kit.tar").Exits(2).
		Says("no program linpack", fix)

	pack(native.Revision - 1)
	const old = "the cuda image is too old"
	l.Run(fmt.Sprintf(onlyGEMM, ""), "--dry-run").Says(old, fix)
	l.Appliance("doctor", "--suite", "suite.yaml").Exits(3).Says(old, fix)
	l.Appliance("kit", "create", "--offline", "--suite", "suite.yaml", "kit.tar").Exits(2).Says(old, fix)
	l.Run(fmt.Sprintf(onlyGEMM, ""), "--force").Exits(3).Says("will not be started, since "+old, fix)
	if rates := l.Unaudited().Values("gemm", "sustained"); len(rates) > 0 {
		t.Errorf("the old program ran, and measured %v", rates)
	}
}
