//go:build linux && cgo

package sim

import (
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/compare"
	"github.com/gpu-acceptance/appliance/test/rig"
)

func wrongOnNPUs(test string, ids ...string) Fault {
	return Fault{Wrong: func(w Work) bool {
		return w.Test == test && len(w.NPUs) == 1 && (ids == nil || slices.Contains(ids, w.NPUs[0]))
	}}
}

func pythonGives(edit func(*Output)) Fault {
	return Fault{Output: func(_ record.Step, p record.Process, out *Output) {
		if p.Python != "" {
			edit(out)
		}
	}}
}

func TestWorkloadsPassOnHealthyNPUs(t *testing.T) {
	order := extending(t, "ascend-910b", "drop: [ascend-dmi]\nbenchmarks: [{use: train, with: {device: npu}}]")
	for name, c := range map[string]Config{
		"910B3":              {Suite: "workloads", Host: rig.Ascend()},
		"A3":                 {Suite: "workloads", Host: rig.AscendA3()},
		"without ascend-dmi": {Suite: string(order.Resolved()), Host: rig.Ascend()},
		"a soak":             {Suite: own("{use: train, with: {device: npu, models: [llama3-8b], duration: 20m}}"), Host: rig.Ascend()},
	} {
		c.SampleSeconds = 20
		a := Assess(t, Run(t, c).Seal(t, newKey(t)), audit.Options{})
		untested := slices.ContainsFunc(a.Results.Findings, func(f record.Finding) bool { return f.Code == "npu-compute" })
		if a.Verdict != record.VerdictPass || len(a.Results.Parts) > 0 || untested {
			t.Errorf("%s is %s, with the parts %v", name, a.Verdict, a.Results.Parts)
			logFindings(t, a.Results)
		}
	}
}

func TestWorkloadsBlameAnNPUOnlyIfItsPeersShowIt(t *testing.T) {
	npu, fail, open := broken("npu", "5"), record.VerdictFail, record.VerdictIncomplete
	few := func(n int, f Fault) Fault {
		f.Host = func(h *host) {
			h.NPUs = h.NPUs[:n]
			rig.OnBus(h)
		}
		return f
	}
	refuses := func(code, message string) Fault {
		return pythonGives(func(out *Output) {
			out.Code, out.Stdout = 2, `{"event":"error","uuid":"npu-5","code":"`+code+`","message":"`+message+`"}`+"\n"
		})
	}
	fellBack := pythonGives(func(out *Output) {
		out.Stderr = "Warning: CAUTION: The operator 'aten::silu.out' is not currently supported on the NPU backend and will fall back to run on the CPU."
	})
	fellBack.Scale = Slow("5", Compute, 0.05)
	for _, c := range []struct {
		planted
		says string
	}{
		{planted{"a stuck bit", fail, npu, nil, wrongOnNPUs("digest", "5")}, "where 7 like devices"},
		{planted{"a flip in the repeat", fail, npu, nil, wrongOnNPUs("repeat", "5")}, "and then"},
		{planted{"NaN", fail, npu, nil, wrongOnNPUs("alone", "5")}, "not finite"},
		{planted{"other answers", fail, npu, nil, wrongOnNPUs("decode", "5")}, "other answers"},
		{planted{"one is slow", fail, npu, words("model training"), Fault{Scale: Slow("5", Compute, 0.7)}}, "peers"},
		{planted{"one at 5%", fail, npu, words("model training"), Fault{Scale: Slow("5", Compute, 0.05)}}, "peers"},
		{planted{"all at 30%", open, nil, nil, allSlow(Compute, 0.3)}, "misses the floor"},
		{planted{"none repeats", open, nil, nil, wrongOnNPUs("repeat")}, "only 0 of 8"},
		{planted{"half repeat", open, nil, nil, wrongOnNPUs("repeat", "0", "1", "2", "3")}, "only 4 of 8"},
		{planted{"each has its own digest", open, nil, nil, wrongOnNPUs("digest")}, "only 0 of 8"},
		{planted{"NaN on all", open, nil, nil, wrongOnNPUs("sharded")}, "only 0 of 8"},
		{planted{"all answer wrongly", open, nil, nil, wrongOnNPUs("prefill")}, "only 0 of 8"},
		{planted{"a lone NPU does not repeat", open, nil, nil, few(1, wrongOnNPUs("repeat"))}, "only 0 of 1"},
		{planted{"one of two does not repeat", open, nil, nil, few(2, wrongOnNPUs("repeat", "1"))}, "only 1 of 2"},
		{planted{"no torch_npu", open, nil, nil, refuses("no_torch_npu", "torch_npu cannot be loaded")}, "cannot be loaded"},
		{planted{"an operator fails", open, nil, nil, refuses("failed", "Could not run 'aten::silu'")}, "aten::silu"},
		{planted{"an operator runs on the CPU", open, nil, nil, fellBack}, "lacks the operator aten::silu.out"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			ev, results := Run(t, Config{Suite: "workloads", Host: rig.Ascend(), SampleSeconds: 20, Fault: c.Fault}).Grade(t)
			wantNoBreach(t, ev, results)
			check(t, c.planted, results)
			if !slices.ContainsFunc(results.Findings, func(f record.Finding) bool { return strings.Contains(f.Message, c.says) }) {
				t.Errorf("nothing says %q", c.says)
				logFindings(t, results)
			}
		})
	}
}

