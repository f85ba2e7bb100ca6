package collect

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Part is a piece of hardware, in the one form that grading, reports and comparisons use for every source and vendor.
type Part struct {
	// Kind is the noun for it: "GPU".
	Kind string
	// Label and ID name it in findings and measurements. A source that is no accelerator vendor uses
	// record.PartComponent, and an ID that no other source has.
	Label, ID string
	// Number follows Kind when people name it: "GPU 3". It may be the ID, or the name of its slot.
	Number string
	// Slot is where it is plugged in, if Number does not say that.
	Slot string
	// SensorKey names an accelerator in telemetry.
	SensorKey string

	// Brand goes before Model in a heading, if the model's own name leaves it out.
	Brand               string
	Model, Serial, UUID string
	PCI                 record.PCIDevice
	MemoryBytes         *uint64
	// LinkGbps is the rate of its own network port.
	LinkGbps *float64
	// Firmware has the main version first.
	Firmware []Version
	// Family is the same for parts that should run the same firmware.
	Family string
	// Card names what carries the serial number, if several parts share one.
	Card string
	// Shared is true if other servers may list the same part, such as a splitter cable or the supply of a chassis.
	Shared bool
	// Pluggable is true if people may change it between two sessions of a run, such as a cable.
	Pluggable bool

	// Details may be nil. It is a function because only reports need the text.
	Details func() Details
}

// Version is the version of one piece of firmware.
type Version struct{ Name, Value string }

// Details is what only a part's own source can say of it. Empty entries are not shown.
type Details struct {
	// Summary goes in the report's inventory, and State in the output of `fingerprint`.
	Summary, State []string
	// Settings are compared between two runs.
	Settings map[string]string
}

// Labels name the part in a finding.
func (p Part) Labels() record.Labels { return record.Labels{p.Label: p.ID} }

// Title is the part's short name: "GPU 3".
func (p Part) Title() string { return p.Kind + " " + p.Number }

// TitlePhrase is Title in a form that can be translated.
func (p Part) TitlePhrase() *record.Phrase {
	return record.Say("%s %s", &record.Phrase{Format: p.Kind}, p.Number)
}

// MainFirmware is the first of Firmware, or empty.
func (p Part) MainFirmware() Version {
	if len(p.Firmware) == 0 {
		return Version{}
	}
	return p.Firmware[0]
}

// Describe calls Details, if there is one.
func (p Part) Describe() Details {
	if p.Details == nil {
		return Details{}
	}
	return p.Details()
}
