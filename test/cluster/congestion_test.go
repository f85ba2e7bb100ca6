//go:build linux

package cluster

import (
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/test/lab"
)

const congestionSuite = `
name: congestion
benchmarks: [{use: host-tcp, with: {duration: 10ms}}]
cluster:
  - use: congestion
    with: {network: tcp, duration: 1s}
    limits: [{metric: latency, where: {load: loaded}, max: 1000 µs}]
`

// All traffic goes through one queue on the head, which the flood keeps full. The fabric fails, and no server does.
func TestCongestionAtASharedBottleneck(t *testing.T) {
	d := rack{lab.NewCluster(t, 4), t}
	d.StartSSH()
	d.Shell(`cd /proc/sys/net/ipv4; echo 1 >ip_forward; echo 0 | tee conf/*/send_redirects
		/sbin/tc qdisc add dev switch root tbf rate 200mbit burst 128k latency 40ms`)
	for _, node := range d.Nodes {
		// Reno fills a queue, which BBR would not.
		node.Shell("ip route add 192.0.2.0/25 via 192.0.2.254 congctl reno")
	}
	d.Appliance(d.RunArgs(congestionSuite, "--hosts", d.Write("hosts", "n[1-4]\n"), "--engine=process")...).Exits(1)
	d.Appliance("audit", "out.tgz").Exits(1)

	var summary delivery.Summary
	d.decode(d.Member(record.ResultsMember), &summary)
	var report struct{ Measurements []record.Measurement }
	d.decode(d.Appliance("report", "out.tgz", "--json").Stdout, &report)
	got := map[string]float64{}
	for _, m := range report.Measurements {
		if m.Benchmark == "congestion" {
			got[strings.TrimSpace(m.Metric+" "+m.Labels["load"])] = m.Value
		}
	}
	t.Log(got)
	// Two probes and two senders of the flood share 0.2 Gb/s.
	if len(got) != 10 || got["latency loaded"] < 1000 || got["bandwidth quiet"] > 0.11 ||
		got["flood_rate"]+got["bandwidth loaded"] > 0.2 {
		t.Errorf("it measured %v, and found %+v", got, summary.Findings)
	}
	for _, node := range summary.Nodes {
		if node.Verdict != record.VerdictPass || len(summary.Blamed) > 0 {
			t.Errorf("%s is %s, and the blame is %+v", node.Name, node.Verdict, summary.Blamed)
		}
	}
}
