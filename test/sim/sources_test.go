package sim

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// The audit does not look for a change in these fields when it reads the raw output again.
func TestNoSourceReadsIntoTheFieldsThatTheAuditSkips(t *testing.T) {
	skipped := func(f *record.Fingerprint) []any { return []any{f.Memory, f.Accelerators, f.GPUs, f.RDMA} }
	for _, host := range []*record.Fingerprint{rig.HGX(), rig.Ascend()} {
		m := Members{}
		m.PutHost(t, 1, host)
		var stored, read, blank record.Fingerprint
		must(t, json.Unmarshal(m[record.FingerprintMember(1)], &stored))
		must(t, json.Unmarshal(m[record.FingerprintMember(1)], &read))
		for _, source := range sources.All() {
			if raw, _ := collect.LoadRaw(m, 1, source.Name); source.Read != nil {
				source.ReadInto(&read, raw)
				source.ReadInto(&blank, raw)
			}
		}
		if !reflect.DeepEqual(skipped(&read), skipped(&stored)) || !reflect.DeepEqual(skipped(&blank), skipped(&record.Fingerprint{})) {
			t.Errorf("a source wrote to such a field of %s", host.Hostname)
		}
	}
}