func TestImpossibleWorkloadsOnAnNPUAreABreach(t *testing.T) {
	for _, use := range []string{"train", "infer"} {
		c := Config{Suite: own("{use: " + use + ", with: {device: npu}}"), Host: rig.Ascend(), Fault: Fault{Scale: Slow("5", Compute, 4)}}
		if Assess(t, Run(t, c).Seal(t, newKey(t)), audit.Options{}).Breach() == nil {
			t.Errorf("%s: there is no breach", use)
		}
	}
}

func TestTrainingBetweenAscendNodesFindsTheSlowOne(t *testing.T) {
	key, bad := newKey(t), NodeName(3)
	const suite = "name: t\nbenchmarks: [{use: host-gemm}]\ncluster: [{use: train, with: {device: npu, models: [llama3-8b]}}]\n"
	for name, fabric := range map[string]Fabric{"healthy": {}, "slow": {SlowNodes: map[string]float64{bad: 0.3}}} {
		m := Cluster(t, Delivery{Config: Config{Suite: suite, Host: rig.Ascend()}, Nodes: 4, Across: fabric}, key)
		a := Assess(t, m.SealCluster(t, key), audit.Options{})
		blamed := a.Summary.Blamed
		if name == "healthy" && a.Verdict != record.VerdictPass || name != "healthy" && (len(blamed) != 1 || blamed[0].Node != bad) {
			t.Errorf("%s: %s, and it blames %+v", name, a.Verdict, blamed)
			logFindings(t, a.Results)
		}
	}
}

func TestAReplayComparesOnlyRepeatableDigestsOfLikeNPUs(t *testing.T) {
	run := func(fault Fault) compare.Run {
		c := Config{Suite: own("{use: train, with: {device: npu, phases: [digest]}}"), Host: rig.Ascend(), Fault: fault}
		e, results := Run(t, c).Grade(t)
		return compare.Run{Evidence: e, Results: results, Exacts: e.Exacts(results.Steps)}
	}
	a := run(Fault{})
	against := func(b compare.Run) ([]compare.Digest, int) {
		digests, unlike := compare.LikeDigests(a, b, compare.Hosts(a.Evidence.Hosts[0], b.Evidence.Hosts[0]))
		return slices.DeleteFunc(digests, func(d compare.Digest) bool { return d.A == d.B }), unlike
	}
	if odd, unlike := against(run(wrongOnNPUs("digest", "5"))); len(odd) != 1 || odd[0].Device() != "NPU 5" || unlike != 0 {
		t.Errorf("a stuck bit gives %v, and %d unlike", odd, unlike)
	}
	if odd, unlike := against(run(Fault{Host: func(h *host) { h.Ascend.Version = "99.0" }})); len(odd) != 0 || unlike != 8 {
		t.Errorf("another driver gives %v, and %d unlike", odd, unlike)
	}
	if exacts := run(wrongOnNPUs("digest")).Exacts; len(exacts) != 0 {
		t.Errorf("digests that no peer shares are kept: %v", exacts)
	}
}
