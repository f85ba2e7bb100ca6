package sim

import (
	"maps"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/cable"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// putCables stores what the link tools would have printed, and gives a copy of the fingerprint that has their facts.
func (m Members) putCables(n int, host *record.Fingerprint) *record.Fingerprint {
	source, raw, read := cable.Source(), rig.CableOutput(host), *host
	read.Facts, read.Unread = maps.Clone(host.Facts), slices.Clone(host.Unread)
	source.ReadInto(&read, raw)
	if len(raw) > 0 || source.Keeps(&read) {
		for name, data := range raw.Files(source.Name) {
			m[record.RawMember(n, name)] = data
		}
	}
	return &read
}
