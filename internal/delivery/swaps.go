package delivery

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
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
	// kind and id are as in a record.Diagnosis. noun is the word for it: "GPU".
	kind, id, noun, serial string
	// ids are its serials, UUIDs and GUIDs, with no placeholder. It is the same part while any of them is.
	ids []string
}

func (p part) name() *record.Phrase {
	if p.id == "" {
		return &record.Phrase{Format: p.noun}
	}
	return record.Say("%s %s", &record.Phrase{Format: p.noun}, text.Clip(p.id, 80))
}

func partsOf(host *record.Fingerprint) (parts []part) {
	add := func(kind, id, noun string, serials ...string) {
		p := part{kind: kind, id: id, noun: noun}
		for _, serial := range serials {
			if folded := strings.ToLower(strings.TrimSpace(serial)); grade.Identifies(folded) {
				p.serial, p.ids = cmp.Or(p.serial, text.Clip(serial, 128)), append(p.ids, kind+" "+folded)
			}
		}
		parts = append(parts, p)
	}
	add(kindBoard, "", "mainboard", cmp.Or(host.System.BoardSerial, host.System.Serial))
	for _, socket := range slices.Sorted(maps.Keys(host.CPU.Serials)) {
		add(record.PartSocket, socket, "CPU", host.CPU.Serials[socket])
	}
	for _, p := range sources.Parts(host) {
		add(p.Label, p.ID, p.Kind, p.Serial, p.UUID)
	}
	for _, adapter := range host.RDMA {
		// A software adapter makes its GUID up.
		if adapter.PCI != nil {
			add(record.PartAdapter, adapter.Name, "adapter", adapter.GUID)
		}
	}
	for _, disk := range host.Disks {
		// The stick that carries the kit is no part of the server.
		if !rule.Is(disk.External, true) {
			add(record.PartDisk, disk.Name, "drive", disk.Serial)
		}
	}
	for _, dimm := range host.Memory.DIMMs {
		add(kindDIMM, dimm.Slot, "DIMM", dimm.Serial)
	}
	return parts
}

// namedBy reports whether labels name the part. A port stands for its adapter.
func (p part) namedBy(labels record.Labels) bool {
	ids := []string{labels[p.kind]}
	switch p.kind {
	case kindDIMM:
		return labels[record.PartComponent] == rule.OfDIMM(record.DIMM{Slot: p.id})[record.PartComponent]
	case record.PartAdapter:
		for _, port := range []string{labels[bench.LabelPort], labels[bench.LabelPeerPort]} {
			adapter, _, _ := strings.Cut(port, ":")
			ids = append(ids, adapter)
		}
	case record.PartGPU:
		ids = append(ids, labels[bench.LabelPeer])
	case record.PartNPU:
		ids = append(ids, labels[bench.LabelPeerNPU])
	case record.PartAccelerator:
		ids = append(ids, labels[bench.LabelPeerAccelerator])
	}
	return p.id != "" && slices.Contains(ids, p.id)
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
func hasNew(before, after *record.Fingerprint, noun string) bool {
	return slices.ContainsFunc(lacking(partsOf(after), partsOf(before)), func(p part) bool { return p.noun == noun })
}

// swaps lists the parts that left a host, or came into it. One that only changed its slot is neither,
// nor is one of a kind whose list could not be read both times.
func swaps(before, after *record.Fingerprint) (all []Swap) {
	unlisted := sources.UnlistedKinds(before, after)
	unlisted["DIMM"] = len(before.Memory.DIMMs) == 0 || len(after.Memory.DIMMs) == 0
	unlisted["CPU"] = len(before.CPU.Serials) == 0 || len(after.CPU.Serials) == 0
	listed := func(host *record.Fingerprint) []part {
		return slices.DeleteFunc(partsOf(host), func(p part) bool { return unlisted[p.noun] })
	}
	was, is := listed(before), listed(after)
	for _, p := range lacking(was, is) {
		all = append(all, Swap{Part: p.name().String(), PartPhrase: p.name(), Old: p.serial})
	}
	for _, p := range lacking(is, was) {
		name := p.name().String()
		if i := slices.IndexFunc(all, func(s Swap) bool { return s.Part == name && s.New == "" }); i >= 0 {
			all[i].New = p.serial
		} else {
			all = append(all, Swap{Part: name, PartPhrase: p.name(), New: p.serial})
		}
	}
	return all
}

// blamedParts gives the parts with a serial that a node's own run failed as faulty hardware.
// It leaves ports out, since their cure is most often a cable.
func blamedParts(host *record.Fingerprint, diagnoses []record.Diagnosis) []part {
	if len(diagnoses) == 0 {
		return nil
	}
	return slices.DeleteFunc(partsOf(host), func(p part) bool {
		return len(p.ids) == 0 || !slices.ContainsFunc(diagnoses, func(d record.Diagnosis) bool {
			return d.Status == record.Fail && d.Cause == record.CauseHardware && d.Kind != record.PartPort &&
				p.namedBy(record.Labels{d.Kind: d.ID})
		})
	})
}

// kept gives the serials of those of the parts that a host still has.
func kept(parts []part, host *record.Fingerprint) (serials []string) {
	for _, p := range lacking(parts, lacking(parts, partsOf(host))) {
		serials = append(serials, p.serial)
	}
	return serials
}
