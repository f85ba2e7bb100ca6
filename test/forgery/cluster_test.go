package forgery

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

const rackOrder = `
name: rack
expect: {rdma: [{ports: 8, link: infiniband, rate: 400 Gb/s}]}
benchmarks:
  - use: gemm
    with: {types: [bf16], duration: 6s}
    limits: [{metric: sustained, min: 600 TFLOPS}]
  - use: nccl-tests
    with: {collectives: [all_reduce]}
cluster:
  - use: perftest
    with: {tests: [write_bw]}
    limits: [{metric: bandwidth, min: 300 Gb/s}]
  - use: nccl-tests
    with: {collectives: [all_reduce]}
    limits: [{metric: busbw, where: {size: 8 GiB}, min: 300 GB/s}]
`

// newRack orders four servers, by the serials of the first and the last.
func newRack(t testing.TB) *deal {
	d := newDeal(t, rackOrder)
	members := sim.Cluster(t, sim.Delivery{Config: sim.Config{Suite: rackOrder, SampleSeconds: 9}, Nodes: 2}, d.vendor)
	d.pinAcross(t, members, rig.HGX().System.Serial+"0001", rig.HGX().System.Serial+"0004")
	return d
}

// pinAcross makes the challenge one for a cluster, with these serials and the images that ran between its nodes.
func (d *deal) pinAcross(t testing.TB, cluster sim.Members, serials ...string) {
	c := d.challenge.Challenge
	c.Serials, c.Images = serials, map[string]challenge.Image{}
	maps.Copy(c.Images, d.challenge.Images)
	for _, image := range read[record.Cluster](t, cluster, record.ClusterMember).Sessions[0].Images {
		c.Images[image.Name] = challenge.Image{Platforms: map[string]string{"linux/amd64": image.Digest}}
	}
	d.challenge = signed(c, d.customer)
}

func (d *deal) deliver(t testing.TB, delivery sim.Delivery) sim.Members {
	delivery.Suite, delivery.RunSeed, delivery.Challenge, delivery.Nodes = d.challenge.Suite, d.challenge.Seed(), d.challenge.File, 4
	return sim.Cluster(t, delivery, d.vendor)
}

func (d *deal) sealCluster(t testing.TB, m sim.Members) *bundles.Bundle {
	bundle := ok(bundles.Open(bytes.NewReader(m.SealCluster(t, d.vendor))))
	t.Cleanup(func() { _ = bundle.Close() })
	return bundle
}

func verdicts(r *audit.Assessment) string {
	var all []string
	for _, node := range r.Nodes {
		all = append(all, string(node.Verdict))
	}
	return strings.Join(all, " ")
}

func TestHonestClusters(t *testing.T) {
	d := newRack(t)
	for name, c := range map[string]struct {
		delivery       sim.Delivery
		exit           int
		verdicts, says string
	}{
		"healthy":  {sim.Delivery{}, 0, "PASS PASS PASS PASS", "4 nodes and "},
		"slow GPU": {sim.Delivery{Faults: map[int]sim.Fault{2: slow().Fault}}, 1, "PASS FAIL PASS PASS", gpu3},
		"bad cable": {sim.Delivery{Across: sim.Fabric{SlowPorts: map[string]float64{"gpu0003 mlx5_0:1": 0.5}}}, 1,
			"PASS PASS FAIL PASS", "FAIL: gpu0003\n"},
		"slow node": {sim.Delivery{Across: sim.Fabric{SlowNodes: map[string]float64{"gpu0001": 0.5}}}, 1,
			"FAIL PASS PASS PASS", "gpu0001 is at fault"},
		"dead node": {sim.Delivery{Absent: map[int]string{4: "no route to host"}}, 3, "PASS PASS PASS INCOMPLETE",
			"may be in a node that was not tested"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bundle := d.sealCluster(t, d.deliver(t, c.delivery))
			r := ok(audit.Assess(bundle, d.withChallenge()))
			if want(t, r, c.exit, "", c.says); verdicts(r) != c.verdicts {
				t.Errorf("the nodes get %s", verdicts(r))
			}
			want(t, ok(audit.Assess(bundle, d.withNothing())), c.exit, "", "vendor's own limits")
		})
	}
}

