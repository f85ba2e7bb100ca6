//go:build linux && cgo

package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/bmc"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/tier"
)

// damage breaks one part of a host, which pick chooses, and gives the part to blame as "kind id".
// It gives "" if the host has no such part. It changes no rate, so that the fingerprint alone must show it.
type damage func(h *host, pick func(n int) int) string

func inGPU(change func(*record.GPU, func(int) int)) damage {
	return func(h *host, pick func(int) int) string {
		if len(h.GPUs) == 0 {
			return ""
		}
		gpu := &h.GPUs[pick(len(h.GPUs))]
		change(gpu, pick)
		return "gpu " + gpu.PCI.Address
	}
}

func inNPU(change func(*record.NPU, func(int) int)) damage {
	return func(h *host, pick func(int) int) string {
		if len(h.NPUs) == 0 {
			return ""
		}
		npu := &h.NPUs[pick(len(h.NPUs))]
		change(npu, pick)
		return fmt.Sprint("npu ", npu.ID)
	}
}

func inDrive(change func(*record.Disk, func(int) int)) damage {
	return func(h *host, pick func(int) int) string {
		if h.Disks[0].PCI == nil {
			rig.WithDrives(h)
		}
		drive := &h.Disks[1+pick(len(h.Disks)-1)]
		change(drive, pick)
		return "disk " + drive.Name
	}
}

// rail picks one adapter of the compute fabric.
func rail(h *host, pick func(int) int) *record.Adapter {
	var beside []*record.Adapter
	for i, adapter := range h.RDMA {
		if len(adapter.PCI.Path) > 2 {
			beside = append(beside, &h.RDMA[i])
		}
	}
	return beside[pick(len(beside))]
}

func narrow(link *record.PCIeLink, pick func(int) int) { link.Width = new(8 >> pick(4)) }

func slower(link *record.PCIeLink, pick func(int) int) {
	link.Generation = new(1 + pick(*link.Generation-1))
}

func damages() map[string]damage {
	all := map[string]damage{
		"a GPU removed": func(h *host, pick func(int) int) string {
			if len(h.GPUs) == 0 {
				return ""
			}
			withoutGPU(h.GPUs[pick(len(h.GPUs))].PCI.Address, false)(h)
			return "host"
		},
		"an NPU removed": func(h *host, pick func(int) int) string {
			if len(h.NPUs) == 0 {
				return ""
			}
			i := pick(len(h.NPUs))
			h.NPUs = slices.Delete(h.NPUs, i, i+1)
			return fmt.Sprint("npu ", i)
		},
		"an NVSwitch removed": func(h *host, _ func(int) int) string {
			if h.NVIDIA.NVSwitches == 0 {
				return ""
			}
			h.NVIDIA.NVSwitches--
			return "host"
		},
		"a power supply dead": func(h *host, _ func(int) int) string {
			if b := bmc.Of(h); b == nil || b.State != bmc.StateOK {
				return ""
			}
			inBMC(deadSupply)(h)
			return "component PSU3"
		},
		"a drive's critical warning": inDrive(func(d *record.Disk, pick func(int) int) {
			d.Health.CriticalWarning = 1 << (2 + pick(3))
		}),
		"a drive's width": inDrive(func(d *record.Disk, _ func(int) int) { d.PCI.Link.Width = new(1) }),
		"a dark optic": func(h *host, pick func(int) int) string {
			if len(h.GPUs) == 0 {
				return ""
			}
			adapter := rail(h, pick)
			rig.Plug(h, adapter.Name, rig.Cable{LossDB: 20})
			return "port " + adapter.Name + ":1"
		},
		"an NVLink down": inGPU(func(g *record.GPU, pick func(int) int) {
			g.NVLinks[pick(len(g.NVLinks))].Active = false
		}),
		"an NPU's port": inNPU(func(n *record.NPU, pick func(int) int) { *n.LinkGbps /= float64(int(2) << pick(2)) }),
		"a port's rate": func(h *host, pick func(int) int) string {
			// Of two ports, the slower may be so by design.
			if len(h.GPUs) == 0 {
				return ""
			}
			adapter := rail(h, pick)
			*adapter.Ports[0].RateGbps /= float64(int(2) << pick(2))
			return "port " + adapter.Name + ":1"
		},
	}
	for name, degrade := range map[string]func(*record.PCIeLink, func(int) int){"width": narrow, "generation": slower} {
		all["a GPU's "+name] = inGPU(func(g *record.GPU, pick func(int) int) { degrade(&g.PCI.Link, pick) })
		all["an NPU's "+name] = inNPU(func(n *record.NPU, pick func(int) int) { degrade(&n.PCI.Link, pick) })
		all["an adapter's "+name] = func(h *host, pick func(int) int) string {
			adapter := rail(h, pick)
			degrade(&adapter.PCI.Link, pick)
			return "adapter " + adapter.Name
		}
	}
	return all
}

func failedParts(results record.Results) []string {
	var parts []string
	for _, p := range results.Parts {
		if p.Status == record.Fail {
			parts = append(parts, strings.TrimSpace(p.Kind+" "+p.ID))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(parts)))
}

func gradeHost(t *testing.T, suite string, h *host) record.Results {
	t.Helper()
	_, results := Run(t, Config{Suite: suite, Host: h, SampleSeconds: 8}).Grade(t)
	return results
}

