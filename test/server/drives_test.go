//go:build linux

package server

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/lab"
)

func testDrives(t *testing.T) {
	const suite = "name: drives\nbenchmarks: [{use: disk-read, when: drive, with: {duration: 1s}}]\n"
	const checksum = "dd if=/dev/nvme0n1 bs=1M iflag=direct status=none | cksum"
	l := lab.Serial(t)
	before := l.Shell(checksum)
	warn := func(bits string) {
		monitor(l, "qom-set /machine/peripheral/ssd smart_critical_warning "+bits)
		l.Until("the drive's warning is "+bits, func() bool {
			return strings.Contains(l.Shell("nvme smart-log /dev/nvme0 -o json | tr -d ' '"), `"critical_warning":`+bits+",")
		})
	}

	l.Run(suite, "--engine", "process").Exits(0).Says("NVME0001", "not its flash")
	r := l.Report()
	if written := r.Values("disk-read", "written"); len(written) != 2 || written[0] != 100 || written[1] != 100 {
		t.Errorf("the drive is full of data, and the reads found %v", written)
	}
	var peer struct{ Temperature int }
	if err := json.Unmarshal([]byte(l.Shell("nvme smart-log /dev/nvme0 -o json")), &peer); err != nil {
		t.Fatal(err)
	}
	if h := r.Host.Disk("nvme0n1").KnownHealth(); h == nil || *h.Celsius != peer.Temperature-273 || h.WrittenBytes != 0 {
		t.Errorf("its health is %+v, and nvme-cli reads %d K", h, peer.Temperature)
	}

	warn("4")
	defer warn("0")
	l.Shell("rm out.tgz")
	l.Run(suite, "--engine", "process").Exits(1).Says("Drive nvme0n1 (serial NVME0001, ", "Replace the drive.")
	l.Unaudited().Finds(record.Fail, "drive-warning", "reliability")

	if after := l.Shell(checksum); after != before {
		t.Errorf("the drive's checksum went from %s to %s", before, after)
	}
}
