package delivery

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unique"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Difference is firmware or a driver that is not the same throughout the delivery.
type Difference struct {
	What string `json:"what"`
	// Versions has the most common first.
	Versions []Version `json:"versions"`
}

// Version is one version, and the nodes that have it.
type Version struct {
	Version string   `json:"version"`
	Nodes   []string `json:"nodes"`
}

// Duplicate is a serial, UUID or GUID that several nodes have.
type Duplicate struct {
	grade.Identity
	Nodes []string `json:"nodes"`
}

// installed is a version on a host. what names the model that it belongs to: only like parts compare.
type installed struct{ what, version string }

func versionsOf(host *record.Fingerprint) (all []unique.Handle[installed]) {
	seen := map[installed]bool{}
	tell := func(what, model, version string) {
		if model != "" {
			what += " (" + text.Clip(model, 80) + ")"
		}
		if one := (installed{what, version}); version != "" && !seen[one] {
			all, seen[one] = append(all, unique.Make(one)), true
		}
	}
	tell("BIOS", host.System.Product, host.System.BIOSVersion)
	tell("CPU microcode", host.CPU.Model, host.CPU.Microcode)
	tell("kernel", "", host.OS.Kernel)
	for _, vendor := range vendors.All() {
		tell(vendor.Title+" driver", "", vendor.Driver(host).Version)
	}
	for _, part := range sources.Parts(host) {
		for _, firmware := range part.Firmware {
			if firmware.Name == "firmware" {
				firmware.Name = part.Kind + " firmware"
			}
			tell(firmware.Name, part.Model, firmware.Value)
		}
	}
	for _, adapter := range host.RDMA {
		tell("adapter firmware", cmp.Or(adapter.Board, adapter.Type), adapter.Firmware)
	}
	for _, disk := range host.Disks {
		tell("disk firmware", disk.Model, disk.Firmware)
	}
	return all
}

// buildOf describes a host's chief parts, always in the same order. What could not be read is empty.
func buildOf(host *record.Fingerprint) []string {
	var build []string
	for _, vendor := range vendors.All() {
		var models []string
		for _, part := range vendor.Parts(host) {
			models = append(models, cmp.Or(part.Model, vendor.Noun))
		}
		build = append(build, counted(models, vendor.Noun))
	}
	for _, source := range sources.All() {
		build = append(build, componentsOf(source, host))
	}
	var memory, cpu string
	if bytes := host.Memory.InstalledBytes; bytes != nil {
		memory = fmt.Sprintf("%d GiB RAM", *bytes>>30)
	}
	if cores := host.CPU.Cores; cores != nil {
		cpu = fmt.Sprintf("%d × CPU core (%s)", *cores, text.Clip(host.CPU.Model, 80))
	}
	return append(build, fmt.Sprintf("%d × RDMA adapter", len(host.RDMA)), memory, cpu)
}

// componentsOf counts a source's parts by their kind alone, since a maker fits like parts of several brands.
func componentsOf(source collect.Source, host *record.Fingerprint) string {
	if source.Parts == nil || !source.Listed(host) {
		return ""
	}
	counts := map[string]int{}
	for _, part := range source.Parts(host) {
		if part.Label == record.PartComponent {
			counts[part.Kind]++
		}
	}
	var all []string
	for _, kind := range text.Keys(counts, nil) {
		all = append(all, fmt.Sprintf("%d × %s", counts[kind], kind))
	}
	return cmp.Or(strings.Join(all, ", "), "0 × "+source.Name)
}

func counted(models []string, kind string) string {
	slices.Sort(models)
	count := len(models)
	return fmt.Sprintf("%d × %s", count, cmp.Or(text.Clip(strings.Join(slices.Compact(models), ", "), 160), kind))
}

// compareBuilds names the nodes that are not built like most. Without an order, a node
// whose GPU has fallen off the bus passes its own suite, and only the others show what it lacks.
func (s *Summary) compareBuilds(nodes []named) {
	counts := map[int]map[string]int{}
	for _, node := range nodes {
		for k, part := range node.build {
			if counts[k] == nil {
				counts[k] = map[string]int{}
			}
			counts[k][part]++
		}
	}
	for _, node := range nodes {
		for k, part := range node.build {
			for usual, n := range counts[k] {
				if 2*n > len(nodes) && usual != part && usual != "" && part != "" {
					f := s.add(record.Warn, "hardware-differs", node.name,
						"It has %s, and most nodes have %s.", part, usual)
					f.Fix = "Check this node against the order."
				}
			}
		}
	}
}

func (s *Summary) compareFirmware(nodes []named) {
	found := map[string]map[string][]string{}
	for _, node := range nodes {
		for _, one := range node.versions {
			what, version := one.Value().what, one.Value().version
			if found[what] == nil {
				found[what] = map[string][]string{}
			}
			found[what][version] = append(found[what][version], node.name)
		}
	}
	for _, what := range slices.Sorted(maps.Keys(found)) {
		d := Difference{What: what}
		for _, version := range slices.Sorted(maps.Keys(found[what])) {
			d.Versions = append(d.Versions, Version{version, found[what][version]})
		}
		slices.SortStableFunc(d.Versions, func(a, b Version) int { return cmp.Compare(len(b.Nodes), len(a.Nodes)) })
		// If every node has the same mix of versions, each node's own bundle reports it.
		if !slices.ContainsFunc(d.Versions, func(v Version) bool {
			return !slices.Equal(v.Nodes, d.Versions[0].Nodes)
		}) {
			continue
		}
		var others []string
		for _, v := range d.Versions[1:] {
			others = append(others, text.Clip(v.Version, 80)+" on "+text.Some(v.Nodes))
		}
		s.Firmware = append(s.Firmware, d)
		s.add(record.Warn, "firmware-differs", "",
			"The %s is %s on %s, but %s.", what, text.Clip(d.Versions[0].Version, 80),
			text.Count(len(d.Versions[0].Nodes), "node"), text.Clip(strings.Join(others, "; "), 600))
	}
}

// findDuplicates keeps one server, or one GPU, from being delivered twice. A system's
// serial alone is a warning, since the nodes of one chassis may share it.
func (s *Summary) findDuplicates(nodes []named) {
	var order []grade.Identity
	holders, statuses := map[grade.Identity][]string{}, map[grade.Identity]record.Status{}
	for _, node := range nodes {
		// Parts come first, so that a node's one finding is its worst.
		for i, id := range slices.Concat([]grade.Identity{{Kind: "run", Value: node.run}}, node.parts, node.system) {
			holders[id] = append(holders[id], node.name)
			if len(holders[id]) != 2 {
				continue
			}
			order = append(order, id)
			statuses[id] = record.Fail
			if ofSystem := i > len(node.parts); ofSystem {
				statuses[id] = record.Warn
			}
		}
	}
	told := map[[2]string]bool{}
	for _, id := range order {
		s.Duplicates = append(s.Duplicates, Duplicate{id, holders[id]})
		for _, name := range holders[id] {
			if key := [2]string{name, string(statuses[id])}; !told[key] {
				told[key] = true
				s.add(statuses[id], "seen-twice", name,
					"The %s %s is on more than one node: %s.", id.Kind, text.Clip(id.Value, 80), text.Some(holders[id]))
			}
		}
	}
}
