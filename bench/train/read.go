package train

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/torch"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/binding"
)

// line is a "digest" or a "result". A loss that is not finite is nil.
type line struct {
	Event, Phase, Model, Seed, Digest      string
	Repeat, Layers, Sequence, Steps, Ranks int
	Seconds, TFLOPS                        float64
	Losses                                 []*float64
	LastLoss                               *float64 `json:"last_loss"`
	NotFinite                              int      `json:"not_finite"`
	Tokens                                 float64  `json:"tokens_per_second"`
	StepSeconds                            times    `json:"step_seconds"`
	ComputeSeconds                         times    `json:"compute_seconds"`
}

type times struct{ Min, Median, P95 float64 }

// rank is all that one device printed.
type rank struct {
	// labels name its device, and in a group its node.
	labels record.Labels
	model  string
	// software is what it said of its libraries, and digest the one that it repeated, if it did.
	software, digest string
	// whole is false if its process has a problem that explains whatever is lacking.
	whole   bool
	digests []line
	results map[test]line
}

type test struct{ phase, model string }

// String names the rank in a message.
func (k *rank) String() string { return k.labels.String() }

// node is "" outside a group.
func (k *rank) node() string { return k.labels[bench.LabelNode] }

// kind is equal for the like devices of one node.
func (k *rank) kind() string { return k.node() + " " + k.model }

// Read implements bench.Benchmark.
func (p *Params) Read(step record.Step, outputs []bench.Output) bench.Reading {
	r, _ := p.read(step, outputs)
	return r
}

// read is for one node or a group.
func (p *Params) read(step record.Step, outputs []bench.Output) (r bench.Reading, ranks []*rank) {
	for i, process := range step.Processes {
		ranks = append(ranks, readRanks(&r, process, outputs[i])...)
	}
	across := len(step.Processes) > 1
	phases := strings.Split(binding.Flag(step.Processes[0], "--phases"), ",")
	switch {
	case !slices.Contains(phases, phaseDigest):
	case p.OnNPU():
		p.judgeNPUDigests(&r, ranks, across)
	default:
		p.judgeDigests(&r, ranks, across)
	}
	for _, model := range p.models() {
		var alone, sharded []result
		if slices.Contains(phases, phaseAlone) {
			alone = p.soundResults(&r, ranks, test{phaseAlone, model})
		}
		if slices.Contains(phases, phaseSharded) {
			sharded = p.soundResults(&r, ranks, test{phaseSharded, model})
		}
		// Each node's own suite has its GPUs' figures.
		for i := 0; i < len(alone) && !across; i++ {
			p.measure(&r, alone[i].line, alone[i].test().With(alone[i].rank.labels))
		}
		if len(sharded) > 0 && len(sharded) == len(ranks) {
			p.measureSharded(&r, alone, sharded)
		}
	}
	torch.ReadFallback(&r, outputs)
	return r, ranks
}

func readRanks(r *bench.Reading, process record.Process, output bench.Output) (ranks []*rank) {
	var node record.Labels
	if process.Node != "" {
		node = record.Labels{bench.LabelNode: process.Node}
	}
	byID := map[string]*rank{}
	for _, d := range torch.DevicesOf(process) {
		byID[d.ID] = &rank{labels: d.Labels.With(node), results: map[test]line{}}
		ranks = append(ranks, byID[d.ID])
	}
	var own bench.Reading
	whole := torch.Read(&own, process, output, func(d torch.Device, event string, l line) {
		k, t := byID[d.ID], test{l.Phase, l.Model}
		k.model = d.Model
		switch _, twice := k.results[t]; {
		case event == phaseDigest:
			k.digests = append(k.digests, l)
		case event == "result" && twice:
			own.Add(record.Incomplete, d.Labels, "the output has two results for %s, %s", l.Model, l.Phase)
		case event == "result":
			k.results[t] = l
		}
	})
	for _, k := range ranks {
		k.whole, k.software = whole, softwareOf(own.Facts)
	}
	if node != nil {
		torch.NameNode(&own, process)
	}
	r.Merge(own, nil)
	return ranks
}

// result is a line that holds what was planned, with a finite loss.
type result struct {
	line
	rank *rank
}

func (l line) test() record.Labels {
	return record.Labels{labelModel: l.Model, labelLayers: strconv.Itoa(l.Layers), labelPhase: l.Phase}
}

// resultsOf gives the sound results of one test, and reports the others.
func (p *Params) resultsOf(r *bench.Reading, ranks []*rank, t test) (results []result) {
	together := 1
	if t.phase == phaseSharded {
		together = len(ranks)
	}
	broken := slices.DeleteFunc(slices.Clone(ranks), func(k *rank) bool {
		l, has := k.results[t]
		return !has || l.NotFinite == 0 && l.LastLoss != nil
	})
	if len(broken) > 1 && t.phase == phaseSharded {
		// A bad gradient reaches every rank.
		r.AddWrong(nil, "the loss of %s is not finite on %d of %d ranks that trained together",
			t.model, len(broken), len(ranks))
		return nil
	}
	for _, k := range broken {
		r.AddWrong(k.labels, "the loss of %s, %s, is not finite", t.model, t.phase)
	}
	for _, k := range ranks {
		switch l, has := k.results[t]; {
		case !has && k.whole:
			r.Add(record.Incomplete, k.labels, "the output has no result for %s, %s", t.model, t.phase)
		case !has || slices.Contains(broken, k) || len(broken) > 0 && t.phase == phaseSharded:
		case !p.asPlanned(l, together):
			r.Add(record.Incomplete, k.labels, "the result for %s, %s, is not of the work that was planned",
				t.model, t.phase)
		case !l.addsUp():
			r.AddCoded(record.Incomplete, record.ReasonFiguresDisagree, k.labels, "",
				"the rates of %s, %s, do not follow from its %d steps in %g s", t.model, t.phase, l.Steps, l.Seconds)
		default:
			results = append(results, result{l, k})
		}
	}
	return results
}

func (p *Params) asPlanned(l line, ranks int) bool {
	// The time between steps is not counted.
	const leastTimed = 0.5
	return l.Sequence == p.sequence() && l.Ranks == ranks && l.Layers > 0 && (p.Layers == 0 || l.Layers == p.Layers) &&
		l.Steps > 0 && l.Seconds >= leastTimed*p.Duration.Seconds() &&
		l.StepSeconds.Median > 0 && l.ComputeSeconds.Median > 0
}

func (l line) addsUp() bool {
	near := func(a, b float64) bool { return math.Abs(a-b) <= 0.001*b }
	sequence := float64(l.Sequence)
	return near(l.Tokens, float64(l.Steps)*sequence/l.Seconds) &&
		near(l.TFLOPS, l.Tokens*torch.ShapeOf(l.Model).Operations(float64(l.Layers), sequence)/1e12)
}

func (p *Params) measure(r *bench.Reading, l line, labels record.Labels) {
	r.Measure(p.rate(), l.TFLOPS, labels)
	r.Measure(p.tokens(), l.Tokens, labels)
	r.Measure(spread(), 100*(l.StepSeconds.P95-l.StepSeconds.Min)/l.StepSeconds.Median, labels)
}
