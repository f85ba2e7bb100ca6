package delivery_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/test/sim"
)

// gpu is in the third slot.
const gpu = "0000:4d:00.0"

// rack is a delivery whose every state is audited in full.
type rack struct {
	*testing.T
	key     keys.Private
	members sim.Members
	*audit.Assessment
}

const withRails = `
name: rack
expect: {rdma: [{ports: 8, link: infiniband, rate: 400 Gb/s}]}
benchmarks: [{use: gemm, with: {types: [bf16], duration: 6s}}]
cluster:
  - {use: perftest, with: {ports: [mlx5_0, mlx5_7]}}
  - {use: nccl-tests, with: {collectives: [all_reduce], min_size: 8 GiB}, limits: [{metric: busbw, min: 300 GB/s}]}
`

func firstRun(t *testing.T, d sim.Delivery) rack {
	r := rack{T: t, key: ok(keys.Generate(""))}
	d.Suite, d.Nodes, d.SampleSeconds = withRails, 5, 3
	return r.with(sim.Cluster(t, d, r.key))
}

func (r rack) with(m sim.Members) rack {
	r.members, r.Assessment = m, sim.Assess(r, m.SealCluster(r, r.key), audit.Options{})
	return r
}

func (r rack) repair(how sim.Repair) rack {
	how.Suite, how.SampleSeconds, how.History = withRails, 3, r.OwnSummary.Needs().History
	return r.with(r.members.Repair(r, how, r.key))
}

// is checks the verdict, and that a finding with the code holds each of the nodes back, and no other node is.
func (r rack) is(verdict record.Verdict, code string, nodes ...int) rack {
	r.Helper()
	if r.Verdict != verdict {
		r.Fatalf("got %q, want %s: %+v\n%+v", r.Verdict, verdict, r.Breach(), r.Findings)
	}
	var want []string
	for _, n := range nodes {
		want = append(want, sim.NodeName(n))
	}
	coded := func(f record.Finding) bool { return f.Code == code && f.Status.Verdict() == verdict }
	got := slices.Sorted(maps.Keys(r.OwnSummary.Needs().Retest))
	if !slices.Equal(got, want) || code != "" && !slices.ContainsFunc(r.Findings, coded) {
		r.Fatalf("want %q on %v, and %v need a repair: %+v", code, want, got, r.Findings)
	}
	return r
}

func inSlot(host *record.Fingerprint) *record.GPU {
	return &host.GPUs[slices.IndexFunc(host.GPUs, func(g record.GPU) bool { return g.PCI.Address == gpu })]
}

func newGPU(_ int, host *record.Fingerprint) {
	g := inSlot(host)
	g.Serial, g.UUID = "1659990001234", "GPU-5eed0000-1111-2222-3333-444455556666"
}

func exchange(a, b *record.GPU) {
	a.Serial, a.UUID, b.Serial, b.UUID = b.Serial, b.UUID, a.Serial, a.UUID
}

func third() sim.Repair { return sim.Repair{Retest: []int{3}, Partners: []int{2, 4}} }

func badCable() sim.Delivery {
	return sim.Delivery{Across: sim.Fabric{SlowPorts: map[string]float64{"gpu0003 mlx5_0:1": 0.2}}}
}

func TestRepairedCablePassesAndIsOnRecord(t *testing.T) {
	first := firstRun(t, badCable()).is(record.VerdictFail, "bad-port", 3)
	still := third()
	still.Delivery = badCable()
	again := first.repair(still).is(record.VerdictFail, "bad-port", 3)
	fixed := again.repair(third()).is(record.VerdictPass, "")
	if len(fixed.Repairs) != 2 || len(fixed.Summary.Blamed) > 0 || len(fixed.Nodes[2].Earlier) != 2 {
		t.Fatalf("got %+v, %+v", fixed.Repairs, fixed.Summary.Blamed)
	}
	for _, repair := range fixed.Repairs {
		if repair.Node != "gpu0003" || !strings.Contains(repair.Failed, "mlx5_0:1") || len(repair.Swaps) > 0 {
			t.Errorf("got %+v", repair)
		}
	}
	for _, m := range fixed.Summary.Measurements {
		if m.Labels["node"] == "gpu0003" && !strings.HasPrefix(m.Step, "repair-2-") {
			t.Fatalf("a figure from before the repair counts: %+v", m)
		}
	}
}

