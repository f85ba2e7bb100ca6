package train

import (
	"math"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/torch"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// A floor comes from the time that a TFLOP of training may take at worst: its products, then AdamW's pass over the
// memory, then the traffic between ranks, each at about half of a healthy speed and with no overlap.
const (
	gemmPercent, memoryPercent = 40, 50
	// AdamW reads a weight, its gradient and two moments, and writes three of them.
	updateBytes = 14
	// FSDP gathers each weight twice and reduces its gradient once.
	shardedBytes = 6
	// leastSequence is the shortest that fills a GPU. Under it, Python may set the pace.
	leastSequence = 4096
)

// cost is the time of one TFLOP at the floor.
type cost struct {
	// gemm is the floor of its products alone.
	gemm bench.Level
	// own is the seconds of a rank's own work, and links those of its traffic.
	own, links float64
	unsure     bool
}

// costOf reports false where a rate that it needs is unknown.
func (p *Params) costOf(m record.Measurement, in bench.Scene) (c cost, known bool) {
	shape, sequence := torch.ShapeOf(m.Labels[labelModel]), float64(p.sequence())
	layers := bench.NumberOrZero(m.Labels[labelLayers])
	// This many bytes for each weight make so many GB for each TFLOP.
	perByte := 1e3 * shape.Weights(layers) / (sequence * shape.Operations(layers, sequence))
	c.unsure = sequence < leastSequence
	seconds := func(work float64, level bench.Level) float64 {
		c.unsure = c.unsure || level.Unsure
		return work / level.Value()
	}
	for _, device := range p.devicesOf(m, in) {
		gemm := p.OfCompute(in, device, gemmPercent)
		if own := seconds(1, gemm) + seconds(updateBytes*perByte, p.OfMemory(in, device, memoryPercent)); own > c.own {
			c.gemm, c.own = gemm, own
		}
	}
	within, between := p.fabric.WithinNode, p.fabric.BetweenNodes
	if p.OnNPU() {
		within, between = npuLinks, npuLinks
	}
	if m.Labels[labelPhase] == phaseSharded && len(p.DevicesIn(in.Host)) > 1 {
		c.links += seconds(shardedBytes*perByte, within(in))
	}
	if m.Labels[labelPhase] == phaseSharded && m.Labels[bench.LabelNodes] != "" {
		c.links += seconds(shardedBytes*perByte, between(in))
	}
	return c, c.own > 0 && !math.IsInf(c.own+c.links, 0)
}

// unknown keeps GPUs that are all equally slow from passing as each other's peers.
func unknown() bench.Level { return bench.Level{NoPeers: true, NeedsCeiling: true} }

func (p *Params) rateFloor(m record.Measurement, in bench.Scene) bench.Level {
	c, known := p.costOf(m, in)
	if !known {
		return unknown()
	}
	level := c.gemm
	level.Percent = bench.ToDigits(100/(c.own+c.links)/level.Reference, 3)
	return level.UnsureIf(c.unsure)
}

// scalingFloor is what a GPU at twice its own floor would keep, over links at their floor, less a quarter.
func (p *Params) scalingFloor(m record.Measurement, in bench.Scene) bench.Level {
	c, known := p.costOf(m, in)
	if !known {
		return unknown()
	}
	return leastPercent(bench.ToDigits(75*c.own/(c.own+2*c.links), 2)).UnsureIf(c.unsure)
}

// rankFloor is unsure where GPUs may differ by design.
func rankFloor(_ record.Measurement, in bench.Scene) bench.Level {
	level := leastPercent(50)
	for i, gpu := range in.Host.GPUs {
		level = level.UnsureIf(gpu.Name != in.Host.GPUs[0].Name || bench.Shared(&in.Host.GPUs[i]))
	}
	for _, npu := range in.Host.NPUs {
		level = level.UnsureIf(npu.Name != in.Host.NPUs[0].Name)
	}
	return level
}

func leastPercent(value float64) bench.Level {
	return bench.Level{Reference: value, Percent: 100, Basis: record.BasisAbsolute, NoPeers: true}
}
