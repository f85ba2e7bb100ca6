package custom

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
)

func planGroup(t *testing.T, with string) (*GroupParams, bench.Plan, error) {
	t.Helper()
	p, _ := Definition().Across.New().(*GroupParams)
	node, err := manifests.ParseYAML([]byte(
		`{image: tools, command: [job], reject: NaN, metrics: [{name: rate, pattern: 'rate (\S+)'}], ` + with + "}"))
	if err != nil || node.Decode(p) != nil {
		t.Fatal("cannot read", with)
	}
	if err := p.Check(); err != nil {
		return nil, bench.Plan{}, err
	}
	return p, p.PlanGroup(rig.Group(2, rig.HGX), manifests.Hardware{}, 1), nil
}

func TestDirectLaunchTellsEachNodeItsPlace(t *testing.T) {
	_, plan, _ := planGroup(t, "gpus: all, mounts: [/data/], env: {NNODES: '9', GLOO_SOCKET_IFNAME: ib0}")
	if len(plan.Steps) != 1 || len(plan.Steps[0].Processes) != 2 {
		t.Fatalf("the plan is %+v", plan)
	}
	for i, p := range plan.Steps[0].Processes {
		if p.Env["NODE_RANK"] != fmt.Sprint(i) || p.Env["NNODES"] != "2" || p.Env["MASTER_ADDR"] != "192.0.2.1" ||
			p.Env["GLOO_SOCKET_IFNAME"] != "ib0" || p.Node != fmt.Sprint("n", i) || !p.Network ||
			len(p.Devices.GPUs) != 8 || !slices.Equal(p.Mounts, []string{"/data"}) {
			t.Errorf("process %d is %+v", i, p)
		}
	}
	for _, with := range []string{"gpus: each", "launch: ssh", "results: any", "launch: mpi, results: each"} {
		if _, _, err := planGroup(t, with); err == nil {
			t.Errorf("%s was accepted", with)
		}
	}
	if _, plan, _ := planGroup(t, "npus: all"); len(plan.Steps) > 0 || len(plan.Problems) != 2 {
		t.Errorf("without NPUs, the plan is %+v", plan)
	}
}

func TestReadGroup(t *testing.T) {
	rank := func(n int, node string) string { return fmt.Sprintf(bench.RankLine+"\n", fmt.Sprint(n), "2", node) }
	figure := bench.Output{Stdout: "rate 5\n"}
	// Under MPI, the first node's process comes last.
	lead := bench.Output{Stdout: "rate 5\n", Stderr: rank(0, "n0")}
	for _, c := range []struct {
		with    string
		outputs []bench.Output
		status  record.Status
		figures int
	}{
		{"", []bench.Output{figure, figure}, record.Pass, 2},
		{"", []bench.Output{figure, {}}, record.Incomplete, 1},
		{"results: first", []bench.Output{figure, {}}, record.Pass, 1},
		{"results: first", []bench.Output{{}, figure}, record.Incomplete, 0},
		{"results: first", []bench.Output{figure, {Stderr: "loss NaN"}}, record.Fail, 1},
		{"launch: mpi", []bench.Output{{Stderr: rank(1, "n1")}, lead}, record.Pass, 1},
		{"launch: mpi", []bench.Output{{Stderr: rank(1, "n1") + "NaN"}, lead}, record.Fail, 1},
		{"launch: mpi", []bench.Output{{}, lead}, record.Incomplete, 0},
	} {
		p, plan, _ := planGroup(t, c.with)
		if r := p.ReadGroup(nil, plan.Steps[0], c.outputs); r.Status() != c.status || len(r.Measurements) != c.figures {
			t.Errorf("%q on %+v gave %+v", c.with, c.outputs, r)
		}
	}
}

func TestMountsNameOnlyDataFolders(t *testing.T) {
	for _, mounts := range []string{
		"/", "data", "''", "/data/../etc", "/etc/ssh", "/var", "/var/run/docker.sock", "//run", "/usr/local/bin",
		"'/data:/data:rw'", "/data, /data/a", "/data/a, /data/",
	} {
		_, err := configure("require: ok, mounts: [" + mounts + "]")
		if err == nil || !strings.Contains(err.Error(), "folder") {
			t.Errorf("%s gave %v", mounts, err)
		}
	}
	mustConfigure(t, "require: ok, mounts: [/data, /data2, /var/lib/models, /library]")
}
