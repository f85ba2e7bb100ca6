// Package store keeps audited bundles in a folder, each named by its ID. The
// bundles are the only truth: the index beside them merely saves auditing them again.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/semaphore"

	"github.com/gpu-acceptance/appliance/internal/atomicfile"
	"github.com/gpu-acceptance/appliance/internal/audit"
)

const (
	lockName     = "lock"
	incomingName = "incoming"
)

// Options say how a store judges bundles.
type Options struct {
	// Audit gives the trusted keys, and the customer's suite or challenge if there is one.
	// It is asked again and again, so a change takes effect without a restart.
	Audit func() (audit.Options, error)
	// Audits is how many bundles may be unpacked at once. Zero means 2.
	Audits int
	// Rescan is the time between looks at the folder. Zero means 5 s.
	Rescan time.Duration
	// Release names the code that audits. Empty means the hash of this program.
	Release string
	// Log may be nil.
	Log *slog.Logger
}

// Store is an open folder of bundles. It is safe for concurrent use.
type Store struct {
	dir     string
	options Options
	lock    *flock.Flock
	slots   *semaphore.Weighted
	stop    context.CancelFunc
	watcher sync.WaitGroup

	// syncing lets one Sync run at a time. changing guards the folder's names and the index file.
	syncing, changing sync.Mutex
	catalogue
}

// Open makes the folder if need be and holds it until Close. Bundles that the
// index does not vouch for are audited in the background, and have no verdict until then.
func Open(dir string, o Options) (_ *Store, err error) {
	o.Log, o.Audits = cmp.Or(o.Log, slog.New(slog.DiscardHandler)), cmp.Or(o.Audits, 2)
	if o.Release == "" {
		o.Release = thisProgram()
	}
	s := &Store{
		dir: dir, options: o, lock: flock.New(filepath.Join(dir, lockName)),
		slots: semaphore.NewWeighted(int64(o.Audits)),
	}
	if err := makeFolder(s.path(incomingName)); err != nil {
		return nil, fmt.Errorf("cannot make the store: %w; choose a folder that you may write to", err)
	}
	if held, err := s.lock.TryLock(); err != nil {
		return nil, fmt.Errorf("cannot lock the store %s: %w", dir, err)
	} else if !held {
		return nil, fmt.Errorf("%s: %w; stop that one, or choose another folder", dir, ErrInUse)
	}
	defer func() {
		if err != nil {
			s.lock.Close()
		}
	}()
	s.sweep()
	lines := s.readIndex()
	if _, _, err := s.scan(); err != nil {
		return nil, err
	}
	if lines != len(s.items) {
		s.writeIndex()
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	s.watcher.Go(func() { s.watch(ctx) })
	return s, nil
}

// Close lets another server have the folder.
func (s *Store) Close() error {
	s.stop()
	s.watcher.Wait()
	return s.lock.Close()
}

// Dir is the store's folder.
func (s *Store) Dir() string { return s.dir }

func (s *Store) path(name string) string { return filepath.Join(s.dir, name) }

// makeFolder is os.MkdirAll whose folders outlast a power cut.
func makeFolder(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) || dir == filepath.Dir(dir) {
		return os.MkdirAll(dir, 0o700)
	}
	if err := makeFolder(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return atomicfile.SyncName(dir)
}

// sweep removes what a killed server was writing. None of it was acknowledged.
func (s *Store) sweep() {
	leftovers := map[string]string{s.path(incomingName): uploadPattern, s.dir: "." + indexName + ".*.tmp"}
	for dir, pattern := range leftovers {
		files, _ := os.ReadDir(dir)
		for _, file := range files {
			if ours, _ := filepath.Match(pattern, file.Name()); ours {
				os.Remove(filepath.Join(dir, file.Name()))
			}
		}
	}
}

// large is the unpacked size above which a bundle is audited alone, since grading holds a whole step's output
// in memory.
const large = 32 << 20

// slot waits for a turn to read a bundle, of which this many bytes may end up in memory.
func (s *Store) slot(ctx context.Context, unpacked int64) (release func(), err error) {
	slots := int64(1)
	if unpacked > large {
		slots = int64(s.options.Audits)
	}
	if err := s.slots.Acquire(ctx, slots); err != nil {
		return nil, err
	}
	return func() {
		if unpacked > large {
			runtime.GC() // or the next one's memory comes on top
		}
		s.slots.Release(slots)
	}, nil
}
