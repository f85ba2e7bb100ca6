package run

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/engine"
)

// quickEngine's process prints and exits 0 before anything can stop it.
type quickEngine struct {
	engine.Engine
	bytes int
}

func (e quickEngine) Run(_ context.Context, _ engine.Job, stdout, _ io.Writer) record.Exit {
	_, _ = stdout.Write(make([]byte, e.bytes))
	return record.Exit{Ending: record.Exited, Code: new(0)}
}

func TestCutOutputIsNeverACleanExit(t *testing.T) {
	for name, c := range map[string]struct {
		bytes    int
		room     int64
		diskFull bool
		want     string
	}{
		"full disk":       {10, 100, true, "could not be kept"},
		"over the stream": {record.MaxStream + 1, 1 << 30, false, "64 MiB a stream"},
		"over the bundle": {10, 9, false, "for a bundle"},
	} {
		s := &session{Journal: Journal{folder: newFolder(t.TempDir(), "a")}, engine: quickEngine{bytes: c.bytes}}
		s.room.Store(c.room)
		dir := record.DirOf("step", 1)
		stdout := s.path(dir.Stdout("main"))
		err := makeDir(filepath.Dir(stdout))
		if err == nil && c.diskFull {
			err = os.Symlink("/dev/full", stdout)
		}
		if err != nil {
			t.Fatal(err)
		}
		exit, err := s.runJob(t.Context(), dir, engine.Job{Process: record.Process{Name: "main"}})
		if exit.OK() || !strings.Contains(exit.Why, c.want) || (err != nil) != c.diskFull {
			t.Errorf("%s: got %+v, %v", name, exit, err)
		}
	}
}

// A full quota on NFS shows only in a flush, and only once. A run that went on would have an interrupted attempt
// in the middle of its session, which the audit calls a breach.
func TestAFailedFlushIsNotForgotten(t *testing.T) {
	ctx, stop := context.WithCancelCause(t.Context())
	defer stop(nil)
	// A pipe cannot be flushed.
	pipe, other, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()
	defer other.Close()
	out := &stream{file: other, room: new(atomic.Int64), stop: stop}
	out.room.Store(100)
	_, _ = out.Write([]byte("a line"))
	<-ctx.Done()

	if out.file, err = os.Create(filepath.Join(t.TempDir(), "sound")); err != nil {
		t.Fatal(err)
	}
	if err := out.close(); !errors.Is(err, context.Cause(ctx)) {
		t.Errorf("the flush gave %v, and closing gives %v", context.Cause(ctx), err)
	}
}
