package cluster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/nvidia"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/schedule"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func threeDays() string {
	text, _ := manifests.BuiltIn("cluster-burn-in")
	return strings.Replace(string(text), "duration: 16h", "duration: 64h", 1)
}

// The sizes that a simulation would understate.
const (
	// trainBytes is what one rank printed on an H100, with more phases and models than a slice has.
	trainBytes = 5622
	// debugBytes allows for NCCL's account of one rank's connections, which only the opening steps ask for.
	debugBytes = 128 << 10
	// kernelLogBytes is a log with its 1,000 ordinary lines and 200 errors, each as long as is kept.
	kernelLogBytes = 1200 * 420
)

// watchBytes is what a node records of its health over so many hours, with sensors that never repeat a value.
func watchBytes(t *testing.T, hours int) (total int) {
	for name, data := range sim.Run(t, sim.Config{Suite: threeDays(), SampleSeconds: 9}) {
		if strings.HasPrefix(name, "host/1/") && name != record.CountersMember(1) {
			var indented bytes.Buffer
			_ = json.Indent(&indented, data, "", "  ") // not all are JSON
			total += 2 * max(len(data), indented.Len())
		}
	}
	total += 2 * kernelLogBytes
	gatherer := record.Gatherer{Sparse: true, Emit: func(b record.Bucket) {
		total += 8 * len(strings.Join(b.Row(), ",")+"\n")
	}}
	for seconds := range hours * 3600 / watchParts {
		n := new(1000 + seconds%97)
		gatherer.Add(record.Sample{
			Seconds: float64(seconds) + 0.123, GPU: strings.Repeat("u", 40), PowerWatts: new(600.123 + float64(seconds%89)),
			TemperatureC: n, MemoryTempC: n, SMClockMHz: n, MemoryClockMHz: n, UtilisationPct: n,
			PCIeGeneration: n, PCIeWidth: n, Throttle: new(uint64(seconds % 2 * 4)),
		}.Bucket())
	}
	gatherer.Flush()
	large := new(123456789.123)
	reading := record.Reading{
		Seconds: 123456.789, GPU: strings.Repeat("u", 40), Occasion: record.Periodic, PCIeGeneration: new(5), PCIeWidth: new(16),
		Totals:   record.Totals{EnergyJoules: large, PowerCapSeconds: large},
		Counters: 225, Errors: map[string]uint64{"pcie_replays": 1000, "ecc.aggregate_corrected": 1000},
	}
	for at := time.Duration(0); at < time.Duration(hours)*time.Hour/watchParts; at += nvidia.ReadingPeriod(at) {
		total += 8 * len(strings.Join(reading.Row(), ",")+"\n")
	}
	return total * (watchParts + 1)
}

// The coordinator's journal holds these same members, so it is no larger.
func TestThreeDaysOn1024NodesFitInABundle(t *testing.T) {
	const simulated, nodes = 4, 1024
	suite, err := plan.Load([]byte(threeDays()))
	if err != nil {
		t.Fatal(err)
	}
	f := &sim.Fabric{Nodes: sim.Nodes(rig.HGX(), simulated)}
	m := schedule.New(suite, 1, f.Nodes)
	var rounds, between, largest int
	f.Drive(m, 1, func(attempt record.Attempt, streams map[string]record.Streams) {
		written, _ := json.MarshalIndent(attempt, "", "  ")
		size, opening := len(written), false
		for _, p := range attempt.Step.Processes {
			printed := len(streams[p.Name].Stdout) + len(streams[p.Name].Stderr)
			if p.Python != "" {
				printed = max(printed, len(p.Devices.GPUs)*trainBytes)
			}
			if size += printed; p.Env["NCCL_DEBUG"] == "INFO" {
				size, opening = size+len(p.Devices.GPUs)*debugBytes, true
			}
		}
		if !opening && size > simulated*sliceBytes {
			t.Fatalf("%s leaves %d bytes a node, over the estimate", attempt.Step.Title, size/simulated)
		}
		size *= nodes / simulated
		rounds, between, largest = rounds+1, between+size, max(largest, size)
	})
	r := m.Result()
	if !strings.Contains(fmt.Sprint(r.Findings), "passed 64:00:00") || len(r.Measurements) > 40+5*simulated {
		t.Fatalf("got %d figures, and %+v", len(r.Measurements), r.Findings)
	}
	health := watchBytes(t, 72)
	t.Logf("%d rounds leave %.1f GiB, and the largest %d MiB; health takes %.1f MiB a node, %.1f GiB in all",
		rounds, float64(between)/(1<<30), largest>>20, float64(health)/(1<<20), float64(health*nodes)/(1<<30))
	// A quarter of each half leaves room for the nodes' own suites, for searches and for repairs.
	const share = bundles.MaxClusterUnpacked / 2 / 4
	if 2*rounds+nodes > bundles.MaxMembers/4 || int64(largest) > bundles.MaxMemberSize ||
		int64(between) > share || int64(health*nodes) > share {
		t.Error("that does not fit")
	}
}

func BenchmarkAuditOfThreeDays(b *testing.B) {
	const nodes = 16
	key, err := keys.Generate("")
	if err != nil {
		b.Fatal(err)
	}
	d := sim.Delivery{Config: sim.Config{Suite: threeDays(), SampleSeconds: 3}, Nodes: nodes, WatchParts: watchParts}
	sealed := sim.Cluster(b, d, key).SealCluster(b, key)
	for b.Loop() {
		if a := sim.Assess(b, sealed, audit.Options{}); a.Verdict != record.VerdictPass {
			b.Fatalf("got %s: %+v %+v", a.Verdict, a.Breach(), a.Findings)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Milliseconds())/float64(b.N*nodes), "ms/node")
	b.ReportMetric(float64(len(sealed)/nodes>>10), "KiB/node")
}
