package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/cluster/link"
	"github.com/gpu-acceptance/appliance/internal/collect/probe"
	"github.com/gpu-acceptance/appliance/internal/engine"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/progress"
	"github.com/gpu-acceptance/appliance/internal/run"
	"github.com/gpu-acceptance/appliance/internal/run/doctor"
)

// agent is the node's end.
type agent struct {
	cfg  run.Config
	link *link.Link

	// mu is held to write by the calls that come one at a time, and to read by those that do not.
	mu          sync.RWMutex
	node        *run.Node
	sent        []*images.Image
	members     fs.FS
	removeTools func()
	// kernel is followed from the first look at a partner on.
	kernel        *probe.KernelLog
	stopFollowing func()
	// started holds a *process by name.
	started  sync.Map
	lastBlob atomic.Pointer[io.PipeReader]
}

// Serve makes this host a node, which takes its orders from in and answers on out. cfg gives the host's own
// folders and prober. When the coordinator leaves, dies or falls silent, all that runs is stopped,
// and what is finished is kept.
func Serve(ctx context.Context, cfg run.Config, silence time.Duration, in io.Reader, out io.Writer) (err error) {
	a := &agent{cfg: cfg, kernel: cfg.Prober.KernelLog(), stopFollowing: func() {}}
	a.cfg.Progress = a.forward
	settings := link.Config{Handlers: a.handlers(), MaxCalls: math.MaxInt, Silence: silence, Grace: silence}
	if a.link, err = link.New(ctx, settings, in, out); err != nil {
		return err
	}
	a.link.Serve()
	a.link.Wait()
	a.stopFollowing()
	if a.node != nil {
		a.node.Close()
	}
	if a.removeTools != nil {
		a.removeTools()
	}
	if why := context.Cause(a.link.Context()); !errors.Is(why, link.ErrClosed) {
		return fmt.Errorf("the node stopped: %w", why)
	}
	return nil
}

func (a *agent) handlers() map[string]link.Handler {
	alone, shared := &a.mu, a.mu.RLocker()
	return map[string]link.Handler{
		opHello: link.Handle(func(context.Context, nothing) (hello, error) {
			return hello{time.Now(), run.Machine()}, nil
		}),
		opJoin:    link.Handle(a.join),
		opOffer:   asNode(a, alone, a.accept),
		opExamine: asNode(a, alone, a.examine),
		opLoad: asNode(a, alone, func(ctx context.Context, names []string) ([]record.Image, error) {
			return a.node.Load(ctx, names), nil
		}),
		opSuite: asNode(a, alone, a.runSuite),
		opSweep: asNode(a, alone, func(ctx context.Context, _ nothing) (any, error) { return nil, a.node.Sweep(ctx) }),
		opWatch: asNode(a, alone, func(ctx context.Context, session int) (any, error) {
			return nil, a.node.Watch(ctx, session)
		}),
		opPrepare: asNode(a, alone, func(ctx context.Context, processes []record.Process) (string, error) {
			return a.node.Prepare(ctx, processes)
		}),
		opLook:     asNode(a, alone, a.look),
		opStart:    asNode(a, shared, a.start),
		opWait:     asNode(a, shared, a.wait),
		opEndWatch: asNode(a, alone, a.endWatch),
		opForget:   asNode(a, alone, func(context.Context, nothing) (any, error) { return nil, a.node.Forget() }),
		opRead:     asNode(a, shared, a.open),
	}
}

// asNode is link.Handle for a call that needs the host to have joined.
func asNode[In, Out any](a *agent, lock sync.Locker, answer func(context.Context, In) (Out, error)) link.Handler {
	return link.Handle(func(ctx context.Context, in In) (out Out, err error) {
		lock.Lock()
		defer lock.Unlock()
		if a.node == nil {
			return out, errOutOfTurn
		}
		return answer(ctx, in)
	})
}

func (a *agent) join(ctx context.Context, o order) (_ joined, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.node != nil {
		return joined{}, errOutOfTurn
	}
	cfg := &a.cfg
	// Nodes may share a home folder.
	nameSum := sha256.Sum256([]byte(strings.ToLower(o.Name)))
	cfg.StateDir = filepath.Join(cfg.StateDir, "nodes", fmt.Sprintf("%s-%.6x", filepath.Base(o.Cluster), nameSum))
	cfg.Only, cfg.Retries, cfg.Engine, cfg.Passthrough = o.Only, o.Retries, o.Engine, o.Passthrough
	cfg.NeedContainers = o.NeedContainers
	cfg.Offline, cfg.Force, cfg.Kit, cfg.Replays = o.Offline, o.Force, o.Kit, o.Replays
	// With no registry, a node never fetches.
	cfg.Sources = images.Options{Catalogue: o.Catalogue}
	if cfg.Sources.Lock, err = images.ParseLock(o.Lock); err != nil {
		return joined{}, err
	}
	if o.Challenge != nil {
		if cfg.Challenge, err = challenge.Open(o.Challenge); err != nil {
			return joined{}, err
		}
	}
	if o.Kit != nil {
		cfg.Sources.Carried = map[string]*images.Image{}
	}
	if len(o.EngineFiles) > 0 {
		cfg.OwnEngine = &engine.Private{
			Files: a.engineFiles(o.EngineFiles), Least: o.EngineRoom[0], Likely: o.EngineRoom[1],
			Log: cfg.Progress.Note,
		}
	}
	if o.Tools && a.removeTools == nil {
		var packed bytes.Buffer
		if err := a.fetch(&packed, fromTools, ""); err != nil {
			return joined{}, err
		}
		cfg.KitTools = packed.Bytes()
		if a.removeTools, err = cfg.UseKitTools(); err != nil {
			return joined{}, err
		}
	}
	if a.node, err = run.Join(ctx, *cfg, o.Membership); err != nil {
		return joined{}, err
	}
	return joined{a.node.Host(), a.node.Engine(), a.node.Kept()}, nil
}

func (a *agent) examine(ctx context.Context, e examination) (examined, error) {
	suite, err := plan.Load(e.Suite)
	if err != nil {
		return examined{}, err
	}
	if e.Repeats != nil {
		a.node.Repeat(*e.Repeats)
	}
	if e.DryRun {
		preview, err := run.DryRun(ctx, a.node.Config(suite))
		return examined{Preview: preview}, err
	}
	trial, err := run.Trial(ctx, a.node.Config(suite))
	if err != nil {
		return examined{}, err
	}
	found := doctor.Examine(doctor.Case{
		TrialResult: trial, Images: a.sent, Root: os.Geteuid() == 0, MemlockBytes: probe.MemlockLimit(),
	})
	return examined{&trial.Preview, found}, nil
}

func (a *agent) runSuite(ctx context.Context, text []byte) ([]member, error) {
	suite, err := plan.Load(text)
	if err != nil {
		return nil, err
	}
	if a.members, err = a.node.RunSuite(ctx, suite); err != nil {
		return nil, err
	}
	return a.list()
}

func (a *agent) list() (list []member, err error) {
	files, err := bundles.Files(a.members)
	for _, file := range files {
		list = append(list, member{file.Name, file.Size})
	}
	return list, err
}

// forward sends an event to the coordinator, which has no use for each node's status.
func (a *agent) forward(event progress.Event) {
	if event.Kind != progress.StepStatus {
		// If the link has ended, the run is being stopped anyway.
		_ = a.link.Call(a.link.Context(), opProgress, event, nil)
	}
}