func TestNoMissingPartOrDegradedLinkPasses(t *testing.T) {
	tier.Slow(t)
	for seed, c := range []struct {
		suite string
		build func() *host
	}{
		{"auto", rig.HGX}, {"auto", rig.B200}, {"auto", rig.Ascend}, {"hgx-h100", rig.HGX}, {"hgx-h200", rig.H200},
		{"hgx-b200", rig.B200}, {"dgx-a100", rig.DGXA100}, {"ascend-910b", rig.Ascend},
	} {
		for name, plant := range damages() {
			h := c.build()
			random := rand.New(rand.NewPCG(uint64(seed), uint64(len(name)))) //nolint:gosec // a seeded choice of parts
			want := plant(h, random.IntN)
			if want == "" {
				continue
			}
			t.Run(fmt.Sprint(c.suite, " ", seed, " ", name), func(t *testing.T) {
				t.Parallel()
				results := gradeHost(t, c.suite, rig.OnBus(h))
				wantVerdict(t, results, fail)
				got := failedParts(results)
				if name == "an NPU removed" && c.suite != "auto" {
					got = slices.DeleteFunc(got, func(part string) bool { return part == "host" }) // for the order's count
				}
				if !slices.Equal(got, []string{want}) {
					t.Errorf("blamed %q, want %q", got, want)
				}
			})
		}
	}
}

func hasFinding(results record.Results, status record.Status, code string) bool {
	return slices.ContainsFunc(results.Findings,
		func(f record.Finding) bool { return f.Status == status && f.Code == code })
}

func TestAMissingAdapterFailsOnlyAnOrder(t *testing.T) {
	h := rig.HGX()
	h.RDMA = h.RDMA[1:]
	results := gradeHost(t, "auto", h)
	wantVerdict(t, results, pass)
	if !hasFinding(results, record.Warn, "adapter-missing") {
		t.Error("it does not warn")
	}
	wantVerdict(t, gradeHost(t, "hgx-h100", h), fail)
}

func TestBoardsWithoutNVSwitchesOnTheBus(t *testing.T) {
	tray, bare := rig.GB200(), rig.B200()
	tray.GPUs, bare.GPUs = tray.GPUs[:3], nil
	for _, h := range []*host{tray, bare} {
		if results := gradeHost(t, "smoke", rig.OnBus(h)); !hasFinding(results, record.Fail, "board-incomplete") {
			t.Errorf("%s with %d GPUs is %s", h.Hostname, len(h.GPUs), results.Verdict)
		}
	}
}

func TestSoundHostsWithOddPortsPass(t *testing.T) {
	tier.Slow(t)
	noAddress := func(adapter *record.Adapter) {
		port := &adapter.Ports[0]
		port.LinkLayer, port.LID, port.SubnetManagerLID = record.Ethernet, nil, nil
		port.GIDs = []record.GID{{Index: 1, Address: "fe80::" + port.GUID, Type: "RoCE v2", Interface: adapter.Name}}
	}
	multiPlane := func(h *host) {
		for i, adapter := range slices.Clone(h.RDMA) {
			adapter.Name, adapter.Verbs = fmt.Sprint("smi", i), ""
			adapter.Ports = []record.Port{
				{Number: 1, LinkLayer: record.InfiniBand, State: "init", RateGbps: new(100.0)},
			}
			h.RDMA = append(h.RDMA, adapter)
		}
	}
	for name, c := range map[string]struct {
		suite  string
		build  func() *host
		change edit
		want   record.Verdict
		warns  bool
	}{
		"ConnectX-8":         {"auto", rig.H100, multiPlane, pass, false},
		"ordered ConnectX-8": {"hgx-h100", rig.H100, multiPlane, pass, false},
		"a bridge with two marked functions": {"auto", rig.B200,
			func(h *host) { h.RDMA[2].Management, h.RDMA[3].Management = false, false }, pass, false},
		"NPUs with only their own ports": {"ascend-910b", rig.Ascend, func(h *host) { h.RDMA = nil }, pass, false},
		"storage with no address":        {"auto", rig.HGX, func(h *host) { noAddress(&h.RDMA[4]) }, pass, true},
		"no address at all": {"auto", rig.H100, func(h *host) {
			for i := range h.RDMA {
				noAddress(&h.RDMA[i])
			}
		}, pass, true},
		"an ordered port with no address": {
			"{name: a, expect: {rdma: [{ports: 2}]}, benchmarks: [{use: perftest, with: {skip_uncabled: true}}]}",
			rig.Ascend,
			func(h *host) { noAddress(&h.RDMA[0]) }, incomplete, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := c.build()
			c.change(h)
			results := gradeHost(t, c.suite, h)
			wantVerdict(t, results, c.want)
			if c.want == pass && hasFinding(results, record.Warn, "plan") != c.warns {
				t.Errorf("whether the plan warns is not %t", c.warns)
			}
			for _, step := range results.Steps {
				if strings.Contains(step.Title, "smi") || len(h.RDMA) == 12 && strings.Contains(step.Title, "mlx5_11") {
					t.Errorf("it tests a management port: %s", step.Title)
				}
			}
		})
	}
}
