package nvidia

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

var (
	moduleVersionForm = regexp.MustCompile(`\b\d{3,}\.\d+(\.\d+)?\b`)
	// The parameter's own line comes first. A key under RegistryDwords, further down, overrides it.
	printsXidsForm = regexp.MustCompile(`(?si).*\bRmLogonRC(?:: |=)(?:0x0*)?(\d+)`)
)

func capture(ctx context.Context, m *collect.Machine, f *record.Fingerprint) collect.Raw {
	f.NVIDIA, f.GPUs = inventory(ctx, m)
	noteWithheld(m, f)
	for _, entry := range m.Bus() {
		if entry.Vendor == pciVendor && entry.Is("0680") {
			f.NVIDIA.NVSwitches++
		}
	}
	if f.NVIDIA.NVSwitches > 0 || len(f.GPUs) > 0 {
		f.NVIDIA.FabricManager = runs(m, "nv-fabricmanage")
	}
	return nil
}

// inventory joins what NVML says to what the kernel says.
func inventory(ctx context.Context, m *collect.Machine) (record.Driver, []record.GPU) {
	driver, answers := askNVML(ctx, m)
	if driver.State == record.DriverOK && ctx.Err() == nil {
		askAgainAlone(ctx, m, answers)
	}

	var gpus []record.GPU
	var faults []string
	for _, index := range slices.Sorted(maps.Keys(answers)) {
		answer := answers[index]
		for _, why := range answer.Unread {
			m.Gap(answer.Name(), errors.New(why))
		}
		if answer.Fault == nil {
			answer.GPU.PCI = placeGPU(m, answer.GPU.PCI)
			gpus = append(gpus, *answer.GPU)
			continue
		}
		m.Gap(answer.Name(), answer.Fault)
		faults = append(faults, answer.Name()+": "+answer.Fault.Why)
		if driver.State != record.DriverBroken {
			driver.State = answer.Fault.State
		}
	}
	driver.Why = cmp.Or(driver.Why, strings.Join(faults, "; "))
	slices.SortStableFunc(gpus, func(a, b record.GPU) int { return cmp.Compare(a.PCI.Address, b.PCI.Address) })

	module, _, _ := strings.Cut(m.Text("proc/driver/nvidia/version"), "\n")
	if module != "" {
		driver.Version = cmp.Or(driver.Version, moduleVersionForm.FindString(module))
		driver.OpenModule = new(strings.Contains(module, "Open Kernel Module"))
	}
	if match := printsXidsForm.FindStringSubmatch(m.Text("proc/driver/nvidia/params")); match != nil {
		driver.PrintsXids = new(match[1] == "1")
	}
	if driver.Version != "" && m.Exists("sys/module") {
		driver.PeerMemory = new(slices.ContainsFunc([]string{
			"sys/module/nvidia_peermem", "sys/module/nv_peer_mem",
			"sys/kernel/mm/memory_peers/nv_mem", "sys/kernel/mm/memory_peers/nv_mem_nc",
		}, func(path string) bool { return m.Exists(path) }))
	}
	return driver, gpus
}

// placeGPU prefers sysfs, and keeps what NVML said where a sandbox or a small VM hides the bus.
func placeGPU(m *collect.Machine, told record.PCIDevice) record.PCIDevice {
	device := m.PCIDevice(told.Address)
	device.Vendor, device.Device = cmp.Or(device.Vendor, told.Vendor), cmp.Or(device.Device, told.Device)
	device.Link = record.PCIeLink{
		Generation:    cmp.Or(device.Link.Generation, told.Link.Generation),
		Width:         cmp.Or(device.Link.Width, told.Link.Width),
		MaxGeneration: cmp.Or(device.Link.MaxGeneration, told.Link.MaxGeneration),
		MaxWidth:      cmp.Or(device.Link.MaxWidth, told.Link.MaxWidth),
	}
	return device
}

// askNVML runs one child. It gives a message for each of NVML's indexes, with a whole GPU or a fault.
func askNVML(ctx context.Context, m *collect.Machine, only ...string) (record.Driver, map[int]Message) {
	ctx, kill := context.WithCancel(ctx)
	defer kill()
	nvml, err := startNVML(ctx, m, append([]string{VerbInventory}, only...)...)
	if err != nil {
		return faultOf(ctx, nil, err).driver(), nil
	}
	hello, err := nvml.driver()
	if err != nil {
		return faultOf(ctx, nvml, err).driver(), nil
	}
	answers := map[int]Message{}
	for _, index := range hello.Indexes {
		answers[index] = Message{Index: index}
	}
	for waiting := len(answers); waiting > 0 && err == nil; {
		var answer Message
		answer, err = nvml.next()
		if err == nil {
			answers[answer.Index] = answer
		}
		if answer.Final {
			waiting--
		}
	}
	for index, answer := range answers {
		if !answer.Final {
			answer.Fault = faultOf(ctx, nvml, err)
			answers[index] = answer
		}
	}
	return *hello.Driver, answers
}

// askAgainAlone gives each GPU that a crash cut off a child of its own, so
// that only the one that causes the crash is lost.
func askAgainAlone(ctx context.Context, m *collect.Machine, answers map[int]Message) {
	var mu sync.Mutex
	var children sync.WaitGroup
	for index, answer := range maps.Clone(answers) {
		if answer.Final {
			continue
		}
		children.Go(func() {
			_, alone := askNVML(ctx, m, strconv.Itoa(index))
			mu.Lock()
			defer mu.Unlock()
			if again, ok := alone[index]; ok {
				answers[index] = again
			}
		})
	}
	children.Wait()
}

// faultOf says why a child stopped answering. It blames the driver only if the child had called it.
func faultOf(ctx context.Context, nvml *nvmlChild, err error) *Fault {
	var told *Fault
	switch {
	case errors.As(err, &told):
		return told
	case collect.Interrupted(ctx):
		return &Fault{State: record.DriverUnasked, Why: "interrupted before NVML answered"}
	case nvml == nil || !nvml.started:
		return &Fault{
			State: record.DriverUnasked,
			Why:   fmt.Sprintf("the process that asks NVML did not start: %v", err),
		}
	case ctx.Err() != nil:
		return &Fault{
			State: record.DriverBroken,
			Why:   fmt.Sprintf("NVML hung (%v): see the kernel log, then reset the GPU or reboot", err),
		}
	}
	return &Fault{State: record.DriverBroken, Why: fmt.Sprintf("NVML crashed: %v", err)}
}

// runs looks for a process by the first 15 bytes of its name. It is nil if there is none but some may be hidden.
// That shows in the kernel's own process 2, which a container or a restricted user cannot see.
func runs(m *collect.Machine, name string) *bool {
	pids, _ := m.Numbered("proc", "")
	found := slices.ContainsFunc(pids, func(pid int) bool { return m.Text("proc", strconv.Itoa(pid), "comm") == name })
	if !found && m.Text("proc/2/comm") != "kthreadd" {
		return nil
	}
	return &found
}
