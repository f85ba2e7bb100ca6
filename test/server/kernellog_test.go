//go:build linux

package server

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/lab"
)

// The step overruns the guest's real ring, and then has the NVMe driver log. The boot's lines are then gone from the
// ring, and still in the closing log.
func testKernelLog(t *testing.T) {
	const script = `yes "<15>secret $(printf %0900d 0)" | head -400 | while read -r l; do echo "$l" >/dev/kmsg; done; ` +
		`echo 1 >/sys/class/nvme/nvme0/reset_controller; echo score 1`
	suite := fmt.Sprintf("name: log\nbenchmarks: [{use: custom, with: {image: shell, command: [sh, -c, %q], "+
		"metrics: [{name: score, pattern: 'score (1)'}]}}]\n", script)
	l := lab.Serial(t)
	l.Shell("echo on >/proc/sys/kernel/printk_devkmsg")
	// A run ends by auditing its bundle.
	l.Run(suite, "--engine", "process").Exits(0)

	written := l.Member(record.KernelLogMember(2))
	opening, closing := record.ReadKernelLog(l.Member(record.KernelLogMember(1))), record.ReadKernelLog(written)
	during := closing.LinesFrom(opening.Records)
	if len(opening.Lines) == 0 || len(during) == 0 || closing.Records < opening.Records+400 ||
		strings.Contains(written, "secret") {
		t.Fatalf("the opening log has %d of %d records, and the closing one is:\n%s",
			len(opening.Lines), opening.Records, written)
	}
	ring := l.Shell("dd if=/dev/kmsg iflag=nonblock bs=16K 2>/dev/null || true")
	first := opening.Lines[0]
	if closing.Lines[0] != first || strings.Contains(ring, fmt.Sprintf(",%d,%d,", first.Number, first.Micros)) {
		t.Errorf("%s should be in the closing log, and no longer in the ring", first)
	}
	for _, line := range during {
		if !strings.Contains(ring, fmt.Sprintf("\n%d,%d,%d,", line.Level, line.Number, line.Micros)) {
			t.Errorf("the kernel has no record %d like %s", line.Number, line)
		}
	}
	t.Log(written)
}
