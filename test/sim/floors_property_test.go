//go:build linux && cgo

package sim

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/tier"
)

// figureKind tells the figures of one entry apart, but not by device.
type figureKind struct {
	program, test string
	uses          Resource
}

// forInformation gives the reason why a figure may be at 30% on a server that passes, or "".
func forInformation(entry string, kind figureKind) string {
	switch {
	case entry == "sm":
		return "it judges the results, and gemm judges the speed"
	case entry == "host-memory-test":
		return "it judges the data, and host-memory judges the bandwidth"
	case entry == "soak" && kind.program != "soak":
		return "the loads on the host share its CPUs, and their own benchmarks judge the speed"
	case entry == "host-tcp":
		return "the kernel's settings decide the speed of loopback"
	case entry == "perftest-ascend" && kind.program == "ib_read_lat":
		return "no latency is published for Ascend, so only the 20 µs of any RoCE port holds"
	case kind.program == "ib_atomic_bw":
		return "messages of 8 bytes fill no link, and adapters differ tenfold"
	}
	return ""
}

// extending gives a suite that extends a built-in one.
func extending(t *testing.T, parent, text string) *plan.Suite {
	t.Helper()
	root, err := manifests.OpenSuite("child.yaml", func(string) ([]byte, error) {
		return []byte("name: child\nextends: " + parent + "\n" + text), nil
	})
	must(t, err)
	suite, err := plan.Check(root)
	must(t, err)
	return suite
}

// only keeps some entries of a built-in suite, so that a run is quick.
func only(t *testing.T, parent string, kept ...string) string {
	t.Helper()
	var others []string
	for _, entry := range extending(t, parent, "").Entries {
		if !slices.Contains(kept, entry.Name) {
			others = append(others, entry.Name)
		}
	}
	if order := extending(t, parent, "").Expect(); order != nil && order.NPU != nil && slices.Contains(others, "ascend-dmi") {
		others = append(others, "expect") // that order cannot pass without a test of compute
	}
	return string(extending(t, parent, "drop: ["+strings.Join(others, ", ")+"]").Resolved())
}

// devicesOf lists the drive of some work, or else its ports, or else its accelerators, or else its NUMA nodes.
func devicesOf(w Work) []string {
	if w.Drive != "" {
		return []string{w.Drive}
	}
	if len(w.Ports) > 0 {
		return w.Ports
	}
	if accelerators := slices.Concat(w.GPUs, w.NPUs); len(accelerators) > 0 {
		return accelerators
	}
	var nodes []string
	for _, node := range w.Nodes {
		nodes = append(nodes, strconv.Itoa(node))
	}
	return nodes
}

func TestNoFigureAtThirtyPercentPasses(t *testing.T) {
	tier.Slow(t)
	for name, build := range map[string]func() *host{
		"auto": rig.H100, "hgx-h100": rig.H100, "hgx-h200": rig.H200, "hgx-b200": rig.B200, "dgx-a100": rig.DGXA100,
		"ascend-910b": rig.Ascend, "auto on 910B": rig.Ascend, "auto on A3": rig.AscendA3,
	} {
		suite, _, again := strings.Cut(name, " ")
		for i, entry := range extending(t, suite, "").Entries {
			// Each entry of auto is tried on the first server that it fits.
			if lacks := entry.Lacks(build()); lacks == "npu" || lacks == "gpu" || again && entry.Lacks(rig.H100()) != "npu" {
				continue
			}
			t.Run(name+" "+entry.Name, func(t *testing.T) {
				t.Parallel()
				config := Config{Suite: only(t, suite, entry.Name), Host: build(), SampleSeconds: 8}
				if config.Host.CPU.MaxMHz == nil && len(config.Host.NPUs) > 0 {
					// The floor of host-gemm needs the clock. This server has the processors of rig.H100.
					config.Host.CPU.MaxMHz = rig.H100().CPU.MaxMHz
				}
				if config.Host.Disks[0].PCI == nil {
					rig.WithDrives(config.Host)
				}
				scaleEachFigure(t, config, entry.Name, rand.New(rand.NewPCG(15, uint64(i))))
			})
		}
	}
}

func scaleEachFigure(t *testing.T, config Config, entry string, random *rand.Rand) {
	var kinds []figureKind
	devices := map[figureKind][]string{}
	scale := func(w Work) float64 {
		kind := figureKind{w.Program, w.Test, w.Uses}
		if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
		devices[kind] = append(devices[kind], devicesOf(w)...)
		return 1
	}
	config.Fault.Scale = func(w Work) float64 { return scale(w) }
	s := New(t, config)
	_, healthy := s.Run(t, random.Uint64(), 0).Grade(t)
	wantVerdict(t, healthy, record.VerdictPass)
	if len(kinds) == 0 {
		t.Fatal("it measured nothing")
	}
	for _, kind := range kinds {
		if forInformation(entry, kind) != "" {
			continue
		}
		// The empty name stands for all devices.
		slowed := []string{"", devices[kind][random.IntN(len(devices[kind]))]}
		if kind.uses == Drive {
			// Healthy models differ more than threefold, so only a drive among its like can be judged.
			slowed = []string{config.Host.Disks[1+random.IntN(len(config.Host.Disks)-1)].Name}
		}
		for _, device := range slowed {
			scale = func(w Work) float64 {
				hit := device == "" || slices.Contains(devicesOf(w), device)
				if hit && kind == (figureKind{w.Program, w.Test, w.Uses}) {
					return 0.3
				}
				return 1
			}
			if _, results := s.Run(t, random.Uint64(), 0).Grade(t); results.Verdict == record.VerdictPass {
				t.Errorf("it passes with %v at 30%% on device %q", kind, device)
			}
		}
	}
}
