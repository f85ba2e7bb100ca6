package plausible

import (
	"slices"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/binding"
)

// The codes of breaches in the check values of our own programs.
const (
	ForeignSeed   = "foreign-seed"
	ForeignRun    = "foreign-run"
	CheckDiffers  = "check-differs"
	SampleDiffers = "sample-differs"
)

// bound holds a process's output to its seed, its devices and its attempt's time.
// The planned command has the seed, which follows from the run's, and that from the challenge.
func (a *attempt) bound(p bench.Ran, benchmark bench.Definition) {
	if benchmark.BoundSince == 0 {
		return
	}
	v := binding.Verify(p.Command, p.Stdout)
	switch {
	case v.Altered == 0:
	case len(v.Starts) > 0:
		a.altered(p, v)
	case !a.mayBeUnbound(benchmark):
		a.Breach(CheckDiffers, p.Device(), "its log does not start with its seed and device, which this program always prints")
	case !slices.Contains(a.Unbound, a.Step.Benchmark):
		a.Unbound = append(a.Unbound, a.Step.Benchmark)
	}
	if v.Miscomputed > 0 {
		a.Breach(SampleDiffers, p.Device(),
			"line %d of its log reports no fault, yet its sampled results are not those of its seed", v.Miscomputed)
	}
	seed, devices := binding.SeedOf(p.Process), binding.DevicesOf(p.Process)
	for _, start := range v.Starts {
		if start.Seed != seed {
			a.Breach(ForeignSeed, p.Device(), "its log has the seed %d, and this run gives it %d", start.Seed, seed)
		}
		if len(devices) > 0 && !slices.Contains(devices, start.Device) && !a.splitByMIG(p) {
			a.Breach(ForeignDevice, p.Device(), "its log names %s, which it was not given", start.Device)
		}
		a.startedWithin(p, time.UnixMilli(start.UnixMilli))
	}
}

func (a *attempt) altered(p bench.Ran, v binding.Verified) {
	a.Breach(CheckDiffers, p.Device(),
		"line %d of its log lacks the check value that follows from its text, seed and device", v.Altered)
}

// hidesNoFault checks the lines of a process that did not end well, since a later attempt may pass in its place.
// An attempt that fails has nothing to hide, and one during which the host died may have holes in its logs.
func (a *attempt) hidesNoFault(p bench.Ran) {
	entry := a.Suite.Entry(a.Step.Benchmark)
	fails := func(f record.Finding) bool {
		return f.Status == record.Fail && f.Step == a.Step.ID && f.Attempt == a.Number
	}
	if entry == nil || entry.Definition.BoundSince == 0 || a.Seconds == nil || slices.ContainsFunc(a.results.Findings, fails) {
		return
	}
	if v := binding.Verify(p.Command, p.Stdout); v.Altered > 0 && len(v.Starts) > 0 {
		a.altered(p, v)
	}
}

// mayBeUnbound reports whether the bundle is of a release whose program printed no check values.
func (a *attempt) mayBeUnbound(benchmark bench.Definition) bool {
	return len(a.Run.Sessions) > 0 && a.Revisions().Of(benchmark.Name) < benchmark.BoundSince
}

func (a *attempt) splitByMIG(p bench.Ran) bool {
	return slices.ContainsFunc(p.Devices.GPUs, func(given record.GPURef) bool {
		gpu := a.host.GPU(given.PCI)
		return gpu != nil && gpu.MIG != nil && *gpu.MIG
	})
}

// startedWithin compares two readings of the host's wall clock, and so only where that did not jump.
// A step between nodes has the coordinator's time, and no session here.
func (a *attempt) startedWithin(p bench.Ran, started time.Time) {
	if a.Session < 1 || a.Session > len(a.Run.Sessions) || a.Seconds == nil || !a.steady(a.Run.Sessions[a.Session-1]) {
		return
	}
	if into := started.Sub(a.Started).Seconds(); into < -clockSlack || into > *a.Seconds+clockSlack {
		a.Breach(ForeignRun, p.Device(), "its log starts at %s, and its attempt ran for %.1f s from %s",
			stamp(started), *a.Seconds, stamp(a.Started))
	}
}
