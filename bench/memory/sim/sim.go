// Package sim simulates native/memory for tests. The appliance never links it.
package sim

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/sim/cuda"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
)

// Programs lists what it simulates.
func Programs() []kit.Program {
	return []kit.Program{{Is: kit.Named("memory"), Load: kit.MemoryLoad(), Print: cuda.Printer(Print, describe)}}
}

// Print gives what native/memory prints.
func Print(process record.Process, faults cuda.Faults) cuda.Printed {
	defaults := map[string]string{
		"--tests": "bandwidth,pattern,host", "--size": "0", "--seconds": "0.5", "--turn": "0", "--turns": "1",
	}
	return cuda.Simulate(process, faults, defaults, func(p *cuda.Run) error {
		kernel := func(name string, array, arrays int64, gbps, least float64) {
			passes, seconds := cuda.Repeat(float64(array*arrays), gbps*1e9*p.Scale(name, 0), least)
			p.Print("bandwidth", cuda.Timing(passes, seconds, 0.001), cuda.Fields{
				"kernel": name, "bytes": array * arrays, "passes": passes,
				"checked": array / 8, "wrong": p.Wrong(name),
			})
		}
		tests, size, least := p.List("--tests"), int64(p.Number("--size")), p.Number("--seconds")
		hbm, host := p.Model.Triad/kit.H100().Triad, p.Model.Host/kit.H100().Host
		if size == 0 {
			size = 4 << 30
		}
		if slices.Contains(tests, "bandwidth") {
			if 3*size > p.FreeBytes {
				return p.TooLittleMemory(float64(3 * size))
			}
			kernel("copy", size, 2, 3050*hbm, least)
			kernel("triad", size, 3, 3100*hbm, least)
			kernel("read", size, 1, 3200*hbm, least)
			kernel("write", size, 1, 3250*hbm, least)
			kernel("memcpy", size, 2, 3030*hbm, least)
		}
		if slices.Contains(tests, "pattern") {
			const patterns = 8
			tested := p.FreeBytes - 256<<20
			wrong := p.Wrong("pattern")
			p.Worked += 2 * patterns * float64(tested) / 3e12
			if wrong > 0 {
				p.Print("bad_word", cuda.Fields{
					"pattern": "random", "address": "0x7f3c40001238", "offset": 0x40001238,
					"expected": "0x9e3779b97f4a7c15", "found": "0x9e3779b97f487c15",
				})
			}
			p.Print("pattern", cuda.Fields{
				"bytes": tested, "patterns": patterns, "checked": patterns * tested / 8, "wrong": wrong,
			})
		}
		if slices.Contains(tests, "host") {
			kernel("h2d", 256<<20, 1, 55.4*host, 0.2)
			kernel("d2h", 256<<20, 1, 55.1*host, 0.2)
		}
		return nil
	})
}

func describe(w *kit.Work, _ float64) {
	w.Uses = kit.HBM
	if w.Test == "h2d" || w.Test == "d2h" {
		w.Uses = kit.PCIe | kit.HostMemory
	}
}
