package test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// withSpares adds two storage ports, mlx5_8 and mlx5_9, and an uncabled spare, mlx5_10, to the H100 host.
func withSpares() *record.Fingerprint {
	host := rig.H100()
	for i, adapter := range rig.H100().RDMA[:3] {
		adapter.Name, adapter.Board = fmt.Sprint("mlx5_", 8+i), "storage"
		adapter.PCI.Address, adapter.PCI.Path = fmt.Sprintf("0000:e%d:00.0", i), []string{
			"pci0000:e0", fmt.Sprintf("0000:e0:0%d.0", i),
		}
		adapter.Ports[0].RateGbps, adapter.Ports[0].LID = new(200.0), new(17+i)
		host.RDMA = append(host.RDMA, adapter)
	}
	unplug(&host.RDMA[10].Ports[0], 0)
	return host
}

func unplug(port *record.Port, times uint64) {
	port.State, port.PhysicalState, port.Counters["link_downed"] = "down", "polling", times
}

// hostFor gives the healthy host that a built-in suite is for.
func hostFor(suite string) *record.Fingerprint {
	if suite == "ascend-910b" {
		return rig.WithDrives(rig.Ascend())
	}
	host := rig.WithDrives(withSpares())
	model, other := map[string]struct {
		device, capability string
		mebibytes          uint64
		gbps               float64
	}{"hgx-h200": {"2335", "9.0", 143771, 400}, "hgx-b200": {"2901", "10.0", 183359, 400}, "dgx-a100": {
		"20b2", "8.0", 81920, 200,
	}}[suite]
	for i := 0; other && i < 8; i++ {
		gpu := &host.GPUs[i]
		gpu.PCI.Device, gpu.ComputeCapability, gpu.MemoryBytes = model.device, model.capability, new(
			model.mebibytes<<20)
		host.Accelerators[i].PCI.Device, host.RDMA[i].Ports[0].RateGbps = model.device, &model.gbps
	}
	return host
}

func planned(t *testing.T, written string, host *record.Fingerprint) (*plan.Suite, plan.Plan) {
	t.Helper()
	suite, err := checkSuite(written)
	if err != nil {
		t.Fatal(err)
	}
	table, err := manifests.BuiltInHardware()
	if err == nil {
		suite, err = suite.For(host, table)
	}
	if err != nil {
		t.Fatal(err)
	}
	return suite, plan.Build(suite, host, 1)
}

func extending(parent string) string { return "name: order\nextends: " + parent + "\n" }

func worrying(p plan.Plan) string {
	var lines []string
	for _, finding := range p.Findings {
		if finding.Status != record.Note {
			lines = append(lines, finding.Benchmark+": "+finding.Message)
		}
	}
	return strings.Join(lines, "\n")
}

