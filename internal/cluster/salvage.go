package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/schedule"
)

// salvage fetches the output that the last series lacks because the coordinator died or a node was lost.
// A node keeps its output until its next step, and a wrong result in it must still be graded.
func (c *coordinator) salvage(ctx context.Context) error {
	all := c.journal.Cluster.Series
	// What an earlier run left was sealed, and its nodes keep no output of it.
	if len(all) == 0 || all[len(all)-1].Repair != c.journal.repairNumber() {
		return nil
	}
	for n := 1; ; n++ {
		dir := record.RoundDir(len(all), schedule.StepID(c.journal.repairNumber(), n), 1)
		data, err := c.journal.Read(dir.Record())
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		var attempt record.Attempt
		if err := json.Unmarshal(data, &attempt); err != nil {
			return err
		}
		lost := func(exit record.Exit) bool { return exit.Ending == record.Lost }
		if attempt.Seconds == nil || slices.ContainsFunc(attempt.Exits, lost) {
			if err := c.salvageRound(ctx, dir); err != nil {
				return err
			}
		}
	}
}

func (c *coordinator) salvageRound(ctx context.Context, dir record.AttemptDir) error {
	attempt, kept, err := c.readRound(dir)
	if err != nil {
		return err
	}
	var logs bytes.Buffer
	for i, p := range attempt.Step.Processes {
		streams, has := kept[p.Name]
		on := c.where(func(n *node) bool { return n.host.Name == p.Node && n.alive() })
		if !has && attempt.Exits[i].Seconds == nil && len(on) == 1 {
			// A node that never started the process, or has run a later step, has nothing to give.
			streams, _ = c.output(ctx, on[0], *attempt, p.Name)
		}
		if err := record.WriteStreams(&logs, p.Name, streams); err != nil {
			return err
		}
		if int64(logs.Len()) > bundles.MaxMemberSize {
			return nil
		}
	}
	if logs.Len() == 0 {
		return nil
	}
	return c.journal.Write(dir.Logs(), logs.Bytes())
}
