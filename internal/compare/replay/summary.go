package replay

import (
	"errors"
	"fmt"

	"github.com/gpu-acceptance/appliance/internal/compare"
	"github.com/gpu-acceptance/appliance/internal/report"
)

// Summarize judges a sealed replay as `replay` did when it ran, for the original's report.
// Both must have passed their audits. It fails unless ours replays theirs, or one node of it.
func Summarize(theirs, ours *compare.Delivery) (report.Replay, error) {
	var summary report.Replay
	var err error
	if ours.IsCluster() {
		summary, err = summarizeCluster(theirs, ours)
	} else {
		summary, err = summarizeServer(theirs, ours)
	}
	summary.Signer = *ours.Signer
	return summary, err
}

var errNoReplay = errors.New("it is no replay: give the bundle that `appliance replay` wrote")

func ofAnother(id string, theirs *compare.Delivery) error {
	return fmt.Errorf("it replays the bundle %.12q, and %s is %.12q", id, theirs.Path, theirs.ID)
}

func summarizeServer(theirs, ours *compare.Delivery) (report.Replay, error) {
	again, _, err := ours.Pick("")
	if err != nil {
		return report.Replay{}, err
	}
	replayed := again.Evidence.Run.Replays
	if replayed == nil {
		return report.Replay{}, errNoReplay
	}
	for _, server := range theirs.Servers {
		if server.Earlier || server.ID != replayed.ID {
			continue
		}
		o := new(Plan).Judge(theirs.Run(server.Index), again, theirs.NodeVerdict(server.Index))
		summary := summaryOf(o.Result, o.B)
		summary.Hardware, summary.TPM = o.Hardware.Identity, o.TPM
		count(&summary, o.Figures, 0)
		for _, d := range o.Digests {
			if d.A != d.B {
				summary.OtherDigests++
			}
		}
		if theirs.IsCluster() {
			summary.Node = server.Node
		}
		return summary, nil
	}
	return report.Replay{}, ofAnother(replayed.ID, theirs)
}

func summarizeCluster(theirs, ours *compare.Delivery) (report.Replay, error) {
	switch replayed := ours.Own.Cluster.Replays; {
	case replayed == nil:
		return report.Replay{}, errNoReplay
	case replayed.ID != theirs.ID || !theirs.IsCluster():
		return report.Replay{}, ofAnother(replayed.ID, theirs)
	}
	c := &Cluster{}
	for _, node := range theirs.Own.Cluster.Nodes {
		c.originals = append(c.originals, original{Server: Server{Name: node.Name}})
	}
	o := c.Judge(theirs, ours)
	summary := summaryOf(o.Result, o.B)
	count(&summary, o.Figures, o.Within)
	summary.Nodes = o.named(NotReproduced)
	seen := map[compare.Identity]bool{}
	for _, n := range o.Nodes {
		if n.Diff != nil {
			count(&summary, n.Diff.Figures, n.Within)
			summary.OtherDigests += n.Digests - n.EqualDigests
			seen[n.Hardware], summary.TPM = true, summary.TPM.Worse(n.Diff.TPM)
		}
	}
	switch {
	case len(seen) == 1 && seen[compare.SameHardware]:
		summary.Hardware = compare.SameHardware
	case len(seen) == 1 && seen[compare.OtherHardware]:
		summary.Hardware = compare.OtherHardware
	case seen[compare.ChangedHardware] || seen[compare.OtherHardware]:
		summary.Hardware = compare.ChangedHardware
	default:
		summary.Hardware = compare.UnknownHardware
	}
	return summary, nil
}

func summaryOf(r Result, run compare.Side) report.Replay {
	return report.Replay{Run: run, Reproduced: r.Reproduced, Verdict: r.Verdict, Unreproduced: r.Unreproduced}
}

// count adds the claimed figures to a summary. within counts more that stayed in their tolerance.
func count(summary *report.Replay, figures []compare.Figure, within int) {
	worse, missing := shortfall(figures)
	summary.Worse += worse
	summary.Missing += missing
	summary.Figures += within
	for _, f := range figures {
		if f.A != nil {
			summary.Figures++
		}
	}
}
