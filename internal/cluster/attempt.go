package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/atomicfile"
	"github.com/gpu-acceptance/appliance/internal/run"
	"github.com/gpu-acceptance/appliance/internal/schedule"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// round is one attempt at a cross-node step.
type round struct {
	*coordinator
	record.Attempt
	began  time.Time
	secret string
	on     map[string]*node
	ended  atomic.Int64
	// notListening holds, by job, the name of a server that never listened.
	notListening sync.Map

	logsMu sync.Mutex
	logs   io.Writer
	room   int64
	// logsErr is one of writing the evidence.
	logsErr error
}

// attempt runs a step's processes on their nodes, and keeps its record and logs in dir.
// The error is one of writing those.
func (c *coordinator) attempt(ctx context.Context, dir record.AttemptDir, attempt record.Attempt) error {
	r := &round{
		coordinator: c, Attempt: attempt, secret: rand.Text() + rand.Text(), on: map[string]*node{},
		room: bundles.MaxMemberSize,
	}
	r.prepare(ctx)
	r.began = time.Now()
	r.Session, r.Started = len(c.journal.Cluster.Sessions), r.began.UTC()
	// This record remains if the coordinator dies during the step.
	for _, p := range r.Step.Processes {
		r.Exits = append(r.Exits, record.Exit{
			Process: p.Name, Ending: record.Interrupted, Why: "the coordinator died while " + p.Name + " ran",
		})
	}
	if err := c.journal.save(); err != nil {
		return err
	}
	if err := c.journal.BeginAttempt(dir, &r.Attempt, r.began); err != nil {
		return err
	}
	path, err := c.journal.MakePath(dir.Logs())
	if err != nil {
		return err
	}
	logs, err := atomicfile.Create(path, 0o600)
	if err != nil {
		return err
	}
	defer logs.Discard()
	r.logs = logs
	r.runAll(ctx)
	r.Seconds = run.Since(r.began)
	if r.logsErr != nil {
		return r.logsErr
	}
	if err := logs.Commit(true); err != nil {
		return err
	}
	return c.journal.EndAttempt(dir, r.Attempt)
}

