package replay

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/compare"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func TestJudgeCluster(t *testing.T) {
	algorithm := regexp.MustCompile(`"\d+((\.\d+){8}")`)
	v := deliver(t, rackSuite, sim.Delivery{Faults: map[int]sim.Fault{2: {Output: func(_ record.Step, _ record.Process,
		out *sim.Output) {
		out.Stdout = algorithm.ReplaceAllString(out.Stdout, `"4242$1`)
	}}}})
	abc, gpu := []string{"a", "b", "c"}, rig.HGX().GPUs[3].PCI.Address
	const pass, fail, incomplete = record.VerdictPass, record.VerdictFail, record.VerdictIncomplete
	for name, c := range map[string]struct {
		site    site
		verdict record.Verdict
		says    []string
	}{
		"renamed and shuffled": {site{nodes: []string{"gpu0001", "b", "c"}, servers: []int{3, 1, 2},
			edit: func(name string, task *Task) {
				if shapes := task.Shapes["gemm"]; len(shapes) != 8 ||
					strings.HasPrefix(shapes[0].Algorithm, "4242.") != (name == "c") {
					t.Errorf("%s has the shapes %v", name, shapes)
				}
			}}, pass, []string{
			"3 nodes by serial or UUID: b (the bundle's gpu0001), c", "24 of 24 equal", "3 reproduced",
			"Between nodes 8 within tolerance REPRODUCED",
		}},
		"other partners": {
			site{nodes: abc, servers: []int{3, 2, 1}, listed: true}, pass,
			[]string{"Between nodes 8 within tolerance REPRODUCED"},
		},
		"sister servers": {site{nodes: []string{"x", "GPU0001", "c"}, servers: []int{5, 4, 2}}, pass,
			[]string{
				"1 node by name: GPU0001", "1 node by order in the list: x (the bundle's gpu0003)", "24 of 24 equal",
				"REPRODUCED, ON OTHER HARDWARE",
			}},
		"a slow card": {site{
			nodes: abc, servers: []int{1, 2, 3},
			faults: map[string]sim.Fault{"b": {Scale: sim.Slow(gpu, sim.Compute, 0.95)}},
		}, fail,
			[]string{"worse b gemm sustained", "NOT REPRODUCED 1 node not reproduced: b (the bundle's gpu0002)"}},
		"another seed": {
			site{nodes: abc, servers: []int{1, 2, 3}, edit: func(_ string, task *Task) { task.Seed++ }}, fail,
			[]string{"0 of 24 equal"},
		},
		"a node that repeats another's run": {site{nodes: abc, servers: []int{1, 2, 3},
			edit: func(name string, task *Task) {
				if name == "c" {
					task.Replays.ID = "another"
				}
			}}, fail, []string{"gpu0003 none of your nodes stands for it"}},
		"a slow sender": {site{
			nodes: abc, servers: []int{1, 2, 3}, across: sim.Fabric{SlowSenders: map[string]float64{"b mlx5_0:1": 0.9}},
		}, fail,
			[]string{"node=gpu0002", "1 figure between nodes worse"}},
		"a slow sender with another partner": {site{
			nodes: abc, servers: []int{3, 2, 1}, listed: true,
			across: sim.Fabric{SlowSenders: map[string]float64{"b mlx5_0:1": 0.9}},
		},
			fail, []string{"between nodes worse"}},
		"a slow collective": {site{
			nodes: abc, servers: []int{1, 2, 3}, across: sim.Fabric{SlowNodes: map[string]float64{"a": 0.9}},
		}, fail, []string{"worse nccl-tests busbw"}},
		"a firewall": {site{
			nodes: abc, servers: []int{1, 2, 3}, across: sim.Fabric{Firewalled: map[string]bool{"a": true}},
		}, fail,
			[]string{"between nodes claimed and not measured again"}},
		"a node too few": {
			site{nodes: abc[:2], servers: []int{1, 3}}, fail,
			[]string{"no counterpart, and so not reproduced: gpu0002"},
		},
		"a node too many": {
			site{nodes: append(abc[:3:3], "d"), servers: []int{4, 1, 2, 3}}, fail,
			[]string{"beyond the bundle's", "missing nccl-tests busbw"},
		},
		"a node down": {site{nodes: abc, servers: []int{1, 0, 3}}, incomplete,
			[]string{"not tested: it cannot be reached", "INCOMPLETE: the replay did not finish 1 node did not " +
				"finish: b (the bundle's gpu0002)"}},
		"a node lost between nodes": {site{nodes: abc, servers: []int{1, 2, 3},
			across: sim.Fabric{Lost: func(step record.Step, node string) bool {
				return node == "c" && step.Benchmark != "tcp"
			}}}, incomplete, []string{"1 node did not finish: c"}},
		"a node down, and a slow one": {site{
			nodes: abc, servers: []int{1, 0, 3},
			faults: map[string]sim.Fault{"a": {Scale: sim.Slow(gpu, sim.Compute, 0.95)}},
		},
			fail, []string{"1 node not reproduced: a", "1 node did not finish: b"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o, printed := c.site.replay(t, v)
			if o.Verdict != c.verdict || o.Reproduced != (c.verdict == pass) || o.Reproduced && o.B.Verdict != pass {
				t.Errorf("the verdict is %s, want %s", o.Verdict, c.verdict)
			}
			for _, want := range c.says {
				if !strings.Contains(printed, want) {
					t.Errorf("it does not say %q", want)
				}
			}
		})
	}
}

