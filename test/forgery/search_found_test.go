package forgery

import (
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/sim"
)

// The wide search found these, and the usual sample may miss them.
func TestSingleEditsThatOncePassed(t *testing.T) {
	all := map[string]family{}
	for _, f := range families() {
		all[f.name] = f
	}
	for _, c := range []struct {
		fault string
		forge func(*testing.T, sim.Members)
		exit  int
		says  string
	}{
		{"soak: slow", inText("steps/soak/1/gpu-0000-4d-00-0.stdout", `"k":16384`, `"k":20480`), 4, "k = 20480"},
		{"link: narrow", settingColumn("telemetry.csv", "pcie_width", "0"), 3, "PCIe links under load"},
		{"gpu: a remap fails", func(t *testing.T, m sim.Members) {
			opening := read[inventory](t, m, record.FingerprintMember(1))
			inHost(2, func(f *inventory) { f.GPUs = opening.GPUs })(t, m)
		}, 1, "failed to remap"},
		{"port: at x8", inHost(1, func(f *inventory) { f.OS.Virtual = new(true) }), 3, "os.virtual"},
		{"port: loses its link", inHost(2, func(f *inventory) { f.RDMA[3].Ports[0].Number = 2 }), 3, "mlx5_0:ports"},
		{"port: recoveries", inHost(1, func(f *inventory) { f.RDMA[3].Ports[0].Counters["link_error_recovery"] = 3 }),
			4, "link_error_recovery is 3 in fingerprint 1"},
		// The adapter's own count of flaps is a third source.
		{"port: recoveries", inTurn(
			inHost(2, func(f *inventory) { f.RDMA[3].Ports[0].Counters["link_error_recovery"] = 0 }),
			inRecount(2, func(r *record.Recount) { r.Errors = nil }),
		), 1, "its adapter counted 3 more"},
		{"drive: at x1", inHost(1, func(f *inventory) { f.Disks[3].PCI.Slot = nil }), 3, "nvme3n1:pci.slot"},
		{"drive: goes missing", inHost(1, func(f *inventory) { f.Unread = []record.Gap{{What: record.GapDisks}} }), 3, "unread"},
	} {
		t.Run(c.fault, func(t *testing.T) {
			t.Parallel()
			name, fault, _ := strings.Cut(c.fault, ": ")
			f := all[name]
			run := sim.Config{Host: f.host, Fault: f.faults[fault]}
			want(t, newSmallDeal(t, f.suite, f.host).forged(t, run, c.forge), c.exit, "", c.says)
		})
	}
}
