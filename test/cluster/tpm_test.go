//go:build linux

package cluster

import (
	"testing"

	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/swtpm"
)

func TestEachNodeQuotesWithItsOwnTPM(t *testing.T) {
	c := lab.NewCluster(t, 2)
	for _, node := range c.Nodes {
		node.PlugInTPM(swtpm.Start(t).Node)
		node.Shell("echo score 9 >/run/score")
	}
	c.StartSSH()
	c.Write("hosts", "n[1-2]")
	c.Nodes[1].Shell("echo score 1 >/run/score")
	c.Run(`
name: rack
benchmarks:
  - use: custom
    name: score
    with: {image: shell, command: [cat, /run/score], metrics: [{name: score, pattern: 'score (\S+)'}]}
    limits: [{metric: score, min: 5}]
cluster: [{use: tcp, with: {duration: 10ms}}]
`, "--hosts", "hosts", "--engine", "process").Exits(1).Says("On 2 of 2 nodes", "software TPM")
	// Each node has a session for its suite, and one for the tests between nodes.
	c.Appliance("audit", "out.tgz", "--json").Exits(1).Says(`"quotes": 8`)

	// The node gets a new board.
	c.Shell("mv out.tgz rack.tgz; rm out.html")
	c.Nodes[1].PlugInTPM(swtpm.Start(t).Node).Shell("echo score 9 >/run/score")
	c.Appliance("run", "--offline", "--engine", "process", "--hosts", "hosts", "--repair", "rack.tgz",
		"--bundle", "out.tgz").Exits(0)
	c.Appliance("audit", "out.tgz").Exits(0).Says("On 2 of 2 nodes", "TPM tpm0")
	c.Appliance("replay", "out.tgz", "--offline", "--engine", "process", "--hosts", "hosts", "--suite", "suite.yaml",
		"--bundle", "ours.tgz").Says("n1, n2: The TPM that signed the bundle's quotes has signed the replay's too")
}
