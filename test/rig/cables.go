package rig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

// Cable is how the cable in a port differs from a sound optical one. The zero value is sound.
type Cable struct {
	// Serial is by default made from the port's GUID.
	Serial string
	Copper bool
	// Celsius is by default 52, and LossDB is light that lane 3 loses on its way in.
	Celsius, LossDB float64
	// RawBER is by default 5e-10. Effective and Symbol are counts.
	RawBER            float64
	Effective, Symbol uint64
	// Minutes is the time since the counters were cleared. By default it grows with the uptime.
	Minutes float64
	// Tool is ToolAbsent, ToolHangs or ToolCutOff. Only a simulated bundle can lack the tool for a single port.
	Tool string
}

// What can be wrong with mstlink.
const (
	ToolAbsent = "absent"
	ToolHangs  = "hangs"
	ToolCutOff = "cut off"
)

// CablesKey is where a fingerprint keeps the cables that were planted. No source reads it.
const CablesKey = "rig-cables"

func planted(f *record.Fingerprint) map[string]Cable {
	return *cmp.Or(collect.Facts[map[string]Cable](f, CablesKey), &map[string]Cable{})
}

// Plug puts a cable into an adapter's port.
func Plug(f *record.Fingerprint, adapter string, cable Cable) {
	all := planted(f)
	all[adapter] = cable
	collect.SetFacts(f, CablesKey, all)
}

// CableOutput is what mstlink and smpquery print on a host, by the names that a bundle gives it.
func CableOutput(f *record.Fingerprint) collect.Raw {
	raw, cables := collect.Raw{}, planted(f)
	for i, adapter := range f.RDMA {
		if adapter.PCI == nil || adapter.PCI.Driver != "mlx5_core" || len(adapter.Ports) == 0 {
			continue
		}
		address, port, cable := adapter.PCI.Address, adapter.Ports[0], cables[adapter.Name]
		name := "_" + strings.NewReplacer(":", "-", ".", "-").Replace(address)
		if _, answered := raw["link"+name]; answered { // a further device of one PCI function
			continue
		}
		out := collect.Output{
			Command: []string{"mstlink", "-d", address, "--json", "-m", "-c"},
			Text:    cable.mstlink(adapter, or0(f.UptimeSeconds)),
		}
		switch cable.Tool {
		case ToolAbsent:
			out = collect.Output{Failure: collect.FailureAbsent, Why: "mstlink or mlxlink is not installed"}
		case ToolHangs:
			out.Text, out.Failure, out.Why = "", collect.FailureError, "mstlink: no answer within 30s"
		case ToolCutOff:
			out.Text = out.Text[:len(out.Text)/2] + "\n"
		}
		raw["link"+name] = out
		if port.LinkLayer != record.InfiniBand || port.PhysicalState != "linkup" || adapter.Management {
			continue
		}
		query := func(what string) []string {
			return []string{"smpquery", "--Ca=" + adapter.Name, "--Port=1", "--Direct", what, "0,1"}
		}
		raw["peer"+name] = collect.Output{Command: query("nodeinfo"), Text: fmt.Sprintf(
			"# Node info: DR path slid 65535; dlid 65535; 0,1\nNodeType:........................Switch\n"+
				"Guid:............................0xfc6a1c0300a1b2%02x\nLocalPort:.......................%d\n",
			i, 1+or0(port.LID)/16%64)}
		raw["name"+name] = collect.Output{
			Command: query("nodedesc"), Text: fmt.Sprintf("Node Description:.........................leaf-%02d\n", i+1),
		}
	}
	return raw
}

