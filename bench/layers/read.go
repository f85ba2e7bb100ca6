package layers

import (
	"fmt"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/torch"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

const (
	convolution, attention = "convolution", "attention"
	forward, backward      = "forward", "backward"
)

// Work is one test of native/workloads/layers.py.
type Work struct {
	Layer, Direction, Size, Library string
	// Operations are those of one call. They are counted here, so that no log's own count is trusted.
	Operations float64 `json:"-"`
}

// Test implements torch.Result.
func (w Work) Test() record.Labels { return record.Labels{labelLayer: w.Layer, labelPass: w.Direction} }

// Works lists the tests.
func (p *Params) Works() []Work {
	library, images, side, channels, batch, heads, sequence, head := "cudnn", 128., 28., 512., 8., 4., 8192., 128.
	if p.OnCPU() {
		library, images, side, channels, batch, heads, sequence, head = "cpu", 2, 6, 16, 2, 4, 16, 16
	}
	size := func(a, b, c, d float64) string { return fmt.Sprintf("%gx%gx%gx%g", a, b, c, d) }
	image, filtering := size(images, side, side, channels), 2*images*side*side*9*channels*channels
	queries, attending := size(batch, heads, sequence, head), 2*batch*heads*sequence*sequence*head
	return []Work{
		{convolution, forward, image, library, filtering},
		{convolution, backward, image, library, 2 * filtering},
		{attention, forward, queries, library, attending},
		{attention, backward, queries, library, 2.5 * attending},
	}
}

type line struct {
	Work
	Calls      int
	Seconds    float64
	Quickest   float64
	Difference *float64
}

// rateOf gives a line's TFLOPS, or 0 if it is not of the planned work.
func (p *Params) rateOf(l line) float64 {
	works := p.Works()
	i := slices.IndexFunc(works, func(w Work) bool { w.Operations = 0; return w == l.Work })
	if i < 0 || l.Calls <= 0 || l.Seconds < 0.999*p.Duration.Seconds() {
		return 0
	}
	return float64(l.Calls) * works[i].Operations / l.Seconds / 1e12
}

// Read implements bench.Benchmark.
func (p *Params) Read(step record.Step, outputs []bench.Output) bench.Reading {
	var tests []record.Labels
	for _, w := range p.Works() {
		tests = append(tests, w.Test())
	}
	return torch.ReadEach(step, outputs, tests, func(r *bench.Reading, labels record.Labels, l line) {
		if rate := p.rateOf(l); rate == 0 {
			r.Add(record.Incomplete, labels, "the result is not of the work that was planned")
		} else if torch.Matches(r, labels, l.Difference, mostDifference) {
			r.Measure(p.rate(), rate, labels)
		}
	})
}

// Examine implements bench.Examiner.
func (p *Params) Examine(a bench.Auditor, ran bench.Ran) {
	torch.Examine(a, ran, func(gpu string, l line) float64 {
		bench.NoQuicker(a, ran.Device(), float64(l.Calls), l.Seconds, l.Quickest)
		if rate := p.rateOf(l); gpu != "" && rate > 0 {
			a.Compute(gpu, bench.ComputeClaim{Type: "bf16", What: l.Layer + " " + l.Direction, Rate: rate, Slack: bench.Slack})
		}
		return l.Seconds
	})
}
