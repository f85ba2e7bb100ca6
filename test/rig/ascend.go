package rig

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// ascend writes the driver's files, and scripts that answer as npu-smi and hccn_tool do.
func (w tree) ascend(f *record.Fingerprint) {
	if f.Ascend.Version == "" {
		return
	}
	const driver = "usr/local/Ascend/driver"
	w.files(driver, map[string]string{"version.info": AscendVersionFile(f)})
	w.files("etc",
		map[string]string{"ascend_install.info": "UserName=HwHiAiUser\nDriver_Install_Path_Param=/usr/local/Ascend"})
	for _, dir := range []string{
		driver + "/lib64/common",
		driver + "/lib64/driver", driver + "/include", "usr/local/dcmi",
	} {
		w.folder(dir)
	}
	w.nodes("davinci_manager", "devmm_svm", "hisi_hdc")

	var smi, hccn, addresses strings.Builder
	for _, answer := range append(AscendAnswers(f), AscendStatusAnswers(f)...) {
		script := &smi
		if answer.Tool == "hccn_tool" {
			script = &hccn
		}
		fmt.Fprintf(script, "'%s') cat <<'END'\n%s\nEND\n;;\n", answer.Arguments, answer.Output)
	}
	for _, npu := range f.NPUs {
		w.nodes(fmt.Sprint("davinci", npu.ID))
		if npu.LinkUp != nil && npu.IP != "" {
			fmt.Fprintf(&addresses, "address_%d=%s\nnetmask_%[1]d=255.255.255.0\n", npu.ID, npu.IP)
		}
	}
	const script = "case \"$*\" in\n%s*) echo \"Invalid parameter: $*\"; exit 1 ;;\nesac\n"
	w.script("usr/local/bin/npu-smi", fmt.Sprintf(script, &smi))
	w.script(driver+"/tools/hccn_tool", fmt.Sprintf(script, &hccn))
	w.bytes("etc/hccn.conf", []byte(addresses.String()))
}

// AscendVersionFile is the content of the driver's version.info.
func AscendVersionFile(f *record.Fingerprint) string {
	return "Version=" + f.Ascend.Version + "\nascendhal_version=7.35.23"
}

// Answer is what a tool prints for some arguments. Name is what a bundle calls that output.
type Answer struct{ Name, Tool, Arguments, Output string }

// AscendAnswers lists what npu-smi and hccn_tool print on a host.
func AscendAnswers(f *record.Fingerprint) []Answer {
	answers := []Answer{{"info", "npu-smi", "info", npuTable(f)}, {"map", "npu-smi", "info -m", npuMap(f)}}
	for _, npu := range f.NPUs {
		board := keyed([][2]string{
			{"NPU ID", fmt.Sprint(npu.Card)}, {"Model", ""}, {"Manufacturer", "Huawei"}, {"Serial Number", npu.Serial},
			{"Software Version", f.Ascend.Version}, {"Firmware Version", npu.Firmware},
			{"PCIe Bus Info", strings.ToUpper(npu.PCI.Address)}, {"Slot ID", npu.Slot},
		})
		answers = append(answers,
			Answer{fmt.Sprint("board-", npu.ID), "npu-smi", fmt.Sprint("info -t board -i ", npu.Card), board},
			Answer{fmt.Sprint("common-", npu.ID), "npu-smi", fmt.Sprint("info -t common -i ", npu.Card), npuCommon(f, npu.Card)})
		if npu.LinkUp == nil {
			continue
		}
		link, speed, ip := "DOWN", "Unknown!", "Get ipconf failed, because no ip was preset there!"
		if *npu.LinkUp {
			link = "UP"
		}
		if npu.LinkGbps != nil {
			speed = fmt.Sprintf("%.0f Mb/s", *npu.LinkGbps*1000)
		}
		if npu.IP != "" {
			ip = "ipaddr:" + npu.IP + "\nnetmask:255.255.255.0"
		}
		for _, query := range [][2]string{
			{"link", "link status: " + link}, {"speed", "Speed: " + speed},
			{"net_health", "net health status: " + npu.NetHealth}, {"ip", ip},
		} {
			answers = append(answers, Answer{
				fmt.Sprint(query[0], "-", npu.ID), "hccn_tool", fmt.Sprintf("-i %d -%s -g", npu.ID, query[0]), query[1],
			})
		}
	}
	return answers
}

// keyed gives npu-smi's lines of a key and a value.
func keyed(rows [][2]string) string {
	var lines strings.Builder
	for _, row := range rows {
		fmt.Fprintf(&lines, "\t%-30s : %s\n", row[0], cmp.Or(row[1], "NA"))
	}
	return lines.String()
}

