package collectivesoak

import (
	"fmt"
	"math"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/torch"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Work is the size of one product and of one sum in native/workloads/soak.py.
type Work struct {
	Product string
	Bytes   float64
}

// Work also gives the operations of one product. They are counted here, so that no log's own count is trusted.
func (p *Params) Work() (w Work, operations float64) {
	side, depth, bytes := 4096, 16384, 1<<30
	if p.OnCPU() {
		side, depth, bytes = 32, 64, 1<<16
	}
	return Work{fmt.Sprintf("%dx%dx%d", side, side, depth), float64(bytes)}, 2 * float64(side) * float64(side*depth)
}

// result is a rank's one line.
type result struct {
	Work
	Ranks, Products, Sums int
	Seconds               float64
	WrongProducts         *int `json:"wrong_products"`
	WrongSums             *int `json:"wrong_sums"`

	labels record.Labels
}

// Read implements bench.Benchmark.
func (p *Params) Read(step record.Step, outputs []bench.Output) bench.Reading {
	return p.ReadGroup(nil, step, outputs)
}

// ReadGroup implements bench.Collective.
func (p *Params) ReadGroup(_ []bench.Node, step record.Step, outputs []bench.Output) (r bench.Reading) {
	var results []result
	for i, process := range step.Processes {
		results = append(results, readNode(&r, process, outputs[i])...)
	}
	wrongSums := 0
	for _, one := range results {
		if *one.WrongProducts != 0 {
			r.AddWrong(one.labels, "%d of its products differ from the first", *one.WrongProducts)
		}
		if *one.WrongSums != 0 {
			wrongSums++
		}
	}
	if wrongSums > 0 {
		// A sum passes through every rank, so the one that got it wrong need not be the cause.
		r.AddWrong(nil, "all-reduce gave a wrong sum on %d of %d ranks", wrongSums, len(results))
	}
	if len(r.Problems) == 0 {
		p.measure(&r, results)
	}
	torch.ReadNetwork(&r, step, outputs)
	return r
}

func readNode(r *bench.Reading, process record.Process, output bench.Output) (results []result) {
	var own bench.Reading
	seen := map[string]bool{}
	whole := torch.Read(&own, process, output, func(d torch.Device, event string, one result) {
		switch {
		case event != "result":
		case seen[d.ID] || one.WrongProducts == nil || one.WrongSums == nil:
			own.Add(record.Incomplete, nil, "the result is not of the work that was planned")
		default:
			seen[d.ID], one.labels = true, d.Labels.With(record.Labels{bench.LabelNode: process.Node})
			results = append(results, one)
		}
	})
	if whole && len(results) < len(torch.DevicesOf(process)) {
		own.Add(record.Incomplete, nil, "there is no result")
	}
	torch.NameNode(&own, process)
	r.Merge(own, nil)
	return results
}

// measure takes the results of all ranks, node by node. A node's slowest GPU stands for it.
func (p *Params) measure(r *bench.Reading, results []result) {
	work, operations := p.Work()
	// Each rank starts its clock when it leaves a barrier, so its time may be a little under the longest.
	least := 0.9*p.Duration.Seconds() - 1
	for _, one := range results {
		if one.Work != work || one.Ranks != len(results) || one.Sums != results[0].Sums || one.Sums < 1 ||
			one.Products < one.Sums || one.Seconds <= max(least, 0) {
			r.Add(record.Incomplete, nil, "the result is not of the work that was planned")
			return
		}
	}
	slowest, longest := math.Inf(1), 0.0
	for i, one := range results {
		slowest, longest = min(slowest, float64(one.Products)*operations/one.Seconds/1e12), max(longest, one.Seconds)
		if node := one.labels[bench.LabelNode]; i+1 == len(results) || results[i+1].labels[bench.LabelNode] != node {
			r.Measure(p.rate(), slowest, record.Labels{bench.LabelNode: node})
			slowest = math.Inf(1)
		}
	}
	if ranks := float64(len(results)); ranks > 0 {
		r.Measure(p.busbw(), float64(results[0].Sums)*work.Bytes/longest/1e9*2*(ranks-1)/ranks, nil)
	}
}
