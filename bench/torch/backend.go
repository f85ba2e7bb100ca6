package torch

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/binding"
)

const (
	cuda = "cuda"
	cpu  = "cpu"

	maxCPURanks = 64

	// LabelRank numbers the processes of a node from 0, with device cpu.
	LabelRank = "rank"
)

// Device is what one rank runs on.
type Device struct {
	// ID is the "uuid" of the rank's lines.
	ID string
	// Labels name it in measurements and findings.
	Labels record.Labels
	// Model is what its rank said of it. Only Read sets it.
	Model string
	numa  *int
}

// backend is one of PyTorch's kinds of device. It only asks for devices: their vendor, in internal/accel,
// passes them into the container.
type backend struct {
	name, label string
	// find lists a host's devices, and none is the plan if there is none.
	find func(*On, *record.Fingerprint) []Device
	none bench.Plan
	// ask adds devices to a process's command and request, and asked reads them back.
	ask   func(*record.Process, []Device)
	asked func(record.Process) []Device
}

func backends() []backend { return []backend{onGPUs(), onNPUs(), onCPU()} }

func backendOf(name string) backend {
	all := backends()
	return all[max(slices.IndexFunc(all, func(b backend) bool { return b.name == name }), 0)]
}

// DeviceLabels lists the labels that may name a rank's device.
func DeviceLabels() (labels []string) {
	for _, b := range backends() {
		labels = append(labels, b.label)
	}
	return labels
}

// DevicesOf lists the devices of a planned process, in the order of their ranks.
func DevicesOf(process record.Process) []Device {
	return backendOf(binding.Flag(process, "--device")).asked(process)
}

func onGPUs() backend {
	return backend{
		name: cuda, label: bench.LabelGPU, none: bench.NoGPU(),
		find: func(_ *On, host *record.Fingerprint) (devices []Device) {
			for _, gpu := range host.GPUs {
				devices = append(devices, Device{
					ID: gpu.UUID, Labels: record.Labels{bench.LabelGPU: gpu.PCI.Address}, numa: gpu.PCI.NUMA,
				})
			}
			return devices
		},
		ask: func(process *record.Process, devices []Device) {
			var uuids []string
			for _, d := range devices {
				uuids = append(uuids, d.ID)
				process.Devices.GPUs = append(process.Devices.GPUs,
					record.GPURef{UUID: d.ID, PCI: d.Labels[bench.LabelGPU]})
			}
			process.Command = append(process.Command, "--gpus", strings.Join(uuids, ","))
		},
		asked: func(process record.Process) (devices []Device) {
			for _, gpu := range process.Devices.GPUs {
				devices = append(devices, Device{ID: gpu.UUID, Labels: record.Labels{bench.LabelGPU: gpu.PCI}})
			}
			return devices
		},
	}
}

func onCPU() backend {
	ranks := func(n int) (devices []Device) {
		for i := range min(n, maxCPURanks) {
			number := strconv.Itoa(i)
			devices = append(devices, Device{ID: "cpu-" + number, Labels: record.Labels{LabelRank: number}})
		}
		return devices
	}
	return backend{
		name: cpu, label: LabelRank,
		find: func(o *On, _ *record.Fingerprint) []Device { return ranks(cmp.Or(o.Ranks, 1)) },
		ask: func(process *record.Process, devices []Device) {
			process.Command = append(process.Command, "--ranks", strconv.Itoa(len(devices)))
		},
		asked: func(process record.Process) []Device {
			n, _ := strconv.Atoi(binding.Flag(process, "--ranks"))
			return ranks(n)
		},
	}
}
