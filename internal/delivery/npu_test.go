package delivery

import (
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/schedule"
)

func withNPUs(serials ...string) *record.Fingerprint {
	host := &record.Fingerprint{System: record.System{BoardSerial: "MB2603A0117"}}
	for id, serial := range serials {
		host.NPUs = append(host.NPUs, record.NPU{ID: id, Card: id, Serial: serial})
	}
	return host
}

func TestAWrongSumBetweenNodesStandsUntilItsOwnNPUIsReplaced(t *testing.T) {
	wrong := record.Finding{
		Status: record.Fail, Reason: record.ReasonWrongResult, Labels: record.Labels{"node": "a", "npu": "1"},
	}
	faults := faultsAcross(schedule.Result{Findings: []record.Finding{wrong}},
		[]schedule.Node{{Name: "a", Host: withNPUs("EA25C000417", "EA25C001417")}})
	if (servers{"a": withNPUs("EA25C900417", "EA25C001417")}).standing(faults) == nil {
		t.Error("a swap of another NPU clears it")
	}
	if got := (servers{"a": withNPUs("EA25C000417", "EA25C900417")}).standing(faults); got != nil {
		t.Errorf("after its own swap: %v", got)
	}
}

func TestAMovedNPUDoesNotConfirmItsOwnDigest(t *testing.T) {
	vote := func(node, npu string, host *record.Fingerprint) ballot {
		b := ballot{node: node, host: host}
		b.Labels, b.Digest = record.Labels{"npu": npu}, "odd"
		return b
	}
	for serial, want := range map[string]int{"EA25C001417": 1, "": 2} {
		_, _, shared := count([]ballot{vote("a", "0", withNPUs(serial)), vote("b", "1", withNPUs("EA25C900417", serial))})
		if shared["odd"] != want {
			t.Errorf("the serial %q has %d votes", serial, shared["odd"])
		}
	}
}
