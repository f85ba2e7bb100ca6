package health

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

func logTrials() []struct{ want, line string } {
	const xid = "NVRM: Xid (PCI:0000:13:00): "
	// The run starts at 90000 s.
	return []struct{ want, line string }{
		{"fail xid hardware" + gpu3,
			"[90100.000001] " + xid + "79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus."},
		{"fail xid hardware" + gpu3, "[90100.000001] NVRM: GPU 0000:13:00.0: GPU has fallen off the bus."},
		{"fail xid hardware" + gpu3, "[89000.000001] NVRM: Xid (0000:13:00): 48, An uncorrectable double bit error"},
		{"warn xid hardware" + gpu3, "[  100.000001] " + xid + "119, Timeout waiting for RPC from GSP"},
		{"warn xid" + gpu3, "[90100.000001] " + xid + "31, pid=7, name=gemm, MMU Fault"},
		{"warn xid" + gpu3, "[90100.000001] " + xid + "31, pid=7, name=EDAC : 1 UE x, MMU Fault"},
		{"note xid" + gpu3, "[89000.000001] " + xid + "13, Graphics Exception"},
		{"note xid" + gpu3, "[90100.000001] " + xid + "45, pid=7, name=gemm, Ch 00000008"},
		{"warn xid hardware" + gpu3, "[90100.000001] " + xid + "999, new"},
		{"warn xid hardware" + gpu3,
			"[90100.000001] " + xid + "145, pid=7, name=a Fatal, RLW_REMAP Nonfatal XC0 i0 Link 00"},
		{"fail xid hardware" + gpu3, "[90100.000001] " + xid + "149, NETIR_LINK_EVT Fatal XC0 i0 Link 00"},
		{"fail xid hardware" + gpu3,
			"[90100.000001] " + xid + "154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)"},
		{"note xid" + gpu3,
			"[90100.000001] " + xid + "154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)"},
		{"fail sxid hardware",
			"[90100.000001] nvidia-nvswitch1: SXid (PCI:0000:c1:00.0): 20034, Fatal, Link 12 LTSSM Fault Up"},
		{"warn sxid hardware",
			"[90100.000001] nvidia-nvswitch1: SXid (PCI:0000:c1:00.0): 12028, Non-fatal, Link 32 egress error"},
		{"fail host-memory hardware", "[90100.000001] EDAC MC0: 1 UE memory read error on CPU_SrcID#0"},
		{"warn host-memory hardware", "[90100.000001] mce: [Hardware Error]: Machine check events logged"},
		{"fail pcie-errors hardware" + gpu3,
			"[90100.000001] pcieport 0001:13:00.0: PCIe Bus Error: severity=Uncorrectable (Non-Fatal), type=Transaction Layer"},
		{"", "[    1.618079] NVRM: gpuClearFbhubPoisonIntrForBug2924523_GA100: FBHUB Interrupt detected. Clearing it."},
		{"", "[    0.500000] EDAC MC: Ver: 3.0.0"},
	}
}

func TestKernelLog(t *testing.T) {
	var trials []trial
	for _, test := range logTrials() {
		trials = append(trials, trial{test.line, test.want, func(s *scene) {
			s.everyGPU(func(g *record.GPU) { g.PCI.AER = nil })
			if strings.HasPrefix(test.line, "[9") {
				s.log(1, test.line)
			} else {
				s.log(0, test.line)
			}
		}})
	}
	try(t, append(trials, trial{"age unknown", "fail xid hardware" + gpu3, func(s *scene) {
		s.before.UptimeSeconds = nil
		s.log(0, logTrials()[3].line)
	}}, trial{"the log's clock lags", "fail xid hardware" + gpu3, func(s *scene) { s.log(1, logTrials()[3].line) }}))
}

// Whatever else a log holds, a fatal line in it fails the run.
func FuzzKernelLog(f *testing.F) {
	for _, test := range logTrials() {
		f.Add(test.line)
	}
	for _, test := range knownTrials() {
		f.Add(regexp.MustCompile(`(?m)^(\d) `).ReplaceAllString(test.lines, "<$1>[90100.000002] "))
	}
	host := server()
	f.Fuzz(func(t *testing.T, noise string) {
		log := logTrials()[0].line + "\n" + strings.ToValidUTF8(strings.ReplaceAll(noise, "\x00", ""), "")
		looks := []rule.Look{
			{Fingerprint: host, Log: &record.KernelLog{}}, {Fingerprint: host, Log: record.ReadKernelLog(log), Closing: true},
		}
		findings, _ := Check(rule.Run{Looks: looks})
		if !slices.ContainsFunc(findings,
			func(f record.Finding) bool { return f.Code == "xid" && f.Status == record.Fail }) {
			t.Errorf("findings: %v", findings)
		}
	})
}
