package plan

import (
	"cmp"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/manifests"
)

const (
	maxBurnIn = manifests.Duration(30 * 24 * time.Hour)
	// A slice is what an interruption costs, and what each round of a search for a rare fault takes.
	defaultSlice = manifests.Duration(time.Hour)
	maxSlice     = manifests.Duration(6 * time.Hour)
	minSlice     = manifests.Duration(time.Second)
)

// resolveBurnIn checks the keys duration and slice, and writes the default slice out.
func (e *Entry) resolveBurnIn(written *manifests.Entry, at manifests.Node, kind string) error {
	_, collective := e.Benchmark.(bench.Collective)
	_, survey := e.Benchmark.(bench.Survey)
	_, stretches := e.Benchmark.(bench.Stretcher)
	switch duration := at.At("duration"); {
	case written.Duration == nil && written.Slice == nil:
		return nil
	case written.Duration == nil:
		return at.At("slice").Errorf("only a burn-in has slices: give the entry a duration, or remove the key")
	case kind != clusterKind:
		return duration.Errorf("only a cluster entry has a duration of its own: put a benchmark's duration under with")
	case !collective || survey:
		return duration.Errorf("%s does not load all nodes together, so it cannot be a burn-in: "+
			"remove the key, or move it under with", written.Use)
	case *written.Duration < minSlice || *written.Duration > maxBurnIn:
		return duration.Errorf("a burn-in lasts from 1s to 30d, not %s", written.Duration)
	case !stretches && written.Slice != nil:
		return at.At("slice").Errorf("%s is repeated as it is, so its parameters set its length: remove the key",
			written.Use)
	}
	e.Duration = time.Duration(*written.Duration)
	if !stretches {
		return nil
	}
	written.Slice = cmp.Or(written.Slice, new(defaultSlice))
	if *written.Slice < minSlice || *written.Slice > maxSlice {
		return at.At("slice").Errorf("a slice lasts from 1s to 6h, not %s", written.Slice)
	}
	e.Slice = min(time.Duration(*written.Slice), e.Duration)
	if e.timeout > 0 && time.Duration(e.timeout) <= e.Slice {
		return at.At("timeout").Errorf("the timeout would stop every slice of %s: raise it, or remove it", e.Slice)
	}
	return nil
}
