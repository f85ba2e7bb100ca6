// Package doctor says what would stop a run on this host, and how to fix it. It fixes nothing itself.
package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/engine/engines"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/run"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Case is all that is known of a host.
type Case struct {
	*run.TrialResult
	// Images are those in the local store.
	Images []*images.Image
	// LockFlag is added to each suggested command, so that it uses the same lock.
	LockFlag string
	Root     bool
	// MemlockBytes is this process's hard limit, or nil if it has none.
	MemlockBytes *uint64
}

// Diagnosis is what `doctor --json` prints. Its findings have the status that they would give a run.
type Diagnosis struct {
	Ready    bool             `json:"ready"`
	Findings []record.Finding `json:"findings"`
	// Verdict is the best that a run could reach.
	Verdict record.Verdict `json:"best_verdict"`
	// Order has each ordered item beside what was found. For a cluster it has the number of nodes.
	Order []record.OrderLine `json:"order,omitempty"`
}

type examination struct {
	Case
	findings []record.Finding
}

// Examine lists what is wrong, the worst first.
func Examine(c Case) Diagnosis {
	e := &examination{
		Case: c, findings: append([]record.Finding{}, slices.Concat(grade.Hardware(c.Host), c.Findings)...),
	}
	e.access()
	e.launches()
	e.pulls()
	e.accelerators()
	e.driverAge()
	e.peerTraffic()
	verdict := grade.Judge(e.findings)
	return Diagnosis{Ready: verdict == record.VerdictPass, Findings: e.findings, Verdict: verdict, Order: c.Order}
}

func (e *examination) add(status record.Status, code string, labels record.Labels, message, fix string) {
	e.findings = append(e.findings, record.Finding{
		Status: status, Code: code, Labels: labels, Message: message, Fix: fix,
	})
}

// uses reports whether any planned process meets the condition.
func (e *examination) uses(condition func(record.Process) bool) bool {
	return slices.ContainsFunc(e.Steps, func(step run.PreviewStep) bool {
		return slices.ContainsFunc(step.Processes, condition)
	})
}

func (e *examination) access() {
	if len(e.Steps) == 0 {
		e.add(record.Incomplete, "nothing-run", nil, "No benchmark of the suite fits this host.",
			"Choose another suite, such as --suite auto.")
	}
	if e.Refused != nil {
		e.add(record.Incomplete, "refused", nil, "A run could not start: "+e.Refused.Error()+".", "")
	}
	plain := !e.Engine.InContainers()
	if plain {
		e.add(record.Warn, "engine", nil,
			"Benchmarks would run as plain processes, with no pinned image: "+e.Engine.Why+".",
			engines.All().Setup())
	}
	e.rights()
	for _, warning := range e.Warnings {
		e.add(record.Warn, "memlock", nil, warning, "")
	}
	// Root may lock memory past its limit.
	limited := plain && !e.Root && e.MemlockBytes != nil
	if limited && e.uses(func(p record.Process) bool { return len(p.Devices.RDMA) > 0 }) {
		e.add(record.Warn, "memlock", nil,
			fmt.Sprintf("Locked memory is limited to %d KiB, and RDMA fails past that.", *e.MemlockBytes>>10),
			"Put `* - memlock unlimited` in /etc/security/limits.conf, and log in again.")
	}
}

// rights names what this user lacks, so that a site that gives no root can give only that.
func (e *examination) rights() {
	if all := e.Host.CPU.Threads; all != nil && e.CPUs > 0 && e.CPUs < *all {
		e.add(record.Warn, "some-cpus", nil,
			fmt.Sprintf("The appliance may use only %d of the host's %d CPUs, so the others are not tested, "+
				"and figures will be low.", e.CPUs, *all),
			"In a Slurm job, ask for whole nodes with --exclusive and --mem=0.")
	}
	if e.Root {
		return
	}
	for _, denied := range e.Denied {
		fix := "Run with sudo. No lesser right gives this."
		if denied.Right != "" {
			fix = "Run with sudo, or ask the site for " + denied.Right + "."
		}
		status := record.Warn
		if denied.Needed {
			status = record.Incomplete
		}
		e.add(status, "not-root", nil, "Without root, this cannot be read: "+denied.What+".", fix)
	}
}

