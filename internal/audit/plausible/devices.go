package plausible

import (
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

var containerID = regexp.MustCompile(`^[0-9a-f]{12}$`)

// knows reports whether a UUID or PCI address is, or may be, that of one of the host's GPUs.
func (a *attempt) knows(gpu string) bool {
	return slices.ContainsFunc(a.Hosts, func(host *record.Fingerprint) bool {
		unlisted := func(device record.Accelerator) bool {
			return device.Kind == record.KindGPU && host.GPU(device.PCI.Address) == nil
		}
		return host.GPU(gpu) != nil || slices.ContainsFunc(host.Accelerators, unlisted)
	})
}

// proof checks the GPUs that a container saw as it started. A plain process prints no such line.
func (a *attempt) proof(p bench.Ran, stderr string) {
	_, rest, proven := strings.Cut(stderr, record.ProofPrefix)
	line, _, _ := strings.Cut(rest, "\n")
	seen := strings.Fields(line)
	for _, uuid := range seen {
		if strings.HasPrefix(uuid, "GPU-") && !a.knows(uuid) {
			a.Breach(ForeignDevice, p.Device(), "its container saw %s, which is not in the fingerprint", uuid)
		}
	}
	for _, gpu := range p.Devices.GPUs {
		switch {
		case !proven && a.contained:
			a.Breach(NoContainer, p.Device(),
				"it is on record as a container, and its log lacks the line in which every container names its GPUs")
		case proven && !slices.Contains(seen, gpu.UUID):
			a.Breach(ForeignDevice, p.Device(), "its container did not see %s, which it was to test", gpu.UUID)
		}
	}
}

func (a *attempt) NamedDevice(p bench.Ran, l bench.Event) {
	given := p.Devices.GPUs[0]
	if gpu := a.host.GPU(given.PCI); gpu != nil && gpu.MIG != nil && *gpu.MIG {
		return
	}
	if l.UUID != given.UUID {
		a.Breach(ForeignDevice, p.Device(), "its log names %s, and the fingerprint has %s there", l.UUID, given.UUID)
	}
	a.NamedModel(p, given.PCI, l.Name)
	// CUDA counts a few per cent less than the driver does.
	if gpu := a.host.GPU(given.PCI); gpu != nil && gpu.MemoryBytes != nil &&
		l.MemoryBytes > 0 && l.MemoryBytes < 0.75*float64(*gpu.MemoryBytes) {
		a.Breach(ForeignDevice, p.Device(), "its log shows %.0f GiB of memory, and the fingerprint %d",
			l.MemoryBytes/(1<<30), *gpu.MemoryBytes>>30)
	}
	// A GPU that is shared out may show fewer.
	if row := a.row(given.PCI); row != nil && row.SMs != nil && l.SMs > *row.SMs {
		a.Breach(ForeignDevice, p.Device(), "its log shows %d SMs, and the %s has %d", l.SMs, row.Model, *row.SMs)
	}
}

// NamedGPUs checks the lines in which a tool lists its GPUs.
func (a *attempt) NamedGPUs(p bench.Ran, form *regexp.Regexp) {
	for line := range strings.Lines(p.Stdout) {
		// Every tool puts the address in brackets.
		if !strings.Contains(line, "[") && !strings.Contains(line, "(") {
			continue
		}
		match := form.FindStringSubmatch(strings.TrimSpace(line))
		if match == nil {
			continue
		}
		if i := form.SubexpIndex("host"); i > 0 {
			a.NamedHost(p, match[i])
		}
		// Old versions print only the bus, which gives no address.
		address := bench.PCIAddress(match[form.SubexpIndex("pci")])
		if strings.Contains(address, ":") && !a.knows(address) {
			a.Breach(ForeignDevice, p.Device(),
				"its log names a GPU at %s, and the fingerprint has none there", address)
		}
		a.NamedModel(p, address, match[form.SubexpIndex("name")])
	}
}

// NamedModel allows one name to be the start of the other, as a MIG slice's is.
func (a *attempt) NamedModel(p bench.Ran, address, name string) {
	gpu := a.host.GPU(address)
	if gpu == nil {
		return
	}
	words := func(name string) []string { return strings.Fields(strings.TrimPrefix(strings.ToLower(name), "nvidia")) }
	logged, listed := words(name), words(gpu.Name)
	if n := min(len(logged), len(listed)); !slices.Equal(logged[:n], listed[:n]) {
		a.Breach(ForeignDevice, p.Device(),
			"its log calls the GPU at %s %q, and the fingerprint %q", address, name, gpu.Name)
	}
}

// NamedHost passes over the names that a container has of its own.
func (a *attempt) NamedHost(p bench.Ran, name string) {
	short := func(name string) string {
		name, _, _ = strings.Cut(strings.ToLower(name), ".")
		return name
	}
	if a.fromImage || short(name) == "localhost" || containerID.MatchString(name) ||
		slices.ContainsFunc(a.Hosts,
			func(host *record.Fingerprint) bool { return host.Hostname == "" || short(host.Hostname) == short(name) }) {
		return
	}
	a.Breach(ForeignDevice, p.Device(), "its log names host %s, and the fingerprint %s", name, a.host.Hostname)
}
