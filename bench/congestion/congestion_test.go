package congestion_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bench"
	congestionsim "github.com/gpu-acceptance/appliance/bench/congestion/sim"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/schedule"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

const eightRails = "expect: {rdma: [{ports: 8, link: infiniband, rate: 400 Gb/s}]}\n"

func suiteText(keys string) string {
	return "name: a\nbenchmarks: {use: host-tcp}\n" + eightRails + "cluster: {use: congestion, " + keys + "}\n"
}

func load(t testing.TB, keys string) *plan.Suite {
	t.Helper()
	suite, err := plan.Load([]byte(suiteText(keys)))
	if err != nil {
		t.Fatal(err)
	}
	return suite
}

func collective(t testing.TB, keys string) bench.Collective {
	t.Helper()
	b, _ := load(t, keys).Cluster[0].Benchmark.(bench.Collective)
	return b
}

func floods(p record.Process) bool { return slices.Contains(p.Command, "--flood") }

// simulated gives a healthy run of four nodes on one rail. The first two processes flood.
func simulated(t testing.TB, with string) (read func(edit func([]bench.Output)) bench.Reading) {
	t.Helper()
	b, nodes := collective(t, "with: {"+with+"}"), sim.Nodes(rig.HGX(), 4)
	step := b.PlanGroup(nodes, manifests.Hardware{}, 1).Steps[0]
	attempt, streams := (&sim.Fabric{Nodes: nodes}).Attempt(step)
	return func(edit func([]bench.Output)) bench.Reading {
		var outputs []bench.Output
		for _, exit := range attempt.Exits {
			outputs = append(outputs, bench.Output{Stdout: streams[exit.Process].Stdout, Exit: exit})
		}
		edit(outputs)
		return b.ReadGroup(nodes, step, outputs)
	}
}

func TestEveryPortSendsOnceAndProbesKeepApartFromTheFlood(t *testing.T) {
	b, all := collective(t, "with: {}"), sim.Nodes(rig.HGX(), 100)
	port := regexp.MustCompile(`-p \d+`)
	for n, wantProbes := range map[int]int{4: 2, 5: 2, 8: 2, 9: 2, 13: 3, 43: 9, 45: 9, 100: 20} {
		processes := b.PlanGroup(all[:n], manifests.Hardware{}, 7).Steps[0].Processes
		flooding, senders, servers := map[string]bool{}, map[string]int{}, map[string]bool{}
		for _, p := range processes {
			flooding[p.Node] = flooding[p.Node] || floods(p)
			for i, word := range p.Command {
				if word == "--server" {
					servers[p.Node+port.FindString(p.Command[i+1])] = true
				}
			}
		}
		probes := 0
		for _, p := range processes {
			peer := p.Labels[bench.LabelPeerNode]
			if senders[peer+" "+p.Labels[bench.LabelRail]]++; !floods(p) {
				probes++
			}
			if peer == p.Node || flooding[peer] != floods(p) || senders[peer+" "+p.Labels[bench.LabelRail]] > 16 {
				t.Errorf("of %d nodes, %s sends to %s", n, p.Name, peer)
			}
			for i, word := range p.Command {
				if word != "--client" {
					continue
				}
				key := peer + port.FindString(p.Command[i+1])
				if !servers[key] {
					t.Errorf("of %d nodes, %s has no server of its own for %s", n, p.Name, p.Command[i+1])
				}
				delete(servers, key)
			}
		}
		if len(processes) != 8*n || probes != 8*wantProbes || len(servers) > 0 {
			t.Errorf("%d nodes have %d processes, %d probes and idle servers %v", n, len(processes), probes, servers)
		}
	}
}

func TestTheDrawFollowsTheSeedAndNotTheHostList(t *testing.T) {
	b, nodes := collective(t, "with: {network: tcp}"), sim.Nodes(rig.Plain(), 20)
	planned := func(seed uint64) string { return fmt.Sprint(b.PlanGroup(nodes, manifests.Hardware{}, seed)) }
	first := planned(1)
	if slices.Reverse(nodes); planned(1) != first || planned(2) == first {
		t.Error("the plan does not follow from the names and the seed")
	}
}

