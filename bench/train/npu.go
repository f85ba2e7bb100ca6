package train

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// npuSequence leaves room on an NPU of 32 GB for the copies that plain PyTorch keeps.
const npuSequence = 4096

// npuLinks is the floor of the traffic between NPUs, in GB/s: under half of one HCCS link, or of one port of 200 Gb/s.
func npuLinks(bench.Scene) bench.Level { return bench.Level{Reference: 10, Percent: 100, Unsure: true} }

// MeasuresNPUCompute implements bench.NPUCompute.
func (p *Params) MeasuresNPUCompute() bool {
	return p.OnNPU() && slices.Contains(p.Phases, phaseAlone)
}

// judgeNPUDigests is judgeDigests for each set of like NPUs. Other nodes and a replay get only the digests
// of a set that showed the work to be repeatable.
func (p *Params) judgeNPUDigests(r *bench.Reading, ranks []*rank, across bool) {
	for len(ranks) > 0 {
		kind := ranks[0].kind()
		var like, rest []*rank
		var finished []record.Labels
		for _, k := range ranks {
			if k.kind() != kind {
				rest = append(rest, k)
				continue
			}
			if like = append(like, k); len(k.digests) >= 2 {
				finished = append(finished, k.labels)
			}
		}
		var own bench.Reading
		p.judgeDigests(&own, like, across)
		if !p.HoldToPeers(&own, finished) {
			own.Facts = nil
			for _, k := range like {
				k.digest = ""
			}
		}
		r.Merge(own, nil)
		ranks = rest
	}
}

// soundResults is resultsOf, with a loss that is not finite held to the other ranks'.
func (p *Params) soundResults(r *bench.Reading, ranks []*rank, t test) []result {
	var own bench.Reading
	results := p.resultsOf(&own, ranks, t)
	var finished []record.Labels
	for _, k := range ranks {
		if _, has := k.results[t]; has {
			finished = append(finished, k.labels)
		}
	}
	p.HoldToPeers(&own, finished)
	r.Merge(own, nil)
	return results
}
