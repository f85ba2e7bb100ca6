package runs

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpu-acceptance/appliance/api/store"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/evidence"
)

const (
	// MaxQueued is how many runs may wait behind the running one.
	MaxQueued = 16
	// kept is how many runs are remembered. The store keeps their bundles for longer.
	kept = 1000
)

// Config is what a Queue works with.
type Config struct {
	// Dir is made when the first run is queued. One queue at a time may use it.
	Dir string
	// Allow lets runs start. Without it, earlier runs are still shown, and cleaned up.
	Allow bool
	Host  Host
	Store *store.Store
	Log   *slog.Logger
}

// Queue runs what it is given in order. Its methods are safe to call at once.
type Queue struct {
	cfg   Config
	stop  context.CancelFunc
	wake  chan struct{}
	ended chan struct{}

	mu       sync.Mutex
	entries  []*entry // oldest first
	stopping bool

	// probing is held while a fingerprint is taken, and a run starts only once it is free.
	probing sync.Mutex
	seen    Seen
}

type entry struct {
	saved
	job Job
	// form identifies the form that asked for the run, if one did.
	form string
	// events is set while the run is running. Later they are read from its folder.
	events []Event
	cancel func()
	// changed is closed and replaced at every change.
	changed chan struct{}
}

func (e *entry) announce() {
	close(e.changed)
	e.changed = make(chan struct{})
}

// Open reads the queue's folder, and goes on with the runs that were waiting. End it with Close.
func Open(cfg Config) (*Queue, error) {
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	var err error
	// A run's journal knows its bundle by the absolute path.
	if cfg.Dir, err = filepath.Abs(cfg.Dir); err != nil {
		return nil, err
	}
	q := &Queue{cfg: cfg, wake: make(chan struct{}, 1), ended: make(chan struct{})}
	if err := q.load(); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	q.stop = stop
	go q.work(ctx)
	return q, nil
}

// Close stops the running run, and returns once its bundle is in the store. Queued runs wait for the next Open.
func (q *Queue) Close() {
	q.mu.Lock()
	q.stopping = true
	q.mu.Unlock()
	q.stop()
	<-q.ended
}

// Allowed reports whether runs may start.
func (q *Queue) Allowed() bool { return q.cfg.Allow }

// Suites lists what a request may name, the default first.
func (q *Queue) Suites() []Suite { return q.cfg.Host.Suites() }

// check returns the file of the bundle to replay, if there is one.
func (q *Queue) check(request Request) (original string, err error) {
	var names []string
	for _, suite := range q.Suites() {
		names = append(names, suite.Name)
	}
	if request.Suite != "" && !slices.Contains(names, request.Suite) {
		return "", fmt.Errorf("%w as %.80q: name one of %s", ErrSuite, request.Suite, strings.Join(names, ", "))
	}
	if request.Replay == "" && request.Node != "" {
		return "", fmt.Errorf(`%w: give the ID of its cluster's bundle as "replay"`, ErrNode)
	} else if request.Replay == "" {
		return "", nil
	}
	file, entry, err := q.cfg.Store.File(request.Replay)
	if errors.Is(err, store.ErrNotFound) {
		return "", fmt.Errorf("%w as %.80q: upload it first, and give its whole ID", ErrBundle, request.Replay)
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	switch {
	case entry.Reason == store.Untrusted || entry.Reason == store.Breach:
		return "", fmt.Errorf("%w: %s", ErrRejected, entry.Headline)
	case entry.Nodes > 0 && request.Node == "":
		return "", ErrCluster
	case entry.Nodes == 0 && request.Node != "":
		return "", fmt.Errorf(`%w: bundle %.12s is one server's, not a cluster's; leave out "node"`, ErrNode, entry.ID)
	}
	return filepath.Abs(file.Name())
}

// nodeOf gives a node's name as its cluster spells it, if there is a bundle of it to replay.
func (q *Queue) nodeOf(request Request) (string, error) {
	bundle, err := q.cfg.Store.Members(context.Background(), request.Replay)
	if err != nil {
		return "", err
	}
	defer bundle.Close()
	ev, err := evidence.ReadCluster(bundle)
	if err != nil {
		return "", err
	}
	node, err := ev.Find(request.Node, 0)
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrNode, err)
	}
	return node.Node, nil
}

// Add queues a run, and returns once that is on disk.
func (q *Queue) Add(request Request, by string) (Run, error) { return q.AddOnce(request, by, "") }

