package compare

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/collect/tpm"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Identity says whether two fingerprints are of one machine.
type Identity string

// The identities.
const (
	SameHardware Identity = "same"
	// ChangedHardware has some of the same parts, and OtherHardware none.
	ChangedHardware Identity = "changed"
	OtherHardware   Identity = "other"
	// UnknownHardware lacks the serials that would tell.
	UnknownHardware Identity = "unknown"
)

// Fate is what became of a part.
type Fate string

// The fates.
const (
	Kept    Fate = "kept"
	Moved   Fate = "moved"
	Swapped Fate = "swapped"
	Removed Fate = "removed"
	Added   Fate = "added"
	// Unidentified is a part that one side or both have no serial or UUID of.
	Unidentified Fate = "unidentified"
)

// Pair is a part of A with the part that stands for it in B. Either may be nil.
type Pair struct {
	Kind string `json:"kind"`
	Fate Fate   `json:"fate"`
	A    *Part  `json:"a,omitempty"`
	B    *Part  `json:"b,omitempty"`
}

func (p Pair) name() string { return text.Join(" ", p.Kind, cmp.Or(p.B, p.A).Place) }

func (p Pair) same() bool { return p.Fate == Kept || p.Fate == Moved }

// Hardware compares two fingerprints.
type Hardware struct {
	Identity Identity `json:"identity"`
	Parts    []Pair   `json:"parts"`
	// Firmware lists the changed firmware and settings of the parts that both have.
	Firmware []Change `json:"firmware"`
}

// Hosts pairs the parts of two fingerprints by serial and UUID, and those that are left by place.
func Hosts(a, b *record.Fingerprint) Hardware {
	h := Hardware{Firmware: []Change{}}
	before, after := Inventory(a), Inventory(b)
	unread := sources.UnlistedKinds(a, b)
	// No machine is without memory, so a fingerprint with no DIMM could not read them.
	unread[DIMM] = len(before[DIMM]) == 0 || len(after[DIMM]) == 0
	for _, kind := range kindsOf(before, after) {
		h.Parts = append(h.Parts, pair(kind, before[kind], after[kind], unread[kind])...)
	}
	for _, p := range h.Parts {
		if p.A != nil && p.B != nil {
			h.Firmware = append(h.Firmware, changes(p.name(), p.A.settings, p.B.settings)...)
		}
	}
	h.Identity = identityOf(h.Parts)
	return h
}

func identityOf(parts []Pair) Identity {
	var same, differs, doubt bool
	for _, p := range parts {
		same = same || p.same()
		differs = differs || !p.same() && p.Fate != Unidentified
		doubt = doubt || p.Fate == Unidentified && isAccelerator(p.Kind)
	}
	switch {
	case differs && same:
		return ChangedHardware
	case differs:
		return OtherHardware
	case same && !doubt:
		return SameHardware
	}
	return UnknownHardware
}

// kindsOf lists the kinds of part in the order in which they are shown.
func kindsOf(before, after map[string][]*Part) []string {
	kinds := []string{Server, Board, CPU}
	for _, vendor := range vendors.All() {
		kinds = append(kinds, vendor.Noun)
	}
	kinds = append(kinds, Adapter, DIMM, Disk)
	for _, kind := range slices.Concat(slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(after))) {
		if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func isAccelerator(kind string) bool {
	return slices.ContainsFunc(vendors.All(), func(v accel.Vendor) bool { return v.Noun == kind })
}

func pair(kind string, before, after []*Part, unread bool) []Pair {
	pairs := make([]Pair, len(before))
	same := func(a, b *Part) bool { _, same := a.identity(b); return same }
	for _, match := range []func(a, b *Part) bool{
		func(a, b *Part) bool { return same(a, b) && a.Place == b.Place },
		same,
		func(a, b *Part) bool { return a.Place == b.Place },
		// What is left of the devices under test goes in order, since another server may number them otherwise.
		func(_, _ *Part) bool { return isAccelerator(kind) },
	} {
		for i, a := range before {
			if pairs[i].B != nil {
				continue
			}
			if j := slices.IndexFunc(after, func(b *Part) bool { return match(a, b) }); j >= 0 {
				pairs[i].B = after[j]
				after = slices.Delete(after, j, j+1)
			}
		}
	}
	for i, a := range before {
		pairs[i].A = a
	}
	for _, b := range after {
		pairs = append(pairs, Pair{B: b})
	}
	for i := range pairs {
		pairs[i].Kind, pairs[i].Fate = kind, Unidentified
		if !unread {
			pairs[i].Fate = fate(pairs[i].A, pairs[i].B)
		}
	}
	return pairs
}

func fate(a, b *Part) Fate {
	if a == nil {
		return Added
	} else if b == nil {
		return Removed
	}
	switch known, same := a.identity(b); {
	case same && a.Place == b.Place:
		return Kept
	case same:
		return Moved
	case known || a.Model != b.Model && a.Model != "" && b.Model != "":
		return Swapped
	default:
		return Unidentified
	}
}

// Find gives the pair of the part at a place in A. Its B is nil if there is none.
func (h Hardware) Find(kind, place string) Pair {
	there := func(p Pair) bool { return p.Kind == kind && p.A != nil && p.A.Place == place }
	if i := slices.IndexFunc(h.Parts, there); i >= 0 {
		return h.Parts[i]
	}
	return Pair{Kind: kind, Fate: Unidentified}
}

// acceleratorKind gives the kind of the accelerator that has this ID in A, or "".
func (h Hardware) acceleratorKind(id string) string {
	for _, p := range h.Parts {
		if p.A != nil && p.A.Place == id && isAccelerator(p.Kind) {
			return p.Kind
		}
	}
	return ""
}

// follow rewrites labels of A for the places that their devices have in B, and says whether those are the very
// same devices.
// The labels are nil if a device is gone, since another may have taken its place.
func (h Hardware) follow(labels record.Labels) (moved record.Labels, same bool) {
	kinds := map[string]string{
		bench.LabelGPU: GPU, bench.LabelPeer: GPU, bench.LabelNPU: NPU, bench.LabelPeerNPU: NPU,
		bench.LabelPort: Adapter, bench.LabelPeerPort: Adapter, bench.LabelDisk: Disk,
	}
	moved, same = labels.With(nil), true
	named := false
	for label, value := range labels {
		kind, place, port := kinds[label], value, ""
		if label == bench.LabelAccelerator || label == bench.LabelPeerAccelerator {
			kind = h.acceleratorKind(place)
		}
		if kind == "" {
			continue
		}
		if i := strings.LastIndex(value, ":"); kind == Adapter && i >= 0 {
			place, port = value[:i], value[i:]
		}
		p := h.Find(kind, place)
		if p.Fate == Removed {
			return nil, false
		} else if p.B != nil {
			moved[label] = p.B.Place + port
		}
		named, same = true, same && p.same()
	}
	if !named {
		same = h.Unchanged()
	}
	return moved, same
}

// Unchanged is true unless a part that bears on the figures is known to differ.
func (h Hardware) Unchanged() bool {
	return !slices.ContainsFunc(h.Parts, func(p Pair) bool {
		return p.Kind != Disk && p.Kind != tpm.Kind && !p.same() && p.Fate != Unidentified
	})
}
