package soak

import (
	"math"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// patience is how many seconds a process may take to start and stop, beside its work.
const patience = 120

// history is what one process printed.
type history struct {
	device, start *line
	// tallies holds the progress lines and the result, in order.
	tallies            []tally
	ended, unsupported bool
}

// Read implements bench.Benchmark.
func (p *Params) Read(step record.Step, outputs []bench.Output) bench.Reading {
	var together float64
	for i, process := range step.Processes {
		if onGPU(process) {
			together = max(together, endOf(outputs[i].Exit))
		}
	}
	return bench.ReadEach(step, outputs, func(process record.Process, output bench.Output) bench.Reading {
		if !onGPU(process) {
			return p.readHostLoad(process, output, together)
		}
		var r bench.Reading
		h := readHistory(&r, output.Stdout)
		if h.unsupported {
			r.AddFix(record.Incomplete, nil, "Choose another type.", "this GPU has no %s matrix product", p.Type)
		}
		h.checkArithmetic(&r)
		bench.LocateWrongSM(&r, output.Stdout)
		if !h.unsupported && r.Status() != record.Fail {
			p.checkProgress(&r, h, step, output.Exit)
		}
		if r.Status() == record.Pass {
			p.checkCoverage(&r, h, process)
		}
		if r.Status() == record.Pass {
			p.measureRates(&r, h)
		} else if output.Exit.CutOff() && r.Status() != record.Fail {
			p.measureCutOff(&r, h, process)
		}
		return r
	})
}

// leastSeconds of work give a mean rate in which the start does not matter. Not calibrated.
const leastSeconds = 10

// measureCutOff gives the rates of a soak that was stopped, so that stopping a slow one does not hide it.
// The start is compared with the end only after half of the time, since a cold GPU is faster.
func (p *Params) measureCutOff(r *bench.Reading, h history, process record.Process) {
	last, asked := h.last(), process.Devices.GPUs
	if h.device == nil || len(asked) != 1 || asked[0].UUID != h.device.UUID ||
		h.start == nil || !h.start.hasShape() || h.start.Type != p.Type || last.Seconds < leastSeconds {
		return
	}
	if last.Seconds < p.seconds()/2 {
		r.Measure(p.metric(meanRate), h.start.rate(tally{}, last), nil)
		return
	}
	p.measureRates(r, h)
}

func readHistory(r *bench.Reading, stdout string) history {
	var h history
	bench.ReadEvents(r, stdout, func(event string, l line) {
		switch {
		case event == "device" && h.device == nil:
			h.device = new(l)
			r.Fact("cuda_driver", l.CUDADriver)
			r.Fact("cublaslt", l.CuBLASLt)
		case event == "start" && h.start == nil:
			h.start = new(l)
		case event == "progress" || event == "result":
			if last := h.last(); h.ended || l.Seconds < last.Seconds || l.Products < last.Products {
				r.Add(record.Incomplete, nil, "the counts at %g s do not follow from those before them", l.Seconds)
			}
			h.tallies, h.ended = append(h.tallies, l.tally), event == "result"
		case event == "unsupported":
			h.unsupported = true
		case event == "device" || event == "start":
			r.Add(record.Incomplete, nil, "the output has a second %s line", event)
		}
	})
	return h
}

func (h history) last() tally {
	if len(h.tallies) == 0 {
		return tally{}
	}
	return h.tallies[len(h.tallies)-1]
}

// checkArithmetic looks at every line, since a run that was killed has no result.
func (h history) checkArithmetic(r *bench.Reading) {
	if h.start != nil && h.start.wrongProducts() > 0 {
		r.AddWrong(nil, "wrong arithmetic: the first product differs from the reference")
	}
	if first := slices.IndexFunc(h.tallies, func(t tally) bool { return t.wrongProducts() > 0 }); first >= 0 {
		var wrong int64
		for _, t := range h.tallies {
			wrong = max(wrong, t.wrongProducts())
		}
		r.AddWrong(nil, "wrong arithmetic in %d of %d compared products, first seen after %.0f s",
			wrong, h.last().Compared, h.tallies[first].Seconds)
	}
}

// checkProgress fails a GPU that had the time to work and did not.
func (p *Params) checkProgress(r *bench.Reading, h history, step record.Step, exit record.Exit) {
	const fix = "Look in `dmesg` for an Xid of this GPU."
	// A slow GPU may finish no product between two lines, so the wait allowed follows from its best pace.
	var moved tally
	var idle, idleFrom float64
	pace := math.Inf(1)
	for _, t := range h.tallies {
		if wait := t.Seconds - moved.Seconds; wait > idle {
			idle, idleFrom = wait, moved.Seconds
		}
		if t.Products > moved.Products {
			pace, moved = min(pace, (t.Seconds-moved.Seconds)/float64(t.Products-moved.Products)), t
		}
	}
	// A GPU that hangs prints nothing more, and only the process's length shows it.
	var ran float64
	if exit.Seconds != nil && (exit.Ending == record.TimedOut || exit.Ending == record.Interrupted) {
		ran = *exit.Seconds
	} else if exit.Ending == record.TimedOut {
		ran = step.DeadlineSeconds
	}
	hung := h.device != nil && !h.ended && ran-moved.Seconds > patience
	switch {
	case moved.Products == 0 && (h.ended || hung || idle > patience):
		r.AddFix(record.Fail, nil, fix, "the GPU did no work in %.0f s", max(idle, ran))
	case hung:
		r.AddFix(record.Fail, nil, fix,
			"the GPU stopped making progress after %.0f s, though its process was left to run for %.0f s",
			moved.Seconds, ran)
	case idle > max(5, 3*p.interval(), 20*pace):
		r.AddFix(record.Fail, nil, fix, "the GPU stopped making progress for %.0f s, after %.0f s", idle, idleFrom)
	// After its full time, the error may only be that another program came to share the GPU.
	case h.start != nil && moved.Seconds < p.seconds() &&
		exit.Ending == record.Exited && exit.Code != nil && *exit.Code == exitError:
		r.AddFix(record.Fail, nil, fix, "the GPU stopped with an error under load, after %.0f s", moved.Seconds)
	}
}

// exitError is the program's exit code when a CUDA call fails.
const exitError = 2

// checkCoverage checks that a run with no fault did all that was asked of it.
func (p *Params) checkCoverage(r *bench.Reading, h history, process record.Process) {
	last, asked := h.last(), process.Devices.GPUs
	switch {
	case !h.ended:
		r.Add(record.Incomplete, nil, "there is no result")
	case h.device == nil || len(asked) != 1 || asked[0].UUID != h.device.UUID:
		r.Add(record.Incomplete, nil, "the program did not run on the GPU that it was given")
	case h.start == nil || !h.start.hasShape() || h.start.Wrong == nil ||
		float64(h.start.Checked) < float64(h.start.M)*float64(h.start.N):
		r.Add(record.Incomplete, nil, "the first product was not checked in full against the reference")
	case h.start.Type != p.Type:
		r.Add(record.Incomplete, nil, "it ran %q, not the %s that was asked for", h.start.Type, p.Type)
	case last.Compared != last.Products:
		r.Add(record.Incomplete, nil, "%d of %d products were compared", last.Compared, last.Products)
	case last.Wrong == nil || last.WrongProducts == nil:
		r.Add(record.Incomplete, nil, "the result does not say whether any product was wrong")
	case last.Seconds < p.seconds():
		r.Add(record.Incomplete, nil, "it ran for %g s, short of the %g s that were asked for",
			last.Seconds, p.seconds())
	}
}

// measureRates compares the first tenth of the step with the last, each widened to the next progress line.
func (p *Params) measureRates(r *bench.Reading, h history) {
	last := h.last()
	var head, tail tally
	for _, t := range h.tallies {
		if head.Products == 0 && t.Seconds >= last.Seconds/10 {
			head = t
		}
		if t.Seconds <= last.Seconds*9/10 && t.Products < last.Products {
			tail = t
		}
	}
	r.Measure(p.metric(meanRate), h.start.rate(tally{}, last), nil)
	if head.Seconds > tail.Seconds {
		r.Add(record.Incomplete, nil,
			"there are too few progress lines to compare the start with the end: soak for longer")
		return
	}
	p.measureEnds(r, h.start.rate(tally{}, head), h.start.rate(tail, last), nil)
}

func (p *Params) measureEnds(r *bench.Reading, start, end float64, labels record.Labels) {
	r.Measure(p.metric(startRate), start, labels)
	r.Measure(p.metric(endRate), end, labels)
	r.Measure(p.metric(rateKept), 100*end/start, labels)
}
