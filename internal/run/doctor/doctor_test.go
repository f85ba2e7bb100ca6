package doctor

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/collect/probe"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/run"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// examine plants a fault in a healthy 8×H100 host, and plans the default suite for it.
func examine(t *testing.T, plant func(*Case)) Diagnosis {
	t.Helper()
	c := Case{TrialResult: &run.TrialResult{Host: rig.H100()}, Root: true, Images: []*images.Image{{Name: "cuda", CUDA: 12}}}
	c.Engine.Kind = record.EngineDocker
	plant(&c)
	data, _ := manifests.BuiltIn(manifests.DefaultSuite)
	suite, err := plan.Load(data)
	if err != nil {
		t.Fatal(err)
	}
	planned := plan.Build(suite, c.Host, 1)
	c.Findings = planned.Findings
	for _, step := range planned.Steps {
		c.Steps = append(c.Steps, run.PreviewStep{Step: step})
	}
	return Examine(c)
}

func TestHealthyHost(t *testing.T) {
	d := examine(t, func(*Case) {})
	if !d.Ready || slices.ContainsFunc(d.Findings, func(f record.Finding) bool { return f.Status != record.Note }) {
		t.Errorf("got %+v", d)
	}
}

func TestEachFaultHasItsFix(t *testing.T) {
	plain := record.Engine{Kind: record.EngineProcess, Why: "this user may not use the engine"}
	for _, c := range []struct {
		plant     func(*Case)
		status    record.Status
		says, fix string
	}{
		{func(c *Case) { c.Engine = plain }, record.Warn, "may not use the engine", "Install Docker"},
		{func(c *Case) { c.Root, c.Denied = false, []probe.Denied{{What: "ACS"}} }, record.Warn, "cannot be read: ACS", "sudo"},
		{func(c *Case) { c.Root, c.Denied = false, []probe.Denied{{What: "the BMC", Right: "a group"}} }, record.Warn, "the BMC", "ask the site for a group"},
		{func(c *Case) { c.Root, c.Denied = false, []probe.Denied{{What: "the log", Needed: true}} }, record.Incomplete, "the log", "sudo"},
		{func(c *Case) { c.CPUs = 4 }, record.Warn, "only 4 of", "--exclusive"},
		{func(c *Case) { c.Engine, c.Root, c.MemlockBytes = plain, false, new(uint64(65536)) }, record.Warn, "limited to 64 KiB", "memlock unlimited"},
		{func(c *Case) { c.Refused = errors.New("another run") }, record.Incomplete, "another run", ""},
		{func(c *Case) { c.Host.GPUs = c.Host.GPUs[1:] }, record.Fail, "no driver sees it", "driver"},
		{func(c *Case) { c.Host.GPUs[1].Fabric.State = "not-started" }, record.Incomplete, "NVSwitch fabric", "nvidia-fabricmanager"},
		{func(c *Case) {
			c.Host.NVIDIA.FabricManager = new(false)
			for i := range c.Host.GPUs {
				c.Host.GPUs[i].Fabric = nil
			}
		}, record.Incomplete, "no fabric manager", "nvidia-fabricmanager"},
		{func(c *Case) { c.LeastDrivers = map[string]string{"cuda": "1000", "unused": "1000"} }, record.Incomplete, "Image cuda needs driver 1000", "--update cuda --driver"},
		{func(c *Case) { c.Pulls = []string{"dcgm"} }, record.Warn, "would have to pull", "images pull dcgm"},
		{func(c *Case) { c.Builds = []string{"perftest"} }, record.Warn, "would have to build", "images build NAME"},
		{func(c *Case) { c.Host.NVIDIA.CUDA = "11.8" }, record.Incomplete, "Image cuda is built with CUDA 12", "Install a driver"},
		{func(c *Case) { c.Host.GPUs[2].Processes = new(1) }, record.Incomplete, "in use", "nvidia-smi"},
		{func(c *Case) { c.Host.GPUs[2].MemoryUsedBytes = new(uint64(30 << 30)) }, record.Incomplete, "in use", "nvidia-smi"},
		{func(c *Case) { c.Host.GPUs[2].MIG = new(true) }, record.Incomplete, "MIG", "-mig 0"},
		{func(c *Case) { c.Host.GPUs[0].PCI.ACS = []string{"0000:16:00.0"} }, record.Warn, "ACS is on at 1 PCIe bridge (0000:16:00.0)", "setpci"},
		{func(c *Case) {
			port := &c.Host.RDMA[3].Ports[0]
			port.State, port.PhysicalState = "down", "polling"
		}, record.Incomplete, "mlx5_0:1, cannot be used", "cable"},
		{func(c *Case) {
			port := &c.Host.RDMA[3].Ports[0]
			port.State, port.SubnetManagerLID = "init", new(0)
		}, record.Incomplete, "subnet manager", "opensm"},
		{func(c *Case) { c.Host.NVIDIA.PeerMemory, c.Host.NVIDIA.OpenModule = new(false), new(false) }, record.Incomplete, "peermem", "modprobe"},
	} {
		d := examine(t, c.plant)
		found := slices.ContainsFunc(d.Findings, func(f record.Finding) bool {
			return f.Status == c.status && strings.Contains(f.Message, c.says) && strings.Contains(f.Fix, c.fix)
		})
		if !found || d.Verdict != c.status.Verdict() {
			t.Errorf("want %s with %q and %q, got %+v", c.status, c.says, c.fix, d)
		}
	}
}
