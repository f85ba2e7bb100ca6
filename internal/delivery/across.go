package delivery

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/schedule"
)

// Round is a cross-node step that is on record.
type Round struct {
	Dir     record.AttemptDir
	Attempt record.Attempt
	Streams map[string]record.Streams
	// Planned is nil if no step was due. If Differs, the attempt is not graded, and nor is any later one of its series.
	Planned *record.Step
	Differs bool
}

// Watcher sees the cross-node tests as they are graded, since they are too large to keep.
type Watcher interface {
	// Series begins one, counted from 1.
	Series(n int, nodes []schedule.Node)
	Round(Round)
	// End gives what the series came to, and the step that would have been next, if any.
	End(result schedule.Result, next *record.Step)
	// Look follows End in a repair. It gives each look at each partner in order, with its kernel log or nil.
	Look(partner string, look record.Look, log *record.KernelLog)
}

type unwatched struct{}

func (unwatched) Series(int, []schedule.Node)                 {}
func (unwatched) Look(string, record.Look, *record.KernelLog) {}
func (unwatched) Round(Round)                                 {}
func (unwatched) End(schedule.Result, *record.Step)           {}

// gradeAcross grades every series, and says what those that count do not cover.
func (e cluster) gradeAcross(s *Summary, bundled []named, watch Watcher) error {
	if watch == nil {
		watch = unwatched{}
	}
	var current []schedule.Node
	for _, node := range bundled {
		current = append(current, schedule.Node{Name: node.name, Host: node.Host})
	}
	if len(e.Cluster.Series) == 0 {
		e.gradeUntested(s, current)
		return nil
	}
	p, repaired, interruptions := s.proof, e.repaired(), schedule.Interruptions{}
	for i, series := range e.Cluster.Series {
		nodes, replaced, worked := make([]schedule.Node, len(series.Bundles)), map[string]bool{}, work{}
		for k, id := range series.Bundles {
			nodes[k] = schedule.Node{Name: p.bundles[id].name, Host: p.bundles[id].Host}
			if repaired[id] && series.Tests(nodes[k].Name) {
				replaced[nodes[k].Name] = true
			}
		}
		m := schedule.ForSeries(e.Suite, e.Cluster.Seed, nodes, series, p.history)
		result, err := e.replay(m, i+1, nodes, worked, interruptions, watch)
		if err != nil {
			return err
		}
		last := e.Cluster.Decides(i)
		if err := e.checkPartners(series, &result, p, worked, last, watch); err != nil {
			return err
		}
		p.add(e, series, result, worked, last)
		taking := slices.DeleteFunc(nodes, func(n schedule.Node) bool { return !series.Tests(n.Name) })
		if faults := faultsAcross(result, taking); len(replaced) > 0 {
			p.faults = append(p.faults, faults...)
		} else {
			p.unrepaired = append(p.unrepaired, faults...)
		}
		if last && len(e.Cluster.Repairs) > 0 {
			result = stillCounting(result, replaced)
		}
		s.take(result, replaced, last)
		if last {
			interruptions = schedule.Interruptions{}
		}
	}
	e.reportUncovered(s, current)
	e.reportUnwatched(s, bundled)
	return nil
}

// replay feeds a series' machine the attempts for as long as they are what it plans.
func (e cluster) replay(
	m *schedule.Machine, series int, nodes []schedule.Node, worked work, interruptions schedule.Interruptions,
	watch Watcher,
) (schedule.Result, error) {
	watch.Series(series, nodes)
	session := 1
	m.Follow(e.Cluster.Options.Retries, interruptions)
	var differences []record.Finding
	for {
		round, err := e.readRound(record.RoundDir(series, m.NextID(), 1))
		if errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return schedule.Result{}, err
		}
		if round.Attempt.Session != session {
			session = round.Attempt.Session
			m.Resume()
		}
		if step, due := m.Next(); due {
			round.Planned = &step
		}
		round.Differs = round.Planned == nil || !e.standsFor(round.Attempt.Step, *round.Planned)
		if round.Differs {
			watch.Round(round)
			differences = append(differences, record.Finding{
				Status: record.Incomplete, Code: "step-differs",
				Message: m.NextID() + " is not the step that this suite plans, so it and those after it do not count",
			})
			break
		}
		// The output of an older command is graded, but the reader's suite asks for its own command.
		if e.Ordered && len(differences) == 0 && !sameProcesses(round.Attempt.Step.Processes, round.Planned.Processes) {
			differences = append(differences, record.NewFinding(record.Incomplete, "older-command",
				"%s ran with another command than this suite plans", m.NextID()))
		}
		// Each round is planned from the one before, so only the work within a round can run side by side.
		var watching sync.WaitGroup
		watching.Go(func() { watch.Round(round) })
		m.Record(round.Attempt, round.Streams)
		watching.Wait()
		worked.add(*round.Planned, round.Attempt)
	}
	result := m.Result()
	result.Findings = append(result.Findings, differences...)
	if len(differences) > 0 {
		result.Doubts[""] = true
	}
	if next, due := m.Next(); due {
		watch.End(result, &next)
	} else {
		watch.End(result, nil)
	}
	return result, nil
}

func (e cluster) readRound(dir record.AttemptDir) (Round, error) {
	round := Round{Dir: dir}
	if err := e.ReadJSON(dir.Record(), &round.Attempt); err != nil {
		return round, err
	}
	logs, err := e.Read(dir.Logs(), bundles.MaxMemberSize)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		round.Streams, err = record.ParseLogs(logs)
	}
	if err != nil {
		return round, fmt.Errorf("%s: %w", dir.Logs(), err)
	}
	return round, nil
}

