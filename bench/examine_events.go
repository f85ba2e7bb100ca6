package bench

import (
	"fmt"
	"math"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Event is a line that one of our own programs printed, as an audit reads it. A figure that it lacks is 0.
type Event struct {
	Event, UUID, Name, Type, Accumulator, Kernel, Digest string

	SMs                              int
	M, N, K, Products, Bytes, Passes float64
	Seconds, TFLOPS, GBps            float64
	ClockMHz                         float64 `json:"clock_mhz"`
	HostSeconds                      float64 `json:"host_seconds"`
	Quickest                         float64
	MemoryBytes                      float64 `json:"memory_bytes"`
	Samples                          []float64
}

// TeraOperations is the work of one product of the event's shape.
func (l Event) TeraOperations() float64 { return 2e-12 * l.M * l.N * l.K }

// SolveOperations is the work that HPL credits to an LU solve of order n.
func SolveOperations[N int | float64](n N) float64 {
	order := float64(n)
	return order * order * (4*order + 9) / 6
}

// RateUnit is that of a type of matrix product.
func RateUnit(kind string) string {
	if kind == "int8" {
		return manifests.TOPS
	}
	return manifests.TFLOPS
}

// ExamineEvents checks what the outputs of all our own programs have in common. It gives each line that has
// a time to timed, with the "start" line before it. timed returns the seconds of work that the line adds.
func ExamineEvents(a Auditor, p Ran, timed func(start, l Event) (seconds float64)) {
	var start Event
	var timings []string
	worked, onGPU := 0.0, len(p.Devices.GPUs) == 1
	for line := range strings.Lines(p.Stdout) {
		var l Event
		if record.Unmarshal([]byte(line), &l) != nil {
			continue
		}
		if l.Seconds > 0 {
			timings = append(timings, fmt.Sprint(l.Seconds, l.Products, l.Passes))
		}
		switch {
		case onGPU && l.Event == "device":
			a.NamedDevice(p, l)
		case onGPU && l.Event == "digest":
			a.Digest(p, [3]float64{l.M, l.N, l.K}, l.Digest)
		case onGPU && l.Event == "start":
			start = l
		case l.Seconds > 0:
			SecondClock(a, p.Device(), l.Seconds, l.HostSeconds, record.Say("the host's clock"))
			NoQuicker(a, p.Device(), l.Products+l.Passes, l.Seconds, l.Quickest)
			worked += timed(start, l)
		}
	}
	a.Work(p, worked)
	// Very short times fall on the same few ticks of the clock, so honest logs may share them.
	if worked >= 1 {
		a.Remember(p, timings, len(timings) >= 3)
	}
}

// SecondClock holds a time to another clock's reading of a span inside it. A stall can only shorten that span,
// so the slack is for the clocks' rates and ticks alone.
func SecondClock(a Auditor, device string, seconds, inside float64, clock *record.Phrase) {
	if inside > 1.02*seconds+0.001 {
		a.Breach(RateDisagrees, device, "work that is given as %.5g s took at least %.5g s by %s", seconds, inside, clock)
	}
}

// NoQuicker holds the mean time of a call to that of the quickest, which is on the same clock.
func NoQuicker(a Auditor, device string, calls, seconds, quickest float64) {
	if calls*quickest > 1.002*seconds {
		a.Breach(RateDisagrees, device, "%.0f calls are given as %.5g s, but the quickest took %.5g s",
			calls, seconds, quickest)
	}
}

// Agrees reports a printed rate that differs from the rate of the line's own work and time.
func (l Event) Agrees(a Auditor, p Ran, what string, printed, rate float64, unit string) {
	if printed != 0 && math.Abs(printed-rate) > 0.01*rate {
		a.Breach(RateDisagrees, p.Device(), "%s is given as %.5g %s, but its work in %.5g s makes %.5g",
			what, printed, unit, l.Seconds, rate)
	}
}
