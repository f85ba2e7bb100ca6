// Package accel says what an accelerator vendor is, and holds what all vendors share. Each vendor
// is a package below this one, and package vendors lists them.
package accel

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Vendor is all that the appliance knows of one kind of accelerator.
type Vendor struct {
	// Source finds and grades its devices. Its Parts are the accelerators that the driver sees.
	collect.Source
	// Title and Noun name a device to people: "NVIDIA", "GPU". A suite's `when` takes the noun in lower case.
	Title, Noun string
	// Kind is that of its entries in Fingerprint.Accelerators.
	Kind string
	// Label names its devices in findings. If ByAddress is set, the label's value is the PCI address.
	Label     string
	ByAddress bool

	// Claims reports whether a device on the PCI bus is one of its accelerators.
	Claims func(collect.BusEntry) bool
	// Driver gives the state of its driver.
	Driver func(*record.Fingerprint) record.Driver
	// Asked reports whether a process may be asking for one of its devices.
	Asked func(record.Devices) bool
	// Uses reports whether a process asks for this one of its Parts.
	Uses func(record.Devices, collect.Part) bool
	// Give adds to a grant those of its devices that the process asks for, and what they need of the driver.
	Give func(*Grant) error

	// The rest is optional.

	// Variables and Places are the environment and the container's paths that Give may add. Foreign lists the
	// devices that a process was given and did not ask for. The audit refuses anything else.
	Variables []string
	Places    *regexp.Regexp
	Foreign   func(asked record.Devices, given record.Access, host *record.Fingerprint) []string
	// Methods lists the methods of its container toolkit that may work here.
	Methods func(m *collect.Machine, engineOffersCDI bool) []Method
	// Prepare makes the device nodes that its driver makes only on first use.
	Prepare func(context.Context, *collect.Machine)

	// Watch starts to sample its devices' sensors.
	Watch func(ctx context.Context, m *collect.Machine, interval time.Duration) Sampler
	// WatchedSince is the revision of the rules from which bundles hold those samples.
	WatchedSince int
	// Track starts to read its devices' counters, and calls emit with each reading, one call at a time.
	// TrackedSince is the revision of the rules from which bundles hold those readings.
	Track        func(m *collect.Machine, host *record.Fingerprint, emit func(record.Reading)) Tracker
	TrackedSince int
	// EventLines words the errors that those readings tell of as lines that KnownLines grades.
	EventLines func(*record.Fingerprint, record.Readings) []string
	// Outputs runs the read-only tools that `doctor --capture` saves beside the raw output of its sources.
	Outputs func(context.Context, *collect.Machine, *record.Fingerprint) collect.Raw
	// Obstacles lists, for `doctor`, what would stop a run on its devices now.
	Obstacles func(*record.Fingerprint) []record.Finding
	// Order gives what an expect block orders of it, or nil.
	Order func(*manifests.Expect) *Order
	// Display reports whether a device may be there only to drive a screen, and so needs no driver.
	Display func(record.PCIDevice, record.System) bool
	// PeerToPeer says that its devices send data straight over PCIe, which ACS and the IOMMU slow down.
	PeerToPeer bool
}

// Key is the vendor's word in a suite: under `when`, and in the expect block.
func (v Vendor) Key() string { return strings.ToLower(v.Noun) }

// Order is what was ordered of a vendor. An empty field was not ordered.
type Order struct {
	Count         *int
	Model, Driver string
	// Firmware is held against each part's main firmware, and FirmwareKey is its key in the expect block.
	Firmware, FirmwareKey string
	// Memory and Rate are those of each part.
	Memory, Rate *manifests.Quantity
}

// Sampler reads the sensors of accelerators.
type Sampler interface {
	// Record calls emit with a sample of each device at once and then at every interval, one call
	// at a time, until stop. The error of stop says that samples are missing.
	Record(emit func(record.Sample)) (stop func() error)
	// Await returns once every device has given a sample, or the sampler has failed.
	Await(ctx context.Context)
	Close()
}

// Tracker reads the counters of accelerators from the start of a session to its end. What it cannot read is a reading too.
type Tracker interface {
	// Await returns once every device has given its opening reading, or is overdue.
	Await(ctx context.Context)
	// Mark asks for a reading at the beginning or the end of the telemetry in a folder. It does not wait.
	Mark(occasion record.Occasion, folder string)
	// Close takes the closing reading. Nothing is emitted after it returns.
	Close()
}
