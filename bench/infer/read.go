package infer

import (
	"strconv"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/torch"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// mostDifference is infer.py's TOLERANCE.
const mostDifference = 0.2

type times struct{ Min, Median, P95, Max float64 }

// holds reports whether the times are in order, and could have this mean.
func (t times) holds(mean float64) bool {
	const rounding = 1.0001
	return 0 < t.Min && t.Min <= t.Median && t.Median <= t.P95 && t.P95 <= t.Max &&
		t.Min <= mean*rounding && mean <= t.Max*rounding
}

// line is the result of one batch size. A round is one prefill and the decoding that follows it.
type line struct {
	Work
	Batch, Rounds int
	Seconds       float64
	DecodeSeconds float64 `json:"decode_seconds"`
	FirstToken    times   `json:"first_token_seconds"`
	BetweenTokens times   `json:"between_tokens_seconds"`
	Difference    *float64
	UnlikeRounds  *int `json:"unlike_rounds"`
}

// Test implements torch.Result.
func (l line) Test() record.Labels {
	return record.Labels{labelBatch: strconv.Itoa(l.Batch), labelLayers: strconv.Itoa(l.Layers)}
}

// Rates come from the mean times, so that a stall lowers them.
func (l line) step() float64    { return l.DecodeSeconds / float64(l.Rounds) / float64(l.NewTokens-1) }
func (l line) prefill() float64 { return (l.Seconds - l.DecodeSeconds) / float64(l.Rounds) }

func (l line) weightRate() float64 { return l.WeightBytes() / l.step() / 1e9 }
func (l line) prefillRate() float64 {
	return float64(l.Batch) * l.PrefillOperations() / l.prefill() / 1e12
}

// Read implements bench.Benchmark.
func (p *Params) Read(step record.Step, outputs []bench.Output) bench.Reading {
	tests := []record.Labels{line{Work: p.Work(), Batch: 1}.Test(), line{Work: p.Work(), Batch: 32}.Test()}
	var finished []record.Labels
	r := torch.ReadEach(step, outputs, tests, func(r *bench.Reading, labels record.Labels, l line) {
		if l.Batch == 32 {
			finished = append(finished, labels)
		}
		p.judge(r, labels, l)
	})
	p.HoldToPeers(&r, finished)
	torch.ReadFallback(&r, outputs)
	return r
}

func (p *Params) judge(r *bench.Reading, labels record.Labels, l line) {
	switch {
	case l.Work != p.Work() || l.Rounds < 3 || l.Seconds < 0.999*p.Duration.Seconds() || l.UnlikeRounds == nil:
		r.Add(record.Incomplete, labels, "the result is not of the work that was planned")
	case !torch.Matches(r, labels, l.Difference, mostDifference):
	case *l.UnlikeRounds != 0:
		r.AddWrong(labels, "silent corruption: the same prompts got other answers in %d of %d rounds",
			*l.UnlikeRounds, l.Rounds)
	case !l.FirstToken.holds(l.prefill()) || !l.BetweenTokens.holds(l.step()):
		r.AddCoded(record.Incomplete, record.ReasonFiguresDisagree, labels, "",
			"the times of the tokens do not add up to %d rounds in %g s", l.Rounds, l.Seconds)
	default:
		r.Measure(p.weights(), l.weightRate(), labels)
		r.Measure(p.tokens(), float64(l.Batch)/l.step(), labels)
		r.Measure(betweenTokens(), 1e6*l.BetweenTokens.Median, labels)
		r.Measure(betweenTokensP95(), 1e6*l.BetweenTokens.P95, labels)
		r.Measure(p.prefill(), l.prefillRate(), labels)
		r.Measure(firstToken(), 1e6*l.FirstToken.Median, labels)
	}
}

// Examine implements bench.Examiner.
func (p *Params) Examine(a bench.Auditor, ran bench.Ran) {
	torch.ExamineNPUs(a, ran, metricPrefill, "prefill")
	torch.Examine(a, ran, func(gpu string, l line) float64 {
		if gpu != "" && l.Work == p.Work() && l.step() > 0 && l.prefill() > 0 {
			a.Under(gpu, "decoding", l.weightRate(), a.Memory(gpu, l.WeightBytes()))
			a.Compute(gpu, bench.ComputeClaim{Type: "bf16", What: "prefill", Rate: l.prefillRate(), Slack: bench.Slack})
		}
		return l.Seconds
	})
}
