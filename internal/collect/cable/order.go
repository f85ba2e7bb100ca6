package cable

import (
	"fmt"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/manifests"
)

// orderedCables gives what the order says of each port's cable, by the port's name.
func orderedCables(c *rule.Check) map[string]*manifests.ExpectCable {
	wanted := map[string]*manifests.ExpectCable{}
	for i, ports := range c.Expect.Ports(c.Host) {
		for _, port := range ports {
			wanted[port.Name] = c.Expect.RDMA[i].Cable
		}
	}
	return wanted
}

// modulesOf gives the modules of a port: one, or several for a bond. One that is unknown is empty.
func modulesOf(all []end, port manifests.HostPort) (modules []Module) {
	for _, e := range all {
		if e.Port.Name == port.Name {
			modules = append(modules, rule.Value(e.Module))
		}
	}
	if modules == nil {
		return []Module{{}}
	}
	return modules
}

func order(c *rule.Check) {
	if !c.PortsOrdered() {
		return
	}
	unread(c)
	all := ends(c.Host)
	for i, ports := range c.Expect.Ports(c.Host) {
		want := c.Expect.RDMA[i].Cable
		if want == nil {
			continue
		}
		var kinds, models []rule.Delivered
		for _, port := range ports {
			for _, m := range modulesOf(all, port) {
				kinds = append(kinds, rule.Held(rule.OfPort(port), m.Kind, m.Kind == want.Kind))
				models = append(models, rule.Held(rule.OfPort(port), m.Model(), manifests.NameMatches(want.Model, m.Model())))
			}
		}
		item := fmt.Sprintf("rdma[%d].cable.", i)
		c.Item(item+"kind", want.Kind, kinds...)
		c.Item(item+"model", want.Model, models...)
		// A bundle that is older than the source has no reading to hold to a limit.
		limited := want.Limited()
		for _, port := range ports {
			if limited && !slices.ContainsFunc(all, func(e end) bool { return e.Port.Name == port.Name }) {
				c.Unread(record.Say("bit error rates"), port.Name)
			}
		}
	}
}

// asOrdered adds the kind and the part number of the cables, to each item whose ports all have the same.
func asOrdered(f *record.Fingerprint, order *manifests.Expect) {
	all := ends(f)
	for i, ports := range order.Ports(f) {
		var cables []manifests.ExpectCable
		for _, port := range ports {
			for _, m := range modulesOf(all, port) {
				cables = append(cables, manifests.ExpectCable{Kind: m.Kind, Model: m.PartNumber})
			}
		}
		if cables = slices.Compact(cables); len(cables) == 1 && cables[0].Kind != "" {
			order.RDMA[i].Cable = &cables[0]
		}
	}
}
