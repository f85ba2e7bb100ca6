package sim

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/schedule"
	"github.com/gpu-acceptance/appliance/test/sim/bound"
)

// Repair describes a use of `run --repair`, honest or not. Nodes are numbered as in Delivery.
type Repair struct {
	// Delivery is as it is after the repair. Its Faults and During are those of the retested nodes.
	Delivery
	Retest, Partners []int
	// History is that of delivery.Summary.Needs.
	History schedule.History
	// Swapped, unless nil, edits each fingerprint of the nth node.
	Swapped func(n int, host *record.Fingerprint)
	// Look, unless nil, edits what was seen of a partner.
	Look func(n int, look *record.Look)
}

// Repair gives the members of a cluster after a repair, and leaves m as it is.
func (m Members) Repair(t testing.TB, r Repair, key keys.Private) Members {
	t.Helper()
	m = maps.Clone(m)
	ev, err := evidence.ReadFiles(m.Files())
	must(t, err)
	cluster := ev.Cluster
	cluster.Sessions = append(cluster.Sessions, cluster.Sessions[0])
	number, session := len(cluster.Repairs)+1, len(cluster.Sessions)
	repair := record.Repair{From: digest("from")[7:], Run: fmt.Sprintf("%012x", 0xfeed00+number), Session: session}
	series, runs := record.Series{Watched: true, Repair: number}, map[int]Members{}
	r.Across.Nodes, r.Across.Seed = nil, r.Seed+uint64(number)
	for i, node := range cluster.Nodes {
		n, host := i+1, &record.Fingerprint{}
		switch {
		case slices.Contains(r.Retest, n):
			runs[n] = r.rerun(t, n, number)
			must(t, json.Unmarshal(runs[n][record.FingerprintMember(1)], host))
			retested := record.Retested{Name: node.Name}
			if node.Bundle != nil {
				retested.Replaces = node.Bundle.ID
			}
			repair.Nodes, series.Retested = append(repair.Nodes, retested), append(series.Retested, node.Name)
		case node.Bundle == nil:
			continue
		default:
			host = firstHost(t, ev, *node.Bundle)
		}
		r.Across.Nodes = append(r.Across.Nodes, schedule.Node{Name: node.Name, Host: host})
		if slices.Contains(r.Partners, n) {
			series.Partners = append(series.Partners, node.Name)
			looks := []record.Look{{Session: session}, {Session: session, Closing: true}}
			for k := range looks {
				quiet := record.KernelLog{Numbered: true}
				quiet.LeaveOut(900, 0)
				looks[k].Host = firstHost(t, ev, *node.Bundle)
				looks[k].Log = new(string(logOf(looks[k].Host, quiet)))
				if r.Look != nil {
					r.Look(n, &looks[k])
				}
			}
			m.Put(t, cluster.LooksMember(number, node.Name), looks)
		}
	}
	m.drive(t, &r.Across, schedule.ForSeries(ev.Suite, cluster.Seed, r.Across.Nodes, series, r.History), &cluster)
	for i := range cluster.Nodes {
		node := &cluster.Nodes[i]
		if own := runs[i+1]; own != nil {
			own.Watch(t, record.Across{Cluster: repair.Run, Session: session,
				Seconds: milliseconds(r.Across.elapsed + 1)}, acrossFrom(), r.During[i+1])
			if node.Bundle != nil {
				node.Earlier = append(node.Earlier, *node.Bundle)
			}
			node.Why, node.Bundle = "", m.PutNode(t, record.NodeMember(i+1, len(node.Earlier)+1), own.Seal(t, key))
		}
		if node.Bundle != nil {
			series.Bundles = append(series.Bundles, node.Bundle.ID)
		}
	}
	cluster.Series, cluster.Repairs = append(cluster.Series, series), append(cluster.Repairs, repair)
	m.Put(t, record.ClusterMember, cluster)
	return m
}

// rerun gives the nth node's suite in a repair.
func (r Repair) rerun(t testing.TB, n, repair int) Members {
	c := r.Config
	c.Fault = r.Faults[n]
	own := New(t, c).Run(t, r.Seed+1000*uint64(repair), n)
	own.connect(t, n)
	if r.Challenge != nil {
		own[bundles.ChallengeMember] = r.Challenge
	}
	if r.Swapped == nil {
		return own
	}
	// The tools print a GPU's UUID too.
	var before, after record.Fingerprint
	must(t, json.Unmarshal(own[record.FingerprintMember(1)], &before))
	for _, look := range []int{2, 1} {
		after = record.Fingerprint{}
		must(t, json.Unmarshal(own[record.FingerprintMember(look)], &after))
		r.Swapped(n, &after)
		own.PutHost(t, look, &after)
	}
	var renames []string
	for i, gpu := range before.GPUs {
		renames = append(renames, gpu.UUID, after.GPUs[i].UUID)
	}
	for name, data := range own {
		if strings.HasPrefix(name, "steps/") || name == record.CountersMember(1) {
			renamed := strings.NewReplacer(renames...).Replace(string(data))
			// A check value covers the device.
			if renamed != string(data) && strings.HasSuffix(name, ".stdout") {
				renamed = bound.Rechecked(renamed)
			}
			own[name] = []byte(renamed)
		}
	}
	return own
}

func firstHost(t testing.TB, ev *evidence.Delivery, at record.NodeBundle) *record.Fingerprint {
	bundle, err := ev.Open(at)
	must(t, err)
	defer bundle.Close()
	node, err := ev.Suites.ReadNode(bundle)
	must(t, err)
	return node.Hosts[0]
}
