// Package torchsim is what the simulated workloads share. The appliance never links it.
package torchsim

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/torch"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
)

// Is recognises one of the workloads.
func Is(workload string) func([]string) bool {
	return func(command []string) bool {
		command = command[max(slices.Index(command, torch.Program), 0):]
		return len(command) > 3 && command[0] == torch.Program && command[2] == "workloads" && command[3] == workload
	}
}

// Fields are those of one line.
type Fields map[string]any

// Rank is one device of a simulated process.
type Rank struct {
	// GPUs has its one GPU, or none on the CPU.
	GPUs  []record.GPURef
	Model kit.Model

	npus   []int
	id     string
	number int
	out    *strings.Builder
}

// Work is a piece of its work, on its GPU or NPU.
func (r Rank) Work(j kit.Job, test string, uses kit.Resource) kit.Work {
	if r.npus != nil {
		return j.NPUWork(test, uses, r.npus...)
	}
	return j.Work(test, uses, r.GPUs...)
}

// Device tells it from the other ranks of its node.
func (r Rank) Device() string { return r.id }

// Print adds a line.
func (r Rank) Print(event string, fields Fields) {
	fields["event"], fields["rank"], fields["uuid"] = event, r.number, r.id
	line, _ := json.Marshal(fields)
	r.out.Write(append(line, '\n'))
}

// Run prints each rank's device, has body print the rest, and ends the output.
// body gives the seconds that it took, and whether all results were right.
func Run(j kit.Job, body func(ranks []Rank) (seconds float64, right bool)) kit.Output {
	var out strings.Builder
	var ranks []Rank
	devices := torch.DevicesOf(j.Process)
	for i, d := range devices {
		r := Rank{Model: kit.H100(), id: d.ID, number: int(j.Number("--node-rank"))*len(devices) + i, out: &out}
		fields := Fields{"name": "cpu", "torch": "2.11.0+cu130"}
		if gpu := j.Host.GPU(d.Labels[bench.LabelGPU]); gpu != nil {
			r.GPUs, r.Model = bench.GPUs(*gpu), kit.ModelNamed(gpu.Name)
			fields["name"], fields["sms"], fields["memory_bytes"] = gpu.Name, r.Model.SMs, r.Model.MiB<<20
			fields["cuda_runtime"], fields["cudnn"] = "13.0", "91900"
		}
		if npu := bench.NPUOf(j.Host, d.Labels[bench.LabelNPU]); npu != nil {
			// Plain PyTorch is taken to reach 60% of what the cube cores can do.
			bf16 := 0.6 * float64(*npu.Cores**npu.MaxClockMHz) * 8192 / 1e6
			r.npus, r.Model = []int{npu.ID}, kit.Model{Name: npu.Name, TFLOPS: map[string]float64{"bf16": bf16}, Triad: 800, AllGather: 140}
			fields["name"], fields["torch"], fields["torch_npu"] = "Ascend"+npu.Name, "2.9.0+cpu", "2.9.0"
		}
		r.Print("device", fields)
		ranks = append(ranks, r)
	}
	seconds, right := body(ranks)
	output := kit.Output{Stdout: out.String() + `{"event":"end"}` + "\n", Seconds: seconds + 5}
	if !right {
		output.Code = 1
	}
	return output
}
