package nvidia

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

const (
	fixXid       = "Power the host off and on, and start a new run. If it comes back, reseat or replace the GPU."
	fixBaseboard = "Power the host off and on, and start a new run. If it comes back, replace the GPU baseboard."
	fixProgram   = "A program's own fault usually causes this. Suspect the GPU if it comes back on this one alone."
)

var logPrefixes = []string{
	"NVRM", "nvidia:", "nvidia-nvlink", "nvidia-nvswitch", "nvidia-uvm", "nvidia_uvm",
	"nvidia-modeset", "nvidia-peermem",
}

// knownLines follows the sources of NVIDIA's open kernel modules.
var knownLines = []rule.KnownLine{
	{
		Word:  "Xid (",
		Form:  regexp.MustCompile(`^(?:NVRM|nvidia-nvswitch\d*):.*?\b(S?)Xid \([^)]*\): (\d{1,6})\b,? *(.*)`),
		Event: rule.Event{Code: "xid", Fix: fixXid}, Read: readXid,
	},
	{
		// While the driver loads, it says this in three lines, which the log joins with \x0a.
		Word:  "fallen off the bus",
		Form:  regexp.MustCompile(`^NVRM: (?:The NVIDIA )?GPU`),
		Event: rule.Event{Code: "xid", Severity: rule.Fatal, What: record.Say("Xid %d", 79), Fix: fixXid},
		Read: func(e rule.Event, _ []string, _ rule.LogLine) []rule.Event {
			e.Text = "GPU has fallen off the bus."
			return ofNamedGPU(e)
		},
	},
	{
		Word: "[NV_ERR_RESET_REQUIRED]", Form: regexp.MustCompile(`^NVRM`), Read: readResetRequired,
		Event: rule.Event{
			Code: "xid", Severity: rule.Fatal, What: record.Say("a GPU's request for a reset"),
			Fix: "Find the GPU in `nvidia-smi -q`, reset it with `nvidia-smi -r` or restart the host, " +
				"and start a new run. If it comes back, replace the GPU.",
		},
	},
	{
		Word: "RmInitAdapter failed", Form: regexp.MustCompile(`^NVRM: GPU`),
		Event: rule.Event{Code: "xid", Severity: rule.Flaw, What: record.Say("a failure to start a GPU"), Fix: fixXid},
	},
	{Word: "Failed to update Rx Detect Link mask", Form: regexp.MustCompile(`^NVRM`), Event: undetectedLinks},
	{Word: "postRxDetLinkMask failed", Form: regexp.MustCompile(`^NVRM`), Event: undetectedLinks},
	// The first comes before a GPU's first Xid, and the second follows RmInitAdapter's line.
	{Word: ": GPU-", Form: regexp.MustCompile(`^NVRM: GPU at `)},
	{Word: "rm_init_adapter failed", Form: regexp.MustCompile(`^NVRM: GPU`)},
}

var undetectedLinks = rule.Event{
	Code: "nvlink-errors", Severity: rule.Flaw, What: record.Say("a failure to detect NVLinks"),
	Fix: "Check that the fabric manager runs, then power the host off and on. " +
		"If it comes back, check the GPU baseboard.",
}

var (
	// A program chooses its own name, which must not pass for the driver's words.
	processForm = regexp.MustCompile(`^pid=[^,]*, (?:name=[^,]*, )?`)
	fatalForm   = regexp.MustCompile(`(?:^|[ ,])Fatal\b`)
	actionForm  = regexp.MustCompile(` to 0x([0-9a-f]+) \([^()]*\)\s*$`)
)

func readXid(e rule.Event, match []string, _ rule.LogLine) []rule.Event {
	number, _ := strconv.Atoi(match[2]) // Form has checked the digits
	e.Text = processForm.ReplaceAllString(match[3], "")
	if match[1] != "" {
		e.Code, e.Severity, e.Scope, e.Fix = "sxid", statedSeverity(e.Text), rule.OfHost, fixBaseboard
		e.What = record.Say("SXid %d of the NVSwitch at %s", number, record.SlotOf(e.Device))
		return []rule.Event{e}
	}
	e.Severity, e.What = xidSeverity(number, e.Text), record.Say("Xid %d", number)
	if e.Severity == rule.Application {
		e.Fix = fixProgram
	}
	if slices.Contains([]int{48, 94, 95, 140, 171, 172}, number) {
		e.Reason = record.ReasonUncorrectable
	}
	return ofNamedGPU(e)
}

// readResetRequired looks for the GPU, which the line does not name: the only one, or those that NVML says need help.
func readResetRequired(e rule.Event, _ []string, line rule.LogLine) []rule.Event {
	var events []rule.Event
	gpus := rule.Value(line.Host).GPUs
	for _, gpu := range gpus {
		if len(gpus) == 1 || rule.Value(gpu.RecoveryAction) != 0 {
			e.Device = gpu.PCI.Address
			events = append(events, ofNamedGPU(e)...)
		}
	}
	if events == nil {
		return []rule.Event{e}
	}
	return events
}

// ofNamedGPU blames the GPU by its address alone, since one that is off the bus is in no fingerprint.
func ofNamedGPU(e rule.Event) []rule.Event {
	if slot := record.SlotOf(e.Device); slot != "" {
		e.Device, e.Part = slot, record.Labels{bench.LabelGPU: slot + ".0"}
	}
	return []rule.Event{e}
}

// statedSeverity is for the errors of NVLinks and NVSwitches, whose lines say "Fatal", "Non-fatal" or "Nonfatal".
func statedSeverity(detail string) rule.Severity {
	if fatalForm.MatchString(detail) {
		return rule.Fatal
	}
	return rule.Suspect
}

// xidSeverity follows the immediate action in NVIDIA's Xid catalogue: what needs a reset or a reboot is fatal.
// So is a contained memory error (94), which a server in use can tolerate and a new one cannot.
func xidSeverity(number int, detail string) rule.Severity {
	switch {
	case slices.Contains([]int{46, 48, 54, 62, 64, 74, 79, 94, 95, 109, 110, 119, 120,
		136, 140, 143, 151, 155, 156, 158, 167, 169, 171, 172}, number):
		return rule.Fatal
	case number >= 144 && number <= 150:
		return statedSeverity(detail)
	case number == 154:
		return actionSeverity(detail)
	case bench.ProgramXid(number):
		return rule.Application
	case bench.InformationalXid(number):
		return rule.Informational
	}
	return rule.Suspect
}

// actionSeverity grades the new recovery action of Xid 154 as DCGM does.
func actionSeverity(detail string) rule.Severity {
	match := actionForm.FindStringSubmatch(detail)
	switch {
	case match != nil && match[1] == "0":
		return rule.Informational
	case strings.Contains(detail, "Required)") && match == nil:
		return rule.Fatal
	case match != nil && slices.Contains([]string{"1", "2", "4"}, match[1]): // reset, reboot, drain and reset
		return rule.Fatal
	}
	return rule.Flaw // 3 is to drain peer traffic
}