// AddOnce is Add for a form that a double click may send twice. Unless form is empty,
// the same request from the same form gives the run that the first one queued.
func (q *Queue) AddOnce(request Request, by, form string) (Run, error) {
	if !q.cfg.Allow {
		return Run{}, ErrOff
	}
	if request == (Request{}) {
		request.Suite = q.Suites()[0].Name
	}
	_, err := q.check(request)
	if err == nil && request.Node != "" {
		request.Node, err = q.nodeOf(request)
	}
	if err != nil {
		return Run{}, err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting, order := 0, 0
	for _, e := range q.entries {
		if form != "" && e.form == form && e.Request == request && e.By == by {
			return e.Run, nil
		}
		order = e.Order
		if e.State == Queued {
			waiting++
		}
	}
	switch {
	case q.stopping:
		return Run{}, ErrStopping
	case waiting >= MaxQueued:
		return Run{}, ErrFull
	}
	run := Run{
		ID: strings.ToLower(rand.Text()[:12]), Request: request, By: by, State: Queued, Created: time.Now().UTC(),
	}
	e := q.newEntry(saved{Format: format, Order: order + 1, Run: run})
	if err := e.create(); err != nil {
		return Run{}, err
	}
	e.form, q.entries = form, append(q.entries, e)
	q.prune()
	select {
	case q.wake <- struct{}{}:
	default:
	}
	return run, nil
}

func (q *Queue) find(id string) (*entry, error) {
	for _, e := range q.entries {
		if e.ID == id {
			return e, nil
		}
	}
	return nil, ErrNotFound
}

// List returns the runs, the newest first.
func (q *Queue) List() []Run {
	q.mu.Lock()
	defer q.mu.Unlock()
	runs := make([]Run, 0, len(q.entries))
	for _, e := range slices.Backward(q.entries) {
		runs = append(runs, e.Run)
	}
	return runs
}

// Get returns a run, with its comparison if it has one.
func (q *Queue) Get(id string) (Run, error) {
	q.mu.Lock()
	e, err := q.find(id)
	if err != nil {
		q.mu.Unlock()
		return Run{}, err
	}
	run := e.Run
	q.mu.Unlock()
	if run.Replay != "" && run.Verdict != "" && run.State == Finished {
		run.Comparison, _, _ = comparison(e.job)
	}
	return run, nil
}

// Watch returns a run, its events after the one with this number, and a channel that is closed at its next change.
// The run never waits for a watcher.
func (q *Queue) Watch(id string, after int) (Run, []Event, <-chan struct{}, error) {
	q.mu.Lock()
	e, err := q.find(id)
	if err != nil {
		q.mu.Unlock()
		return Run{}, nil, nil, err
	}
	run, events, changed := e.Run, slices.Clip(e.events), e.changed
	q.mu.Unlock()
	if run.State.Final() {
		events = readEvents(e.job)
	}
	from, _ := slices.BinarySearchFunc(events, after, func(event Event, after int) int {
		return cmp.Or(cmp.Compare(event.Number, after), -1)
	})
	return run, events[from:], changed, nil
}

// Cancel takes a run out of the queue, or tells the running one to stop and seal.
func (q *Queue) Cancel(id, by string) (Run, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	e, err := q.find(id)
	switch {
	case err != nil:
		return Run{}, err
	case e.State.Final():
		return e.Run, ErrEnded
	case e.State == Running:
		e.Stopping, e.Problem = true, "cancelled by "+by
		e.cancel()
	default:
		// Unless this is on disk, the run would start after a restart.
		before := e.Run
		e.State, e.Problem, e.Ended = Cancelled, "cancelled by "+by, time.Now().UTC()
		if err := e.save(); err != nil {
			e.Run = before
			return Run{}, err
		}
	}
	e.announce()
	return e.Run, nil
}

// Seen is the host's fingerprint at some time.
type Seen struct {
	Taken       time.Time           `json:"taken"`
	Fingerprint *record.Fingerprint `json:"fingerprint"`
}

// Fingerprint takes the host's fingerprint. That would disturb a run, so during one it returns the last that it took.
func (q *Queue) Fingerprint(ctx context.Context) (Seen, error) {
	const fresh = 5 * time.Second
	q.probing.Lock()
	defer q.probing.Unlock()
	busy := q.cfg.Host.Busy() || slices.ContainsFunc(q.List(), func(run Run) bool { return run.State == Running })
	switch {
	case busy && q.seen.Fingerprint == nil:
		return Seen{}, ErrBusy
	case busy || time.Since(q.seen.Taken) < fresh:
		return q.seen, nil
	}
	host, err := q.cfg.Host.Fingerprint(ctx)
	// A fingerprint cut short would look like missing hardware.
	if err := errors.Join(err, ctx.Err()); err != nil {
		return Seen{}, err
	}
	q.seen = Seen{time.Now().UTC(), host}
	return q.seen, nil
}
