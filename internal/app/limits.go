package app

import (
	"errors"
	"fmt"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/manifests"
)

// DefaultBaselineShare is the share of a golden bundle's speed below which a speed fails.
const DefaultBaselineShare = "95%"

// Limits change what a run or a challenge is held to.
type Limits struct {
	// Baseline is the file of a golden bundle. A speed fails below Share of its speed, and is a warning below Warn.
	Baseline, Share, Warn *string
	// Retries replaces the suite's number.
	Retries *int
}

// baseline reads the golden bundle, and checks that it fits the suite, unless that is nil. With no bundle it gives nil.
func (a *App) baseline(l Limits, suite *plan.Suite) (*manifests.Baseline, error) {
	if l.Baseline == nil {
		if l.Share != nil || l.Warn != nil {
			return nil, errors.New("--baseline-share and --baseline-warn are levels of a golden bundle: " +
				"add --baseline, or leave them out")
		}
		return nil, nil
	}
	baseline := &manifests.Baseline{}
	if err := readShare(valueOr(l.Share, DefaultBaselineShare), &baseline.Share); err != nil {
		return nil, err
	}
	if l.Warn != nil {
		baseline.Warn = &manifests.Quantity{}
		if err := readShare(*l.Warn, baseline.Warn); err != nil {
			return nil, err
		}
	}
	if err := plan.CheckBaselineShare(baseline.Share, baseline.Warn); err != nil {
		return nil, err
	}
	golden, err := a.readGolden(*l.Baseline, baseline)
	if err != nil || suite == nil {
		return baseline, err
	}
	return baseline, suite.CheckComparable(golden)
}

// readShare takes "95" as "95%".
func readShare(value string, share *manifests.Quantity) error {
	if share.UnmarshalText([]byte(strings.TrimSuffix(strings.TrimSpace(value), "%")+"%")) != nil {
		return fmt.Errorf("%q is no share of a baseline: give one such as 95%%", value)
	}
	return nil
}

// readGolden fills in a baseline from a bundle that passes its audit, and returns the bundle's suite.
func (a *App) readGolden(path string, baseline *manifests.Baseline) (*plan.Suite, error) {
	options, err := a.AuditOptions(Order{})
	if err != nil {
		return nil, err
	}
	golden, err := assessFile(path, options)
	if err != nil {
		return nil, fmt.Errorf("--baseline: %w", err)
	}
	if err := distrusted(golden, nil); err != nil {
		return nil, err
	}
	if err := rejection(golden); err != nil {
		return nil, fmt.Errorf("--baseline: %w", err)
	}
	if golden.Kind == bundles.KindCluster {
		return nil, fmt.Errorf("the baseline %s is a cluster bundle: "+
			"take one node's bundle out of it with `appliance extract`", path)
	}
	// A baseline takes only a node's own figures, so the tests between nodes do not bear on it.
	for _, f := range golden.Findings {
		if f.Status.Verdict() != record.VerdictPass && f.Code != delivery.CodeTakenOut {
			return nil, fmt.Errorf("the baseline %s is %s (%s): give a bundle that passed",
				path, golden.Verdict, f.Message)
		}
	}
	server := golden.Servers[0]
	baseline.ID, baseline.Signer = golden.ID, golden.Signer.Fingerprint
	baseline.Figures = server.Own.Suite.Figures(server.Host, server.OwnResults.Measurements)
	if len(baseline.Figures) == 0 {
		return nil, fmt.Errorf("the baseline %s holds no rate or latency: give a bundle that measured some", path)
	}
	return server.Own.Suite, nil
}
