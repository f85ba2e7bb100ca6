package health

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

// The scene's run starts at 90000 s.
const duringRun, recently, longAgo = 90100, 89000, 100

// logAt adds lines, each of which begins with its level, to the logs that were taken after they came.
func (s *scene) logAt(seconds int64, lines string) {
	from := 0
	if seconds >= duringRun {
		from = 1
	}
	for i, line := range strings.Split(lines, "\n") {
		written := record.KernelLine{Level: int(line[0] - '0'), Micros: seconds*1e6 + int64(i), Text: line[2:]}
		s.log(from, written.String())
	}
}

// withDrives adds a second name and a place on the bus to one drive, a SATA disk, and a USB stick.
func withDrives(h *record.Fingerprint) {
	h.Disks[1].Controller, h.Disks[1].PCI = "nvme7", new(device(0x60, 0x1c, "144d", "a80a"))
	h.Disks = append(h.Disks, record.Disk{Name: "sda", Serial: "A"}, record.Disk{Name: "sdb", External: new(true)})
}

func firmwareRecord(level int, number, severity string, sections ...string) string {
	lines := []string{"event severity: " + severity}
	for i, section := range sections {
		kind, device, _ := strings.Cut(section, " at ")
		lines = append(lines, fmt.Sprintf(" Error %d, type: %s", i, severity), "  section_type: "+kind)
		if device != "" {
			lines = append(lines, "  device_id: "+device, "  vendor_id: 0x10de, device_id: 0x2330")
		}
	}
	prefix := fmt.Sprintf("%d %s[Hardware Error]: ", level, number)
	return prefix + strings.Join(lines, "\n"+prefix)
}

// knownTrial gives the statuses of a line that came during the run, shortly before it and long before it. Each is
// followed by the rest of each finding, and "-" is no finding.
type knownTrial struct{ statuses, findings, lines string }

