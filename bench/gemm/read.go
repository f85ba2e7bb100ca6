package gemm

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// line holds the fields of the "device" and "result" events.
type line struct {
	UUID       string `json:"uuid"`
	CUDADriver string `json:"cuda_driver"`
	CuBLASLt   string `json:"cublaslt"`

	Type     string  `json:"type"`
	M        int     `json:"m"`
	N        int     `json:"n"`
	K        int     `json:"k"`
	Products int64   `json:"products"`
	Seconds  float64 `json:"seconds"`
	Checked  int64   `json:"checked"`
	Wrong    *int64  `json:"wrong"`
}

// Read implements bench.Benchmark.
func (p *Params) Read(step record.Step, outputs []bench.Output) bench.Reading {
	return bench.ReadEach(step, outputs, p.readGPU)
}

func (p *Params) readGPU(process record.Process, output bench.Output) bench.Reading {
	var r bench.Reading
	var uuid string
	var seen []string
	bench.ReadEvents(&r, output.Stdout, func(event string, l line) {
		switch event {
		case "device":
			uuid = l.UUID
			r.Fact("cuda_driver", l.CUDADriver)
			r.Fact("cublaslt", l.CuBLASLt)
		case "result":
			if !slices.Contains(p.Types, l.Type) || slices.Contains(seen, l.Type) {
				r.Add(record.Incomplete, nil, "the output has a result for %q that was not asked for", l.Type)
				return
			}
			seen = append(seen, l.Type)
			p.readResult(&r, l)
		case "unsupported":
			seen = append(seen, l.Type)
			r.Add(record.Incomplete, record.Labels{"type": l.Type}, "this GPU has no %s matrix product: take it out of the suite's types", l.Type)
		}
	})
	asked := process.Devices.GPUs
	if len(seen) > 0 && (len(asked) != 1 || asked[0].UUID != uuid) {
		r.Measurements = nil
		r.Add(record.Incomplete, nil, "the program ran on GPU %q, which is not the one that it was given", uuid)
	}
	for _, name := range p.Types {
		if !slices.Contains(seen, name) {
			r.Add(record.Incomplete, record.Labels{"type": name}, "there is no result")
		}
	}
	return r
}

// readResult works the rate out from the work and the time, and only for a product that was right.
func (p *Params) readResult(r *bench.Reading, l line) {
	labels := record.Labels{"type": l.Type}
	switch {
	case l.Wrong != nil && *l.Wrong != 0:
		r.Add(record.Fail, labels, "wrong arithmetic: %d of %d checked elements differ from the reference", *l.Wrong, l.Checked)
	case l.M != p.M || l.N != p.N || l.K != p.K:
		r.Add(record.Incomplete, labels, "it ran %d×%d×%d, not the %d×%d×%d that was asked for", l.M, l.N, l.K, p.M, p.N, p.K)
	case l.Wrong == nil || l.Checked < int64(p.M)*int64(p.N):
		r.Add(record.Incomplete, labels, "the product was not checked in full")
	case l.Products < 1 || l.Seconds < p.Duration.Seconds():
		r.Add(record.Incomplete, labels, "it ran %d products in %g s, short of the %s that was asked for", l.Products, l.Seconds, p.Duration)
	default:
		operations := 2 * float64(l.M) * float64(l.N) * float64(l.K) * float64(l.Products)
		r.Measure(sustained(), operations/l.Seconds/1e12, labels)
	}
}
