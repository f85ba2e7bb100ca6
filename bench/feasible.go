package bench

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Figure is a kind of measurement. A label that it does not list may have any value, and an empty one is never there.
type Figure struct {
	Metric string
	Labels record.Labels
}

// Listed is a Benchmark that can list every kind of measurement that its parameters give,
// on one host or across nodes. A limit that fits none of them can never be met.
type Listed interface {
	Figures(across bool) []Figure
}

// AcrossChecker is a Benchmark with parameters that are valid, and yet can never pass across nodes.
type AcrossChecker interface {
	// CheckAcross gets the entry's timeout, or 0. Check does not refuse these, since a bundle may hold them.
	CheckAcross(timeout manifests.Duration) error
}

// FitsTimeout refuses a duration that the entry's timeout would always cut short.
func FitsTimeout(duration, timeout manifests.Duration) error {
	if timeout > 0 && timeout <= duration {
		return Invalid("duration", "the timeout of %s would stop every test of %s: raise it", timeout, duration)
	}
	return nil
}
