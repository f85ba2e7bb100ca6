package nvidia

import (
	"fmt"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

// eventLines words each Xid event as the driver's line, so that one table grades both. An event has no details.
func eventLines(host *record.Fingerprint, readings record.Readings) (lines []string) {
	for _, gpu := range host.GPUs {
		for _, xid := range readings.Xids(gpu.UUID) {
			lines = append(lines, fmt.Sprintf("NVRM: Xid (PCI:%s): %d,", record.SlotOf(gpu.PCI.Address), xid))
		}
	}
	return lines
}

// UnloggedXid gives an Xid that a GPU raised as an event, that can fail a run, and that the driver must have printed
// and the log lacks. during has all the lines of the session, and boot any that are left of its boot.
//
// The driver prints each Xid unless RmLogonRC is off, and then tells the channels that it stops. Their event may have
// the number of another GPU's error, or of one step in a chain, so any fatal Xid in the log explains every event.
func UnloggedXid(host *record.Fingerprint, gpu record.GPU, events []int, during, boot []record.KernelLine) (int, bool) {
	// OpenModule is unknown where this kernel does not run the driver, as under WSL.
	if host.NVIDIA.OpenModule == nil || rule.Is(host.NVIDIA.PrintsXids, false) || rule.Is(gpu.MIG, true) ||
		slices.ContainsFunc(xidsIn(during), func(e rule.Event) bool { return e.Severity >= rule.Fatal }) {
		return 0, false
	}
	printed := xidsIn(boot)
	for _, xid := range events {
		// The driver stops printing timeouts of the GSP after the first few, which may precede the session.
		same := func(e rule.Event) bool {
			return e.Device == record.SlotOf(gpu.PCI.Address) && e.What.String() == record.Say("Xid %d", xid).String()
		}
		if xidSeverity(xid, "Fatal") == rule.Fatal && !slices.ContainsFunc(printed, same) {
			return xid, true
		}
	}
	return 0, false
}

func xidsIn(lines []record.KernelLine) (all []rule.Event) {
	for _, line := range lines {
		events, _ := rule.Recognize(knownLines, rule.LogLine{KernelLine: line})
		all = append(all, events...)
	}
	return all
}
