package grade

import (
	"maps"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/plan"
)

// Across is a measurement between nodes, and the host whose ports and GPUs rate it.
type Across struct {
	record.Measurement
	Host *record.Fingerprint
}

const (
	fixPair  = "Check the cables at both ends, and the switches between them."
	fixGroup = "Look at the slowest ports of each rail, and at the switches."
)

// HoldAcross checks measurements against a cluster entry's limits, with each other as their peers.
// For each measurement it gives the findings other than passes, those of its floor too. checked counts the comparisons.
// The earlier figures count as peers too, and are not checked.
func HoldAcross(
	suite *plan.Suite, entry plan.Entry, all []Across, earlier ...Across,
) (missed [][]record.Finding, checked int) {
	missed = make([][]record.Finding, len(all))
	for _, limit := range entry.Limits {
		own := limit
		own.Peers = nil
		peers := peerBounds(suite, limit, append(slices.Clip(all), earlier...))
		for i, m := range all {
			if !limit.Matches(m.Measurement) {
				continue
			}
			g, near := m.gauge(suite, entry), m.near()
			if limit.Share != nil && g.rating(limit, near) == nil {
				missed[i] = append(missed[i], unheld(limit, m.Measurement, "no rate is known to take a share of"))
			}
			for _, b := range slices.Concat(g.bounds(own, near), peers[kindOfTest(m.Measurement)]) {
				checked++
				if status, _ := b.judge(m.Value); status != record.Pass {
					missed[i] = append(missed[i], m.place(b.check(m.Measurement)))
				}
			}
		}
	}
	f := floorsAcross(suite, entry)
	for i, m := range all {
		near := m.near()
		finding := f.check(&near, sceneOf(suite, m.Host), nil)
		if finding != nil && record.Worst(missed[i]) != record.Fail {
			missed[i] = append(missed[i], m.place(*finding))
		}
	}
	return missed, checked
}

// floorsAcross is for evidence of any revision. A test holds the floors between nodes to that.
func floorsAcross(suite *plan.Suite, entry plan.Entry) floors {
	return floorsOf(floorRows(suite), entry, 1)
}

// UnjudgedAcross gives the measurements with their floors, and reports those that nothing judged.
// HoldAcross leaves these out, since no search for a bad node could settle them.
func UnjudgedAcross(suite *plan.Suite, entry plan.Entry, all []Across) ([]record.Measurement, []record.Finding) {
	f, figures, floored := floorsAcross(suite, entry), make([]judging, len(all)), make([]record.Measurement, len(all))
	gauges := map[*record.Fingerprint]*gauge{}
	for i, m := range all {
		if gauges[m.Host] == nil {
			gauges[m.Host] = new(m.gauge(suite, entry))
		}
		near := m.near()
		f.check(&near, gauges[m.Host].scene, nil)
		m.Floor = near.Floor
		figures[i], floored[i] = judging{near, gauges[m.Host]}, m.Measurement
	}
	return floored, f.unjudged(suite.Expect(), figures)
}

func (m Across) gauge(suite *plan.Suite, entry plan.Entry) gauge {
	return gauge{suite: suite, entry: entry, host: m.Host, scene: sceneOf(suite, m.Host)}
}

// near leaves out the peer's devices. They are on another host, so they must not be looked up on this one.
func (m Across) near() record.Measurement {
	near := m.Measurement
	near.Labels = maps.Clone(m.Labels)
	delete(near.Labels, bench.LabelPeerPort)
	delete(near.Labels, bench.LabelPeer)
	return near
}

// place gives a missed bound the labels of both ends, and the fix for what lies between them.
func (m Across) place(finding record.Finding) record.Finding {
	finding.Labels, finding.Fix = m.Labels, fixGroup
	if m.Labels[bench.LabelPeerNode] != "" {
		finding.Fix = fixPair
	}
	return finding
}

func unheld(limit plan.Limit, m record.Measurement, why string) record.Finding {
	status := record.Incomplete
	if limit.Optional {
		status = record.Note
	}
	finding := record.NewFinding(status, "limit-unmatched", "the limit on %s could not be held: %s", m.Metric, why)
	finding.Labels, finding.Origin = m.Labels, m.Origin
	return finding
}

// With fewer than fewPeers figures, only the best two are the reference. One bad
// port slows all its pairs, and in a small cluster those may be the majority.
const fewPeers = 8

// peerBounds works each median out once, since a rail may have thousands of figures.
func peerBounds(suite *plan.Suite, limit plan.Limit, all []Across) map[string][]bound {
	if limit.Peers == nil {
		return nil
	}
	values, unit := map[string][]float64{}, ""
	for _, m := range all {
		if m.Metric == limit.Metric {
			kind := kindOfTest(m.Measurement)
			values[kind], unit = append(values[kind], m.Value), m.Unit
		}
	}
	limit.Min, limit.Max, limit.Share = nil, nil, nil
	bounds := map[string][]bound{}
	host, bare := &record.Fingerprint{}, record.Measurement{Metric: limit.Metric, Unit: unit}
	for kind, own := range values {
		if len(own) < fewPeers {
			plan.Median(own, limit.Lower) // sorts the best first
			own = own[:min(len(own), 2)]
		}
		g := gauge{suite: suite, host: host, peers: map[plan.Group][]float64{plan.GroupOf(host, bare): own}}
		bounds[kind] = g.bounds(limit, bare)
	}
	return bounds
}

// kindOfTest keeps the labels that name no node and no part of one.
func kindOfTest(m record.Measurement) string {
	labels := maps.Clone(m.Labels)
	for _, key := range append(bench.DeviceLabels(), bench.LabelNode, bench.LabelPeerNode) {
		delete(labels, key)
	}
	return labels.String()
}
