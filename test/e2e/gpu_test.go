//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/tier"
)

// These tests pass simulated GPUs, which are device nodes and a stand-in for NVML, into real containers.

// smallHost has three GPUs, whose device numbers do not follow their order, and nothing else.
func smallHost() *record.Fingerprint {
	host := rig.H100()
	host.GPUs, host.RDMA, host.NVIDIA.NVSwitches = host.GPUs[:3], nil, 0
	for i := range host.GPUs {
		host.GPUs[i].PCI.Device = "2331" // plug-in cards, since a board would miss its other GPUs
	}
	return rig.OnBus(host)
}

func withGPUs(t *testing.T, host *record.Fingerprint) *lab.Lab {
	t.Helper()
	return packShell(lab.New(t).PlugIn(host).InstallDriver(host, rig.Stub{}))
}

func listNodes() string {
	return suite(script("nodes", "echo /dev/nvidia*; sleep 1; echo score 1", "gpus: each") +
		"    limits: {metric: score, min: 1}\n")
}

// provesEachGPU checks that every container had its own GPU and no other.
func provesEachGPU(t *testing.T, l *lab.Lab, host *record.Fingerprint, method string) {
	t.Helper()
	if got := l.Report().Run.Sessions[0].Passthrough; got != method {
		t.Errorf("the passthrough was %q, want %q", got, method)
	}
	for _, gpu := range host.GPUs {
		member := "steps/nodes/1/gpu-" + strings.NewReplacer(":", "-", ".", "-").Replace(gpu.PCI.Address)
		nodes := slices.DeleteFunc(strings.Fields(l.Member(member+".stdout")), func(s string) bool {
			return !strings.HasPrefix(s, "/dev")
		})
		want := []string{
			"/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", fmt.Sprint("/dev/nvidia", *gpu.Minor), "/dev/nvidiactl",
		}
		if proof := l.Member(member + ".stderr"); !slices.Equal(nodes, want) ||
			proof != record.ProofPrefix+" "+gpu.UUID+"\n" {
			t.Errorf("GPU %s had the nodes %v and the proof %q", gpu.PCI.Address, nodes, proof)
		}
	}
}

func TestPassthroughByHand(t *testing.T) {
	host := smallHost()
	l := withGPUs(t, host).StartDocker()
	l.Run(listNodes(), "--dry-run").Exits(0).Says("GPU passthrough manual", "/.appliance/driver/libcuda.so.1",
		fmt.Sprint("/dev/nvidia", *host.GPUs[2].Minor))
	l.Run(listNodes()).Exits(0)
	provesEachGPU(t, l, host, "manual")
	if telemetry := l.Member("steps/nodes/1/telemetry.csv"); !strings.Contains(telemetry,
		host.GPUs[1].UUID+",612.5,61,70,") {
		t.Errorf("the telemetry lacks the sensors' values:\n%s", telemetry)
	}
	if !strings.Contains(l.Shell("cat out.html"), "<figcaption>Power, W") {
		t.Error("the run's report has no chart of the sensors")
	}

	l.Run(listNodes(), "--force", "--passthrough", "nvidia").Exits(3).
		Says("no GPU could be passed into a container (nvidia:", "no GPU was tested")
	l.Shell("rm /dev/nvidia-uvm")
	l.Run(listNodes(), "--force").Exits(3).Says("/dev/nvidia-uvm is missing", "nvidia-modprobe -u -c=0")
}

func TestTheGPUOperatorsDriverIsFound(t *testing.T) {
	host := smallHost()
	l := packShell(lab.New(t).PlugIn(host))
	const libraries = "/run/nvidia/driver/usr/lib64"
	rig.NVML(t, l.Path("operator/usr/lib64"), host, rig.Stub{})
	l.Write("operator/usr/bin/nvidia-smi", "#!/bin/sh\necho \"loaded $LD_PRELOAD\"\n")
	l.Write("operator/run/nvidia-fabricmanager/socket", "")
	l.Shell("mkdir -p /run/nvidia/{driver,validations}; mount --bind operator /run/nvidia/driver")
	l.StartDocker().Run(listNodes(), "--dry-run").Exits(0).Says(libraries+"/libcuda.so.", "/run/nvidia/driver/usr/bin/nvidia-smi →",
		"/run/nvidia/driver/run/nvidia-fabricmanager/socket → /run/nvidia-fabricmanager/socket")
	l.Appliance("doctor", "--capture", "said.txt").Exits(0)
	if said := l.Shell("cat said.txt"); !strings.Contains(said, "loaded "+libraries+"/libnvidia-ml.so.1") {
		t.Errorf("the Operator's nvidia-smi did not run with its NVML:\n%s", said)
	}

	l.Shell(`mkdir /run/other; mount --bind operator /run/other; umount /run/nvidia/driver
		printf 'IS_HOST_DRIVER=false\nNVIDIA_DRIVER_ROOT=/run/other\n' >/run/nvidia/validations/driver-ready`)
	l.Run(listNodes()).Exits(0)
	provesEachGPU(t, l, host, "manual")
}

