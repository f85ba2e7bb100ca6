package gemm

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Suspects implements bench.Diagnoser.
func (*Params) Suspects(string, record.Labels) bench.Suspects { return bench.SlowCompute() }

// Examine implements bench.Examiner.
func (p *Params) Examine(a bench.Auditor, ran bench.Ran) {
	bench.ExamineEvents(a, ran, func(_, l bench.Event) float64 {
		examineProduct(a, ran, l)
		if l.Event == "result" {
			// The sensors see the warm-up at the same clock.
			a.ClockSeen(ran.Devices.GPUs[0], l.Type, l.ClockMHz, p.Warmup.Seconds()+l.Seconds)
		}
		return l.Seconds
	})
}

func examineProduct(a bench.Auditor, p bench.Ran, l bench.Event) {
	gpu, unit := p.Devices.GPUs[0], bench.RateUnit(l.Type)
	rate, what, slack := l.Products*l.TeraOperations()/l.Seconds, "sustained", bench.Slack
	if l.Event == "peak" {
		what, slack = "peak", bench.BurstSlack
	}
	l.Agrees(a, p, l.Type+" "+what, l.TFLOPS, rate, unit)
	// The rate is a weighted mean of the samples, so only their rounding can lift it above them.
	if len(l.Samples) > 0 && (rate > slices.Max(l.Samples)*1.005 || rate < slices.Min(l.Samples)/2) {
		a.Breach(bench.RateDisagrees, p.Device(), "%s %s is %.5g %s, but its samples run from %.5g to %.5g",
			l.Type, what, rate, unit, slices.Min(l.Samples), slices.Max(l.Samples))
	}
	if top := a.TopClock(gpu.PCI); top > 0 && l.ClockMHz > top*slack {
		a.Breach(bench.ImpossibleClock, p.Device(), "%s %s claims %.0f MHz, and this GPU reaches at most %.0f",
			l.Type, what, l.ClockMHz, top)
	}
	a.Compute(gpu.PCI, bench.ComputeClaim{
		Type: l.Type, Accumulator: l.Accumulator, What: what, Rate: rate, MHz: l.ClockMHz, Slack: slack,
	})
}
