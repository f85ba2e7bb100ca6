package app

import (
	"context"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Fingerprint takes this host's hardware inventory.
func (a *App) Fingerprint(ctx context.Context) (*record.Fingerprint, error) {
	prober, _, err := a.Prober()
	if err != nil {
		return nil, err
	}
	return prober.Fingerprint(ctx), nil
}

// SuiteLike gives the text of a suite that orders what the host has. Notes say what the order may lack.
func (a *App) SuiteLike(host *record.Fingerprint) (string, error) {
	table, err := a.Hardware()
	if err != nil {
		return "", err
	}
	// If a device of this host is missing, its order would accept other hosts with a missing device.
	for _, finding := range grade.Hardware(host) {
		a.note("The order may lack a device. %s", finding.Message)
	}
	if host.Memory.InstalledBytes == nil {
		a.note("The DIMMs cannot be read, so the order leaves memory out. Run as root, or add it by hand.")
	}
	var more []func(*record.Fingerprint, *manifests.Expect)
	for _, source := range sources.All() {
		if source.AsOrdered != nil {
			more = append(more, source.AsOrdered)
		}
	}
	return string(manifests.SuiteLike(host, table, more...)), nil
}
