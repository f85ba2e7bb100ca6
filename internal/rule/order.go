package rule

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

const (
	fixOrder     = "Have the vendor deliver what was ordered, or correct the suite's expect block."
	fixVersion   = "Install the ordered version, or correct the suite's expect block."
	fixDIMMSpeed = "Check the DIMMs' rating and the BIOS's memory speed. " +
		"With two DIMMs on a channel, they run below their rating."
)

// Delivered is what one part has for an item of the order. An empty value is unknown.
type Delivered struct {
	// Part is nil for the host as a whole.
	Part   record.Labels
	Value  string
	Status record.Status
}

// Held passes a value that is ok, and leaves an empty one open.
func Held(part record.Labels, value string, ok bool) Delivered {
	switch {
	case value == "":
		return Delivered{part, value, record.Incomplete}
	case ok:
		return Delivered{part, value, record.Pass}
	}
	return Delivered{part, value, record.Fail}
}

// HeldVersion holds a version against the ordered one.
func HeldVersion(part record.Labels, ordered, have string) Delivered {
	return Held(part, have, manifests.VersionMatches(ordered, have))
}

// Line adds a line to the order's table, and no finding.
func (c *Check) Line(item, ordered string, parts []Delivered) {
	line := record.OrderLine{Item: item, Ordered: ordered, Status: record.Pass}
	var values []string
	for _, p := range parts {
		if v := cmp.Or(p.Value, "?"); !slices.Contains(values, v) {
			values = append(values, v)
		}
		if p.Status.Rank() > line.Status.Rank() {
			line.Status = p.Status
		}
	}
	line.Delivered = strings.Join(values, ", ")
	if len(parts) == 0 {
		line.Delivered, line.Status = "-", record.Incomplete
	}
	c.out.order = append(c.out.order, line)
}

// Item holds parts against one item, such as "gpu.count", unless ordered is empty.
// If all are wrong in one way, that is one finding.
func (c *Check) Item(item, ordered string, parts ...Delivered) {
	if ordered == "" {
		return
	}
	c.Line(item, ordered, parts)
	cause, fix := record.CauseOrder, fixOrder
	key := item[strings.LastIndex(item, ".")+1:]
	if slices.Contains([]string{"driver", "vbios", "firmware", "bios", "os", "kernel"}, key) {
		cause, fix = record.CauseConfiguration, fixVersion
	} else if key == "speed" {
		fix = fixDIMMSpeed
	}
	failed := func(l record.OrderLine) bool { return l.Status == record.Fail }
	differs := func(p Delivered) bool { return p.Value != parts[0].Value || p.Status != parts[0].Status }
	switch {
	case len(parts) == 0 && !slices.ContainsFunc(c.out.order, failed):
		parts = []Delivered{{Status: record.Incomplete}}
	case len(parts) > 1 && !slices.ContainsFunc(parts, differs):
		parts = []Delivered{{nil, parts[0].Value, parts[0].Status}}
	}
	for _, p := range parts {
		switch {
		case p.Status == record.Fail:
			c.Add(p.Status, cause, "order", p.Part, record.Say("%s: ordered %s, found %s", item, ordered, p.Value), fix)
		case p.Status != record.Pass && key == "model" && p.Value != "":
			c.Add(p.Status, "", "order-unread", p.Part,
				record.Say("%s: ordered %s, and the name %s does not tell the variant", item, ordered, p.Value),
				"Add a row for its PCI ID to the hardware table, or order it by that ID.")
		case p.Status != record.Pass && p.Value != "":
			c.Add(p.Status, "", "order-unread", p.Part,
				record.Say("%s: ordered %s, which cannot be compared with %s", item, ordered, p.Value),
				"Write it in the order as `appliance fingerprint --as-suite` does.")
		case p.Status != record.Pass && strings.HasPrefix(key, "disks"):
			c.Add(p.Status, "", "order-unread", p.Part,
				record.Say("%s: ordered %s, and what is there could not be read", item, ordered),
				"Run as root, with this release. A RAID or virtual volume hides its drives: order it without kind.")
		case p.Status != record.Pass:
			c.Add(p.Status, "", "order-unread", p.Part,
				record.Say("%s: ordered %s, and what is there could not be read", item, ordered),
				"Run as root. `appliance fingerprint` says what cannot be read, and why.")
		}
	}
}

// Each holds every one of the parts.
func Each[T any](parts []T, hold func(T) Delivered) []Delivered {
	all := make([]Delivered, len(parts))
	for i, part := range parts {
		all[i] = hold(part)
	}
	return all
}

// OrderLines is the table of the order beside the delivery, so far. A rule may amend the lines that it added.
func (c *Check) OrderLines() []record.OrderLine { return c.out.order }
