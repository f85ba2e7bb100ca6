package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// watch has every node that has a bundle record its health, until end is called. end adds that record to the bundle.
func (c *coordinator) watch(ctx context.Context) (end func()) {
	// A node that a signal stops half way would be lost, and with it what it has to hand over.
	ctx = context.WithoutCancel(ctx)
	nodes := c.where(func(n *node) bool { return n.alive() && n.tested != nil && n.role == underTest })
	each(nodes, func(n *node) { c.beginWatch(ctx, n) })
	c.watched, c.watchedSince = slices.Clone(nodes), time.Now()
	return func() {
		nodes = slices.DeleteFunc(nodes, func(n *node) bool { return !n.alive() })
		c.tally.begin()
		c.Progress.Note("Collecting the error counters, kernel logs and sensors of " + text.Count(len(nodes), "node"))
		each(nodes, func(n *node) {
			was := n.tested.verdict
			if err := c.collectWatch(ctx, n); err != nil {
				c.lose(n, "did not hand over its health after the tests between nodes", err)
			} else if n.tested.verdict != was {
				c.Progress.Note(fmt.Sprintf("%s: its health during the tests between nodes makes it %s",
					n.host.Name, n.tested.verdict))
			}
		})
	}
}

func (c *coordinator) beginWatch(ctx context.Context, n *node) {
	if err := c.call(ctx, n, 0, opWatch, len(c.journal.Cluster.Sessions), nil); err != nil {
		c.lose(n, "could not begin to record its health", err)
	}
}

// watchParts is how many times a burn-in has the nodes read their counters and kernel logs, however long it lasts.
const watchParts = 12

// renewWatch starts a new part of the nodes' record before a step of a burn-in, if one is due. Over days a kernel's
// buffer overwrites its lines, and a crash would take all that had not been read with it.
func (c *coordinator) renewWatch(ctx context.Context, suite *plan.Suite, step record.Step) {
	var total time.Duration
	burns := false
	for _, entry := range suite.Cluster {
		total, burns = total+entry.Duration, burns || entry.Name == step.Benchmark && entry.Duration > 0
	}
	if !burns || time.Since(c.watchedSince) < total/watchParts {
		return
	}
	ctx = context.WithoutCancel(ctx)
	each(c.watched, func(n *node) {
		if !n.alive() {
			return
		}
		if err := c.call(ctx, n, 0, opEndWatch, nothing{}, nil); err != nil {
			c.lose(n, "could not record its health", err)
			return
		}
		c.beginWatch(ctx, n)
	})
	c.watchedSince = time.Now()
}

// collectWatch takes from the node only what is new, so that it cannot take back what has been signed.
func (c *coordinator) collectWatch(ctx context.Context, n *node) error {
	var members []member
	if err := c.call(ctx, n, 0, opEndWatch, nothing{}, &members); err != nil {
		return err
	}
	defer c.slot()()
	sealed, err := c.openNode(n)
	if err != nil {
		return err
	}
	defer sealed.Close()
	signed := map[string]bool{}
	for _, m := range sealed.Members {
		// The challenge may have been amended since. collect holds it to the run's.
		switch m.Name {
		case record.RunMember, record.ResultsMember, bundles.SignerMember, bundles.ChallengeMember:
			continue
		}
		signed[m.Name] = true
		if !slices.Contains(members, member{m.Name, m.Size}) {
			return errors.New("it no longer has " + m.Name + " as its bundle does")
		}
	}
	return c.collect(n, members, true, func(to io.Writer, m member) error {
		if !signed[m.Name] {
			return c.membersOf(ctx, n)(to, m)
		}
		content, err := sealed.Reader(m.Name)
		if err != nil {
			return err
		}
		_, err = io.Copy(to, content)
		return err
	})
}

func (a *agent) endWatch(ctx context.Context, _ nothing) (_ []member, err error) {
	if a.members, err = a.node.EndWatch(ctx); err != nil {
		return nil, err
	}
	return a.list()
}
