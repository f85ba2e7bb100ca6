//go:build linux

package e2e

import (
	"encoding/json"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func TestReportAndDiffTakeClusters(t *testing.T) {
	l := lab.New(t)
	var vendor, stranger keys.Private
	for _, key := range []*keys.Private{&vendor, &stranger} {
		var err error
		if *key, err = keys.Generate(""); err != nil {
			t.Fatal(err)
		}
	}
	l.Appliance("keys", "trust", l.Write("acme.pub", string(vendor.Public().PEM())), "--name", "acme",
		"--role", "vendor").Exits(0)
	write := func(name string, d sim.Delivery, nodes keys.Private) {
		d.Suite, d.Nodes = "{name: rack, benchmarks: [{use: gemm, with: {types: [bf16], duration: 6s}, limits: [{metric: sustained, min: 600 TFLOPS}]}]}", 4
		l.Write(name, string(sim.Cluster(t, d, nodes).SealCluster(t, vendor)))
	}
	write("good.tgz", sim.Delivery{}, vendor)
	write("foreign.tgz", sim.Delivery{}, stranger)
	write("bad.tgz", sim.Delivery{Absent: map[int]string{4: "it hung"}, Faults: map[int]sim.Fault{
		2: {Scale: sim.Slow(rig.HGX().GPUs[3].PCI.Address, sim.Compute, 0.7)},
		3: {Host: func(host *record.Fingerprint) { host.System.BIOSVersion = "9.9" }},
	}}, vendor)

	l.Appliance("report", "bad.tgz").Exits(0).Says("✗ gpu0002", "GPU 3", "it hung", "9.9", "Failed: gpu0002")
	l.Appliance("report", "bad.tgz", "--lang", "zh").Exits(0).Says("需处理的节点和端口", "未测试：it hung")
	l.Appliance("report", "bad.tgz", "--node", "GPU0001").Exits(0).Says("bad.tgz, node gpu0001", "PASS",
		"one node's own run")
	l.Appliance("report", "bad.tgz", "--node", "gpu0004").Exits(2).Says("has no bundle: it hung")
	l.Appliance("report", "bad.tgz", "--node", "gpu9").Exits(2).Says("it has gpu0001, ")
	l.Appliance("report", "bad.tgz", "--node", "").Exits(2).Says("--node is empty")
	l.Appliance("diff", "good.tgz", "bad.tgz").Exits(0).Says("3 changed, 1 unchanged", "PASS → FAIL", "worse",
		"→ 9.9", "not tested in both")
	l.Appliance("diff", "good.tgz", "bad.tgz", "--node", "gpu0003").Exits(0).Says("bad.tgz, node gpu0003", "→ 9.9")
	for _, args := range [][]string{
		{"report", "foreign.tgz"}, {"report", "foreign.tgz", "--node", "gpu0001"}, {"diff", "good.tgz", "foreign.tgz"},
		{"replay", "foreign.tgz", "--node", "gpu0001", "--dry-run", "--offline"},
	} {
		l.Appliance(args...).Exits(4)
	}
}

func TestReplayOfOneNodeKeepsEveryRule(t *testing.T) {
	l := packShell(lab.New(t)).StartDocker()
	l.Appliance("images", "lock", "--stored", "shell", "--lock", "own.lock").Exits(0)
	l.Run(suite(script("fixed", "echo score 100", "")), "--lock", "own.lock").Exits(0)
	l.Appliance("merge", "one=out.tgz", "--bundle", "rack.tgz").Exits(0)
	replay := func(bundle string, flags ...string) lab.Result {
		return l.Appliance(append([]string{"replay", bundle, "--offline", "--bundle", "ours.tgz"}, flags...)...)
	}
	replay("rack.tgz").Exits(2).Says("nothing was run", "--hosts FILE or --slurm", "--node NAME")
	replay("out.tgz", "--node", "one").Exits(2).Says("leave out --node")
	replay("rack.tgz", "--node", "two").Exits(2).Says("no node")
	replay("rack.tgz", "--node", "one", "--suite", "suite.yaml", "--dry-run").Exits(0).Says("needs no pin")
	replay("rack.tgz", "--node", "one", "--lock", "own.lock").Exits(2).Says("nothing was run", "--suite")
	l.Shell("test ! -e ours.tgz")
	replay("rack.tgz", "--node", "one", "--lock", "own.lock", "--suite", "suite.yaml").Exits(0).
		Says("1 within tolerance", "\nREPRODUCED\n")
	var ours record.Run
	if err := json.Unmarshal([]byte(l.Shell("tar -xOf ours.tgz run.json")), &ours); err != nil ||
		ours.Replays.ID != l.Report().Bundle.ID {
		t.Errorf("the replay's run is %+v: %v", ours, err)
	}
	l.Appliance("diff", "rack.tgz", "ours.tgz").Exits(2).Says("--node NAME")
	l.Appliance("diff", "rack.tgz", "ours.tgz", "--node", "one").Exits(0).Says("1 within tolerance")
}
