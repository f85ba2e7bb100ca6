package manifests

import (
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

func TestExpectRefusals(t *testing.T) {
	for order, want := range map[string]string{
		"{}":                                        "orders nothing",
		"{gpu: {}}":                                 "orders nothing",
		"{gpu: {count: -1}}":                        "0 or more",
		"{gpu: {model: NVIDIA}}":                    "names no model",
		"{gpu: {driver: '< 580'}}":                  "not a version",
		"{rdma: {rate: 400 Gb/s}}":                  "give ports",
		"{rdma: {ports: 8, rate: 50 GB/s}}":         "wrong kind of unit",
		"{rdma: {ports: 8, link: omnipath}}":        "unknown link layer",
		"{rdma: {ports: 8, names: 'mlx5_['}}":       "pattern",
		"{rdma: {ports: 2, adapters: 4}}":           "more than 2 ports",
		"{memory: 2048}":                            "no unit",
		"{disks: {count: 1, kind: hdd, new: true}}": "NVMe drives only",
		"{disks: {count: 1, max_hours: 0}}":         "give 1 or more",
		"{disks: {count: 1, size: 0 TB}}":           "too small",
	} {
		if _, _, err := ParseSuite([]byte("name: a\nbenchmarks: [{use: gemm}]\nexpect: " + order)); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", order, err, want)
		}
	}
}

func TestVersionsSurviveWritingOut(t *testing.T) {
	suite, _, err := ParseSuite([]byte("name: a\nbenchmarks: [{use: gemm}]\nexpect: {gpu: {driver: 550.90, vbios: 096}}"))
	if err == nil {
		suite.Benchmarks[0].With = nil
		suite, _, err = ParseSuite(suite.YAML())
	}
	if err != nil || suite.Expect.GPU.Driver != "550.90" || suite.Expect.GPU.VBIOS != "096" {
		t.Errorf("%v: %s", err, suite.YAML())
	}
}

func TestIdentify(t *testing.T) {
	table, err := BuiltInHardware()
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		id, name, ordered string
		want              record.Status
	}{
		{"2335", "", "H200 SXM", record.Pass}, {"2335", "", "nvidia h200-sxm5-141GB", record.Pass},
		{"2335", "", "HGX H200", record.Pass},
		{"2335", "", "H200SXM", record.Pass}, {"2335", "", "10DE:2335", record.Pass},
		{"233b", "NVIDIA H200", "H200 SXM", record.Fail},
		{"2335", "", "H200 NVL", record.Fail}, {"2335", "", "H20", record.Fail}, {"2335", "", "SXM", record.Fail},
		{"20b0", "", "A100 SXM4 80 GB", record.Fail}, {"20b2", "", "A100-SXM4-80GB", record.Pass},
		{"2331", "", "H100 PCI-E", record.Pass},
		{"2684", "", "GeForce RTX4090", record.Pass}, {"2329", "", "H20 SXM", record.Pass},
		{"26b9", "", "L40", record.Fail},
		{"ffff", "NVIDIA A30", "a30", record.Pass}, {"ffff", "NVIDIA A30", "H200 SXM", record.Fail},
		{"ffff", "NVIDIA H200", "H200 SXM", record.Incomplete},
	} {
		if _, got := table.Identify(test.ordered, record.PCIDevice{Vendor: "10de", Device: test.id}, test.name, nil); got != test.want {
			t.Errorf("%v: %s", test, got)
		}
	}
}

func TestVersionMatches(t *testing.T) {
	for ordered, want := range map[string]bool{
		"580": true, "580.95.5": true, ">= 570.124": true, ">=580.95": true, "58": false, "580.9": false, ">= 580.105": false, "580.95.05.1": false,
	} {
		if VersionMatches(ordered, "580.95.05") != want {
			t.Errorf("%s: want %v", ordered, want)
		}
	}
}

func TestIdentifyTellsLookalikesApart(t *testing.T) {
	table := builtInTable(t)
	for _, test := range []struct {
		ordered, id, name string
		want              record.Status
	}{
		{"RTX 4090", "2685", "NVIDIA GeForce RTX 4090 D", record.Fail},
		{"RTX 4090D", "2685", "NVIDIA GeForce RTX 4090 D", record.Pass},
		{"RTX 4090 D", "2684", "NVIDIA GeForce RTX 4090", record.Fail},
		{"RTX PRO 6000 Workstation", "2bb4", "", record.Fail},
		{"RTX PRO 6000 Max-Q", "2bb4", "", record.Pass},
		{"RTX 6000", "2bb5", "", record.Fail},
		{"L40S", "26b5", "NVIDIA L40", record.Fail},
		{"B300", "3182", "NVIDIA B300 SXM6 AC", record.Pass},
		{"NVIDIA B300 SXM6 AC", "3182", "NVIDIA B300 SXM6 AC", record.Pass},
		{"B200", "2941", "NVIDIA GB200", record.Fail},
		{"GH200 480GB", "2342", "NVIDIA GH200 480GB", record.Pass},
		{"GH200 144GB", "2342", "NVIDIA GH200 480GB", record.Fail},
		{"H20 141GB", "232c", "NVIDIA H20-3e", record.Pass},
		{"H20-3e", "2329", "NVIDIA H20", record.Fail},
	} {
		device := record.PCIDevice{Vendor: "10de", Device: test.id}
		if _, got := table.Identify(test.ordered, device, test.name, nil); got != test.want {
			t.Errorf("%s ordered and %s delivered is %s", test.ordered, test.id, got)
		}
	}
}
