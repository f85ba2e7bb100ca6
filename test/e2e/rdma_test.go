//go:build linux

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/tier"
)

const healthyRDMASuite = `
name: soft-roce
retries: 3
benchmarks:
  - use: perftest
    name: loopback
    with: {ports: rxe0, pairs: none, tests: [write_bw, atomic_bw, write_lat, read_lat], directions: one-way, size: 4 KiB, iterations: 50}
  - use: perftest
    name: pairs
    with: {except: [rxe0, rxe3], loopback: false, tests: send_bw, directions: both, size: 4 KiB, queue_pairs: 1}
  - use: perftest
    name: cm
    with: {ports: rxe2, pairs: none, setup: rdma_cm, tests: [read_bw, send_lat], directions: one-way, size: 4 KiB, iterations: 50}
`

const faultyRDMASuite = `
name: faults
retries: 3
benchmarks:
  - {use: perftest, name: no-node, with: {ports: rxe0, pairs: none, tests: read_lat}}
  - {use: perftest, name: down, with: {ports: rxe3, pairs: none, tests: read_lat}}
  - use: perftest
    name: cut
    with: {ports: [rxe1, rxe2], fabrics: [[rxe1, rxe2]], loopback: false, tests: write_bw, directions: one-way, size: 4 KiB, queue_pairs: 1}
`

const twoNodeRDMASuite = `
name: two-nodes
retries: 3
benchmarks:
  - {use: perftest, with: {pairs: none, tests: write_lat, iterations: 50}}
cluster:
  - {use: perftest, with: {size: 4 KiB, queue_pairs: 1}}
`

// inGuest leaves a folder for each run, with its bundle and its messages.
const inGuest = `
set -eu
cp appliance /usr/bin/
cp -r .cache .config /root/
ip link add roce3 type dummy
rdma link add rxe3 type rxe netdev roce3
# On a busy emulator perftest may fail to time the CPU. That step is then INCOMPLETE, and is tried again.
# The suites have 3 retries, so a step may end without a result four times.
run() {
	for resume in '' --resume --resume --resume --resume; do
		appliance run --offline --engine docker --suite $1.yaml --bundle /root/$1.tgz ${2:-} $resume && return
		[ $? = 3 ] || return 0
	done
}

run healthy
cp /root/healthy.tgz .

bash softroce-nodes.sh
echo 'n[1-2]' >hosts
# Plain processes, since filling two more engines takes the emulator minutes.
run two-nodes '--hosts=hosts --engine=process --node-timeout=5m'
cp /root/two-nodes.tgz .

rm /dev/infiniband/uverbs0
# The cable loses every packet, while both ends stay up and know each other's address.
for n in 1 2; do
	ip neighbour replace 198.51.100.$((3 - n)) lladdr "$(cat /sys/class/net/roce$((3 - n))/address)" dev roce$n
	tc qdisc add dev roce$n root netem loss 100%
done
run faulty
cp /root/faulty.tgz .
echo "containers left: $(docker ps --all --quiet | wc -l)"
`

func TestPerftestOverSoftRoCE(t *testing.T) {
	tier.Need(t, tier.SoftRDMA)
	l := lab.New(t)
	entry, _ := images.Lookup("perftest")
	l.Shell("cp " + lab.Binary() + " appliance; ./" + entry.PackCommand())
	l.Appliance("keys", "new").Exits(0)
	l.Write("healthy.yaml", healthyRDMASuite)
	l.Write("faulty.yaml", faultyRDMASuite)
	l.Write("two-nodes.yaml", twoNodeRDMASuite)
	l.Write("guest.sh", inGuest)
	l.Shell("cp '" + filepath.Join(tier.Repository(t), "test", "softroce-nodes.sh") + "' .")

	// The guest is kept in the real home's cache, and building it needs the real network.
	// It runs before the other tests, since perftest busy-waits and its timing breaks when it shares a CPU.
	guest := exec.Command("nice", "-n", "-10", filepath.Join(tier.Repository(t), "test", "vm.sh"),
		"softroce", l.Dir, "bash", "guest.sh")
	guest.Env = append(os.Environ(), "VM_TIMEOUT=1200")
	t.Log(l.Begin(guest).Wait().Exits(0).Says("containers left: 0").Stdout)

	l.Shell("cp healthy.tgz out.tgz")
	checkHealthyRDMA(t, l.Report())
	checkSoftRoCEFingerprint(t, l.Member("host/1/fingerprint.json"))
	for step, want := range map[string]string{
		"pairs.001-send-bw-both-ways": "rdma_cm QPs\t : OFF", "cm.001-read-bw": "rdma_cm QPs\t : ON",
	} {
		if out := l.Member("steps/" + step + "/1/client.stdout"); !strings.Contains(out, want) ||
			!strings.Contains(out, ":255:255:198:51:100:02") {
			t.Errorf("%s did not reach rxe2 with %q:\n%s", step, want, out)
		}
	}

	checkTwoNodeRDMA(t, l)

	l.Shell("cp faulty.tgz out.tgz")
	faulty := l.Report().
		Finds(record.Incomplete, "process-not-started", "/dev/infiniband/uverbs0").
		Finds(record.Incomplete, "plan", "rxe3:1 was not tested: it is down").
		Finds(record.Fail, "output", "not one message got through")
	if faulty.Verdict != record.Fail.Verdict() || len(faulty.Measurements) > 0 {
		t.Errorf("the faults gave %s, and measured %v", faulty.Verdict, faulty.Measurements)
	}
}

