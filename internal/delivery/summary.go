// Package delivery grades a cluster from its graded nodes and its tests between nodes. It is pure.
package delivery

import (
	"cmp"
	"time"
	"unique"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/schedule"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Summary is a graded cluster. Without its measurements, it is the results.json of a cluster bundle.
type Summary struct {
	// Results has the delivery's verdict and findings, and the measurements and steps of
	// the last series of cross-node tests.
	record.Results
	Nodes []Node `json:"nodes"`
	// Blamed are the nodes and ports that the cross-node tests showed to be at fault.
	Blamed []schedule.Blame `json:"blamed,omitempty"`
	// Suspects are the nodes of the smallest groups in which a collective went wrong, where none could be blamed.
	Suspects []string `json:"suspects,omitempty"`
	// Uncovered names the nodes that the cross-node tests did not cover as they are now.
	Uncovered []string `json:"uncovered,omitempty"`
	// Unwatched names those that they did cover, and whose bundles lack their health during them.
	Unwatched  []string     `json:"unwatched,omitempty"`
	Outliers   []Outlier    `json:"outliers,omitempty"`
	Firmware   []Difference `json:"firmware,omitempty"`
	Duplicates []Duplicate  `json:"duplicates,omitempty"`
	Repairs    []Repair     `json:"repairs,omitempty"`

	proof *proof
}

// Node is one server's line in a summary.
type Node struct {
	Name string `json:"name"`
	// Verdict takes in the cluster's findings that name the node. Own is that of its own bundle, if it has one.
	Verdict record.Verdict `json:"verdict"`
	Own     record.Verdict `json:"own_verdict,omitempty"`
	// Why gives the chief reason for a verdict other than PASS.
	Why      string `json:"why,omitempty"`
	ID       string `json:"id,omitempty"`
	Hostname string `json:"hostname,omitempty"`
	Serial   string `json:"serial,omitempty"`
	// NoGPU is true if its own bundle tested no GPU.
	NoGPU bool `json:"no_gpu,omitempty"`
	// Warnings counts those of its own bundle.
	Warnings int       `json:"warnings,omitempty"`
	Earlier  []Attempt `json:"earlier,omitempty"`
}

// Attempt is a node's bundle that has been replaced.
type Attempt struct {
	ID      string         `json:"id"`
	Verdict record.Verdict `json:"verdict"`
	Why     string         `json:"why,omitempty"`
}

// Tested is the little that is kept of a graded node bundle.
type Tested struct {
	// Host is its first fingerprint.
	Host *record.Fingerprint

	run, delivery string
	started       time.Time
	watches       []record.Across
	suite         *plan.Suite
	verdict       record.Verdict
	why           string
	warnings      int
	noGPU         bool
	exhausted     bool
	figures       []figure
	faults        []fault
	exacts        []evidence.Exact
	blamed        []part
	system, parts []grade.Identity
	build         []string
	versions      []unique.Handle[installed]
}

// Digest keeps what a summary needs of a node's evidence and the results that were worked out from it.
func Digest(ev *evidence.Node, results record.Results) *Tested {
	t := &Tested{Host: ev.Hosts[0], run: ev.Run.ID, suite: ev.Suite, verdict: results.Verdict}
	t.started, t.figures = ev.Run.Sessions[0].Started, figuresOf(ev, results.Measurements)
	t.system, t.parts, _ = grade.Identities(ev.Hosts)
	t.build, t.versions = buildOf(t.Host), versionsOf(t.Host)
	t.watches, t.delivery, t.faults = watchesOf(ev.Run), ev.Run.Delivery(), faultsOf(ev, results)
	t.blamed, t.exacts = blamedParts(t.Host, results.Parts), ev.Exacts(results.Steps)
	for _, f := range results.Findings {
		t.exhausted = t.exhausted || f.Code == grade.CodeExhausted
		t.noGPU = t.noGPU || f.Code == "no-gpu-tested"
		if f.Status == record.Warn {
			t.warnings++
		} else if t.why == "" && t.verdict != record.VerdictPass && f.Status.Verdict() == t.verdict {
			t.why = f.Message
			if f.Benchmark != "" {
				t.why = f.Benchmark + ": " + f.Message
			}
		}
	}
	if len(results.Parts) > 0 && results.Parts[0].Status == record.Fail {
		t.why = results.Parts[0].Name + ": " + results.Parts[0].Message
	}
	t.why = text.Clip(t.why, 300)
	var others []string
	for i, part := range results.Parts {
		if i > 0 && part.Status == record.Fail && part.Name != results.Parts[0].Name {
			others = append(others, text.Clip(part.Name, 120))
		}
	}
	t.why = text.Join(" ", t.why, text.Named("Also at fault:", text.Some(others)))
	return t
}

// Claimed returns the summary that a cluster bundle was sealed with.
func Claimed(e *evidence.Delivery) (Summary, error) {
	var claimed Summary
	err := e.ReadJSON(record.ResultsMember, &claimed)
	return claimed, err
}

// cluster is a delivery that is being graded.
type cluster struct{ *evidence.Delivery }

// Summarize grades the whole from its nodes, which are in the order of Places.
// Unless watch is nil, it sees the cross-node steps.
func Summarize(ev *evidence.Delivery, tested []*Tested, watch Watcher) (*Summary, error) {
	e := cluster{ev}
	s := &Summary{Results: record.Results{
		Measurements: []record.Measurement{}, Findings: []record.Finding{}, Steps: []record.StepResult{},
	}, proof: e.newProof(tested)}
	for _, node := range e.Cluster.Nodes {
		s.Nodes = append(s.Nodes, Node{Name: node.Name})
	}
	var current, replaced []named
	counts, repaired := map[string]*Tested{}, e.repaired()
	for i, at := range e.Places() {
		t, node := tested[i], &s.Nodes[at.Index]
		if at.Earlier {
			node.Earlier = append(node.Earlier, Attempt{at.ID, t.verdict, t.why})
			replaced = append(replaced, named{at.Node, t})
			s.reportReplaced(at, t, counts[at.Node], repaired[at.ID])
			if repaired[at.ID] {
				s.proof.faults = append(s.proof.faults, t.faultsOn(at.Node)...)
			}
			continue
		}
		node.ID, node.Hostname, node.Serial = at.ID, t.Host.Hostname, t.Host.System.Serial
		node.Own, node.Warnings, node.NoGPU = t.verdict, t.warnings, t.noGPU
		counts[at.Node] = t
		current = append(current, named{at.Node, t})
		if t.verdict != record.VerdictPass {
			s.add(t.verdict.Status(), "node", at.Node, "%s", t.why)
		}
		if !e.Suites.Same(t.suite, e.Suite, e.Cluster.Replays != nil) {
			s.add(record.Incomplete, "node-suite-differs", at.Node, "It ran another suite than the cluster's.")
		}
	}
	for _, node := range e.Cluster.Nodes {
		if node.Bundle == nil {
			s.add(record.Incomplete, "node-untested", node.Name,
				"It was not tested: %s.", cmp.Or(text.Clip(node.Why, 300), "it left no bundle"))
		}
	}
	if err := e.gradeAcross(s, current, watch); err != nil {
		return nil, err
	}
	e.reportTakenOut(s, tested)
	s.proof.faults = append(s.proof.faults, s.compareDigests(current, replaced)...)
	s.Findings = append(s.Findings, s.proof.servers().standing(s.proof.faults)...)
	e.listRepairs(s)
	s.reportSessions(e.Cluster.Sessions, len(e.Cluster.Repairs))
	s.countNodes(e, current)
	s.findDuplicates(current)
	s.findOutliers(current)
	s.compareBuilds(current)
	s.compareFirmware(current)
	s.Judge()
	return s, nil
}

// reportSessions reports how the run itself went. It decides nothing: what did not run has a finding of its own.
func (s *Summary) reportSessions(sessions []record.Session, repairs int) {
	seen := map[string]bool{}
	for _, session := range sessions {
		if why := session.Stopped; why != "" && !seen[why] {
			seen[why] = true
			s.add(record.Warn, "stopped", "", "The run was stopped early: %s.", text.Clip(why, 600))
		}
		for _, warning := range session.Warnings {
			if !seen[warning] {
				seen[warning] = true
				s.add(record.Warn, "coordinator", "", "%s", text.Clip(warning, 600))
			}
		}
	}
	if len(sessions) > 1+repairs {
		s.add(record.Note, "resumed", "",
			"The run was resumed: it took %d starts, and every attempt is in the bundle.", len(sessions)-repairs)
	}
}

// named is a node's current bundle, with the node's name.
type named struct {
	name string
	*Tested
}

// add makes a finding about one node, or about the whole if node is empty. The pointer is good until the next call.
func (s *Summary) add(status record.Status, code, node, format string, args ...any) *record.Finding {
	f := record.NewFinding(status, code, format, args...)
	f.Labels = labelsOf(node)
	s.Findings = append(s.Findings, f)
	return &s.Findings[len(s.Findings)-1]
}

func labelsOf(node string) record.Labels {
	if node == "" {
		return nil
	}
	return record.Labels{bench.LabelNode: node}
}

// Judge sorts the findings, and sets the verdicts of the delivery and of each node from them.
// A node that shares a failure with others, and was neither blamed nor cleared, is INCOMPLETE.
func (s *Summary) Judge() {
	s.Verdict = grade.Judge(s.Findings)
	worst := map[string]record.Finding{}
	charge := func(node string, f record.Finding) {
		if known, has := worst[node]; !has || f.Status.Rank() > known.Status.Rank() {
			worst[node] = f
		}
	}
	for _, f := range s.Findings {
		if peer := f.Labels[bench.LabelPeerNode]; peer != "" {
			if f.Status == record.Fail {
				f.Status = record.Incomplete
			}
			charge(peer, f)
		}
		charge(f.Labels[bench.LabelNode], f)
	}
	for _, node := range s.Suspects {
		charge(node, record.Finding{Status: record.Incomplete,
			Message: "A collective went wrong in its group, and no one node of that could be blamed."})
	}
	for i := range s.Nodes {
		node := &s.Nodes[i]
		node.Verdict, node.Why = record.VerdictPass, ""
		if f, has := worst[node.Name]; has && f.Status.Verdict() != record.VerdictPass {
			node.Verdict, node.Why = f.Status.Verdict(), f.Message
		}
	}
}
