// Package custom runs any command in any image and reads its figures by pattern
// or JSON path, which is how a site adds a benchmark of its own.
package custom

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Definition describes the benchmark.
func Definition() bench.Definition {
	defaults := Params{GPUs: none, RDMA: none, NPUs: none, Duration: manifests.Duration(time.Minute)}
	single := bench.Definition{
		Name:     "custom",
		Revision: 2,
		Summary:  "Any image and command, with figures read by pattern or JSON path",
		New:      func() bench.Benchmark { return new(defaults) },
		Chinese:  chinese,
	}
	across := single
	across.Summary = "Any image and command on all nodes at once, started on each or by Open MPI"
	across.New = func() bench.Benchmark { return &GroupParams{Params: defaults, Launch: direct} }
	single.Across = &across
	return single
}

// How many devices of a kind a command gets.
const (
	none = "none"
	all  = "all"
	// each runs the command once for each device, all at once.
	each = "each"
)

// Params are the benchmark's parameters.
type Params struct {
	Image   string            `yaml:"image"`
	Command []string          `yaml:"command"`
	Env     map[string]string `yaml:"env,omitempty"`
	Files   map[string]string `yaml:"files,omitempty"`
	// Mounts are folders of the host, which the command sees read-only at the same paths.
	Mounts []string `yaml:"mounts,omitempty"`

	GPUs         string   `yaml:"gpus"`
	RDMA         string   `yaml:"rdma"`
	NPUs         string   `yaml:"npus"`
	Devices      []string `yaml:"devices,omitempty"`
	Network      bool     `yaml:"network"`
	SharedMemory bool     `yaml:"shared_memory"`
	// Duration is how long it should take. The deadline follows from it.
	Duration manifests.Duration `yaml:"duration"`

	// Require must match the standard output, and Reject must match neither stream.
	Require string   `yaml:"require,omitempty"`
	Reject  string   `yaml:"reject,omitempty"`
	Figures []Figure `yaml:"metrics,omitempty"`
}

// maxInput is what fits, after escaping, in the single argument that tells a container what to run.
const maxInput = 20 << 10

var (
	imageName = regexp.MustCompile(`^[a-z0-9]+([._-][a-z0-9]+)*$`)
	fileName  = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9._-]{0,99}$`)
	envName   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// Check implements bench.Benchmark.
func (p *Params) Check() error {
	p.Image = strings.ToLower(strings.TrimSpace(p.Image))
	if !imageName.MatchString(p.Image) {
		return bench.Invalid("image", "%q is not an image name: give one from `appliance images list`", p.Image)
	}
	if len(p.Command) == 0 || p.Command[0] == "" || len(p.Command) == 1 && strings.Contains(p.Command[0], " ") {
		return bench.Invalid("command",
			"give the program and its arguments as a list, such as [fio, --name=read]; no shell splits them")
	}
	size := len(strings.Join(p.Command, " "))
	for name, content := range p.Files {
		size += len(name) + len(content)
		if !fileName.MatchString(name) {
			return bench.Invalid("files", "%q is not a plain file name: use letters, digits, '.', '_' and '-'", name)
		}
	}
	if size > maxInput {
		return bench.Invalid("files",
			"the command and files are over the limit of %s: put them in the image", manifests.Size(maxInput))
	}
	for name := range p.Env {
		if !envName.MatchString(name) {
			return bench.Invalid("env", "%q cannot name a variable: use letters, digits and '_'", name)
		}
	}
	for _, node := range p.Devices {
		if path.Clean(node) != node || !strings.HasPrefix(node, "/dev/") {
			return bench.Invalid("devices", "%q is not a device node: give a path under /dev", node)
		}
	}
	err := cmp.Or(
		bench.OneOf("gpus", &p.GPUs, none, all, each), bench.OneOf("rdma", &p.RDMA, none, all),
		bench.OneOf("npus", &p.NPUs, none, all, each),
		bench.InRange("duration", p.Duration, manifests.Duration(time.Second), manifests.Duration(72*time.Hour)),
		p.checkReading(), p.checkMounts(),
	)
	if err == nil && p.GPUs != none && p.NPUs != none {
		return bench.Invalid("npus", "a command gets GPUs or NPUs, not both: write two entries")
	}
	return err
}

// Needs implements bench.Benchmark.
func (p *Params) Needs() bench.Needs {
	return bench.Needs{Image: p.Image, Programs: []string{p.Command[0]}}
}

// Plan implements bench.Benchmark.
func (p *Params) Plan(host *record.Fingerprint, _ uint64) bench.Plan {
	var adapters []string
	for _, adapter := range host.DataAdapters() {
		if p.RDMA == all {
			adapters = append(adapters, adapter.Name)
		}
	}
	switch {
	case p.GPUs != none && len(host.GPUs) == 0:
		return bench.NoGPU()
	case p.NPUs != none && len(host.NPUs) == 0:
		return bench.Cannot("Run `appliance fingerprint` to see what the Ascend driver says.",
			"no Ascend NPU was found to run it on")
	case p.RDMA != none && len(adapters) == 0:
		return bench.Cannot("Load the adapters' driver.", "no RDMA adapter was found to run it on")
	}

	processes := p.spread(host)
	for i := range processes {
		process := &processes[i]
		process.Image, process.Command, process.Env, process.Files = p.Image, slices.Clone(p.Command), p.Env, p.Files
		process.Devices.RDMA, process.Devices.Paths, process.Mounts = adapters, p.Devices, p.Mounts
		process.Network, process.SharedMemory = p.Network || len(adapters) > 0, p.SharedMemory
	}
	return bench.Plan{Steps: []record.Step{p.step(processes)}}
}

func (p *Params) step(processes []record.Process) record.Step {
	return record.Step{
		Title:           path.Base(p.Command[0]) + " in image " + p.Image,
		ExpectSeconds:   p.Duration.Seconds(),
		DeadlineSeconds: 2*p.Duration.Seconds() + 60,
		Processes:       processes,
	}
}

// spread makes one process, or one for each device, and gives them their GPUs or NPUs.
func (p *Params) spread(host *record.Fingerprint) []record.Process {
	if p.GPUs == each {
		return bench.OnEachGPU(host, p.Image, func(record.GPU) []string { return nil })
	}
	one := record.Process{Name: "main"}
	if p.GPUs == all {
		one.Devices.GPUs = bench.GPUs(host.GPUs...)
	}
	var perNPU []record.Process
	for _, npu := range host.NPUs {
		id := strconv.Itoa(npu.ID)
		perNPU = append(perNPU, record.Process{
			Name: "npu-" + id, Devices: record.Devices{NPUs: []int{npu.ID}},
			NUMA: npu.PCI.NUMA, Labels: record.Labels{bench.LabelNPU: id},
		})
		if p.NPUs == all {
			one.Devices.NPUs = append(one.Devices.NPUs, npu.ID)
		}
	}
	if p.NPUs == each {
		return perNPU
	}
	return []record.Process{one}
}

// MeasuresNPUCompute implements bench.NPUCompute.
func (p *Params) MeasuresNPUCompute() bool { return p.NPUs != none && len(p.Figures) > 0 }
