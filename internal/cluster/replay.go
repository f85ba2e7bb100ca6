package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/compare/replay"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/run"
)

// recallReplay holds a resumed replay to the plan and the pins that it began with.
func (c *coordinator) recallReplay() error {
	j := c.journal
	switch began := j.Cluster.Replays; {
	case !j.Resume || began == nil && c.Replay == nil:
		return nil
	case began == nil || c.Replay != nil && c.Replay.Replays.ID != began.ID:
		return errors.New("the unfinished run is no replay of this bundle: leave out --resume to start one")
	}
	kept, err := replay.Restore(j.replayPlan, j.Suite)
	if err != nil {
		return fmt.Errorf("the unfinished replay in %s cannot be read: %w; start a new one", j.Dir(), err)
	}
	for _, name := range slices.Sorted(maps.Keys(kept.Images)) {
		j.PinForReplay(name, images.Pin{Digest: kept.Images[name]})
		if j.Pins()[name] != kept.Images[name] {
			return fmt.Errorf("the unfinished replay runs image %s as %s, which you have not pinned now: "+
				"give the --lock or --kit that it began with", name, kept.Images[name])
		}
	}
	if len(kept.Images) > 0 && j.Engine == record.EngineProcess {
		return errors.New("the unfinished replay runs the bundle's images: leave out --engine process")
	}
	if c.Replay == nil {
		c.Replay = kept
	}
	*c.Replay = *kept
	return nil
}

// pairNodes gives each node what it repeats. A new replay also puts them in the bundle's order.
func (c *coordinator) pairNodes() (err error) {
	if c.Replay == nil {
		return nil
	}
	j, here := c.journal, make([]replay.Server, len(c.nodes))
	for i, n := range c.nodes {
		here[i].Name = n.host.Name
		if n.alive() {
			here[i].Host = n.Host
		}
	}
	c.Replay.Pair(here)
	pins := j.Pins()
	for i, n := range c.nodes {
		n.task, n.pins = new(c.Replay.Task(here[i])), pins
	}
	if !j.Resume {
		places, listed := map[string]int{}, slices.Clone(j.Cluster.Nodes)
		for place, name := range c.Replay.Order() {
			places[name] = place
		}
		for i, n := range slices.Clone(c.nodes) {
			n.place = places[n.host.Name]
			c.nodes[n.place], j.Cluster.Nodes[n.place] = n, listed[i]
		}
	}
	j.replayPlan, err = c.Replay.Save()
	return err
}

// unpinned is true of an image that a replay may neither pull nor build.
func (n *node) unpinned(image string) bool { return n.task != nil && n.pins[image] == "" }

// repeat gives the suite the problem sizes of the node's original run, and names that run.
// Outside a replay it changes nothing.
func (n *node) repeat(suite *plan.Suite) (*plan.Suite, *run.Original, error) {
	if n.task == nil {
		return suite, nil, nil
	}
	suite, err := suite.WithShapes(n.task.Shapes)
	return suite, &run.Original{Replayed: n.task.Replays, Seed: n.task.Seed}, err
}

// checkStartable refuses a replay for which this site lacks something, such as an image.
// The steps that could not start would otherwise count against the vendor's bundle.
func (c *coordinator) checkStartable() error {
	if c.Replay == nil {
		return nil
	}
	for _, n := range c.where(func(n *node) bool { return n.alive() && n.Preview != nil }) {
		if err := n.Preview.CheckStartable(n.task.Finished, "on "+n.host.Name); err != nil {
			return fmt.Errorf("%w: %w", replay.ErrRefused, err)
		}
	}
	contained := c.where(func(n *node) bool { return n.alive() && n.Engine.InContainers() })
	if len(contained) == 0 || len(c.across()) == 0 {
		return nil
	}
	for _, name := range c.Replay.ImagesAcross {
		err := c.sender.Images.CanObtain(name, c.sender.opts)
		if contained[0].unpinned(name) {
			err = errors.New("you have not pinned it: give your --lock or --kit")
		}
		if err != nil {
			return fmt.Errorf("%w: the tests between nodes need image %s: %w", replay.ErrRefused, name, err)
		}
	}
	return nil
}
