package linpack

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// maxResidual is the bound that a scaled residual must stay under.
const maxResidual = 16

// line holds the fields of the "device" and "result" events.
type line struct {
	UUID       string `json:"uuid"`
	CUDADriver string `json:"cuda_driver"`

	Solver  string  `json:"solver"`
	N       int     `json:"n"`
	Block   int     `json:"block"`
	Seconds float64 `json:"seconds"`
	// Residual is raw, since null is a wrong result and absence is not.
	Residual json.RawMessage `json:"residual"`
	Singular *int            `json:"singular"`
}

// Read implements bench.Benchmark.
func (p *Params) Read(step record.Step, outputs []bench.Output) bench.Reading {
	return bench.ReadEach(step, outputs, readGPU)
}

func readGPU(process record.Process, output bench.Output) bench.Reading {
	var r bench.Reading
	var uuid string
	results := 0
	bench.ReadEvents(&r, output.Stdout, func(event string, l line) {
		switch event {
		case "device":
			uuid = l.UUID
			r.Fact("cuda_driver", l.CUDADriver)
		case "result":
			results++
			readResult(&r, l, process.Command[slices.Index(process.Command, "--n")+1])
		}
	})
	bench.LocateWrongSM(&r, output.Stdout)
	switch asked := process.Devices.GPUs; {
	case results == 0:
		r.Add(record.Incomplete, nil, "there is no result")
	case results > 1:
		r.Measurements = nil
		r.Add(record.Incomplete, nil, "there are %d results, where one was asked for", results)
	case len(asked) != 1 || asked[0].UUID != uuid:
		r.Measurements = nil
		r.Add(record.Incomplete, nil, "the program ran on GPU %q, which is not the one that it was given", uuid)
	}
	return r
}

// readResult works the rate out from N and the time, and only for a solution that was right.
func readResult(r *bench.Reading, l line, n string) {
	scaled, unreadable := strconv.ParseFloat(string(l.Residual), 64)
	switch {
	case l.Singular != nil && *l.Singular != 0:
		r.AddWrong(nil, "wrong arithmetic: the solve met a zero pivot in column %d of a random matrix", *l.Singular)
	case string(l.Residual) == "null":
		r.AddWrong(nil, "wrong arithmetic: the residual is not a finite number")
	case scaled < 0 || scaled >= maxResidual:
		r.AddWrong(nil, "wrong arithmetic: the scaled residual is %g, where a right solution has 0 to under %d",
			scaled, maxResidual)
	case unreadable != nil || l.Singular == nil:
		r.Add(record.Incomplete, nil, "the solution was not checked")
	case scaled == 0:
		// Rounding always leaves a residual, so a residual of zero means that the check did not run.
		r.Add(record.Incomplete, nil, "the residual is exactly zero, so the solution was not checked")
	case strconv.Itoa(l.N) != n:
		r.Add(record.Incomplete, nil, "it solved N = %d, not the %s that was asked for", l.N, n)
	case l.Seconds <= 0:
		r.Add(record.Incomplete, nil, "the solve was not timed")
	default:
		r.Fact("n", n)
		r.Fact("solver", l.Solver)
		r.Fact("block", strconv.Itoa(l.Block))
		r.Measure(rate(), bench.SolveOperations(l.N)/l.Seconds/1e12, nil)
		r.Measure(residual(), scaled, nil)
	}
}

// Derive implements bench.Deriver. It gives each rate as a share of the GPU's rated FP64.
func (p *Params) Derive(_ record.Step, setting bench.Setting, r *bench.Reading) {
	for _, m := range slices.Clone(r.Measurements) {
		if m.Metric != rate().Name {
			continue
		}
		if theoretical, known := setting.Hardware.GPUAt(setting.Host,
			m.Labels[bench.LabelGPU]).Theoretical("fp64"); known {
			r.Measure(share(), m.Value/theoretical*100, m.Labels)
		} else {
			r.NoReference(setting.Host, m.Labels)
		}
	}
}
