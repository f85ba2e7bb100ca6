package bench

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Setting is what the evidence holds about an attempt, beside its output.
type Setting struct {
	// Host is the fingerprint that the step was planned from.
	Host *record.Fingerprint
	// Hardware holds the rows of the hardware table that the run's suite carries.
	Hardware manifests.Hardware
	// Telemetry holds the sensors of all GPUs, each in order of time. It is empty if none were recorded.
	Telemetry []record.Bucket
}

// Deriver is a Benchmark with figures that need more than its output.
type Deriver interface {
	// Derive adds to what Read made of one attempt.
	Derive(step record.Step, setting Setting, r *Reading)
}

// Concluder is a Benchmark with figures that span its steps. All its metrics
// have the same labels, and a limit is incomplete where one lacks its figure.
type Concluder interface {
	// Conclude is given the measurements that count for the verdict, from all steps of one suite entry,
	// in the steps' order.
	Conclude(measurements []record.Measurement) Reading
}

// Relater is a Benchmark with figures that relate its own to those of other entries in the same run.
type Relater interface {
	// Relate is given the measurements that count for the verdict, from all steps of one suite entry.
	Relate(measurements []record.Measurement, in Scene) Reading
}
