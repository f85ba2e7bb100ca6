// Package soak plans and reads native/soak: every GPU at its power limit for
// minutes or days, with every product compared on the device. It can load the CPUs and DRAM too.
package soak

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/binding"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Definition describes the benchmark.
func Definition() bench.Definition {
	return bench.Definition{
		Name:       "soak",
		Revision:   2,
		BoundSince: 2,
		Summary:    "All GPUs at their power limit for minutes or days, with every product checked",
		New: func() bench.Benchmark {
			return &Params{Duration: manifests.Duration(5 * time.Minute), Type: "fp16"}
		},
		Replayable: &bench.Replayable{Typed: []string{"duration", "host"}, Words: []string{"type"}},
		Headlines:  headlines(),
		Chinese:    chinese,
	}
}

// Params are the benchmark's parameters.
type Params struct {
	Duration manifests.Duration `yaml:"duration"`
	Type     string             `yaml:"type"`
	// Host loads the CPUs and DRAM at the same time, which is when a weak power supply fails.
	Host bool `yaml:"host,omitempty"`
}

// Check implements bench.Benchmark.
func (p *Params) Check() error {
	return cmp.Or(
		bench.InRange("duration", p.Duration, manifests.Duration(10*time.Second), manifests.Duration(30*24*time.Hour)),
		bench.OneOf("type", &p.Type, "fp64", "fp32", "tf32", "fp16", "bf16", "fp8", "int8"),
	)
}

// The metrics' names.
const (
	meanRate          = "rate"
	startRate         = "start_rate"
	endRate           = "end_rate"
	rateKept          = "rate_kept"
	temperature       = "max_temperature"
	memoryTemperature = "max_memory_temperature"
	power             = "power"
	powerShare        = "power_share"
	throttled         = "throttled"
	powerCapped       = "power_capped"
)

func (p *Params) metric(name string) bench.Metric {
	m := bench.Metric{Name: name, Labels: []string{bench.LabelGPU, bench.LabelPart}}
	switch name {
	case meanRate, endRate:
		m.Unit, m.Tolerance = bench.RateUnit(p.Type), bench.RateWithin(3, 7)
	case startRate:
		m.Unit, m.Tolerance = bench.RateUnit(p.Type), bench.RateWithin(5, 8)
	case rateKept:
		m.Unit, m.Tolerance = manifests.Percent, bench.RateWithin(5, 8)
	case temperature, memoryTemperature:
		m.Unit, m.Tolerance = "°C", bench.Advisory(bench.Lower, 0, 10)
	case power:
		m.Unit, m.Tolerance = "W", bench.Advisory(bench.Neither, 10, 0)
	case powerShare:
		m.Unit, m.Tolerance = manifests.Percent, bench.Advisory(bench.Neither, 10, 0)
	case throttled, powerCapped:
		m.Unit, m.Tolerance = manifests.Seconds, bench.Advisory(bench.Lower, 25, 10)
	}
	switch name {
	case meanRate, endRate:
		m.Floor, m.Rated = &bench.Floor{Since: 1, Of: p.floor}, record.BasisSameRun
	case startRate, rateKept:
		m.Informational = "a GPU that slows down shows in end_rate"
	default:
		m.Informational = "the health rules judge the sensors"
	}
	return m
}

func headlines() []bench.Headline {
	return []bench.Headline{
		{Metric: meanRate, Remarks: []bench.Remark{
			{Metric: startRate, Format: ", %s at the start"},
			{Metric: endRate, Format: ", %s at the end"},
			{Metric: rateKept, Format: ", %s%% kept", Decimals: 1},
		}},
		{Metric: power, Remarks: []bench.Remark{
			{Metric: powerShare, Format: ", %s%% of the limit"},
			{Metric: powerCapped, Format: ", capped for %s s"},
		}},
		{Metric: temperature, Remarks: []bench.Remark{{Metric: memoryTemperature, Format: ", memory %s °C"}}},
		{Metric: throttled},
	}
}

// Metrics implements bench.Benchmark.
func (p *Params) Metrics() []bench.Metric {
	var metrics []bench.Metric
	for _, name := range []string{meanRate, startRate, endRate, rateKept,
		temperature, memoryTemperature, power, powerShare, throttled, powerCapped} {
		metrics = append(metrics, p.metric(name))
	}
	return metrics
}

// Needs implements bench.Benchmark.
func (p *Params) Needs() bench.Needs { return bench.Needs{Image: "cuda", Programs: []string{"soak"}} }

// parts is the number of steps: a power cut loses one, so none is over an hour.
func (p *Params) parts() int { return int(math.Ceil(p.Duration.Seconds() / 3600)) }

// seconds is the length of each step.
func (p *Params) seconds() float64 { return math.Ceil(p.Duration.Seconds() / float64(p.parts())) }

// interval is the time between progress lines: enough of them to compare a step's ends, and few enough for days.
func (p *Params) interval() float64 { return min(max(math.Floor(p.seconds()/60), 1), 10) }

// Plan implements bench.Benchmark.
func (p *Params) Plan(host *record.Fingerprint, seed uint64) bench.Plan {
	if len(host.GPUs) == 0 {
		return bench.NoGPU()
	}
	steps := make([]record.Step, p.parts())
	var problems []bench.Problem
	for i := range steps {
		stepSeed := rand.NewPCG(seed, uint64(i)).Uint64()
		step := record.Step{
			Title:           "Soak " + p.Type,
			ExpectSeconds:   p.seconds() + 3,
			DeadlineSeconds: p.seconds() + 2*patience,
			Processes: bench.OnEachGPU(host, "cuda", func(gpu record.GPU) []string {
				return []string{
					"soak", "--gpu", gpu.UUID, "--type", p.Type,
					"--seconds", strconv.Itoa(int(p.seconds())), "--interval", strconv.Itoa(int(p.interval())),
					"--seed", strconv.FormatUint(stepSeed, 10),
				}
			}),
		}
		if p.Host {
			if shares := divide(host, i); shares == nil {
				problems = tooFewCPUs()
			} else {
				step.Title += ", CPUs and DRAM"
				step.Processes = append(step.Processes, p.hostLoads(shares, stepSeed)...)
				binding.Identify(host, step.Processes)
			}
		}
		if len(steps) > 1 {
			step.ID = fmt.Sprintf("%03d", i+1)
			step.Title += fmt.Sprintf(", part %d of %d", i+1, len(steps))
			for k, process := range step.Processes {
				step.Processes[k].Labels = process.Labels.With(record.Labels{bench.LabelPart: strconv.Itoa(i + 1)})
			}
		}
		steps[i] = step
	}
	return bench.Plan{Steps: steps, Problems: problems}
}