func TestAReplayDoesNotMakeUpForAnIncompleteBundle(t *testing.T) {
	v := deliver(t, "name: rack\nbenchmarks: [{use: gemm, with: {types: [int8]}}]\ncluster: [{use: tcp}]",
		sim.Delivery{Absent: map[int]string{2: "it hung"}})
	o, printed := site{nodes: []string{"a", "b", "c"}, servers: []int{1, 2, 3}}.replay(t, v)
	if o.Verdict != record.VerdictIncomplete || o.Nodes[1].Result != Unclaimed ||
		!strings.Contains(printed, "REPRODUCED, but the verdict is INCOMPLETE") {
		t.Errorf("the outcome is %+v", o)
	}
}

func TestACollectiveThatLeftANodeOutIsNotRefuted(t *testing.T) {
	v := deliver(t, rackSuite, sim.Delivery{Absent: map[int]string{2: "it hung"}})
	s := site{nodes: []string{"a", "b", "c"}, servers: []int{1, 2, 3}}
	if o, printed := s.replay(t, v); o.Verdict != record.VerdictIncomplete || o.Reproduced ||
		!strings.Contains(printed, "without some of the bundle's nodes") {
		t.Errorf("the verdict is %s: %q", o.Verdict, o.Unreproduced)
	}
	s.across.SlowSenders = map[string]float64{"a mlx5_0:1": 0.9}
	if o, _ := s.replay(t, v); o.Verdict != record.VerdictFail {
		t.Errorf("with a slower port, the verdict is %s", o.Verdict)
	}
}

func TestARepairedDeliveryIsReproduced(t *testing.T) {
	v := deliver(t, rackSuite, sim.Delivery{Nodes: 4,
		Across: sim.Fabric{SlowPorts: map[string]float64{"gpu0002 mlx5_0:1": 0.2}}})
	repair := sim.Repair{Retest: []int{2}, Partners: []int{1, 3}}
	repair.Suite, repair.Noise, repair.SampleSeconds = rackSuite, 0.005, 5
	v.members = v.members.Repair(t, repair, v.key)
	s := site{nodes: []string{"a", "b", "c", "d"}, servers: []int{1, 2, 3, 4}}
	if o, printed := s.replay(t, v); !o.Reproduced || o.Verdict != record.VerdictPass ||
		!strings.Contains(printed, "The bundle was repaired") {
		t.Errorf("the verdict is %s: %q", o.Verdict, o.Unreproduced)
	}
}

func TestClusterRefusals(t *testing.T) {
	const plain = "name: rack\nbenchmarks: [{use: host-tcp}]\n"
	const path = plain + "cluster: [{use: perftest-ascend, when: [npu], with: {toolkit: /home/vendor}}]"
	usual, hostile, mixed := deliver(t, rackSuite, sim.Delivery{Nodes: 2}), deliver(t, path, sim.Delivery{Nodes: 2}),
		deliver(t, plain, sim.Delivery{Nodes: 2})
	mixed.members[record.SuiteMember] = load(t, "name: rack\nbenchmarks: [{use: host-gemm}]\n").Resolved()
	without := func(name string) Local {
		here := Local{Pins: pins(t, usual.members)}
		delete(here.Pins, name)
		return here
	}
	for want, c := range map[string]struct {
		vendor
		here Local
	}{
		"between nodes, the bundle ran image nccl-tests, which you have not pinned": {usual, without("nccl-tests")},
		"node gpu0001: the bundle ran image cuda":                                   {usual, without("cuda")},
		"leave out --engine process":                                                {usual, Local{Plain: true}},
		"cluster entry perftest-ascend: its toolkit":                                {hostile, Local{}},
		"Your suite has no entry": {
			hostile, Local{Suite: load(t, strings.Replace(path, "vendor", "own", 1))},
		},
		"it ran another suite than the cluster's": {mixed, Local{}},
	} {
		bundle := c.open(t, c.members)
		if p, err := PrepareCluster(bundle, c.here); p != nil || !errors.Is(err, ErrRefused) ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("want %q: %v", want, err)
		}
	}
	bundle := usual.open(t, usual.members)
	if p, err := PrepareCluster(bundle, without("")); err != nil ||
		!slices.Equal(p.ImagesAcross, []string{"perftest", "nccl-tests"}) {
		t.Errorf("the plan is %+v: %v", p, err)
	}
	bundle = hostile.open(t, hostile.members)
	if _, err := PrepareCluster(bundle, Local{Suite: load(t, path)}); err != nil {
		t.Error(err)
	}
}

