package bmc

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Entities.
const (
	EntitySupply    = 0x0a
	EntityInlet     = 0x37
	entityInletDCMI = 0x40
)

// Supply is a slot for a power supply.
type Supply struct {
	// Slot is the number in its sensor's name, or else its entity's instance.
	Slot     string `json:"slot"`
	Instance byte   `json:"instance,omitempty"`
	// ID differs for all slots, even where two have one number.
	ID      string `json:"id"`
	Present bool   `json:"present"`
	Model   string `json:"model,omitempty"`
	Serial  string `json:"serial,omitempty"`
}

var (
	slotForm  = regexp.MustCompile(`(?i)(?:^|[^a-z])(?:psu?|pws|supply)[ _#-]*0*(\d+)`)
	inletForm = regexp.MustCompile(`(?i)inlet|intake|^ambient`)
)

func slotOf(name string, place Place) string {
	if match := slotForm.FindStringSubmatch(name); match != nil {
		return match[1]
	} else if place.Entity == EntitySupply {
		return strconv.Itoa(int(place.Instance))
	}
	return ""
}

// ofSupply is true of a sensor that tells whether one power supply is there.
func (s Sensor) ofSupply() bool {
	return s.Type == TypeSupply && (s.Kind == KindSpecific || s.Kind == kindPresence) ||
		s.Type == typePresence && s.Kind == KindSpecific && s.Entity == EntitySupply
}

func (s Sensor) isFan() bool { return s.Type == TypeFan && s.Kind == KindThreshold }

// isInlet is true of a thermometer in the room's air.
func (s Sensor) isInlet() bool {
	return s.Type == TypeTemperature && s.Kind == KindThreshold && slotOf(s.Name, s.Place) == "" &&
		(s.Entity == EntityInlet || s.Entity == entityInletDCMI || inletForm.MatchString(s.Name))
}

// suppliesOf joins the sensors of each slot, since a BMC may have one for each state.
func suppliesOf(sensors []Sensor, frus []FRU) []Supply {
	var all []Supply
	// A voltage regulator or a summary has the sensor type of a supply too, and names no slot.
	slotted := slices.ContainsFunc(sensors, func(s Sensor) bool { return s.ofSupply() && slotOf(s.Name, s.Place) != "" })
	// Only the instance of a supply's own entity tells two slots with one number apart, so such sensors go first.
	elsewhere := func(s Sensor) bool { return s.Entity != EntitySupply }
	for _, s := range slices.Concat(
		slices.DeleteFunc(slices.Clone(sensors), elsewhere),
		slices.DeleteFunc(slices.Clone(sensors), func(s Sensor) bool { return !elsewhere(s) }),
	) {
		present := s.Kind == KindSpecific && s.has(0) || s.Kind == kindPresence && s.has(1)
		slot := slotOf(s.Name, s.Place)
		if !s.ofSupply() || slot == "" && (slotted || !present) || len(all) == mostFRUs {
			continue
		}
		slot = cmp.Or(slot, s.Name)
		i := slices.IndexFunc(all, func(p Supply) bool { return p.Slot == slot && (p.Instance == s.Instance || elsewhere(s)) })
		if i < 0 {
			id := "PSU" + slot
			if slices.ContainsFunc(all, func(p Supply) bool { return p.Slot == slot }) {
				id += "." + strconv.Itoa(int(s.Instance))
			}
			i, all = len(all), append(all, Supply{Slot: slot, Instance: s.Instance, ID: id})
		}
		all[i].Present = all[i].Present || present
	}
	serials := map[string]int{}
	for _, fru := range frus {
		if p := supplyAt(all, fru.Name, fru.Place); p != nil && p.Serial == "" {
			p.Model, p.Serial = text.Join(" ", fru.Maker, cmp.Or(fru.Model, fru.PartNumber)), fru.serial()
			serials[p.Serial]++
		}
	}
	for i := range all {
		if serials[all[i].Serial] > 1 { // a placeholder, which would name the wrong part
			all[i].Serial = ""
		}
	}
	return all
}

// supplyAt gives the supply that a sensor or a FRU belongs to, or nil.
func supplyAt(all []Supply, name string, place Place) (found *Supply) {
	slot, count := cmp.Or(slotOf(name, place), name), 0
	for i, p := range all {
		if p.Slot == slot && p.Instance == place.Instance {
			return &all[i]
		} else if p.Slot == slot {
			found, count = &all[i], count+1
		}
	}
	if count > 1 {
		return nil
	}
	return found
}

// supplyOf is nil for the redundancy of all supplies.
func (f *Facts) supplyOf(s Sensor) *Supply {
	if s.Kind == KindRedundancy {
		return nil
	}
	return supplyAt(f.Supplies, s.Name, s.Place)
}

// fitted counts the supplies. It is nil if the BMC does not tell: a running server has at least one.
func (f *Facts) fitted() *int {
	if f == nil || f.State != StateOK {
		return nil
	}
	if n := len(slices.DeleteFunc(slices.Clone(f.Supplies), func(p Supply) bool { return !p.Present })); n > 0 {
		return &n
	}
	return nil
}

func component(id string) record.Labels { return record.Labels{record.PartComponent: id} }

func parts(f *record.Fingerprint) []collect.Part {
	facts := Of(f)
	if facts == nil || facts.Firmware == "" {
		return nil
	}
	all := []collect.Part{{
		Kind: "Controller", Label: record.PartComponent, ID: "BMC", Number: "BMC",
		// Servers of one model should run one version.
		Model: f.System.Product, Firmware: []collect.Version{{Name: "BMC firmware", Value: facts.Firmware}},
	}}
	for _, p := range facts.Supplies {
		if p.Present {
			// The nodes of one chassis share its supplies.
			all = append(all, collect.Part{
				Kind: "Power supply", Label: record.PartComponent, ID: p.ID, Number: p.ID,
				Model: p.Model, Serial: p.Serial, Shared: true,
			})
		}
	}
	return all
}

func order(c *rule.Check) {
	want, facts := c.Expect.BMC, Of(c.Host)
	if want == nil {
		return
	}
	firmware := rule.HeldVersion(nil, want.Firmware, rule.Value(facts).Firmware)
	fitted := facts.fitted()
	supplies := rule.Held(nil, text.Known("%d", fitted), rule.Value(fitted) >= rule.Value(want.PowerSupplies))
	hold := func(item, ordered string, have rule.Delivered) {
		if ordered == "" || have.Value != "" || facts == nil || facts.State != StateAbsent && facts.State != StateOK {
			c.Item(item, ordered, have)
			return
		}
		c.Line(item, ordered, []rule.Delivered{have})
		why := record.Say("the BMC has no sensor that counts them")
		if facts.State == StateAbsent {
			why = record.Say("this host has no BMC")
		}
		c.Add(record.Incomplete, "", "order-unread", nil, record.Say("%s: ordered %s, and %s", item, ordered, why),
			"Check that the BIOS lets the host use IPMI. If the server cannot tell, look by eye and take this key out of the order.")
	}
	hold("bmc.firmware", want.Firmware, firmware)
	hold("bmc.power_supplies", text.Known("%d", want.PowerSupplies), supplies)
}

func asOrdered(f *record.Fingerprint, order *manifests.Expect) {
	if facts := Of(f); facts != nil && facts.Firmware != "" {
		order.BMC = &manifests.ExpectBMC{Firmware: facts.Firmware, PowerSupplies: facts.fitted()}
	}
}
