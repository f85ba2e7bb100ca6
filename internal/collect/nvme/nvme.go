// Package nvme reads and grades the health logs and the PCIe links of NVMe drives.
package nvme

import (
	"context"
	_ "embed"
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
)

//go:embed zh.json
var chinese string

// Source adds each NVMe drive's health to the disks that the host's source lists.
// Its raw output is each controller's log page, under the controller's name.
func Source() collect.Source {
	return collect.Source{
		Name: "nvme", Since: 3, Capture: capture, Read: read,
		Applies: func(f *record.Fingerprint) bool { return slices.ContainsFunc(f.Disks, hasLog) },
		Likely: func(f *record.Fingerprint) bool {
			return !rule.Virtual(f) &&
				slices.ContainsFunc(f.Disks, func(d record.Disk) bool { return strings.HasPrefix(d.Name, "nvme") })
		},
		Rules:  []rule.Rule{health, links, withoutNamespace},
		Tables: func() []rule.Table { return []rule.Table{healthTable()} },
		Wear:   wear, Section: section, Chinese: chinese,
	}
}

func hasLog(disk record.Disk) bool { return disk.Physical() && disk.Controller != "" }

const (
	// patience is far longer than a drive takes to wake from its deepest sleep.
	patience = 30 * time.Second
	// failureSilent is that of a controller that did not answer, or that the kernel has given up.
	failureSilent collect.Failure = "no-answer"
	// serialSuffix names the output that holds a controller's serial number.
	serialSuffix = "-serial"
	// gapUnused lists the controllers that have no block device.
	gapUnused = "NVMe drives with no namespace"
)

func capture(ctx context.Context, m *collect.Machine, _ *record.Fingerprint) collect.Raw {
	const class = "sys/class/nvme"
	ctx, cancel := context.WithTimeoutCause(ctx, patience, collect.Overdue(patience))
	defer cancel()
	raw, answers := collect.Raw{}, map[string]chan collect.Output{}
	numbers, _ := m.Numbered(class, "nvme")
	for _, n := range numbers {
		name := "nvme" + strconv.Itoa(n)
		if m.Text(class, name, "transport") != "pcie" {
			continue
		}
		raw[name+serialSuffix] = collect.NewOutput(m.Read(class, name, "serial"))
		if m.Text(class, name, "state") == "dead" {
			raw[name] = collect.Output{Failure: failureSilent, Why: "the kernel has given the controller up"}
			continue
		}
		// Nothing interrupts the call, so one that hangs is left behind.
		answer := make(chan collect.Output, 1)
		answers[name] = answer
		go func() {
			page, err := m.HealthLog(m.Path("dev", name))
			answer <- collect.NewOutput(string(page), err)
		}()
	}
	for name, answer := range answers {
		raw[name] = await(ctx, answer)
	}
	return raw
}

// await prefers an answer to the deadline, which another drive may have used up.
func await(ctx context.Context, answer chan collect.Output) collect.Output {
	select {
	case out := <-answer:
		return out
	case <-ctx.Done():
	}
	if len(answer) > 0 {
		return <-answer
	}
	out := collect.Output{Failure: failureSilent, Why: context.Cause(ctx).Error()}
	if collect.Interrupted(ctx) {
		out.Failure = collect.FailureInterrupted
	}
	return out
}

func read(raw collect.Raw, f *record.Fingerprint) {
	for i := range f.Disks {
		disk := &f.Disks[i]
		if disk.Health = nil; !hasLog(*disk) {
			continue
		}
		out := raw[disk.Controller]
		disk.Health = healthOf(out)
		if disk.Health.Unread != "" {
			why := text.Join(": ", "it gave no health log", out.Why)
			if disk.Health.Unread == record.DriveDenied {
				why = "permission denied: run as root"
			}
			collect.AddGaps(f, record.Gap{What: "health of " + disk.Name, Why: why})
		}
	}
	for name, serial := range raw {
		controller, ok := strings.CutSuffix(name, serialSuffix)
		// A drive with two ports has two controllers, with one serial number.
		listed := func(d record.Disk) bool { return d.Controller == controller || d.Serial == serial.Text }
		if ok && !slices.ContainsFunc(f.Disks, listed) {
			collect.AddGaps(f, record.Gap{What: gapUnused, Why: controller + " " + text.Clip(serial.Text, 40)})
		}
	}
}

// healthOf reads a SMART / Health Information page, as the NVMe base specification lays it out.
func healthOf(out collect.Output) *record.DriveHealth {
	const pageBytes, zeroCelsius, dataUnit = 512, 273, 512_000
	page := []byte(out.Text)
	switch {
	case out.Failure == collect.FailureDenied:
		return &record.DriveHealth{Unread: record.DriveDenied}
	case out.Failure == failureSilent:
		return &record.DriveHealth{Unread: record.DriveSilent}
	// A page of zeros was never filled in.
	case out.Failure != "", len(page) != pageBytes, slices.Max(page) == 0:
		return &record.DriveHealth{Unread: record.DriveNoLog}
	}
	// A counter has 128 bits. One that does not fit must not wrap to a small number.
	counter := func(at int, unit uint64) uint64 {
		low, high := binary.LittleEndian.Uint64(page[at:]), binary.LittleEndian.Uint64(page[at+8:])
		if high != 0 || low > math.MaxUint64/unit {
			return math.MaxUint64
		}
		return low * unit
	}
	h := &record.DriveHealth{
		CriticalWarning: page[0], Spare: int(page[3]), SpareThreshold: int(page[4]), Wear: int(page[5]),
		WrittenBytes: counter(48, dataUnit), Hours: counter(128, 1),
		MediaErrors: counter(160, 1), LogEntries: counter(176, 1),
	}
	if kelvin := binary.LittleEndian.Uint16(page[1:]); kelvin != 0 && kelvin != math.MaxUint16 {
		h.Celsius = new(int(kelvin) - zeroCelsius)
	}
	return h
}

// drives lists the drives that are on the PCI bus, each once.
func drives(f *record.Fingerprint) []record.Disk {
	return slices.DeleteFunc(f.Drives(), func(d record.Disk) bool { return !d.Physical() || d.PCI == nil })
}

// sameDrive finds a drive in another fingerprint. A restart may hand out the names in another order.
func sameDrive(f *record.Fingerprint, drive record.Disk) record.Disk {
	if disk := f.Disk(drive.Name); disk != nil && disk.Serial == drive.Serial {
		return *disk
	}
	i := slices.IndexFunc(f.Disks, func(d record.Disk) bool { return d.Serial == drive.Serial })
	if i < 0 || drive.Serial == "" {
		return record.Disk{}
	}
	return f.Disks[i]
}

// hasSpare is false of a virtual drive, which gives 0 for both.
func hasSpare(h *record.DriveHealth) bool { return h.Spare > 0 || h.SpareThreshold > 0 }