func TestWrongResultAndUncorrectableErrorStandUntilThePartIsReplaced(t *testing.T) {
	for name, fault := range map[string]sim.Fault{
		"wrong result": {Wrong: func(w sim.Work) bool { return w.On(gpu, sim.Compute) }},
		"ECC":          {After: func(f *record.Fingerprint) { inSlot(f).ECC.VolatileUncorrected = new(uint64(1)) }},
		"PCIe":         {LogDuring: []string{"nvidia " + gpu + ": PCIe Bus Error: severity=Uncorrectable (Non-Fatal), type=Transaction Layer"}},
		"Xid":          {LogDuring: []string{"NVRM: Xid (PCI:0000:4d:00): 48, An uncorrectable double bit error"}},
	} {
		t.Run(name, func(t *testing.T) {
			first := firstRun(t, sim.Delivery{Faults: map[int]sim.Fault{3: fault}}).is(record.VerdictFail, "node", 3)
			bad := *inSlot(first.Servers[2].Host)
			retried := first.repair(third()).is(record.VerdictFail, delivery.CodeFaultStands, 3)
			how := third()
			how.Swapped = newGPU
			fixed := retried.repair(how).is(record.VerdictPass, "")
			want := func(s delivery.Swap) bool {
				return s.Part == "GPU "+gpu && s.Old == bad.Serial && s.New == "1659990001234"
			}
			if len(fixed.Repairs) != 2 || !slices.ContainsFunc(fixed.Repairs,
				func(r delivery.Repair) bool { return len(r.Swaps) == 1 && want(r.Swaps[0]) && r.Kept == nil }) {
				t.Errorf("got %+v", fixed.Repairs)
			}
		})
	}
}

func TestOnlyTheBlamedPartsReplacementCounts(t *testing.T) {
	wrong := sim.Fault{Wrong: func(w sim.Work) bool { return w.On(gpu, sim.Compute) }}
	first := firstRun(t, sim.Delivery{Faults: map[int]sim.Fault{3: wrong}})
	bad, how := *inSlot(first.Servers[2].Host), third()
	for _, swapped := range []func(int, *record.Fingerprint){
		func(_ int, f *record.Fingerprint) { exchange(inSlot(f), &f.GPUs[7]) },
		func(n int, f *record.Fingerprint) { newGPU(n, f); exchange(inSlot(f), &f.GPUs[7]); *inSlot(f) = bad },
		func(_ int, f *record.Fingerprint) { inSlot(f).Serial = "1659990001234" },
	} {
		how.Swapped = swapped
		first.repair(how).is(record.VerdictFail, delivery.CodeFaultStands, 3)
	}
	// It goes to the fifth node, and a new GPU takes its place.
	first.repair(sim.Repair{Retest: []int{3, 5}, Partners: []int{2, 4}, Swapped: func(n int, f *record.Fingerprint) {
		if newGPU(n, f); n == 5 {
			inSlot(f).Serial, inSlot(f).UUID = bad.Serial, bad.UUID
		}
	}}).is(record.VerdictFail, delivery.CodeFaultStands, 5)

	stands := first.OwnSummary.WouldStand(map[string]*record.Fingerprint{"gpu0003": first.Servers[2].Host})
	if len(stands) != 1 || !strings.Contains(stands[0].Message, bad.Serial) {
		t.Errorf("beforehand it says %+v", stands)
	}
}

