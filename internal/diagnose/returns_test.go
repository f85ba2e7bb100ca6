package diagnose

import (
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

func TestReturnHasTheLatestStatusOfTheSameChip(t *testing.T) {
	type gpu = record.GPU
	none, tpc := &record.Repairs{}, &record.Repairs{TPCPending: true}
	for want, looks := range map[string][]gpu{
		"":                                    {{}},
		"PDI 0x1, TPC repair pending":         {{PDI: "0x1", Repairs: none}, {Repairs: tpc}, {}},
		"PDI 0x1, repair status unknown":      {{PDI: "0x1"}, {UUID: "another", PDI: "0x2", Repairs: tpc}},
		"PDI unknown, channel repair pending": {{Repairs: &record.Repairs{ChannelPending: true}}},
	} {
		var hosts []*record.Fingerprint
		for _, look := range looks {
			look.PCI.Address = "0000:1a:00.0"
			hosts = append(hosts, &record.Fingerprint{GPUs: []gpu{look}})
		}
		got := forReturn(hosts, "0000:1a:00.0")
		if (got == nil) != (want == "") || got != nil && got.String() != "For a return: "+want+"." {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}
