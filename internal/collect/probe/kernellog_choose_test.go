//go:build linux

package probe

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

func capturedLog(t *testing.T, ring string) *record.KernelLog {
	t.Helper()
	data, err := files(t, map[string]string{"dev/kmsg": ring}).KernelLog().Read()
	must(t, err)
	return record.ReadKernelLog(string(data))
}

func TestLinesAboutHardwareAreKept(t *testing.T) {
	for _, written := range []string{
		"pci 0000:00:06.0: [10de:2335] type 00 class 0x030200 PCIe Endpoint",
		"newdriver 0000:3b:00.0: something broke",
		"nvme 10000:01:00.0: enabling device (0000 -> 0002)",
		"DMAR: [DMA Read NO_PASID] Request device [3b:00.0] fault addr 0xfe000 [fault reason 0x06]",
		"nvme nvme1: 64/0/0 default/read/poll queues",
		"nvme1n1: Read(0x2) @ LBA 2048, 8 blocks, Unrecovered Read Error (sct 0x2 / sc 0x81) DNR",
		"critical medium error, dev sda, sector 2048 op 0x0:(READ) flags 0x0 phys_seg 1 prio class 2",
		"sd 0:0:0:0: [sda] tag#3 Sense Key : Medium Error [current]",
		"ata1.00: failed command: READ FPDMA QUEUED",
		"BERT: Error records from previous boot:",
		"{1}[Hardware Error]: Hardware error from APEI Generic Hardware Error Source: 4",
		"mlx5_core 0000:1b:00.0: firmware version: 28.39.1002",
		"NVRM: failed to wait for GFW boot complete: 0x65 VBIOS version 94.02.59.00.05",
		"NVRM: Xid (PCI:0000:1b:00): 48, pid=7, name=a task [1], An uncorrectable double bit error",
		"[ascend] [ERROR] [devdrv] heartbeat lost",
		"thermal thermal_zone0: critical temperature reached\n SUBSYSTEM=thermal\n DEVICE=+thermal:thermal_zone0",
		"scsi target0:0:1: attempting task abort\n SUBSYSTEM=scsi\n DEVICE=+scsi:target0:0:1",
	} {
		said, _, _ := strings.Cut(written, "\n")
		want := []record.KernelLine{{Number: 1, Level: 3, Micros: 1500000, Text: said}}
		if got := capturedLog(t, "3,1,1500000,-;"+written+"\n").Lines; !slices.Equal(got, want) {
			t.Errorf("%q gives %v", written, got)
		}
	}
}

func TestNothingOfTheSiteLeaves(t *testing.T) {
	const packet = "IN=mlx5_0 OUT= MAC=0c:42:a1:00:00:01 SRC=192.0.2.7 DST=192.0.2.9 LEN=60 PROTO=TCP DPT=22"
	for _, written := range []string{
		"4,1,1,-;[UFW BLOCK] " + packet,
		"4,1,1,-;mlx5 drop: " + packet,
		"4,1,1,-;EDAC MC0: 1 UE " + packet,
		`5,1,1,-;audit: type=1400 audit(1.2:3): apparmor="DENIED" name="/sys/bus/pci/devices/0000:1b:00.0/config"`,
		`5,1,1,-;type=1400 audit(1.2:3): avc:  denied  { read } for name="0000:1b:00.0"`,
		"6,1,1,-;nvme-secret[4121]: segfault at 0 ip 00007f sp 00007f error 4 in libnvidia-ml.so.1",
		"6,1,1,-;traps: mlx5_secret[4121] general protection fault ip:7f sp:7f error:0 in libmlx5.so",
		"4,1,1,-;NVRM-secret invoked oom-killer: gfp_mask=0x100cca",
		"6,1,1,-;nvme_secret (4121): drop_caches: 3",
		"3,1,1,-;INFO: task nvidia-secret:4121 blocked for more than 120 seconds.",
		"4,1,1,-;CPU: 1 PID: 7 Comm: 0000:1b:00.0 Tainted: P",
		"6,1,1,-;Command line: root=/dev/nvme0n1p2 vfio-pci.ids=0000:1b:00.0 token=secret",
		"2,1,1,-;EXT4-fs error (device nvme0n1p2): ext4_lookup:1855: path /home/secret/0000:1b:00.0",
		"6,1,1,-;nvme nvme4: new ctrl: NQN \"nqn.2014-08.example.secret:a\"\n SUBSYSTEM=nvme\n DEVICE=c240:4",
		"6,1,1,-;usb 1-1: SerialNumber: secret\n SUBSYSTEM=usb\n DEVICE=c189:1",
		"6,1,1,-;nfs: server secret not responding",
		"6,1,1,-;wlp2s0: authenticate with 02:00:00:00:00:01",
		// Programs wrote these. The subsystem of one must not pass to the line before it.
		"6,1,1,-;docker0: port 1(veth1) entered blocking state\n30,2,2,-;systemd[1]: 0000:1b:00.0\n SUBSYSTEM=pci",
		"11,1,1,-;mlx5_core 0000:1b:00.0: device's health compromised",
	} {
		if got := capturedLog(t, written+"\n").Lines; len(got) > 0 {
			t.Errorf("the log has %v", got)
		}
	}
	const peers = "infiniband mlx5_0: src:%s, %s:4420, [%s], gid %s"
	got := capturedLog(t, "4,1,1,-;"+fmt.Sprintf(peers,
		"192.0.2.7", "198.51.100.1", "2001:db8::7", "fe80:0000:0000:0000:0e42:a1ff:fe00:0001")+"\n")
	same(t, got.Lines[0].Text, strings.ReplaceAll(peers, "%s", "(address)"))
}