func knownTrials() []knownTrial {
	const (
		fatal, lasting, serious = "fail fail warn", "fail fail fail", "fail warn warn"
		flaw, suspect, nothing  = "warn warn warn", "warn note note", "- - -"
		onlyDuring              = "warn - -"

		xid    = "4 NVRM: Xid (PCI:0000:13:00): 154, GPU recovery action changed from 0x0 (None) to "
		mlx5   = "3 mlx5_core 0000:23:00.0: "
		aer    = "PCIe Bus Error: severity="
		op     = ", sector 2048 op 0x0:(READ) flags 0x0 phys_seg 1 prio class 2"
		card   = " adapter=mlx5_3"
		gpuXid = "xid hardware" + gpu3
		link   = "pcie-errors hardware" + gpu3
		shared = "pcie-errors hardware" + card + "; " + link
		sick   = "adapter-errors hardware" + card
		drive  = "disk-errors hardware disk=nvme1n1"
		memory = "host-memory hardware"
	)
	return []knownTrial{
		{fatal, gpuXid, `4 NVRM: The NVIDIA GPU 0000:13:00.0\x0aNVRM: (PCI ID: 10de:2330)` +
			` installed in this system has\x0aNVRM: fallen off the bus and is not responding to commands.`},
		{fatal, gpuXid, xid + "0x4 (Drain and Reset)"},
		{fatal, gpuXid, xid + "0x2 (Node Reboot Required)"},
		{flaw, gpuXid, xid + "0x3 (Drain P2P)"},
		{fatal, "xid hardware",
			"4 NVRM: nvAssertOkFailedNoLog: Assertion failed: Reset required [NV_ERR_RESET_REQUIRED] (0x00000062)"},
		{fatal, gpuXid, "4 NVRM: GPU at PCI:0000:13:00: GPU-509665ad\n" + xid + "0x1 (GPU Reset Required)\n" +
			"4 NVRM: GPU3 nvCheckOkFailedNoLog: Check failed: Reset required [NV_ERR_RESET_REQUIRED] (0x00000062)"},
		{flaw, "nvlink-errors hardware",
			"4 NVRM: knvlinkUpdatePostRxDetectLinkMask_IMPL: Failed to update Rx Detect Link mask!"},
		{flaw, gpuXid, "4 NVRM: GPU 0000:13:00.0: RmInitAdapter failed! (0x24:0x72:1568)\n" +
			"4 NVRM: GPU 0000:13:00.0: rm_init_adapter failed, device minor number 3"},

		{fatal, sick, mlx5 + "poll_health:801:(pid 0): device's health compromised - reached miss count"},
		{fatal, sick, mlx5 + "poll_health:785:(pid 0): Fatal error 1 detected"},
		{fatal, sick, mlx5 + "print_health_info:447:(pid 0): synd 0x8: unrecoverable hardware error\n" +
			mlx5 + "print_health_info:449:(pid 0): ext_synd 0x0000"},
		{flaw, sick, mlx5 + "print_health_info:447:(pid 0): synd 0x1: firmware internal error"},
		{fatal, "adapter-errors hardware adapter=mlx5_10", "3 mlx5_core 0000:2a:00.0: device's health compromised"},
		{fatal, "adapter-errors hardware", "3 mlx5_core 0000:99:00.0: device's health compromised"},
		{flaw, "adapter-module hardware" + card,
			mlx5 + "port_module:257:(pid 0): Port module event[error]: module 0, Cable error, High Temperature"},
		{flaw, sick, mlx5 + "mlx5_pcie_event:299:(pid 9): Detected insufficient power on the PCIe slot (27W)."},
		{flaw, sick, "3 mlx5_core 0000:23:00.0 eth3: TX timeout detected"},
		{nothing, "", mlx5 + "mlx5_cmd_out_err:838:(pid 14): ACCESS_REG(0x805) op_mod(0x1) failed, " +
			"status bad operation(0x2), syndrome (0x9a6171), err(-22)"},
		{nothing, "", "6 mlx5_core 0000:23:00.0: Port module event: module 0, Cable plugged"},

		{fatal, link, "6 pcieport 0001:13:00.0: DPC: containment event, status:0x1f01 source:0x0000\n" +
			"4 pcieport 0001:13:00.0: DPC: unmasked uncorrectable error detected"},
		{fatal, shared,
			"4 pcieport 0000:00:03.0: DPC: containment event, status:0x0005, ERR_FATAL received from 0000:02:00.0"},
		{nothing, "", "6 pcieport 0001:13:00.0: DPC: enabled with IRQ 120"},
		{lasting, link,
			"3 nvidia 0000:13:00.0: AER: " + aer + "Uncorrected (Fatal), type=Inaccessible, (Unregistered Agent ID)"},
		{lasting, shared,
			"3 pcieport 0000:00:03.0: " + aer + "Uncorrectable (Fatal), type=Data Link Layer, (Receiver ID)"},
		{serious, link,
			"3 nvidia 0000:13:00.0: " + aer + "Uncorrected (Non-Fatal), type=Transaction Layer, (Requester ID)"},
		{serious, "pcie-errors hardware disk=nvme1n1", "3 nvme 0000:60:00.0: " + aer + "Uncorrected (Non-Fatal)"},
		// Another function of a bridge's slot is another bridge.
		{suspect, "pcie-errors hardware", "3 pcieport 0000:00:03.1: " + aer + "Uncorrectable (Fatal)"},
		{nothing, "", "4 pcieport 0000:00:03.0: AER: Corrected error received: 0000:00:03.0\n" +
			"3 pcieport 0000:00:03.0: " + aer + "Corrected, type=Physical Layer, (Receiver ID)\n" +
			"3 pcieport 0000:00:03.0:   device [8086:352a] error status/mask=00000001/00002000\n" +
			"3 pcieport 0000:00:03.0:    [ 0] RxErr                  (First)"},
		{suspect, link, "6 pcieport 0001:13:00.0: pciehp: Slot(3): Link Down"},

		{lasting, memory, firmwareRecord(3, "{1}", "recoverable", "memory error")},
		{lasting, memory, firmwareRecord(3, "{1}", "recoverable", "ARM processor error")},
		{serious, memory, firmwareRecord(3, "{1}", "recoverable")},
		{serious, link, firmwareRecord(3, "{1}", "recoverable", "PCIe error at 0000:13:00.0")},
		{lasting, memory + "; " + link,
			firmwareRecord(0, "{1}", "fatal", "PCIe error at 0001:13:00.0", "memory error")},
		{suspect, "pcie-errors hardware", firmwareRecord(3, "{1}", "recoverable", "PCIe error at 0000:99:00.0")},
		{onlyDuring, memory, firmwareRecord(4, "{1}", "corrected", "memory error")},
		{nothing, "", firmwareRecord(4, "{1}", "corrected", "PCIe error at 0000:13:00.0")},
		{serious, "previous-boot hardware",
			"6 BERT: Error records from previous boot:\n" + firmwareRecord(6, "", "fatal", "memory error")},
		{flaw, "previous-boot hardware", firmwareRecord(6, "", "fatal", "Firmware Error Record Reference")},
		{flaw, "previous-boot hardware", "6 BERT: [Hardware Error]: Skipped 1 error records"},
		{lasting, memory, "0 [Hardware Error]: Deferred error, no action required."},

		{serious, drive, "4 nvme nvme7: controller is down; will reset: CSTS=0xffffffff, PCI_STATUS=0x10"},
		{serious, drive, "4 nvme 0000:60:00.0: controller is down; will reset: CSTS=0x3, PCI_STATUS=0x10"},
		{serious, drive, "4 nvme nvme7: I/O 12 QID 3 timeout, reset controller"},
		{serious, "disk-errors hardware disk=nvme0n1",
			"4 nvme nvme0: I/O tag 22 (2016) opcode 0x2 (Admin Cmd) QID 0 timeout, reset controller"},
		{serious, "disk-errors hardware", "4 nvme nvme4: Disabling device after reset failure: -19"},
		{suspect, drive, "4 nvme nvme7: I/O 12 QID 3 timeout, completion polled"},
		{lasting, drive, "3 critical medium error, dev nvme1n1" + op},
		{lasting, drive, "3 critical medium error, dev nvme1c7n1" + op},
		{suspect, drive, "3 nvme1c7n1: Read(0x2) @ LBA 0, 8 blocks, Access Denied (sct 0x2 / sc 0x86) DNR\n" +
			"3 critical medium error, dev nvme1c7n1" + op},
		{lasting, drive, "3 nvme0n1: I/O Cmd(0x2) @ LBA 0, 8 blocks, I/O Error (sct 0x2 / sc 0x86) DNR\n" +
			"3 critical medium error, dev nvme1n1" + op},
		{lasting, "disk-errors hardware disk=sda", "3 print_req_error: critical medium error, dev sda, sector 8"},
		{serious, drive, "3 blk_update_request: I/O error, dev nvme1n1" + op},
		{nothing, "", "3 critical medium error, dev sdb" + op + "\n3 I/O error, dev loop0" + op},
		{nothing, "", "3 critical target error, dev sda, sector 8 op 0x3:(DISCARD) flags 0x0\n" +
			"3 operation not supported error, dev nvme1n1" + op + "\n" +
			"3 nvme7: Identify(0x6), Invalid Field in Command (sct 0x0 / sc 0x2) DNR"},

		{onlyDuring, "kernel-error" + card, mlx5 + "something new\n" + mlx5 + "and more"},
		{onlyDuring, "kernel-error" + card, "4 infiniband mlx5_3: create_qp:3194:(pid 7): Create QP type 2 failed"},
		{onlyDuring, "kernel-error" + card + "; kernel-error" + gpu3, "3 pcieport 0000:00:03.0: something new"},
		{onlyDuring, "kernel-error" + gpu3, "3 DMAR: [DMA Read NO_PASID] Request device [13:00.0] fault addr 0xfe000"},
		{onlyDuring, "kernel-error disk=sda", "3 sd 0:0:0:0: [sda] tag#3 something new"},
		{"note - -", "kernel-error" + gpu3, "4 nvidia 0000:13:00.0: something new"},
		{nothing, "", "3 snd_hda_intel 0000:13:00.1: no codecs found\n3 iwlwifi 0000:99:00.0: failed\n" +
			"3 mlx5_core 0000:2a:00.0: something new\n3 sd 1:0:0:0: [sdb] No Caching mode page found"},
	}
}

