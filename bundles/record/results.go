package record

import (
	"maps"
	"slices"
)

// Results is the results.json member: a pure function of the other members.
type Results struct {
	Verdict      Verdict       `json:"verdict"`
	Measurements []Measurement `json:"measurements"`
	Findings     []Finding     `json:"findings"`
	Steps        []StepResult  `json:"steps"`
	// Order is empty unless the suite has an expect block.
	Order []OrderLine `json:"order,omitempty"`
	// Parts are those to act on, the worst first.
	Parts []Diagnosis `json:"parts,omitempty"`
}

// Verdict is the answer for a whole run.
type Verdict string

// The verdicts.
const (
	VerdictPass       Verdict = "PASS"
	VerdictFail       Verdict = "FAIL"
	VerdictIncomplete Verdict = "INCOMPLETE"
)

// Status is the status of a finding that gives this verdict.
func (v Verdict) Status() Status {
	switch v {
	case VerdictPass:
		return Pass
	case VerdictFail:
		return Fail
	default:
		return Incomplete
	}
}

// Status says how serious one finding or problem is.
type Status string

// The statuses, from the lightest to the worst.
const (
	Note       Status = "note"
	Pass       Status = "pass"
	Warn       Status = "warn"
	Incomplete Status = "incomplete"
	Fail       Status = "fail"
)

// Rank orders statuses: the worse, the higher. An unknown one counts as Incomplete.
func (s Status) Rank() int {
	if i := slices.Index([]Status{Note, Pass, Warn, Incomplete, Fail}, s); i >= 0 {
		return i
	}
	return Incomplete.Rank()
}

// Worse gives the worse of two statuses.
func (s Status) Worse(other Status) Status {
	if other.Rank() > s.Rank() {
		return other
	}
	return s
}

// Verdict is the verdict of a run whose worst finding has this status.
func (s Status) Verdict() Verdict {
	switch s {
	case Note, Pass, Warn:
		return VerdictPass
	case Fail:
		return VerdictFail
	default:
		return VerdictIncomplete
	}
}

// Labels tell apart the measurements of one metric.
type Labels map[string]string

// With returns a copy that also has the labels of more, which win.
func (l Labels) With(more Labels) Labels {
	all := maps.Clone(l)
	if all == nil {
		all = make(Labels, len(more))
	}
	maps.Copy(all, more)
	return all
}

// String gives "key=value" pairs in the order of their keys.
func (l Labels) String() string { return l.StringWithout() }

// StringWithout is String with some keys left out.
func (l Labels) StringWithout(omitted ...string) string {
	// Both slices are small enough to stay on the stack, which matters since labels are used as keys.
	keys, pairs := make([]string, 0, 16), make([]byte, 0, 256)
	for key := range l {
		if !slices.Contains(omitted, key) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	for i, key := range keys {
		if i > 0 {
			pairs = append(pairs, ' ')
		}
		pairs = append(pairs, key...)
		pairs = append(pairs, '=')
		pairs = append(pairs, l[key]...)
	}
	return string(pairs)
}

// Measurement is one finite figure read from raw output.
type Measurement struct {
	Metric string  `json:"metric"`
	Value  float64 `json:"value"`
	Unit   string  `json:"unit"`
	Labels Labels  `json:"labels"`
	// Floor is the level that it was held to in any suite, if it has one. For a latency it is a maximum.
	Floor *float64 `json:"floor,omitempty"`
	Origin
}

// Origin says where in a run a measurement or finding comes from.
type Origin struct {
	Benchmark string `json:"benchmark,omitempty"`
	Step      string `json:"step,omitempty"`
	Attempt   int    `json:"attempt,omitempty"`
}

// Finding is one statement about a run. The worst finding decides the verdict.
type Finding struct {
	Status Status `json:"status"`
	// Code is a stable word for programs, such as "limit" or "device-unseen".
	Code    string `json:"code"`
	Message string `json:"message"`
	// Fix says what a person can do about it.
	Fix    string `json:"mend,omitempty"`
	Labels Labels `json:"labels,omitempty"`
	Origin
	// Check is set where a measurement was held against a limit.
	Check  *Check `json:"check,omitempty"`
	Cause  Cause  `json:"cause,omitempty"`
	Reason Reason `json:"-"`

	// These are Message and Fix in a form that can be translated, where they have one.
	Phrase, FixPhrase *Phrase `json:"-"`
}

// NewFinding makes a finding whose message can be translated.
func NewFinding(status Status, code, format string, args ...any) Finding {
	phrase := Say(format, args...)
	return Finding{Status: status, Code: code, Message: phrase.String(), Phrase: phrase}
}

// Worst gives the worst status among the findings, and Pass if none is worse than that.
func Worst(findings []Finding) Status {
	status := Pass
	for i := range findings {
		status = status.Worse(findings[i].Status)
	}
	return status
}

// Check is a measurement beside the limit that applied to it, all in Unit.
type Check struct {
	Metric string   `json:"metric"`
	Value  float64  `json:"value"`
	Unit   string   `json:"unit"`
	Min    *float64 `json:"min,omitempty"`
	Max    *float64 `json:"max,omitempty"`
	Warn   *float64 `json:"warn,omitempty"`
	// Basis says what the bounds were worked out from, and Reference is that figure, unless they are absolute.
	Basis     Basis    `json:"basis,omitempty"`
	Reference *float64 `json:"reference,omitempty"`
	// Source says where the expectation comes from.
	Source string `json:"source,omitempty"`
	// ShareSource is set for a share of a rated speed. It is Source without the source of that speed.
	ShareSource string `json:"-"`
}

// Basis is what a limit is relative to.
type Basis string

// The bases of limits.
const (
	BasisAbsolute      Basis = "absolute"
	BasisTheoretical   Basis = "theoretical"
	BasisPortRate      Basis = "port-rate"
	BasisLinkRate      Basis = "link-rate"
	BasisSameRun       Basis = "same-run"
	BasisSameRunMemory Basis = "same-run-memory"
	BasisPeers         Basis = "peers"
	BasisBaseline      Basis = "baseline"
)

// StepResult sums up one planned step.
type StepResult struct {
	ID        string `json:"id"`
	Benchmark string `json:"benchmark"`
	Title     string `json:"title"`
	Attempts  int    `json:"attempts"`
	// Finished is true if its last attempt gave a result. A resumed run tries any other step again,
	// unless it is Exhausted: too many of its attempts gave none.
	Finished  bool   `json:"finished"`
	Exhausted bool   `json:"exhausted,omitempty"`
	Status    Status `json:"status"`
	// Facts are what the tool said of itself, such as its version or transport.
	Facts map[string]string `json:"facts,omitempty"`
}

// AddOnce appends a finding, unless it would repeat one word for word.
func AddOnce(findings []Finding, finding Finding) []Finding {
	if slices.ContainsFunc(findings, func(f Finding) bool { return f.Message == finding.Message }) {
		return findings
	}
	return append(findings, finding)
}
