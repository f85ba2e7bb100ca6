// Package revision says which rules and benchmarks this release has, and compares them with those of evidence.
package revision

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/all"
	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Rules must rise when the same measurements and facts give other findings, and when a built-in suite changes.
const Rules = 3

// EntrySince gives the revision of the rules from which a built-in suite has an entry.
func EntrySince(suite, entry string) int {
	switch {
	case entry == "sm", entry == "host-memory-test", entry == "disk-read", entry == "ascend-dmi",
		entry == "hccl-tests", entry == "host-gemm" && suite != "auto":
		return 3
	}
	return 1
}

// Today gives the revisions of this release.
func Today() record.Revisions {
	return record.Revisions{Rules: Rules, Benchmarks: maps.Clone(current().Benchmarks)}
}

// current is listed once, and never changed.
var current = sync.OnceValue(func() record.Revisions {
	today := record.Revisions{Rules: Rules, Benchmarks: map[string]int{}}
	for _, benchmark := range all.Benchmarks() {
		today.Benchmarks[benchmark.Name] = benchmark.Revision
	}
	for _, benchmark := range all.Cluster() {
		today.Benchmarks[Across(benchmark)] = benchmark.Revision
	}
	return today
})

// Across names a test between nodes in record.Revisions.
func Across(benchmark bench.Definition) string { return "cluster." + benchmark.Name }

// Check refuses revisions that only a later release knows. The error wraps bundles.ErrNewer.
func Check(revisions ...record.Revisions) error {
	today := current()
	for _, r := range revisions {
		if r.Rules > today.Rules {
			return newerError{"the rules", r.Rules, today.Rules}
		}
		for _, name := range slices.Sorted(maps.Keys(r.Benchmarks)) {
			if r.Benchmarks[name] > today.Benchmarks[name] {
				benchmark := fmt.Sprintf("benchmark %+q", text.Clip(name, 40))
				return newerError{benchmark, r.Benchmarks[name], today.Benchmarks[name]}
			}
		}
	}
	return nil
}

type newerError struct {
	of             string
	theirs, newest int
}

func (e newerError) Error() string {
	known := "none"
	if e.newest > 0 {
		known = fmt.Sprint("revision ", e.newest)
	}
	return fmt.Sprintf("it names revision %d of %s, and this release has %s; use a later appliance",
		e.theirs, e.of, known)
}

func (newerError) Unwrap() error { return bundles.ErrNewer }

// Oldest gives the lowest revision of the rules, and of each benchmark, among several. With none, it is Today.
func Oldest(revisions ...record.Revisions) record.Revisions {
	oldest := Today()
	for _, r := range revisions {
		oldest.Rules = min(oldest.Rules, r.Rules)
		for name, number := range oldest.Benchmarks {
			oldest.Benchmarks[name] = min(number, r.Of(name))
		}
	}
	return oldest
}