func (c Cable) mstlink(adapter record.Adapter, uptime float64) string {
	port := adapter.Ports[0]
	link := map[string]any{"State": "Polling", "Speed": "N/A", "Width": "N/A"}
	module := map[string]any{"Cable Type": "N/A", "Vendor Serial Number": "N/A", "Temperature [C]": "N/A"}
	counters := map[string]any{"Time Since Last Clear [Min]": "N/A", "Effective Physical Errors": "N/A"}
	up := port.PhysicalState == "linkup"
	if (up || c != Cable{}) && !adapter.Management {
		c.describe(module, port.GUID)
	}
	if up {
		gbps, minutes := or0(port.RateGbps), cmp.Or(c.Minutes, 2+uptime/60)
		width, generation, _ := strings.Cut(cmp.Or(port.Lanes, "4X NDR"), " ")
		link = map[string]any{"State": "Active", "Speed": fmt.Sprint(gbps, "G"), "Width": strings.ToLower(width)}
		lane := fmt.Sprintf("%.0f", cmp.Or(c.RawBER, 5e-10)*gbps*1e9*60*minutes/4)
		counters = map[string]any{
			"Time Since Last Clear [Min]":  fmt.Sprintf("%.1f", minutes),
			"Effective Physical Errors":    strconv.FormatUint(c.Effective, 10),
			"Raw Physical Errors Per Lane": map[string]any{"values": []string{lane, lane, lane, lane}},
		}
		if port.LinkLayer == record.InfiniBand {
			link["Speed"], counters["Symbol Errors"] = "IB-"+generation, strconv.FormatUint(c.Symbol, 10)
			counters["Link Down Counter"] = strconv.FormatUint(port.Counters["link_downed"], 10)
			counters["Link Error Recovery Counter"] = strconv.FormatUint(port.Counters["link_error_recovery"], 10)
		}
	}
	printed, _ := json.MarshalIndent(map[string]any{
		"result": map[string]any{"output": map[string]any{
			"Operational Info": link, "Module Info": module, "Physical Counters and BER Info": counters,
		}},
		"status": map[string]any{"code": 0, "message": "success"},
	}, "", " ")
	return string(printed) + "\n"
}

func (c Cable) describe(module map[string]any, guid string) {
	digits := strings.ToUpper(strings.ReplaceAll(guid, ":", ""))
	module["Vendor Name"] = "EXAMPLE"
	module["Vendor Serial Number"] = cmp.Or(c.Serial, "EX"+digits[max(len(digits)-8, 0):])
	if c.Copper {
		module["Cable Type"], module["Vendor Part Number"] = "Passive copper cable", "OSFP-DAC-2M"
		module["Temperature [C]"], module["Rx Power Current [dBm]"] = "0 [0..0]", "0,0,0,0 [0..0]"
		return
	}
	module["Cable Type"], module["Vendor Part Number"] = "Optical Module (separated)", "OSFP-SR4"
	module["Temperature [C]"] = fmt.Sprintf("%.0f [-5..75]", cmp.Or(c.Celsius, 52))
	module["Voltage [mV]"] = "3271.4 [2970..3630]"
	module["Bias Current [mA]"] = "8.512,8.470,8.496,8.530 [4.5..11]"
	module["Rx Power Current [dBm]"] = fmt.Sprintf("1.204,0.987,%.3f,1.318 [-8.4..6]", max(1.1-c.LossDB, -40))
	module["Tx Power Current [dBm]"] = "1.871,1.790,1.925,1.846 [-6.6..6]"
}

// cables writes scripts that answer as mstlink and smpquery do, and refuse any other arguments.
func (w tree) cables(f *record.Fingerprint) {
	cases := map[string]string{}
	for _, out := range CableOutput(f) {
		if out.Command == nil {
			continue
		}
		answer := "printf %s '" + out.Text + "'"
		if out.Failure != "" {
			answer = "exec sleep 600"
		}
		cases[out.Command[0]] += fmt.Sprintf("'%s') %s ;;\n", strings.Join(out.Command[1:], " "), answer)
	}
	for tool, answers := range cases {
		w.script("usr/sbin/"+tool, "case \"$*\" in\n"+answers+"*) echo \"-E- Not simulated: $*\" >&2; exit 1 ;;\nesac\n")
	}
}
