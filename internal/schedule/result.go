package schedule

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/plan"
)

// Result is what the recorded steps come to. What has not run is Incomplete in Findings.
type Result struct {
	Steps        []record.StepResult
	Measurements []record.Measurement
	Findings     []record.Finding
	// Blamed has what was shown to be at fault. Each has a finding too.
	Blamed []Blame
	// Suspects are the nodes of the smallest groups that went wrong, where none could be blamed.
	Suspects []string
	// Unexplained has the failures of a burn-in that none of Blamed accounts for, though it may have caused others.
	Unexplained []record.Finding
	// Doubts and History are for a later repair.
	Doubts Doubts
	History
}

// LeavesOpen reports whether a finding is of a step that went wrong for another reason than any blamed node.
func (r Result) LeavesOpen(f record.Finding) bool {
	return slices.ContainsFunc(r.Unexplained, func(open record.Finding) bool { return open.Origin == f.Origin })
}

// Blame names a node, or one port of it.
type Blame struct {
	Node string `json:"node"`
	Port string `json:"port,omitempty"`
	// Status is Fail, or Incomplete where its tests could not even be measured.
	Status record.Status `json:"status"`
	Why    string        `json:"why"`
	record.Origin

	// Phrase is Why in a form that can be translated.
	Phrase *record.Phrase `json:"-"`
	// Wrong is true if it gave a wrong result.
	Wrong bool `json:"-"`
}

// because sets the reason.
func (b *Blame) because(format string, args ...any) {
	b.Phrase = record.Say(format, args...)
	b.Why = b.Phrase.String()
}

func (b Blame) String() string { return strings.TrimSpace(b.Node + " " + b.Port) }

func (b Blame) finding() record.Finding {
	f := record.Finding{
		Status: b.Status, Code: "bad-node", Labels: nodeLabel(b.Node), Origin: b.Origin,
		Message: b.String() + " is at fault: " + b.Why,
		Fix:     "Read the node's own results and `dmesg`, and check its network settings.",
	}
	if b.Phrase != nil {
		f.Phrase = record.Say("%s is at fault: %s", b.String(), b.Phrase)
	}
	if b.Wrong {
		f.Fix = "Replace the part that is at fault. A later pass does not clear a wrong result."
	}
	if b.Port != "" {
		f.Code, f.Labels[bench.LabelPort] = "bad-port", b.Port
		f.Fix = "Check this port's cable, transceivers and switch port, then its adapter and slot."
	}
	return f
}

// Result may be asked for at any time.
func (m *Machine) Result() Result {
	m.Next()
	out, parts := exclusions{m.out.lost, maps.Clone(m.out.blamed)}, slices.Clone(m.concluded)
	for _, s := range m.stages[m.at:] {
		part := s.conclude(out)
		out.add(part.Blamed)
		parts = append(parts, part)
	}
	all := Result{Steps: slices.Clone(m.steps), Doubts: Doubts{}}
	var findings []record.Finding
	for _, part := range parts {
		all.Measurements = append(all.Measurements, part.Measurements...)
		all.Blamed = append(all.Blamed, part.Blamed...)
		all.Suspects = append(all.Suspects, part.Suspects...)
		all.Unexplained = append(all.Unexplained, part.Unexplained...)
		findings = append(findings, part.Findings...)
		all.Peers, all.Open = append(all.Peers, part.Peers...), append(all.Open, part.Open...)
		maps.Copy(all.Doubts, part.Doubts)
	}
	all.Blamed = m.wholeNodes(all.Blamed)
	for _, blame := range all.Blamed {
		all.Findings = append(all.Findings, blame.finding())
	}
	before := slices.Concat(all.Findings, m.out.lostFindings(), m.opening)
	after := slices.Concat(m.unmatched(all.Measurements), m.history, m.Exhausted())
	all.Findings = slices.Concat(before, findings, after)
	all.Doubts.add(before)
	all.Doubts.add(after)

	byStep := map[string]record.Status{}
	for _, f := range all.Findings {
		byStep[f.Step] = cmp.Or(byStep[f.Step], record.Pass).Worse(f.Status)
	}
	for i, step := range all.Steps {
		all.Steps[i].Status = step.Status.Worse(cmp.Or(byStep[step.ID], record.Pass))
	}
	return all
}

