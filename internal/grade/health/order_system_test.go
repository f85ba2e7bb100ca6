package health

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/manifests"
)

func equipped() *host {
	h := server()
	h.System.BIOSVersion, h.OS.Name, h.OS.Kernel = "2.1a", "Rocky Linux 8.9 (Green Obsidian)", "5.15.0-105-generic"
	h.NPUs = []record.NPU{{Name: "910B4", MemoryBytes: new(uint64(32 << 30))}}
	for i := range 4 {
		h.Memory.DIMMs = append(h.Memory.DIMMs,
			record.DIMM{Slot: fmt.Sprint("A", i), Bytes: new(uint64(64 << 30)), Type: "DDR5", SpeedMTs: new(4800)})
	}
	return h
}

// scsi replaces the host's drives with eight SCSI disks.
func scsi(vendor, model string, rotational *bool) func(*host) {
	return func(h *host) {
		h.Disks = nil
		for i := range 8 {
			h.Disks = append(h.Disks, record.Disk{
				Name: fmt.Sprintf("sd%c", 'a'+i), Vendor: vendor, Model: model, Rotational: rotational,
				Bytes: new(uint64(3840e9)),
			})
		}
	}
}

func volume(bytes uint64) func(*host) {
	return func(h *host) {
		h.Disks = append(h.Disks, record.Disk{Name: "sda", Model: "PERC H755", Rotational: new(true), Bytes: &bytes})
	}
}

func holdOrder(t *testing.T, order string, h *host) ([]record.Finding, []record.OrderLine) {
	t.Helper()
	suite, _, err := manifests.ParseSuite([]byte("name: a\nbenchmarks: [{use: gemm}]\nexpect: " + order))
	if err != nil {
		t.Fatal(err)
	}
	table, err := manifests.BuiltInHardware()
	if err != nil {
		t.Fatal(err)
	}
	return Order(rule.Run{Expect: suite.Expect, Hardware: table, Looks: []rule.Look{{Fingerprint: h}}})
}

