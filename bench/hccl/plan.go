package hccl

import (
	"slices"
	"strconv"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Plan implements bench.Benchmark. Each collective is a step.
func (p *Params) Plan(host *record.Fingerprint, _ uint64) bench.Plan {
	switch len(host.NPUs) {
	case 0:
		return bench.NoNPU()
	case 1:
		return bench.Plan{Problems: []bench.Problem{{Status: record.Note, Message: "not applicable with one NPU"}}}
	}
	var plan bench.Plan
	for _, collective := range p.Collectives {
		process := p.process(host, collective)
		// MPI only starts the ranks.
		process.Name, process.Env["OMPI_MCA_btl"] = "mpirun", "self,vader"
		step := p.step(20, bench.UnderMPI(process, len(host.NPUs)))
		step.ID, step.Title = collective, "HCCL "+collective
		plan.Steps = append(plan.Steps, step)
	}
	return plan
}

// step allows so many seconds for the ranks to meet. The rate is a low guess, and the host checks every result.
func (p *Params) step(meeting float64, processes ...record.Process) record.Step {
	seconds := meeting + float64(2*int64(p.MaxSize)*int64(p.Iterations+warmup+40)/20e9)
	return record.Step{ExpectSeconds: seconds, DeadlineSeconds: 10*seconds + 300, Processes: processes}
}

// process has the command of one rank.
func (p *Params) process(host *record.Fingerprint, collective string) record.Process {
	return record.Process{
		Image: name, Devices: record.Devices{NPUs: bench.NPUs(host)},
		Labels: record.Labels{bench.LabelCollective: collective},
		Command: bench.UnderCANN(
			collective+suffix, "-p", strconv.Itoa(len(host.NPUs)), "-b", strconv.FormatInt(int64(p.MinSize), 10),
			// The tool rounds the two ends differently, so an end at the last size itself could cut that off.
			"-e", strconv.FormatInt(int64(p.MaxSize+p.MaxSize/2), 10), "-f", "2",
			// Its check of floating-point results lets a NaN pass. That of integers is exact.
			"-d", "int32", "-c", "1", "-w", strconv.Itoa(warmup), "-n", strconv.Itoa(p.Iterations),
		),
		// Huawei's manual advises this buffer, in MB, for tests of speed.
		Env: map[string]string{"HCCL_BUFFSIZE": "2048", "OMPI_MCA_pml": "ob1"},
	}
}

// CheckAcross implements bench.AcrossChecker.
func (p *Params) CheckAcross(manifests.Duration) error {
	return bench.OneAcross(p.Collectives, collectives())
}

// PlanGroup implements bench.Collective, with one rank on each NPU of each node. It runs the first collective.
func (p *Params) PlanGroup(nodes []bench.Node, _ manifests.Hardware, _ uint64) bench.Plan {
	if err := p.CheckAcross(0); err != nil {
		return bench.Cannot("", "%v", err)
	}
	shares, problems := bench.PlanShares(nodes, p.share)
	if shares == nil {
		return bench.Plan{Problems: problems}
	}
	// A rank takes the NPU of its own number modulo one count.
	if slices.ContainsFunc(shares, func(s bench.Share) bool { return s.Ranks != shares[0].Ranks }) {
		return bench.Cannot("Test the nodes of each kind as a cluster of their own.",
			"hccl_test needs the same number of NPUs in every node")
	}
	step := p.step(float64(40+len(nodes)/2), bench.AcrossNodes(nodes, shares)...)
	step.Title = "HCCL " + p.Collectives[0] + " on " + text.Count(len(nodes), "node")
	return bench.Plan{Steps: []record.Step{step}, Problems: problems}
}

func (p *Params) share(host *record.Fingerprint) (bench.Share, []bench.Problem) {
	if len(host.NPUs) == 0 {
		return bench.Share{}, bench.NoNPU().Problems
	}
	var problems []bench.Problem
	for _, npu := range host.NPUs {
		if npu.LinkUp != nil && !*npu.LinkUp {
			problems = append(problems, bench.Problem{
				Status: record.Incomplete, Labels: record.Labels{bench.LabelNPU: strconv.Itoa(npu.ID)},
				Message: "its port is down, and HCCL between nodes needs that of every NPU",
				Fix:     "Check its cable and its switch port.",
			})
		}
	}
	if problems != nil {
		return bench.Share{}, problems
	}
	process := p.process(host, p.Collectives[0])
	device, _ := host.Address()
	process.Env["OMPI_MCA_btl"], process.Env["HCCL_SOCKET_IFNAME"] = "self,vader,tcp", "="+device
	// HCCS between the nodes of an A3 pod would leave the ports untested.
	process.Env["HCCL_INTER_HCCS_DISABLE"], process.Env["HCCL_CONNECT_TIMEOUT"] = "TRUE", "600"
	return bench.Share{Ranks: len(host.NPUs), Process: process}, nil
}
