package delivery

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Kinds of part that no diagnosis names.
const (
	kindBoard = "board"
	kindDIMM  = "dimm"
)

// part is something that can be swapped.
type part struct {
	// kind and id are as in a record.Diagnosis, and name is as in a Swap.
	kind, id, name, serial string
	// ids are its serials, UUIDs and GUIDs, with no placeholder. It is the same part while any of them is.
	ids []string
}

func partsOf(host *record.Fingerprint) (parts []part) {
	add := func(kind, id, name string, serials ...string) {
		p := part{kind: kind, id: id, name: text.Clip(name, 80)}
		for _, serial := range serials {
			if folded := strings.ToLower(strings.TrimSpace(serial)); grade.Identifies(folded) {
				p.serial, p.ids = cmp.Or(p.serial, text.Clip(serial, 128)), append(p.ids, kind+" "+folded)
			}
		}
		parts = append(parts, p)
	}
	add(kindBoard, "", "mainboard", cmp.Or(host.System.BoardSerial, host.System.Serial))
	for _, p := range sources.Parts(host) {
		add(p.Label, p.ID, p.Kind+" "+p.ID, p.Serial, p.UUID)
	}
	for _, adapter := range host.RDMA {
		// A software adapter makes its GUID up.
		if adapter.PCI != nil {
			add(record.PartAdapter, adapter.Name, "adapter "+adapter.Name, adapter.GUID)
		}
	}
	for _, disk := range host.Disks {
		add(record.PartDisk, disk.Name, "drive "+disk.Name, disk.Serial)
	}
	for _, dimm := range host.Memory.DIMMs {
		add(kindDIMM, dimm.Slot, "DIMM "+dimm.Slot, dimm.Serial)
	}
	return parts
}

// is reports whether a diagnosis blames the part. A port stands for its adapter.
func (p part) is(d record.Diagnosis) bool {
	if d.Kind == record.PartPort {
		d.Kind = record.PartAdapter
		d.ID, _, _ = strings.Cut(d.ID, ":")
	}
	if p.kind == kindDIMM {
		return d.ID == rule.OfDIMM(record.DIMM{Slot: p.id})[d.Kind] && d.ID != ""
	}
	return p.kind == d.Kind && p.id == d.ID
}

// lacking gives the parts with a serial that are not among the others, in any place.
func lacking(parts, others []part) []part {
	has := map[string]bool{}
	for _, p := range others {
		for _, id := range p.ids {
			has[id] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(parts), func(p part) bool {
		return len(p.ids) == 0 || slices.ContainsFunc(p.ids, func(id string) bool { return has[id] })
	})
}

// hasNew reports whether a host has a part of some kind that it did not have before.
func hasNew(before, after *record.Fingerprint, kind string) bool {
	return slices.ContainsFunc(lacking(partsOf(after), partsOf(before)), func(p part) bool { return p.kind == kind })
}

// swaps lists the parts that left a host, or came into it. One that only changed its slot is neither.
func swaps(before, after *record.Fingerprint) (all []Swap) {
	was, is := partsOf(before), partsOf(after)
	for _, p := range lacking(was, is) {
		all = append(all, Swap{Part: p.name, Old: p.serial})
	}
	for _, p := range lacking(is, was) {
		if i := slices.IndexFunc(all, func(s Swap) bool { return s.Part == p.name && s.New == "" }); i >= 0 {
			all[i].New = p.serial
		} else {
			all = append(all, Swap{Part: p.name, New: p.serial})
		}
	}
	return all
}
