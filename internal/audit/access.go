package audit

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
)

// unasked lists what a process was given beyond its own devices and their drivers:
// another accelerator to do its work, or a file or variable that changes the program.
func unasked(process record.Process, access record.Access, host *record.Fingerprint) []string {
	all := vendors.All()
	var extra []string
	for _, name := range slices.Sorted(maps.Keys(access.Env)) {
		if !slices.ContainsFunc(all, func(v accel.Vendor) bool { return slices.Contains(v.Variables, name) }) {
			extra = append(extra, "the variable "+name)
		}
	}
	for _, vendor := range all {
		if vendor.Foreign == nil {
			continue
		}
		for _, device := range vendor.Foreign(process.Devices, access, host) {
			extra = append(extra, "the device "+device)
		}
	}
	// The first node is the process's own. Any other may only be a GPU's memory, which has no processors.
	for _, id := range strings.Split(access.MemoryNodes, ",")[1:] {
		named := func(node record.NUMANode) bool { return strconv.Itoa(node.ID) == id && node.CPUs == "" }
		if len(process.Devices.GPUs) == 0 || !slices.ContainsFunc(host.NUMA, named) {
			extra = append(extra, "the memory of NUMA node "+id)
		}
	}
	// No fingerprint says who owns a device node, so all that is known is that each node has one group.
	for i, id := range access.Groups {
		if id <= 0 || i >= len(access.Nodes) {
			extra = append(extra, "the group "+strconv.Itoa(id))
		}
	}
	places := slices.Clone(access.LibraryDirs)
	for _, mount := range access.Mounts {
		if !slices.Contains(process.Mounts, mount.Target) {
			places = append(places, mount.Target)
		}
	}
	for _, place := range places {
		allows := func(v accel.Vendor) bool { return v.Places != nil && v.Places.MatchString(path.Clean(place)) }
		if !slices.ContainsFunc(all, allows) {
			extra = append(extra, "the host's files at "+place)
		}
	}
	return extra
}
