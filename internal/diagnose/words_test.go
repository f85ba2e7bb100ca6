package diagnose

import (
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

func TestPortIsLocatedByItsSlot(t *testing.T) {
	host := &record.Fingerprint{RDMA: []record.Adapter{
		{Name: "mlx5_0", GUID: "a288", Slot: "7", PCI: &record.PCIDevice{Address: "0000:4e:00.0"}},
	}}
	if got := Locate(host, "mlx5_0:1", record.Say("%s", "it")).String(); got != "it (GUID a288, 0000:4e:00.0 in slot 7)" {
		t.Errorf("got %q", got)
	}
}
