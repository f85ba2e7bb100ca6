package delivery_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/compare"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func plugged(cable rig.Cable) func(*record.Fingerprint) {
	return func(f *record.Fingerprint) { rig.Plug(f, "mlx5_0", cable) }
}

func TestBlamedCableIsNamedWithItsEndsAndItsReplacementIsOnRecord(t *testing.T) {
	first := firstRun(t, sim.Delivery{
		Faults: map[int]sim.Fault{
			3: {Host: plugged(rig.Cable{Serial: "SPLIT1"})}, 4: {Host: plugged(rig.Cable{Serial: "SPLIT1"})},
		},
		During: map[int]sim.Fault{3: {After: plugged(rig.Cable{Serial: "SPLIT1", Symbol: 4000})}},
	}).is(record.VerdictFail, "node", 3)
	const ends = "cable serial SPLIT1, to port 5 of leaf-04 (0xfc6a1c0300a1b203), same cable as gpu0004 mlx5_0:1"
	var whole strings.Builder
	ok(0, report.New(first.Assessment).Render(&whole, "json", "en"))
	if !strings.Contains(whole.String(), ends) {
		t.Errorf("the rack's report lacks %q:\n%.3000s", ends, &whole)
	}
	var node *report.Report
	sim.Assess(t, first.members.SealCluster(t, first.key), audit.Options{Visit: func(_ int, server *audit.Server) {
		if server.Node == "gpu0003" {
			node = report.OfNode(server)
		}
	}})
	node.InDelivery(first.Assessment, "gpu0003")
	if len(node.Parts) != 1 || !strings.HasSuffix(node.Parts[0].Name, ends) ||
		!strings.Contains(node.Parts[0].Message, "symbol error rate") {
		t.Errorf("the node's parts are %s", ok(json.Marshal(node.Parts)))
	}

	how := third()
	how.Swapped = func(_ int, f *record.Fingerprint) { plugged(rig.Cable{Serial: "NEW1"})(f) }
	fixed := first.repair(how).is(record.VerdictPass, "")
	if s := fixed.Repairs[0].Swaps; len(s) != 1 || s[0].Part != "Cable mlx5_0:1" || s[0].Old != "SPLIT1" || s[0].New != "NEW1" {
		t.Errorf("got %+v", fixed.Repairs)
	}
	for _, server := range fixed.Servers {
		if server.Node != "gpu0003" || server.Earlier {
			continue
		}
		var swaps []string
		for _, pair := range compare.Hosts(first.Servers[2].Host, server.Host).Parts {
			if pair.A.String() != pair.B.String() {
				swaps = append(swaps, pair.Kind+" "+pair.A.Serial+" "+pair.B.Serial+" "+string(pair.Fate))
			}
		}
		if !slices.Equal(swaps, []string{"Cable SPLIT1 NEW1 swapped"}) {
			t.Errorf("diff shows %q", swaps)
		}
	}
}