func TestKnownLines(t *testing.T) {
	var trials []trial
	for _, test := range knownTrials() {
		for i, status := range strings.Fields(test.statuses) {
			seconds := []int64{duringRun, recently, longAgo}[i]
			want := status + " " + strings.ReplaceAll(test.findings, "; ", "; "+status+" ")
			switch status {
			case "-":
				want = ""
			case "note":
				want = strings.ReplaceAll(want, " hardware", "")
			}
			trials = append(trials, trial{fmt.Sprint(seconds, test.lines), want, func(s *scene) {
				s.always(withDrives)
				s.logAt(1, "6 EDAC MC: Ver: 3.0.0")
				s.logAt(seconds, test.lines)
			}})
		}
	}
	try(t, trials)
}

func TestKnownLinesAreAnchored(t *testing.T) {
	for _, row := range sources.KnownLines() {
		if row.Word == "" || !strings.HasPrefix(row.Form.String(), "^") {
			t.Errorf("%q, %s: a program's name in another line could match it", row.Word, row.Form)
		}
		if row.Severity != rule.Harmless && (row.Code == "" || row.What == nil || row.Fix == "") {
			t.Errorf("%q lacks a code, a name or a fix", row.Word)
		}
	}
}

func TestCorrectedErrorsInTheLog(t *testing.T) {
	const bus = "4 pcieport %s: PCIe Bus Error: severity=Correctable, type=Physical Layer, (Receiver ID)"
	const dimm = "4 EDAC MC0: 1 CE memory read error on CPU_SrcID#0"
	repeated := func(line string, times, apart int64) func(*scene) {
		return func(s *scene) {
			for i := range times {
				s.logAt(duringRun+i*apart, line)
			}
		}
	}
	const both = "%s pcie-errors hardware adapter=mlx5_3; %[1]s pcie-errors hardware" + gpu3
	try(t, []trial{
		{"few on an uplink", "", repeated(fmt.Sprintf(bus, "0000:00:03.0"), 7, 1)},
		{"some on an uplink", fmt.Sprintf(both, "warn"), repeated(fmt.Sprintf(bus, "0000:00:03.0"), 8, 1)},
		{"a flood on an uplink", fmt.Sprintf(both, "fail"), repeated(fmt.Sprintf(bus, "0000:00:03.0"), 200, 1)},
		{"the counters cover the link", "", repeated(fmt.Sprintf(bus, "0001:13:00.0"), 200, 1)},
		{"a flood from a DIMM", "fail host-memory hardware", repeated(dimm, 200, 1)},
		{"as many in a day", "warn host-memory hardware", repeated(dimm, 200, 400)},
	})
}