func TestTheCustomersSuiteDecidesForACluster(t *testing.T) {
	d := newRack(t)
	bundle := d.sealCluster(t, d.deliver(t, sim.Delivery{}))
	for change, exit := range map[[2]string]int{
		{"", ""}: 0, {"600 TFLOPS", "900 TFLOPS"}: 1, {"300 Gb/s", "450 Gb/s"}: 1,
		{"cluster:\n", "cluster:\n  - use: tcp\n"}: 3,
	} {
		o := d.withSuite()
		o.Suite = ok(plan.Load([]byte(strings.Replace(rackOrder, change[0], change[1], 1))))
		want(t, ok(audit.Assess(bundle, o)), exit, "")
	}
}

// swapNode puts another bundle in the place of node 2's, as if the cross-node tests had been planned from it.
func swapNode(t *testing.T, m sim.Members, key keys.Private, change func(sim.Members)) {
	own := membersOf(m[record.NodeMember(2, 1)])
	change(own)
	edit(t, m, record.ClusterMember, func(c *record.Cluster) {
		c.Nodes[1].Bundle = m.PutNode(t, record.NodeMember(2, 1), own.Seal(t, key))
		c.Series[0].Bundles[1] = c.Nodes[1].Bundle.ID
	})
}

// claimCluster fixes the summary that a cluster will be sealed with.
func claimCluster(t *testing.T, m sim.Members, change func(*delivery.Summary)) {
	summary := ok(audit.GradeDelivery(ok(evidence.ReadFiles(m.Files()))))
	summary.Measurements = nil
	change(summary)
	m.Put(t, record.ResultsMember, summary)
}

func passAll(s *delivery.Summary) {
	s.Findings = nil
	s.Judge()
}

func TestANodeIsHeldToItsOwnChallengeIfTheClusterHasNone(t *testing.T) {
	d := newRack(t)
	m := d.deliver(t, sim.Delivery{})
	delete(m, bundles.ChallengeMember)
	r := ok(audit.Assess(d.sealCluster(t, m), audit.Options{Trusted: d.trusted}))
	want(t, r, 4, "serial-differs", "gpu0002")
}