// launches reports, once each, why processes could not start. Each reason already says how to fix it.
func (e *examination) launches() {
	told := map[string]bool{}
	for _, step := range e.Steps {
		for _, launch := range step.Launches {
			for _, why := range launch.Blocked {
				if !told[why] {
					told[why] = true
					e.findings = append(e.findings, record.Finding{
						Status: record.Incomplete, Code: "blocked", Message: why,
						Origin: record.Origin{Benchmark: step.Benchmark},
					})
				}
			}
		}
	}
}

// accelerators asks each vendor whose devices the plan uses what would stop a run.
func (e *examination) accelerators() {
	for _, vendor := range vendors.All() {
		if vendor.Obstacles != nil && e.uses(func(p record.Process) bool { return vendor.Asked(p.Devices) }) {
			e.findings = append(e.findings, vendor.Obstacles(e.Host)...)
		}
	}
}

// pulls warns of images that only a network can bring.
func (e *examination) pulls() {
	if names := strings.Join(e.Pulls, " "); names != "" {
		e.add(record.Warn, "pull", nil, "A run would have to pull images, and is INCOMPLETE if it cannot: "+names+".",
			"Run `appliance images pull "+names+e.LockFlag+"` while there is a network, or bring a kit.")
	}
	if names := strings.Join(e.Builds, " "); names != "" {
		e.add(record.Warn, "build", nil, "A run would have to build images, and is INCOMPLETE if it cannot: "+names+".",
			"Run `appliance images build NAME` for each while there is a network, or bring a kit.")
	}
}

func (e *examination) driverAge() {
	driver := e.Host.NVIDIA
	used := func(name string) bool {
		return e.Engine.InContainers() && e.uses(func(p record.Process) bool {
			return p.Image == name && len(p.Devices.GPUs) > 0
		})
	}
	major, _, _ := strings.Cut(driver.CUDA, ".")
	supported, err := strconv.Atoi(major)
	told := map[string]bool{}
	for _, image := range e.Images {
		if err == nil && used(image.Name) && image.CUDA > supported {
			told[image.Name] = true
			e.add(record.Incomplete, "driver-too-old", nil,
				fmt.Sprintf("Image %s is built with CUDA %d, and driver %s runs only up to CUDA %s.",
					image.Name, image.CUDA, driver.Version, driver.CUDA),
				fmt.Sprintf("Install a driver for CUDA %d, or pack the image from programs built with CUDA %d.",
					image.CUDA, supported))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.LeastDrivers)) {
		least := e.LeastDrivers[name]
		if driver.Version != "" && used(name) && !told[name] && images.CompareDrivers(driver.Version, least) < 0 {
			e.add(record.Incomplete, "driver-too-old", nil,
				fmt.Sprintf("Image %s needs driver %s or later, and this host has %s.", name, least, driver.Version),
				fmt.Sprintf("Install a newer driver, "+
					"or pin an older image with `appliance images lock --update %s --driver %s`.",
					name, driver.Version+e.LockFlag))
		}
	}
}

// peerTraffic warns of bridges that send traffic between devices the long way, through the CPU.
func (e *examination) peerTraffic() {
	var bridges []string
	peers := vendors.Peers(e.Host)
	for _, device := range peers {
		bridges = append(bridges, device.ACS...)
	}
	adapters := e.Host.DataAdapters()
	for _, adapter := range adapters {
		if adapter.PCI != nil {
			bridges = append(bridges, adapter.PCI.ACS...)
		}
	}
	bridges = slices.Compact(slices.Sorted(slices.Values(bridges)))
	if len(bridges) > 0 && len(peers) > 0 && len(peers)+len(adapters) > 1 {
		e.add(record.Warn, "acs", nil,
			fmt.Sprintf("ACS is on at %s (%s), which slows or hangs GPUDirect.",
				text.Count(len(bridges), "PCIe bridge"), text.Clip(strings.Join(bridges, " "), 120)),
			"On bare metal, turn ACS off in the BIOS, or run `setpci -s BRIDGE ECAP_ACS+0x6.w=0000` for each. "+
				"Virtual machines need it on.")
	}
}