func TestBootDoesNotCrowdOutTheRun(t *testing.T) {
	var ring []byte
	number := 0
	say := func(level int, format string, args ...any) {
		ring = fmt.Appendf(ring, "%d,%d,%d,-;%s\n", level, number, len(ring), fmt.Sprintf(format, args...))
		number++
	}
	say(6, "[Hardware Error]: event severity: fatal")
	say(6, "[Hardware Error]:   section_type: memory error")
	say(6, "pcieport 0000:00:01.0: DPC: containment event, status:0x1f01 source:0x0000")
	for i := range 3000 {
		say(6, "pci 0000:%02x:00.0: BAR %d: assigned", i%256, i)
	}
	say(3, "{1}[Hardware Error]: event severity: recoverable")
	say(3, "{1}[Hardware Error]:   section_type: PCIe error")
	say(3, "newdriver 0000:1b:00.0: something broke")
	for i := 2; i < 302; i++ {
		say(4, "{%d}[Hardware Error]: event severity: corrected", i)
		say(4, "{%d}[Hardware Error]:   section_type: PCIe error", i)
		say(3, "newdriver 0000:1b:00.0: retry %d", i)
	}
	say(6, "newdriver 0000:1b:00.0: the newest line")
	log := capturedLog(t, string(ring))
	kept := string(log.Bytes())
	for _, want := range []string{
		"severity: fatal", "memory error", "containment event", "severity: recoverable",
		"{1}[Hardware Error]:   section_type", "something broke", "the newest line", "BAR 2999",
	} {
		if !strings.Contains(kept, want) {
			t.Errorf("%q is missing", want)
		}
	}
	same(t, strings.Count(kept, "assigned"), mostRoutine-1)
	// A record stays or goes whole.
	same(t, strings.Count(kept, "severity: corrected"), mostLinesOfAKind)
	same(t, strings.Count(kept, "section_type: PCIe"), mostLinesOfAKind+1)
	var cut int64
	for _, gap := range log.Gaps {
		cut += gap.Cut
	}
	same(t, cut, 100+200+2001)
}

func TestDisksAreTracedToTheirControllers(t *testing.T) {
	const pci, subsystem = "sys/devices/pci0000:00/0000:00:01.0/", "sys/devices/virtual/nvme-subsystem/nvme-subsys1"
	devices := map[string]string{
		"nvme0n1": pci + "0000:01:00.0/nvme/nvme0",
		"nvme1n1": subsystem,
		"nvme2n1": "sys/devices/virtual/nvme-fabrics/ctl/nvme2",
		"sda":     pci + "0000:03:00.0/ata1/host0/target0:0:0/0:0:0:0",
		"sdb":     pci + "0000:04:00.0/usb1/1-1/host1/target1:0:0/1:0:0:0",
		"sdc":     "sys/devices/platform/host2/session1/target2:0:0/2:0:0:0",
	}
	p := files(t, nil)
	link := func(name, target string) {
		must(t, os.MkdirAll(filepath.Join(p.Root, target), 0o755))
		must(t, os.MkdirAll(filepath.Join(p.Root, filepath.Dir(name)), 0o755))
		must(t, os.Symlink(filepath.Join(p.Root, target), filepath.Join(p.Root, name)))
	}
	for name, device := range devices {
		link("sys/block/"+name+"/device", device)
	}
	link(subsystem+"/nvme7", pci+"0000:02:00.0/nvme/nvme7")
	same(t, p.Fingerprint(t.Context()).Disks, []record.Disk{
		{Name: "nvme0n1", Controller: "nvme0", PCI: &record.PCIDevice{Address: "0000:01:00.0"}, External: new(false),
			Unreadable: true, Health: &record.DriveHealth{Unread: record.DriveNoLog}},
		{Name: "nvme1n1", Controller: "nvme7", PCI: &record.PCIDevice{Address: "0000:02:00.0"}, External: new(false),
			Unreadable: true, Health: &record.DriveHealth{Unread: record.DriveNoLog}},
		{Name: "nvme2n1", Controller: "nvme2", External: new(true)},
		{Name: "sda", External: new(false)}, {Name: "sdb", External: new(true)}, {Name: "sdc", External: new(true)},
	})
}