func TestForgedClusters(t *testing.T) {
	d := newRack(t)
	honest := d.deliver(t, sim.Delivery{Across: sim.Fabric{SlowNodes: map[string]float64{"gpu0001": 0.5}}})
	first := record.RoundDir(1, "round-00001", 1)
	last := func(m sim.Members) string {
		rounds := slices.DeleteFunc(m.Names(), func(name string) bool { return !strings.HasSuffix(name, "step.json") })
		return strings.TrimSuffix(rounds[len(rounds)-1], "step.json")
	}
	inCluster := func(change func(*record.Cluster)) func(*testing.T, sim.Members) {
		return func(t *testing.T, m sim.Members) {
			claimCluster(t, m, func(*delivery.Summary) {})
			edit(t, m, record.ClusterMember, change)
		}
	}
	for name, c := range map[string]struct {
		code, says string
		forge      func(*testing.T, sim.Members)
	}{
		"claims a pass": {"verdict-differs", "claims PASS", func(t *testing.T, m sim.Members) {
			claimCluster(t, m, passAll)
		}},
		"a stranger signed a node": {"signer-untrusted", "gpu0002", func(t *testing.T, m sim.Members) {
			swapNode(t, m, ok(keys.Generate("")), func(sim.Members) {})
		}},
		"a node lost a step": {"step-missing", "gpu0002", func(t *testing.T, m sim.Members) {
			swapNode(t, m, d.vendor, func(own sim.Members) { drop(own, "steps/gemm") })
		}},
		"a node has another's log": {"shared-log", "gpu0001 and gpu0002", func(t *testing.T, m sim.Members) {
			other := ok(bundles.Open(bytes.NewReader(m[record.NodeMember(1, 1)])))
			swapNode(t, m, d.vendor, func(own sim.Members) {
				for name := range own {
					if strings.HasPrefix(name, "steps/nccl") && strings.HasSuffix(name, ".stdout") {
						own[name] = bytes.ReplaceAll(ok(other.Read(name)), []byte("-0001"), []byte("-0002"))
					}
				}
				delete(own, record.ResultsMember)
			})
		}},
		"a bundle is hidden": {
			"unreadable", "no node accounts for", inCluster(func(c *record.Cluster) { c.Nodes = c.Nodes[1:] }),
		},
		"a bundle counts twice": {
			"unreadable", "listed twice", inCluster(func(c *record.Cluster) { c.Nodes[1].Bundle = c.Nodes[2].Bundle }),
		},
		"a name steers the tty": {
			"unreadable", "cannot name a node", inCluster(func(c *record.Cluster) { c.Nodes[0].Name = "\x1b[2J" }),
		},
		"too many nodes": {
			"unreadable", "4096", inCluster(func(c *record.Cluster) { c.Nodes = make([]record.ClusterNode, 4097) }),
		},
		"a series is hidden": {
			"member-unplanned", "round-00001", inCluster(func(c *record.Cluster) { c.Series = nil }),
		},
		"another seed": {"seed-differs", "cluster's seed", inCluster(func(c *record.Cluster) { c.Seed++ })},
		"another image": {
			"image-differs", "pins", inCluster(func(c *record.Cluster) { c.Sessions[0].Images[0].Digest += "0" }),
		},
		"the last round is gone": {"step-missing", "did not stop", func(_ *testing.T, m sim.Members) {
			drop(m, last(m))
		}},
		"a lower limit": {"suite-differs", "cluster", func(t *testing.T, m sim.Members) {
			replace(t, m, record.SuiteMember, "300 GB/s", "100 GB/s")
		}},
		"another partner": {"step-differs", "round-00001", func(t *testing.T, m sim.Members) {
			edit(t, m, first.Record(), func(a *record.Attempt) { a.Step.Processes[0].Node = "gpu0003" })
		}},
		"faster than the wire": {"impossible-rate", "port mlx5_0:1", func(t *testing.T, m sim.Members) {
			twice := map[string]float64{"gpu0001 mlx5_0:1": 2, "gpu0002 mlx5_0:1": 2}
			clear(m)
			maps.Copy(m, d.deliver(t, sim.Delivery{Across: sim.Fabric{SlowPorts: twice, SlowSenders: twice}}))
		}},
		"a rate is raised": {"rate-disagrees", "gpu0001", func(_ *testing.T, m sim.Members) {
			m[first.Logs()] = regexp.MustCompile(` 3(\d\d\.\d\d) `).ReplaceAll(m[first.Logs()], []byte(" 9$1 "))
		}},
		"an ordered server is left out": {"serial-differs", "0004", func(t *testing.T, m sim.Members) {
			clear(m)
			three := sim.Delivery{Config: sim.Config{
				Suite: d.challenge.Suite, RunSeed: d.challenge.Seed(),
			}, Nodes: 3, Challenge: d.challenge.File}
			maps.Copy(m, sim.Cluster(t, three, d.vendor))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := maps.Clone(honest)
			c.forge(t, m)
			want(t, ok(audit.Assess(d.sealCluster(t, m), d.withChallenge())), 4, c.code, c.says)
		})
	}
}

func TestAnHonestClusterOfTheBuiltInSuite(t *testing.T) {
	d := newDeal(t, order)
	m := sim.Cluster(t, sim.Delivery{Config: sim.Config{Suite: "hgx-h100", SampleSeconds: 2}, Nodes: 3}, d.vendor)
	want(t, ok(audit.Assess(d.sealCluster(t, m), d.withNothing())), 0, "", "3 PASS",
		"the same as the built-in suite hgx-h100")
}
