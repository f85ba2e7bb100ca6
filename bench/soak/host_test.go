package soak

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/rig"
)

func withHost(d time.Duration) *Params {
	p := lasting(d)
	p.Host = true
	return p
}

func hostCPUs(step record.Step) (lists []string) {
	for _, process := range step.Processes {
		if !onGPU(process) {
			lists = append(lists, process.Name+" "+process.Command[slices.Index(process.Command, "--cpus")+1])
		}
	}
	return lists
}

func TestHostLoadsLeaveCPUsForTheGPUs(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*record.Fingerprint)
		want   []string
	}{
		"two sockets": {func(*record.Fingerprint) {}, []string{"cpu 19-31,51-127", "dram-0 5-18", "dram-1 37-50"}},
		"no nodes":    {func(f *record.Fingerprint) { f.NUMA, f.CPU.Threads = nil, new(16) }, []string{"cpu 10-15", "dram 9"}},
		"just enough": {func(f *record.Fingerprint) { f.NUMA, f.CPU.Threads = nil, new(10) }, []string{"cpu 9", "dram 8"}},
		"too few":     {func(f *record.Fingerprint) { f.NUMA[1].CPUs = "32-36" }, nil},
		"unknown":     {func(f *record.Fingerprint) { f.NUMA, f.CPU.Threads = nil, nil }, nil},
		"no list":     {func(f *record.Fingerprint) { f.NUMA[0].CPUs = "0-99999999999" }, nil},
		"a node without memory, and one without CPUs": {func(f *record.Fingerprint) {
			f.NUMA = append(f.NUMA, record.NUMANode{ID: 2})
			f.NUMA[1].MemoryBytes = new(uint64)
		}, []string{"cpu 19-31,37-127", "dram-0 5-18"}},
	} {
		host := rig.H100()
		c.change(host)
		plan := withHost(time.Minute).Plan(host, 1)
		if diff := cmp.Diff(c.want, hostCPUs(plan.Steps[0])); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
		incomplete := len(plan.Problems) == 1 && plan.Problems[0].Status == record.Incomplete
		if incomplete != (c.want == nil) {
			t.Errorf("%s: the problems are %v", name, plan.Problems)
		}
	}
}

func TestALongSoakChecksTheArithmeticOfEveryCPU(t *testing.T) {
	checked := map[int]bool{}
	for _, step := range withHost(2*time.Hour).Plan(rig.H100(), 1).Steps {
		for _, cpu := range parseCPUs(strings.TrimPrefix(hostCPUs(step)[0], "cpu ")) {
			checked[cpu] = true
		}
	}
	if len(checked) != 128 {
		t.Errorf("%d of 128 CPUs were checked", len(checked))
	}
}

func FuzzCPULists(f *testing.F) {
	for _, list := range []string{"0-23,48-71", "5", "3-1", "1,1", "-1", ""} {
		f.Add(list)
	}
	f.Fuzz(func(t *testing.T, list string) {
		cpus := parseCPUs(list)
		if again := parseCPUs(listCPUs(cpus)); len(cpus) > mostCPUs || !slices.Equal(again, cpus) {
			t.Errorf("%q gives %v, and then %v", list, cpus, again)
		}
	})
}
