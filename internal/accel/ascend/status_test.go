package ascend

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/collect/cable"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/test/tier"
)

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestPublicSamples(t *testing.T) {
	dir := filepath.Join(tier.PublicOutputs(t), "ascend")
	sample := func(name string) string {
		data, err := os.ReadFile(filepath.Join(dir, name+".txt"))
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	chip := func(id, card, chip int, address, name, health string, megabytes uint64) record.NPU {
		return record.NPU{ID: id, Card: card, Chip: chip, PCI: record.PCIDevice{Address: address},
			Name: name, Health: health, MemoryBytes: new(megabytes << 20)}
	}
	for name, want := range map[string][]record.NPU{
		"910b2c":      {chip(0, 0, 0, "0000:5a:00.0", "910B2C", "OK", 65536), chip(1, 1, 0, "0000:19:00.0", "910B2C", "OK", 65536)},
		"310b4-alarm": {chip(0, 0, 0, "", "310B4", "Alarm", 15609)},
		"a3": {
			chip(0, 0, 0, "0000:9c:00.0", "Ascend910", "OK", 65536), chip(1, 0, 1, "0000:9e:00.0", "Ascend910", "OK", 65536),
			chip(2, 1, 0, "0000:37:00.0", "Ascend910", "OK", 65536), chip(3, 1, 1, "0000:39:00.0", "Ascend910", "OK", 65536),
		},
	} {
		_, got, err := parseNPUTable(sample("npu-smi-info-" + name))
		same(t, err, nil)
		same(t, got, want)
	}
	for name, want := range map[string]record.NPU{
		"910a": {Firmware: "7.1.0.7.220", Slot: "0"}, "chip-910a": {Firmware: "7.1.0.7.220"}, "lost-card": {},
	} {
		var npu record.NPU
		gaps := readBoard(collect.Raw{"board-0": {Text: sample("npu-smi-board-" + name)}}, &npu)
		same(t, npu, want)
		same(t, len(gaps) > 0, name == "lost-card")
	}
	same(t, eccOf(sample("npu-smi-usages-910a"), 0)["hbm capacity(mb)"], "31129")
	same(t, parseFaults(sample("npu-smi-health-ok")), []string{})
	same(t, parseFaults(sample("npu-smi-health-alarm")), []string{"A4025021", "8C03A000", "8C084E00"})
	same(t, parsePort(sample("hccn-link-stat-down"), sample("hccn-stat-errors-trimmed")),
		rule.Counts{countLinkUps: 2, "roce_rx_err_pkt_num": 13, "roce_tx_err_pkt_num": 77})

	var npu record.NPU
	readPort(collect.Raw{"link-0": {}, "net_health-0": {Text: sample("hccn-net-health-edited")}}, &npu)
	same(t, npu.NetHealth, "Socket failed")

	module := parseOptical(sample("hccn-optical-edited"))
	same(t, module.Celsius, &cable.Sensor{Lanes: []float64{47}, Alarm: &cable.Range{0, 70}})
	same(t, module.RxDBm, &cable.Sensor{Lanes: []float64{0.08, -22.68, -0.04, 0.09}, Alarm: &cable.Range{-8.4, 5.5}})
	var said []string
	for _, s := range module.Symptoms() {
		said = append(said, string(s.Status)+": "+s.Phrase.String())
	}
	same(t, said, []string{
		"fail: its module's received power on lane 2 is -22.68 dBm, outside its alarm limits of -8.4 to 5.5",
		"fail: its module's transmitted power on lane 1 is 6.44 dBm, outside its alarm limits of -5.5 to 5.5",
	})
}

func TestUnknownLayoutsGiveNoReading(t *testing.T) {
	for _, out := range []string{
		"", "Invalid card id.", "Error Code : see the log", "hccs health status : Healthy\nhccs lane mode : [4]",
		"hccs health status : OK", "hccs health status : OK\nhccs lane mode : [x4 x4]", "HBM Double Bit Error Count : NA",
	} {
		if parseFaults(out) != nil || parseECC(out, 0) != nil || parseHCCS(out) != nil || parseOptical(out) != nil ||
			len(parsePort(out, out)) > 0 || parseSample(out, record.NPU{}).TemperatureC != nil {
			t.Errorf("%q gave a reading", out)
		}
	}
}

func TestECCAddsBothMemoriesAndDropsAWrappedCount(t *testing.T) {
	same(t, parseECC("DDR Double Bit Error Count : 1\r\nHBM Double Bit Error Count : 2\r\n"+
		"HBM Double Bit Next-Isolated Pages Count : 4294967295\r\n", 0), rule.Counts{countUncorrected: 3})
}

func TestFaultCodesAreGradedByWhatHuaweiDoesAboutThem(t *testing.T) {
	for code, want := range map[string]record.Status{
		"80E18401": record.Warn, "81078603": record.Warn, "80E20207": record.Warn,
		"80E01801": record.Fail, "80E18402": record.Fail, "8C084E00": record.Fail, "80E1": record.Fail,
	} {
		same(t, faultSymptom(code).Status, want)
	}
}

func FuzzOutputs(f *testing.F) {
	for _, seed := range []string{
		"Error Code : 80E01801 0x8c03a000", "HBM Double Bit Error Count : 1\nChip ID : 0\n",
		"hccs health status : NOK\nhccs lane mode : [4 0]\nhccs error count : [1 2]", "[devid 0]link up count : 2",
		"present : present\nRx Power0 : NaN mW\nRxPower Low Thres : 0 mW\nRxPower High Thres : 1 mW",
		"NPU ID  Chip ID  Chip Logic ID\n0  0  3", "Chip ID : 0\nTemperature(C) : 4\nNPU Real-time Power(W) : Inf",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, out string) {
		raw := collect.Raw{rawMap: {Text: out}}
		for query := range strings.FieldsSeq("health ecc hccs link_stat stat optical common") {
			raw[chipOutput(query, 0)] = collect.Output{Text: out}
		}
		host := &record.Fingerprint{NPUs: []record.NPU{{LinkUp: new(true)}}}
		readBin(raw, &host.NPUs[0])
		readStatus(raw, host)
		if _, err := json.Marshal(parseSample(out, host.NPUs[0])); err != nil || StatusesOf(host)[0] == nil {
			t.Fatalf("a reading cannot be stored: %v, %v", err, host.Unread)
		}
		rule.Apply(rule.Run{Looks: []rule.Look{{Fingerprint: host}}}, statusRules)
		section(host, host)
	})
}

func TestAnNPUThatWasNotAskedForIsForeign(t *testing.T) {
	given := record.Access{Nodes: []string{"/dev/davinci3", "/dev/davinci13", "/dev/davinci_manager"}}
	same(t, foreignNPUs(record.Devices{NPUs: []int{3}}, given, nil), []string{"/dev/davinci13"})
}
