package sim

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/bmc"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// putBMC stores what the host's BMC would have answered with the nth fingerprint.
func (m Members) putBMC(n int, host *record.Fingerprint) {
	if raw := rig.CaptureBMC(bmc.Of(host)); raw != nil {
		for name, data := range raw.Files(bmc.Name) {
			m[record.RawMember(n, name)] = data
		}
	}
}
