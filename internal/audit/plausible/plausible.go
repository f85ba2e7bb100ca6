// Package plausible looks for what no honest run could have recorded.
//
// A breach accuses the signer of forgery, so every bound is generous, and what
// has an innocent explanation or no known bound is only noted.
package plausible

import (
	"fmt"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// The codes of breaches.
const (
	ImpossibleRate  = "impossible-rate"
	ImpossibleClock = bench.ImpossibleClock
	RateDisagrees   = bench.RateDisagrees
	WorkOutlasts    = "work-outlasts-process"
	Timeline        = "timeline"
	NoLoad          = "no-load"
	ForeignDevice   = bench.ForeignDevice
	DigestHidden    = "digest-hidden"
	CopiedLog       = "copied-log"
	HostDisagrees   = "host-disagrees"
	NoContainer     = "no-container"
	NeverStarted    = "never-started"
	ReadingsMissing = "readings-missing"
	CounterFalls    = "counter-falls"
	XidUnlogged     = "xid-unlogged"
	ThrottleHidden  = "throttle-hidden"
	PowerDisagrees  = "power-disagrees"
	LinkDisagrees   = "link-disagrees"
	SharedIdentity  = "shared-identity"
	SharedLog       = "shared-log"
)

// The codes of notes.
const (
	NotChecked = "not-checked"
	Unwatched  = "unwatched"
	SameRun    = "same-run"
	SameServer = "same-server"
	SharedPart = "shared-part"
)

// Breach is one thing that cannot be so. Its text comes from the bundle, and is not safe for a terminal.
type Breach struct {
	Code    string `json:"code"`
	Step    string `json:"step,omitempty"`
	Attempt int    `json:"attempt,omitempty"`
	Device  string `json:"device,omitempty"`
	// Bundles names the two that a finding of Across is about.
	Bundles []string `json:"bundles,omitempty"`
	Message string   `json:"message"`
	// Phrase, if set, is Message in a form that can be translated.
	Phrase *record.Phrase `json:"-"`
}

// saying sets the message, in a form that a report can translate.
func (b Breach) saying(format string, args ...any) Breach {
	b.Phrase = record.Say(format, args...)
	b.Message = b.Phrase.String()
	return b
}

// Said is String as the argument of a phrase.
func (b Breach) Said() any {
	if b.Phrase == nil {
		return b.String()
	}
	said := b.Phrase
	if b.Message = ""; b.String() != "" {
		said = record.Say("%s: %s", b.String(), said)
	}
	return said
}

// String gives the place and the message.
func (b Breach) String() string {
	step := b.Step
	if b.Attempt > 1 {
		step += fmt.Sprintf(" (attempt %d)", b.Attempt)
	}
	return text.Join(": ", strings.Join(b.Bundles, " and "), step, b.Device, b.Message)
}

// Note accuses nobody: it says what was not checked, or what a reader should know.
type Note = Breach

// Report is what an examination found.
type Report struct {
	Breaches []Breach `json:"breaches,omitempty"`
	Notes    []Note   `json:"notes,omitempty"`
	// Unbound lists the suite's entries whose output is of a release that printed no check values.
	Unbound []string `json:"-"`
}

// Check examines one bundle. The results must be recomputed from the evidence, and the
// hardware table must be the auditor's own, since the vendor could edit the bundle's.
// The marks are for Across, once the caller has named them.
func Check(e *evidence.Node, results record.Results, hardware manifests.Hardware) (Report, Marks) {
	c := &checker{
		Node: e, results: results, hardware: hardware, noted: map[string]bool{}, throttleRead: map[string]bool{},
	}
	c.sessions = c.track()
	type key struct {
		step    string
		attempt int
	}
	measured := map[key][]record.Measurement{}
	for _, m := range results.Measurements {
		at := key{m.Step, m.Attempt}
		measured[at] = append(measured[at], m)
	}
	var records []record.Attempt
	for _, step := range e.Plan.Steps {
		attempts, err := e.Attempts(step.ID)
		if err != nil {
			c.Unchecked("%v", err)
		}
		for _, recorded := range attempts {
			// Use the planned step, so that a bundle cannot choose what it is checked against.
			recorded.Step = step
			records = append(records, recorded)
			a := &attempt{checker: c, Attempt: recorded, measured: measured[key{step.ID, recorded.Number}]}
			a.check()
		}
	}
	c.concludeSessions()
	c.recounts()
	c.timeline(records)
	c.copies()
	c.blankThrottling()
	c.sameHost()
	return c.Report, c.marks()
}

type checker struct {
	*evidence.Node
	Report
	results  record.Results
	hardware manifests.Hardware
	noted    map[string]bool
	logs     []Log
	// sessions has the GPUs of each session that has readings of their counters.
	sessions [][]*tracked
	// throttleRead has the UUIDs of the GPUs that reported throttling data at least once,
	// and blanks the attempts in which one did not.
	throttleRead map[string]bool
	blanks       []blank
}

func (c *checker) Unchecked(format string, args ...any) {
	if message := fmt.Sprintf(format, args...); !c.noted[message] {
		c.noted[message] = true
		c.Notes = append(c.Notes, Note{Code: NotChecked, Message: message})
	}
}

// fingerprint gives the nth, counted from 1, or nil.
func (c *checker) fingerprint(n int) *record.Fingerprint {
	if n < 1 || n > len(c.Hosts) {
		return nil
	}
	return c.Hosts[n-1]
}
