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

func softwareOf(facts map[string]string) string {
	return facts["torch"] + " " + facts["cuda_runtime"] + " " + facts["cudnn"] + facts["torch_npu"]
}

// judgeDigests holds each rank to its own repeat, and then to the like devices of its node.
func (p *Params) judgeDigests(r *bench.Reading, ranks []*rank, across bool) {
	for _, k := range ranks {
		if !p.repeats(r, k) {
			continue
		}
		if k.digest = k.digests[0].Digest; !across {
			r.Fact(digestFact(k.labels), k.digest)
		}
	}
	for _, like := range alike(ranks, (*rank).kind) {
		compareDigests(r, like)
	}
}

// alike gathers the ranks that have a digest by their kind.
func alike(ranks []*rank, kindOf func(*rank) string) (groups [][]*rank) {
	places := map[string]int{}
	for _, k := range ranks {
		if k.digest == "" {
			continue
		}
		kind := kindOf(k)
		if _, known := places[kind]; !known {
			places[kind], groups = len(groups), append(groups, nil)
		}
		groups[places[kind]] = append(groups[places[kind]], k)
	}
	return groups
}

func majority(ranks []*rank) (usual string, votes int) {
	var digests []string
	for _, k := range ranks {
		digests = append(digests, k.digest)
	}
	return bench.Majority(digests)
}

// compareNodes holds the like nodes of a group to each other, since a node's only GPU has no other peer.
// A step does not show whether they had one image, so a difference is INCOMPLETE.
func (p *Params) compareNodes(r *bench.Reading, nodes []bench.Node, ranks []*rank) {
	const fix = "Look for what sets these nodes apart, such as a library or firmware. " +
		"Then test them again in containers of one image."
	hosts := map[string]string{}
	for _, node := range nodes {
		if hosts[node.Name] = node.Host.NVIDIA.Version; p.OnCPU() {
			hosts[node.Name] = node.Host.CPU.Model
		} else if p.OnNPU() {
			hosts[node.Name] = node.Host.Ascend.Version
		}
	}
	for _, like := range alike(ranks, func(k *rank) string { return fmt.Sprintln(k.model, k.software, hosts[k.node()]) }) {
		usual, votes := majority(like)
		byNode := alike(like, (*rank).node)
		var tied []string
		for _, own := range byNode {
			// A node whose devices disagree has failed for that.
			switch digest, agree := majority(own); {
			case agree < len(own):
			case votes == 0:
				tied = append(tied, own[0].node())
			case digest != usual:
				r.AddFix(record.Incomplete, record.Labels{bench.LabelNode: own[0].node()}, fix,
					"Its training has the digest %.16s, where %d like devices have %.16s. The cause may be software.",
					digest, votes, usual)
			}
		}
		if tied != nil {
			r.AddFix(record.Incomplete, nil, fix,
				"Like devices disagree on the digest of their training, and no majority says which is wrong: %s.",
				text.Some(tied))
		}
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
	usual, votes := majority(ranks)
	if votes == 0 {
		var told []string
		for _, k := range ranks {
			told = append(told, fmt.Sprintf("%s %.16s", k, k.digest))
		}
		var node record.Labels
		if name := ranks[0].node(); name != "" {
			node = record.Labels{bench.LabelNode: name}
		}
		r.AddCoded(record.Fail, record.ReasonWrongResult, node,
			"Run the same suite and image on a like server: its digest shows which is right.",
			"silent corruption: like devices disagree, and no majority says which is wrong: %s", text.Some(told))
		return
	}
	for _, k := range ranks {
		if k.digest != usual {
			r.AddWrong(k.labels, "silent corruption: its training has the digest %.16s, where %d like devices have %.16s",
				k.digest, votes, usual)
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
				Software: softwareOf(facts),
			})
		}
	}
	return exacts
}
