package sim

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/sim/bound"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
)

// containerSeconds is what the engine takes to start and remove a container.
const containerSeconds = 0.45

func (r *run) attempt(step record.Step, number int) {
	jobs := make([]kit.Job, len(step.Processes))
	programs := make([]kit.Program, len(step.Processes))
	for i, process := range step.Processes {
		jobs[i], programs[i] = r.job(step, process, number)
	}
	program := programs[0]
	var outputs []Output
	if program.PrintPair != nil {
		outputs = program.PrintPair(jobs[0], jobs[1])
	} else {
		for i, j := range jobs {
			outputs = append(outputs, programs[i].Print(j))
		}
	}

	dir := record.DirOf(step.ID, number)
	attempt := record.Attempt{Step: step, Number: number, Session: 1, Started: r.now, Retry: number > 1}
	length := 0.0
	for i, process := range step.Processes {
		out := &outputs[i]
		if r.Output != nil {
			r.Output(step, process, out)
		}
		if r.suite.Entry(step.Benchmark).Definition.BoundSince > 0 {
			out.Stdout = bound.Output(process, r.now.Add(kit.Span(containerSeconds)), out.Stdout)
		}
		if len(process.Devices.GPUs) > 0 {
			out.Stderr = record.ProofPrefix + " " + strings.Join(uuids(process), " ") + "\n" + out.Stderr
		}
		for name, stream := range map[string]string{dir.Stdout(process.Name): out.Stdout,
			dir.Stderr(process.Name): out.Stderr} {
			if stream != "" {
				r.members[name] = []byte(stream)
			}
		}
		start, seconds := 0.001*float64(i+1), out.Seconds+containerSeconds+0.05*r.random.Float64()
		attempt.Exits = append(attempt.Exits, record.Exit{
			Process: process.Name, Ending: record.Exited, Code: &out.Code,
			StartSeconds: milliseconds(start), Seconds: milliseconds(seconds), Access: access(r.host, process),
		})
		length = max(length, start+seconds+0.005)
	}
	attempt.Seconds = milliseconds(length)
	r.journal.add(&attempt, r.now.Sub(r.started).Seconds()-r.journal.busy)
	r.members.Put(r.t, dir.Record(), attempt)
	if slices.ContainsFunc(step.Processes, func(p record.Process) bool { return len(p.Devices.GPUs)+len(p.Devices.NPUs) > 0 }) {
		r.driver.begin(r.now.Sub(r.started).Seconds(), string(dir))
		r.members[dir.Telemetry()] = r.telemetry(program, jobs, outputs, length)
		r.driver.end(length, string(dir))
	}
	r.now = r.now.Add(kit.Span(length + 0.05))
}

// job finds the simulated program that a process runs.
func (r *run) job(step record.Step, process record.Process, attempt int) (kit.Job, kit.Program) {
	j := kit.Job{
		Host: r.host, Step: step, Process: process, Command: process.Command, Attempt: attempt,
		Now: r.now, Random: r.random, Noise: r.noise, Scale: r.Scale, IsWrong: r.Wrong, Carried: r.carried,
	}
	switch j.Command[0] {
	case "mpirun":
		j.Command = j.Command[slices.Index(j.Command, "-np")+2:]
	case bench.Launcher:
		j.Command = j.Command[slices.Index(j.Command, "--")+1:]
	}
	known := programs()
	for at := range j.Command {
		for _, program := range known {
			if (at == 0 || program.Wrapped) && program.Is(j.Command[at:]) {
				j.Command = j.Command[at:]
				return j, program
			}
		}
	}
	return j, kit.Program{Print: func(j kit.Job) Output {
		return Output{Stderr: j.Command[0] + ": not simulated\n", Code: 127}
	}}
}

func uuids(process record.Process) []string {
	var all []string
	for _, gpu := range process.Devices.GPUs {
		all = append(all, gpu.UUID)
	}
	return all
}

// access is what a container gets under CDI.
func access(host *record.Fingerprint, process record.Process) record.Access {
	access := record.Access{Env: map[string]string{"NVIDIA_VISIBLE_DEVICES": "void"}}
	if node := host.Node(process.NUMA); node != nil {
		nodes := append([]string{strconv.Itoa(node.ID)}, host.DeviceMemoryNodes(process.Devices)...)
		access.CPUs, access.MemoryNodes = node.CPUs, strings.Join(nodes, ",")
	}
	if len(process.Devices.GPUs) > 0 {
		access.Env["CUDA_DEVICE_ORDER"], access.Request = "PCI_BUS_ID", &record.DeviceRequest{Driver: "cdi"}
		for _, uuid := range uuids(process) {
			access.Nodes = append(access.Nodes, "/dev/nvidia"+strconv.Itoa(*host.GPU(uuid).Minor))
			access.Request.IDs = append(access.Request.IDs, "nvidia.com/gpu="+uuid)
		}
		access.Nodes = append(access.Nodes, "/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools")
	}
	for _, name := range process.Devices.RDMA {
		access.Nodes = append(access.Nodes, "/dev/infiniband/"+Adapters(host, name)[0].Verbs)
	}
	if len(process.Devices.RDMA) > 0 {
		access.Nodes = append(access.Nodes, "/dev/infiniband/rdma_cm")
	}
	for _, drive := range process.Devices.Drives {
		access.Nodes, access.ReadOnly = append(access.Nodes, "/dev/"+drive.Name), append(access.ReadOnly, "/dev/"+drive.Name)
	}
	for _, id := range process.Devices.NPUs {
		access.Nodes = append(access.Nodes, "/dev/davinci"+strconv.Itoa(id),
			"/dev/davinci_manager", "/dev/devmm_svm", "/dev/hisi_hdc")
	}
	access.Memlock = process.SharedMemory || len(process.Devices.RDMA) > 0
	if access.Memlock {
		access.Capabilities, access.ShmBytes = []string{"IPC_LOCK", "SYS_NICE"}, 16<<30
	}
	return access
}
