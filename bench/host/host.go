// Package host plans and reads the benchmarks that are built into the
// appliance's binary: memory bandwidth, a CPU matrix product, and TCP loopback.
package host

import (
	"slices"
	"strconv"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// line holds the fields of all the "setup" and "result" events.
type line struct {
	Threads    int    `json:"threads"`
	ArrayBytes int64  `json:"array_bytes"`
	CacheBytes int64  `json:"cache_bytes"`
	NodeCPUs   int    `json:"node_cpus"`
	Vector     string `json:"vector"`

	Kernel     string `json:"kernel"`
	Elements   int64  `json:"elements"`
	N          int    `json:"n"`
	Tile       int    `json:"tile"`
	Tiles      int64  `json:"tiles"`
	Test       string `json:"test"`
	Bytes      int64  `json:"bytes"`
	RoundTrips int64  `json:"round_trips"`

	Seconds float64 `json:"seconds"`
	Checked int64   `json:"checked"`
	Wrong   *int64  `json:"wrong"`

	CPUs          []thread `json:"cpus"`
	InputsChanged bool     `json:"inputs_changed"`
}

func checkDuration(duration manifests.Duration) error {
	return bench.InRange("duration", duration, manifests.Duration(10*time.Millisecond), manifests.Duration(time.Hour))
}

func process(benchmark string, duration manifests.Duration, seed uint64, flags ...string) record.Process {
	return record.Process{Name: benchmark, Image: "host", Command: append([]string{
		"appliance", "internal", "hostbench", benchmark,
		"--seconds", strconv.FormatFloat(duration.Seconds(), 'f', -1, 64), "--seed", strconv.FormatUint(seed, 10),
	}, flags...)}
}

func plan(title string, expect float64, processes ...record.Process) bench.Plan {
	return bench.Plan{
		Steps: []record.Step{{
			Title: title, ExpectSeconds: expect, DeadlineSeconds: 2*expect + 120, Processes: processes,
		}},
	}
}

// row is one result that a process must print.
type row struct {
	// name is the line's kernel or test. The field what names it in a message.
	name, what string
	labels     record.Labels
	// unit is what the line's "checked" and "wrong" count.
	unit string
	// measure gets only a line that has no wrong results and ran for long enough.
	measure func(r *bench.Reading, setup, result line)
	// blame, if set, names the parts behind a line's wrong results, and reports whether that accounts for them all.
	blame func(r *bench.Reading, setup, result line) bool
}

func (owed row) fail(r *bench.Reading, setup, l line) {
	if owed.blame == nil || !owed.blame(r, setup, l) {
		r.AddWrong(owed.labels, "wrong result: %d of %d checked %s of %s are not what they should be",
			*l.Wrong, l.Checked, owed.unit, owed.what)
	}
}

// readRows reads one process's output, which must have one setup and each row once.
func readRows(output bench.Output, duration manifests.Duration, rows ...row) (r bench.Reading, setup line) {
	var seen []string
	// faults adds up the lines in which threads told of their first wrong result.
	faults := line{Wrong: new(int64)}
	bench.ReadEvents(&r, output.Stdout, func(event string, l line) {
		if event == "setup" && setup.Threads < 1 {
			setup = l
			return
		}
		if event == "fault" {
			*faults.Wrong++
			for _, t := range l.CPUs {
				faults.CPUs, faults.Checked = append(faults.CPUs, t), faults.Checked+t.Tiles
			}
			faults.InputsChanged = faults.InputsChanged || l.InputsChanged
			return
		}
		name := l.Kernel + l.Test
		i := slices.IndexFunc(rows, func(owed row) bool { return owed.name == name })
		if event != "result" || i < 0 {
			r.Add(record.Incomplete, nil, "the output has a %q line that was not asked for", event)
			return
		}
		switch owed := rows[i]; {
		case l.Wrong != nil && *l.Wrong != 0:
			owed.fail(&r, setup, l)
		case slices.Contains(seen, name):
			r.Add(record.Incomplete, owed.labels, "the output has two results for %s", owed.what)
		case setup.Threads < 1:
			r.Add(record.Incomplete, owed.labels, "the output does not say how %s was set up", owed.what)
		case l.Wrong == nil || l.Checked < 1:
			r.Add(record.Incomplete, owed.labels, "%s was not checked", owed.what)
		case l.Seconds < duration.Seconds():
			r.Add(record.Incomplete, owed.labels,
				"%s ran for %g s, short of the %s that was asked for", owed.what, l.Seconds, duration)
		default:
			owed.measure(&r, setup, l)
		}
		seen = append(seen, name)
	})
	if *faults.Wrong > 0 && r.Status() != record.Fail {
		r.Measurements = nil
		rows[0].fail(&r, setup, faults)
	}
	for _, owed := range rows {
		if !slices.Contains(seen, owed.name) {
			r.Add(record.Incomplete, owed.labels, "there is no result for %s", owed.what)
		}
	}
	return r, setup
}
