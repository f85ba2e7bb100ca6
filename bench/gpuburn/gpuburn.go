// Package gpuburn plans and reads gpu-burn, which loads every GPU with matrix
// products and compares their results.
package gpuburn

import (
	"cmp"
	"regexp"
	"strconv"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Definition describes the benchmark.
func Definition() bench.Definition {
	return bench.Definition{
		Name:    "gpu-burn",
		Summary: "All GPUs under full load at once, with their results compared",
		New: func() bench.Benchmark {
			return &Params{Duration: manifests.Duration(time.Minute), Type: "fp32", TensorCores: true, MemoryPercent: usualPercent}
		},
	}
}

// usualPercent is the share of memory that gpu_burn takes unasked.
const usualPercent = 90

// Params are the benchmark's parameters.
type Params struct {
	Duration      manifests.Duration `yaml:"duration"`
	Type          string             `yaml:"type"`
	TensorCores   bool               `yaml:"tensor_cores"`
	MemoryPercent int                `yaml:"memory_percent"`
	// Compare is the path of the comparison kernel in the image.
	Compare string `yaml:"compare,omitempty"`
}

var (
	kernelPath = regexp.MustCompile(`^/[A-Za-z0-9_./-]{0,200}\.(ptx|fatbin|cubin)$`)
	// gpu_burn finds these options anywhere in any argument.
	hiddenOption = regexp.MustCompile(`-(h|l|d|tc)`)
)

// Check implements bench.Benchmark.
func (p *Params) Check() error {
	if p.Compare != "" && !kernelPath.MatchString(p.Compare) {
		return bench.Invalid("compare", "%q is not the plain, absolute path of a kernel: write it like /app/compare.ptx", text.Clip(p.Compare, 200))
	}
	if option := hiddenOption.FindString(p.Compare); option != "" {
		return bench.Invalid("compare", "gpu_burn would take the %s in this path for an option: move the file", option)
	}
	if time.Duration(p.Duration)%time.Second != 0 {
		return bench.Invalid("duration", "gpu_burn counts whole seconds, which %s is not", p.Duration)
	}
	return cmp.Or(
		bench.InRange("duration", p.Duration, manifests.Duration(10*time.Second), manifests.Duration(72*time.Hour)),
		bench.OneOf("type", &p.Type, "fp32", "fp64"), bench.InRange("memory_percent", p.MemoryPercent, 5, 95),
	)
}

func perGPU(name, unit string) bench.Metric {
	return bench.Metric{Name: name, Unit: unit, Labels: []string{bench.LabelGPU}}
}

func rate() bench.Metric        { return perGPU("rate", manifests.TFLOPS) }
func products() bench.Metric    { return perGPU("products", "") }
func temperature() bench.Metric { return perGPU("temperature", "°C") }

// Metrics implements bench.Benchmark.
func (p *Params) Metrics() []bench.Metric { return []bench.Metric{rate(), products(), temperature()} }

func (p *Params) seconds() string { return strconv.Itoa(int(p.Duration.Seconds())) }

// Needs implements bench.Benchmark.
func (p *Params) Needs() bench.Needs {
	return bench.Needs{Image: "gpu-burn", Programs: []string{"gpu_burn"}}
}

// Plan implements bench.Benchmark.
func (p *Params) Plan(host *record.Fingerprint, _ uint64) bench.Plan {
	if len(host.GPUs) == 0 {
		return bench.NoGPU()
	}
	// An older gpu_burn takes an option that it does not know for the time, so none is passed without need.
	command := []string{"gpu_burn"}
	if p.Type == "fp64" {
		command = append(command, "-d")
	}
	if p.TensorCores {
		command = append(command, "-tc")
	}
	if p.MemoryPercent != usualPercent {
		command = append(command, "-m", strconv.Itoa(p.MemoryPercent)+"%")
	}
	if p.Compare != "" {
		command = append(command, "-c", p.Compare)
	}
	// It waits this long for its workers to stop.
	const stopSeconds = 30
	return bench.Plan{Steps: []record.Step{{
		Title:           "gpu-burn on " + text.Count(len(host.GPUs), "GPU"),
		ExpectSeconds:   p.Duration.Seconds() + stopSeconds,
		DeadlineSeconds: p.Duration.Seconds() + stopSeconds + 300,
		Processes: []record.Process{{
			Name: "gpu-burn", Image: "gpu-burn", Command: append(command, p.seconds()),
			Devices: record.Devices{GPUs: bench.GPUs(host.GPUs...)},
		}},
	}}}
}
