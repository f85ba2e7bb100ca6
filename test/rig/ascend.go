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
	w.files(driver, map[string]string{"version.info": "Version=" + f.Ascend.Version + "\nascendhal_version=7.35.23"})
	w.files("etc", map[string]string{"ascend_install.info": "UserName=HwHiAiUser\nDriver_Install_Path_Param=/usr/local/Ascend"})
	for _, dir := range []string{driver + "/lib64/common", driver + "/lib64/driver", driver + "/include", "usr/local/dcmi"} {
		w.folder(dir)
	}
	w.nodes("davinci_manager", "devmm_svm", "hisi_hdc")

	var smi, hccn, addresses strings.Builder
	answer := func(script *strings.Builder, arguments, output string) {
		fmt.Fprintf(script, "'%s') cat <<'END'\n%s\nEND\n;;\n", arguments, output)
	}
	answer(&smi, "info", npuTable(f))
	for _, npu := range f.NPUs {
		w.nodes(fmt.Sprint("davinci", npu.ID))
		var board string
		for _, row := range [][2]string{
			{"NPU ID", fmt.Sprint(npu.Card)}, {"Model", ""}, {"Manufacturer", "Huawei"}, {"Serial Number", npu.Serial},
			{"Software Version", f.Ascend.Version}, {"Firmware Version", npu.Firmware}, {"PCIe Bus Info", strings.ToUpper(npu.PCI.Address)},
		} {
			board += fmt.Sprintf("\t%-31s: %s\n", row[0], cmp.Or(row[1], "NA"))
		}
		answer(&smi, fmt.Sprint("info -t board -i ", npu.Card), board)

		if npu.LinkUp == nil {
			continue
		}
		ip := "Get ipconf failed, because no ip was preset there!"
		if npu.IP != "" {
			ip = "ipaddr:" + npu.IP + "\nnetmask:255.255.255.0"
			fmt.Fprintf(&addresses, "address_%d=%s\nnetmask_%[1]d=255.255.255.0\n", npu.ID, npu.IP)
		}
		speed := "Unknown!"
		if npu.LinkGbps != nil {
			speed = fmt.Sprintf("%.0f Mb/s", *npu.LinkGbps*1000)
		}
		answer(&hccn, fmt.Sprint("-i ", npu.ID, " -link -g"), "link status: "+map[bool]string{true: "UP", false: "DOWN"}[*npu.LinkUp])
		answer(&hccn, fmt.Sprint("-i ", npu.ID, " -speed -g"), "Speed: "+speed)
		answer(&hccn, fmt.Sprint("-i ", npu.ID, " -net_health -g"), "net health status: "+npu.NetHealth)
		answer(&hccn, fmt.Sprint("-i ", npu.ID, " -ip -g"), ip)
	}
	const script = "case \"$*\" in\n%s*) echo \"Invalid parameter: $*\"; exit 1 ;;\nesac\n"
	w.script("usr/local/bin/npu-smi", fmt.Sprintf(script, &smi))
	w.script(driver+"/tools/hccn_tool", fmt.Sprintf(script, &hccn))
	w.bytes("etc/hccn.conf", []byte(addresses.String()))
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
