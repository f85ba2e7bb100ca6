package health

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

const (
	fixOrder     = "Have the vendor deliver what was ordered, or correct the suite's expect block."
	fixVersion   = "Install the ordered version, or correct the suite's expect block."
	fixDIMMSpeed = "Check the DIMMs' rating and the BIOS's memory speed. " +
		"With two DIMMs on a channel, they run below their rating."
)

// delivered is what one part has for an item of the order. An empty value is unknown.
type delivered struct {
	part   record.Labels
	value  string
	status record.Status
}

func held(part record.Labels, value string, ok bool) delivered {
	switch {
	case value == "":
		return delivered{part, value, record.Incomplete}
	case ok:
		return delivered{part, value, record.Pass}
	}
	return delivered{part, value, record.Fail}
}

func version(part record.Labels, ordered, have string) delivered {
	return held(part, have, manifests.VersionMatches(ordered, have))
}

// line adds a line to the order's table, and no finding.
func (c *orderCheck) line(item, ordered string, parts []delivered) {
	line := record.OrderLine{Item: item, Ordered: ordered, Status: record.Pass}
	var values []string
	for _, p := range parts {
		if v := cmp.Or(p.value, "?"); !slices.Contains(values, v) {
			values = append(values, v)
		}
		if p.status.Rank() > line.Status.Rank() {
			line.Status = p.status
		}
	}
	line.Delivered = strings.Join(values, ", ")
	if len(parts) == 0 {
		line.Delivered, line.Status = "-", record.Incomplete
	}
	c.lines = append(c.lines, line)
}

// item holds parts against one item, if it was ordered. If all are wrong in one way, that is one finding.
func (c *orderCheck) item(item, ordered string, parts ...delivered) {
	if ordered == "" {
		return
	}
	c.line(item, ordered, parts)
	cause, fix := record.CauseOrder, fixOrder
	key := item[strings.LastIndex(item, ".")+1:]
	if slices.Contains([]string{"driver", "vbios", "firmware", "bios", "os", "kernel"}, key) {
		cause, fix = record.CauseConfiguration, fixVersion
	} else if key == "speed" {
		fix = fixDIMMSpeed
	}
	failed := func(l record.OrderLine) bool { return l.Status == record.Fail }
	differs := func(p delivered) bool { return p.value != parts[0].value || p.status != parts[0].status }
	switch {
	case len(parts) == 0 && !slices.ContainsFunc(c.lines, failed):
		parts = []delivered{{status: record.Incomplete}}
	case len(parts) > 1 && !slices.ContainsFunc(parts, differs):
		parts = []delivered{{nil, parts[0].value, parts[0].status}}
	}
	for _, p := range parts {
		switch {
		case p.status == record.Fail:
			c.Add(p.status, cause, "order", p.part, record.Say("%s: ordered %s, found %s", item, ordered, p.value), fix)
		case p.status != record.Pass && key == "model" && p.value != "":
			c.Add(p.status, "", "order-unread", p.part,
				record.Say("%s: ordered %s, and the name %s does not tell the variant", item, ordered, p.value),
				"Add a row for its PCI ID to the hardware table, or order it by that ID.")
		case p.status != record.Pass && p.value != "":
			c.Add(p.status, "", "order-unread", p.part,
				record.Say("%s: ordered %s, which cannot be compared with %s", item, ordered, p.value),
				"Write it in the order as `appliance fingerprint --as-suite` does.")
		case p.status != record.Pass && strings.HasPrefix(key, "disks"):
			c.Add(p.status, "", "order-unread", p.part,
				record.Say("%s: ordered %s, and what is there could not be read", item, ordered),
				"Run as root, with this release. A RAID or virtual volume hides its drives: order it without kind.")
		case p.status != record.Pass:
			c.Add(p.status, "", "order-unread", p.part,
				record.Say("%s: ordered %s, and what is there could not be read", item, ordered),
				"Run as root. `appliance fingerprint` says what cannot be read, and why.")
		}
	}
}

func amount(q *manifests.Quantity) string {
	if q == nil {
		return ""
	}
	return q.String()
}

func each[T any](parts []T, hold func(T) delivered) []delivered {
	all := make([]delivered, len(parts))
	for i, part := range parts {
		all[i] = hold(part)
	}
	return all
}

// count holds the devices that a driver sees against the order. A driver that could not be asked may have more.
func count(ordered *int, seen int, driver record.Driver) delivered {
	if driver.State == record.DriverUnasked && seen < rule.Value(ordered) {
		return held(nil, "", false)
	}
	return held(nil, strconv.Itoa(seen), seen == rule.Value(ordered))
}

// orderCheck builds the table of the order beside the delivery.
type orderCheck struct {
	*rule.Check
	lines []record.OrderLine
}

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
		c.item("cpu.model", want.Model, held(nil, host.CPU.Model, manifests.NameMatches(want.Model, host.CPU.Model)))
		c.item("cpu.sockets", text.Known("%d", want.Sockets),
			held(nil, text.Known("%d", host.CPU.Sockets), rule.Value(host.CPU.Sockets) == rule.Value(want.Sockets)))
		c.item("cpu.cores", text.Known("%d", want.Cores),
			held(nil, text.Known("%d", host.CPU.Cores), rule.Value(host.CPU.Cores) >= rule.Value(want.Cores)))
	}
	c.item("memory", amount(c.Expect.Memory), memory(manifests.Amount(c.Expect.Memory, manifests.Bytes), host.Memory))
	c.orderedDIMMs()
	c.orderedDisks()
	c.orderedSystem()
	c.AddOrder(c.lines...)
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
	c.item(item+"count", text.Known("%d", want.Count), count(want.Count, len(parts), driver))
	// An order that names no count still asks for one.
	if want.Count == nil && len(parts) == 0 {
		c.item(item+"count", ">= 1", count(new(1), 0, driver))
	}
	c.item(item+"model", want.Model, each(parts, func(p collect.Part) delivered {
		model, status := c.Hardware.Identify(want.Model, p.PCI, p.Model, p.MemoryBytes)
		return delivered{p.Labels(), model, status}
	})...)
	c.item(item+"driver", want.Driver, version(nil, want.Driver, driver.Version))
	c.item(item+want.FirmwareKey, want.Firmware, each(parts, func(p collect.Part) delivered {
		return version(p.Labels(), want.Firmware, p.MainFirmware().Value)
	})...)
	c.item(item+"memory", amount(want.Memory), each(parts, func(p collect.Part) delivered {
		return deviceMemory(p.Labels(), want.Memory, p.MemoryBytes)
	})...)
	c.item(item+"rate", amount(want.Rate), each(parts, func(p collect.Part) delivered {
		return rate(p.Labels(), want.Rate, p.LinkGbps)
	})...)
}

func rate(part record.Labels, ordered *manifests.Quantity, gbps *float64) delivered {
	if gbps == nil {
		return held(part, "", false)
	}
	return held(part, fmt.Sprintf("%g Gb/s", *gbps), *gbps >= manifests.Amount(ordered, manifests.Gbps))
}

// memory compares the sum of the DIMMs. Without them, the kernel's usable size decides only a clear case.
func memory(ordered float64, have record.Memory) delivered {
	if have.InstalledBytes != nil {
		return held(nil, manifests.Size(*have.InstalledBytes).String(), float64(*have.InstalledBytes) >= ordered)
	}
	usable := float64(rule.Value(have.UsableBytes))
	if have.UsableBytes == nil || usable < ordered && usable > 0.9*ordered {
		return held(nil, "", false)
	}
	return held(nil, fmt.Sprintf("~%.0f GiB", usable/(1<<30)), usable >= ordered)
}
