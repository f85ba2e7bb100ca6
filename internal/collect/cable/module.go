package cable

import (
	"cmp"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// The kinds of module.
const (
	Optical = manifests.CableOptical
	Copper  = manifests.CableCopper
)

const (
	// noLight is the least power that a module reports, in dBm. Under dark, it sees only its own noise.
	noLight = -40
	dark    = -30

	// Where a tool gives no warning thresholds, a reading this close to an alarm threshold warns.
	marginDB      = 1
	marginCelsius = 5

	codeOptics = "cable-optics"
	fixLight   = "Clean the fibre's connectors at both ends. Then replace the fibre, or the module at the other end."
	fixModule  = "Reseat the module or the cable, then replace it."
	fixHeat    = "Check the airflow at the port, then replace the module."
)

// Module is a transceiver, or one end of a cable. A sensor that it lacks is nil.
type Module struct {
	Vendor     string `json:"vendor,omitempty"`
	PartNumber string `json:"part_number,omitempty"`
	Serial     string `json:"serial,omitempty"`
	// Kind is Optical, Copper, or empty if unknown.
	Kind string `json:"kind,omitempty"`
	// SpareLanes is true if the sensors may list lanes that the link does not use.
	SpareLanes bool `json:"spare_lanes,omitempty"`

	Celsius    *Sensor `json:"celsius,omitempty"`
	Millivolts *Sensor `json:"millivolts,omitempty"`
	BiasMA     *Sensor `json:"bias_ma,omitempty"`
	RxDBm      *Sensor `json:"rx_dbm,omitempty"`
	TxDBm      *Sensor `json:"tx_dbm,omitempty"`
}

// Sensor has a reading for each lane, or one for the module, and the module's own thresholds.
type Sensor struct {
	Lanes   []float64 `json:"lanes"`
	Alarm   *Range    `json:"alarm,omitempty"`
	Warning *Range    `json:"warning,omitempty"`
}

// Range is a low and a high threshold.
type Range [2]float64

// between gives nil for thresholds that are missing, or that the maker left blank.
func between(low, high *float64) *Range {
	if low == nil || high == nil || *low >= *high {
		return nil
	}
	return &Range{*low, *high}
}

func (r *Range) excludes(value float64) bool { return r != nil && (value < r[0] || value > r[1]) }

func (s *Sensor) lanes() []float64 { return rule.Value(s).Lanes }

func (s *Sensor) highest() *float64 {
	if len(s.lanes()) == 0 {
		return nil
	}
	return new(slices.Max(s.Lanes))
}

func (s *Sensor) lit(lane int) bool { return lane < len(s.lanes()) && s.Lanes[lane] > dark }

func (s *Sensor) anyLit() bool { return s.highest() != nil && *s.highest() > dark }

// Model is the maker and the part number.
func (m *Module) Model() string { return text.Join(" ", m.Vendor, m.PartNumber) }

// inUse is false for a lane that neither sends nor receives. The link does not use it, or the module has no such lane.
func (m *Module) inUse(lane int) bool { return m.RxDBm.lit(lane) || m.TxDBm.lit(lane) }

// Judged is false for an optical module that gives no received power, or no thresholds for it.
func (m *Module) Judged() bool {
	return m.Kind == Copper || rule.Value(m.RxDBm).Alarm != nil && (m.RxDBm.anyLit() || m.TxDBm.anyLit())
}

// Symptoms holds each sensor to the module's own thresholds, and gives at most one symptom for each.
func (m *Module) Symptoms() (all []rule.Symptom) {
	// A module that cannot measure a thing reports zero, or no light.
	sending := func(lane int) bool { return m.TxDBm.anyLit() && m.inUse(lane) }
	for _, g := range []gauge{
		{m.RxDBm, record.Say("received power"), "dBm", marginDB, fixLight, m.inUse},
		{m.TxDBm, record.Say("transmitted power"), "dBm", marginDB, fixModule, sending},
		{m.Celsius, record.Say("temperature"), "°C", marginCelsius, fixHeat,
			func(lane int) bool { return m.Celsius.Lanes[lane] != 0 }},
		{m.Millivolts, record.Say("supply voltage"), "mV", 0, fixModule,
			func(lane int) bool { return m.Millivolts.Lanes[lane] != 0 }},
		{m.BiasMA, record.Say("laser bias"), "mA", 0, fixModule,
			func(lane int) bool { return m.BiasMA.Lanes[lane] != 0 && m.TxDBm.lit(lane) }},
	} {
		var worst rule.Symptom
		for lane, value := range g.lanes() {
			if !g.counts(lane) {
				continue
			}
			s := g.symptom(lane)
			if spare := g.Sensor == m.RxDBm && m.SpareLanes && value <= dark && g.anyLit(); spare && s.Status != "" {
				s.Status = record.Warn
			}
			if s.Status == record.Fail && worst.Status != record.Fail || worst.Status == "" {
				worst = s
			}
		}
		if worst.Status != "" {
			all = append(all, worst)
		}
	}
	return all
}

// gauge is a sensor, and how it is graded.
type gauge struct {
	*Sensor
	what   *record.Phrase
	unit   string
	margin float64
	fix    string
	counts func(lane int) bool
}

func (g gauge) symptom(lane int) rule.Symptom {
	if g.Alarm == nil {
		return rule.Symptom{}
	}
	value, what := g.Lanes[lane], g.what
	if len(g.Lanes) > 1 {
		what = record.Say("%s on lane %d", what, lane+1)
	}
	s := rule.Symptom{Code: codeOptics, Fix: g.fix}
	switch near := cmp.Or(g.Warning, &Range{g.Alarm[0] + g.margin, g.Alarm[1] - g.margin}); {
	case g.Alarm.excludes(value):
		s.Status, s.Phrase = record.Fail, record.Say("its module's %s is %.5g %s, outside its alarm limits of %.5g to %.5g",
			what, value, g.unit, g.Alarm[0], g.Alarm[1])
	case near.excludes(value):
		s.Status, s.Phrase = record.Warn, record.Say("its module's %s is %.5g %s, close to its alarm limits of %.5g to %.5g",
			what, value, g.unit, g.Alarm[0], g.Alarm[1])
	}
	if g.unit == "dBm" && value > (g.Alarm[0]+g.Alarm[1])/2 {
		s.Fix = fixModule // dirt makes no light stronger
	}
	return s
}
