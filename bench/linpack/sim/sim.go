// Package sim simulates native/linpack for tests. The appliance never links it.
package sim

import (
	"math"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/sim/cuda"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
)

// Programs lists what it simulates.
func Programs() []kit.Program {
	return []kit.Program{{Is: kit.Named("linpack"), Load: kit.ComputeLoad(), Print: cuda.Printer(Print, cuda.Compute)}}
}

// Print gives what native/linpack prints.
func Print(process record.Process, faults cuda.Faults) cuda.Printed {
	return cuda.Simulate(process, faults,
		map[string]string{"--n": "0", "--solver": "lookahead"}, func(p *cuda.Run) error {
			const block, spare = 1024, 3 << 29
			n, solver := p.Number("--n"), p.Flags["--solver"]
			if n == 0 {
				n = math.Floor(math.Sqrt(float64(p.FreeBytes)*0.8/8)/block) * block
			}
			if need := 8*n*(n+1) + spare; need > float64(p.FreeBytes) {
				return p.TooLittleMemory(need)
			}
			tflops := map[string]float64{"lookahead": 47, "cusolver": 41.6}[solver] * p.Scale(solver, 0)
			tflops *= p.Model.Linpack / kit.H100().Linpack
			p.Print("result", cuda.Timing(1, (2*n*n*n/3+1.5*n*n)/tflops/1e12, 0), cuda.Fields{
				"solver": solver, "n": int(n), "block": block,
				"tflops":   tflops,
				"residual": 0.0021 + 3e7*float64(p.Wrong(solver)), "singular": 0,
			})
			p.LocateFault()
			return nil
		})
}
