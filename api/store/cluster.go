package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/compare"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// partsOfACluster is how many bytes of the index a cluster's serials may take. Its nodes share them evenly.
const partsOfACluster = 24 << 20

func hostKey(name string) string {
	return strings.ToLower(text.Clip(strings.Join(strings.Fields(name), " "), longestFact))
}

// describeCluster lets the item be found by every node's names and serials, those of replaced bundles too.
func (it *item) describeCluster(a *audit.Assessment) {
	nodes, run := a.Nodes, a.Delivery.Cluster
	it.Kind, it.Nodes, it.Host = bundles.KindCluster, len(nodes), nodes[0].Name
	if len(nodes) > 1 {
		it.Host = fmt.Sprintf("%s and %d more", nodes[0].Name, len(nodes)-1)
	}
	it.describeRun(run.Sessions, run.Merges, run.Replays)
	it.NodeSigners = nodeSigners(a)
	var hosts []string
	// blamed has the faults that the whole delivery shows in each node.
	blamed := map[string][]record.Diagnosis{}
	verdicts := map[string]record.Verdict{}
	for _, node := range nodes {
		hosts = append(hosts, hostKey(node.Name), hostKey(node.Hostname))
		verdicts[node.Name] = node.Verdict
	}
	it.Hosts = "\n" + strings.Join(slices.Compact(hosts), "\n") + "\n"
	for _, f := range a.Summary.Findings {
		if name := f.Labels[bench.LabelNode]; f.Code == "bad-port" {
			port := record.Diagnosis{Status: f.Status, Kind: record.PartPort, ID: f.Labels[bench.LabelPort]}
			blamed[name] = append(blamed[name], port)
		}
	}
	var parts strings.Builder
	for _, server := range a.Servers {
		verdict, faults := server.Results.Verdict, server.Results.Parts
		if !server.Earlier {
			verdict, faults = verdicts[server.Node], slices.Concat(faults, blamed[server.Node])
		}
		lines := partLines(server.Host, verdict, faults)
		parts.WriteString(withinShare(lines, server.Node, partsOfACluster/len(a.Servers)))
	}
	it.Parts = strings.TrimSuffix(parts.String(), "\n")
}

// nodeSigners gives each key that signed a node's bundle, once.
func nodeSigners(a *audit.Assessment) (signers []keys.Signer) {
	for _, server := range a.Servers {
		if a.Kind == bundles.KindCluster && !slices.Contains(signers, server.Signer) {
			signers = append(signers, server.Signer)
		}
	}
	return signers
}

// withinShare adds the node's name to its lines, and keeps as many as fit. The server's own come first.
func withinShare(lines []string, node string, share int) string {
	var kept strings.Builder
	for _, servers := range []bool{true, false} {
		for _, line := range lines {
			ofServer := strings.Contains(line, "\t"+compare.Server+"\t")
			if ofServer == servers && (servers || kept.Len()+len(line) < share) {
				fmt.Fprintf(&kept, "%s\t%s\n", line, node)
			}
		}
	}
	return kept.String()
}
