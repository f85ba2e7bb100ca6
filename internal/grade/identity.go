package grade

import (
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/collect/tpm"
)

// Identity is a serial, UUID or GUID, in lower case.
type Identity struct {
	Kind  string `json:"kind"`
	Value string `json:"value"`
}

var (
	// A regular expression with all these words would be slow, and a delivery has very many serials.
	placeholderWords = []string{
		"to be filled", "default", "serial", "specified", "applicable", "available",
		"unknown", "invalid", "empty", "none", "null", "no dimm",
	}
	oem               = regexp.MustCompile(`o\.?e\.?m\b`)
	placeholderNumber = regexp.MustCompile(
		`^(0?12345|03000200-0400-0500-0006-000700080009$|00020003-0004-0005-0006-000700080009$)`)
	separators = strings.NewReplacer("-", "", ":", "", ".", "", " ", "", "/", "", "[", "", "]", "", "0x", "")
)

// Identifies is false for the placeholders that firmware gives where nobody has set a value.
func Identifies(value string) bool {
	bare := separators.Replace(value)
	if len(bare) < 4 || strings.Trim(bare, bare[:1]) == "" {
		return false
	}
	hasWord := slices.ContainsFunc(placeholderWords, func(word string) bool { return strings.Contains(value, word) })
	return !hasWord && !oem.MatchString(value) && !placeholderNumber.MatchString(value)
}

// Identities lists what identifies a server, its accelerators and adapters, and its minor parts such as disks.
func Identities(hosts []*record.Fingerprint) (system, parts, minor []Identity) {
	seen := map[Identity]bool{}
	add := func(list *[]Identity, kind, value string) {
		if id := (Identity{kind, strings.ToLower(strings.TrimSpace(value))}); !seen[id] && Identifies(id.Value) {
			*list, seen[id] = append(*list, id), true
		}
	}
	for _, host := range hosts {
		add(&system, "system serial", host.System.Serial)
		add(&system, "system UUID", host.System.UUID)
		add(&system, "board serial", host.System.BoardSerial)
		add(&system, tpm.Kind, tpm.Of(host).ID())
		for _, p := range vendors.Parts(host) {
			add(&parts, p.Kind+" UUID", p.UUID)
			add(&parts, p.Kind+" serial", p.Serial)
		}
		for _, p := range sources.Components(host) {
			if !p.Shared && p.Kind != tpm.Kind {
				add(&minor, p.Kind+" serial", p.Serial)
			}
		}
		for _, adapter := range host.RDMA {
			// A software adapter makes its GUID up.
			if adapter.PCI == nil {
				continue
			}
			add(&parts, "GUID", adapter.GUID)
			for _, port := range adapter.Ports {
				add(&parts, "GUID", port.GUID)
			}
		}
		for _, disk := range host.Disks {
			add(&minor, "disk serial", disk.Serial)
		}
		for _, dimm := range host.Memory.DIMMs {
			add(&minor, "DIMM serial", dimm.Serial)
		}
	}
	return system, parts, minor
}
