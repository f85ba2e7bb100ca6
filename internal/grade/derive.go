package grade

import (
	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/plan"
)

// derive lets a benchmark add what follows from the hardware and its sensors.
func (e node) derive(step record.Step, attempt int, reading *bench.Reading) {
	deriver, ok := e.Suite.Entry(step.Benchmark).Benchmark.(bench.Deriver)
	if !ok {
		return
	}
	telemetry, err := e.Telemetry(step.ID, attempt)
	if err != nil {
		reading.Add(record.Incomplete, nil, "the sensors' record cannot be read: %v", err)
	}
	deriver.Derive(step, bench.Setting{Host: e.Hosts[0], Hardware: e.Suite.Hardware, Telemetry: telemetry}, reading)
}

// conclude gives what a benchmark makes of all its steps together, and of the rest of the run.
func (e node) conclude(entry plan.Entry, own []record.Measurement) ([]record.Measurement, []record.Finding) {
	var reading bench.Reading
	if concluder, ok := entry.Benchmark.(bench.Concluder); ok {
		reading = concluder.Conclude(own)
	}
	if relater, ok := entry.Benchmark.(bench.Relater); ok {
		reading.Merge(relater.Relate(own, e.scene()), nil)
	}
	origin := record.Origin{Benchmark: entry.Name}
	for i := range reading.Measurements {
		reading.Measurements[i].Origin = origin
	}
	var findings []record.Finding
	for _, problem := range reading.Problems {
		findings = append(findings, problem.Finding("output", origin))
	}
	return reading.Measurements, findings
}
