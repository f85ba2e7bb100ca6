package nccl

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

const oneRank = "bus bandwidth is not applicable with one GPU"

// judge turns one run into measurements and problems.
type judge struct {
	*bench.Reading
	run    *run
	labels record.Labels
	// foreign marks a log made elsewhere. All its figures are given, and any
	// error in it is a failure, but its options are not checked.
	foreign bool
}

// ifOurs gives the status of something that is wrong in our own step, but allowed in a log made elsewhere.
func (j *judge) ifOurs(otherwise record.Status) record.Status {
	if j.foreign {
		return otherwise
	}
	return record.Incomplete
}

func (j *judge) all() {
	r := j.run
	j.facts()
	if why := r.failure; why != "" {
		if r.debug.warning != "" {
			why += "; NCCL warned: " + r.debug.warning
		}
		status := record.Incomplete
		if j.foreign {
			status = record.Fail
		}
		j.Add(status, j.labels, "%s", why)
	}
	j.wrongValues()
	if r.tooSlow {
		j.Add(record.Fail, j.labels,
			"the average bus bandwidth, %s GB/s, is below the minimum that the run was given", r.average)
	}
	if r.unreads > 0 {
		j.Add(record.Incomplete, j.labels, "%s cannot be read, starting with: %s",
			text.Count(r.unreads, "line"), r.unread)
	}
	ended := r.outOfBounds != "" && r.average != "" && (r.concluded || !r.announced)
	switch {
	case len(r.rows) == 0 && r.failure == "":
		j.Add(record.Incomplete, j.labels, "the output holds no result")
	case len(r.rows) == 0:
	case r.settings == nil || len(r.ranks) == 0:
		j.Add(record.Incomplete, j.labels,
			"the rows cannot be checked without the lines that give the run's options and ranks")
	default:
		j.rows(ended)
	}
	if !ended && len(r.rows) > 0 {
		j.Add(record.Incomplete, j.labels, "the output stops before its end marker")
	}
}

func (j *judge) facts() {
	r := j.run
	for key, value := range map[string]string{
		name: r.version, "nccl": r.debug.version, "nvls_channels": r.debug.nvlsChannels,
		"transport": strings.Join(r.debug.transports, ", "),
	} {
		if value != "" {
			j.Fact(key, value)
		}
	}
	if len(r.ranks) > 0 {
		j.Fact("ranks", strconv.Itoa(r.count(r.ranks)))
	}
}

func (r *run) isWrong(res *result) bool {
	if res == nil || !r.layout.counts {
		return false
	}
	count, ok := bench.Number(res.wrong)
	return ok && count != 0
}

func (j *judge) wrongValues() {
	r := j.run
	var first *row
	count := 0
	for i, one := range r.rows {
		if r.isWrong(one.results[0]) || r.isWrong(one.results[1]) {
			count++
			if first == nil {
				first = &r.rows[i]
			}
		}
	}
	if first != nil {
		j.AddWrong(j.labels, "wrong values in %s, first at %s", text.Count(count, "row"), manifests.Size(first.size))
	} else if r.outOfBounds != "" && r.outOfBounds != "0" {
		j.AddWrong(j.labels, "wrong values: %s out of bounds", r.outOfBounds)
	}
}

