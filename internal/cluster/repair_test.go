package cluster

import (
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/cluster/link"
	"github.com/gpu-acceptance/appliance/internal/cluster/transport"
	"github.com/gpu-acceptance/appliance/internal/delivery"
)

func TestNodeThatGaveItsGPUToARepairedOneIsTestedAgain(t *testing.T) {
	with := func(serial string) *record.Fingerprint {
		return &record.Fingerprint{GPUs: []record.GPU{{Serial: serial}}}
	}
	c := &coordinator{journal: &journal{needs: delivery.Needs{Retest: map[string]string{}}}}
	cluster := &c.journal.Cluster
	cluster.Repairs = []record.Repair{{}}
	for i, name := range []string{"n1", "n2", "n3"} {
		cluster.Nodes = append(cluster.Nodes, record.ClusterNode{Name: name, Bundle: &record.NodeBundle{ID: name}})
		c.nodes = append(c.nodes, &node{
			host: transport.Host{Name: name}, place: i, role: bystander, tested: &tested{host: with("165200" + name)},
		})
	}
	c.retest(c.nodes[0], "it failed")
	c.nodes[0].link, c.nodes[0].Host = &link.Link{}, with("165200n3")
	if err := c.retestDonors(); err == nil || !strings.Contains(err.Error(), "n3 has to be tested again too") {
		t.Errorf("with n3 not in the list: %v", err)
	}
	c.nodes[2].listed = true
	want := []record.Retested{{Name: "n1", Replaces: "n1"}, {Name: "n3", Replaces: "n3"}}
	if err := c.retestDonors(); err != nil || !slices.Equal(cluster.Repairs[0].Nodes, want) || c.nodes[2].tested != nil {
		t.Errorf("got %v, %+v", err, cluster.Repairs[0].Nodes)
	}
}
