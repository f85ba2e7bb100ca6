package torch

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

const (
	npu = "npu"

	fixNPUImage = "Supply a pytorch image that has CANN, PyTorch 2.9 or later and its torch_npu: " +
		"see docs/reference/benchmarks/torch-npu.md."
)

// OnNPU reports whether the workload runs on Ascend NPUs, through torch_npu.
func (o *On) OnNPU() bool { return o.Device == npu }

func onNPUs() backend {
	device := func(id int) Device {
		number := strconv.Itoa(id)
		return Device{ID: "npu-" + number, Labels: record.Labels{bench.LabelNPU: number}}
	}
	return backend{
		name: npu, label: bench.LabelNPU, none: bench.NoNPU(),
		find: func(_ *On, host *record.Fingerprint) (devices []Device) {
			// CANN numbers them in this order.
			for _, id := range slices.Sorted(slices.Values(bench.NPUs(host))) {
				d := device(id)
				d.numa = host.NPU(id).PCI.NUMA
				devices = append(devices, d)
			}
			return devices
		},
		ask: func(process *record.Process, devices []Device) {
			var ids []string
			for _, d := range devices {
				id, _ := strconv.Atoi(d.Labels[bench.LabelNPU])
				ids, process.Devices.NPUs = append(ids, strconv.Itoa(id)), append(process.Devices.NPUs, id)
			}
			process.Command = bench.UnderCANN(append(process.Command, "--npus", strings.Join(ids, ","))...)
		},
		asked: func(process record.Process) (devices []Device) {
			for _, id := range process.Devices.NPUs {
				devices = append(devices, device(id))
			}
			return devices
		},
	}
}

// onHost is torch_npu's warning for an operator that it lacks, from VariableFallbackKernel.cpp.
var onHost = regexp.MustCompile(`The operator '([\w:.]{1,80})' is not currently supported on the NPU backend`)

// ReadFallback reports work that the CPU did in an NPU's place. It drops the step's figures, which are then not the NPU's.
func ReadFallback(r *bench.Reading, outputs []bench.Output) {
	for _, output := range outputs {
		if found := onHost.FindStringSubmatch(output.Stderr); found != nil {
			r.Measurements = nil
			r.AddFix(record.Incomplete, nil, fixNPUImage, "this torch_npu lacks the operator %s", found[1])
			return
		}
	}
}

// HoldToPeers takes the reading of one piece of work, and the like devices that finished it. This work has never been
// tried on an NPU, so a wrong result fails one only if most of them, and at least two, got it right. Otherwise it becomes
// INCOMPLETE. It reports whether the results can be trusted, which those of other devices always can.
func (o *On) HoldToPeers(r *bench.Reading, finished []record.Labels) bool {
	if !o.OnNPU() {
		return true
	}
	right := 0
	for _, device := range finished {
		names := func(p bench.Problem) bool {
			id := p.Labels[bench.LabelNPU]
			return id == "" && p.Code == record.ReasonWrongResult ||
				id == device[bench.LabelNPU] && p.Labels[bench.LabelNode] == device[bench.LabelNode]
		}
		if !slices.ContainsFunc(r.Problems, names) {
			right++
		}
	}
	if right >= 2 && 2*right > len(finished) {
		return true
	}
	before := len(r.Problems)
	r.Problems = slices.DeleteFunc(r.Problems, func(p bench.Problem) bool { return p.Code == record.ReasonWrongResult })
	if len(r.Problems) < before {
		r.AddFix(record.Incomplete, nil, "Run the same suite and image on a like server that is known to be good.",
			"only %d of %d like NPUs gave right results that repeat, which is too few to tell bad hardware from bad software",
			right, len(finished))
	}
	return false
}

// ExamineNPUs holds a metric in TFLOPS to the BF16 rate of the process's NPUs. One that names no NPU is of each.
func ExamineNPUs(a bench.Auditor, p bench.Ran, metric, what string) {
	for _, m := range a.Measured(metric) {
		for i, id := range p.Devices.NPUs {
			if named := m.Labels[bench.LabelNPU]; named == strconv.Itoa(id) || named == "" && i == 0 {
				UnderNPU(a, id, what, m.Value)
			}
		}
	}
}

// UnderNPU holds a rate in TFLOPS to an NPU's.
func UnderNPU(a bench.Auditor, id int, what string, tflops float64) {
	// The rows come from no datasheet, and a bin may be sold at a higher clock.
	const unconfirmed = 1.2
	part := a.Host().NPU(id)
	if part == nil {
		return
	}
	row := a.Table().NPU(*part)
	most, known := row.Theoretical("bf16")
	if !known {
		a.Unchecked("the hardware table has no row for %s (%s:%s), so its rates have no ceiling",
			part.Name, part.PCI.Vendor, part.PCI.Device)
		return
	}
	a.Under("NPU "+strconv.Itoa(id), what, tflops, bench.Ceiling{Value: most * unconfirmed, Unit: "TFLOPS", Of: "the " + row.Model})
}
