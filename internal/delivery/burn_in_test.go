package delivery_test

import (
	"bytes"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/test/sim"
)

const withBurnIn = `
name: rack
benchmarks: [{use: gemm, with: {types: [bf16], duration: 6s}}]
cluster:
  - {use: train, duration: 40m, slice: 10m, with: {models: [llama3-8b]}, limits: [{metric: rank_speed, min: 80%}]}
`

func burnIn(d sim.Delivery) sim.Delivery {
	d.Suite, d.Nodes, d.SampleSeconds, d.WatchParts = withBurnIn, 4, 3, 2
	return d
}

func burntIn(t *testing.T, d sim.Delivery) rack {
	r := rack{T: t, key: ok(keys.Generate(""))}
	return r.with(sim.Cluster(t, burnIn(d), r.key))
}

func (r rack) burnAgain(how sim.Repair) rack {
	how.Delivery, how.History = burnIn(how.Delivery), r.OwnSummary.Needs().History
	return r.with(r.members.Repair(r, how, r.key))
}

func TestBurnInIsHeldToItsWholeDuration(t *testing.T) {
	whole := burntIn(t, sim.Delivery{}).is(record.VerdictPass, "")

	cut, last := maps.Clone(whole.members), record.RoundDir(1, "round-00005", 1)
	delete(cut, last.Record())
	delete(cut, last.Logs())
	if got := whole.with(cut); got.Breach() == nil {
		t.Errorf("with its last slice taken out, it is %s", got.Verdict)
	}
	cluster := whole.Delivery.Cluster
	cluster.Sessions[0].Stopped = "interrupted"
	cut.Put(t, record.ClusterMember, cluster)
	cut.Recount(t)
	whole.with(cut).is(record.VerdictIncomplete, "burn-in-short", 1, 2, 3, 4)

	longer := ok(plan.Load([]byte(strings.Replace(withBurnIn, "40m", "72h", 1))))
	got := sim.Assess(t, whole.members.SealCluster(t, whole.key), audit.Options{Suite: longer})
	if got.Verdict != record.VerdictIncomplete || !strings.Contains(fmt.Sprint(got.Findings), "0:40:00 of 72:00:00") {
		t.Errorf("under an order of 72 hours, it is %s: %+v", got.Verdict, got.Findings)
	}
}

func TestErrorEarlyInABurnInFailsItsNode(t *testing.T) {
	xid := sim.Fault{LogDuring: []string{"NVRM: Xid (PCI:0000:4d:00): 48, pid=1, An uncorrectable double bit error"}}
	burntIn(t, sim.Delivery{During: map[int]sim.Fault{4: xid}}).is(record.VerdictFail, "", 4)
}

func TestRepairedStragglerBurnsInAgain(t *testing.T) {
	slow := sim.Delivery{Across: sim.Fabric{SlowNodes: map[string]float64{"gpu0003": 0.6}}}
	fixed := burntIn(t, slow).is(record.VerdictFail, "bad-node", 3).burnAgain(third()).is(record.VerdictPass, "")
	if !strings.Contains(fmt.Sprint(fixed.OwnSummary.Findings), "3 nodes passed 0:40:00") {
		t.Errorf("got %+v", fixed.Findings)
	}
}

func TestCorruptionSeenOnceInABurnInNeedsItsPartReplaced(t *testing.T) {
	wrong := map[string]bool{}
	once := sim.Delivery{Across: sim.Fabric{WrongNodes: wrong, Lost: func(step record.Step, _ string) bool {
		wrong["gpu0003"] = step.ID == "round-00003"
		return false
	}}}
	first := burntIn(t, once).is(record.VerdictFail, "bad-node", 3)
	for lang, want := range map[string]string{
		report.English: "3 nodes passed 0:40:00 of burn-in", report.Chinese: "3 个节点共同通过了 0:40:00 的老化测试",
	} {
		var page bytes.Buffer
		if err := report.New(first.Assessment).Render(&page, report.HTML, lang); err != nil ||
			!strings.Contains(page.String(), want) {
			t.Errorf("the page lacks %q (%v)", want, err)
		}
	}
	swapped := third()
	swapped.Swapped = newGPU
	first.burnAgain(swapped).is(record.VerdictFail, "fault-stands", 3) // all eight were wrong
	swapped.Swapped = func(_ int, host *record.Fingerprint) {
		for i := range host.GPUs {
			host.GPUs[i].Serial = fmt.Sprint(1659990001230 + i)
			host.GPUs[i].UUID = fmt.Sprint("GPU-5eed0000-1111-2222-3333-44445555666", i)
		}
	}
	first.burnAgain(swapped).is(record.VerdictPass, "")
}