func TestWhatCannotRunSaysWhy(t *testing.T) {
	unplugged := sim.Nodes(rig.HGX(), 5)
	rig.Unplug(&unplugged[2].Host.RDMA[0].Ports[0])
	for _, c := range []struct {
		nodes []bench.Node
		steps int
		want  string
	}{
		{sim.Nodes(rig.HGX(), 3), 0, "it needs 4 nodes, two to measure and two to flood, and has 3"},
		{sim.Nodes(rig.Plain(), 4), 0, "no node has an RDMA adapter"},
		{unplugged, 1, "gpu0003 took no part"},
	} {
		got := collective(t, "with: {}").PlanGroup(c.nodes, manifests.Hardware{}, 1)
		if len(got.Steps) != c.steps || len(got.Problems) != 1 || got.Problems[0].Status != record.Incomplete ||
			!strings.Contains(got.Problems[0].Message, c.want) {
			t.Errorf("want %q, got %d steps and %+v", c.want, len(got.Steps), got.Problems)
		}
	}
}

func TestSuitesThatCanNeverPass(t *testing.T) {
	for text, want := range map[string]string{
		strings.Replace(suiteText("with: {}"), "{rdma", "{nodes: 3, rdma", 1): "it needs 4 nodes, and the order has 3",
		suiteText("timeout: 10s"):                        "the test takes 12 s",
		suiteText("with: {network: tcp, ports: mlx5_0}"): "remove the keys that set up RDMA ports",
		suiteText("with: {duration: 1500ms}"):            "whole seconds",
		suiteText("with: {network: tcp}, limits: {metric: latency_factor, where: {rail: 0}, max: 2}"): "no label rail",
	} {
		suite, err := plan.Load([]byte(text))
		if err == nil {
			err = suite.CheckAcross()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestFactorsAreAboveOneWhenTheLoadHurts(t *testing.T) {
	for _, with := range []string{"ports: mlx5_0", "network: tcp"} {
		r := simulated(t, with)(func([]bench.Output) {})
		if r.Status() != record.Pass || len(r.Measurements) != 10 {
			t.Fatalf("%s: %+v", with, r)
		}
		for _, m := range r.Measurements {
			if strings.HasSuffix(m.Metric, "_factor") && (m.Value < 1.2 || m.Value > 1.3) {
				t.Errorf("%s: %s is %v, and the probes lost a fifth of their speed", with, m.Metric, m.Value)
			}
		}
	}
}

func TestNoFigureWithoutAProvenFlood(t *testing.T) {
	read := simulated(t, "ports: mlx5_0")
	for name, c := range map[string]struct {
		process       int
		old, by, want string
	}{
		"an idle second":       {0, `(4\.750+,"event":"flood","gbps":)[\d.]+`, "${1}0", "1 of 2 senders paused"},
		"a trickle":            {0, `(4\.750+,"event":"flood","gbps":)[\d.]+`, "${1}3", "1 of 2 senders paused"},
		"a gap":                {1, `\{"at":(3\.5|4\.75).*\n`, "", "1 of 2 senders paused"},
		"a late start":         {1, `\{"at":2\.25.*\n`, "", "1 of 2 senders paused"},
		"an early end":         {1, `\{"at":[78]\..*\n`, "", "1 of 2 senders paused"},
		"a longer probe":       {2, `"at":4\.1`, `"at":9`, "2 of 2 senders paused"},
		"no span":              {0, `.*"loaded".*\n`, "", "there is no result"},
		"a missing probe":      {3, `.*"loaded".*latency.*\n`, "", "not asked for"},
		"another adapter":      {3, `mlx5_0`, "mlx5_1", "not mlx5_0"},
		"a failure under load": {3, `(?s).*`, `{"event":"error","message":"Failed status 12"}`, "Failed status 12"},
		"a silent sender":      {0, `(?s).*`, "", "stops before its end marker"},
	} {
		r := read(func(outputs []bench.Output) {
			outputs[c.process].Stdout = regexp.MustCompile(c.old).ReplaceAllString(outputs[c.process].Stdout, c.by)
		})
		if r.Status() != record.Incomplete || len(r.Measurements) > 0 || !strings.Contains(r.Problems[0].Message, c.want) {
			t.Errorf("%s: want %q, got %+v", name, c.want, r)
		}
	}
}

func TestTheCauseIsNamedAndNotThoseWhoLostIt(t *testing.T) {
	r := simulated(t, "network: tcp")(func(outputs []bench.Output) {
		for i := range outputs {
			outputs[i].Stdout = `{"event":"abandoned"}` + "\n" + `{"event":"error","message":"another process stopped"}`
		}
		outputs[3].Stdout = `{"event":"error","message":"no connection"}`
	})
	if len(r.Problems) != 2 || !strings.HasSuffix(r.Problems[0].Message, ": no connection") {
		t.Errorf("%+v", r.Problems)
	}
}

func TestOnlyTheFabricIsBlamed(t *testing.T) {
	const limit = "limits: {metric: latency_factor, max: 3}"
	for _, c := range []struct {
		keys, slowed string
		want         record.Status
	}{
		{limit, "", record.Pass},
		{"with: {}", congestionsim.Loaded, record.Pass},
		{limit, congestionsim.Loaded, record.Fail},
		{limit, congestionsim.Flood, record.Incomplete},
		{limit, congestionsim.FloodDip, record.Incomplete},
	} {
		nodes := sim.Nodes(rig.HGX(), 8)
		m := schedule.New(load(t, c.keys), 1, nodes)
		fabric := sim.Fabric{Nodes: nodes, Scale: func(_ string, w sim.Work) float64 {
			if w.Test == c.slowed {
				return 0.02
			}
			return 1
		}}
		fabric.Drive(m, 1, nil)
		r := m.Result()
		namesNode := func(f record.Finding) bool { return f.Labels[bench.LabelNode] != "" }
		if record.Worst(r.Findings) != c.want || len(r.Steps) != 1 || len(r.Blamed)+len(r.Suspects) > 0 ||
			slices.ContainsFunc(r.Findings, namesNode) || r.Doubts.Has("gpu0001") == (c.want == record.Pass) {
			t.Errorf("%+v: %d steps, blame %v, doubts %v, %+v", c, len(r.Steps), r.Blamed, r.Doubts, r.Findings)
		}
	}
}

func TestARepairLoadsTheFabricWithEveryNode(t *testing.T) {
	if got := schedule.PartnersWanted(load(t, "with: {}"), 1); got != record.MaxNodes {
		t.Errorf("it wants %d partners", got)
	}
	series := record.Series{Repair: 1, Retested: []string{"gpu0001"}, Partners: []string{"gpu0002", "gpu0003", "gpu0004"}}
	found := schedule.ForSeries(load(t, "with: {}"), 1, sim.Nodes(rig.HGX(), 5), series, schedule.History{}).Obstacles()
	if len(found) != 1 || !strings.HasSuffix(found[0].Message, "has not met gpu0005") {
		t.Errorf("without one node, it finds %+v", found)
	}
}

func FuzzReadGroup(f *testing.F) {
	reads := []func(func([]bench.Output)) bench.Reading{simulated(f, "ports: mlx5_0"), simulated(f, "network: tcp")}
	for network, read := range reads {
		read(func(outputs []bench.Output) {
			f.Add(uint8(network), uint8(0), outputs[0].Stdout)
			f.Add(uint8(network), uint8(3), outputs[3].Stdout)
		})
	}
	f.Fuzz(func(t *testing.T, network, process uint8, stdout string) {
		r := reads[network%2](func(outputs []bench.Output) { outputs[process%4].Stdout = stdout })
		if r.Status() == record.Pass && len(r.Measurements) != 10 {
			t.Errorf("a pass with %+v", r.Measurements)
		}
	})
}
