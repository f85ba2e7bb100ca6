package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/progress"
	"github.com/gpu-acceptance/appliance/internal/schedule"
)

// runAcross runs the cross-node steps that are missing, and reports whether a later session would find more.
// An error says why it stopped early.
func (c *coordinator) runAcross(ctx context.Context, suite *plan.Suite) (left bool, err error) {
	cluster := &c.journal.Cluster
	series, nodes := c.newSeries(false)
	if series.Repair > 0 && len(series.Retested) == 0 {
		return true, nil
	}
	if err := c.salvage(ctx); err != nil {
		return true, fmt.Errorf("the earlier cross-node steps cannot be completed: %w", err)
	}
	m, number := schedule.ForSeries(suite, cluster.Seed, nodes, series, c.journal.needs.History), len(cluster.Series)
	m.Follow(cluster.Options.Retries, schedule.Interruptions{})
	if number == 0 || !sameSeries(cluster.Series[number-1], series) {
		number++
	} else {
		err := m.Replay(func(step string) (*record.Attempt, map[string]record.Streams, error) {
			return c.readRound(record.RoundDir(number, step, 1))
		}, nil)
		if err != nil {
			return true, fmt.Errorf("the earlier cross-node steps cannot be read: %w", err)
		}
		m.Resume()
	}

	// An earlier session may have died before it had collected the nodes' health.
	// So they hand it over even if no step is left.
	if _, due := m.Next(); (due || len(cluster.Series) > 0) && ctx.Err() == nil && len(c.across()) > 0 {
		defer c.watch(ctx)()
	}
	// A look belongs to a series, and the one that is due is entered only with its first step.
	begun := false
	defer func() {
		if begun {
			c.lookAtPartners(ctx, true)
		}
	}()
	if begun = number <= len(cluster.Series); begun {
		c.lookAtPartners(ctx, false)
	}
	if exhausted := m.Exhausted(); len(exhausted) > 0 {
		c.journal.TellExhausted(exhausted)
		return false, nil
	}
	room, err := c.room()
	if err != nil {
		return true, err
	}
	for {
		step, due := m.Next()
		if !due {
			m.Resume()
			_, left = m.Next()
			return left || len(suite.Cluster) > 0 && len(cluster.Options.Only) > 0, nil
		}
		switch {
		case ctx.Err() != nil:
			return true, context.Cause(ctx)
		case c.journal.Overdue:
			return true, nil
		case number > len(cluster.Series) && len(c.where((*node).alive)) < 2:
			return true, errors.New("fewer than two nodes were left for the cross-node steps")
		case !room.holds(1, len(step.Processes)):
			return true, errors.New("a bundle has no room for further cross-node steps: " + fixRoom)
		case number > len(cluster.Series):
			cluster.Series, begun = append(cluster.Series, series), true
			if err := c.journal.save(); err != nil {
				return true, fmt.Errorf("the evidence could not be written: %w", err)
			}
			c.lookAtPartners(ctx, false)
		}
		c.renewWatch(ctx, suite, step)
		dir := record.RoundDir(number, step.ID, 1)
		err := c.runRound(ctx, m, dir, step)
		if err == nil {
			err = room.take(c.journal.Members(), dir.Record(), dir.Logs())
		}
		if err != nil {
			return true, fmt.Errorf("the evidence could not be written: %w", err)
		}
	}
}

func sameSeries(a, b record.Series) bool {
	return slices.Equal(a.Bundles, b.Bundles) && slices.Equal(a.Only, b.Only) && a.Repair == b.Repair &&
		slices.Equal(a.Retested, b.Retested) && slices.Equal(a.Partners, b.Partners)
}

func (c *coordinator) runRound(
	ctx context.Context, m *schedule.Machine, dir record.AttemptDir, step record.Step,
) error {
	c.tally.begin()
	end := c.Progress.Start(progress.Step{Title: step.ID + ", " + step.Title, ExpectSeconds: step.ExpectSeconds})
	// A round can be graded only together with the others, so this status says only whether its processes ended well.
	status := record.Incomplete
	defer func() { end(status) }()
	if err := c.attempt(ctx, dir, record.Attempt{Step: step, Number: 1}); err != nil {
		return err
	}
	// The schedule gets what is on disk, so that it sees the same as the audit will.
	attempt, streams, err := c.readRound(dir)
	if err != nil || attempt == nil {
		return errors.Join(err, fs.ErrNotExist)
	}
	m.Record(*attempt, streams)
	if !slices.ContainsFunc(attempt.Exits, func(exit record.Exit) bool { return !exit.OK() }) {
		status = "done"
	}
	return nil
}

// readRound gives nil if there is no such attempt. One during which the coordinator died has no logs.
func (c *coordinator) readRound(dir record.AttemptDir) (*record.Attempt, map[string]record.Streams, error) {
	var attempt *record.Attempt
	data, err := c.journal.Read(dir.Record())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	} else if err == nil {
		err = json.Unmarshal(data, &attempt)
	}
	if err != nil {
		return nil, nil, err
	}
	data, err = c.journal.Read(dir.Logs())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	streams, err := record.ParseLogs(string(data))
	return attempt, streams, err
}
