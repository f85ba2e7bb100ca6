// Package schedule decides which tests run between nodes, and which nodes and ports are at fault.
// It is pure: the coordinator and the audit feed it the same attempts, and get the same steps.
package schedule

import (
	"fmt"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/plan"
)

// Node is one server of the cluster. Their names differ.
type Node = bench.Node

// Machine goes through a suite's cluster section: call Next, run the step, Record it, and so on.
// A step has one attempt. What is to be tried again becomes part of a later step.
type Machine struct {
	suite *plan.Suite
	seed  uint64
	// opening has the findings that are known before any step runs, such as what cannot be tested.
	opening []record.Finding
	stages  []stage
	// ports counts the ports that each node has for testing.
	ports map[string]int
	// repair is nil unless the series is a repair's.
	repair *repair

	// Each session resets these. It goes through the stages again, and they skip what they have already measured.
	at        int
	out       exclusions
	concluded []Result
	pending   *round
	halted    bool
	counted   map[turn]bool

	session int
	steps   []record.StepResult
	jobs    int
	history []record.Finding

	retries       int
	interruptions Interruptions
}

// stage is one test on one rail, one collective, or its burn-in.
type stage interface {
	// next gives a round, or nil once there is no more to learn.
	next(m *Machine) *round
	conclude(out exclusions) Result
	// forget drops what could not be measured, so that it is tried again, and returns that.
	forget() []outcome
	// least is how many rounds and processes it takes if all goes well.
	least() (rounds, processes int)
	// seconds is how long one of those rounds is expected to take.
	seconds(seed uint64) float64
}

// New starts on the suite's cluster section. If only names entries, the others do not run.
func New(suite *plan.Suite, seed uint64, nodes []Node, only ...string) *Machine {
	m := newMachine(suite, seed, nil)
	m.addStages(nodes, only)
	return m
}

func newMachine(suite *plan.Suite, seed uint64, r *repair) *Machine {
	m := &Machine{suite: suite, seed: seed, repair: r, out: newExclusions(), session: 1, ports: map[string]int{}}
	m.counted, m.interruptions = map[turn]bool{}, Interruptions{}
	m.retries, _ = suite.Retries(nil)
	return m
}

func (m *Machine) addStages(nodes []Node, only []string) {
	suite := m.suite
	if len(suite.Cluster) == 0 && len(nodes) > 1 {
		m.opening = []record.Finding{{
			Status: record.Warn, Code: "no-cluster-tests",
			Message: "the suite has no cluster section, so nothing was tested between nodes",
		}}
	}
	for _, entry := range suite.Cluster {
		members := m.membersOf(entry, nodes)
		pairwise, pairs := entry.Benchmark.(bench.Pairwise)
		switch {
		case members == nil:
		case !entry.ChosenAcross(only):
			m.opening = append(m.opening,
				finding(entry, record.Incomplete, "not-run", nil, "it was left out by --only"))
		case pairs:
			m.addRails(entry, pairwise, members)
		case entry.Duration > 0:
			m.stages = append(m.stages, newBurnIn(suite, entry, members, m.repair))
		default:
			// Otherwise a fabric that failed could be repaired a few nodes at a time, and never be loaded again.
			if _, wide := entry.Benchmark.(bench.FabricWide); wide {
				m.opening = append(m.opening, m.repair.unmet(entry, members)...)
			}
			m.stages = append(m.stages, newSearch(suite, entry, members, m.repair))
		}
	}
}

// membersOf gives the two or more nodes that an entry runs on, or nil, and says why it leaves any out.
func (m *Machine) membersOf(entry plan.Entry, nodes []Node) []Node {
	say := func(status record.Status, code string, labels record.Labels, format string, args ...any) {
		m.opening = append(m.opening, finding(entry, status, code, labels, format, args...))
	}
	members := slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool {
		return n.Host == nil || entry.Lacks(n.Host) != ""
	})
	if i := slices.IndexFunc(nodes, func(n Node) bool { return n.Host != nil }); i >= 0 && len(members) == 0 {
		status := record.Note
		if slices.ContainsFunc(entry.Limits, func(l plan.Limit) bool { return !l.Optional }) {
			status = record.Warn
		}
		say(status, "left-out", nil, "left out, since no node has the hardware for it (%s)", entry.Lacks(nodes[i].Host))
		return nil
	}
	for _, node := range nodes {
		if node.Host == nil {
			say(record.Incomplete, "not-run", nodeLabel(node.Name),
				"%s took no part, since it has no fingerprint", node.Name)
		} else if kind := entry.Lacks(node.Host); kind != "" {
			say(record.Incomplete, "not-run", nodeLabel(node.Name),
				"%s took no part, since it lacks hardware that others have (%s)", node.Name, kind)
		}
	}
	if len(members) >= 2 {
		return members
	}
	status := record.Incomplete
	if len(nodes) == 1 {
		status = record.Warn
	}
	say(status, "not-run", nil, "it did not run, since it needs two nodes")
	return nil
}

