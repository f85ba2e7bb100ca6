package health

import (
	"fmt"
	"strconv"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

func amount(q *manifests.Quantity) string {
	if q == nil {
		return ""
	}
	return q.String()
}

// count holds the devices that a driver sees against the order. A driver that could not be asked may have more.
func count(ordered *int, seen int, driver record.Driver) rule.Delivered {
	if driver.State == record.DriverUnasked && seen < rule.Value(ordered) {
		return rule.Held(nil, "", false)
	}
	return rule.Held(nil, strconv.Itoa(seen), seen == rule.Value(ordered))
}

// orderCheck holds the items that no one source of facts owns.
type orderCheck struct{ *rule.Check }

// Order is Check for the order alone, which needs only a fingerprint.
func Order(run rule.Run) ([]record.Finding, []record.OrderLine) { return rule.Apply(run, order) }

// order holds the host against the suite's expect block.
func order(check *rule.Check) {
	if check.Expect == nil {
		return
	}
	c, host := &orderCheck{Check: check}, check.Host
	for _, vendor := range vendors.All() {
		c.orderedAccelerators(vendor)
	}
	for i, ports := range c.Expect.Ports(host) {
		c.orderedPorts(fmt.Sprintf("rdma[%d].", i), c.Expect.RDMA[i], ports)
	}
	if want := c.Expect.CPU; want != nil {
		c.Item("cpu.model", want.Model, rule.Held(nil, host.CPU.Model, manifests.NameMatches(want.Model, host.CPU.Model)))
		c.Item("cpu.sockets", text.Known("%d", want.Sockets),
			rule.Held(nil, text.Known("%d", host.CPU.Sockets), rule.Value(host.CPU.Sockets) == rule.Value(want.Sockets)))
		c.Item("cpu.cores", text.Known("%d", want.Cores),
			rule.Held(nil, text.Known("%d", host.CPU.Cores), rule.Value(host.CPU.Cores) >= rule.Value(want.Cores)))
	}
	c.Item("memory", amount(c.Expect.Memory), memory(manifests.Amount(c.Expect.Memory, manifests.Bytes), host.Memory))
	c.orderedDIMMs()
	c.orderedDisks()
	c.orderedSystem()
	for _, source := range sources.All() {
		if source.Order != nil {
			source.Order(check)
		}
	}
}

func (c *orderCheck) orderedAccelerators(vendor accel.Vendor) {
	if vendor.Order == nil {
		return
	}
	want := vendor.Order(c.Expect)
	if want == nil {
		return
	}
	item, parts, driver := vendor.Key()+".", vendor.Parts(c.Host), vendor.Driver(c.Host)
	c.Item(item+"count", text.Known("%d", want.Count), count(want.Count, len(parts), driver))
	// An order that names no count still asks for one.
	if want.Count == nil && len(parts) == 0 {
		c.Item(item+"count", ">= 1", count(new(1), 0, driver))
	}
	// Comparing names is slow, and most parts are like the one before.
	var last [4]string
	var model string
	var status record.Status
	c.Item(item+"model", want.Model, rule.Each(parts, func(p collect.Part) rule.Delivered {
		name := c.Hardware.NameOf(c.Host, p.PCI, p.Model)
		if kind := [4]string{p.PCI.Vendor, p.PCI.Device, name, text.Known("%d", p.MemoryBytes)}; kind != last {
			model, status = c.Hardware.Identify(want.Model, p.PCI, name, p.MemoryBytes)
			last = kind
		}
		return rule.Delivered{Part: p.Labels(), Value: model, Status: status}
	})...)
	c.Item(item+"driver", want.Driver, rule.HeldVersion(nil, want.Driver, driver.Version))
	c.Item(item+want.FirmwareKey, want.Firmware, rule.Each(parts, func(p collect.Part) rule.Delivered {
		return rule.HeldVersion(p.Labels(), want.Firmware, p.MainFirmware().Value)
	})...)
	c.Item(item+"memory", amount(want.Memory), rule.Each(parts, func(p collect.Part) rule.Delivered {
		return deviceMemory(p.Labels(), want.Memory, p.MemoryBytes)
	})...)
	c.Item(item+"rate", amount(want.Rate), rule.Each(parts, func(p collect.Part) rule.Delivered {
		return rate(p.Labels(), want.Rate, p.LinkGbps)
	})...)
}

func rate(part record.Labels, ordered *manifests.Quantity, gbps *float64) rule.Delivered {
	if gbps == nil {
		return rule.Held(part, "", false)
	}
	return rule.Held(part, fmt.Sprintf("%g Gb/s", *gbps), *gbps >= manifests.Amount(ordered, manifests.Gbps))
}

// memory compares the sum of the DIMMs. Without them, the kernel's usable size decides only a clear case.
func memory(ordered float64, have record.Memory) rule.Delivered {
	if have.InstalledBytes != nil {
		return rule.Held(nil, manifests.Size(*have.InstalledBytes).String(), float64(*have.InstalledBytes) >= ordered)
	}
	usable := float64(rule.Value(have.UsableBytes))
	if have.UsableBytes == nil || usable < ordered && usable > 0.9*ordered {
		return rule.Held(nil, "", false)
	}
	return rule.Held(nil, fmt.Sprintf("~%.0f GiB", usable/(1<<30)), usable >= ordered)
}
