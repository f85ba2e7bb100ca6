package probe

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
)

// Watch starts to read the sensors of the host's accelerators. It is nil if no vendor can sample any.
func (p Prober) Watch(ctx context.Context, host *record.Fingerprint, interval time.Duration) accel.Sampler {
	var all samplers
	for _, vendor := range vendors.All() {
		if vendor.Watch != nil && len(vendor.Parts(host)) > 0 {
			all = append(all, vendor.Watch(ctx, p.machine(), interval))
		}
	}
	if len(all) == 0 {
		return nil
	}
	return all
}

// samplers makes one sampler of those of several vendors.
type samplers []accel.Sampler

func (all samplers) Record(emit func(record.Sample)) (stop func() error) {
	var mu sync.Mutex
	var stops []func() error
	for _, sampler := range all {
		stops = append(stops, sampler.Record(func(sample record.Sample) {
			mu.Lock()
			defer mu.Unlock()
			emit(sample)
		}))
	}
	return func() error {
		var errs []error
		for _, stop := range stops {
			errs = append(errs, stop())
		}
		return errors.Join(errs...)
	}
}

func (all samplers) Await(ctx context.Context) {
	for _, sampler := range all {
		sampler.Await(ctx)
	}
}

func (all samplers) Close() {
	for _, sampler := range all {
		sampler.Close()
	}
}

// Track starts to read the counters of the host's accelerators. It calls emit one call at a time.
func (p Prober) Track(host *record.Fingerprint, emit func(record.Reading)) accel.Tracker {
	var mu sync.Mutex
	var all trackers
	for _, vendor := range vendors.All() {
		if vendor.Track != nil && len(vendor.Parts(host)) > 0 {
			all = append(all, vendor.Track(p.machine(), host, func(reading record.Reading) {
				mu.Lock()
				defer mu.Unlock()
				emit(reading)
			}))
		}
	}
	return all
}

// trackers makes one tracker of those of several vendors.
type trackers []accel.Tracker

func (all trackers) Await(ctx context.Context) {
	for _, tracker := range all {
		tracker.Await(ctx)
	}
}

func (all trackers) Mark(occasion record.Occasion, folder string) {
	for _, tracker := range all {
		tracker.Mark(occasion, folder)
	}
}

func (all trackers) Close() {
	for _, tracker := range all {
		tracker.Close()
	}
}
