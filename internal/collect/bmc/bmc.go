// Package bmc reads a server's management controller in band, through IPMI, and grades what it says. The layouts
// are those of the IPMI 2.0 specification and of its FRU storage definition.
package bmc

import (
	_ "embed"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

// Name is that of the source.
const Name = "bmc"

//go:embed zh.json
var chinese string

// Source describes the source.
func Source() collect.Source {
	return collect.Source{
		Name: Name, Since: 3, Capture: capture, Read: read, Applies: func(f *record.Fingerprint) bool { return Of(f).exists() },
		Likely: func(f *record.Fingerprint) bool { return !rule.Virtual(f) && !f.Laptop() },
		Rules:  []rule.Rule{health}, Order: order, AsOrdered: asOrdered, Parts: parts, Section: section, Chinese: chinese,
	}
}

// State says how far a BMC could be read.
type State string

// The states.
const (
	StateOK       State = "ok"
	StateAbsent   State = "absent"
	StateNoDriver State = "no-driver"
	StateDenied   State = "denied"
	// StateBroken is a BMC that stopped answering, or gave records that are cut off. What was read still counts.
	StateBroken State = "broken"
)

// Facts is what a BMC said at one moment.
type Facts struct {
	State State  `json:"state"`
	Why   string `json:"why,omitempty"`

	Firmware string `json:"firmware,omitempty"`
	// Manufacturer is an IANA enterprise number.
	Manufacturer int      `json:"manufacturer,omitempty"`
	Product      int      `json:"product,omitempty"`
	FRUs         []FRU    `json:"frus,omitempty"`
	Supplies     []Supply `json:"power_supplies,omitempty"`
	// Sensors are those of power, fans and inlets, and any other that is out of order or is named in the log.
	// Others counts the rest that gave a reading. The raw output has them all.
	Sensors []Sensor `json:"sensors,omitempty"`
	Others  int      `json:"other_sensors,omitempty"`
	// Log is nil unless all of it was read.
	Log *Log `json:"log,omitempty"`
}

// Of gives the facts in a fingerprint. It is nil for one that is older than this source.
func Of(f *record.Fingerprint) *Facts {
	return record.Derive(f, "BMC facts", func(f *record.Fingerprint) *Facts { return collect.Facts[Facts](f, Name) })
}

func (f *Facts) exists() bool { return f != nil && f.State != StateAbsent }
