// Package sources lists the sources of facts.
package sources

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/ascend"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/collect/bmc"
	"github.com/gpu-acceptance/appliance/internal/collect/cable"
	"github.com/gpu-acceptance/appliance/internal/collect/host"
	"github.com/gpu-acceptance/appliance/internal/collect/nvme"
	"github.com/gpu-acceptance/appliance/internal/collect/rdma"
	"github.com/gpu-acceptance/appliance/internal/collect/tpm"
)

// All lists the sources of facts. Their findings come in this order.
func All() []collect.Source {
	var accelerators []collect.Source
	for _, vendor := range vendors.All() {
		accelerators = append(accelerators, vendor.Source)
	}
	return append(accelerators, others()...)
}

// others lists the sources that are no accelerator vendor. A new one needs a line here.
func others() []collect.Source {
	return []collect.Source{
		ascend.StatusSource(),
		rdma.Source(),
		cable.Source(),
		host.Source(),
		bmc.Source(),
		nvme.Source(),
		tpm.Source(),
	}
}

// Components lists the parts that are no accelerators, and have no field of their own in a fingerprint.
func Components(f *record.Fingerprint) []collect.Part {
	return slices.Clone(record.Derive(f, "components", listComponents))
}

func listComponents(f *record.Fingerprint) []collect.Part {
	var parts []collect.Part
	for _, source := range others() {
		if source.Parts != nil {
			parts = append(parts, source.Parts(f)...)
		}
	}
	return parts
}

// UnlistedKinds names the kinds of component that cannot be compared, since one of the two lacks the whole list.
func UnlistedKinds(a, b *record.Fingerprint) map[string]bool {
	kinds := map[string]bool{}
	for _, source := range others() {
		if source.Parts != nil && (!source.Listed(a) || !source.Listed(b)) {
			for _, part := range append(source.Parts(a), source.Parts(b)...) {
				kinds[part.Kind] = true
			}
		}
	}
	return kinds
}

// Parts lists the accelerators, and then the components.
func Parts(f *record.Fingerprint) []collect.Part { return append(vendors.Parts(f), Components(f)...) }

// Wear lists the lifetime counts of all parts.
func Wear(f *record.Fingerprint) []collect.Wear {
	var all []collect.Wear
	for _, source := range All() {
		if source.Wear != nil {
			all = append(all, source.Wear(f)...)
		}
	}
	return all
}

// Find gives the part that a label names.
func Find(f *record.Fingerprint, label, id string) (collect.Part, bool) {
	list := vendors.Parts
	if label == record.PartComponent {
		list = Components // which decodes every source's facts
	}
	for _, part := range list(f) {
		if part.Label == label && part.ID == id {
			return part, true
		}
	}
	return collect.Part{}, false
}
