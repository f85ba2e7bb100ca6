package bench

import (
	"regexp"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Examiner is a Benchmark that can tell when its output could not have come from an honest run.
// A breach accuses the signer of forgery, so every bound must be generous.
type Examiner interface {
	// Examine is given each process that ended well.
	Examine(a Auditor, p Ran)
}

// ClusterExaminer is a Benchmark that knows the ceilings of its figures across nodes.
type ClusterExaminer interface {
	ExamineAcross(a ClusterAuditor, m record.Measurement)
}

// The codes of the breaches that a benchmark reports by itself.
const (
	ImpossibleClock = "impossible-clock"
	RateDisagrees   = "rate-disagrees"
	ForeignDevice   = "foreign-device"
)

// How far a figure may pass its ceiling. Datasheets round, and a short burst is timed coarsely.
const (
	Slack      = 1.05
	BurstSlack = 1.10
)

// Auditor holds one attempt's output against the rest of the bundle. A GPU is named by its PCI address.
type Auditor interface {
	Ceilings
	// Host is the fingerprint that opened the attempt's session, and Planned the attempt's step.
	Host() *record.Fingerprint
	Planned() record.Step
	// Measured lists the attempt's measurements of a metric.
	Measured(metric string) []record.Measurement

	// Breach reports what cannot be so, and Unchecked what has no known bound.
	Breach(code, device, format string, args ...any)
	Unchecked(format string, args ...any)
	// Under reports a rate that is above its ceiling.
	Under(device, what string, rate float64, c Ceiling)
	// Compute reports a rate that is above what the GPU's arithmetic can do.
	Compute(gpu string, claim ComputeClaim)
	// ClockSeen reports a clock, claimed for so many seconds, that the sensors never saw under load.
	ClockSeen(gpu record.GPURef, what string, mhz, seconds float64)

	// Fits checks that so many seconds of work fit the process. Work also looks for them in its GPUs' sensors.
	Fits(p Ran, seconds float64)
	Work(p Ran, seconds float64)
	// Remember keeps a log's figures, to find copies of it. If they are not telling, two honest logs may share them.
	Remember(p Ran, figures []string, telling bool)
	// RememberTable is Remember for the decimals in the rows of a table.
	RememberTable(p Ran)
	// Digest keeps a GPU's exact result. All those of one shape must be equal.
	Digest(p Ran, shape [3]float64, digest string)

	// NamedGPUs checks the lines in which a tool lists its GPUs. form has the groups pci and name, and may have host.
	NamedGPUs(p Ran, form *regexp.Regexp)
	// NamedModel, NamedHost and NamedDevice check what a log says that it ran on.
	NamedModel(p Ran, gpu, model string)
	NamedHost(p Ran, name string)
	NamedDevice(p Ran, device Event)
}

// Ceilings bounds the hardware's paths, from the auditor's own hardware table.
type Ceilings interface {
	// Table is that table, for a benchmark that works out its own ceilings.
	Table() manifests.Hardware
	// Memory bounds a kernel that moves so many bytes in each pass.
	Memory(gpu string, bytes float64) Ceiling
	// PCIe bounds one direction of a GPU's link, and Peer all that it sends to other GPUs.
	PCIe(gpu string) Ceiling
	Peer(gpu string) Ceiling
	// Port bounds one direction of an RDMA port's wire, and Slot that of its adapter's PCIe link.
	Port(name string) Ceiling
	Slot(port string) Ceiling
	// TopClock is the highest SM clock in MHz, or 0.
	TopClock(gpu string) float64
}

// ClusterAuditor holds one measurement across nodes against their hardware.
type ClusterAuditor interface {
	// On looks from one node. It gives nil if that has no fingerprint.
	On(node string) Auditor
	// Largest looks from the node with the most GPUs, since a measurement does not say who was in its group.
	Largest() Auditor
	// Wires bounds all that the best node can send to others.
	Wires() Ceiling
}

// NoCeilingAcross notes that a measurement across nodes was not checked.
func NoCeilingAcross(a ClusterAuditor, m record.Measurement) {
	a.Largest().Unchecked("the rates of %s across nodes have no known ceiling", m.Benchmark)
}

// Ceiling is the most that a path can carry. It is unknown if its value is 0.
type Ceiling struct {
	Value float64
	// Of names the path.
	Unit, Of string
}

// Times scales the ceiling, and adds the reason to its name.
func (c Ceiling) Times(factor float64, why string) Ceiling {
	return Ceiling{c.Value * factor, c.Unit, c.Of + why}
}

// ComputeClaim is a rate of matrix products, in TFLOPS or TOPS.
type ComputeClaim struct {
	Type, Accumulator, What string
	Rate                    float64
	// MHz is the clock that it was reached at. Zero means the highest.
	MHz float64
	// Slack is how far it may pass its ceiling.
	Slack float64
}

// Ran is one program of an attempt, and what it printed.
type Ran struct {
	record.Process
	Exit   record.Exit
	Stdout string
}

// Device names what the process tests.
func (p Ran) Device() string {
	switch {
	case len(p.Devices.RDMA) == 1:
		return p.Devices.RDMA[0] + " (" + p.Name + ")"
	case len(p.Devices.GPUs) == 1:
		return GPUName(p.Devices.GPUs[0].PCI)
	}
	return p.Name
}

// Flag gives the number after a flag of the planned command, or 0.
func (p Ran) Flag(name string) float64 {
	if i := slices.Index(p.Command, name); i >= 0 && i+1 < len(p.Command) {
		return NumberOrZero(p.Command[i+1])
	}
	return 0
}

// GPUName names a GPU in a breach.
func GPUName(address string) string { return "GPU " + address }

// NumberOrZero is Number, with 0 for a word that is no number.
func NumberOrZero(word string) float64 {
	if value, ok := Number(word); ok {
		return value
	}
	return 0
}

// StartsWithDigit reports whether a trimmed line may be a row of a table.
func StartsWithDigit(line string) bool { return line != "" && line[0] >= '0' && line[0] <= '9' }