// withHook installs a stand-in for the toolkit's hook, which Docker calls for
// an nvidia device request. It brings NVML, and the further nodes that it is given.
func withHook(l *lab.Lab, nodes string) *lab.Lab {
	hook := l.Write("hook/nvidia-container-runtime-hook", fmt.Sprintf(`#!/bin/bash
		set -e
		PATH=/usr/bin:/bin
		state=$(cat)
		root=/proc/$(jq -r .pid <<<"$state")/root$(jq -r .root.path "$(jq -r .bundle <<<"$state")/config.json")
		mkdir -p "$root/usr/lib"
		cp %s/libnvidia-ml.so.1 "$root/usr/lib/"
		for node in %s; do cp -a $node "$root/dev/"; done`, l.Path("driver"), nodes))
	l.Shell("mount -t tmpfs bin /usr/local/bin; cp " + hook + " /usr/local/bin")
	return l
}

func TestPassthroughByDeviceRequest(t *testing.T) {
	host := smallHost()
	l := withHook(withGPUs(t, host), "").StartDocker()
	l.Run(listNodes()).Exits(0)
	provesEachGPU(t, l, host, "nvidia")
}

func TestPassthroughThatGivesTooMuchIsRefused(t *testing.T) {
	host := smallHost()
	l := withHook(withGPUs(t, host), fmt.Sprint("/dev/nvidia", *host.GPUs[1].Minor)).StartDocker()
	l.Run(listNodes(), "--passthrough", "nvidia").Exits(3).Says("that were asked for")
	l.Run(listNodes(), "--force").Exits(0)
	provesEachGPU(t, l, host, "manual")
}

func TestPassthroughByCDI(t *testing.T) {
	tier.Need(t, tier.CDI)
	host := smallHost()
	l := withGPUs(t, host)
	spec := fmt.Sprintf("cdiVersion: 0.5.0\nkind: nvidia.com/gpu\ncontainerEdits:\n  mounts:\n"+
		"    - {hostPath: %s/libnvidia-ml.so.1, containerPath: /usr/lib/libnvidia-ml.so.1, options: [ro, bind]}\ndevices:\n", l.Path("driver"))
	for _, gpu := range host.GPUs {
		spec += fmt.Sprintf("  - {name: %s, containerEdits: {deviceNodes: [{path: /dev/nvidia%d}]}}\n",
			gpu.UUID, *gpu.Minor)
	}
	l.Shell("mkdir /run/cdi; cp " + l.Write("nvidia.yaml", spec) + " /run/cdi")
	l.StartPodman().Run(listNodes()).Exits(0)
	provesEachGPU(t, l, host, "cdi")
}

func TestDevicesThatNoDriverSees(t *testing.T) {
	for name, host := range map[string]*record.Fingerprint{"NVIDIA GPU": smallHost(), "Ascend NPU": rig.Ascend()} {
		t.Run(name, func(t *testing.T) {
			l := lab.New(t).PlugIn(host)
			l.Run(quickHostSuite).Exits(1)
			l.Report().Finds(record.Fail, "device-unseen", name+" at "+host.Accelerators[0].PCI.Address)
		})
	}
}

func TestDriverThatCrashesTakesOnlyItsChild(t *testing.T) {
	host := smallHost()
	l := lab.New(t).PlugIn(host).InstallDriver(host, rig.Stub{Crash: "nvmlInit_v2"})
	l.Run(quickHostSuite).Exits(1)
	if report := l.Report().Finds(record.Fail, "device-unseen",
		"no driver sees it"); len(report.Values("host-tcp", "latency")) != 1 {
		t.Error("the host benchmarks did not run")
	}
}

func TestGPULostDuringTheRun(t *testing.T) {
	host := smallHost()
	l := withGPUs(t, host).StartDocker()
	running := startStalled(l)
	l.Shell(fmt.Sprint("rm /dev/nvidia", *host.GPUs[1].Minor))
	release(l)
	running.Wait().Exits(1).Says(host.GPUs[1].UUID + ") went missing")
}

func TestAnXidThatOnlyNVMLSawFailsItsGPU(t *testing.T) {
	host := smallHost()
	sick := host.GPUs[1]
	l := lab.New(t).PlugIn(host).InstallDriver(host, rig.Stub{AllGPUs: true, Xids: map[string][]int{sick.UUID: {48}}})
	l.Shell("rm -f /dev/kmsg")
	l.Run(listNodes(), "--engine", "process").Exits(1).Says("Xid 48 during the run, by an event from the driver", sick.PCI.Address)
	readings, err := record.ReadCounters([]byte(l.Member(record.CountersMember(1))), 100)
	if _, enclosed := readings.Sampled(sick.UUID)["steps/nodes/1"]; err != nil || !enclosed {
		t.Errorf("the readings do not enclose the step: %+v, %v", readings[sick.UUID], err)
	}
}
