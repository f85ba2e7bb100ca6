// Package bench is what the benchmarks under it have in common. A benchmark
// plans steps from a fingerprint and reads their output. It does no I/O, so
// that an audit can repeat both on any machine.
package bench

import (
	"fmt"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Definition is a benchmark's line in the list, with all that the rest of the appliance knows of it.
type Definition struct {
	// Name is what a suite says after "use".
	Name string
	// Revision rises when its commands change, or the figures that it reads from the same output.
	Revision int
	// BoundSince is the revision from which its output has the check values of package binding, or 0 for never.
	BoundSince int
	Summary    string
	// New returns the default parameters, for a suite's "with" to be decoded into.
	New func() Benchmark

	// Across is its variant for a suite's cluster section. A Collective needs none.
	Across *Definition
	// ClusterOnly keeps it out of a suite's list of benchmarks for one node.
	ClusterOnly bool
	// Tool, if set, reads its program's logs for `appliance parse`.
	Tool *Tool
	// Image is nil if it runs in one of the appliance's own images, or in one that the suite names.
	Image *Image
	// Replayable is nil if it is never taken from a bundle.
	Replayable *Replayable
	// Headlines lay out a benchmark that has too many metrics for a row each.
	Headlines []Headline
	// Chinese is a JSON object that maps its English formats to their translations.
	Chinese string
}

// Benchmark is a pointer to a struct of parameters with yaml tags. They may be
// strings, whole and real numbers, booleans, manifests.Size, Duration and
// Quantity, and pointers, lists, maps and structs of those. A field whose
// default is not its zero value must not be omitempty: the resolved suite has
// to read back the same.
type Benchmark interface {
	// Check validates the parameters, and may tidy their spelling.
	Check() error
	// Metrics lists all that Read can measure.
	Metrics() []Metric
	// Needs says what its steps will call, on any host.
	Needs() Needs
	// Plan gives the same steps for the same host and seed.
	Plan(host *record.Fingerprint, seed uint64) Plan
	// Read gets one Output for each of the step's processes, even if they failed
	// or never ran. It reports as Incomplete whatever the step should have
	// measured and did not. Grading reports bad exits by itself.
	Read(step record.Step, outputs []Output) Reading
}

// HardwarePlanner is a Benchmark that sizes its work from the hardware table. PlanWith is called in place of Plan.
type HardwarePlanner interface {
	PlanWith(host *record.Fingerprint, hardware manifests.Hardware, seed uint64) Plan
}

// OrderAware is a Benchmark that tests only the parts that were ordered.
// If a suite has an expect block, SetOrder is called before Plan and Read.
type OrderAware interface {
	SetOrder(order *manifests.Expect)
}

// NPUCompute is a Benchmark that may measure the compute of NPUs.
type NPUCompute interface {
	MeasuresNPUCompute() bool
}

// DataChecker is a Benchmark that is judged by the data that it checks. Its figures only describe the check.
type DataChecker interface {
	ChecksData()
}

// Needs is the image that a benchmark runs in, and the programs that it calls there.
type Needs struct {
	Image string
	// Programs are names on the image's PATH, or paths.
	Programs []string
}

// Metric describes measurements that a limit can name.
type Metric struct {
	Name string
	Unit string
	// Labels are the keys that its measurements may have.
	Labels []string
	// Units maps each value of the label UnitLabel to its unit, if the unit depends on that label.
	Units     map[string]string
	UnitLabel string
	// Floor finds the reference that holds in every suite. A metric without one says why, in Informational or Ungraded.
	Floor         *Floor
	Informational string
	// Ungraded, if set, says why no limit may name the metric.
	Ungraded string
	// EachGPU is set where a GPU can lack the measurement with no fault found. A limit then has to match on every GPU.
	EachGPU bool
	// Rated, if set, names the reference of a limit that is given as a share. The benchmark is then a Rater.
	Rated record.Basis
	// Tolerance is what `diff` and `replay` allow.
	Tolerance Tolerance
}

// UnitOf gives the unit of the measurement that has these labels.
func (m Metric) UnitOf(labels record.Labels) string {
	if unit, ok := m.Units[labels[m.UnitLabel]]; ok {
		return unit
	}
	return m.Unit
}

// Plan is what a benchmark wants to run on a host.
type Plan struct {
	// Steps leave Benchmark empty. Their ID is a short lower-case suffix that
	// tells them apart, empty for a lone step.
	Steps []record.Step
	// Problems say what cannot be tested here, such as a port that is down.
	Problems []Problem
}

// MaxStepSuffix is the longest step ID that keeps a bundle's member names within their limit.
const MaxStepSuffix = 38

// Cannot is the plan for a host that lacks what the benchmark needs.
func Cannot(fix, format string, args ...any) Plan {
	problem := Problem{
		Status: record.Incomplete, Message: fmt.Sprintf(format, args...), Phrase: record.Say(format, args...), Fix: fix,
	}
	return Plan{Problems: []Problem{problem}}
}

// Output is what one process printed, and how it ended.
type Output struct {
	Stdout, Stderr string
	Exit           record.Exit
}
