package health

import (
	"fmt"
	"strconv"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

func (c *orderCheck) orderedSystem() {
	want, bios, os := c.Expect, c.Host.System.BIOSVersion, c.Host.OS
	c.Item("bios", want.BIOS, rule.Delivered{Part: nil, Value: bios, Status: manifests.HoldRelease(want.BIOS, bios)})
	c.Item("os", want.OS, rule.Delivered{Part: nil, Value: os.Name, Status: manifests.HoldOS(want.OS, os.Name)})
	c.Item("kernel", want.Kernel, rule.Delivered{Part: nil, Value: os.Kernel, Status: manifests.HoldRelease(want.Kernel, os.Kernel)})
}

func (c *orderCheck) orderedDIMMs() {
	want, dimms := c.Expect.DIMMs, manifests.DIMMs(c.Host)
	if want == nil {
		return
	}
	fitted := strconv.Itoa(len(dimms))
	// A hypervisor makes its table up. One unknown module stands for all.
	if len(dimms) == 0 || rule.Virtual(c.Host) {
		dimms, fitted = []record.DIMM{{}}, ""
	}
	hold := func(have func(record.DIMM) (value string, ok bool)) []rule.Delivered {
		return rule.Each(dimms, func(d record.DIMM) rule.Delivered {
			value, ok := have(d)
			if d.Slot == "" {
				return rule.Held(nil, value, ok)
			}
			return rule.Held(rule.OfDIMM(d), value, ok)
		})
	}
	c.Item("dimms.count", text.Known("%d", want.Count), rule.Held(nil, fitted, len(dimms) >= rule.Value(want.Count)))
	c.Item("dimms.size", amount(want.Size), hold(func(d record.DIMM) (string, bool) {
		if d.Bytes == nil {
			return "", false
		}
		return manifests.Size(*d.Bytes).String(), float64(*d.Bytes) >= manifests.Amount(want.Size, manifests.Bytes)
	})...)
	c.Item("dimms.type", want.Type, hold(func(d record.DIMM) (string, bool) {
		return manifests.DIMMType(d), d.Type == want.Type
	})...)
	c.Item("dimms.speed", amount(want.Speed), hold(func(d record.DIMM) (string, bool) {
		return text.Known("%d "+manifests.MTps, d.SpeedMTs),
			float64(rule.Value(d.SpeedMTs)) >= manifests.Amount(want.Speed, manifests.MTps)
	})...)
}

// deviceMemory allows a tenth less than was ordered, since the driver keeps some for itself.
func deviceMemory(part record.Labels, ordered *manifests.Quantity, bytes *uint64) rule.Delivered {
	if bytes == nil {
		return rule.Held(part, "", false)
	}
	have := float64(*bytes)
	return rule.Held(part, fmt.Sprintf("%.0f GiB", have/(1<<30)), have >= 0.9*manifests.Amount(ordered, manifests.Bytes))
}