// prepare gets images and passthrough ready on every node, so that no process waits for another's.
func (r *round) prepare(ctx context.Context) {
	own := map[string][]record.Process{}
	for _, p := range r.Step.Processes {
		own[p.Node] = append(own[p.Node], p)
	}
	nodes := r.where(func(n *node) bool { return own[n.host.Name] != nil })
	for _, n := range nodes {
		r.on[n.host.Name] = n
	}
	each(nodes, func(n *node) {
		if !n.alive() {
			return
		}
		var passthrough string
		names := run.ImagesOf(record.Step{Processes: own[n.host.Name]})
		n.machine.turn.Lock()
		used, err := r.supply(ctx, n, names)
		if err == nil {
			err = r.call(ctx, n, 0, opPrepare, own[n.host.Name], &passthrough)
		}
		n.machine.turn.Unlock()
		if err != nil {
			r.lose(n, "was lost before "+r.Step.ID, err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		session := r.session()
		session.Passthrough = cmp.Or(session.Passthrough, text.Clip(passthrough, 40))
		for _, name := range names {
			i := slices.IndexFunc(used, func(image record.Image) bool { return image.Name == name && small(image) })
			same := func(known record.Image) bool { return known.Name == name && known.Digest == used[i].Digest }
			if i >= 0 && !slices.ContainsFunc(session.Images, same) {
				session.Images = append(session.Images, used[i])
			}
		}
	})
}

// small limits what a node can add to the cluster's own records.
func small(value any) bool {
	data, err := json.Marshal(value)
	return err == nil && len(data) <= 64<<10
}

// runAll starts the processes in order. A row of servers starts together, and so does a row of clients.
func (r *round) runAll(ctx context.Context) {
	type job struct {
		ctx  context.Context
		stop context.CancelCauseFunc
	}
	jobs := map[string]job{}
	var starting, running sync.WaitGroup
	for i, p := range r.Step.Processes {
		if i > 0 && (p.Listens == 0) != (r.Step.Processes[i-1].Listens == 0) {
			starting.Wait()
		}
		j, begun := jobs[schedule.JobOf(p)]
		if !begun {
			j.ctx, j.stop = context.WithCancelCause(ctx)
			defer j.stop(nil)
			jobs[schedule.JobOf(p)] = j
		}
		starting.Add(1)
		running.Go(func() {
			r.Exits[i] = r.run(j.ctx, p, starting.Done)
			r.Exits[i].Process = p.Name
			// A server waits for ever for a client that has failed, and the reverse.
			if !r.Exits[i].OK() {
				time.AfterFunc(run.PartnerGrace, func() { j.stop(fmt.Errorf("its partner %s failed", p.Name)) })
			}
			r.Progress.Status(fmt.Sprintf("%d of %d processes ended", r.ended.Add(1), len(r.Exits)))
		})
	}
	running.Wait()
}

// run runs one process, and calls next once the later ones may start.
func (r *round) run(ctx context.Context, p record.Process, next func()) (exit record.Exit) {
	up := false
	started := sync.OnceFunc(func() {
		if p.Listens != 0 && !up {
			r.notListening.Store(schedule.JobOf(p), p.Name)
		}
		next()
	})
	defer started()
	n := r.on[p.Node]
	lost := func(err error) record.Exit {
		if err != nil {
			r.lose(n, "was lost during "+r.Step.ID, err)
		}
		why := "was not reached"
		if n != nil && n.lost.Load() != nil {
			why = *n.lost.Load()
		}
		unreached := n == nil || !n.ranAcross.Load()
		return record.Exit{Ending: record.Lost, Why: "node " + p.Node + " " + why, Unreached: unreached}
	}
	if n == nil || !n.alive() {
		return lost(nil)
	} else if ctx.Err() != nil {
		return record.Exit{Ending: record.Interrupted, Why: p.Name + " was not started: " + context.Cause(ctx).Error()}
	}
	// Its client would reach whatever other program has the port.
	if server, found := r.notListening.Load(schedule.JobOf(p)); found && p.Listens == 0 {
		return record.Exit{Ending: record.NotStarted, Why: fmt.Sprintf("%s never listened", server)}
	}
	bare, at, deadline := r.bare(), run.Since(r.began), run.Seconds(r.Step.DeadlineSeconds)
	n.ranAcross.Store(true)
	err := r.call(ctx, n, deadline, opStart, launch{bare, p, r.secret}, &up)
	started()
	if err == nil {
		err = r.call(ctx, n, deadline, opWait, p.Name, &exit)
	}
	known := []record.Ending{
		record.Exited, record.NotStarted, record.TimedOut, record.Flooded, record.Interrupted, record.Lost,
	}
	if err == nil && (!slices.Contains(known, exit.Ending) || !small(exit)) {
		err = errors.New("its record of " + p.Name + " makes no sense")
	}
	if err == nil && exit.Seconds != nil {
		err = r.keepOutput(ctx, n, p.Name, &exit)
	}
	if err != nil {
		return lost(err)
	}
	exit.StartSeconds, exit.Why, exit.Unreached = at, r.hide(exit.Why), false
	// Later steps would share the device with it, and measure too little.
	if exit.Leftover != "" {
		r.lose(n, "cannot go on", fmt.Errorf("%s could not be removed, and may still hold its devices", exit.Leftover))
	}
	return exit
}

// hide takes the secret out of what a program printed, as one that dumps its environment would.
func (r *round) hide(printed string) string {
	return strings.ReplaceAll(printed, r.secret, strings.Repeat("*", len(r.secret)))
}

// bare is the attempt as a node needs it: without the other nodes' processes.
func (r *round) bare() record.Attempt {
	bare := record.Attempt{Step: r.Step, Number: r.Number, Session: r.Session}
	bare.Step.Processes = nil
	return bare
}

// output fetches what a process has printed on its node.
func (c *coordinator) output(
	ctx context.Context, n *node, attempt record.Attempt, process string,
) (record.Streams, error) {
	var streams [2]string
	for i, name := range []string{run.Output(attempt).Stdout(process), run.Output(attempt).Stderr(process)} {
		var output strings.Builder
		if err := c.fetch(ctx, n, &output, fileName{fromStep, name}, record.MaxStream+1); err != nil {
			return record.Streams{}, err
		}
		if output.Len() > record.MaxStream {
			return record.Streams{}, errors.New("it sent more output of " + process + " than a node keeps")
		}
		streams[i] = output.String()
	}
	return record.Streams{Stdout: streams[0], Stderr: streams[1]}, nil
}

func (r *round) keepOutput(ctx context.Context, n *node, process string, exit *record.Exit) error {
	defer r.slot()()
	streams, err := r.output(ctx, n, r.bare(), process)
	if err != nil {
		return err
	}
	streams.Stdout, streams.Stderr = r.hide(streams.Stdout), r.hide(streams.Stderr)
	r.logsMu.Lock()
	defer r.logsMu.Unlock()
	const framing = 64
	size := int64(len(streams.Stdout) + len(streams.Stderr) + 2*len(process) + framing)
	if size > r.room {
		exit.Ending, exit.Code = record.Flooded, nil
		exit.Why = "the output of " + process + " does not fit in the step's logs"
		return nil
	}
	r.room -= size
	if r.logsErr == nil {
		r.logsErr = record.WriteStreams(r.logs, process, streams)
	}
	return nil
}
