package host

import (
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

const (
	fixMemory = "Find the DIMM or processor in the BMC's log or with `ras-mc-ctl --errors`, and replace it."
	fixDrive  = "Reseat the drive and update its firmware. If it comes back, replace the drive."
)

// knownLines follows the kernel's sources. It covers the wording of Linux 4 to 6.
var knownLines = slices.Concat(pcieLines, firmwareLines, memoryLines, driveLines)

var logPrefixes = []string{
	"mce: ", "EDAC ", "GHES: ", "RAS: ", "PCI: ", "pciehp", "DMAR: ", "AMD-Vi: ", "arm-smmu", "nvme", "ipmi_",
}

func pcieEvent(severity rule.Severity, what *record.Phrase) rule.Event {
	return rule.Event{Code: "pcie-errors", Severity: severity, Scope: rule.OfLink, What: what, Fix: rule.FixRiser}
}

func uncorrectable(e rule.Event) rule.Event {
	e.Reason = record.ReasonUncorrectable
	return e
}

var (
	fatalPCIe     = uncorrectable(pcieEvent(rule.Lasting, record.Say("a fatal PCIe error")))
	nonFatalPCIe  = uncorrectable(pcieEvent(rule.Serious, record.Say("an uncorrectable PCIe error")))
	correctedPCIe = pcieEvent(rule.Corrected, record.Say("a corrected PCIe error"))
	fromPCI       = regexp.MustCompile(rule.FromPCIDevice)
)

var pcieLines = []rule.KnownLine{
	// The kernel could not read the device, and so raised none of its counters. Linux 4 says "Unaccessible".
	{Word: "naccessible, ", Form: regexp.MustCompile(rule.FromPCIDevice + `.*PCIe Bus Error`), Event: fatalPCIe},
	{Word: " (Fatal)", Form: regexp.MustCompile(rule.FromPCIDevice + `.*PCIe Bus Error`), Event: fatalPCIe},
	{Word: "PCIe Bus Error: severity=Uncorrect", Form: fromPCI, Event: nonFatalPCIe},
	{Word: "PCIe Bus Error: severity=Correct", Form: fromPCI, Event: correctedPCIe},
	// Pulling a drive out also gives this, so an old one only warns.
	{Word: "containment event", Form: fromPCI, Event: pcieEvent(rule.Fatal, record.Say("a PCIe link shutdown (DPC)"))},
	{
		Word:  "Slot(",
		Form:  regexp.MustCompile(rule.FromPCIDevice + `.*\): (?:Link Down$|Card not present|Power fault)`),
		Event: pcieEvent(rule.Suspect, record.Say("a lost PCIe link")),
	},
	// These are the further lines of an AER report, which its first line or the firmware's record grades.
	{Word: " received", Form: regexp.MustCompile(rule.FromPCIDevice + `: AER: (?:Multiple )?Correct`)},
	{Word: "error status/mask", Form: fromPCI},
	{Word: "aer_", Form: regexp.MustCompile(rule.FromPCIDevice + `: (?:AER: )?aer_`)},
	{Word: "  [", Form: regexp.MustCompile(rule.FromPCIDevice + `: (?:AER:)? +\[ ?\d+\] `)},
	{Word: "Error of this Agent", Form: fromPCI},
	// A fingerprint reads an adapter's product data, which some firmware does not give.
	{Word: "VPD", Form: fromPCI},
}

var (
	uncorrectedMemory = rule.Event{
		Code: "host-memory", Severity: rule.Lasting, Scope: rule.OfHost, Reason: record.ReasonUncorrectable,
		What: record.Say("an uncorrected hardware error"), Fix: fixMemory,
	}
	correctedMemory = rule.Event{
		Code: "host-memory", Severity: rule.Corrected, Scope: rule.OfHost,
		What: record.Say("a corrected hardware error"), Fix: fixMemory,
	}
	fromMachineCheck = regexp.MustCompile(`^(?:mce: |EDAC |\[Hardware Error\]: )`)
)

var memoryLines = []rule.KnownLine{
	{Word: " UE ", Form: regexp.MustCompile(`^EDAC .*: \d+ UE `), Event: uncorrectedMemory},
	{Word: " CE ", Form: regexp.MustCompile(`^EDAC .*: \d+ CE `), Event: correctedMemory},
	{Word: "Memory failure: 0x", Form: regexp.MustCompile(`^Memory failure: 0x`), Event: uncorrectedMemory},
	{Word: "Uncorrected hardware memory error", Form: fromMachineCheck, Event: uncorrectedMemory},
	{Word: "Machine Check Exception", Form: fromMachineCheck, Event: uncorrectedMemory},
	{Word: "Machine check events logged", Form: fromMachineCheck, Event: correctedMemory},
	// AMD's decoder. A deferred error is an uncorrected one in data that nothing has used yet.
	{
		Word: rule.FirmwareMark, Event: uncorrectedMemory,
		Form: regexp.MustCompile(`^(?:mce: )?\[Hardware Error\]: (?:Uncorrected|Deferred error|System Fatal error)`),
	},
	{Word: "[Hardware Error]: Corrected error", Form: fromMachineCheck, Event: correctedMemory},
	{Word: rule.FirmwareMark, Form: regexp.MustCompile(`^(?:mce: |\{\d+\})?\[Hardware Error\]`)},
}

func driveEvent(severity rule.Severity, scope rule.Scope, what *record.Phrase) rule.Event {
	return rule.Event{Code: "disk-errors", Severity: severity, Scope: scope, What: what, Fix: fixDrive}
}

// fromBlock matches how older kernels begin a line of the block layer.
const fromBlock = `^(?:blk_update_request: |print_req_error: |end_request: )?`

var (
	fromNVMe  = regexp.MustCompile(`^nvme (?:nvme\d+|[0-9a-f:.]+): `)
	hungDrive = driveEvent(rule.Serious, rule.OfDevice, record.Say("a drive that stopped answering"))
)

var driveLines = []rule.KnownLine{
	{Word: "controller is down; will reset", Form: fromNVMe, Event: hungDrive},
	{Word: "timeout, reset controller", Form: fromNVMe, Event: hungDrive},
	{Word: "timeout, disable controller", Form: fromNVMe, Event: hungDrive},
	{Word: "Device not ready; aborting", Form: fromNVMe, Event: hungDrive},
	{Word: "Disabling device after reset failure", Form: fromNVMe, Event: hungDrive},
	{Word: "Removing after probe failure", Form: fromNVMe, Event: hungDrive},
	{
		Word: " timeout, ", Form: regexp.MustCompile(`^nvme .* timeout, (?:aborting|completion polled)`),
		Event: driveEvent(rule.Suspect, rule.OfDisk, record.Say("a drive's late answer")),
	},
	// Healthy drives refuse commands that they do not have.
	{Word: " error, dev ", Form: regexp.MustCompile(fromBlock + `[\w/ ]+ error, dev .*:\((?:DISCARD|WRITE_[SZ])`)},
	{Word: "operation not supported error, dev ", Form: regexp.MustCompile(fromBlock + `operation`)},
	{Word: "(sct 0x", Form: regexp.MustCompile(`^nvme\d+: .*, Invalid (?:Field|Command Opcode|Log Page)`)},
	{
		Word: "critical medium error, dev ", Form: regexp.MustCompile(fromBlock + `critical medium`),
		Event: uncorrectable(driveEvent(rule.Lasting, rule.OfDisk, record.Say("a medium error"))), Read: unlessLocked,
	},
	{Word: accessDenied, Form: regexp.MustCompile(`^nvme\d\w*: `)},
	{
		Word:  " error, dev ",
		Form:  regexp.MustCompile(fromBlock + `(?:I/O|timeout|protection|critical target|device offline) error, dev `),
		Event: driveEvent(rule.Serious, rule.OfDisk, record.Say("a failed read or write")),
	},
	{
		// It names a port, and no drive.
		Word: "exception Emask", Form: regexp.MustCompile(`^ata[\d.]+: exception Emask`),
		Event: driveEvent(rule.Suspect, rule.OfHost, record.Say("a SATA error")),
	},
	{Word: "ata", Form: regexp.MustCompile(`^ata\d[\d.]*: `)},
}

// accessDenied is the status of an NVMe drive that is locked with a password.
const accessDenied = "(sct 0x2 / sc 0x86)"

// unlessLocked is needed because the kernel calls a locked drive's refusal a medium error. It logs some at each boot.
func unlessLocked(e rule.Event, _ []string, line rule.LogLine) []rule.Event {
	if len(line.Details) > 0 && strings.Contains(line.Details[0], accessDenied) {
		e.Severity, e.Reason, e.Fix = rule.Suspect, "", "Unlock the drive and start a new run."
		e.What = record.Say("a locked drive's refusal")
	}
	return []rule.Event{e}
}

func kernelLogRead(c *rule.Check) {
	missing := slices.ContainsFunc(c.Looks, func(look rule.Look) bool { return look.Log == nil })
	if missing || c.Gapped(record.GapKernelLog) {
		c.Unread(record.Say("the kernel log"), "")
		return
	}
	var lost int64
	for i, look := range c.Looks[1:] {
		if before := c.Looks[i]; !before.Closing && before.BootID == look.BootID {
			lost += look.Log.LostSince(before.Log)
		}
	}
	if lost > 0 {
		c.Setting(record.Warn, "log-overrun", nil,
			record.Say("The kernel overwrote %d records of its log during the run, so errors may have gone unseen.", lost),
			"Stop what floods `dmesg`, or boot with log_buf_len=16M, and start a new run.")
	}
}
