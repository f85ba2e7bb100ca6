package health

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

func (c *orderCheck) orderedPorts(item string, want manifests.ExpectPorts, ports []manifests.HostPort) {
	all, first := manifests.Cards(ports), len(c.OrderLines())
	enough := func(have, ordered int) rule.Delivered {
		if have < ordered && c.Gapped(record.GapRDMA) {
			return rule.Held(nil, "", false)
		}
		return rule.Held(nil, strconv.Itoa(have), have >= ordered)
	}
	c.Item(item+"ports", strconv.Itoa(want.Ports), enough(len(ports), want.Ports))
	var links, rates []rule.Delivered
	up := 0
	for _, p := range ports {
		layer := rule.Held(rule.OfPort(p), p.Port.LinkLayer, p.Port.LinkLayer == want.Link)
		speed := rate(rule.OfPort(p), want.Rate, p.Port.RateGbps)
		links = append(links, layer)
		if p.Up() {
			up, rates = up+1, append(rates, speed)
		}
		switch {
		case want.Link != "" && layer.Status == record.Fail:
			c.Setting(record.Fail, "port-link-layer", rule.OfPort(p),
				record.Say("its link layer is %s, and %s was ordered", layer.Value, want.Link),
				"Set its link type with mlxconfig, and reboot.")
		case p.Port.State == "" || want.Link != "" && layer.Value == "" ||
			want.Rate != nil && p.Up() && speed.Value == "":
			c.Unread(record.Say("ports' links"), p.Name)
		case !p.Up():
			c.Fault(record.Fail, "port-down", rule.OfPort(p),
				record.Say("it has no link (%s)", cmp.Or(p.Port.PhysicalState, p.Port.State)), rule.FixCable)
		case speed.Status == record.Fail:
			c.Fault(record.Fail, "port-rate", rule.OfPort(p),
				record.Say("its link runs at %s, and %s was ordered", speed.Value, amount(want.Rate)),
				"Check that the cable and the switch's port are rated for it, and reseat or replace the cable.")
		}
	}
	if up < len(ports) {
		c.OrderLines()[first].Delivered, c.OrderLines()[first].Status = fmt.Sprintf("%d / %d", up, len(ports)), record.Fail
	}
	if want.Link != "" {
		c.Line(item+"link", want.Link, links)
	}
	if want.Rate != nil {
		c.Line(item+"rate", amount(want.Rate), rates)
	}
	c.Item(item+"adapters", text.Known("%d", want.Adapters), enough(len(all), rule.Value(want.Adapters)))
	c.Item(item+"model", want.Model, rule.Each(all, func(card []manifests.HostPort) rule.Delivered {
		a := card[0].Adapter
		return rule.Held(rule.OfAdapter(a), manifests.AdapterModel(a), want.Model != "" && manifests.AdapterMatches(want.Model, a))
	})...)
	c.Item(item+"firmware", want.Firmware, rule.Each(all, func(card []manifests.HostPort) rule.Delivered {
		return rule.HeldVersion(rule.OfAdapter(card[0].Adapter), want.Firmware, card[0].Adapter.Firmware)
	})...)
}
