package report

import (
	"cmp"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/compare"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Replay is what a replay made of a bundle's claims. It never changes the bundle's own verdict.
type Replay struct {
	// Run is the replay's own bundle.
	Run    compare.Side `json:"run"`
	Signer keys.Signer  `json:"signer"`
	// Node is set if only that node of a cluster was replayed.
	Node       string `json:"node,omitempty"`
	Reproduced bool   `json:"reproduced"`
	// Verdict is the one that `replay` exits with.
	Verdict  record.Verdict   `json:"verdict"`
	Hardware compare.Identity `json:"hardware"`
	// TPM is empty if the bundle has no quote. Of a cluster, it is the worst of the nodes'.
	TPM compare.TPMMatch `json:"tpm,omitempty"`
	// Figures counts those that the bundle claims. Worse left their tolerance, and Missing were not measured again.
	Figures int `json:"figures"`
	Worse   int `json:"worse"`
	Missing int `json:"missing"`
	// OtherDigests counts the exact results that came out otherwise.
	OtherDigests int `json:"other_digests"`
	// Nodes are those of a cluster that were not reproduced.
	Nodes        []string `json:"nodes,omitempty"`
	Unreproduced []string `json:"unreproduced"`
}

// Repeats makes r the report of a replay, whose page opens with the certificate of the original.
func (r *Report) Repeats(original *Report, result Replay) {
	r.original, r.Replays = original, []Replay{result}
	original.Replays = r.Replays
}

// status is that of the comparison alone, whatever the verdicts are.
func (r Replay) status() record.Status {
	if r.Reproduced {
		return record.Pass
	}
	return statusOf(r.Verdict)
}

// elsewhere is true unless the replay is known to have run on the bundle's hardware.
func (r Replay) elsewhere() bool { return r.Hardware != compare.SameHardware }

// replayStatus is the worst of a report's replays.
func (r *Report) replayStatus() record.Status {
	worst := record.Pass
	for _, replay := range r.Replays {
		worst = worst.Worse(replay.status())
	}
	return worst
}

// replayResult gives a replay's result in a few sentences.
func (l locale) replayResult(r Replay) string {
	result := cmp.Or(map[record.Status]string{
		record.Pass: l.say("REPRODUCED"), record.Fail: l.say("NOT REPRODUCED"),
	}[r.status()], l.status(record.Incomplete))
	if r.Node != "" {
		result = l.say("%s (node %s only)", result, text.Clip(r.Node, 80))
	}
	hardware := cmp.Or(map[compare.Identity]string{
		compare.SameHardware:    l.say("on the same hardware"),
		compare.ChangedHardware: l.say("on hardware of which some parts are NOT THE SAME"),
		compare.OtherHardware:   l.say("on OTHER HARDWARE"),
	}[r.Hardware], l.say("on hardware that is not known to be the same"))
	said := l.say("%s %s, %s. Its own verdict is %s. Of %d figures, %d were worse and %d not measured again.",
		symbol(r.status()), result, hardware, l.status(statusOf(r.Run.Verdict)), r.Figures, r.Worse, r.Missing)
	if r.OtherDigests > 0 {
		said = l.say("%s Exact results that differ: %d.", said, r.OtherDigests)
	}
	if len(r.Nodes) > 0 {
		said = l.say("%s Not reproduced: %s.", said, l.few(r.Nodes, 6))
	}
	return text.Join(" ", said, l.tpmResult(r.TPM))
}

// replayLines give each replay's result, bundle and signer.
func (l locale) replayLines(r *Report) (lines []string) {
	for _, replay := range r.Replays {
		lines = append(lines, l.replayResult(replay), l.say("Its bundle: %s", replay.Run.ID))
		if replay.Signer.Fingerprint == r.Bundle.Signer.Fingerprint {
			lines = append(lines, l.say("The bundle's own key signed it, so it is no independent check."))
		} else {
			lines = append(lines, l.say("Its signer: %s", l.key(replay.Signer)))
		}
	}
	return lines
}

// replayResults is what the formats without a certificate say of the replays.
func (l locale) replayResults(r *Report) (lines []string) {
	for _, replay := range r.Replays {
		lines = append(lines, l.say("Replay %.12s: %s", replay.Run.ID, l.replayResult(replay)))
	}
	return lines
}
