//go:build linux && cgo

package sim

import (
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/audit/plausible"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
)

func TestEachFaultInHCCL(t *testing.T) {
	wrong := func(collective string) Fault {
		return Fault{Wrong: func(w Work) bool { return w.Test == collective && w.On("5", NVLink) }}
	}
	for _, c := range []planted{
		{"a wrong sum on one NPU", record.VerdictFail, broken("npu", "5"), words("wrong values"), wrong("reduce_scatter")},
		{"a wrong sum on all", record.VerdictFail, broken("host", ""), words("wrong values"), wrong("all_reduce")},
		// No healthy figure is published, so slow collectives alone blame nothing.
		{"slow", record.VerdictIncomplete, nil, nil, allSlow(NVLink, 0.3)},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			ev, results := Run(t, Config{
				Suite: only(t, "auto", "hccl-tests"), Host: rig.Ascend(), SampleSeconds: 8, Fault: c.Fault,
			}).Grade(t)
			wantNoBreach(t, ev, results)
			check(t, c, results)
		})
	}
}

func TestHCCLAboveItsLinksIsABreach(t *testing.T) {
	hardware, err := manifests.BuiltInHardware()
	must(t, err)
	ev, results := Run(t, Config{
		Suite: only(t, "auto", "hccl-tests"), Host: rig.Ascend(), SampleSeconds: 8, Fault: allSlow(NVLink, 4),
	}).Grade(t)
	report, _ := plausible.Check(ev, results, hardware)
	if !slices.ContainsFunc(report.Breaches, func(b plausible.Breach) bool { return b.Code == plausible.ImpossibleRate }) {
		t.Errorf("the breaches are %v", report.Breaches)
	}
}

func TestAnAscendRack(t *testing.T) {
	key, bad := newKey(t), NodeName(3)
	between := func(limits string) string {
		return "name: r\nbenchmarks: [{use: host-gemm}]\ncluster: [{use: hccl-tests, limits: [" + limits + "]}]\n"
	}
	const ordered = "{metric: busbw, where: {size: 1 GiB}, min: 70 GB/s}"
	slow := Fabric{SlowNodes: map[string]float64{bad: 0.3}}
	for name, c := range map[string]struct {
		suite  string
		fabric Fabric
		want   record.Verdict
		blamed string
	}{
		"healthy":          {"ascend-910b", Fabric{}, record.VerdictPass, ""},
		"under its floor":  {between(""), slow, record.VerdictIncomplete, ""},
		"under its order":  {between(ordered), slow, record.VerdictFail, bad},
		"with a wrong sum": {between(""), Fabric{WrongNodes: map[string]bool{bad: true}}, record.VerdictFail, bad},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := Config{Suite: c.suite, Host: rig.Ascend(), SampleSeconds: 8}
			m := Cluster(t, Delivery{Config: config, Nodes: 6, Across: c.fabric}, key)
			a := Assess(t, m.SealCluster(t, key), audit.Options{})
			var blamed []string
			for _, b := range a.Summary.Blamed {
				blamed = append(blamed, b.Node)
			}
			if a.Verdict != c.want || strings.Join(blamed, " ") != c.blamed {
				t.Errorf("it is %s, and blames %v", a.Verdict, blamed)
				logFindings(t, a.Results)
			}
		})
	}
}
