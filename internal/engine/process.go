package engine

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/children"
)

// Plain runs the host's own programs as child processes. No digest says which they are, and nothing isolates them.
type Plain struct {
	self, why string
	// dirs holds, by image name, the folder of the programs that we make ourselves.
	dirs map[string]string
}

// NewPlain returns the engine for a host that has no other, or a user who wants none.
func NewPlain(self, why string) *Plain { return &Plain{self, why, map[string]string{}} }

// Describe implements Engine.
func (p *Plain) Describe() record.Engine {
	return record.Engine{Kind: record.EngineProcess, Why: p.why}
}

// Prepare implements Engine.
func (p *Plain) Prepare(ctx context.Context, store images.Store, name string, opts images.Options) (*record.Image, error) {
	dir, err := store.Programs(ctx, name, opts)
	p.dirs[name] = dir
	return nil, err
}

// Run implements Engine.
func (p *Plain) Run(ctx context.Context, job Job, stdout, stderr io.Writer) record.Exit {
	scratch, err := os.MkdirTemp("", "appliance-")
	if err != nil {
		return notStarted(err)
	}
	defer os.RemoveAll(scratch)
	orders := job.orders()
	orders.Scratch = scratch

	ctx, cancel := context.WithTimeoutCause(ctx, job.Deadline+backstop, errBackstop)
	defer cancel()
	cmd := exec.CommandContext(ctx, p.self, guardCommand(orders)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = scratch, stdout, stderr
	cmd.Env = p.environment(job, scratch)
	children.Isolate(cmd, syscall.SIGTERM)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = patience
	// The guard's parent-death signal is tied to the thread that starts it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	started := time.Now()
	if err := cmd.Start(); err != nil {
		return notStarted(err)
	}
	err = cmd.Wait()
	code := cmd.ProcessState.ExitCode()
	switch {
	case ctx.Err() != nil && err != nil:
		exit := job.stopped(ctx)
		// The guard outstays a SIGTERM only while it has a child that it cannot kill.
		if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signal() == syscall.SIGKILL {
			exit.Leftover = "a process of " + job.Process.Command[0]
		}
		return exit
	case code < 0 || code == 0 && err != nil:
		return record.Exit{Ending: record.Lost, Why: fmt.Sprintf("the guard of %s failed: %v", job.Process.Name, err)}
	}
	return job.exited(code, time.Since(started))
}

// environment keeps only what the host's programs need to be found.
func (p *Plain) environment(job Job, scratch string) []string {
	base := []string{"HOME=" + scratch, "TMPDIR=" + scratch}
	for _, key := range []string{"PATH", "LD_LIBRARY_PATH"} {
		if value := os.Getenv(key); value != "" {
			base = append(base, key+"="+value)
		}
	}
	var path []string
	if dir := p.dirs[job.Process.Image]; dir != "" {
		path = append(path, dir)
	}
	return job.environment(base, path)
}

// Warnings implements Engine.
func (p *Plain) Warnings() []string { return nil }

// Close implements Engine.
func (p *Plain) Close() {}
