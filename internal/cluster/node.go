package cluster

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-acceptance/appliance/internal/cluster/link"
	"github.com/gpu-acceptance/appliance/internal/cluster/transport"
	"github.com/gpu-acceptance/appliance/internal/compare/replay"
	"github.com/gpu-acceptance/appliance/internal/engine/engines"
	"github.com/gpu-acceptance/appliance/internal/progress"
	"github.com/gpu-acceptance/appliance/internal/run"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// node is the coordinator's view of one.
type node struct {
	host transport.Host
	// place is its index in the cluster's nodes.
	place int
	// listed is false for a node that the list of a repair leaves out.
	listed bool
	role   role
	conn   *connection
	link   *link.Link
	joined
	machine *machine
	// skew is how far its clock is ahead, and doubt is the largest error of that measurement.
	skew, doubt time.Duration
	// suite has its hardware rows, and images are those that the suite runs in.
	suite  []byte
	images []string
	examined
	// task and pins are set in a replay.
	task *replay.Task
	pins map[string]string
	// tested is nil until it has a bundle.
	tested *tested
	// replaced is the bundle that it had before a repair.
	replaced *tested
	// loaded holds the images that its engine has been given.
	loaded map[string]bool
	// watchdog is set while the suite runs.
	watchdog atomic.Pointer[time.Timer]
	// ranAcross is true once this session has asked it to start a process of a cross-node step.
	ranAcross atomic.Bool
	// lost says why it takes no further part.
	lost atomic.Pointer[string]
}

// machine is a server, which several names in the host list may lead to.
// Those nodes take turns on it, except in cross-node steps.
type machine struct {
	turn  sync.Mutex
	nodes []string
}

func (n *node) alive() bool { return n.link != nil && n.lost.Load() == nil }

// seconds is how long its suite is expected to take.
func (n *node) seconds() (total float64) {
	if n.Preview != nil {
		for _, step := range n.Preview.Steps {
			total += step.ExpectSeconds
		}
	}
	return run.Seconds(total).Seconds()
}

// stopGrace leaves a node time to remove its containers and take its closing fingerprint.
const stopGrace = 3 * time.Minute

// lose gives a node up for this session.
func (c *coordinator) lose(n *node, what string, err error) {
	if n.link != nil {
		n.link.End(err)
		if errors.Is(err, link.ErrClosed) {
			n.conn.close(time.Second)
			err = n.conn.explain(err)
		}
	}
	why := text.Clip(what+": "+err.Error(), 2000)
	if n.lost.CompareAndSwap(nil, &why) {
		c.tally.lose(n.host.Name, why)
	}
}

// watchOver gives a node up unless the timer is stopped within the work's time and the slack.
func (c *coordinator) watchOver(n *node, work time.Duration) *time.Timer {
	return time.AfterFunc(work+c.Slack, func() {
		n.link.End(errors.New("it hangs: its heartbeat goes on, and its work is long overdue"))
	})
}

// call asks a node for work that should take no longer than the given time.
func (c *coordinator) call(ctx context.Context, n *node, work time.Duration, op string, in, out any) error {
	watchdog := c.watchOver(n, work)
	defer watchdog.Stop()
	if op == opSuite {
		n.watchdog.Store(watchdog)
		defer n.watchdog.Store(nil)
	}
	return n.link.Call(ctx, op, in, out)
}

// slowestLine is the rate, in bytes a second, under which a node that sends a file counts as hanging.
const slowestLine = 50e3

// fetch copies a node's file, and stops after limit bytes. It goes on after Ctrl-C, since the file is evidence.
func (c *coordinator) fetch(ctx context.Context, n *node, to io.Writer, file fileName, limit int64) error {
	defer c.watchOver(n, run.Seconds(float64(limit)/slowestLine)).Stop()
	return n.link.Stream(context.WithoutCancel(ctx), opRead, file, func(content io.Reader) error {
		_, err := io.Copy(to, io.LimitReader(content, limit))
		return err
	})
}

