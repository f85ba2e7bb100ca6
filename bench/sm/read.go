package sm

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Read implements bench.Benchmark.
func (p *Params) Read(step record.Step, outputs []bench.Output) bench.Reading {
	return bench.ReadEach(step, outputs, p.readGPU)
}

// readGPU gives a figure only if every unit of every SM was compared, and all agreed.
func (p *Params) readGPU(process record.Process, output bench.Output) bench.Reading {
	var r bench.Reading
	c := bench.ReadSMs(&r, output.Stdout)
	gap, reached := c.Gap()
	switch asked := process.Devices.GPUs; {
	case c.Blame(&r):
	case c.SMs == 0:
		r.Add(record.Incomplete, nil, "there is no result")
	case len(asked) != 1 || asked[0].UUID != c.UUID:
		r.Add(record.Incomplete, nil, "the program ran on GPU %q, which is not the one that it was given", c.UUID)
	case gap != nil:
		r.Add(record.Incomplete, nil, "the test of %s reached %d of its %d SMs", gap, reached, c.SMs)
	case c.Seconds < p.Duration.Seconds():
		r.Add(record.Incomplete, nil, "it ran for %g s, short of the %g s that were asked for",
			c.Seconds, p.Duration.Seconds())
	case r.Status() == record.Pass:
		r.Fact("cuda_driver", c.CUDADriver)
		r.Measure(compared(), float64(c.SMs), nil)
	}
	return r
}

// Derive implements bench.Deriver. CUDA counts only the SMs that a process may use, so its count is no proof by itself.
func (*Params) Derive(_ record.Step, setting bench.Setting, r *bench.Reading) {
	const fix = "Give the run the whole GPU, without MIG, MPS or a vGPU."
	r.Measurements = slices.DeleteFunc(r.Measurements, func(m record.Measurement) bool {
		address := m.Labels[bench.LabelGPU]
		switch gpu, row := setting.Host.GPU(address), setting.Hardware.GPUAt(setting.Host, address); {
		case row != nil && row.SMs != nil && int(m.Value) < *row.SMs:
			r.AddFix(record.Incomplete, m.Labels, fix, "only %d SMs were compared, and the %s has %d",
				int(m.Value), row.Model, *row.SMs)
		case gpu != nil && gpu.MIG != nil && *gpu.MIG:
			r.AddFix(record.Incomplete, m.Labels, fix, "only the %d SMs of one MIG instance were compared", int(m.Value))
		default:
			return false
		}
		return true
	})
}
