package train

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/torch"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

var digestForm = regexp.MustCompile(`^[0-9a-f]{64}$`)

func digestFact(labels record.Labels) string { return "digest " + labels.String() }

// judgeDigests holds each rank to its own repeat, and then to the like devices of its node.
// Nodes may differ in their drivers, so a delivery compares them, from the facts of their own runs.
func (p *Params) judgeDigests(r *bench.Reading, ranks []*rank, across bool) {
	var kinds []string
	alike := map[string][]*rank{}
	for _, k := range ranks {
		if !p.repeats(r, k) {
			continue
		}
		if !across {
			r.Fact(digestFact(k.labels), k.digests[0].Digest)
		}
		kind := k.labels[bench.LabelNode] + " " + k.model
		if alike[kind] == nil {
			kinds = append(kinds, kind)
		}
		alike[kind] = append(alike[kind], k)
	}
	for _, kind := range kinds {
		compareDigests(r, alike[kind])
	}
}

// repeats reports whether a rank learned, and gave the same digest twice.
func (p *Params) repeats(r *bench.Reading, k *rank) bool {
	for i, l := range k.digests {
		switch {
		case i > 1 || l.Repeat != i+1 || !digestForm.MatchString(l.Digest) || l.Seed != strconv.Itoa(p.Seed) ||
			l.Steps != p.DigestSteps || len(l.Losses) != l.Steps:
			r.Add(record.Incomplete, k.labels, "the output has a digest that cannot be read or was not asked for")
		case slices.Contains(l.Losses, nil):
			r.AddWrong(k.labels, "the loss is not finite at step %d of the deterministic training",
				slices.Index(l.Losses, nil)+1)
		case *l.Losses[l.Steps-1] >= *l.Losses[0]:
			r.AddWrong(k.labels, "the loss does not fall: it goes from %.4g to %.4g in %d steps on one batch",
				*l.Losses[0], *l.Losses[l.Steps-1], l.Steps)
		case l.Digest != k.digests[0].Digest:
			r.AddWrong(k.labels, "silent corruption: the same training gave the digest %.16s, and then %.16s",
				k.digests[0].Digest, l.Digest)
		default:
			continue
		}
		return false
	}
	if len(k.digests) < 2 && k.whole {
		r.Add(record.Incomplete, k.labels, "the output has %d of the 2 digests", len(k.digests))
	}
	return len(k.digests) == 2
}

// compareDigests names the ranks that differ from the largest group. Without one, it fails the node and names no part.
func compareDigests(r *bench.Reading, ranks []*rank) {
	var digests, told []string
	for _, k := range ranks {
		digests, told = append(digests, k.digests[0].Digest), append(told, fmt.Sprintf("%s %.16s", k, k.digests[0].Digest))
	}
	usual, votes := bench.Majority(digests)
	if votes == 0 {
		var node record.Labels
		if name := ranks[0].labels[bench.LabelNode]; name != "" {
			node = record.Labels{bench.LabelNode: name}
		}
		r.AddCoded(record.Fail, record.ReasonWrongResult, node,
			"Run the same suite and image on a like server: its digest shows which is right.",
			"silent corruption: like devices disagree, and no majority says which is wrong: %s", text.Some(told))
		return
	}
	for i, k := range ranks {
		if digests[i] != usual {
			r.AddWrong(k.labels, "silent corruption: its training has the digest %.16s, where %d like devices have %.16s",
				digests[i], votes, usual)
		}
	}
}

// Exacts implements bench.Repeater.
func (p *Params) Exacts(step record.Step, facts map[string]string) (exacts []bench.Exact) {
	process := step.Processes[0]
	for _, d := range torch.DevicesOf(process) {
		if digest := facts[digestFact(d.Labels)]; digest != "" {
			exacts = append(exacts, bench.Exact{
				Labels: d.Labels, Digest: digest, Work: fmt.Sprint(name, " ", p.Seed, " ", p.DigestSteps),
				Software: facts["torch"] + " " + facts["cuda_runtime"] + " " + facts["cudnn"],
			})
		}
	}
	return exacts
}
