// Package collect says what a source of facts is, and holds what all sources share. Each source is a
// package below this one, package sources lists them, and package probe runs them on a host.
package collect

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Source is one source of facts. Only Name and Capture are required.
type Source struct {
	// Name is the folder of its raw output, and its key in Fingerprint.Facts.
	Name string
	// Capture does the I/O, and returns what Read needs. All sources capture at the same time, so
	// it may write only to fields of f that are its alone. A new source has none, and leaves f to Read.
	Capture func(ctx context.Context, m *Machine, f *record.Fingerprint) Raw
	// Read puts into f the facts that the raw output gives, in place of any that f had. It is pure: the audit
	// calls it again on what the bundle holds. It must leave Memory, Accelerators, GPUs and RDMA as they are.
	Read func(raw Raw, f *record.Fingerprint)
	// Since is the revision of the rules from which bundles hold its raw output.
	Since int
	// Applies reports whether this host has raw output to keep. Nil means that every host has.
	Applies func(f *record.Fingerprint) bool
	// Likely reports whether a fingerprint that is older than the source suggests such hardware. It is needed where
	// Applies goes by facts that such a fingerprint lacks.
	Likely func(f *record.Fingerprint) bool

	// Rules grade its facts.
	Rules []rule.Rule
	// Order holds the first fingerprint against its keys of the order, with Check.Item. It runs only under an order,
	// and also before the run: in `doctor` and `run --dry-run`.
	Order rule.Rule
	// AsOrdered adds what this host has to the order that `fingerprint --as-suite` prints.
	AsOrdered func(f *record.Fingerprint, order *manifests.Expect)
	// Tables gives the levels that its rules hold counters and sensors to. It may be nil.
	Tables func() []rule.Table
	// Parts lists the hardware that it found. If it could not list all of it, Read adds a gap whose What is Name,
	// so that no part is taken for lost.
	Parts func(f *record.Fingerprint) []Part
	// Wear gives the lifetime counts of parts, which `diff` compares. It may be nil. See ReadWear.
	Wear func(f *record.Fingerprint) []Wear

	// Section is its section of a server's report, from the run's first and last fingerprints, which may be the same.
	// It gives nil if there is nothing to show, as for a bundle that is older than the source.
	Section func(first, last *record.Fingerprint) *Section
	// Chinese is a JSON object that maps its English formats to their translations.
	Chinese string

	// LogPrefixes are how its drivers begin the kernel lines that name no device. The bundle keeps those too.
	LogPrefixes []string
	// KnownLines are its rows in the table by which the kernel log is graded.
	KnownLines []rule.KnownLine
}

// Keeps reports whether a fingerprint of this host comes with raw output of the source.
func (s Source) Keeps(f *record.Fingerprint) bool {
	return s.Read != nil && (s.Applies == nil || s.Applies(f))
}

// Listed reports whether a fingerprint has the source's whole list of parts, which may be empty.
func (s Source) Listed(f *record.Fingerprint) bool {
	return f.Facts[s.Name] != nil && !f.Gapped(s.Name)
}

// ReadInto calls Read, and keeps no earlier facts of the source.
func (s Source) ReadInto(f *record.Fingerprint, raw Raw) {
	delete(f.Facts, s.Name)
	s.Read(raw, f)
	AddGaps(f)
}

// AddGaps adds to what a fingerprint lists as unread, and keeps that list sorted and free of repeats.
func AddGaps(f *record.Fingerprint, gaps ...record.Gap) {
	f.Unread = append(f.Unread, gaps...)
	slices.SortFunc(f.Unread, func(a, b record.Gap) int {
		return cmp.Or(cmp.Compare(a.What, b.What), cmp.Compare(a.Why, b.Why))
	})
	f.Unread = slices.Compact(f.Unread)
}

// SetFacts stores a source's own facts in a fingerprint.
func SetFacts(f *record.Fingerprint, source string, facts any) {
	data, err := json.Marshal(facts)
	if err != nil {
		AddGaps(f, record.Gap{What: source, Why: err.Error()})
		return
	}
	if f.Facts == nil {
		f.Facts = map[string]json.RawMessage{}
	}
	f.Facts[source] = data
}

// Facts gives what SetFacts stored. It is nil if there is nothing that can be read.
func Facts[T any](f *record.Fingerprint, source string) *T {
	var facts *T
	if record.Unmarshal(f.Facts[source], &facts) != nil {
		return nil
	}
	return facts
}