func TestWrongResultBetweenNodesStands(t *testing.T) {
	first := firstRun(t, sim.Delivery{Across: sim.Fabric{WrongNodes: map[string]bool{"gpu0003": true}}}).
		is(record.VerdictFail, "bad-node", 3)
	how := third()
	first.repair(how).is(record.VerdictFail, delivery.CodeFaultStands, 3)
	how.Swapped = newGPU
	first.repair(how).is(record.VerdictPass, "")
}

func TestRepairCannotLeanOnWhatWasNotShownGood(t *testing.T) {
	two := badCable()
	two.Across.SlowPorts["gpu0001 mlx5_7:1"] = 0.2
	first := firstRun(t, two).is(record.VerdictFail, "bad-port", 1, 3)
	half := first.repair(third()).is(record.VerdictFail, "bad-port", 1)
	half.repair(sim.Repair{Retest: []int{1}, Partners: []int{2, 3}}).is(record.VerdictPass, "")

	leaning := first.repair(sim.Repair{Retest: []int{3}, Partners: []int{1, 2}}).is(record.VerdictFail, "bad-port", 1, 3)
	leaning.repair(sim.Repair{Retest: []int{1}, Partners: []int{4, 5}}).is(record.VerdictIncomplete, "partner-unproven", 3)
}

func TestRepairNeedsItsOwnEvidence(t *testing.T) {
	first := firstRun(t, badCable())
	if alone := first.repair(sim.Repair{Retest: []int{3}}); alone.Verdict != record.VerdictIncomplete {
		t.Errorf("with no partner it is %q: %+v", alone.Verdict, alone.Findings)
	}
	fixed := first.repair(third())
	for name, forge := range map[string]func(sim.Members, *record.Cluster){
		"no series":  func(m sim.Members, c *record.Cluster) { c.Series = c.Series[:1]; drop(m, "steps/2/", "repairs/") },
		"no rounds":  func(m sim.Members, _ *record.Cluster) { drop(m, "steps/2/") },
		"one round":  func(m sim.Members, _ *record.Cluster) { drop(m, "steps/2/repair-1-00001/") },
		"no looks":   func(m sim.Members, _ *record.Cluster) { drop(m, "repairs/") },
		"no failure": func(m sim.Members, _ *record.Cluster) { drop(m, "steps/1/") },
		"other run":  func(_ sim.Members, c *record.Cluster) { c.Repairs[0].Run = "0123456789ab" },
		"bystander":  func(_ sim.Members, c *record.Cluster) { c.Series[1].Bundles = c.Series[1].Bundles[1:] },
		"partners":   func(_ sim.Members, c *record.Cluster) { c.Series[1].Partners = []string{"gpu0001", "gpu0005"} },
	} {
		m := maps.Clone(fixed.members)
		edit(t, m, func(c *record.Cluster) { forge(m, c) })
		if forged := fixed.with(m); forged.Exit == 0 {
			t.Errorf("%s: it passes", name)
		}
	}
}

func drop(m sim.Members, prefixes ...string) {
	for _, prefix := range prefixes {
		maps.DeleteFunc(m, func(name string, _ []byte) bool { return strings.HasPrefix(name, prefix) })
	}
}

func TestPartnerThatChangedOrBrokeDoesNotPass(t *testing.T) {
	first, how := firstRun(t, badCable()), third()
	how.Look = func(n int, look *record.Look) {
		if n == 2 {
			newGPU(n, look.Host)
		}
	}
	first.repair(how).is(record.VerdictIncomplete, "partner-changed", 2)
	how.Look = func(n int, look *record.Look) {
		if n == 2 && look.Closing {
			inSlot(look.Host).ECC.VolatileUncorrected = new(uint64(1))
		}
	}
	broke := first.repair(how).is(record.VerdictFail, "ecc-uncorrectable", 2)
	broke.repair(sim.Repair{Retest: []int{2}, Partners: []int{1, 3}}).is(record.VerdictFail, delivery.CodeFaultStands, 2)
}

