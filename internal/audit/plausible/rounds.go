package plausible

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Rounds examines a cluster's cross-node steps, one at a time.
type Rounds struct {
	checker
	suite *plan.Suite
}

// NewRounds takes the cluster's own suite, and the auditor's table.
func NewRounds(suite *plan.Suite, hardware manifests.Hardware) *Rounds {
	return &Rounds{checker{Node: &evidence.Node{}, hardware: hardware, noted: map[string]bool{}}, suite}
}

// on looks at a step from one node, so that its own ports and GPUs give the ceilings.
func (r *Rounds) on(host *record.Fingerprint, recorded record.Attempt) *attempt {
	r.Hosts = []*record.Fingerprint{host}
	return &attempt{checker: &r.checker, Attempt: recorded, host: host, said: map[[2]string]bool{}}
}

// Round checks an attempt, with its planned step, against its clock and its own sums.
func (r *Rounds) Round(
	recorded record.Attempt, streams map[string]record.Streams, nodes map[string]*record.Fingerprint,
) {
	entry := r.entry(recorded.Step.Benchmark)
	benchmark := entry.Benchmark
	examiner, examines := benchmark.(bench.Examiner)
	// The ranks of a collective are on many nodes, and one node's fingerprint says nothing of the others.
	_, pairs := benchmark.(bench.Pairwise)
	for i, exit := range recorded.Exits {
		p := bench.Ran{Process: recorded.Step.Processes[i], Exit: exit}
		a := r.on(nodes[p.Node], recorded)
		// Drop the job's prefix from the name, so that a log copied to another job is still found.
		p.Stdout, p.Name = streams[p.Name].Stdout, p.Name[strings.IndexByte(p.Name, '-')+1:]
		breaches, logs := len(r.Breaches), len(r.logs)
		a.fitsAttempt(p)
		if exit.OK() && pairs && examines {
			examiner.Examine(a, p)
		}
		if exit.OK() {
			a.bound(p, entry.Definition)
		}
		for k := breaches; k < len(r.Breaches); k++ {
			r.Breaches[k].Device = p.Node + " " + r.Breaches[k].Device
		}
		for k := logs; k < len(r.logs); k++ {
			r.logs[k].Device = p.Node + " " + r.logs[k].Device
		}
	}
}

// Rates checks a series' measurements against what its nodes' ports and GPUs can do.
func (r *Rounds) Rates(measurements []record.Measurement, nodes map[string]*record.Fingerprint) {
	s := &series{Rounds: r, nodes: nodes}
	wired := true
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		host := nodes[name]
		own := r.on(host, record.Attempt{}).wires()
		wired = wired && own.Value > 0
		if own.Value > s.wires.Value {
			s.wires = own
		}
		if s.largest == nil || len(host.GPUs) > len(s.largest.GPUs) {
			s.largest = host
		}
	}
	if !wired {
		s.wires = bench.Ceiling{}
	}
	for _, m := range measurements {
		s.recorded = record.Attempt{Step: record.Step{ID: m.Step}, Number: 1}
		if examiner, ok := r.entry(m.Benchmark).Benchmark.(bench.ClusterExaminer); ok {
			examiner.ExamineAcross(s, m)
		}
	}
}

// entry gives one of the cluster section, or the zero Entry.
func (r *Rounds) entry(name string) plan.Entry {
	if i := slices.IndexFunc(r.suite.Cluster, func(entry plan.Entry) bool { return entry.Name == name }); i >= 0 {
		return r.suite.Cluster[i]
	}
	return plan.Entry{}
}

// series is the bench.ClusterAuditor of one session's measurements.
type series struct {
	*Rounds
	nodes    map[string]*record.Fingerprint
	largest  *record.Fingerprint
	wires    bench.Ceiling
	recorded record.Attempt
}

func (s *series) On(node string) bench.Auditor {
	if s.nodes[node] == nil {
		return nil
	}
	return s.on(s.nodes[node], s.recorded)
}

func (s *series) Largest() bench.Auditor { return s.on(s.largest, s.recorded) }

func (s *series) Wires() bench.Ceiling { return s.wires }

// wires bounds all that a node can send to others. It is unknown where NVLink may join nodes too.
func (a *attempt) wires() bench.Ceiling {
	if slices.ContainsFunc(a.host.GPUs, func(gpu record.GPU) bool {
		return gpu.Fabric != nil && strings.Trim(gpu.Fabric.ClusterUUID, "0-") != ""
	}) {
		return bench.Ceiling{}
	}
	total := 0.0
	for _, adapter := range a.host.RDMA {
		for _, port := range adapter.Ports {
			if strings.Contains(adapter.Name, "bond") {
				return bench.Ceiling{}
			}
			total += a.Port(fmt.Sprint(adapter.Name, ":", port.Number)).Value
		}
	}
	return bench.Ceiling{Value: total / 8, Unit: manifests.GBps, Of: "all a node's RDMA ports"}
}

// Report gives what was found. It is the last call.
func (r *Rounds) Report() Report {
	r.copies()
	return r.checker.Report
}
