// Package probe runs the sources of facts on a host, samples its accelerators' sensors, and works
// out what a process is given of it. Vendors' code runs in child processes, so that a hung device
// or a crash in a driver's library cannot stop the caller.
package probe

import (
	"cmp"
	"context"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
)

// DefaultDeadline leaves time for eight GPUs without persistence mode, each of
// which takes several seconds to wake.
const DefaultDeadline = 2 * time.Minute

// Prober reads one host.
type Prober struct {
	// Root is the folder that holds sys, proc, etc and dev. "" and "/" are the real host.
	Root string
	// Helper is the command that calls nvmlchild.Serve with the arguments appended to it.
	Helper []string
	Tools  Tools
	// Deadline is how long drivers have to answer. Zero means DefaultDeadline.
	Deadline time.Duration
	// Folders are those that a step may mount.
	Folders Folders
	// OpenIPMI opens the device node of a BMC. Nil means through Linux's driver.
	OpenIPMI func(path string) (collect.IPMI, error)
	// HealthLog asks an NVMe controller for its health log. Nil means through Linux's driver.
	HealthLog func(node string) ([]byte, error)
}

func (p Prober) machine() *collect.Machine {
	if p.OpenIPMI == nil {
		p.OpenIPMI = openIPMI
	}
	if p.HealthLog == nil {
		p.HealthLog = healthLog
	}
	return &collect.Machine{
		Root: filepath.Clean(cmp.Or(p.Root, "/")), Helper: p.Helper, Deadline: cmp.Or(p.Deadline, DefaultDeadline),
		Start: startChild, LookPath: exec.LookPath, OpenIPMI: p.OpenIPMI, HealthLog: p.HealthLog,
		OpenTPM: openTPM, Carried: p.Tools.command,
	}
}

// Fingerprint takes the inventory. It never fails: what it cannot read is listed in Unread.
func (p Prober) Fingerprint(ctx context.Context) *record.Fingerprint {
	m := p.machine()
	ctx, cancel := context.WithTimeoutCause(ctx, m.Deadline, collect.Overdue(m.Deadline))
	defer cancel()

	f := &record.Fingerprint{Taken: time.Now().UTC()}
	all := sources.All()
	captured := make([]collect.Raw, len(all))
	// Side by side, so that one stuck driver does not use up the others' time.
	var capturing sync.WaitGroup
	for i, source := range all {
		capturing.Go(func() { captured[i] = source.Capture(ctx, m, f) })
	}
	capturing.Wait()
	f.Accelerators = acceleratorsOnBus(m)
	collect.AddGaps(f, m.Gaps()...)

	for i, source := range all {
		if source.Read == nil {
			continue
		}
		source.ReadInto(f, captured[i])
		if len(captured[i]) > 0 || source.Keeps(f) {
			if f.Raw == nil {
				f.Raw = map[string][]byte{}
			}
			maps.Copy(f.Raw, captured[i].Files(source.Name))
		}
	}
	return f
}

// acceleratorsOnBus finds accelerators whether or not a driver has them.
func acceleratorsOnBus(m *collect.Machine) []record.Accelerator {
	var found []record.Accelerator
	all := vendors.All()
	for _, entry := range m.Bus() {
		if i := slices.IndexFunc(all, func(v accel.Vendor) bool { return v.Claims(entry) }); i >= 0 {
			found = append(found, record.Accelerator{Kind: all[i].Kind, PCI: m.PCIDevice(entry.Address)})
		}
	}
	return found
}