// standsFor reports whether a step that ran can be graded as the planned one. An older benchmark's commands may differ.
func (e cluster) standsFor(ran, planned record.Step) bool {
	return sameProcesses(ran.Processes, planned.Processes) || e.RanOlder(planned.Benchmark) && SameJobs(ran, planned)
}

// SameJobs reports whether two steps run the same entry on the same nodes and ports, whatever their commands.
func SameJobs(a, b record.Step) bool {
	return a.Benchmark == b.Benchmark && slices.EqualFunc(a.Processes, b.Processes, func(p, q record.Process) bool {
		return p.Name == q.Name && p.Node == q.Node && maps.Equal(p.Labels, q.Labels)
	})
}

// sameProcesses compares their JSON, in which nil and empty are the same.
func sameProcesses(a, b []record.Process) bool {
	if reflect.DeepEqual(a, b) {
		return true
	}
	ofA, _ := json.Marshal(a)
	ofB, _ := json.Marshal(b)
	return bytes.Equal(ofA, ofB)
}

// take adds a series. A fault counts until a merge or a repair replaces the node that it names, so a new series clears none.
// A fault that names no node counts until any node is replaced. The delivery is then untested, and not failed.
func (s *Summary) take(result schedule.Result, replaced map[string]bool, last bool) {
	for _, f := range result.Findings {
		node, peer := f.Labels[bench.LabelNode], f.Labels[bench.LabelPeerNode]
		switch outdated := replaced[node] || replaced[peer] || node == "" && len(replaced) > 0; {
		case outdated && f.Status.Rank() >= record.Incomplete.Rank() && (last || f.Status == record.Fail):
			f.Phrase = record.Say("before a node was replaced: %s", schedule.MessageOf(f))
			f.Status, f.Message, f.Fix, f.FixPhrase = record.Warn, f.Phrase.String(), "", nil
		case !last && f.Status != record.Fail:
			continue
		case !last:
			f.Message, f.Phrase = "in an earlier series: "+f.Message, nil
		}
		s.Findings = append(s.Findings, f)
	}
	for _, blame := range result.Blamed {
		if !replaced[blame.Node] && (last || blame.Status == record.Fail) {
			s.Blamed = append(s.Blamed, blame)
		}
	}
	if last && len(replaced) == 0 {
		s.Suspects = slices.Compact(slices.Sorted(slices.Values(append(s.Suspects, result.Suspects...))))
	}
	if last {
		s.Measurements = append(s.Measurements, result.Measurements...)
		s.Steps = append(s.Steps, result.Steps...)
	}
}

// reportUncovered names the nodes that no series which counts has had, as they are now.
// A repair sets aside the failures of the nodes that it replaces, so it also names those that these left in doubt.
func (e cluster) reportUncovered(s *Summary, current []schedule.Node) {
	told := map[string]bool{}
	for _, f := range s.Findings {
		if f.Status.Rank() >= record.Incomplete.Rank() {
			told[f.Labels[bench.LabelNode]], told[f.Labels[bench.LabelPeerNode]] = true, true
		}
	}
	var tests []string
	for _, entry := range e.Suite.Cluster {
		if slices.ContainsFunc(current, func(node schedule.Node) bool { return entry.Lacks(node.Host) == "" }) {
			tests = append(tests, entry.Name)
		}
	}
	for _, node := range e.Cluster.Nodes {
		proven, covered := s.proof.proven[s.proof.current[node.Name]]
		if covered && !proven && len(e.Cluster.Repairs) > 0 && !told[node.Name] {
			f := s.add(record.Incomplete, "not-cleared", node.Name,
				"The tests between nodes left it in doubt, and no repair has tested it since.")
			f.Fix = fixRepair
		}
		if covered || len(tests) == 0 {
			continue
		}
		s.Uncovered = append(s.Uncovered, node.Name)
		if node.Bundle != nil {
			f := s.add(record.Incomplete, "not-covered", node.Name,
				"These cross-node tests do not cover the node as it is now: %s.", strings.Join(tests, ", "))
			f.Fix = fixRepair
		}
	}
}

// gradeUntested is for a cluster in which nothing ran between nodes.
func (e cluster) gradeUntested(s *Summary, current []schedule.Node) {
	for _, node := range e.Cluster.Nodes {
		s.Uncovered = append(s.Uncovered, node.Name)
	}
	apart := len(e.Cluster.Sessions) == 0
	if !apart || len(e.Suite.Cluster) > 0 {
		unrun := schedule.New(e.Suite, e.Cluster.Seed, current, e.Cluster.Options.Only...).Result()
		s.Findings = append(s.Findings, unrun.Findings...)
	}
	if !apart {
		return
	}
	// A node's own suite does not say what was ordered between nodes. Only the reader's suite or --nodes-only can.
	nodesOnly := slices.ContainsFunc(e.Cluster.Merges, func(m record.Merge) bool { return m.NodesOnly })
	f := s.add(record.Warn, "no-cross-node-test", "", "The nodes were tested apart: no cross-node test ran.")
	if !e.Ordered && len(e.Cluster.Nodes) != 1 && !nodesOnly {
		f.Status = record.Incomplete
		f.Fix = "Run the cluster with --hosts, --slurm or --kubernetes. If none was ordered, merge with --nodes-only."
	}
}