func TestBuiltInSuitesKeepToTheirPlanAndTime(t *testing.T) {
	const order = 20 * 60
	bounds := map[string]float64{
		"auto": 3600, "smoke": 75, "hgx-h100": order, "hgx-h200": order, "hgx-b200": order,
		"dgx-a100": order, "ascend-910b": order, "burn-in": 25 * 3600, "cluster-burn-in": 10 * 60,
		"workloads": 4 * 60,
	}
	var got strings.Builder
	for _, name := range manifests.BuiltInNames() {
		suite, p := planned(t, extending(name), hostFor(name))
		flat, _ := manifests.BuiltIn(name)
		if _, err := plan.Load(flat); err != nil {
			t.Errorf("%s does not stand alone: %v", name, err)
		}
		steps, seconds, total := map[string]int{}, map[string]float64{}, 0.0
		for _, step := range p.Steps {
			steps[step.Benchmark]++
			seconds[step.Benchmark] += step.ExpectSeconds
			total += step.ExpectSeconds
		}
		if total >= bounds[name] {
			t.Errorf("%s is planned for %.0f s, over its %.0f s", name, total, bounds[name])
		}
		fmt.Fprintf(&got, "%s: %.0f s\n", name, total)
		for _, entry := range p.Entries {
			fmt.Fprintf(&got, "  %s: %d steps, %.0f s\n", entry.Name, steps[entry.Name], seconds[entry.Name])
		}
		if worry := worrying(p); worry != "" {
			fmt.Fprintf(&got, "  warning%s\n", worry)
		}
		written, _, _ := manifests.ParseSuite(suite.Resolved())
		for _, entry := range written.Benchmarks {
			if slices.ContainsFunc(entry.Limits, func(limit manifests.Limit) bool { return limit.Source == "" }) {
				t.Errorf("%s: a limit of %s has no source", name, entry.Name)
			}
		}
	}
	const path = "testdata/suites.plan"
	if *update {
		if err := os.WriteFile(path, []byte(got.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if diff := cmp.Diff(string(want), got.String()); err != nil || diff != "" {
		t.Errorf("%s (%v); if this is meant, run with -update:\n%s", path, err, diff)
	}
}

// Peers pass GPUs that are all equally slow, so each ordered model needs floors that fail.
func TestOrderCombinesWithTheLongSuites(t *testing.T) {
	combined, _ := planned(t, extending("[hgx-h100, workloads, cluster-burn-in]"), hostFor("hgx-h100"))
	for _, name := range []string{"hgx-h100", "workloads", "cluster-burn-in"} {
		alone, _ := planned(t, extending(name), hostFor("hgx-h100"))
		for _, entry := range alone.Entries {
			if got := combined.Entry(entry.Name); got == nil || len(got.Limits) < len(entry.Limits) ||
				!maps.Equal(manifests.Parameters(got.Benchmark), manifests.Parameters(entry.Benchmark)) {
				t.Errorf("%s of %s is not kept: %+v", entry.Name, name, got)
			}
		}
	}
}

func TestOrderSuitesHaveFloorsForComputeAndMemory(t *testing.T) {
	for _, name := range []string{"hgx-h100", "hgx-h200", "hgx-b200", "dgx-a100"} {
		suite, _ := planned(t, extending(name), hostFor(name))
		for entry, metric := range map[string]string{"gemm": "sustained", "memory": "bandwidth"} {
			if !slices.ContainsFunc(suite.Entry(entry).Limits, func(l plan.Limit) bool {
				return l.Metric == metric && l.Min != nil && !l.WarnOnly
			}) {
				t.Errorf("%s passes any %s of %s", name, metric, entry)
			}
		}
	}
}

// A row's limit on something that is not run is passed over, so a slip in one would never show.
func TestEveryTableLimitNamesWhatAutoMeasures(t *testing.T) {
	table, err := manifests.BuiltInHardware()
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range table.GPUs {
		if len(row.Limits) == 0 {
			t.Errorf("%s has no limits", row.Model)
		}
		for _, limit := range row.Limits {
			own := manifests.Suite{Format: 1, Name: "row", Extends: []string{"auto"},
				Benchmarks: []manifests.Entry{{Use: limit.Benchmark, Limits: []manifests.Limit{limit.Limit}}}}
			if _, err := checkSuite(string(own.YAML())); err != nil {
				t.Errorf("%s: %v", row.Model, err)
			}
			if row.Model != "H200 SXM" && !strings.HasPrefix(limit.Source, "Not calibrated") {
				t.Errorf("%s was never measured, but a source says %q", row.Model, limit.Source)
			}
		}
	}
}

func TestAutoPlansNoWarningWithoutGPUsOrAdapters(t *testing.T) {
	lone := hostFor("hgx-h200")
	lone.GPUs, lone.Accelerators, lone.RDMA = lone.GPUs[:1], lone.Accelerators[:1], nil
	for _, host := range []*record.Fingerprint{rig.Plain(), lone} {
		if _, p := planned(t, extending("auto"), host); worrying(p) != "" {
			t.Errorf("%d GPUs: %s", len(host.GPUs), worrying(p))
		}
	}
}

func TestWhichPortsAreTested(t *testing.T) {
	const compute, plain = "0 1 2 3 4 5 6 7", "name: x\nbenchmarks: {use: perftest}"
	for name, c := range map[string]struct {
		suite       string
		dead        int
		used, worry string
	}{
		"an order": {extending("hgx-h100"), -1, compute, ""},
		"an ordered port": {
			extending("hgx-h100"), 3, "1 2 3 4 5 6 7", "perftest: mlx5_0:1 was not tested: it is down",
		},
		"storage is ordered": {extending("hgx-h100") +
			"expect: {rdma: [{ports: 8, rate: 400 Gb/s}, {ports: 2, rate: 200 Gb/s}]}", -1, compute + " 8 9", ""},
		"the entry's ports": {extending("hgx-h100") + "benchmarks: {use: perftest, with: {ports: [mlx5_8, mlx5_9]}}",
			-1, compute + " 8 9", ""},
		"auto": {extending("auto"), -1, compute + " 8 9", ""},
		"auto, a lost link": {
			extending("auto"), 9, compute + " 8", "perftest: mlx5_9:1 was not tested: it had a link",
		},
		"auto, a GPU's port": {
			extending("auto"), 3, "1 2 3 4 5 6 7 8 9", "since its nearest port, mlx5_0:1, cannot be used",
		},
		"neither": {plain, -1, compute + " 8 9", "perftest: mlx5_10:1 was not tested: it is down"},
	} {
		host := withSpares()
		if c.dead >= 0 {
			unplug(&host.RDMA[c.dead].Ports[0], 1)
		}
		_, p := planned(t, c.suite, host)
		var used []string
		for _, step := range p.Steps {
			for _, process := range step.Processes {
				used = append(used, process.Devices.RDMA...)
			}
		}
		got := strings.ReplaceAll(strings.Join(slices.Compact(slices.Sorted(slices.Values(used))), " "), "mlx5_", "")
		if worry := worrying(p); got != c.used || !strings.Contains(worry, c.worry) || c.worry == "" && worry != "" {
			t.Errorf("%s: it uses %s, and says:\n%s", name, got, worry)
		}
	}
}

func TestDeadPairFailsOnlyBetweenOrderedPorts(t *testing.T) {
	dead := bench.Output{Stderr: " Completion with error at client\n Failed status 12: wr_id 0 syndrom 0x81\nscnt=128, ccnt=0\n"}
	for name, want := range map[string]record.Status{"hgx-h100": record.Fail, "auto": record.Incomplete} {
		suite, p := planned(t, extending(name), withSpares())
		step := p.Steps[slices.IndexFunc(p.Steps, func(step record.Step) bool {
			return step.Benchmark == "perftest" && step.Processes[0].Labels["path"] == "pair"
		})]
		if reading := suite.Entry("perftest").Benchmark.Read(step, []bench.Output{{}, dead}); reading.Status() != want {
			t.Errorf("%s: got %v, want %s", name, reading.Problems, want)
		}
	}
}

func TestNPUComputeIsUntestedUntilAStepMeasuresIt(t *testing.T) {
	for entry, untested := range map[string]bool{
		"{use: host-tcp}": true, "{use: ascend-dmi}": false, "{use: ascend-dmi, with: {tests: [d2d]}}": true,
		"{use: custom, with: {image: cann, command: [npu-smi, info], npus: all, require: OK}}":                                       true,
		"{use: custom, with: {image: cann, command: [ascend-dmi, -f], npus: each, metrics: {name: fp16, unit: TFLOPS, json: rate}}}": false,
	} {
		_, p := planned(t, extending("ascend-910b")+"drop: [ascend-dmi]\nbenchmarks: "+entry, rig.Ascend())
		if got := worrying(p); strings.Contains(got, "NPU compute was not tested") != untested {
			t.Errorf("%s: %q", entry, got)
		}
	}
}

// The manual of a861641 had this suite, whose first entry has the name of today's built-in one.
func TestReleasedAscendExampleKeepsItsEntries(t *testing.T) {
	suite, p := planned(t, extending("ascend-910b")+`benchmarks:
  - use: custom
    name: ascend-dmi
    with:
      image: cann
      command: [ascend-dmi, -f, -d, "0", -q]
      npus: each
      metrics:
        - {name: fp16, unit: TFLOPS, pattern: '^\s*\d+\s+[\d,]+\s+[\d.]+\s+([\d.]+)\s+[\d.]+\s*$'}
    limits:
      - {metric: fp16, min: 280 TFLOPS, peers: 7%, source: The contract}
  - use: custom
    name: hccl-test
    with:
      image: cann
      command: [mpirun, -n, "8", all_reduce_test, -p, "8", -b, 1G, -e, 1G, -c, "1"]
      npus: all
      shared_memory: true
      network: true
      require: success
      reject: failed
      metrics:
        - {name: algbw, unit: GB/s, pattern: '([\d.]+)\s*\|\s*success'}
`, rig.Ascend())
	for name, use := range map[string]string{"ascend-dmi": "custom", "hccl-test": "custom", "ascend-dmi-2": "ascend-dmi"} {
		if entry := suite.Entry(name); entry == nil || entry.Definition.Name != use {
			t.Errorf("%s does not use %s", name, use)
		}
	}
	if got := worrying(p); got != "" {
		t.Error(got)
	}
}

func TestBaselineOfAnotherOrderIsComparable(t *testing.T) {
	golden, _ := planned(t, extending("hgx-h100"), rig.H100())
	for change, alike := range map[string]bool{
		"expect: {memory: 4 TiB}": true, "benchmarks: {use: perftest, with: {size: 64 KiB}}": false,
	} {
		suite, _ := planned(t, extending("hgx-h100")+change, rig.H100())
		if err := suite.CheckComparable(golden); (err == nil) != alike {
			t.Errorf("%s: %v", change, err)
		}
	}
}

// A suite may be older than the built-in entry whose name it uses.
func TestOwnEntryKeepsTheNameOfABuiltInOne(t *testing.T) {
	suite, _ := planned(t, extending("hgx-h100")+
		"benchmarks: [{name: host-memory, use: host-tcp}, {name: host-memory-2, use: host-tcp}]", rig.H100())
	own, builtIn := suite.Entry("host-memory"), suite.Entry("host-memory-3")
	if own.Definition.Name != "host-tcp" || len(own.Limits) > 0 ||
		builtIn == nil || builtIn.Definition.Name != "host-memory" || len(builtIn.Limits) == 0 {
		t.Errorf("the entries are:\n%s", suite.Resolved())
	}
}