func TestLogsOfSeveralSessions(t *testing.T) {
	const hung = "4 nvme nvme0: controller is down; will reset: CSTS=0x3, PCI_STATUS=0x10"
	const drive = " disk-errors hardware disk=nvme0n1"
	upgraded := func(seconds int64) func(*scene) {
		return func(s *scene) {
			s.log(0, "[    1.000000] EDAC MC: Ver: 3.0.0")
			later := newScene()
			later.logAt(1, "6 EDAC MC: Ver: 3.0.0")
			later.logAt(seconds, hung)
			s.Looks = append(s.Looks, later.Looks...)
		}
	}
	try(t, []trial{
		{"the older release did not keep a line from before", "warn" + drive, upgraded(recently)},
		{"a line from the run, after an upgrade", "fail" + drive, upgraded(duringRun)},
		{"the drives changed names at a reboot", "fail disk-errors hardware disk=nvme1n1", func(s *scene) {
			later := newScene()
			later.always(func(h *record.Fingerprint) {
				h.BootID, h.Disks[0].Serial, h.Disks[1].Serial = "b", "S1", "S0"
			})
			later.logAt(longAgo, hung)
			s.Looks = append(s.Looks, later.Looks...)
		}},
	})
}

func TestResetRequiredFindsItsGPU(t *testing.T) {
	s := newScene()
	s.after.GPUs[3].RecoveryAction = new(1)
	s.logAt(duringRun, "4 NVRM: Assertion failed: Reset required [NV_ERR_RESET_REQUIRED] (0x00000062)")
	findings, _ := rule.Apply(s.Run, kernelLog)
	if len(findings) != 1 || findings[0].Status != record.Fail || " "+findings[0].Labels.String() != gpu3 {
		t.Errorf("found %v", findings)
	}
}

func TestUnknownLinesAreBounded(t *testing.T) {
	s := newScene()
	s.order = ""
	for i := range int64(900) {
		s.logAt(duringRun+i, fmt.Sprintf("3 new 0000:%02x:00.0: error %d", 0x10+i%8, i))
		s.logAt(duringRun+i, fmt.Sprintf("3 new 0000:%02x:00.0: error %d", 0x20+i%10, i))
	}
	findings, _ := s.check(t)
	if len(findings) != mostUnknown+1 || !strings.HasSuffix(findings[mostUnknown].Message, ": 2.") {
		t.Errorf("found %d: %v", len(findings), findings)
	}
}

// BenchmarkFullKernelLogs parses and grades the logs of a server that logged more as it booted than a bundle keeps.
func BenchmarkFullKernelLogs(b *testing.B) {
	s, log := newScene(), record.KernelLog{Numbered: true}
	for i := range int64(1000) {
		if i%4 == 0 {
			log.LeaveOut(3, 0)
		}
		said := fmt.Sprintf("pci 0000:%02x:00.0: BAR 0 [mem 0x%x-0x104002ffffff 64bit pref]: assigned", i%256, i<<24)
		log.Keep(record.KernelLine{Level: 6, Micros: i * 1e6, Text: said})
	}
	written := string(log.Bytes())
	for b.Loop() {
		for i := range s.Looks {
			s.Looks[i].Log = record.ReadKernelLog(written)
		}
		rule.Apply(s.Run, kernelLog)
	}
}
