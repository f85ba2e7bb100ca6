//go:build linux && cgo

package sim

import (
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"

	"github.com/gpu-acceptance/appliance/test/tier"
)

// Each line goes through the real capture, which decides whether it is kept, and on to the diagnosis.
func TestKernelLinesBlameTheirPart(t *testing.T) {
	tier.Slow(t)
	s := New(t, Config{Suite: "hgx-h100", SampleSeconds: 8})
	server := s.hosts[0]
	card, bridges := "<3>mlx5_core "+Adapters(server, port3)[0].PCI.Address+": ", server.GPU(gpu3).PCI.Path
	during := func(lines ...string) Fault { return Fault{LogDuring: lines} }
	for _, fault := range []planted{
		{"off the bus, and back", fail, broken("gpu", gpu3), words("79"), Fault{Log: words(
			"NVRM: The NVIDIA GPU " + gpu3 + `\x0aNVRM: (PCI ID: 10de:2330) installed in this system has` +
				`\x0aNVRM: fallen off the bus and is not responding to commands.`)}},
		{"awaiting a reset", fail, broken("host", ""), words("nvidia-smi -r"), Fault{Log: words(
			"NVRM: nvAssertOkFailedNoLog: Assertion failed: Reset required [NV_ERR_RESET_REQUIRED] (0x00000062)")}},
		{"drain and reset", fail, broken("gpu", gpu3), words("154"),
			during(xid(gpu3, 154, "GPU recovery action changed from 0x0 (None) to 0x4 (Drain and Reset)")...)},
		{"dead firmware", fail, broken("adapter", "mlx5_0"), words("replace the adapter"),
			during(card+"poll_health:801:(pid 0): device's health compromised - reached miss count", card+"start")},
		{"containment", fail, broken("gpu", gpu3), words("DPC", "riser"),
			during("<6>pcieport " + bridges[len(bridges)-1] + ": DPC: containment event, status:0x1f01 source:0x0000")},
		{"a switch's uplink", fail, words("hardware adapter mlx5_0", "hardware gpu "+gpu3), words("PCIe switch"),
			during("<3>pcieport " + bridges[1] + ": PCIe Bus Error: severity=Uncorrectable (Fatal)")},
		{"recoverable memory error", fail, broken("host", ""), words("DIMM"), Fault{Log: words(
			"<3>{1}[Hardware Error]: event severity: recoverable",
			"<3>{1}[Hardware Error]:  Error 0, type: recoverable",
			"<3>{1}[Hardware Error]:   section_type: memory error")}},
		{"an error in the previous boot", pass, broken("host", ""), words("previous boot"), Fault{Log: words(
			"<6>BERT: Error records from previous boot:", "<6>[Hardware Error]: event severity: fatal")}},
		{"a hung drive", fail, broken("disk", "nvme1n1"),
			words("Drive nvme1n1 (serial EN76A00208, slot 11)", "replace the drive"),
			during("nvme nvme1: controller is down; will reset: CSTS=0xffffffff, PCI_STATUS=0x10")},
		{"a bad block", fail, broken("disk", "nvme0n1"), words("medium"),
			during("<3>critical medium error, dev nvme0n1, sector 2048 op 0x0:(READ) flags 0x0")},
		{"an unknown error", pass, nil, nil, during(card + "something new")},
	} {
		t.Run(fault.name, func(t *testing.T) {
			s.logs = capture(t, server, fault.Fault)
			ev, results := s.Run(t, 1, 0).Grade(t)
			wantNoBreach(t, ev, results)
			check(t, fault, results)
		})
	}
}

// capture gives the two kernel logs of a run, as the prober keeps them.
func capture(t *testing.T, server *host, fault Fault) [2]*record.KernelLog {
	bare := clone(server)
	bare.GPUs = nil // so that no stub of NVML is built
	_, logs := observe(t, bare, fault, true)
	return logs
}
