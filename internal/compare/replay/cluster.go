package replay

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/compare"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Cluster is all that a replay takes from a cluster bundle. A caller audits, calls PrepareCluster,
// calls Pair once it has reached its own nodes, runs each one's Task, and calls Judge.
type Cluster struct {
	Replays record.Replayed `json:"replays"`
	// Suite has no tuned shape, and Seed is that of the tests between nodes.
	Suite   *plan.Suite `json:"-"`
	Seed    uint64      `json:"seed,string"`
	Only    []string    `json:"only,omitempty"`
	Retries int         `json:"retries"`
	// Images is as in a Plan.
	// ImagesAcross names those that the bundle's finished tests between nodes need in a container.
	Images       map[string]string `json:"images"`
	ImagesAcross []string          `json:"images_across,omitempty"`
	// Nodes has those of the bundle, and then those that only the customer lists.
	Nodes []Pair   `json:"nodes"`
	Notes []string `json:"notes"`

	originals []original
}

// original is what is kept of a node of the bundle. One that was not tested has only its name.
type original struct {
	Server
	Replays  *record.Replayed `json:"replays,omitempty"`
	Seed     uint64           `json:"seed,string"`
	Shapes   plan.Shapes      `json:"shapes,omitempty"`
	Finished []string         `json:"finished,omitempty"`
}

// PrepareCluster plans the replay of a cluster bundle that has passed its audit. here needs no Host.
// Any error wraps ErrRefused.
func PrepareCluster(theirs *compare.Delivery, here Local) (*Cluster, error) {
	c := &Cluster{Replays: record.Replayed{ID: theirs.ID, Signer: theirs.Signer.Fingerprint}, Nodes: []Pair{}}
	if err := c.take(theirs, here); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return c, nil
}

func (c *Cluster) take(theirs *compare.Delivery, here Local) error {
	e := theirs.Own
	if err := checkSuite(e.Suite, here.Suite, here.Ordered); err != nil {
		return err
	}
	written, err := combine(e.Suite, here.Suite)
	if err != nil {
		return err
	}
	if c.Suite, err = plan.Load(written.YAML()); err != nil {
		return err
	}
	// One Plan gathers the images and the notes of all.
	all := &Plan{Images: map[string]string{}, Notes: []string{}}
	if err := all.takeImages(e.Cluster.Sessions, theirs.Signer.Fingerprint, here); err != nil {
		return fmt.Errorf("between nodes, %w", err)
	}
	var options []record.Options
	if len(e.Cluster.Sessions) > 0 {
		options, c.Only = append(options, e.Cluster.Options), slices.Clone(e.Cluster.Options.Only)
	}
	for i, node := range e.Cluster.Nodes {
		c.originals = append(c.originals, original{Server: Server{Name: node.Name}})
		if node.Bundle == nil {
			continue
		}
		run := theirs.Run(i)
		if err := c.originals[i].take(run, e); err != nil {
			return fmt.Errorf("node %s: %w", node.Name, err)
		}
		if err := all.takeImages(run.Evidence.Run.Sessions, run.Signer, here); err != nil {
			return fmt.Errorf("node %s: %w", node.Name, err)
		}
		options, c.Only = append(options, run.Evidence.Run.Options), append(c.Only, chosen(run)...)
	}
	c.Seed, c.Images, c.Notes = e.Cluster.Seed, all.Images, all.Notes
	for _, entry := range e.Suite.Cluster {
		name := entry.Benchmark.Needs().Image
		if name != hostImage && finishedAcross(theirs.OwnSummary, entry) && !slices.Contains(c.ImagesAcross, name) {
			c.ImagesAcross = append(c.ImagesAcross, name)
		}
	}
	return c.takeOptions(options)
}

func (o *original) take(run compare.Run, e *evidence.Delivery) (err error) {
	// The allow list has seen only the cluster's suite.
	if !e.Suites.Same(run.Evidence.Suite, e.Suite, e.Cluster.Replays != nil) {
		return fmt.Errorf("it ran another suite than the cluster's: replay it by itself, with --node %s",
			text.ShellWord(o.Name))
	}
	o.Host, o.Seed, o.Finished = run.Evidence.Hosts[0], run.Evidence.Run.Seed, Finished(run.Results)
	o.Replays = &record.Replayed{ID: run.ID, Signer: run.Signer}
	o.Shapes, err = tuned(run)
	return err
}

func finishedAcross(summary *delivery.Summary, entry plan.Entry) bool {
	return slices.ContainsFunc(summary.Steps, func(s record.StepResult) bool {
		return s.Benchmark == entry.Name && s.Finished
	})
}

// takeOptions runs everything if any node did, since nodes that were tested apart may differ.
func (c *Cluster) takeOptions(options []record.Options) error {
	retries := 0
	for _, o := range options {
		retries = max(retries, o.Retries)
	}
	if slices.ContainsFunc(options, func(o record.Options) bool { return len(o.Only) == 0 }) {
		c.Only = nil
	}
	err := c.Suite.ChooseAcross(c.Only)
	c.Only = slices.Compact(slices.Sorted(slices.Values(c.Only)))
	c.Retries, _ = c.Suite.Retries(&retries)
	return err
}

// Task is what one of the customer's nodes repeats.
type Task struct {
	// Replays is the original's bundle, or the cluster's if the node has none to repeat.
	Replays record.Replayed
	Seed    uint64
	// Shapes name the node's own GPUs.
	Shapes plan.Shapes
	// Finished has the IDs of the steps that the original finished.
	Finished []string
}

func (c *Cluster) task(i int, host *record.Fingerprint) (Task, *Plan) {
	t, p := Task{Replays: c.Replays, Seed: c.Seed}, &Plan{}
	if i < 0 || i >= len(c.originals) || c.originals[i].Replays == nil || host == nil {
		return t, p
	}
	o := c.originals[i]
	t, p.Hardware = Task{*o.Replays, o.Seed, plan.Shapes{}, o.Finished}, compare.Hosts(o.Host, host)
	for _, entry := range slices.Sorted(maps.Keys(o.Shapes)) {
		t.Shapes[entry] = p.place(o.Shapes[entry])
	}
	return t, p
}

// Task gives that of a node that Pair has seen.
func (c *Cluster) Task(node Server) Task {
	t, _ := c.task(slices.IndexFunc(c.Nodes, func(p Pair) bool { return p.Here == node.Name }), node.Host)
	return t
}

// saved is a Cluster on the coordinator's disk.
type saved struct {
	*Cluster
	Originals []original `json:"originals"`
}

// Save gives all that a resumed run needs, so that it can do without the bundle. The run keeps the suite itself.
func (c *Cluster) Save() ([]byte, error) { return json.Marshal(saved{c, c.originals}) }

// Restore reads what Save gave.
func Restore(data []byte, suite *plan.Suite) (*Cluster, error) {
	s := saved{Cluster: &Cluster{Suite: suite}}
	if err := json.Unmarshal(data, &s); err != nil {
		return nil, err
	}
	s.originals = s.Originals
	if len(s.originals) == 0 || len(s.Nodes) < len(s.originals) {
		return nil, fmt.Errorf("it pairs %d of %d nodes", len(s.Nodes), len(s.originals))
	}
	return s.Cluster, nil
}