// connect starts the appliance on a node, and reads its clock.
func (c *coordinator) connect(ctx context.Context, n *node) (err error) {
	defer c.slot()()
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := c.Transport.Prepare(ctx, n.host, c.Silence); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if n.conn, err = c.dial(ctx, n); err != nil {
		return err
	}
	handlers := map[string]link.Handler{
		opRead: link.Handle(c.sender.open),
		opProgress: link.Handle(func(_ context.Context, event progress.Event) (any, error) {
			c.follow(n, event)
			return nil, nil
		}),
	}
	settings := link.Config{Dialled: true, Handlers: handlers, MaxCalls: 8, Silence: c.Silence, Grace: stopGrace}
	if n.link, err = link.New(context.WithoutCancel(ctx), settings, n.conn.out, n.conn.in); err != nil {
		n.conn.close(0)
		return err
	}
	n.link.Serve()
	// The end of its input stops a node that is given up, if it can still be reached.
	context.AfterFunc(n.link.Context(), func() { n.conn.in.Close() })

	// The first answer waits for the program to start, so the second is the one to time.
	var h hello
	for range 2 {
		asked := time.Now()
		if err := c.call(ctx, n, 0, opHello, nothing{}, &h); err != nil {
			return err
		}
		n.doubt = time.Since(asked) / 2
		n.skew = h.Time.Sub(asked.Add(n.doubt))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key := cmp.Or(h.Machine, n.host.Name)
	n.machine = cmp.Or(c.machines[key], &machine{})
	c.machines[key] = n.machine
	return nil
}

// follow shows a node's progress, and gives each step of its suite the time that its deadline allows.
func (c *coordinator) follow(n *node, event progress.Event) {
	aboutStep := event.Kind == progress.StepStarted || event.Kind == progress.StepEnded
	if watchdog := n.watchdog.Load(); watchdog != nil && aboutStep {
		watchdog.Reset(run.Seconds(event.Step.DeadlineSeconds) + c.Slack)
	}
	c.tally.add(n.host.Name, event)
}

// join has a node take its host and its engine, and give its fingerprint.
func (c *coordinator) join(ctx context.Context, n *node, dryRun bool) error {
	n.machine.turn.Lock()
	defer n.machine.turn.Unlock()
	j := c.journal
	o := order{
		Membership: run.Membership{Cluster: j.runID(), First: len(n.machine.nodes) == 0, DryRun: dryRun},
		Name:       n.host.Name, Only: j.Only, Retries: &j.Cluster.Options.Retries, Replays: j.Cluster.Replays,
		Lock: j.Sources.Lock.Bytes(), Catalogue: j.Sources.Entries(), Kit: j.Kit, Offline: j.Offline,
		Engine: j.Engine, NeedContainers: j.NeedContainers, Passthrough: j.Passthrough, Force: j.Force && j.Resume,
	}
	o.TestsAcross = len(j.Suite.Cluster) > 0
	if j.Resume {
		// A node that was cut off stays until it has missed the heartbeat, and then cleans up.
		o.Patience = max(c.Silence, DefaultSilence) + time.Minute
	}
	if j.Challenge != nil {
		o.Challenge = j.Challenge.File
	}
	if own := j.OwnEngine; own != nil {
		o.EngineFiles, o.EngineRoom = slices.Collect(maps.Keys(own.Files)), [2]int64{own.Least, own.Likely}
	}
	if o.Tools = j.KitTools != nil; o.Tools || j.OwnEngine != nil {
		defer c.slot()()
	}
	if err := c.call(ctx, n, o.Patience, opJoin, o, &n.joined); err != nil {
		return err
	}
	if n.Host == nil || !slices.Contains(engines.All().Names(), n.Engine.Kind) {
		return errors.New("it gave no fingerprint, or no engine")
	}
	n.machine.nodes = append(n.machine.nodes, n.host.Name)
	return nil
}

// leave waits for the nodes to clean up, but not long for those that were given up.
func (c *coordinator) leave() {
	each(c.nodes, func(n *node) {
		if n.link == nil {
			return
		}
		patience := time.Second
		if n.link.Context().Err() == nil {
			patience = stopGrace
		}
		n.link.End(errors.New("the run is over"))
		n.conn.close(patience)
		n.link.Wait()
	})
	c.sender.close()
	if err := c.Transport.Close(context.Background()); err != nil {
		c.Progress.Note(err.Error())
	}
}

func each(nodes []*node, do func(*node)) {
	var all sync.WaitGroup
	for _, n := range nodes {
		all.Go(func() { do(n) })
	}
	all.Wait()
}

// slot waits until fewer than Parallel nodes are being connected to, sent to or collected from.
func (c *coordinator) slot() (release func()) {
	c.slots <- nothing{}
	return func() { <-c.slots }
}
