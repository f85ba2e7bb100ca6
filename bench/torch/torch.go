// Package torch starts the Python of native/workloads and reads its lines, for the benchmarks that run in PyTorch.
package torch

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/native"
)

const (
	// ImageName is the image of all the workloads.
	ImageName = "pytorch"
	// Program is what they call in it.
	Program = "python3"
	// StartSeconds is about what it takes to load PyTorch and open a device.
	StartSeconds = 12
)

// Image is the catalogue's entry.
func Image() *bench.Image {
	const source = "Docker Hub's digest of the tag, as many public Dockerfiles pin it"
	const repository = "docker.io/pytorch/pytorch:2.11.0-"
	return &bench.Image{
		Name: ImageName, Purpose: "PyTorch, for the model workloads", Programs: []string{Program},
		Published: []bench.Published{{
			Image: repository + "cuda13.0-cudnn9-runtime", Driver: "580", Source: source,
			Digest: "sha256:bfbb4a2b4fdba0fefdb428ea737e626d61bb3daf74a16e1ff935bdb03aa7c3f0",
		}, {
			Image: repository + "cuda12.8-cudnn9-runtime", Driver: "525", Source: source,
			Digest: "sha256:eee11b3b3872a8c838e35ef48f08b2d5def2080902c7f666831310ca1a0ef2be",
		}},
	}
}

// On holds the parameters that say where a workload runs. Embed it with `yaml:",inline"`.
type On struct {
	// Device is PyTorch's name for a kind of device.
	Device string `yaml:"device"`
	// Ranks is the number of processes on a node, with device cpu. Zero means one.
	Ranks int `yaml:"ranks,omitempty"`
}

// OnGPUs is the default.
func OnGPUs() On { return On{Device: cuda} }

// OnCPU reports whether the workload runs a tiny shape, whose speed says nothing of the hardware.
func (o *On) OnCPU() bool { return o.Device == cpu }

// CheckDevice validates the parameters.
func (o *On) CheckDevice() error {
	var names []string
	for _, b := range backends() {
		names = append(names, b.name)
	}
	if err := bench.OneOf("device", &o.Device, names...); err != nil {
		return err
	}
	if o.Ranks != 0 && !o.OnCPU() {
		return bench.Invalid("ranks", "each accelerator has one rank: leave it out, or give device: cpu")
	}
	return bench.InRange("ranks", cmp.Or(o.Ranks, 1), 1, maxCPURanks)
}

// Needs implements bench.Benchmark.
func (o *On) Needs() bench.Needs {
	if o.OnNPU() {
		return bench.Needs{Image: ImageName, Programs: []string{Program, "bash"}}
	}
	return bench.Needs{Image: ImageName, Programs: []string{Program}}
}

// DevicesIn lists those that it would use on a host.
func (o *On) DevicesIn(host *record.Fingerprint) []Device { return backendOf(o.Device).find(o, host) }

// Together gives one process, with a rank on each device of the host. Without a device it gives only problems.
func (o *On) Together(host *record.Fingerprint, seed uint64, command ...string) (record.Process, []bench.Problem) {
	b := backendOf(o.Device)
	devices := o.DevicesIn(host)
	if len(devices) == 0 {
		return record.Process{}, b.none.Problems
	}
	return b.process("ranks", devices, seed, command), nil
}

// Each gives every accelerator a process of its own on its NUMA node, so that one that breaks stops no other.
func (o *On) Each(host *record.Fingerprint, seed uint64, command ...string) ([]record.Process, []bench.Problem) {
	whole, problems := o.Together(host, seed, command...)
	if problems != nil {
		return nil, problems
	} else if o.OnCPU() {
		return []record.Process{whole}, nil
	}
	var processes []record.Process
	b := backendOf(o.Device)
	for _, d := range o.DevicesIn(host) {
		name := b.label + "-" + strings.NewReplacer(":", "-", ".", "-").Replace(d.Labels[b.label])
		process := b.process(name, []Device{d}, seed, command)
		process.NUMA, process.Labels = d.numa, d.Labels
		processes = append(processes, process)
	}
	return processes, nil
}

func (b backend) process(name string, devices []Device, seed uint64, command []string) record.Process {
	process := record.Process{
		Name: name, Image: ImageName, Python: native.WorkloadsDigest(), SharedMemory: true,
		Command: slices.Concat([]string{Program, "-m", "workloads"}, command,
			[]string{"--seed", strconv.FormatUint(seed, 10), "--device", b.name}),
	}
	b.ask(&process, devices)
	return process
}
