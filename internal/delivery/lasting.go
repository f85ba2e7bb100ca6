package delivery

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/schedule"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// fault is a wrong result or an uncorrectable error. Such a fault seldom shows twice, so a later pass does not
// clear it. Only the replacement of one of its suspects does.
type fault struct {
	// node is where it showed, and what is the message of its finding.
	node, what string
	suspects   []suspect
	// untraceable is true if the part behind it has no serial on record.
	untraceable bool
}

// suspect is a part, and the node in which it was when the fault showed.
type suspect struct {
	part
	node string
	host *record.Fingerprint
}

// suspectsIn gives those parts of a node that have a serial and fit.
func suspectsIn(node string, host *record.Fingerprint, fits func(part) bool) (suspects []suspect) {
	for _, p := range partsOf(host) {
		if len(p.ids) > 0 && fits(p) {
			suspects = append(suspects, suspect{p, node, host})
		}
	}
	return suspects
}

// ofKinds fits the parts of some kinds.
func ofKinds(kinds ...string) func(part) bool {
	return func(p part) bool { return slices.Contains(kinds, p.kind) }
}

func ofHost(p part) bool { return ofKinds(kindDIMM, record.PartSocket, kindBoard)(p) }

// computes fits what a result passes through. A drive, a cable or a power supply does not make one wrong.
func computes(p part) bool { return p.kind != record.PartDisk && p.kind != record.PartComponent }

// faultsOf finds the faults of a node's own run. They lack the node's name.
func faultsOf(ev *evidence.Node, results record.Results) (faults []fault) {
	for _, f := range results.Findings {
		if f.IsWrongResult() || f.IsUncorrectable() {
			faults = append(faults, faultOf(f, "", ev.Hosts[0], usesDevices(ev, f.Benchmark)))
		}
	}
	return faults
}

// usesDevices reports whether an entry runs on more than the host's processors and memory.
func usesDevices(ev *evidence.Node, entry string) bool {
	return slices.ContainsFunc(ev.Plan.Steps, func(step record.Step) bool {
		return step.Benchmark == entry &&
			slices.ContainsFunc(step.Processes, func(p record.Process) bool { return p.Image != "host" })
	})
}

// faultOf takes the parts that a finding names, or else those that could have caused it.
// The mainboard stands in for a part with no serial, since it shows that the whole server was replaced.
func faultOf(f record.Finding, node string, host *record.Fingerprint, onDevices bool) fault {
	fits := func(p part) bool { return p.namedBy(f.Labels) }
	switch named := fits; {
	case slices.ContainsFunc(partsOf(host), named):
		if f.Code == "pcie-errors" { // a link has two ends
			fits = func(p part) bool { return named(p) || p.kind == kindBoard }
		}
	case f.Labels[record.PartSocket] != "":
		fits = ofKinds(record.PartSocket)
	case f.Labels[record.PartNUMA] == "" && (onDevices || f.Code == "xid" || f.Code == "pcie-errors"):
		fits = computes
	default:
		fits = ofHost
	}
	one := fault{node: node, what: text.Clip(f.Message, 300), suspects: suspectsIn(node, host, fits)}
	if one.suspects == nil {
		one.suspects, one.untraceable = suspectsIn(node, host, ofKinds(kindBoard)), true
	}
	return one
}

// faultsOn gives the bundle's faults as those of a node.
func (t *Tested) faultsOn(node string) []fault {
	faults := slices.Clone(t.faults)
	for i := range faults {
		f := &faults[i]
		f.node, f.suspects = node, slices.Clone(f.suspects)
		for k := range f.suspects {
			f.suspects[k].node = node
		}
	}
	return faults
}

// faultsAcross finds the wrong results of a series. One that nobody was blamed for is every suspect's.
func faultsAcross(result schedule.Result, nodes []schedule.Node) (faults []fault) {
	of := func(what string, names ...string) fault {
		f := fault{what: text.Clip(what, 300)}
		for _, node := range nodes {
			if len(names) == 0 || slices.Contains(names, node.Name) {
				f.suspects = append(f.suspects, suspectsIn(node.Name, node.Host, computes)...)
			}
		}
		if len(names) == 1 {
			f.node = names[0]
		}
		return f
	}
	explained := map[string]bool{}
	for _, blame := range result.Blamed {
		if blame.Wrong {
			faults, explained[blame.Benchmark] = append(faults, of(blame.Why, blame.Node)), true
		}
	}
	for _, f := range result.Findings {
		at := slices.IndexFunc(nodes, func(n schedule.Node) bool { return n.Name == f.Labels[bench.LabelNode] })
		if f.IsWrongResult() && at >= 0 {
			if _, named := vendors.Named(nodes[at].Host, f.Labels); named {
				faults = append(faults, faultOf(f, nodes[at].Name, nodes[at].Host, true))
			}
		}
		if f.IsWrongResult() && (!explained[f.Benchmark] || result.LeavesOpen(f)) {
			faults, explained[f.Benchmark] = append(faults, of(f.Message, result.Suspects...)), true
		}
	}
	return faults
}

// servers holds a fingerprint for each node's name.
type servers map[string]*record.Fingerprint

// standing gives a finding for each fault whose part is still in the delivery, or has not made way for another.
func (now servers) standing(faults []fault) (findings []record.Finding) {
	if len(faults) == 0 {
		return nil
	}
	holders := map[string]string{}
	for node, host := range now {
		for _, p := range partsOf(host) {
			for _, id := range p.ids {
				holders[id] = max(holders[id], node)
			}
		}
	}
	holder := func(s suspect) (node string) {
		for _, id := range s.ids {
			node = max(node, holders[id])
		}
		return node
	}
	// A serial that merely cannot be read any more shows no replacement.
	replaced := func(s suspect) bool {
		return holder(s) == "" && now[s.node] != nil && hasNew(s.host, now[s.node], s.noun)
	}
	told := map[string]bool{}
	for _, one := range faults {
		if slices.ContainsFunc(one.suspects, replaced) {
			continue
		}
		node, key := one.node, one.node
		f := record.NewFinding(record.Fail, CodeFaultStands,
			"No part that could have caused this earlier fault was replaced, so it stands: %s", one.what)
		if one.untraceable {
			f = record.NewFinding(record.Fail, CodeFaultStands,
				"The part behind this earlier fault has no serial on record, so no swap can clear it: %s", one.what)
		} else if len(one.suspects) == 1 {
			s := one.suspects[0]
			key = s.ids[0]
			f = record.NewFinding(record.Fail, CodeFaultStands,
				"%s of %s (serial %s) has not been replaced, so its earlier fault stands: %s",
				s.name(), s.node, s.serial, one.what)
			if moved := holder(s); moved != "" {
				node = moved
			}
		}
		f.Labels, f.Fix = labelsOf(node), "Replace the part, take it out of the delivery, and run again with --repair. "+
			"If it has no serial on record, as a riser has none, run the whole delivery anew."
		// Many wrong results of one part are one fault.
		if !told[key] {
			told[key], findings = true, append(findings, f)
		}
	}
	return findings
}

// CodeFaultStands is the code of a wrong result or an uncorrectable error whose part has not been replaced.
const CodeFaultStands = "fault-stands"
