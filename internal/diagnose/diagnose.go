// Package diagnose joins findings into the parts to act on. It is pure.
package diagnose

import (
	"cmp"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/evidence"
)

// part is something that can be blamed. The host's ID is empty.
type part struct{ kind, id string }

func wholeHost() part { return part{kind: record.PartHost} }

// blame holds a part's symptoms that have one kind of cause.
type blame struct {
	part
	cause    record.Cause
	symptoms []*symptom
	// sure has the areas of the faults that were seen directly or failed a limit, and faint those of all.
	// telling has the areas that explained a failure.
	sure, faint, telling bench.Area
}

// diagnoser assigns each symptom to the narrowest known cause that explains it.
type diagnoser struct {
	host *record.Fingerprint
	// hosts holds every fingerprint, and host is the first.
	hosts        []*record.Fingerprint
	measurements []record.Measurement
	blames       []*blame
	byPart       map[part][]*blame
	// nodes gives the NUMA node of a GPU, port or adapter.
	nodes map[part]part
}

// Parts joins the findings, which must be in their final order, into parts to act on.
func Parts(e *evidence.Node, results record.Results) []record.Diagnosis {
	d := &diagnoser{
		host: e.Hosts[0], hosts: e.Hosts,
		measurements: results.Measurements, byPart: map[part][]*blame{}, nodes: nodesOf(e.Hosts[0]),
	}
	var byReach [ofAll + 1][]*symptom
	for i := range results.Findings {
		if s := symptomOf(e.Suite, i, &results.Findings[i]); s != nil {
			byReach[s.reach] = append(byReach[s.reach], s)
		}
	}
	for _, s := range byReach[seenDirectly] {
		d.add(s.ends[0], cmp.Or(s.Cause, record.CauseHardware), s)
	}
	// Each round has more devices on a measurement's path, and builds on what the earlier ones found.
	for _, reach := range []reach{ofNode, ofDevice, ofPair, ofGPUDirect, ofGPUDirectPair} {
		for _, alike := range byArea(byReach[reach]) {
			if reach == ofPair || reach == ofGPUDirectPair {
				d.blamePairs(alike)
			} else {
				d.blameDevices(alike)
			}
		}
	}
	d.blameShared(byReach[ofAll])

	var parts []record.Diagnosis
	for _, b := range d.blames {
		parts = append(parts, d.describe(b))
	}
	causes := []record.Cause{record.CauseHardware, record.CauseOrder, record.CauseConfiguration}
	slices.SortStableFunc(parts, func(a, b record.Diagnosis) int {
		return cmp.Or(cmp.Compare(b.Status.Rank(), a.Status.Rank()),
			cmp.Compare(slices.Index(causes, a.Cause), slices.Index(causes, b.Cause)),
			cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ID, b.ID))
	})
	return parts
}

// add makes a symptom one of the part's own.
func (d *diagnoser) add(p part, cause record.Cause, s *symptom) {
	i := slices.IndexFunc(d.byPart[p], func(b *blame) bool { return b.cause == cause })
	if i < 0 {
		b := &blame{part: p, cause: cause}
		i, d.byPart[p], d.blames = len(d.byPart[p]), append(d.byPart[p], b), append(d.blames, b)
	}
	b := d.byPart[p][i]
	b.symptoms, b.faint = append(b.symptoms, s), b.faint|s.area
	if s.Status == record.Fail || s.reach == seenDirectly && s.area != bench.AreaDriver {
		b.sure |= s.area
	}
}

// explain gives the symptom to those of the suspects that have a fault which accounts for it. A
// figure that only nears its limit accounts for no failure, and a broken part comes before a setting.
func (d *diagnoser) explain(s *symptom, suspects ...part) bool {
	var found []*blame
	for _, p := range suspects {
		for _, b := range d.byPart[p] {
			if b.sure&s.because != 0 || s.Status != record.Fail && b.faint&s.because&^bench.AreaDriver != 0 {
				found = append(found, b)
			}
		}
	}
	if broken := func(b *blame) bool { return b.cause == record.CauseHardware }; slices.ContainsFunc(found, broken) {
		found = slices.DeleteFunc(found, func(b *blame) bool { return !broken(b) })
	}
	for _, b := range found {
		if b.symptoms[len(b.symptoms)-1] != s {
			b.symptoms = append(b.symptoms, s)
		}
		if s.Status == record.Fail {
			b.telling |= b.sure & s.because
		}
	}
	s.follows = len(found) > 0
	return s.follows
}

// unexplained drops the symptoms that a part on their path explains.
func (d *diagnoser) unexplained(symptoms []*symptom) []*symptom {
	return slices.DeleteFunc(symptoms, func(s *symptom) bool {
		suspects := slices.Clone(s.path)
		for _, p := range s.path {
			if p.kind == record.PartPort {
				suspects = append(suspects, adapterOf(p))
			}
			if node, known := d.nodes[p]; known {
				suspects = append(suspects, node)
			}
		}
		return d.explain(s, suspects...)
	})
}

