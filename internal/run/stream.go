package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/engine"
	"github.com/gpu-acceptance/appliance/manifests"
)

// stream keeps one output of a process, up to the limits. When it can keep no
// more it stops the process, but goes on taking its bytes so that it never blocks.
type stream struct {
	file *os.File
	kept int
	room *atomic.Int64
	stop context.CancelCauseFunc
	// flood is set past a limit, and err if the disk failed.
	flood, err error
	// flushDue is true while a flush is waiting to begin.
	flushDue atomic.Bool
	// flushErr is that of the first flush that failed. The kernel reports a failed write only once.
	flushMu  sync.Mutex
	flushErr error
}

// flushDelay is how much output a power cut can take. Flushing every write would slow the program down.
const flushDelay = 200 * time.Millisecond

func (s *session) newStream(member string, stop context.CancelCauseFunc) *stream {
	out := &stream{room: &s.room, stop: stop}
	out.file, out.err = s.create(member)
	if out.err != nil {
		stop(out.err)
	}
	return out
}

func (s *stream) Write(p []byte) (int, error) {
	if cmp.Or(s.err, s.flood) == nil {
		s.keep(p)
	}
	return len(p), nil
}

func (s *stream) keep(p []byte) {
	keep := min(len(p), record.MaxStream-s.kept)
	if keep < len(p) {
		s.flood = fmt.Errorf("%w, over the limit of %s a stream", engine.ErrFlooded, manifests.Size(record.MaxStream))
	}
	if s.room.Add(-int64(keep)) < 0 {
		keep = 0
		s.flood = fmt.Errorf("%w for a bundle, whose limit is %s",
			engine.ErrFlooded, manifests.Size(bundles.MaxUnpacked))
	}
	s.kept += keep
	_, s.err = s.file.Write(p[:keep])
	if !s.flushDue.Swap(true) {
		time.AfterFunc(flushDelay, func() { _ = s.flush() })
	}
	if cause := cmp.Or(s.err, s.flood); cause != nil {
		s.stop(cause)
	}
}

// flush stops the process if its output did not reach the disk.
func (s *stream) flush() error {
	s.flushMu.Lock()
	defer s.flushMu.Unlock()
	s.flushDue.Store(false)
	if err := s.file.Sync(); err != nil && !errors.Is(err, os.ErrClosed) {
		s.flushErr = cmp.Or(s.flushErr, err)
		s.stop(err)
	}
	return s.flushErr
}

func (s *stream) close() error {
	if s.file == nil {
		return s.err
	}
	return cmp.Or(s.err, s.flush(), s.file.Close())
}
