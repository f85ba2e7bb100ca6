package delivery

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/text"
)

const (
	codeDigestDiffers = "digest-differs"

	fixOddDigest = "Replace the part. A later run that agrees does not clear it."
	fixSoftware  = "Look for what sets these nodes apart, such as a library or firmware. " +
		"Then test them again in containers of one image."
)

// ballot is one device's digest.
type ballot struct {
	evidence.Exact
	node string
	host *record.Fingerprint
}

func ballotsOf(nodes []named) (kinds []string, byKind map[string][]ballot) {
	byKind = map[string][]ballot{}
	for _, node := range nodes {
		for _, exact := range node.exacts {
			kind := exact.Step + " " + exact.Like
			if byKind[kind] == nil {
				kinds = append(kinds, kind)
			}
			byKind[kind] = append(byKind[kind], ballot{exact, node.name, node.Host})
		}
	}
	return kinds, byKind
}

// compareDigests holds like devices to each other's digests. The bundles that a merge or a repair replaced vote too,
// and it returns their odd devices as faults, which stand until the part is replaced.
func (s *Summary) compareDigests(current, replaced []named) (faults []fault) {
	kinds, now := ballotsOf(current)
	_, before := ballotsOf(replaced)
	for _, kind := range kinds {
		all := slices.Concat(now[kind], before[kind])
		usual, votes, shared := count(all)
		if votes == 0 && len(nodesOf(now[kind])) > 1 {
			s.reportTie(now[kind])
		}
		apart := map[string]bool{}
		for i, b := range all {
			isCurrent := i < len(now[kind])
			switch {
			case votes == 0 || b.Digest == usual:
			case b.InImage && shared[b.Digest] == 1:
				f := oddDigest(b, usual, votes)
				if isCurrent {
					s.Findings = append(s.Findings, f)
					continue
				}
				_, onDevice := vendors.Named(b.host, b.Labels)
				earlier := Tested{faults: []fault{faultOf(f, "", b.host, onDevice)}}
				faults = append(faults, earlier.faultsOn(b.node)...)
			case isCurrent && !apart[b.node]:
				// Broken devices would each be wrong in a way of their own, so this may be software.
				apart[b.node] = true
				f := s.add(record.Incomplete, codeDigestDiffers, b.node,
					"Its training has the digest %.16s, where %d like devices have %.16s. The cause may be software.",
					b.Digest, votes, usual)
				f.Origin, f.Fix = b.Origin, fixSoftware
			}
		}
	}
	s.reportUncompared(kinds, now, len(current))
	return faults
}

// count gives the majority, and how many devices have each digest. A device that was tested again has one vote.
func count(ballots []ballot) (usual string, votes int, shared map[string]int) {
	var digests []string
	shared, voted := map[string]int{}, map[string]bool{}
	for _, b := range ballots {
		device := b.node + " " + b.Labels.String()
		part, _ := vendors.Named(b.host, b.Labels)
		if id := strings.ToLower(cmp.Or(part.UUID, part.Serial)); part.UUID != "" || grade.Identifies(id) {
			device = id
		}
		if !voted[device+b.Digest] {
			voted[device+b.Digest], digests = true, append(digests, b.Digest)
			shared[b.Digest]++
		}
	}
	usual, votes = bench.Majority(digests)
	return usual, votes, shared
}

func nodesOf(ballots []ballot) (names []string) {
	for _, b := range ballots {
		names = append(names, b.node)
	}
	return slices.Compact(names)
}

func oddDigest(b ballot, usual string, votes int) record.Finding {
	f := record.NewFinding(record.Fail, codeDigestDiffers,
		"Silent corruption on %s: its training has the digest %.16s, where %d like devices of the delivery have %.16s.",
		b.Labels.String(), b.Digest, votes, usual)
	f.Labels, f.Origin = b.Labels.With(labelsOf(b.node)), b.Origin
	f.Reason, f.Fix = record.ReasonWrongResult, fixOddDigest
	return f
}

// reportTie blames no node. It fails the delivery if some device stands alone, since software cannot explain that.
func (s *Summary) reportTie(ballots []ballot) {
	_, _, shared := count(ballots)
	status := record.Incomplete
	if slices.ContainsFunc(ballots, func(b ballot) bool { return b.InImage && shared[b.Digest] == 1 }) {
		status = record.Fail
	}
	nodes := nodesOf(ballots)
	f := s.add(status, codeDigestDiffers, "",
		"Like devices disagree on the digest of their training, and no majority says which is wrong: %s.",
		text.Some(nodes))
	f.Origin, f.Fix = ballots[0].Origin, "Test one more like server with the same suite and image, and merge it."
	for _, node := range nodes {
		s.add(record.Incomplete, codeDigestDiffers, node, "Its digest was neither confirmed nor shown wrong.")
	}
}

// reportUncompared warns of nodes whose digests no other node could confirm.
func (s *Summary) reportUncompared(kinds []string, byKind map[string][]ballot, nodes int) {
	var alone []string
	for _, kind := range kinds {
		if names := nodesOf(byKind[kind]); len(names) == 1 && nodes > 1 {
			alone = append(alone, names[0])
		}
	}
	if alone != nil {
		s.add(record.Warn, "digest-uncompared", "",
			"No other node has their model, driver and image, so the digests of these were compared only within them: %s.",
			text.Some(slices.Compact(slices.Sorted(slices.Values(alone)))))
	}
}
