package bench

import (
	"fmt"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// DriveKind is the same for the drives of a host that should read at one rate. Baselines store it.
// Drives behind one root port share its link, so it matters how many they are.
func DriveKind(host *record.Fingerprint, disk record.Disk) string {
	kind := disk.Model
	if disk.Bytes != nil {
		kind += fmt.Sprintf(" %.3g TB", float64(*disk.Bytes)/1e12)
	}
	if pci := disk.PCI; pci != nil && pci.Link.Generation != nil && pci.Link.Width != nil {
		const toRootPort = 2
		sharers := 0
		for _, other := range host.Drives() {
			if other.PCI != nil && SharedPath(*pci, *other.PCI) >= toRootPort {
				sharers++
			}
		}
		kind += fmt.Sprintf(" Gen%d x%d, %d on its root port", *pci.Link.Generation, *pci.Link.Width, max(sharers, 1))
	}
	if disk.InUse {
		kind += ", in use"
	}
	return kind
}
