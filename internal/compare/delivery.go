package compare

import (
	"fmt"
	"maps"
	"sync"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Rejected stands in place of every verdict of a bundle that fails its audit.
const Rejected record.Verdict = "REJECTED"

// Delivery is one side of a comparison: a cluster, or a single server. Its bundle need not stay open.
// Give Keep to audit.Assess as Options.Visit, and then set Assessment.
type Delivery struct {
	*audit.Assessment

	mu sync.Mutex
	// kept is by the index of the node.
	kept map[int]*digest
	// kinds holds measurements without their values. Like servers share them, so each figure of a node takes 16 bytes.
	kinds map[kind]*record.Measurement
}

// digest is a Run without its raw output and plan. Its measurements are in figures.
type digest struct {
	Run
	figures []keptFigure
}

type keptFigure struct {
	kind  *record.Measurement
	value float64
}

type kind struct {
	metric, unit, labels string
	record.Origin
}

// Keep stores what a comparison needs of a server. It takes what ran, whoever's limits decided.
func (d *Delivery) Keep(_ int, s *audit.Server) {
	if s.Earlier {
		return
	}
	results := s.OwnResults
	results.Verdict, results.Measurements, results.Findings, results.Parts = s.Results.Verdict, nil, nil, nil
	for _, f := range s.Results.Findings {
		if f.Status.Verdict() != record.VerdictPass {
			results.Findings = append(results.Findings, f)
		}
	}
	ran := &evidence.Node{Run: s.Own.Run, Suite: s.Own.Suite, Hosts: []*record.Fingerprint{s.Host}}
	kept := &digest{Run: Run{Name: s.Node, ID: s.ID, Signer: s.Signer.Fingerprint, Evidence: ran, Results: results}}
	kept.Odometer, kept.Exacts = ReadOdometer(s.Own.Hosts), s.Own.Exacts(s.OwnResults.Steps)
	kept.TPM = *s.TPM
	kept.figures = make([]keptFigure, len(s.OwnResults.Measurements))

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.kept == nil {
		d.kept, d.kinds = map[int]*digest{}, map[kind]*record.Measurement{}
	}
	for i, m := range s.OwnResults.Measurements {
		key := kind{m.Metric, m.Unit, m.Labels.String(), m.Origin}
		if known := d.kinds[key]; known == nil || !maps.Equal(known.Labels, m.Labels) {
			d.kinds[key] = new(m)
		}
		kept.figures[i] = keptFigure{d.kinds[key], m.Value}
	}
	d.kept[s.Index] = kept
}

// IsCluster tells the two kinds of bundle apart.
func (d *Delivery) IsCluster() bool { return d.Kind == bundles.KindCluster }

// Run gives the node at an index, which must have a bundle. A single server is at 0.
func (d *Delivery) Run(i int) Run {
	kept := d.kept[i]
	run := kept.Run
	run.Results.Verdict = d.shown(run.Results.Verdict)
	run.Results.Measurements = make([]record.Measurement, len(kept.figures))
	for k, f := range kept.figures {
		run.Results.Measurements[k] = *f.kind
		run.Results.Measurements[k].Value = f.value
	}
	return run
}

// Pick gives the named node of a cluster, or the one server, under the name of its bundle. i is its index.
func (d *Delivery) Pick(node string) (run Run, i int, err error) {
	name := d.Path
	if d.IsCluster() {
		at, err := d.Own.Find(node, 0)
		if err != nil {
			return Run{}, 0, err
		}
		i, name = at.Index, fmt.Sprintf("%s, node %s", d.Path, at.Node)
	}
	run = d.Run(i)
	run.Name = name
	return run, i, nil
}

// NodeVerdict is that of a node in the whole, which takes in the tests across nodes.
func (d *Delivery) NodeVerdict(i int) record.Verdict {
	if !d.IsCluster() {
		return d.shown(d.Verdict)
	}
	return d.shown(d.Summary.Nodes[i].Verdict)
}

func (d *Delivery) shown(verdict record.Verdict) record.Verdict {
	if d.Exit == audit.ExitBreach {
		return Rejected
	}
	return verdict
}

// Side says which cluster it is.
func (d *Delivery) Side() Side {
	side := Side{Name: d.Path, ID: d.ID, Host: text.Count(len(d.Summary.Nodes), "node"), Verdict: d.shown(d.Verdict)}
	side.Started = startOf(d.Own.Cluster.Sessions)
	return side
}

func startOf(sessions []record.Session) string {
	if len(sessions) == 0 {
		return "tested apart"
	}
	return sessions[0].Started.UTC().Format("2006-01-02 15:04 MST")
}