func planned(hosts ...*record.Fingerprint) *Cluster {
	c := &Cluster{}
	for i, host := range hosts {
		c.originals = append(c.originals, original{
			Server: Server{sim.NodeName(i + 1), host}, Replays: &record.Replayed{ID: fmt.Sprint(i + 1)},
			Seed: uint64(i + 1),
		})
	}
	return c
}

func (c *Cluster) told() (words []string) {
	for _, p := range c.Nodes {
		words = append(words, p.Here+" "+p.By)
	}
	return words
}

func TestNodesPairByWhatTellsThemApart(t *testing.T) {
	hosts := func() (all []*record.Fingerprint) {
		for _, node := range sim.Nodes(rig.HGX(), 3) {
			all = append(all, node.Host)
		}
		return all
	}
	theirs, ours := hosts(), hosts()
	// The first two have traded their GPUs and adapters.
	ours[0].System, ours[1].System = ours[1].System, ours[0].System
	c := planned(theirs...)
	c.Pair([]Server{{"c", ours[2]}, {"b", ours[1]}, {"a", ours[0]}})
	if !slices.Equal(c.told(), []string{"a serial", "b serial", "c serial"}) {
		t.Errorf("the pairs are %q", c.told())
	}

	chassis := &record.Fingerprint{System: record.System{Serial: "CHASSIS-7"}}
	c = planned(chassis, chassis)
	c.Pair([]Server{{"x", chassis}, {"gpu0001", chassis}})
	if !slices.Equal(c.told(), []string{"gpu0001 name", "x order"}) {
		t.Errorf("in one chassis, the pairs are %q", c.told())
	}
}

func TestAResumedReplayKeepsItsPairsAndSettlesTheRest(t *testing.T) {
	n := sim.Nodes(rig.HGX(), 4)
	c := planned(n[0].Host, n[1].Host, n[2].Host)
	c.Pair([]Server{{"a", n[3].Host}, {"b", nil}, {"c", nil}})
	c = ok(Restore(ok(c.Save()), nil))
	// a has finished, and is not visited again.
	here := []Server{{"a", nil}, {"b", n[2].Host}, {"c", n[0].Host}}
	c.Pair(here)
	if !slices.Equal(c.told(), []string{"a order", "c order", "b serial"}) || c.Task(here[1]).Seed != 3 ||
		c.Nodes[0].Hardware != compare.OtherHardware {
		t.Errorf("the pairs are %+v", c.Nodes)
	}
	for _, damaged := range []string{"", "{}", `{"originals": [{}]}`} {
		if _, err := Restore([]byte(damaged), nil); err == nil {
			t.Errorf("%q was restored", damaged)
		}
	}
}

func TestAThousandNodesFitOnAScreenOrTwo(t *testing.T) {
	c, o := &Cluster{Suite: load(t, rackSuite)}, &ClusterOutcome{}
	for i := range 1024 {
		name := sim.NodeName(i)
		p := Pair{
			Name: name, Here: fmt.Sprint("n", i), By: []string{BySerial, ByName, ByOrder}[i%3],
			Hardware: compare.ChangedHardware, Notes: []string{name},
		}
		figures := slices.Repeat([]compare.Figure{
			{Metric: "rate", Movement: compare.Worse}, {Metric: "rate", Movement: compare.Missing},
		}, 8)
		moved := &compare.Diff{Figures: figures, Software: []compare.Change{{}}}
		c.Nodes, o.Nodes = append(c.Nodes, p), append(o.Nodes, NodeOutcome{
			Pair: p, Result: NotReproduced, A: record.VerdictPass, Unreproduced: []string{"slow"}, Diff: moved,
		})
		o.Figures = append(o.Figures, figures...)
		o.Findings = append(o.Findings, record.Finding{
			Status: record.Fail, Message: name, Labels: record.Labels{"node": name},
		})
	}
	var out strings.Builder
	c.WriteText(&out)
	o.WriteText(&out)
	if lines := strings.Split(out.String(), "\n"); len(lines) > 120 || out.Len() > 12_000 {
		t.Errorf("%d lines:\n%s", len(lines), &out)
	}
}
