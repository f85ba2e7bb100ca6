// Package process runs the host's own programs as child processes.
// No digest says which programs they are, and nothing isolates them.
package process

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
	"github.com/gpu-acceptance/appliance/internal/atomicfile"
	"github.com/gpu-acceptance/appliance/internal/children"
	"github.com/gpu-acceptance/appliance/internal/engine"
)

// Kind is the line in the list of engines.
func Kind() engine.Kind { return engine.Kind{Name: record.EngineProcess, Open: open} }

// Engine is the one for a host that has no other, or a user who wants none.
type Engine struct {
	self, why string
	// dirs holds, by image name, the folder of the programs that we make ourselves.
	dirs map[string]string
}

func open(_ context.Context, opts engine.Options) (engine.Engine, error) {
	why := "--engine process was given"
	if opts.Skipped != nil {
		why = opts.Skipped.Error()
	}
	return &Engine{opts.Self, why, map[string]string{}}, nil
}

// Describe implements engine.Engine.
func (p *Engine) Describe() record.Engine {
	return record.Engine{Kind: record.EngineProcess, Why: p.why}
}

// Prepare implements engine.Engine.
func (p *Engine) Prepare(
	ctx context.Context, store images.Store, name string, opts images.Options,
) (*record.Image, error) {
	dir, err := store.Programs(ctx, name, opts)
	p.dirs[name] = dir
	return nil, err
}

// Run implements engine.Engine.
func (p *Engine) Run(ctx context.Context, job engine.Job, stdout, stderr io.Writer) record.Exit {
	scratch, remove, err := atomicfile.TempDir()
	if err != nil {
		return engine.NotStarted(err)
	}
	defer remove()
	orders := job.Orders()
	orders.Scratch = scratch

	ctx, cancel := job.WithBackstop(ctx)
	defer cancel()
	cmd := exec.CommandContext(ctx, p.self, engine.GuardCommand(orders)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = scratch, stdout, stderr
	cmd.Env = p.environment(job, scratch)
	children.Isolate(cmd, syscall.SIGTERM)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = engine.Patience
	// The guard's parent-death signal is tied to the thread that starts it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	started := time.Now()
	if err := cmd.Start(); err != nil {
		return engine.NotStarted(err)
	}
	err = cmd.Wait()
	code := cmd.ProcessState.ExitCode()
	switch {
	case ctx.Err() != nil && err != nil:
		exit := job.Stopped(ctx)
		// The guard ignores a SIGTERM only while it has a child that it cannot kill.
		if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signal() == syscall.SIGKILL {
			exit.Leftover = "a process of " + job.Process.Command[0]
		}
		return exit
	case code < 0 || code == 0 && err != nil:
		return record.Exit{Ending: record.Lost, Why: fmt.Sprintf("the guard of %s failed: %v", job.Process.Name, err)}
	}
	return job.Exited(code, time.Since(started))
}

// environment keeps only what the host's programs need to be found.
func (p *Engine) environment(job engine.Job, scratch string) []string {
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
	return job.Environment(base, path)
}

// Holds implements engine.Engine.
func (p *Engine) Holds(context.Context, *images.Image) (bool, error) { return false, nil }

// OffersCDI implements engine.Engine.
func (p *Engine) OffersCDI() bool { return false }

// Alive implements engine.Engine.
func (p *Engine) Alive(context.Context) bool { return true }

// Sweep implements engine.Engine. The guard stops a plain process when its run dies, so none is left.
func (p *Engine) Sweep(context.Context, string) (int, error) { return 0, nil }

// Warnings implements engine.Engine.
func (p *Engine) Warnings() []string { return nil }

// Close implements engine.Engine.
func (p *Engine) Close() {}
