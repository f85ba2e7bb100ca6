package cable_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/cable"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

const (
	rail, storage, spare = "mlx5_3", "mlx5_8", "mlx5_10"

	both = "[{ports: 8, link: infiniband}, {ports: 2, link: ethernet}]"
)

func suiteFor(rdma string) []byte {
	return []byte("name: cables\nexpect: {rdma: " + rdma + "}\nbenchmarks: [{use: perftest}]\n")
}

// look is an HGX server, some minutes after its boot, with this cable in one port.
func look(minutes float64, adapter string, plugged rig.Cable, edits ...func(*record.Fingerprint)) rule.Look {
	f := rig.HGX()
	f.UptimeSeconds = new(60 * minutes)
	rig.Plug(f, adapter, plugged)
	for _, edit := range edits {
		edit(f)
	}
	cable.Source().ReadInto(f, rig.CableOutput(f))
	return rule.Look{Fingerprint: f}
}

// findings gives a line for each.
func findings(t *testing.T, rdma string, looks ...rule.Look) (lines string) {
	t.Helper()
	run, source := rule.Run{Looks: looks}, cable.Source()
	rules := source.Rules
	if rdma != "" {
		suite, err := plan.Load(suiteFor(rdma))
		if err != nil {
			t.Fatal(err)
		}
		run.Expect, rules = suite.Expect(), append(rules, source.Order)
	}
	found, _ := rule.Apply(run, rules...)
	for _, f := range found {
		lines += fmt.Sprintf("%s %s %s: %s\n", strings.ToLower(string(f.Status)), f.Code, f.Labels["port"], f.Message)
	}
	return lines
}

func one(t *testing.T, name, got, want string) {
	t.Helper()
	if !strings.HasPrefix(got, want) || strings.Count(got, "\n") != min(len(want), 1) {
		t.Errorf("%s: got\n%swant one line that begins %q", name, got, want)
	}
}

func TestPlantedFaults(t *testing.T) {
	type c = rig.Cable
	const limited = "[{ports: 8, link: infiniband, cable: {raw_ber: 1e-7}}]"
	for _, test := range []struct {
		name, order, adapter string
		before, after        c
		want                 string
	}{
		{"sound", both, rail, c{}, c{}, ""},
		{"copper", both, rail, c{Copper: true}, c{Copper: true}, ""},
		{"errors from before", both, rail, c{Symbol: 9000, Effective: 1e9}, c{Symbol: 9000, Effective: 1e9}, ""},
		{"dark module in a spare port", both, spare, c{LossDB: 60}, c{LossDB: 60}, ""},
		{"dark module in a spare port, no order", "", spare, c{LossDB: 60}, c{LossDB: 60}, ""},
		{"port outside the order", limited, storage, c{LossDB: 12}, c{LossDB: 12}, ""},
		{"dirty", "", rail, c{LossDB: 12}, c{}, "fail cable-optics mlx5_3:1: its module's received power on lane 3 is -10.9"},
		{"dead lane", "", rail, c{}, c{LossDB: 60}, "fail cable-optics mlx5_3:1: its module's received power on lane 3 is -40"},
		{"weak", both, rail, c{LossDB: 9}, c{LossDB: 9}, "warn cable-optics mlx5_3:1"},
		{"warm", both, rail, c{}, c{Celsius: 72}, "warn cable-optics mlx5_3:1: its module's temperature is 72 °C"},
		{"hot", both, rail, c{Celsius: 72}, c{Celsius: 78}, "fail cable-optics mlx5_3:1: its module's temperature is 78 °C"},
		{"symbol errors", "", rail, c{Symbol: 5}, c{Symbol: 505}, "fail cable-errors mlx5_3:1: its symbol error rate was 1.0e-12"},
		{"one burst", both, rail, c{}, c{Symbol: 16}, "warn cable-errors mlx5_3:1"},
		{"effective on NDR", both, rail, c{}, c{Effective: 9000}, "fail cable-errors mlx5_3:1: its effective"},
		{"few effective on NDR", both, rail, c{}, c{Effective: 900}, ""},
		{"raw on NDR", both, rail, c{RawBER: 5e-5}, c{RawBER: 5e-5}, "warn cable-errors mlx5_3:1: its raw"},
		{"raw on RoCE", both, storage, c{RawBER: 5e-5}, c{RawBER: 5e-5}, "fail cable-errors mlx5_8:1: its raw"},
		{"raw on RoCE, no order", "", storage, c{RawBER: 5e-5}, c{RawBER: 5e-5}, "warn cable-errors mlx5_8:1: its raw"},
		{"one effective on RoCE", both, storage, c{}, c{Effective: 1}, "warn cable-errors mlx5_8:1"},
		{"effective on RoCE", "", storage, c{}, c{Effective: 900}, "fail cable-errors mlx5_8:1: its effective"},
		{"the order's limit", limited, rail, c{RawBER: 1e-6}, c{RawBER: 1e-6}, "fail cable-errors mlx5_3:1: its raw"},
		{"cleared", both, rail, c{Minutes: 0.1}, c{Minutes: 0.2}, "incomplete cable-unread : The cables of mlx5_3:1 were not fully checked: their counters were cleared"},
		{"no tool", both, rail, c{Tool: rig.ToolAbsent}, c{Tool: rig.ToolAbsent}, "incomplete cable-unread : The cables of mlx5_3:1 were not fully checked: mstlink or mlxlink is not installed."},
		{"no tool, no order", "", rail, c{Tool: rig.ToolAbsent}, c{Tool: rig.ToolAbsent}, "note cable-unread"},
		{"hangs at the end", both, rail, c{}, c{Tool: rig.ToolHangs}, "incomplete cable-unread"},
		{"cut off", both, rail, c{Tool: rig.ToolCutOff}, c{}, "incomplete cable-unread"},
		{"other kind", "[{ports: 8, cable: {kind: AOC}}]", rail, c{Copper: true}, c{Copper: true}, "fail order mlx5_3:1: rdma[0].cable.kind: ordered optical, found copper"},
		{"other model", "[{ports: 8, cable: {model: OSFP-SR4}}]", rail, c{Copper: true}, c{Copper: true}, "fail order mlx5_3:1: rdma[0].cable.model"},
	} {
		got := findings(t, test.order, look(30, test.adapter, test.before), look(50, test.adapter, test.after))
		one(t, test.name, got, test.want)
	}
}