func TestRepairTestsANodeThatWasAbsent(t *testing.T) {
	first := firstRun(t, sim.Delivery{Absent: map[int]string{3: "it was off"}}).
		is(record.VerdictIncomplete, "node-untested", 3)
	if fixed := first.repair(third()).is(record.VerdictPass, ""); len(fixed.Repairs) != 1 || fixed.Repairs[0].Failed != "" {
		t.Errorf("got %+v", fixed.Repairs)
	}
}

func TestFailureThatNobodyWasBlamedForNeedsTheWholeGroupAgain(t *testing.T) {
	slow := map[string]float64{}
	for n := range 5 {
		slow[sim.NodeName(n+1)] = 0.5
	}
	first := firstRun(t, sim.Delivery{Across: sim.Fabric{SlowNodes: slow}}).is(record.VerdictFail, "", 1, 2, 3, 4, 5)
	first.repair(sim.Repair{Retest: []int{1, 2, 3}}).repair(sim.Repair{Retest: []int{4, 5}}).
		is(record.VerdictIncomplete, "not-cleared", 1, 2, 3, 4, 5)
	first.repair(sim.Repair{Retest: []int{1, 2, 3, 4, 5}}).is(record.VerdictPass, "")
}

func TestPortThatARepairLeftDownIsNoFaultOfThePartners(t *testing.T) {
	how := third()
	how.Faults = map[int]sim.Fault{3: {Host: func(f *record.Fingerprint) {
		f.RDMA = slices.DeleteFunc(f.RDMA, func(a record.Adapter) bool { return a.Name == "mlx5_0" })
	}}}
	firstRun(t, badCable()).repair(how).is(record.VerdictFail, "node", 3)
}

func TestCertificateAndAuditTellWhatARepairSwapped(t *testing.T) {
	slow := sim.Fault{Scale: func(w sim.Work) float64 {
		if w.On(gpu, sim.Compute) {
			return 0.3
		}
		return 1
	}}
	first := firstRun(t, sim.Delivery{Faults: map[int]sim.Fault{3: slow}}).is(record.VerdictFail, "node", 3)
	bad := inSlot(first.Servers[2].Host).Serial
	newDIMM := func(_ int, f *record.Fingerprint) { f.Memory.DIMMs[0].Serial = "4F7A1C03" }
	for _, c := range []struct {
		swapped          func(int, *record.Fingerprint)
		english, chinese string
	}{
		{nil, "NO PART with a serial was replaced", "未更换"},
		{newGPU, "serial " + bad + " → 1659990001234", bad + " → 1659990001234"},
		{newDIMM, "The blamed part was kept: serial " + bad, "被判定有故障的部件仍未更换"},
	} {
		how := third()
		how.Swapped = c.swapped
		fixed := first.repair(how).is(record.VerdictPass, "")
		var audited strings.Builder
		if report.WriteAudit(&audited, fixed.Assessment); !strings.Contains(audited.String(), c.english) {
			t.Errorf("the audit lacks %q:\n%s", c.english, &audited)
		}
		fixed.Limits = audit.OfSuite
		for lang, want := range map[string]string{report.English: c.english, report.Chinese: c.chinese} {
			var page strings.Builder
			if err := report.New(fixed.Assessment).Render(&page, report.HTML, lang); err != nil || !strings.Contains(page.String(), want) {
				t.Errorf("the certificate lacks %q: %v", want, err)
			}
		}
	}
}

func TestNodesReportDoesNotCallItsFailedPortUntested(t *testing.T) {
	first := firstRun(t, badCable())
	var node *report.Report
	whole := sim.Assess(t, first.members.SealCluster(t, first.key), audit.Options{Visit: func(_ int, s *audit.Server) {
		if s.Node == "gpu0003" {
			node = report.OfNode(s)
		}
	}})
	before := node.Covers
	if node.InDelivery(whole, "gpu0003"); !strings.Contains(before, "RDMA") || strings.Contains(node.Covers, "RDMA") {
		t.Errorf("%q became %q", before, node.Covers)
	}
}
