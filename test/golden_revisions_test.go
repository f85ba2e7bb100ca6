package test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/all"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/revision"
	"github.com/gpu-acceptance/appliance/internal/schedule"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

// variants lists, by benchmark, parameters that take other paths than the defaults do.
func variants() map[string][]string {
	return map[string][]string{
		"gemm": {
			"types: all", "m: 8192, n: 8192, k: 8192", "sweep: {m: [512, 1024], n: 512, k: 512}",
			"fixed: [{type: bf16, m: 64, n: 64, k: 64, algorithm: 1.2.3.4.5.6.7.8.9}]",
		},
		"soak":       {"duration: 61m, type: int8"},
		"nccl-tests": {"collectives: all_reduce, force_network: true"},
		"perftest":   {"tests: [write_bw, write_lat], sweep: true"},
		"dcgm":       {"level: 1"},
		"congestion": {"network: tcp"},
		"custom": {
			`image: cuda, gpus: each, command: [linpack], metrics: [{name: rate, pattern: '"tflops":([0-9.]+)'}]`,
		},
		"cluster.custom": {
			`image: nccl-tests, launch: mpi, gpus: each, rdma: all, mounts: [/data], ` +
				`command: [all_reduce_perf, -b, 1048576, -e, 1048576, -f, 2], ` +
				`metrics: [{name: bw, pattern: 'bandwidth +: (\S+)'}]`,
		},
	}
}

// frozenRevision is what one revision of a benchmark planned and read, by the name of the case.
type frozenRevision struct {
	Revision int
	Cases    map[string]*frozenCase
}

// frozenCase holds its own input, so that no change to the rig, the simulator or the hardware table touches it.
type frozenCase struct {
	Suite    string
	Hardware manifests.Hardware
	// Members is the evidence of one node. A test between nodes has Nodes and Rounds instead.
	Members sim.Members
	Nodes   []schedule.Node
	Rounds  []round

	Want outcome
}

type round struct {
	Attempt record.Attempt
	Streams map[string]record.Streams
}

// outcome is what may change only with a revision.
type outcome struct {
	Commands map[string][]record.Process
	Figures  []record.Measurement
}

const frozenSeed = 1

// A bundle of the same revision is held to today's commands and figures, so a silent change would accuse its signer.
func TestGoldenRevisions(t *testing.T) {
	for _, definition := range all.Benchmarks() {
		t.Run(definition.Name, func(t *testing.T) { checkRevision(t, definition, definition.Name, false) })
	}
	for _, definition := range all.Cluster() {
		name := revision.Across(definition)
		t.Run(name, func(t *testing.T) { checkRevision(t, definition, name, true) })
	}
}

func checkRevision(t *testing.T, definition bench.Definition, name string, across bool) {
	path := filepath.Join("testdata", "revisions", name+".json.gz")
	frozen := readFrozen(t, path)
	if *update && frozen.refresh(definition.Revision, casesOf(t, definition, across)) {
		writeFrozen(t, path, frozen)
	}
	if frozen.Revision != definition.Revision {
		t.Fatalf(
			"%s is of revision %d, and the benchmark of %d: a revision only rises, and then needs a run with -update",
			path, frozen.Revision, definition.Revision)
	}
	// A floor belongs to the rules, and not to the benchmark's revision.
	noFloors := cmpopts.IgnoreFields(record.Measurement{}, "Floor")
	figures := 0
	for key, c := range frozen.Cases {
		figures += len(c.Want.Figures)
		if diff := cmp.Diff(c.Want, c.today(t), cmpopts.EquateEmpty(), noFloors); diff != "" {
			t.Errorf("%s: commands or figures changed. Undo that, or raise Revision and run with -update:\n%s",
				key, diff)
		}
	}
	if figures == 0 && len(definition.New().Metrics()) > 0 {
		t.Error("no case has a figure: simulate its output in bench/<name>/sim, and run `go generate ./test/sim`")
	}
}

// refresh starts again for a higher revision. Within one revision it only adds cases, and never changes one.
func (f *frozenRevision) refresh(today int, cases map[string]*frozenCase) (changed bool) {
	if today > f.Revision {
		*f = frozenRevision{Revision: today, Cases: map[string]*frozenCase{}}
	}
	for key, c := range cases {
		if today == f.Revision && f.Cases[key] == nil {
			f.Cases[key], changed = c, true
		}
	}
	return changed
}

func TestGoldenRevisionCannotBeRefreshedWithoutRaisingIt(t *testing.T) {
	old, changed := &frozenCase{Suite: "old"}, &frozenCase{Suite: "changed"}
	for today, want := range map[int]*frozenCase{1: old, 2: old, 3: changed} {
		frozen := frozenRevision{Revision: 2, Cases: map[string]*frozenCase{"a": old}}
		if frozen.refresh(today, map[string]*frozenCase{"a": changed}) != (want == changed) ||
			frozen.Cases["a"] != want {
			t.Errorf("at revision %d, the case of revision 2 became %q", today, frozen.Cases["a"].Suite)
		}
	}
}