func TestSessionsAreJudgedApart(t *testing.T) {
	closing := func(l rule.Look) rule.Look { l.Closing = true; return l }
	day := []rule.Look{look(0, rail, rig.Cable{}), closing(look(1440, rail, rig.Cable{}))}
	one(t, "a burst after a quiet day", findings(t, both,
		append(day, look(1441, rail, rig.Cable{}), look(1446, rail, rig.Cable{Symbol: 200}))...), "fail cable-errors")

	other := rig.Cable{Serial: "NEW1", Symbol: 5000}
	after := look(1451, rail, other)
	one(t, "a repair between sessions", findings(t, both, append(day, look(1441, rail, other), after)...),
		"note cable-replaced mlx5_3:1")
	if changes := grade.Changes(day[0].Fingerprint, after.Fingerprint); changes != nil {
		t.Errorf("it is taken for another server: %v", changes)
	}
}

func TestWhatHasNoCableOfItsOwnIsNotBlamed(t *testing.T) {
	for name, edit := range map[string]func(*record.Adapter){
		"virtual function": func(a *record.Adapter) { a.PCI.Device = "101e" },
		"Soft-RoCE":        func(a *record.Adapter) { a.PCI = nil },
		"switched off":     func(a *record.Adapter) { a.Ports[0].State, a.Ports[0].PhysicalState = "down", "disabled" },
	} {
		for _, plugged := range []rig.Cable{{LossDB: 60}, {Tool: rig.ToolAbsent}} {
			l := look(30, rail, plugged, func(f *record.Fingerprint) { edit(sim.Adapters(f, rail)[0]) })
			one(t, name, findings(t, "[{ports: 8, names: ['mlx5_[0-7]']}]", l, l), "")
		}
	}
	older := rule.Look{Fingerprint: rig.HGX()}
	one(t, "older bundle", findings(t, both, older, older), "")
	one(t, "older bundle, and a limit", findings(t, "[{ports: 8, cable: {raw_ber: 1e-7}}]", older, older), "incomplete")
}

func TestSecondPortOfABond(t *testing.T) {
	l := look(30, "mlx5_9", rig.Cable{Serial: "SECOND", LossDB: 12})
	raw := rig.CableOutput(l.Fingerprint)
	l.RDMA[4].Ports[0].Members = []record.BondMember{{Interface: "a"}, {Interface: "b"}}
	l.RDMA = append(l.RDMA[:5], l.RDMA[6:]...)
	cable.Source().ReadInto(l.Fingerprint, raw)
	one(t, "bond", findings(t, "", l, l), "fail cable-optics mlx5_8:1: at 0000:5a:00.1 (cable serial SECOND), its module's")
}

func TestOrderKeys(t *testing.T) {
	for keys, want := range map[string]string{
		"{}": "orders nothing", "{kind: glass}": "kind of cable", "{raw_ber: 12}": "like 1e-12", "{symbol_ber: 0}": "like 1e-12",
	} {
		if _, err := plan.Load(suiteFor("[{ports: 8, cable: " + keys + "}]")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", keys, err)
		}
	}
	order := &manifests.Expect{RDMA: []manifests.ExpectPorts{{Ports: 8, Link: record.InfiniBand}, {Ports: 2}}}
	cable.Source().AsOrdered(look(0, storage, rig.Cable{Copper: true}).Fingerprint, order)
	if *order.RDMA[0].Cable != (manifests.ExpectCable{Kind: "optical", Model: "OSFP-SR4"}) || order.RDMA[1].Cable != nil {
		t.Errorf("got %+v", order.RDMA)
	}
}

func TestAFlapThatOnlyTheAdapterCounted(t *testing.T) {
	// The kernel's counter is set after the tools have run, as if it had been cleared.
	flapped := func(minutes float64, name string, ofAdapter, ofKernel uint64) rule.Look {
		counters := func(f *record.Fingerprint) map[string]uint64 { return f.RDMA[6].Ports[0].Counters }
		l := look(minutes, rail, rig.Cable{}, func(f *record.Fingerprint) { counters(f)[name] = ofAdapter })
		counters(l.Fingerprint)[name] = ofKernel
		return l
	}
	for _, name := range []string{"link_downed", "link_error_recovery"} {
		before := flapped(30, name, 2, 0)
		one(t, "cleared", findings(t, both, before, flapped(50, name, 5, 0)),
			"fail cable-errors mlx5_3:1: its adapter counted 3 more of "+name)
		one(t, "the kernel has it too", findings(t, both, before, flapped(50, name, 5, 3)), "")
		one(t, "from before the run", findings(t, both, before, flapped(50, name, 2, 0)), "")
		one(t, "the adapter's was cleared", findings(t, both, before, flapped(50, name, 0, 0)), "")
		before.Closing = true
		one(t, "between sessions", findings(t, both, before, flapped(50, name, 5, 0), flapped(70, name, 5, 0)), "")
	}
}
