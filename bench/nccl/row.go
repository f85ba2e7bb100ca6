package nccl

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// layout is where a table's header puts the columns.
type layout struct {
	// redop and root are -1 where there is no such column.
	redop, root int
	// groups are the time columns, out of place and in place.
	groups [2]int
	width  int
	// counts is false for the old "error" column, a deviation that is rarely zero.
	counts bool
	// cpuTime means that the time is the CPU's, from which no rate follows.
	cpuTime bool
}

// layoutOf gives nil for a header that it does not know.
func layoutOf(names []string) *layout {
	l := &layout{redop: slices.Index(names, "redop"), root: slices.Index(names, "root"), width: len(names)}
	found := 0
	for i := 3; i+3 < len(names) && found < 2; i++ {
		if strings.HasSuffix(names[i], "time") && names[i+1] == "algbw" && names[i+2] == "busbw" {
			l.groups[found], l.counts, l.cpuTime = i, names[i+3] == "#wrong", names[i] == "cputime"
			found++
		}
	}
	if found < 2 || max(l.redop, l.root) >= l.groups[0] {
		return nil
	}
	if names[len(names)-1] == "timestamp" {
		l.width++ // a date and a time
	}
	return l
}

type row struct {
	size int64
	kind kind
	// results are out of place, then in place. JSON may lack one.
	results [2]*result
}

// kind is what a run can repeat its sweep for.
type kind struct{ dataType, redop, root string }

// result holds a row's figures as printed, since their digits say how exact they are.
type result struct{ time, algbw, busbw, wrong string }

func isWord(field string) bool { return field[0] >= 'a' && field[0] <= 'z' }

func startsRow(fields []string) bool {
	return len(fields) >= 3 && isWord(fields[2]) && whole(fields[0]) >= 0 && whole(fields[1]) >= 0
}

func (r *run) dropPartial() {
	if r.partial != nil {
		r.cannotRead(strings.Join(r.partial, " "))
		r.partial = nil
	}
}

func (r *run) row(fields []string, cut bool) {
	r.dropPartial()
	// Some collectives leave the reduction blank.
	if l := r.layout; l != nil && l.redop >= 0 && l.redop < len(fields) && !isWord(fields[l.redop]) {
		fields = slices.Insert(fields, l.redop, "none")
	}
	r.partial = fields
	r.finishRow(cut)
}

// restOfRow takes the figures that follow a debug line.
func (r *run) restOfRow(fields []string, cut bool) {
	if _, ok := bench.Number(fields[0]); r.partial != nil && (ok || fields[0] == "N/A") {
		r.partial = append(r.partial, fields...)
		r.finishRow(cut)
	}
}

func (r *run) finishRow(cut bool) {
	l, fields := r.layout, r.partial
	switch {
	case l == nil || cut || len(fields) > l.width:
		r.dropPartial()
	case len(fields) == l.width:
		one := row{size: whole(fields[0]), kind: kind{dataType: fields[2]}}
		if l.redop >= 0 {
			one.kind.redop = fields[l.redop]
		}
		if l.root >= 0 {
			one.kind.root = fields[l.root]
		}
		for i, at := range l.groups {
			one.results[i] = &result{fields[at], fields[at+1], fields[at+2], fields[at+3]}
		}
		r.rows, r.partial = append(r.rows, one), nil
	}
}

// figure is a printed number, and half of its last digit.
type figure struct{ value, slack float64 }

func figureOf(word string) (figure, bool) {
	value, ok := bench.Number(word)
	// The tool rounds in binary, and single precision at worst.
	return figure{value, 0.5*bench.LastDigit(word) + 1e-5*value}, ok && value >= 0
}

// within reports whether the figure could have been printed for a value between two bounds.
func (f figure) within(least, most float64) bool {
	return f.value+f.slack >= least && f.value-f.slack <= most
}

// rates are a result's figures once they agree with each other.
type rates struct{ time, algbw, busbw figure }

// factors lists what bus bandwidth may be as a multiple of the algorithm's. It is empty where that is not known.
func factors(collective string, ranks int) []float64 {
	if collective == "" {
		return []float64{bench.BusFactor("all_reduce", ranks), bench.BusFactor("all_gather", ranks), 1}
	}
	// With one rank most factors are 0, so two tell whether the collective is known.
	if bench.BusFactor(collective, 2) > 0 {
		return []float64{bench.BusFactor(collective, ranks)}
	}
	return nil
}

// errDisagrees marks a row whose figures contradict each other.
var errDisagrees = errors.New("does not follow")

func reasonOf(err error) record.Reason {
	if errors.Is(err, errDisagrees) {
		return record.ReasonFiguresDisagree
	}
	return ""
}

// rates checks a result: the rate against size and time, and the bus rate against the rate.
func (r *run) rates(res *result, size int64, ranks int) (rates, error) {
	time, timeOK := figureOf(res.time)
	algbw, algOK := figureOf(res.algbw)
	busbw, busOK := figureOf(res.busbw)
	if !timeOK || !algOK || !busOK {
		return rates{}, fmt.Errorf("%s µs, %s and %s GB/s are not all measurements", res.time, res.algbw, res.busbw)
	}
	read, multiples := rates{time, algbw, busbw}, factors(r.collective, ranks)
	if len(multiples) == 0 {
		return read, nil
	}
	follows := func(bytes float64) bool {
		return algbw.within(bytes/1000/(time.value+time.slack), bytes/1000/max(time.value-time.slack, 1e-9))
	}
	// A program that does not name itself may be hypercube, which leaves out its own share.
	hypercube := r.collective == "" && follows(float64(size)*float64(ranks-1)/float64(ranks))
	if !r.layout.cpuTime && !follows(float64(size)) && !hypercube {
		return read, fmt.Errorf("algbw of %s GB/s %w from %d bytes in %s µs", res.algbw, errDisagrees, size, res.time)
	}
	for _, multiple := range multiples {
		if busbw.within(multiple*(algbw.value-algbw.slack), multiple*(algbw.value+algbw.slack)) {
			return read, nil
		}
	}
	return read, fmt.Errorf("busbw of %s GB/s %w from algbw of %s GB/s on %d ranks",
		res.busbw, errDisagrees, res.algbw, ranks)
}
