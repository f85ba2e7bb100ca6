// Package sim simulates native/soak for tests. The appliance never links it.
package sim

import (
	"cmp"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/sim/cuda"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
)

// Programs lists what it simulates.
func Programs() []kit.Program {
	return []kit.Program{{Is: kit.Named("soak"), Load: kit.ComputeLoad(), Print: cuda.Printer(Print, describe)}}
}

// Print gives what native/soak prints.
func Print(process record.Process, faults cuda.Faults) cuda.Printed {
	return cuda.SimulateProducts(process, faults,
		map[string]string{"--type": "fp16", "--seconds": "60", "--interval": "5"}, func(p *cuda.Run) error {
			t, err := p.FindType(p.Flags["--type"])
			if err != nil {
				return err
			}
			s, total, interval := cuda.TunedShape(), p.Number("--seconds"), cmp.Or(p.Number("--interval"), 5)
			if t.Name == "fp64" || t.Name == "fp32" {
				s.K = 4096
			}
			p.Print("start", s.Fields(), cuda.Fields{
				"type": t.Name, "bytes": p.FreeBytes / 10 * 9, "checked": s.M * s.N, "wrong": 0,
			})
			var seconds, done, fastest float64
			for event := "progress"; event == "progress"; {
				step := interval
				if seconds+interval >= total {
					// The last product ends a little after the time is up.
					event, step = "result", total-seconds+0.002*p.Scale(t.Name, seconds/total)
				}
				pace := t.Sustained * p.Scale(t.Name, seconds/total) / s.TeraOperations()
				done, fastest = done+step*pace, max(fastest, pace, 1)
				seconds += step
				wrong := 0
				if seconds >= total/2 {
					wrong = p.Wrong(t.Name)
				}
				p.Print(event, cuda.Timing(int64(done), seconds, 0), cuda.Fields{
					"quickest": 0.8 / fastest, "products": int64(done),
					"compared": int64(done), "wrong_products": wrong, "wrong": wrong,
				})
			}
			p.LocateFault()
			return nil
		})
}

func describe(w *kit.Work, elapsed float64) { w.Uses, w.Elapsed = kit.Compute, elapsed }
