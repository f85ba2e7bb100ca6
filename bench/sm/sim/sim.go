// Package sim simulates native/sm for tests. The appliance never links it.
package sim

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/sim/cuda"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
)

// Programs lists what it simulates.
func Programs() []kit.Program {
	return []kit.Program{{Is: kit.Named("sm"), Load: kit.ComputeLoad(), Print: cuda.Printer(Print, cuda.Compute)}}
}

// Print gives what native/sm prints.
func Print(process record.Process, faults cuda.Faults) cuda.Printed {
	return cuda.Simulate(process, faults, map[string]string{"--seconds": "2"}, func(p *cuda.Run) error {
		p.CompareSMs(func(unit string) bool { return p.Wrong(unit) > 0 })
		// The last round of each unit runs over its time.
		p.Print("result", cuda.Fields{"seconds": p.Number("--seconds") + 0.003/p.Scale("tensor", 0)})
		return nil
	})
}