// NextID is the ID that the next step will have, if there is one.
func (m *Machine) NextID() string {
	if m.repair != nil {
		return StepID(m.repair.Repair, len(m.steps)+1)
	}
	return StepID(0, len(m.steps)+1)
}

// StepID names the nth step of a series, counted from 1. repair is as in record.Series.
func StepID(repair, n int) string {
	if repair > 0 {
		return fmt.Sprintf("repair-%d-%05d", repair, n)
	}
	return fmt.Sprintf("round-%05d", n)
}

// Next gives the step to run. It gives the same one until that is recorded.
func (m *Machine) Next() (record.Step, bool) {
	for !m.halted && m.pending == nil && m.at < len(m.stages) {
		m.pending = m.stages[m.at].next(m)
		if m.pending != nil {
			m.pending.join(m.NextID())
			break
		}
		result := m.stages[m.at].conclude(m.out)
		m.out.add(result.Blamed)
		m.at, m.concluded = m.at+1, append(m.concluded, result)
	}
	if m.pending == nil {
		return record.Step{}, false
	}
	return m.pending.step, true
}

// Record takes the attempt at the step that Next gave, and its streams by process.
// A process that ended as record.Lost takes its node out until Resume. After a job whose
// processes were all interrupted, or an attempt with no exits, Next gives nothing until Resume.
func (m *Machine) Record(attempt record.Attempt, streams map[string]record.Streams) {
	if step, ok := m.Next(); ok {
		r := m.pending
		m.pending, m.jobs = nil, m.jobs+len(r.jobs)
		m.steps = append(m.steps, m.settle(r, evidence.Outputs(step, attempt, streams), len(attempt.Exits) == 0))
	}
}

// Resume starts a new session. Lost nodes take part again, and what
// could not be measured is tried again. What passed or failed stands.
func (m *Machine) Resume() {
	for _, f := range m.out.lostFindings() {
		m.history = append(m.history, beforeResuming(f))
	}
	m.at, m.out, m.concluded, m.pending, m.halted = 0, newExclusions(), nil, nil, false
	clear(m.counted)
	for _, s := range m.stages {
		// A test that sometimes fails to run may point to a fault, so a few such failures of each stage are reported.
		tried := slices.DeleteFunc(s.forget(), func(o outcome) bool { return !o.started })
		for _, o := range tried[:min(len(tried), 4)] {
			m.history = append(m.history, beforeResuming(reason(o.findings)))
		}
	}
}

func beforeResuming(f record.Finding) record.Finding {
	f.Phrase = record.Say("before the run was resumed, %s", MessageOf(f))
	f.Status, f.Code, f.Message, f.Fix, f.FixPhrase = record.Warn, "earlier-attempt", f.Phrase.String(), "", nil
	return f
}

// Replay records the attempts of earlier sessions, and resumes wherever their session changes.
// read gives nil once there is no attempt at a step. each, unless nil, is shown every planned step beside its attempt.
func (m *Machine) Replay(
	read func(step string) (*record.Attempt, map[string]record.Streams, error), each func(record.Step, record.Attempt),
) error {
	for {
		attempt, streams, err := read(m.NextID())
		if err != nil || attempt == nil {
			return err
		}
		if attempt.Session != m.session {
			m.session = attempt.Session
			m.Resume()
		}
		step, ok := m.Next()
		if !ok {
			return fmt.Errorf("there is an attempt at %s, which was never planned", m.NextID())
		}
		if each != nil {
			each(step, *attempt)
		}
		m.Record(*attempt, streams)
	}
}