func checkHealthyRDMA(t *testing.T, report lab.Report) {
	if report.Verdict != record.Pass.Verdict() {
		t.Errorf("the verdict is %s: %+v", report.Verdict, report.Findings)
	}
	if session := report.Run.Sessions[0]; session.Engine.Kind != record.EngineDocker || len(session.Images) != 1 ||
		session.Images[0].Name != "perftest" {
		t.Errorf("the session did not run the perftest image in Docker: %+v", session)
	}
	for name, want := range map[[2]string]int{
		{"loopback", "bandwidth"}: 2, {"loopback", "latency"}: 2, {"pairs", "bandwidth"}: 2,
		{"cm", "bandwidth"}: 1, {"cm", "latency"}: 1,
	} {
		if values := report.Values(name[0], name[1]); len(values) != want || slices.Min(values) <= 0 {
			t.Errorf("%s measured %v, want %d figures", name, values, want)
		}
	}
}

func checkTwoNodeRDMA(t *testing.T, l *lab.Lab) {
	l.Appliance("audit", "two-nodes.tgz").Exits(0).Says("PASS")
	var report struct{ Measurements []record.Measurement }
	if err := json.Unmarshal([]byte(l.Appliance("report", "two-nodes.tgz", "--json").Exits(0).Stdout),
		&report); err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(report.Measurements, func(m record.Measurement) bool {
		ends := m.Labels["node"] + " " + m.Labels["port"] + " " + m.Labels["peer_node"] + " " + m.Labels["peer_port"]
		return m.Metric == "bandwidth" && m.Value > 0 &&
			(ends == "n1 rxe1:1 n2 rxe2:1" || ends == "n2 rxe2:1 n1 rxe1:1")
	}) {
		t.Errorf("no bandwidth between the nodes is among %+v", report.Measurements)
	}
	// perftest prints the address of each end of the cable.
	logs := l.Shell("tar -xOf two-nodes.tgz --wildcards 'steps/*/logs'")
	if !strings.Contains(logs, ":255:255:198:51:100:01") || !strings.Contains(logs, ":255:255:198:51:100:02") {
		t.Errorf("perftest did not cross the cable:\n%s", logs)
	}
}

func checkSoftRoCEFingerprint(t *testing.T, member string) {
	var host record.Fingerprint
	if err := json.Unmarshal([]byte(member), &host); err != nil || len(host.RDMA) != 4 {
		t.Fatalf("the fingerprint does not have four adapters (%v): %s", err, member)
	}
	adapter := host.RDMA[1]
	port := adapter.Ports[0]
	gid := record.GID{
		Index: 1, Address: "::ffff:198.51.100.1", Type: "RoCE v2", Interface: "roce1", Subnet: "198.51.100.0/24",
	}
	if adapter.Name != "rxe1" || adapter.Verbs != "uverbs1" || adapter.PCI != nil ||
		port.LinkLayer != record.Ethernet ||
		port.State != record.PortActive || port.RateGbps == nil || !slices.Contains(port.GIDs, gid) {
		t.Errorf("rxe1 was read as %+v", adapter)
	}
	_, ofInterface := port.Counters["carrier_down_count"]
	if _, counted := port.Counters["sent_pkts"]; !counted || !ofInterface {
		t.Errorf("rxe1 has the counters %v", port.Counters)
	}
}