func npuMap(f *record.Fingerprint) string {
	var table strings.Builder
	row := func(cells ...any) { fmt.Fprintf(&table, "\t%-30v %-30v %-30v %-30v\n", cells...) }
	row("NPU ID", "Chip ID", "Chip Logic ID", "Chip Name")
	for _, npu := range f.NPUs {
		row(npu.Card, npu.Chip, cmp.Or(show("%d", npu.LogicalID), "-"), "Ascend "+npu.Name)
		if dies := len(f.Dies(npu.Card)); npu.Chip == dies-1 {
			row(npu.Card, dies, "-", "Mcu")
		}
	}
	return table.String()
}

func npuCommon(f *record.Fingerprint, card int) string {
	dies := f.Dies(card)
	out := keyed([][2]string{{"NPU ID", fmt.Sprint(card)}, {"Chip Count", fmt.Sprint(len(dies))}})
	for _, die := range dies {
		out += "\n" + keyed([][2]string{
			{"Chip ID", fmt.Sprint(die.Chip)}, {"HBM Usage Rate(%)", "4"}, {"Aicore Usage Rate(%)", "0"},
			{"Aicore Freq(MHZ)", show("%d", die.MaxClockMHz)}, {"Aicore curFreq(MHZ)", "800"},
			{"Aicore Count", show("%d", die.Cores)}, {"Temperature(C)", "38"}, {"NPU Real-time Power(W)", "93.4"},
		})
	}
	return out + "\n" + keyed([][2]string{{"Chip Name", "mcu"}, {"Temperature(C)", "31"}})
}

// AscendA3 is a server with eight A3 modules of the 9382 bin. Each has two dies, which share its serial and its slot.
func AscendA3() *record.Fingerprint {
	f := Ascend()
	f.Hostname, f.System.Product, f.Ascend.Version = "atlas-a3-01", "ES-830 NPU", "25.2.0"
	modules := f.NPUs
	f.NPUs, f.Accelerators = nil, nil
	for id := range 16 {
		die := func() record.PCIDevice {
			return behindSwitch(id/2, 2+id%2, "19e5", "d803", "120000", "devdrv_device_driver", 5)
		}
		f.Accelerators = append(f.Accelerators, record.Accelerator{Kind: record.KindNPU, PCI: die()})
		f.NPUs = append(f.NPUs, record.NPU{
			ID: id, Card: id / 2, Chip: id % 2, LogicalID: new(id), Slot: fmt.Sprint(id / 2), PCI: die(),
			Name: "Ascend910", Serial: modules[id/2].Serial, Firmware: "7.7.0.6.236", Health: "OK",
			MemoryBytes: new(uint64(64 << 30)), Cores: new(24), MaxClockMHz: new(1800),
			LinkUp: new(true), LinkGbps: new(200.0), NetHealth: "Success", IP: fmt.Sprint("198.51.100.", 10+id),
		})
	}
	return withNPUStatuses(f)
}

func npuTable(f *record.Fingerprint) string {
	var table strings.Builder
	rule := func(s string) {
		fmt.Fprintf(&table, "+%s+%s+%s+\n", strings.Repeat(s, 27), strings.Repeat(s, 15), strings.Repeat(s, 54))
	}
	row := func(first, second any, middle, last string) {
		fmt.Fprintf(&table, "| %-5v %-19v | %-13s | %-52s |\n", first, second, middle, last)
	}
	rule("-")
	fmt.Fprintf(&table, "| npu-smi %-24s Version: %-54[1]s |\n", f.Ascend.Version)
	rule("-")
	row("NPU", "Name", "Health", "Power(W)    Temp(C)           Hugepages-Usage(page)")
	row("Chip", "", "Bus-Id", "AICore(%)   Memory-Usage(MB)  HBM-Usage(MB)")
	rule("=")
	for _, npu := range f.NPUs {
		physical := ""
		if npu.ID != npu.Card {
			physical = fmt.Sprint(npu.ID)
		}
		row(npu.Card, npu.Name, npu.Health, "93.4        38                0    / 0")
		row(npu.Chip, physical, cmp.Or(strings.ToUpper(npu.PCI.Address), "NA"),
			fmt.Sprint("0           0    / 0          3205 / ", or0(npu.MemoryBytes)>>20))
		rule("=")
	}
	rule("-")
	row("NPU", "Chip", "Process id", "Process name             | Process memory(MB)")
	rule("=")
	for _, npu := range f.NPUs {
		fmt.Fprintf(&table, "| No running processes found in NPU %-62d |\n", npu.Card)
		rule("=")
	}
	return strings.TrimSuffix(table.String(), "\n")
}