// byArea groups symptoms of one area, kind of device and status. Failures come first, and causes before their effects.
func byArea(symptoms []*symptom) [][]*symptom {
	type key struct {
		area   bench.Area
		kind   string
		status record.Status
	}
	var groups [][]*symptom
	index := map[key]int{}
	for _, s := range symptoms {
		k := key{s.area, s.ends[0].kind, s.Status}
		if _, seen := index[k]; !seen {
			index[k], groups = len(groups), append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], s)
	}
	slices.SortStableFunc(groups, func(a, b []*symptom) int {
		return cmp.Or(cmp.Compare(b[0].Status.Rank(), a[0].Status.Rank()), cmp.Compare(a[0].area, b[0].area))
	})
	return groups
}

// fewestAlike is how many devices must all be slow before one shared cause is likelier than a fault in each.
const fewestAlike = 4

// blameDevices blames each slow device, unless all that share a host or a socket are slow together.
func (d *diagnoser) blameDevices(alike []*symptom) {
	missed, slow, measured := map[part]bool{}, map[part]bool{}, d.measured(alike)
	for _, s := range alike {
		missed[s.ends[0]] = true
	}
	open := d.unexplained(alike)
	for _, s := range open {
		slow[s.ends[0]] = true
	}
	everywhere := len(missed) >= len(measured) && len(slow) >= fewestAlike
	slowAt, spared := map[part]int{}, map[part]bool{}
	for p := range measured {
		if node, known := d.nodes[p]; known && slow[p] {
			slowAt[node]++
		} else if !missed[p] {
			spared[node] = true
		}
	}
	for _, s := range open {
		p := s.ends[0]
		node := d.nodes[p]
		// A host setting slows many devices, so it does not explain a single slow one. A missing DIMM slows one node.
		switch behindPeers := s.Check != nil && s.Check.Basis == record.BasisPeers; {
		case (len(slow) > 1 && 2*len(slow) >= len(measured) || p.kind == record.PartNUMA) && d.explain(s, wholeHost()):
		case everywhere && !behindPeers:
			d.add(wholeHost(), s.sharedCause(), s)
		case s.area == bench.AreaPCIe && !everywhere && slowAt[node] > 1 && !spared[node]:
			s.area = bench.AreaHostMemory
			d.add(node, record.CauseHardware, s)
		default:
			d.add(p, record.CauseHardware, s)
		}
	}
}

// blamePairs blames the device that is slow with most of its partners, or both ends of a pair if neither is.
func (d *diagnoser) blamePairs(open []*symptom) {
	open = d.unexplained(open)
	if len(open) == 0 {
		return
	}
	slow, measured := partners{}, d.measured(open)
	for _, s := range open {
		slow.join(s.ends)
	}
	suspect := func(p part) bool { return len(slow[p]) > 1 && 2*len(slow[p]) > len(measured[p]) }
	// A device between two bad ones is slow with both, so a culprit needs a partner that is otherwise sound.
	culprits := map[part]bool{}
	for p, others := range slow {
		for other := range others {
			culprits[p] = culprits[p] || suspect(p) && !suspect(other)
		}
	}
	suspects := 0
	for p := range slow {
		if suspect(p) {
			suspects++
		}
	}
	everywhere := suspects >= max(len(measured), fewestAlike)
	for _, s := range open {
		ends := slices.DeleteFunc(slices.Clone(s.ends), func(p part) bool { return !culprits[p] })
		switch {
		case everywhere && d.explain(s, wholeHost()):
		case everywhere:
			ends = []part{wholeHost()}
		case len(ends) == 0:
			ends, s.eitherEnd = s.ends, true
		}
		for _, p := range ends {
			d.add(p, s.sharedCause(), s)
		}
	}
}

// blameShared deals with figures of all devices together, which any one device can slow.
func (d *diagnoser) blameShared(symptoms []*symptom) {
	var all []part
	for _, b := range d.blames {
		if d.byPart[b.part][0] == b {
			all = append(all, b.part)
		}
	}
	for _, s := range slices.DeleteFunc(symptoms, func(s *symptom) bool { return d.explain(s, all...) }) {
		d.add(wholeHost(), s.sharedCause(), s)
	}
}

// partners holds each device's partners in pairs. A device that was measured alone has none.
type partners map[part]map[part]bool

func (all partners) join(ends []part) {
	for i, p := range ends {
		if all[p] == nil {
			all[p] = map[part]bool{}
		}
		if len(ends) == 2 {
			all[p][ends[1-i]] = true
		}
	}
}

// measured gives the devices that the symptoms' entries measured in the same way.
func (d *diagnoser) measured(symptoms []*symptom) partners {
	entries, all := map[string]bool{}, partners{}
	for _, s := range symptoms {
		entries[s.Benchmark] = true
	}
	for _, m := range d.measurements {
		if !entries[m.Benchmark] {
			continue
		}
		if ends, _, reach := placeOf(m.Labels); reach == symptoms[0].reach {
			all.join(ends)
		}
	}
	return all
}