func TestOrderOfSystemDIMMsAndDrives(t *testing.T) {
	const pass, fail, unknown = record.VerdictPass, record.VerdictFail, record.VerdictIncomplete
	const nvme, dimms = "disks: {count: 8, kind: nvme}", "dimms: {count: 4, size: 64 GB, type: ddr5, speed: 4800 MHz}"
	named := func(name string) func(*host) { return func(h *host) { h.OS.Name = name } }
	for _, c := range []struct {
		order  string
		change func(*host)
		want   record.Verdict
		says   string
	}{
		{"bios: 2.1, kernel: 5.15, os: rocky 8", nil, pass, ""},
		{`bios: ">= V2.0", kernel: ">= 5.4", os: "Rocky Linux >= 8.6"`, nil, pass, ""},
		{`bios: ">= 2.4"`, nil, fail, "found 2.1a"},
		{`bios: ">= 2.4"`, func(h *host) { h.System.BIOSVersion = "U32" }, unknown, "cannot be compared"},
		{"bios: 2.1", func(h *host) { h.System.BIOSVersion = "" }, unknown, ""},
		{"kernel: 5.1", nil, fail, ""},
		{"os: Rocky 9", nil, fail, ""},
		{"os: Ubuntu", nil, fail, ""},
		{"os: Ubuntu", named(""), unknown, ""},
		{"os: Ubuntu 22.04", named("Ubuntu 22.04.4 LTS"), pass, ""},
		{"os: RHEL 9.4", named("Red Hat Enterprise Linux 9.4 (Plow)"), pass, ""},
		{"os: Kylin V10", named("Kylin Linux Advanced Server V10 (Sword)"), pass, ""},
		{"os: openEuler 22.03 SP3", named("openEuler 22.03 (LTS-SP1)"), fail, ""},
		{"os: Debian 12.5", named("Debian GNU/Linux 12 (bookworm)"), unknown, ""},
		{dimms, nil, pass, ""},
		{dimms, func(h *host) { h.Memory.DIMMs[2].SpeedMTs = new(4400) }, fail, "found 4400 MT/s"},
		{dimms, func(h *host) { h.Memory.DIMMs[2].Type = "DDR4" }, fail, "found DDR4"},
		{dimms, func(h *host) { h.Memory.DIMMs[2].Bytes = new(uint64(32 << 30)) }, fail, "found 32 GiB"},
		{dimms, func(h *host) { h.Memory.DIMMs = h.Memory.DIMMs[1:] }, fail, "found 3"},
		{dimms, func(h *host) { h.Memory.DIMMs[2].SpeedMTs = nil }, unknown, ""},
		{dimms, func(h *host) { h.Memory.DIMMs[2].Type = "RAM" }, unknown, ""},
		{dimms, func(h *host) { h.Memory.DIMMs = nil }, unknown, ""},
		{dimms, func(h *host) { h.System.Vendor = "QEMU" }, unknown, ""},
		{dimms, func(h *host) { h.Memory.DIMMs = append(h.Memory.DIMMs, record.DIMM{Type: "HBM2"}) }, pass, ""},
		{"npu: {memory: 32 GB}", nil, pass, ""},
		{"npu: {memory: 64 GB}", nil, fail, "found 32 GiB"},
		{"npu: {memory: 64 GB}", func(h *host) { h.NPUs[0].MemoryBytes = nil }, unknown, ""},
		{nvme, scsi("ATA", "ST4000NM", new(true)), fail, "ordered 8 × NVMe, found 8 × HDD 3.84 TB"},
		{nvme, scsi("ATA", "MZ7L3", new(false)), fail, "found 8 × SSD"},
		{nvme, scsi("NVMe", "MZQL2", new(false)), pass, ""},
		{nvme, scsi("", "as an earlier release recorded it", nil), unknown, ""},
		{"disks: {count: 8, kind: hdd}", scsi("DELL", "PERC H755", new(true)), unknown, ""},
		{"disks: {count: 8, kind: hdd}", scsi("ATA", "ST4000NM", new(true)), pass, ""},
		{"disks: [{count: 1, kind: ssd}, {count: 1, kind: nvme}]", nil, pass, ""},
		{"disks: {count: 2, kind: nvme}", func(h *host) { h.Disks[1].External = new(true) }, fail, ""},
		{"disks: {count: 2}", func(h *host) { h.Disks[1].Name, h.Disks[1].Serial = "nvme0n2", "S0" }, fail, "found 1"},
		{"disks: {count: 8, model: MZ7L3}", scsi("ATA", "", new(false)), unknown, ""},
		{"disks: {count: 8, kind: nvme, size: 3.84 TB}", volume(26880e9), unknown, ""},
		{"disks: {count: 8, kind: nvme, size: 3.84 TB}", volume(480e9), fail, "2 × NVMe"},
		// Each item fits two drives, and the first must give up the one that it takes first.
		{"disks: [{count: 1, kind: nvme}, {count: 2, size: 3.84 TB}]", func(h *host) {
			h.Disks[1].Bytes = new(uint64(960e9))
			h.Disks = append(h.Disks, record.Disk{Name: "sda", Rotational: new(true), Bytes: h.Disks[0].Bytes})
		}, pass, ""},
	} {
		h := equipped()
		if c.change != nil {
			c.change(h)
		}
		findings, lines := holdOrder(t, "{"+c.order+"}", h)
		if record.Worst(findings).Verdict() != c.want || len(lines) == 0 ||
			c.says != "" && !strings.Contains(findings[0].Message, c.says) {
			t.Errorf("%s gives %v, want %s %q", c.order, findings, c.want, c.says)
		}
	}
}

func TestAnOrderLikeAHostHasItsSystemDIMMsAndDrives(t *testing.T) {
	h := equipped()
	table, err := manifests.BuiltInHardware()
	if err != nil {
		t.Fatal(err)
	}
	_, order, _ := strings.Cut(string(manifests.SuiteLike(h, table)), "expect:")
	_, lines := holdOrder(t, order, h)
	met := map[string]string{}
	for _, line := range lines {
		if line.Status == record.Pass {
			met[line.Item] = line.Ordered
		}
	}
	for item, want := range map[string]string{
		"bios": "2.1a", "os": h.OS.Name, "kernel": h.OS.Kernel, "dimms.type": "DDR5", "dimms.speed": "4800 MT/s",
		"npu.memory": "32 GiB", "disks[0]": "2 × NVMe 3840.76 GB",
	} {
		if met[item] != want {
			t.Errorf("%s is met as %q, want %q, in\n%s", item, met[item], want, order)
		}
	}
}
