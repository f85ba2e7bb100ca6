package hccl

import (
	"math"
	"strconv"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Read implements bench.Benchmark.
func (p *Params) Read(step record.Step, outputs []bench.Output) bench.Reading {
	return p.read(step.Processes, outputs[0])
}

// ReadGroup implements bench.Collective. mpirun prints for all nodes.
func (p *Params) ReadGroup(_ []bench.Node, step record.Step, outputs []bench.Output) bench.Reading {
	r := p.read(bench.InRankOrder(step.Processes), bench.InRankOrder(outputs)[0])
	r.CheckRanks(step, outputs)
	return r
}

// read judges a planned run by its output alone, since the tool can exit 0 after it has failed.
func (p *Params) read(processes []record.Process, output bench.Output) bench.Reading {
	var places []record.Labels
	for _, process := range processes {
		for _, id := range process.Devices.NPUs {
			place := record.Labels{bench.LabelNPU: strconv.Itoa(id)}
			if process.Node != "" {
				place[bench.LabelNode] = process.Node
			}
			places = append(places, place)
		}
	}

	var own, all bench.Reading
	runs := parse(bench.Lines(output.Stdout))
	for _, r := range runs {
		var blamed record.Labels
		// A bad part spoils the result of every rank that its data reaches, so only a lone rank points at itself.
		if len(runs) == 1 && len(r.wrongRanks) == 1 && r.wrongRanks[0] < len(places) {
			blamed = places[r.wrongRanks[0]]
		}
		r.faults(&own, blamed)
	}
	switch r := runs[0]; {
	case len(runs) > 1:
		own.AddFix(record.Incomplete, nil, "Build hccl_test with the Open MPI that is in the image.",
			"the output holds %s, as when each rank runs alone", text.Count(len(runs), "run"))
	case r.opened && r.iterations != int64(p.Iterations):
		own.Add(record.Incomplete, nil, "it ran %d iterations, not %d", r.iterations, p.Iterations)
	default:
		r.collective, r.ranks = processes[0].Labels[bench.LabelCollective], len(places)
		if r.measure(&own, p.sizes()) {
			own.Add(record.Incomplete, nil, "the data was not checked")
		}
		own.Fact("ranks", strconv.Itoa(r.ranks))
	}
	all.Merge(own, processes[0].Labels)
	return all
}

// readLog reads a log that was made elsewhere.
func readLog(lines []string) (all bench.Reading) {
	runs := parse(lines)
	for i, r := range runs {
		var own bench.Reading
		r.faults(&own, nil)
		if r.measure(&own, r.ownSizes()) {
			own.Add(record.Note, nil, "the data was not checked")
		}
		labels := record.Labels{}
		if r.collective != "" {
			labels[bench.LabelCollective] = r.collective
		} else if len(r.rows) > 0 {
			own.AddFix(record.Note, nil, "Put the mpirun command on the line before the output.",
				"the output names neither the collective nor the number of ranks, which bus bandwidth needs")
		}
		if len(runs) > 1 {
			labels["run"] = strconv.Itoa(i + 1)
		}
		all.Merge(own, labels)
	}
	return all
}

// ownSizes gives the sizes of a log's rows. The output has no end marker, so it adds
// the next size if the sweep's last step shows that one was still to come.
func (r *run) ownSizes() (sizes []int64) {
	for _, one := range r.rows {
		sizes = append(sizes, one.size)
	}
	n := len(sizes)
	switch {
	case n == 1 && r.last > r.first:
		return append(sizes, r.last)
	case n < 2 || sizes[n-2] <= 0 || sizes[n-1] <= sizes[n-2]:
		return sizes
	}
	next := float64(sizes[n-1]) * float64(sizes[n-1]) / float64(sizes[n-2])
	if n > 2 && sizes[n-1]-sizes[n-2] == sizes[n-2]-sizes[n-3] {
		next = float64(2*sizes[n-1] - sizes[n-2])
	}
	if next <= float64(r.last) {
		sizes = append(sizes, int64(next))
	}
	return sizes
}

// faults reports what went wrong on any rank. The table shows only the check of the first.
func (r *run) faults(into *bench.Reading, blamed record.Labels) {
	switch {
	case len(r.wrongRanks) > 0:
		into.AddWrong(blamed, "wrong values on %s, first on rank %d",
			text.Count(len(r.wrongRanks), "rank"), r.wrongRanks[0])
	case r.wrong:
		into.AddWrong(nil, "the check of the results failed")
	}
	if r.failure != "" {
		into.Add(record.Incomplete, nil, "%s", r.failure)
	}
	if r.unread != "" {
		into.Add(record.Incomplete, nil, "a row is in a layout that is not known: %s", r.unread)
	}
}

// measure needs one row for each size, in order. It reports whether the data of any went unchecked.
func (r *run) measure(into *bench.Reading, sizes []int64) (unchecked bool) {
	if !r.opened || len(r.rows) == 0 {
		if r.failure == "" {
			into.Add(record.Incomplete, nil, "the output holds no result of hccl_test")
		}
		return false
	}
	for i, one := range r.rows {
		// The tool rounds the first size down to share it among the ranks, and doubles that in single precision.
		if i >= len(sizes) || one.size <= sizes[i]/2 || one.size > sizes[i]+sizes[i]/100 {
			into.Add(record.Incomplete, nil, "a row of %s does not belong there in the sweep", manifests.Size(one.size))
			return unchecked
		}
		unchecked = unchecked || one.check == "NULL"
		// The speed of a collective that gives wrong data means nothing.
		if !r.wrong {
			r.measureRow(into, one, record.Labels{bench.LabelSize: strconv.FormatInt(sizes[i], 10)})
		}
	}
	if len(r.rows) < len(sizes) {
		into.Add(record.Incomplete, nil, "there is no result for %s", manifests.Size(sizes[len(r.rows)]))
	}
	return unchecked
}

func (r *run) measureRow(into *bench.Reading, one row, labels record.Labels) {
	micros, timed := bench.Number(one.micros)
	printed, rated := bench.Number(one.algbw)
	if !timed || !rated || micros <= 0 {
		into.Add(record.Incomplete, labels, "%s µs and %s GB/s are not both measurements", one.micros, one.algbw)
		return
	}
	rate := float64(one.size) / micros / 1e3
	// alltoall pads each rank's share, which the size does not show.
	slack := printed*(0.01+bench.LastDigit(one.micros)/micros+512*float64(r.ranks)/float64(one.size)) +
		bench.LastDigit(one.algbw)
	// The program counts in GB, and the example in its manual in GiB.
	if math.Abs(printed-rate) > slack && math.Abs(printed-rate*1e9/(1<<30)) > slack {
		into.AddCoded(record.Incomplete, record.ReasonFiguresDisagree, labels, "",
			"%s GB/s does not follow from %d bytes in %s µs", one.algbw, one.size, one.micros)
		return
	}
	if factor := bench.BusFactor(r.collective, r.ranks); r.ranks > 1 && factor > 0 {
		into.Measure(busBandwidth(), bench.ToDigits(rate*factor, 6), labels)
	}
	into.Measure(ownBandwidth(), printed, labels)
	into.Measure(duration(), micros, labels)
}
