package sim

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// putDrives stores the log pages that go with the nth fingerprint.
func (m Members) putDrives(n int, host *record.Fingerprint) {
	raw := collect.Raw{}
	for _, disk := range host.Disks {
		if h := disk.Health; h != nil {
			raw[disk.Controller] = collect.Output{Text: string(rig.HealthPage(h)), Failure: collect.Failure(h.Unread)}
		}
	}
	if len(raw) == 0 {
		return
	}
	for name, data := range raw.Files("nvme") {
		m[record.RawMember(n, name)] = data
	}
}
