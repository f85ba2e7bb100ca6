package compare

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/ascend"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/test/rig"
)

func wornGPU(place, serial string, corrected uint64) record.GPU {
	return record.GPU{
		PCI: record.PCIDevice{Address: place}, Serial: serial, Remaps: &record.Remaps{},
		ECC: record.ECC{AggregateCorrected: &corrected, VolatileCorrected: &corrected},
	}
}

// wornRun has a fingerprint for each list of GPUs.
func wornRun(day int, looks ...[]record.GPU) Run {
	ev := &evidence.Node{Run: record.Run{Sessions: []record.Session{{}}}, Suite: &plan.Suite{}}
	for _, gpus := range looks {
		ev.Hosts = append(ev.Hosts, &record.Fingerprint{Taken: time.Date(2026, 3, day, 0, 0, 0, 0, time.UTC), GPUs: gpus})
	}
	return Run{Evidence: ev, Odometer: ReadOdometer(ev.Hosts)}
}

func TestWearFollowsThePart(t *testing.T) {
	one := func(serial string, corrected uint64) []record.GPU {
		return []record.GPU{wornGPU("a", serial, corrected)}
	}
	unread, remapped := one("S1", 0), one("S1", 5)
	unread[0].ECC.AggregateCorrected, remapped[0].Remaps.Uncorrectable = nil, 2
	const errors = "GPU a|corrected memory errors|"
	before := wornRun(1, one("S1", 1), one("S1", 5))
	for name, c := range map[string]struct {
		after Run
		want  string
	}{
		"no wear":         {wornRun(2, one("S1", 5)), ""},
		"since the run":   {wornRun(2, one("S1", 12)), errors + "5|12|rose by 7"},
		"during the run":  {wornRun(2, one("S1", 5), one("S1", 6)), errors + "5|6|rose by 1"},
		"then off a bus":  {wornRun(2, one("S1", 6), nil), errors + "5|6|rose by 1"},
		"then unread":     {wornRun(2, one("S1", 6), unread), errors + "5|6|rose by 1"},
		"cleared":         {wornRun(2, one("S1", 0)), errors + "5|0|FELL by 5"},
		"unknown":         {wornRun(2, unread), errors + "5|-|unread"},
		"a remap":         {wornRun(2, remapped), "GPU a|rows remapped for uncorrectable errors|0|2|rose by 2"},
		"a used spare":    {wornRun(2, one("S2", 900)), errors + "5|900|swapped part"},
		"a new spare":     {wornRun(2, one("S2", 0)), errors + "5|0|swapped part"},
		"no serial":       {wornRun(2, one("", 0)), errors + "5|0|unidentified part"},
		"removed":         {wornRun(2, nil), errors + "5|-|removed part"},
		"in another slot": {wornRun(2, []record.GPU{wornGPU("a", "S2", 0), wornGPU("b", "S1", 5)}), ""},
	} {
		var got []string
		for _, w := range Compare(before, c.after).Worn() {
			got = append(got, strings.Join(w.Row(), "|"))
		}
		if strings.Join(got, "\n") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	after := wornRun(3, one("S1", 12))
	printed(t, Compare(before, after), "2 lifetime counts the same, 1 rose; B was read 48.0 hours after A",
		"GPU a corrected memory errors 5 12 rose by 7")
	printed(t, Compare(after, before), "1 fell; B was read 48.0 hours BEFORE A")
	printed(t, Compare(wornRun(1, nil), wornRun(2, nil)), "neither run records a lifetime count")
}

func TestWearMarksANodeAsChanged(t *testing.T) {
	rack := func(day int, corrected ...uint64) *Delivery {
		d := emptyCluster()
		d.kept = map[int]*digest{}
		for i, count := range corrected {
			name := string(rune('m' + i))
			d.Summary.Nodes = append(d.Summary.Nodes,
				delivery.Node{Name: name, ID: strings.Repeat(name, day), Verdict: record.VerdictPass})
			d.kept[i] = &digest{Run: wornRun(day, []record.GPU{wornGPU("a", name, count)})}
		}
		return d
	}
	d := compareClusters(rack(1, 3, 3), rack(2, 3, 40))
	var out strings.Builder
	d.WriteText(&out)
	lacks := func(want string) bool { return !strings.Contains(out.String(), want) }
	if len(d.Nodes[0].Diff.Wear) != 0 || len(d.Nodes[1].Diff.Wear) != 1 || slices.ContainsFunc(
		[]string{"1 changed, 1 unchanged", "n  PASS → PASS  1 lifetime count changed", "rose by 37"}, lacks) {
		t.Errorf("got:\n%s", &out)
	}
}

func TestAnNPUWearsToo(t *testing.T) {
	run := func(pages uint64) Run {
		r := wornRun(1)
		host := rig.Ascend()
		rig.EditNPU(host, 5, func(s *ascend.Status) { s.Memory["single_bit_isolated_pages"] = pages })
		r.Evidence.Hosts, r.Odometer = []*record.Fingerprint{host}, ReadOdometer([]*record.Fingerprint{host})
		return r
	}
	printed(t, Compare(run(1), run(4)), "NPU 5 pages isolated for correctable errors 1 4 rose by 3")
}