// rows measures the rows that fit the sweep and whose figures agree.
func (j *judge) rows(ended bool) {
	r := j.run
	// A split run measures each group by itself, and prints the first.
	ranks := r.count(slices.DeleteFunc(slices.Clone(r.ranks), func(one rank) bool {
		return one.group != r.ranks[0].group
	}))
	s := newSweep(r, ranks)
	kinds := slices.ContainsFunc(r.rows, func(one row) bool { return one.kind != r.rows[0].kind })
	type point struct {
		kind
		size int64
	}
	cycles, before := map[point]int{}, len(j.Measurements)
	j.Measurements = slices.Grow(j.Measurements, 2*len(r.rows))
	var total figure
	results, bad, unchecked := 0, 0, !r.settings.checked
	reject := func(code record.Reason, format string, args ...any) {
		bad++
		if bad <= 3 {
			j.AddCoded(record.Incomplete, code, j.labels, "", format, args...)
		}
	}
	for _, one := range r.rows {
		size, again, ok := s.place(one.size)
		if !ok || again && !j.foreign {
			reject("", "a row of %s does not belong there in the sweep", manifests.Size(one.size))
			continue
		}
		at := point{one.kind, size}
		cycles[at]++
		var read [2]*rates
		for place, res := range one.results {
			if res == nil {
				continue
			}
			got, err := r.rates(res, one.size, ranks)
			if _, number := bench.Number(res.wrong); err != nil {
				reject(reasonOf(err), "at %s, %v", manifests.Size(size), err)
				ok = false
			} else if !number && res.wrong != "N/A" {
				reject("", "at %s, the check of the data gives %q", manifests.Size(size), res.wrong)
				ok = false
			}
			// Some collectives are never checked in place.
			unchecked = unchecked || place == 0 && res.wrong == "N/A"
			ok = ok && !r.isWrong(res)
			read[place], total, results = &got, figure{total.value + got.busbw.value,
				total.slack + got.busbw.slack}, results+1
		}
		// A size too small to share among the ranks moves nothing.
		if ok && one.size > 0 {
			j.measure(read, ranks, j.rowLabels(one.kind, size, kinds, cycles[at]))
		}
	}

	if s.end(); s.missing > 0 && ended {
		j.Add(record.Incomplete, j.labels, "there is no result for %s", manifests.Size(s.missing))
	}
	if s.dropped() && ended {
		j.Add(j.ifOurs(record.Warn), j.labels,
			"the largest size was reduced from %s to at most %s for lack of GPU memory",
			manifests.Size(s.max), manifests.Size(s.last))
	}
	if unchecked {
		j.Add(j.ifOurs(record.Note), j.labels, "the data was not checked")
	}
	if ranks == 1 && j.foreign {
		j.Add(record.Note, j.labels, oneRank)
	}
	if len(j.Measurements) == before && bad == 0 {
		j.Add(record.Incomplete, j.labels, "no row holds a figure that can be used")
	}
	if ended && bad+r.unreads == 0 && s.missing == 0 && ranks > 1 {
		j.average(total.value/float64(results), total.slack/float64(results))
	}
}

// rowLabels tells apart the sweeps of a run that has several.
func (j *judge) rowLabels(k kind, size int64, kinds bool, cycle int) record.Labels {
	labels := j.labels.With(nil)
	labels[bench.LabelSize] = strconv.FormatInt(size, 10)
	if kinds {
		labels["type"], labels["redop"], labels["root"] = k.dataType, k.redop, k.root
	}
	if cycle > 1 {
		labels["cycle"] = strconv.Itoa(cycle)
	}
	return labels
}

// measure gives a row's figures one map of labels between them, which keeps a long log small.
func (j *judge) measure(read [2]*rates, ranks int, labels record.Labels) {
	add := func(metric, unit string, f figure) {
		j.Measurements = append(j.Measurements, record.Measurement{
			Metric: metric, Value: bench.Round(f.value), Unit: unit, Labels: labels,
		})
	}
	if out := read[0]; out != nil {
		if ranks > 1 {
			add("busbw", manifests.GBps, out.busbw)
		}
		if !j.run.layout.cpuTime {
			add("time", manifests.Microseconds, out.time)
		}
		if j.foreign {
			add("algbw", manifests.GBps, out.algbw)
		}
	}
	// With one rank, an in-place collective moves no data, so its printed rate means nothing.
	if in := read[1]; in != nil && ranks > 1 && j.foreign {
		add("busbw_in_place", manifests.GBps, in.busbw)
	}
}

// average compares the mean in the footer with the mean of the rows.
func (j *judge) average(mean, slack float64) {
	printed, ok := figureOf(j.run.average)
	// It has six digits, less any zeros at the end.
	printed.slack = 1e-5*printed.value + 1e-6
	if !ok || !printed.within(mean-slack, mean+slack) {
		j.AddCoded(record.Incomplete, record.ReasonFiguresDisagree, j.labels, "",
			"the average bus bandwidth is given as %s GB/s, but the rows average %.2f", j.run.average, mean)
	} else if j.foreign && j.run.outOfBounds == "0" {
		j.Measure(bench.Metric{Name: "busbw_average", Unit: manifests.GBps}, printed.value, j.labels)
	}
}
