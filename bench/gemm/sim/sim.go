// Package sim simulates native/gemm for tests. The appliance never links it.
package sim

import (
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/sim/cuda"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
)

// Programs lists what it simulates.
func Programs() []kit.Program {
	return []kit.Program{{
		Is: kit.Named("gemm"), Load: kit.ComputeLoad(), Print: cuda.Printer(Print, cuda.Compute), Clocks: printedClocks,
	}}
}

// Print gives what native/gemm prints.
func Print(process record.Process, faults cuda.Faults) cuda.Printed {
	defaults := map[string]string{
		"--types": "fp16,bf16", "--m": "", "--n": "", "--k": "", "--transposes": "tn", "--accumulators": "fp32",
		"--warmup": "2", "--seconds": "3", "--fix": "",
	}
	return cuda.SimulateProducts(process, faults, defaults, func(p *cuda.Run) error {
		names := p.List("--types")
		if slices.Equal(names, []string{"all"}) {
			names = nil
			for _, t := range cuda.NumberTypes() {
				names = append(names, t.Name)
			}
		}
		for _, name := range names {
			t, err := p.FindType(name)
			if err != nil {
				return err
			}
			if t.Sustained == 0 {
				p.Print("unsupported", cuda.Fields{"type": name})
				continue
			}
			sweep(p, t)
		}
		p.LocateFault()
		if slices.Contains(names, "int8") {
			sum := fnv.New64a()
			fmt.Fprint(sum, p.Flags["--seed"], p.Wrong("int8"))
			p.Print("digest", cuda.Shape{M: 4096, N: 4096, K: 1024}.Fields(), cuda.Fields{
				"type": "int8", "digest": fmt.Sprintf("%016x", sum.Sum64()),
			})
		}
		return nil
	})
}

// shapesOf gives those that the flags ask of a type, and the algorithm.
func shapesOf(p *cuda.Run, name string) (shapes []cuda.Shape, configuration string) {
	for _, fix := range p.List("--fix") {
		var s cuda.Shape
		if _, err := fmt.Sscanf(fix, name+"=%dx%dx%d/%s", &s.M, &s.N, &s.K, &configuration); err == nil {
			return []cuda.Shape{s}, configuration
		}
	}
	for _, m := range p.List("--m") {
		for _, n := range p.List("--n") {
			for _, k := range p.List("--k") {
				shapes = append(shapes, cuda.Shape{
					M: int(cuda.ParseNumber(m)), N: int(cuda.ParseNumber(n)), K: int(cuda.ParseNumber(k)),
				})
			}
		}
	}
	if shapes == nil {
		shapes = []cuda.Shape{cuda.TunedShape()}
	}
	return shapes, "66.24.35.1.0.0.0.0.3"
}

func sweep(p *cuda.Run, t cuda.NumberType) {
	accumulators := []string{t.Accumulator}
	if t.Name == "fp16" {
		accumulators = p.List("--accumulators")
	}
	shapes, configuration := shapesOf(p, t.Name)
	for _, s := range shapes {
		for _, transposes := range p.List("--transposes") {
			// Hopper multiplies 8-bit numbers in one layout only.
			if strings.HasSuffix(t.Name, "8") && transposes != "tn" {
				p.Print("unsupported", s.Fields(), cuda.Fields{"type": t.Name, "transposes": transposes})
				continue
			}
			for _, accumulator := range accumulators {
				product(p, t, s, cuda.Fields{
					"type": t.Name, "transposes": transposes,
					"accumulator": accumulator, "configuration": configuration,
				})
			}
		}
	}
}

func product(p *cuda.Run, t cuda.NumberType, s cuda.Shape, setup cuda.Fields) {
	least := p.Number("--seconds")
	p.Worked += p.Number("--warmup")
	samples := make([]float64, min(max(int(2*least), 1), 200))
	scale := 0.0
	for i := range samples {
		now := p.Scale(t.Name, float64(i)/float64(len(samples)))
		samples[i] = t.Sustained * now * (1 + 0.002*math.Sin(float64(i)))
		scale += now / float64(len(samples))
	}
	products, seconds := cuda.Repeat(s.TeraOperations(), t.Sustained*scale, least)
	wrong := p.Wrong(t.Name)
	p.Print("result", setup, s.Fields(), cuda.Timing(products, seconds, 0.05), cuda.Fields{
		"algorithm": 0, "products": products,
		"tflops": t.Sustained * scale, "clock_mhz": min(t.Clock*scale, p.Model.TopClock),
		"samples": samples, "checked": 2 * int64(s.M) * int64(s.N),
		"wrong": wrong, "worst_error_share": 0.4 + 900*float64(wrong),
	})
	if wrong == 0 {
		products, seconds = cuda.Repeat(s.TeraOperations(), t.Peak*scale, 0.01)
		p.Print("peak", setup, s.Fields(), cuda.Fields{
			"inputs": "zeros", "products": products, "seconds": seconds,
			"tflops": t.Peak * scale, "clock_mhz": min(t.PeakClock*scale, p.Model.TopClock),
		})
	}
}

// printedClocks gives the clock of each of gemm's products, which take about equal times.
func printedClocks(stdout string) (clocks []int) {
	for line := range strings.Lines(stdout) {
		if _, rest, found := strings.Cut(line, `"clock_mhz":`); found && strings.HasPrefix(line, `{"event":"result"`) {
			mhz, _ := strconv.Atoi(rest[:max(strings.IndexAny(rest, ".,"), 0)])
			clocks = append(clocks, mhz/15*15)
		}
	}
	return clocks
}
