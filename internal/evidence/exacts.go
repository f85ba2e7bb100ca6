package evidence

import (
	"cmp"
	"fmt"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Exact is a device's digest, with what it depends on.
type Exact struct {
	bench.Exact
	record.Origin
	// Like is equal for the digests that must be: it holds the work, the model, the driver and the image.
	Like string
	// InImage is false for a plain process, whose libraries are known only by what it said of them.
	InImage bool
}

// Exacts lists the digests that like devices must share, from the last attempt at each of the graded steps.
func (e *Node) Exacts(graded []record.StepResult) (exacts []Exact) {
	facts := map[string]map[string]string{}
	for _, result := range graded {
		facts[result.ID] = result.Facts
	}
	for _, step := range e.Plan.Steps {
		repeater, ok := e.Suite.Benchmark(step.Benchmark).(bench.Repeater)
		if !ok {
			continue
		}
		// Grading has reported an attempt that cannot be read.
		attempts, _ := e.Attempts(step.ID)
		if len(attempts) == 0 {
			continue
		}
		last := attempts[len(attempts)-1]
		host, image := e.ranOn(last, step.Processes[0].Image)
		python := ""
		for _, process := range last.Step.Processes {
			python = process.Python
		}
		for _, exact := range repeater.Exacts(step, facts[step.ID]) {
			model := host.CPU.Model
			if gpu := host.GPU(exact.Labels[bench.LabelGPU]); gpu != nil {
				model = fmt.Sprint(gpu.Name, gpu.PCI.Device, bench.Shared(gpu), host.NVIDIA.Version)
			} else if npu := bench.NPUOf(host, exact.Labels[bench.LabelNPU]); npu != nil {
				model = fmt.Sprintln(npu.Name, npu.PCI.Device, npu.Firmware, host.Ascend.Version)
			}
			exacts = append(exacts, Exact{
				Exact: exact, Origin: record.Origin{Benchmark: step.Benchmark, Step: step.ID, Attempt: last.Number},
				Like: fmt.Sprintln(exact.Work, python, model, cmp.Or(image, exact.Software)), InImage: image != "",
			})
		}
	}
	return exacts
}

// ranOn gives the fingerprint that opened an attempt's session, and the digest of an image in it, or "".
func (e *Node) ranOn(attempt record.Attempt, name string) (host *record.Fingerprint, image string) {
	host = e.Hosts[0]
	if attempt.Session < 1 || attempt.Session > len(e.Run.Sessions) {
		return host, ""
	}
	session := e.Run.Sessions[attempt.Session-1]
	if session.Before >= 1 && session.Before <= len(e.Hosts) {
		host = e.Hosts[session.Before-1]
	}
	for _, one := range session.Images {
		if one.Name == name {
			image = one.Digest
		}
	}
	return host, image
}
