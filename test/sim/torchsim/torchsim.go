// Package torchsim is what the simulated workloads share. The appliance never links it.
package torchsim

import (
	"encoding/json"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/torch"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
)

// Is recognises one of the workloads.
func Is(workload string) func([]string) bool {
	return func(command []string) bool {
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

	id     string
	number int
	out    *strings.Builder
}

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
