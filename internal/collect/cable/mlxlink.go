package cable

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// mostLanes bounds what a bundle can make us keep.
const mostLanes = 16

// field is a value of mlxlink. One that is a list has commas between its items, as older cards print it.
type field string

func (f *field) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		unquoted, _ := jsontext.AppendUnquote(nil, data) // it replaces what is not UTF-8
		*f = field(unquoted)
	} else if list := new(struct{ Values []string }); data[0] == '{' && record.Unmarshal(data, list) == nil {
		*f = field(strings.Join(list.Values, ","))
	}
	return nil
}

// stated gives what a device says of itself, fit to be kept and shown.
func stated[T ~string](s T) string { return text.Clip(collect.Stated(string(s)), 64) }

// parseMlxlink reads what `mlxlink --json -m -c` prints. It keeps each section that is whole.
func parseMlxlink(printed string, link *Link) error {
	var all struct {
		Result struct {
			Output struct {
				Link     map[string]field `json:"Operational Info"`
				Module   map[string]field `json:"Module Info"`
				Counters map[string]field `json:"Physical Counters and BER Info"`
			}
		}
		Status struct {
			Code    int
			Message string
		}
	}
	// Warnings may come first. After an error, output is "N/A" and no object.
	printed = printed[max(strings.Index(printed, "{"), 0):]
	blank := all
	err := record.Unmarshal([]byte(printed), &all)
	if err != nil {
		// This decoder is slower, but goes on past a value of another type, and stops before what follows the JSON.
		all = blank
		err = json.NewDecoder(strings.NewReader(printed)).Decode(&all)
	}
	if _, otherType := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !otherType {
		return errors.New("the output of mstlink or mlxlink is cut off, or is no JSON")
	}
	out := all.Result.Output
	if _, link.Listed = out.Module["Vendor Serial Number"]; link.Listed {
		link.Module = mlxlinkModule(out.Module)
	}
	link.Errors = mlxlinkErrors(out.Link, out.Counters)
	switch {
	case all.Status.Code != 0:
		return fmt.Errorf("mstlink or mlxlink says: %s", all.Status.Message)
	case !link.Listed:
		return errors.New("mstlink or mlxlink printed nothing of the module")
	case link.Errors == nil && out.Link["State"] == "Active":
		return errors.New("mstlink or mlxlink printed no counters, or does not know the link's speed")
	}
	return nil
}

func mlxlinkModule(fields map[string]field) *Module {
	m := &Module{
		Vendor: stated(fields["Vendor Name"]), PartNumber: stated(fields["Vendor Part Number"]),
		Serial:  stated(fields["Vendor Serial Number"]),
		Celsius: mlxlinkSensor(fields["Temperature [C]"]), Millivolts: mlxlinkSensor(fields["Voltage [mV]"]),
	}
	switch kind := strings.ToLower(stated(fields["Cable Type"])); {
	case m.Vendor+m.PartNumber+m.Serial == "" && m.Celsius == nil:
		return nil
	// An active cable is "active copper / optics", and only its technology says which.
	case strings.HasPrefix(kind, "passive"), strings.HasPrefix(kind, "twisted"),
		strings.Contains(strings.ToLower(string(fields["Cable Technology"])), "copper"):
		m.Kind = Copper
		return m
	case kind != "":
		m.Kind = Optical
	}
	m.BiasMA = mlxlinkSensor(fields["Bias Current [mA]"])
	m.RxDBm = mlxlinkSensor(fields["Rx Power Current [dBm]"])
	m.TxDBm = mlxlinkSensor(fields["Tx Power Current [dBm]"])
	return m
}

// mlxlinkSensor reads "3.583,3.253 [-9.914..6.999]": each lane, and then the module's alarm thresholds.
func mlxlinkSensor(f field) *Sensor {
	lanes, limits, _ := strings.Cut(string(f), "[")
	s := &Sensor{}
	for lane := range strings.SplitSeq(lanes, ",") {
		value := number(lane)
		if value == nil || len(s.Lanes) == mostLanes {
			return nil
		}
		s.Lanes = append(s.Lanes, *value)
	}
	low, high, _ := strings.Cut(strings.TrimSuffix(limits, "]"), "..")
	s.Alarm = between(number(low), number(high))
	return s
}

// number reads a finite number. The tools print no light as -inf or as -40 dBm.
func number(s string) *float64 {
	value, err := strconv.ParseFloat(strings.TrimSpace(s), 64)
	switch {
	case err != nil || math.IsNaN(value) || math.IsInf(value, 1):
		return nil
	case math.IsInf(value, -1):
		value = noLight
	}
	return &value
}

func mlxlinkErrors(link, counters map[string]field) *Errors {
	minutes := number(string(counters["Time Since Last Clear [Min]"]))
	effective := collect.Scaled(string(counters["Effective Physical Errors"]), 1)
	gbps := rateOf(string(link["Speed"]), string(link["Width"]))
	if minutes == nil || *minutes < 0 || effective == nil || gbps == 0 {
		return nil
	}
	e := &Errors{
		Speed: stated(link["Speed"]), Gbps: gbps, Minutes: *minutes, Effective: *effective,
		Symbol:     collect.Scaled(string(counters["Symbol Errors"]), 1),
		Downs:      collect.Scaled(string(counters["Link Down Counter"]), 1),
		Recoveries: collect.Scaled(string(counters["Link Error Recovery Counter"]), 1),
	}
	for lane := range strings.SplitSeq(string(counters["Raw Physical Errors Per Lane"]), ",") {
		if count := collect.Scaled(lane, 1); count != nil && len(e.Raw) < mostLanes {
			e.Raw = append(e.Raw, *count)
		}
	}
	return e
}

var ethernetSpeed = regexp.MustCompile(`^(\d{1,4}(?:\.5)?)G`)

// rateOf gives Gb/s from "400G" or "100GbE", or from "IB-NDR" and "4x". It is 0 if unknown.
func rateOf(speed, width string) float64 {
	if match := ethernetSpeed.FindStringSubmatch(speed); match != nil {
		return *number(match[1])
	}
	lanes := collect.Whole(strings.TrimSuffix(width, "x"))
	if lanes == nil || *lanes > mostLanes {
		return 0
	}
	return float64(*lanes) * map[string]float64{
		"IB-SDR": 2.5, "IB-DDR": 5, "IB-QDR": 10, "IB-FDR10": 10, "IB-FDR": 14, "IB-EDR": 25, "IB-HDR": 50,
		"IB-NDR": 100, "IB-XDR": 200,
	}[speed]
}
