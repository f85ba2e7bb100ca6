package audit

import (
	"os"
	"slices"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/test/rig"
)

func TestTheFingerprintsOfARealRunAgree(t *testing.T) {
	file, err := os.Open("../../test/e2e/testdata/h200.tgz")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	bundle, err := bundles.Open(file)
	if err != nil {
		t.Fatal(err)
	}
	defer bundle.Close()
	node, err := evidence.ReadNode(bundle)
	if err != nil {
		t.Fatal(err)
	}
	var m mismatches
	if m.compare(node.Hosts[0], node.Hosts[1]); m.found != nil {
		t.Error(m.found)
	}
}

func TestWhichChangesBetweenFingerprintsAreMismatches(t *testing.T) {
	type host = record.Fingerprint
	for name, c := range map[string]struct {
		change func(was, is *host)
		found  []string
	}{
		"an idle GPU's link":    {func(_, is *host) { is.GPUs[0].PCI.Link.Generation, is.GPUs[0].PCI.Link.MaxGeneration = nil, new(1) }, nil},
		"a rating read once":    {func(_, is *host) { is.GPUs[0].MaxSMClockMHz = nil }, nil},
		"turbo switched off":    {func(_, is *host) { is.CPU.MaxMHz = new(2800) }, nil},
		"a GPU off the bus":     {func(_, is *host) { is.GPUs = is.GPUs[1:] }, nil},
		"an NVLink down":        {func(_, is *host) { is.GPUs[0].NVLinks[0] = record.NVLink{} }, nil},
		"a port down":           {func(_, is *host) { rig.Unplug(&is.RDMA[0].Ports[0]) }, nil},
		"a spare port unread":   {func(_, is *host) { is.RDMA[10].Ports[0].Counters = nil }, nil},
		"a drive is mounted":    {func(_, is *host) { is.Disks[1].InUse = true }, nil},
		"a USB stick goes":      {func(was, _ *host) { was.Disks = append(was.Disks, record.Disk{Name: "sda", External: new(true)}) }, nil},
		"called virtual":        {func(was, _ *host) { was.OS.Virtual = new(true) }, []string{"os.virtual"}},
		"a lower rating":        {func(was, _ *host) { was.GPUs[0].MaxSMClockMHz = new(990) }, []string{"0000:1a:00.0:max_sm_clock_mhz"}},
		"a drive called in use": {func(was, _ *host) { was.Disks[1].InUse = true }, []string{"nvme1n1:in_use"}},
		"too wide a link":       {func(was, _ *host) { was.Disks[1].PCI.Link.Width = new(8) }, []string{"nvme1n1:pci.link"}},
		"disks unlisted once":   {func(was, _ *host) { was.Unread = []record.Gap{{What: record.GapDisks}} }, []string{"unread"}},
		"no closing AER":        {func(was, _ *host) { was.RDMA[0].PCI.AER = &record.AER{} }, []string{"mlx5_4:pci.aer"}},
		"a counter gone":        {func(_, is *host) { delete(is.RDMA[0].Ports[0].Counters, "port_rcv_errors") }, []string{"mlx5_4:ports"}},
		"no closing EDAC":       {func(_, is *host) { is.Memory.UncorrectedErrors = nil }, []string{"memory.uncorrected_errors"}},
	} {
		was, is := rig.HGX(), rig.HGX()
		c.change(was, is)
		var m mismatches
		if m.compare(was, is); !slices.Equal(m.found, c.found) {
			t.Errorf("%s: found %q, want %q", name, m.found, c.found)
		}
	}
}