// wholeNodes blames the node, and not its cables, where all of several ports are bad.
func (m *Machine) wholeNodes(blamed []Blame) []Blame {
	count, status := map[string]int{}, map[string]record.Status{}
	for _, b := range blamed {
		if b.Port != "" {
			count[b.Node]++
			status[b.Node] = cmp.Or(status[b.Node], b.Status).Worse(b.Status)
		}
	}
	var kept []Blame
	told := map[string]bool{}
	for _, b := range blamed {
		if n := count[b.Node]; b.Port != "" && n > 1 && n >= m.ports[b.Node] {
			if told[b.Node] {
				continue
			}
			told[b.Node] = true
			b.because("all its %d ports are bad; on %s, %s", n, b.Port, b.Phrase)
			b.Port, b.Status = "", status[b.Node]
		}
		kept = append(kept, b)
	}
	return kept
}

// unmatched reports the limits that applied to no measurement, and the floors that the suite changed.
// An entry that measured nothing has said why.
func (m *Machine) unmatched(all []record.Measurement) []record.Finding {
	var findings []record.Finding
	for _, entry := range m.suite.Cluster {
		own := func(one record.Measurement) bool { return one.Benchmark == entry.Name }
		if !slices.ContainsFunc(all, own) {
			continue
		}
		findings = append(findings, grade.ChangedFloors(entry)...)
		for _, limit := range entry.Limits {
			if slices.ContainsFunc(all, func(one record.Measurement) bool { return own(one) && limit.Matches(one) }) {
				continue
			}
			status := record.Incomplete
			if limit.Optional {
				status = record.Note
			}
			f := grade.Unmatched(status, limit)
			f.Benchmark = entry.Name
			findings = append(findings, f)
		}
	}
	return findings
}

// exclusions are the nodes and ports that take no further part.
type exclusions struct {
	lost   map[string]loss
	blamed map[part]bool
}

type loss struct {
	why    string
	origin record.Origin
}

// part is one port of a node. An empty port means the node itself, and anyPort means any of its ports.
type part struct{ node, port string }

const anyPort = "*"

func newExclusions() exclusions { return exclusions{map[string]loss{}, map[part]bool{}} }

func (s exclusions) add(blamed []Blame) {
	for _, b := range blamed {
		s.blamed[part{b.Node, b.Port}], s.blamed[part{b.Node, anyPort}] = true, true
	}
}

func (s exclusions) isLost(node string) bool {
	_, lost := s.lost[node]
	return lost
}

func (s exclusions) isBlamed(node, port string) bool {
	return s.blamed[part{node, ""}] || s.blamed[part{node, port}]
}

func (s exclusions) lostFindings() []record.Finding {
	var findings []record.Finding
	for _, node := range slices.Sorted(maps.Keys(s.lost)) {
		f := record.NewFinding(record.Incomplete, "node-lost",
			"%s was lost during the tests between nodes: %s", node, s.lost[node].why)
		f.Labels, f.Origin, f.Fix = nodeLabel(node), s.lost[node].origin, "Bring it back, and run again with --resume."
		findings = append(findings, f)
	}
	return findings
}

func finding(
	entry plan.Entry, status record.Status, code string, labels record.Labels, format string, args ...any,
) record.Finding {
	f := record.NewFinding(status, code, format, args...)
	f.Labels, f.Benchmark = labels, entry.Name
	return f
}

func nodeLabel(name string) record.Labels { return record.Labels{bench.LabelNode: name} }

func bad(status record.Status) bool { return status.Rank() >= record.Incomplete.Rank() }

// reason is the first of the worst findings.
func reason(findings []record.Finding) record.Finding {
	return slices.MaxFunc(findings, func(a, b record.Finding) int {
		return cmp.Compare(a.Status.Rank(), b.Status.Rank())
	})
}

// MessageOf gives a finding's message: as its phrase if the two still agree, or else as plain text.
func MessageOf(f record.Finding) any {
	if f.Phrase != nil && f.Phrase.String() == f.Message {
		return f.Phrase
	}
	return f.Message
}

// some lists the first few names.
func some(names []string) string {
	const most = 12
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
