//go:build linux

package cluster

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/tier"
)

// suite has a gate: a step that lasts until the test ends its sleep, so that a fault strikes at a known point.
const suite = `
name: delivery
benchmarks:
  - {use: host-memory, with: {duration: 10ms, size: 4 MiB}}
  - {use: host-gemm, with: {duration: 10ms, n: 128}}
  - use: custom
    name: gate
    with: {image: shell, command: [sh, -c, 'sleep 900; echo score 1'], metrics: [{name: score, pattern: 'score (\S+)'}]}
  - {use: host-tcp, with: {duration: 10ms}}
cluster:
  - {use: tcp, with: {duration: 10ms}}
  - {use: hpl-cpu, with: {ranks: 1, n: 500}}
`

// shortTimeout is for a run in which a node will fall silent. A busy machine still has room in it.
const shortTimeout = "--node-timeout=20s"

// rack is a cluster whose head has the images, and whose nodes have only empty engines.
type rack struct {
	*lab.Cluster
	t *testing.T
}

func newDelivery(t *testing.T, nodes int) rack {
	tier.Need(t, tier.MPI)
	c := lab.NewCluster(t, nodes).StartEngines()
	entry, _ := images.Lookup("hpl-cpu")
	c.Shell(lab.Binary() + strings.TrimPrefix(entry.PackCommand(), "appliance"))
	c.Appliance("images", "pack", "shell", "sh", "sleep").Exits(0)
	return rack{c, t}
}

// inContainers finds the processes of one name in a node's containers.
func inContainers(node *lab.Lab, name string) []int {
	var pids []int
	for _, id := range node.Containers() {
		// The container may have ended since.
		table, _ := node.Command("docker", "top", id, "-o", "pid,comm").Output()
		for line := range strings.Lines(string(table)) {
			if fields := strings.Fields(line); len(fields) == 2 && fields[1] == name {
				pid, _ := strconv.Atoi(fields[0])
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// await waits until a new process of that name runs on each of the nodes, and returns them.
func (d rack) await(run *lab.Running, name string, nodes []*lab.Lab, old ...int) []int {
	d.t.Helper()
	var found []int
	for _, node := range nodes {
		d.Until(name+" runs", func() bool {
			if run.Ended() {
				d.t.Fatalf("the run ended before %s ran:\n%s", name, run.Output())
			}
			pids := slices.DeleteFunc(inContainers(node, name), func(pid int) bool { return slices.Contains(old, pid) })
			found = append(found, pids...)
			return len(pids) > 0
		})
	}
	return found
}

func (d rack) open(gates []int) {
	d.t.Helper()
	for _, pid := range gates {
		if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
			d.t.Fatal(err)
		}
	}
}

// becomesIdle waits until no node has a container, or a process of the appliance.
func (d rack) becomesIdle() {
	d.t.Helper()
	for _, node := range d.Nodes {
		d.Until("the node has no container", func() bool { return len(node.Containers("--all")) == 0 })
		d.Until("the node's appliance has ended", func() bool {
			return !strings.Contains(fmt.Sprint(node.Processes()), "internal node")
		})
	}
}

// audited returns the bundle's results, once an audit has come to the same verdict.
func (d rack) audited(want record.Verdict) delivery.Summary {
	d.t.Helper()
	var summary delivery.Summary
	d.Appliance("verify", "out.tgz").Exits(0)
	d.decode(d.Member(record.ResultsMember), &summary)
	audit := d.Appliance("audit", "out.tgz").Exits(map[record.Verdict]int{record.VerdictIncomplete: 3}[want])
	if summary.Verdict != want || !strings.HasPrefix(audit.Stdout, string(want)) || len(summary.Nodes) != len(d.Nodes) {
		d.t.Fatalf("want %s of %d nodes, but the bundle has %+v, and the audit says:\n%s", want, len(d.Nodes), summary, audit.Stdout)
	}
	return summary
}

func (d rack) decode(data string, target any) {
	d.t.Helper()
	if err := json.Unmarshal([]byte(data), target); err != nil {
		d.t.Fatal(err)
	}
}

// lostLast checks a run in which the last node was cut off, and the others finished.
func (d rack) lostLast(run *lab.Running) delivery.Summary {
	d.t.Helper()
	last := len(d.Nodes) - 1
	run.Wait().Exits(3).Says(fmt.Sprintf("n%d: did not finish its suite", last+1), "--resume")
	summary := d.audited(record.VerdictIncomplete)
	for i, node := range summary.Nodes {
		if i < last && node.Own != record.VerdictPass || i == last && (node.Verdict != record.VerdictIncomplete || node.Why == "") {
			d.t.Fatalf("the nodes are %+v", summary.Nodes)
		}
	}
	return summary
}

// passed checks the end of a resumed run: each node's own bundle, and one HPL with a rank on every node.
func (d rack) passed(before delivery.Summary) {
	d.t.Helper()
	summary := d.audited(record.VerdictPass)
	for i, node := range summary.Nodes {
		if name := fmt.Sprint("n", i+1); node.Name != name || node.Hostname != name || node.Own != record.VerdictPass {
			d.t.Errorf("%s is listed as %+v", name, node)
		}
		if before.Nodes[i].ID != "" && len(node.Earlier) > 0 {
			d.t.Errorf("%s had finished, and was tested again", node.Name)
		}
	}
	logs := d.Shell("tar -xOf out.tgz --wildcards 'steps/*/logs'")
	for _, want := range []string{fmt.Sprintf("CommWorldProcs=%d\n", len(d.Nodes)), fmt.Sprintf("HPL_N=%d\n", int(500*math.Sqrt(float64(len(d.Nodes))))), "...... PASSED\n"} {
		if !strings.Contains(logs, want) {
			d.t.Errorf("HPL's output lacks %q:\n%s", want, logs)
		}
	}
	var report struct{ Measurements []record.Measurement }
	d.decode(d.Appliance("report", "out.tgz", "--json").Exits(0).Stdout, &report)
	for _, benchmark := range []string{"tcp", "hpl-cpu"} {
		if !slices.ContainsFunc(report.Measurements, func(m record.Measurement) bool { return m.Benchmark == benchmark && m.Value > 0 }) {
			d.t.Errorf("%s measured nothing across the nodes: %+v", benchmark, report.Measurements)
		}
	}
	d.becomesIdle()
}

// resumed checks that the node at a place ran in containers, in so many sessions, repeated no finished step,
// and then recorded its health between nodes.
func (d rack) resumed(place, sessions int) {
	d.t.Helper()
	var cluster record.Cluster
	d.decode(d.Member(record.ClusterMember), &cluster)
	d.Shell("tar -xOf out.tgz " + cluster.Nodes[place].Bundle.Member + " >node.bundle")
	d.Appliance("audit", "node.bundle").Exits(3).Says("tested as part of delivery", "worked out again, as claimed")
	var run record.Run
	d.decode(d.Shell("tar -xOf node.bundle "+record.RunMember), &run)
	if run.LastOfSuite() != sessions || len(run.Sessions) != sessions+1 || run.Sessions[1].Engine.Kind != record.EngineDocker {
		d.t.Errorf("the node had the sessions %+v", run.Sessions)
	}
	if members := d.Shell("tar -tf node.bundle"); !strings.Contains(members, "steps/host-gemm/1/") || strings.Contains(members, "steps/host-gemm/2/") {
		d.t.Errorf("the node did not keep its finished steps:\n%s", members)
	}
}
