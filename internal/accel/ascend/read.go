package ascend

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

// read works out the driver and the NPUs from the tools' output. It keeps only their sysfs entries from f.
func read(raw collect.Raw, f *record.Fingerprint) {
	sysfs := map[string]record.PCIDevice{}
	for _, npu := range f.NPUs {
		sysfs[npu.PCI.Address] = npu.PCI
	}
	f.Ascend = record.Driver{State: record.DriverOK, Version: collect.Pairs(raw[rawVersion].Text, "=")["version"]}
	f.NPUs = nil
	info, installed := raw[rawInfo]
	if !installed {
		f.Ascend.State, f.Ascend.Why = record.DriverAbsent, "npu-smi is not installed"
		return
	}
	version, npus, layoutErr := parseNPUTable(info.Text)
	f.Ascend.Version = cmp.Or(f.Ascend.Version, version)
	if info.Failure != "" || layoutErr != nil {
		f.Ascend.State, f.Ascend.Why = failure(info, raw[rawManager].Failure, layoutErr)
	}
	for _, npu := range npus {
		if device, known := sysfs[npu.PCI.Address]; known {
			npu.PCI = device
		}
		f.Unread = append(f.Unread, readBoard(raw, &npu)...)
		f.Unread = append(f.Unread, readBin(raw, &npu)...)
		f.Unread = append(f.Unread, readPort(raw, &npu)...)
		f.NPUs = append(f.NPUs, npu)
	}
	slices.SortFunc(f.NPUs, func(a, b record.NPU) int { return cmp.Compare(a.ID, b.ID) })
}

// failure tells a broken driver from one that this user, or this release, cannot ask.
func failure(info collect.Output, manager collect.Failure, layout error) (record.DriverState, string) {
	switch {
	case info.Failure == collect.FailureInterrupted:
		return record.DriverUnasked, "interrupted before npu-smi answered"
	case manager == collect.FailureAbsent:
		return record.DriverAbsent, "the Ascend kernel module is not loaded: there is no /dev/davinci_manager"
	case manager == collect.FailureDenied, info.Failure == collect.FailureDenied:
		return record.DriverUnasked, "this user may not ask the Ascend driver: run as root"
	case strings.Contains(info.Text, "-8020"):
		return record.DriverUnasked, "the NPUs are in use by a container (npu-smi error -8020): stop it"
	case info.Failure != "":
		return record.DriverBroken, "npu-smi info: " + info.Why
	case strings.Contains(info.Text, "|"):
		return record.DriverUnasked, fmt.Sprintf("npu-smi info: %v", layout)
	}
	return record.DriverBroken, fmt.Sprintf("npu-smi info printed no table but %q", collect.OneLine(info.Text))
}

// whyUnread explains an output that lacks what it was asked for.
func whyUnread(out collect.Output) string {
	switch out.Failure {
	case "":
		return fmt.Sprintf("it printed %q", collect.OneLine(out.Text))
	case collect.FailureDenied:
		return "permission denied: run as root"
	}
	return out.Why
}

func readBoard(raw collect.Raw, npu *record.NPU) []record.Gap {
	out := raw[chipOutput("board", npu.ID)]
	board := collect.Pairs(out.Text, ":")
	npu.Serial, npu.Firmware = collect.Stated(board["serial number"]), collect.Stated(board["firmware version"])
	npu.Slot = collect.Stated(board["slot id"])
	if _, answered := board["npu id"]; answered && out.Failure == "" {
		return nil
	}
	return []record.Gap{{What: fmt.Sprintf("NPU %d board", npu.ID), Why: "npu-smi: " + whyUnread(out)}}
}

// readBin reads what tells one bin of a chip from another. Older bundles lack these outputs.
func readBin(raw collect.Raw, npu *record.NPU) (gaps []record.Gap) {
	if out, asked := raw[rawMap]; asked {
		if npu.LogicalID = logicalID(out.Text, *npu); npu.LogicalID == nil {
			gaps = append(gaps, record.Gap{What: "NPU logical IDs", Why: "npu-smi info -m: " + whyUnread(out)})
		}
	}
	if out, asked := raw[chipOutput("common", npu.ID)]; asked {
		chip := commonOf(out.Text, npu.Chip)
		npu.Cores = collect.Positive(rule.Value(collect.Whole(chip["aicore count"])))
		npu.MaxClockMHz = collect.Positive(rule.Value(collect.Whole(chip["aicore freq(mhz)"])))
		if (npu.Cores == nil || npu.MaxClockMHz == nil) && !is310(*npu) {
			gaps = append(gaps, record.Gap{What: fmt.Sprintf("NPU %d cores", npu.ID), Why: "npu-smi: " + whyUnread(out)})
		}
	}
	return gaps
}

func readPort(raw collect.Raw, npu *record.NPU) (gaps []record.Gap) {
	if is310(*npu) {
		return nil
	}
	if _, installed := raw[chipOutput("link", npu.ID)]; !installed {
		return []record.Gap{{What: "NPU network ports", Why: "hccn_tool is not installed"}}
	}
	answer := func(query, key string) string {
		out := raw[chipOutput(query, npu.ID)]
		value, ok := collect.Pairs(out.Text, ":")[key]
		if !ok && !strings.Contains(out.Text, "no ip was preset") { // that is an answer: the port has no address
			gaps = append(gaps, record.Gap{
				What: fmt.Sprintf("NPU %d network port", npu.ID), Why: "hccn_tool -" + query + ": " + whyUnread(out),
			})
		}
		return value
	}
	if link := strings.ToUpper(answer("link", "link status")); link == "UP" || link == "DOWN" {
		npu.LinkUp = new(link == "UP")
	}
	if speed := collect.Whole(strings.TrimSuffix(answer("speed", "speed"), " Mb/s")); speed != nil {
		npu.LinkGbps = new(float64(*speed) / 1000)
	}
	npu.NetHealth = answer("net_health", "net health status")
	if ip, err := netip.ParseAddr(answer("ip", "ipaddr")); err == nil {
		npu.IP = ip.String()
	}
	return gaps
}
