package binding

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// The flags that only say what to bind to.
const (
	// RunSeedFlag gives the run's seed to a program whose inputs have a fixed one.
	RunSeedFlag = "--run-seed"
	// IDFlag names the host to a program that uses no accelerator, since a container cannot tell.
	IDFlag = "--id"
)

// Flag gives the word after a flag of a process's command, or "".
func Flag(process record.Process, name string) string {
	if i := slices.Index(process.Command, name); i >= 0 && i+1 < len(process.Command) {
		return process.Command[i+1]
	}
	return ""
}

// SeedOf gives the seed that a process must print.
func SeedOf(process record.Process) uint64 {
	text := Flag(process, RunSeedFlag)
	if text == "" {
		text = Flag(process, "--seed")
	}
	seed, _ := strconv.ParseUint(text, 10, 64)
	return seed
}

// DevicesOf lists the identities that a process may print. It is empty if the plan gives it none.
func DevicesOf(process record.Process) (devices []string) {
	if id := Flag(process, IDFlag); id != "" {
		return []string{id}
	}
	for _, gpu := range process.Devices.GPUs {
		devices = append(devices, gpu.UUID)
	}
	for _, id := range process.Devices.NPUs {
		devices = append(devices, "npu-"+strconv.Itoa(id))
	}
	return devices
}

// Identify tells each of the host's own benchmarks among the processes which host and which part of it this is.
func Identify(host *record.Fingerprint, processes []record.Process) {
	name := host.System.UUID
	if name == "" {
		name = host.Hostname
	}
	// JSON would escape other characters.
	plain := func(r rune) rune {
		if r <= ' ' || r > '~' || strings.ContainsRune(`"\<>&`, r) {
			return '_'
		}
		return r
	}
	for i, p := range processes {
		if strings.HasPrefix(programOf(p.Command), "hostbench ") {
			processes[i].Command = slices.Concat(p.Command, []string{IDFlag, strings.Map(plain, name+"/"+p.Name)})
		}
	}
}

// Unidentified undoes Identify, to compare a step with one of an earlier release. The flag changes no figure.
func Unidentified(step record.Step) record.Step {
	step.Processes = slices.Clone(step.Processes)
	for i, p := range step.Processes {
		if at := len(p.Command) - 2; strings.HasPrefix(programOf(p.Command), "hostbench ") && p.Command[at] == IDFlag {
			step.Processes[i].Command = p.Command[:at]
		}
	}
	return step
}