// casesOf simulates the benchmark's defaults and variants on each host.
func casesOf(t *testing.T, definition bench.Definition, across bool) map[string]*frozenCase {
	table, err := manifests.BuiltInHardware()
	check(t, err)
	withs := variants()[definition.Name]
	if own := variants()[revision.Across(definition)]; across && own != nil {
		withs = own
	}
	if definition.New().Check() == nil {
		withs = append(withs, "")
	}
	cases, nodes := map[string]*frozenCase{}, 2
	if wide, ok := definition.New().(bench.FabricWide); ok {
		nodes = wide.LeastNodes()
	}
	for model, host := range goldenHosts() {
		addManagementDevices(host)
		if definition.Name == "disk-read" {
			rig.WithDrives(host)
		}
		for _, with := range withs {
			entry := fmt.Sprintf("{use: %s, with: {%s}}", definition.Name, with)
			c := &frozenCase{Suite: "name: golden\nbenchmarks: [" + entry + "]", Hardware: table.For(host)}
			if across {
				c.Suite, c.Nodes = "name: golden\nbenchmarks: [{use: host-tcp}]\ncluster: ["+entry+"]", sim.Nodes(host,
					nodes)
				(&sim.Fabric{Nodes: c.Nodes}).Drive(c.machine(t), 1,
					func(a record.Attempt, streams map[string]record.Streams) {
						c.Rounds = append(c.Rounds, round{a, streams})
					})
			} else {
				c.Members = sim.Run(t, sim.Config{Suite: c.Suite, Host: host, RunSeed: frozenSeed, SampleSeconds: 5})
			}
			// The case is worked out from what will be stored.
			data, err := json.Marshal(c)
			check(t, err)
			c = &frozenCase{}
			check(t, json.Unmarshal(data, c))
			c.Want = c.today(t)
			if len(c.Want.Commands) > 0 {
				cases[model+" "+entry] = c
			}
		}
	}
	return cases
}

// addManagementDevices gives the InfiniBand ports what a survey of the switches needs.
func addManagementDevices(host *record.Fingerprint) {
	for i, adapter := range host.RDMA {
		for k, port := range adapter.Ports {
			if port.LinkLayer == record.InfiniBand {
				adapter.Ports[k].UMAD = fmt.Sprint("umad", i)
			}
		}
	}
}

func (c *frozenCase) machine(t *testing.T) *schedule.Machine {
	suite, err := plan.Load([]byte(c.Suite))
	check(t, err)
	suite, err = suite.ForCluster([]*record.Fingerprint{c.Nodes[0].Host}, c.Hardware)
	check(t, err)
	return schedule.New(suite, frozenSeed, c.Nodes)
}

// today plans the case again, with today's defaults, and reads its stored output.
func (c *frozenCase) today(t *testing.T) outcome {
	got := outcome{Commands: map[string][]record.Process{}}
	if c.Members == nil {
		m := c.machine(t)
		for i := 0; ; i++ {
			step, ok := m.Next()
			if ok {
				got.Commands[step.ID] = step.Processes
			}
			if !ok || i == len(c.Rounds) ||
				!cmp.Equal(step.Processes, c.Rounds[i].Attempt.Step.Processes, cmpopts.EquateEmpty()) {
				break
			}
			m.Record(c.Rounds[i].Attempt, c.Rounds[i].Streams)
		}
		got.Figures = m.Result().Measurements
		return got
	}
	ev, results := c.Members.Grade(t)
	suite, err := plan.Load([]byte(c.Suite))
	check(t, err)
	suite, err = suite.For(ev.Hosts[0], c.Hardware)
	check(t, err)
	for _, step := range plan.Build(suite, ev.Hosts[0], frozenSeed).Steps {
		got.Commands[step.ID] = step.Processes
	}
	got.Figures = results.Measurements
	return got
}

// readFrozen gives revision 0 for a benchmark that has no file yet.
func readFrozen(t *testing.T, path string) *frozenRevision {
	frozen := &frozenRevision{}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return frozen
	}
	check(t, err)
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	check(t, err)
	check(t, json.NewDecoder(unzipped).Decode(frozen))
	return frozen
}

func writeFrozen(t *testing.T, path string, frozen *frozenRevision) {
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	check(t, json.NewEncoder(zipped).Encode(frozen))
	check(t, zipped.Close())
	check(t, os.WriteFile(path, data.Bytes(), 0o644))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
