package forgery

import (
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/collect/bmc"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func TestAFailedSupplyCannotBeEditedAway(t *testing.T) {
	d := newDeal(t, order)
	failure := func(f *record.Fingerprint) {
		rig.EditBMC(f, func(b *bmc.Facts) { rig.LogEvent(b, b.Sensors[rig.SensorSupply], 1, true) })
	}
	m := sim.Run(t, sim.Config{Fault: sim.Fault{After: failure}})
	edit(t, m, record.FingerprintMember(2), func(f *record.Fingerprint) { rig.WithBMC(f, rig.HealthyBMC()) })
	want(t, ok(audit.Assess(d.seal(t, m), d.withNothing())), 4, "facts-differ", "facts.bmc.log")
	drop(m, "host/2/bmc/")
	want(t, ok(audit.Assess(d.seal(t, m), d.withNothing())), 4, "raw-missing", "bmc")
}
