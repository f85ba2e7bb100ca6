package delivery

import (
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

func serverWithParts() *record.Fingerprint {
	return &record.Fingerprint{
		System: record.System{BoardSerial: "BRD7001"},
		CPU:    record.CPU{Serials: map[string]string{"0": "a1b2c3d4e5f60011", "1": "a1b2c3d4e5f60022"}},
		Memory: record.Memory{DIMMs: []record.DIMM{{Slot: "A1", Serial: "4F7A1C01"}, {Slot: "B1", Serial: "4F7A1C02"}}},
		GPUs:   []record.GPU{{Serial: "1659990000101", PCI: record.PCIDevice{Address: "0000:1b:00.0"}}},
		NPUs:   []record.NPU{{ID: 3, Serial: "NP77003"}},
		Disks:  []record.Disk{{Name: "nvme0n1", Serial: "S64HNE0T1"}},
	}
}

func TestWhichSwapClearsWhichFault(t *testing.T) {
	swapsOf := map[string]func(*record.Fingerprint){
		"board": func(h *record.Fingerprint) { h.System.BoardSerial = "BRD7002" },
		"cpu0":  func(h *record.Fingerprint) { h.CPU.Serials["0"] = "a1b2c3d4e5f60033" },
		"cpu1":  func(h *record.Fingerprint) { h.CPU.Serials["1"] = "a1b2c3d4e5f60033" },
		"A1":    func(h *record.Fingerprint) { h.Memory.DIMMs[0].Serial = "4F7A1C03" },
		"B1":    func(h *record.Fingerprint) { h.Memory.DIMMs[1].Serial = "4F7A1C03" },
		"gpu":   func(h *record.Fingerprint) { h.GPUs[0].Serial = "1659990000102" },
		"npu":   func(h *record.Fingerprint) { h.NPUs[0].Serial = "NP77004" },
		"drive": func(h *record.Fingerprint) { h.Disks[0].Serial = "S64HNE0T2" },
	}
	const host = "board cpu0 cpu1 A1 B1"
	for _, c := range []struct{ code, label, id, clearedBy string }{
		{"output", "socket", "1", "cpu1"},
		{"output", "numa", "0", host},
		{"output", "", "", host},
		{"host-memory", "component", "DIMM B1", "B1"},
		{"bmc-event", "component", "Memory 7", host},
		{"npu-health", "npu", "3", "npu"},
		{"drive-media", "disk", "nvme0n1", "drive"},
		{"pcie-errors", "gpu", "0000:1b:00.0", "gpu board"},
		{"xid", "", "", host + " gpu npu"},
	} {
		f := record.Finding{Code: c.code, Labels: record.Labels{c.label: c.id}}
		faults := []fault{faultOf(f, "n1", serverWithParts(), false)}
		for name, swap := range swapsOf {
			now := serverWithParts()
			swap(now)
			if cleared := (servers{"n1": now}).standing(faults) == nil; cleared != strings.Contains(c.clearedBy, name) {
				t.Errorf("%+v: after a new %s, cleared is %t", c, name, cleared)
			}
		}
	}
}

func TestFaultOfACPUWithNoSerialSaysSo(t *testing.T) {
	before, now := serverWithParts(), serverWithParts()
	before.CPU.Serials, now.Memory.DIMMs[0].Serial = nil, "4F7A1C03"
	one := faultOf(record.Finding{Labels: record.Labels{"socket": "1"}}, "n1", before, false)
	if got := (servers{"n1": now}).standing([]fault{one}); len(got) != 1 || !strings.Contains(got[0].Message, "no serial") {
		t.Errorf("got %+v", got)
	}
}

func TestAStickOrANewlyReadSerialIsNoSwap(t *testing.T) {
	before, now := serverWithParts(), serverWithParts()
	before.CPU.Serials, before.Memory.DIMMs = nil, nil
	now.Disks = append(now.Disks, record.Disk{Name: "sda", Serial: "4C5300017", External: new(true)})
	if got := swaps(before, now); got != nil {
		t.Errorf("got %+v", got)
	}
}
