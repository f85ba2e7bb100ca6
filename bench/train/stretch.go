package train

import (
	"slices"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Stretched implements bench.Stretcher. The models share the time, and spend it all on training together.
// Each slice has its own digests, which the GPUs work out while they are hot from the slice before.
func (p *Params) Stretched(length time.Duration, _ []record.Measurement) bench.Collective {
	long := *p
	long.Phases = slices.DeleteFunc(slices.Clone(p.Phases), func(phase string) bool { return phase == phaseAlone })
	long.Duration = manifests.Duration((length / time.Duration(len(p.models()))).Round(time.Millisecond))
	long.fabric.Quieten()
	return &long
}
