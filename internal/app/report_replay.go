package app

import (
	"fmt"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/compare"
	"github.com/gpu-acceptance/appliance/internal/compare/replay"
	"github.com/gpu-acceptance/appliance/internal/report"
)

// reportWithReplays reports on a bundle, with what each of its replays made of it.
func (a *App) reportWithReplays(bundle *bundles.Bundle, r ReportRequest, o audit.Options) (*Reported, error) {
	theirs, err := Comparable(bundle, r.Bundle, o)
	if err != nil {
		return nil, err
	}
	reported := &Reported{report.New(theirs.Assessment), theirs.Assessment}
	if theirs.Exit == audit.ExitBreach {
		return reported, nil
	}
	// A replay answers no challenge, and --pubkey names the signer of the original alone.
	plain, err := a.AuditOptions(Order{})
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, path := range r.Replays {
		ours, err := readReplay(path, plain)
		if err != nil {
			return nil, fmt.Errorf("--replay: %w", err)
		}
		summary, err := replay.Summarize(theirs, ours)
		if err != nil {
			return nil, fmt.Errorf("--replay %s: %w", path, err)
		}
		if !seen[ours.ID] {
			seen[ours.ID], reported.Replays = true, append(reported.Replays, summary)
		}
	}
	return reported, nil
}

// readReplay gives a bundle that passes its audit.
func readReplay(path string, o audit.Options) (*compare.Delivery, error) {
	bundle, err := ReadBundle(path, o.Signers, bundles.Open)
	if err != nil {
		return nil, err
	}
	defer bundle.Close()
	ours, err := Comparable(bundle, path, o)
	if err != nil {
		return nil, err
	}
	if err := distrusted(ours.Assessment, nil); err != nil {
		return nil, err
	}
	return ours, rejection(ours.Assessment)
}

// certify writes the page of a replay again, now that it can open with the result.
func (f *replayer) certify(ours *compare.Delivery) {
	sealed := f.Sealed
	if sealed.Page == "" {
		return
	}
	summary, err := replay.Summarize(f.theirs, ours)
	if err != nil {
		sealed.Page, sealed.PageErr = "", err
		return
	}
	sealed.Report.Repeats(f.original, summary)
	sealed.Page, sealed.PageErr = writePage(sealed, true, nil)
}
