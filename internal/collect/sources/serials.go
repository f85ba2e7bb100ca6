package sources

import (
	"maps"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/bmc"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

// Serials lists all that a challenge may name of some hosts: serials, UUIDs and GUIDs. Some are empty.
func Serials(hosts ...*record.Fingerprint) (serials []string) {
	for _, host := range hosts {
		serials = append(serials, host.System.Serial, host.System.BoardSerial, host.System.UUID)
		serials = slices.AppendSeq(serials, maps.Values(host.CPU.Serials))
		for _, part := range Parts(host) {
			serials = append(serials, part.Serial, part.UUID)
		}
		for _, device := range host.Devices {
			serials = append(serials, device.Serial, device.UUID)
		}
		for _, fru := range rule.Value(bmc.Of(host)).FRUs {
			serials = append(serials, fru.ProductSerial, fru.BoardSerial, fru.ChassisSerial)
		}
		for _, adapter := range host.RDMA {
			serials = append(serials, adapter.GUID)
		}
		for _, disk := range host.Disks {
			serials = append(serials, disk.Serial)
		}
		for _, dimm := range host.Memory.DIMMs {
			serials = append(serials, dimm.Serial)
		}
	}
	return serials
}
