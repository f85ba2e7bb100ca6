package run

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/engine"
	"github.com/gpu-acceptance/appliance/internal/plan"
)

// Node is this host as one of a cluster. It keeps the host's lock and the engine from
// the first check to the last cross-node step, and signs nothing. Its methods are
// called one at a time, except Start.
type Node struct {
	// own runs the processes of cross-node steps. The suite has sessions of its own.
	own      *session
	release  func()
	promised map[string]string
	running  sync.WaitGroup
	watch    *watch
	// making is held while the folder of a step's output is made.
	making sync.Mutex
}

// Membership places a host in a cluster's run.
type Membership struct {
	// Cluster is the ID of the run.
	Cluster string
	// TestsAcross is true if its suite has tests between nodes.
	TestsAcross bool
	// First is false if another node of the run is on this machine already.
	First bool
	// Patience is how long to wait for the host's lock, which the node of an earlier session may still hold.
	Patience time.Duration
	// DryRun leaves the host's lock alone.
	DryRun bool
}

// borrowed is an engine that outlives a session.
type borrowed struct{ engine.Engine }

func (borrowed) Close() {}

// Join takes the host for a cluster. cfg.StateDir is this node's alone, and cfg has no suite yet.
func Join(ctx context.Context, cfg Config, m Membership) (_ *Node, err error) {
	n := &Node{release: func() {}}
	for start := time.Now(); !m.DryRun; time.Sleep(200 * time.Millisecond) {
		if n.release, err = shareHost(m.First); err == nil {
			break
		} else if time.Since(start) >= m.Patience || ctx.Err() != nil {
			return nil, err
		}
	}
	cfg.Bundle, cfg.Sources.Sent = filepath.Join(cfg.StateDir, "bundle"), map[string]*images.Image{}
	n.own = newSession(cfg)
	n.own.run.ID, n.own.folder = m.Cluster, &folder{dir: filepath.Join(cfg.StateDir, "round")}
	if m.TestsAcross {
		n.own.run.Cluster = m.Cluster
	}
	n.own.host = cfg.Prober.Fingerprint(ctx)
	if err = context.Cause(ctx); err == nil {
		err = n.own.chooseEngine(ctx)
	}
	if err != nil {
		n.release()
		return nil, err
	}
	return n, nil
}

// Close waits for the processes that Start began, whose contexts must have ended, and frees the host.
func (n *Node) Close() {
	n.running.Wait()
	// Read the counters and the log now. A reboot may clear them before the run is resumed.
	_, _ = n.EndWatch(context.Background())
	n.own.engine.Close()
	// This removes the folder only if it is empty. The last step's output stays for a resumed run to fetch.
	_ = os.Remove(n.own.StateDir)
	n.release()
}

// Host is the fingerprint that was taken on joining.
func (n *Node) Host() *record.Fingerprint { return n.own.host }

// Engine says what runs the node's processes.
func (n *Node) Engine() record.Engine { return n.own.engine.Describe() }

// AddImage gives the node an image in place of any that it has.
func (n *Node) AddImage(image *images.Image) { n.own.Sources.Sent[image.Name] = image }

// Promise names the images that will be sent before the suite runs, each with what Store.Fetches says of it.
func (n *Node) Promise(fetches map[string]string) { n.promised = fetches }

func (s *session) promised(name string) bool {
	if s.node == nil || !s.node.own.inContainers() {
		return false
	}
	_, promised := s.node.promised[name]
	return promised
}

// Config is that of the node's suite, for DryRun and Trial. If the node has begun the suite, it resumes.
func (n *Node) Config(suite *plan.Suite) Config {
	cfg := n.own.Config
	cfg.node, cfg.Suite, cfg.Resume = n, suite, len(folders(cfg.StateDir)) > 0
	if cfg.Resume || cfg.Challenge != nil {
		cfg.Suite, cfg.Retries = nil, nil
	}
	return cfg
}

// Load gets images into the engine, and returns them as they will run. An error shows in the steps that need the image.
func (n *Node) Load(ctx context.Context, names []string) []record.Image {
	for _, name := range names {
		_ = n.own.image(ctx, name)
	}
	return slices.Clone(n.own.images)
}

// RunSuite is Run without the seal. It returns the members of the node's bundle, without the results.
// They stay on disk until Forget.
func (n *Node) RunSuite(ctx context.Context, suite *plan.Suite) (fs.FS, error) {
	s := newSession(n.Config(suite))
	if err := s.open(); err != nil {
		return nil, err
	}
	s.run.Cluster = n.own.run.Cluster
	if s.Resume && s.evidence.Run.Sessions[0].Engine.InContainers() && !n.own.inContainers() && n.own.Engine == "" {
		return nil, errors.New("the run began in containers, and now " + n.Engine().Why)
	}
	if err := s.survey(ctx); err != nil {
		return nil, err
	}
	if err := s.execute(ctx); err != nil {
		return nil, err
	}
	if err := s.end(context.WithoutCancel(ctx)); err != nil {
		return nil, s.Unwritable(err)
	}
	return s.Members(), nil
}

// Forget removes all that the node has kept of the run.
func (n *Node) Forget() error { return os.RemoveAll(n.own.StateDir) }
