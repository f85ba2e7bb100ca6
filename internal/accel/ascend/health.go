package ascend

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

const fixNPU = "Read its error codes with `npu-smi info -t health`. Reset it, and replace it if they come back."

// eachNPU applies rules to one NPU after another, so that each NPU's findings stay together.
func eachNPU(rules ...func(*rule.Check, record.NPU)) rule.Rule {
	return func(c *rule.Check) {
		for _, npu := range c.Host.NPUs {
			for _, apply := range rules {
				apply(c, npu)
			}
		}
	}
}

func ofNPU(npu record.NPU) record.Labels { return record.Labels{bench.LabelNPU: strconv.Itoa(npu.ID)} }

func sameNPU(npu record.NPU) func(*record.Fingerprint) *record.NPU {
	return func(host *record.Fingerprint) *record.NPU { return host.NPU(npu.ID) }
}

func driverHealth(c *rule.Check, npu record.NPU) {
	find, part, id := sameNPU(npu), ofNPU(npu), strconv.Itoa(npu.ID)
	inState := func(states ...string) *record.NPU {
		return rule.Ever(c, find, func(n *record.NPU) bool {
			return slices.Contains(states, strings.ToLower(n.Health))
		})
	}
	if sick := inState("alarm", "critical"); sick != nil {
		c.Fault(record.Fail, "npu-health", part, record.Say("its driver gives its health as %s", sick.Health), fixNPU)
		// Without its fault codes, nothing tells an uncorrectable error from what a reset cures.
		if slices.ContainsFunc(c.Looks, func(look rule.Look) bool {
			return find(look.Fingerprint) == sick && len(rule.Value(StatusesOf(look.Fingerprint)[npu.ID]).Faults) == 0
		}) {
			c.Because(record.ReasonUncorrectable)
		}
	} else if sick := inState("warning"); sick != nil {
		c.Fault(record.Warn, "npu-health", part, record.Say("its driver gives its health as %s", sick.Health), fixNPU)
	} else if rule.Ever(c, find, func(n *record.NPU) bool { return !strings.EqualFold(n.Health, "ok") }) != nil {
		c.Unread(record.Say("NPU health"), id)
	}
}

// alikeNPUs finds a lower bin among NPUs of one name, as all A3s are. Some chips of a bin count a spare core.
func alikeNPUs(c *rule.Check) {
	name := func(npu record.NPU) string { return npu.PCI.Device + npu.Name }
	for _, odd := range rule.Odd(c.Host.NPUs, name, func(n record.NPU) float64 { return float64(rule.Value(n.Cores)) }) {
		c.Unlike(rule.FailIf(odd.Value < odd.Usual-1), ofNPU(odd.Part), record.Say("count of AI cores"), odd.Value, odd.Usual)
	}
	clock := func(npu record.NPU) float64 { return float64(rule.Value(npu.MaxClockMHz)) }
	for _, odd := range rule.Odd(c.Host.NPUs, name, clock) {
		c.Unlike(rule.FailIf(odd.Less()), ofNPU(odd.Part), record.Say("rated clock in MHz"), odd.Value, odd.Usual)
	}
}

// port grades the NPU's own network port.
func port(c *rule.Check, npu record.NPU) {
	find, part, id := sameNPU(npu), ofNPU(npu), strconv.Itoa(npu.ID)
	ordered := c.Expect != nil && c.Expect.NPU != nil
	cabled := slices.ContainsFunc(c.Host.NPUs, func(npu record.NPU) bool { return rule.Is(npu.LinkUp, true) })
	down := rule.Ever(c, find, func(n *record.NPU) bool { return rule.Is(n.LinkUp, false) }) != nil
	switch {
	case is310(npu):
	case down && rule.Is(npu.LinkUp, true):
		c.Fault(record.Fail, "npu-link", part, record.Say("it lost its link during the run"), rule.FixCable)
	case down && (ordered || cabled):
		c.Fault(rule.FailIf(ordered), "npu-link", part, record.Say("its network port has no link"), rule.FixCable)
	case rule.Ever(c, find, func(n *record.NPU) bool { return n.LinkUp == nil }) != nil:
		c.Unread(record.Say("NPU links"), id)
	case !down && npu.NetHealth != "" && !strings.EqualFold(npu.NetHealth, "success"):
		c.Setting(record.Warn, "npu-network", part,
			record.Say("its port is up, but its network check says %s", npu.NetHealth),
			"Set its address, gateway and check address with hccn_tool.")
	}
}

// pcieLink goes by the fingerprints, since npu-smi does not tell the link. A guest's links are made up.
func pcieLink(c *rule.Check, npu record.NPU) {
	ran := c.Slowest(func(host *record.Fingerprint) *record.PCIDevice {
		return new(rule.Value(sameNPU(npu)(host)).PCI)
	})
	own := rule.MostOf(npu.PCI.Link)
	if rule.Virtual(c.Host) || ran == (rule.Link{}) || own.Generation == 0 || own.Width == 0 {
		return
	}
	outdone := slices.ContainsFunc(c.Host.NPUs, func(peer record.NPU) bool {
		return peer.PCI.Device == npu.PCI.Device && rule.LinkOf(peer.PCI.Link).Gbps() > ran.Gbps()
	})
	c.PCIeLink(ofNPU(npu), rule.Trained{
		Device: npu.PCI, Ran: ran, Own: own, Outdone: outdone, OnBoard: onBoard(npu.PCI),
	})
}

func pcieErrors(c *rule.Check, npu record.NPU) {
	c.AER(ofNPU(npu), func(host *record.Fingerprint) *record.AER { return rule.Value(sameNPU(npu)(host)).PCI.AER })
}
