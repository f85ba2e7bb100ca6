package sim

import (
	"cmp"
	"math"
	"strconv"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
)

func idle() kit.Load { return kit.Load{Watts: 118, Celsius: 34, Clock: 1980} }

// lightLoad is that of copies and collectives.
func lightLoad() kit.Load { return kit.Load{Watts: 230, Celsius: 41, Clock: 1980, Busy: 100} }

// telemetry samples every GPU, as a run does, and keeps a long step's samples as buckets.
func (r *run) telemetry(program kit.Program, jobs []kit.Job, outputs []Output, length float64) []byte {
	var out []byte
	write := func(row []string) {
		for _, cell := range row {
			out = append(append(out, cell...), ',')
		}
		out[len(out)-1] = '\n'
	}
	step := jobs[0].Step
	long := step.ExpectSeconds > 900
	gatherer := record.Gatherer{Emit: func(b record.Bucket) { write(b.Row()) }}
	if long {
		write(record.BucketHeader())
	} else {
		write(record.SampleHeader())
	}
	loaded, until := cmp.Or(program.Load, lightLoad()), map[string]float64{}
	clocks := map[string][]int{}
	for i, j := range jobs {
		for _, id := range j.Process.Devices.NPUs {
			until[record.NPU{ID: id}.SensorKey()] = outputs[i].Seconds + containerSeconds/2
		}
		for _, gpu := range j.Process.Devices.GPUs {
			until[gpu.UUID] = outputs[i].Seconds + containerSeconds/2
			if program.Clocks != nil {
				clocks[gpu.UUID] = program.Clocks(outputs[i].Stdout)
			}
		}
	}
	keep := func(sample record.Sample) {
		if long {
			gatherer.Add(sample.Bucket())
		} else {
			write(sample.Row())
		}
	}
	heat := make([]float64, len(r.host.GPUs))
	for seconds := 0.001 + 0.1*r.random.Float64(); seconds < length; seconds += r.sample {
		for i := range r.host.GPUs {
			gpu, now := &r.host.GPUs[i], idle()
			if seconds > containerSeconds && seconds < until[gpu.UUID] {
				now = loaded
				if own := clocks[gpu.UUID]; len(own) > 0 {
					now.Clock = own[int(seconds/until[gpu.UUID]*float64(len(own)))]
				}
			}
			if gpu.MaxSMClockMHz != nil {
				now.Clock = min(now.Clock, *gpu.MaxSMClockMHz)
			}
			// Those at the back of the chassis get the warmed air of those in front.
			heat[i] += (now.Celsius - idle().Celsius - heat[i]) * min(r.sample/10, 1)
			celsius := int(idle().Celsius+heat[i]+r.random.Float64()) + i%4
			watts := now.Watts * (0.99 + 0.02*r.random.Float64())
			if gpu.PowerLimitWatts != nil {
				watts = min(watts, *gpu.PowerLimitWatts)
			}
			sample := record.Sample{
				Seconds: seconds, GPU: gpu.UUID, PowerWatts: new(math.Round(watts*1000) / 1000),
				TemperatureC: &celsius, MemoryTempC: new(celsius + 6),
				SMClockMHz:     new(now.Clock - 15*r.random.IntN(3)*min(int(now.Throttle), 1)),
				MemoryClockMHz: gpu.MaxMemoryClockMHz,
				UtilisationPct: new(now.Busy), Throttle: new(now.Throttle),
				PCIeGeneration: gpu.PCI.Link.Generation, PCIeWidth: gpu.PCI.Link.Width,
			}
			if r.Sensors != nil {
				r.Sensors(step, gpu.PCI.Address, &sample)
			}
			r.driver.take(i, sample)
			keep(sample)
		}
		for _, npu := range r.host.NPUs {
			busy := seconds > containerSeconds && seconds < until[npu.SensorKey()]
			keep(r.npuSample(step, npu, seconds, busy))
		}
	}
	gatherer.Flush()
	return out
}

// npuSample is what npu-smi tells of an NPU, which is less than NVML tells of a GPU.
func (f Fault) npuSample(step record.Step, npu record.NPU, seconds float64, busy bool) record.Sample {
	sample := record.Sample{
		Seconds: seconds, GPU: npu.SensorKey(), PowerWatts: new(93.4), TemperatureC: new(38 + npu.ID%4),
		SMClockMHz: new(800), UtilisationPct: new(0),
	}
	if busy {
		sample.PowerWatts, sample.TemperatureC = new(310.0+float64(npu.ID)), new(62+npu.ID%4)
		sample.SMClockMHz, sample.UtilisationPct = npu.MaxClockMHz, new(100)
	}
	if f.Sensors != nil {
		f.Sensors(step, strconv.Itoa(npu.ID), &sample)
	}
	return sample
}
