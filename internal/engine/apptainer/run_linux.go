package apptainer

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/atomicfile"
	"github.com/gpu-acceptance/appliance/internal/children"
	"github.com/gpu-acceptance/appliance/internal/engine"
	"github.com/gpu-acceptance/appliance/internal/guard"
)

// Run implements engine.Engine.
func (a *Engine) Run(ctx context.Context, job engine.Job, stdout, stderr io.Writer) record.Exit {
	image, ok := a.prepared[job.Process.Image]
	if !ok {
		return engine.NotStarted(fmt.Errorf("image %s was not prepared", job.Process.Image))
	}
	image.touch()
	if job.Access.Memlock {
		a.memlockAsked.Store(true)
	}
	return a.run(ctx, job, image, stdout, stderr)
}

func (a *Engine) run(ctx context.Context, job engine.Job, image preparedImage, stdout, stderr io.Writer) record.Exit {
	work, remove, err := atomicfile.TempDir()
	if err != nil {
		return engine.NotStarted(err)
	}
	defer remove()
	env := job.Environment(slices.Concat([]string{"PATH=" + images.UsualPath, "HOME=/tmp"}, image.env), image.path)
	args, err := a.arguments(job, image, work, env)
	if err != nil {
		return engine.NotStarted(err)
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return engine.NotStarted(err)
	}
	defer ours.Close()

	ctx, cancel := job.WithBackstop(ctx)
	defer cancel()
	var said head
	cmd := exec.CommandContext(ctx, a.program, args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = "/", theirs, stdout, io.MultiWriter(&said, stderr)
	cmd.Env = append(environment(), "APPTAINER_CONFIGDIR="+filepath.Join(work, "configuration"))
	// No signal stops it: a setuid starter forgets the one for our death, and after SIGKILL its FUSE helpers stay.
	children.Isolate(cmd, 0)
	cmd.Cancel = func() error { return unix.Shutdown(int(ours.Fd()), unix.SHUT_WR) }
	cmd.WaitDelay = engine.Patience

	started := time.Now()
	err = cmd.Start()
	theirs.Close()
	if ctx.Err() != nil && err != nil {
		return job.Stopped(ctx)
	} else if err != nil {
		return engine.NotStarted(err)
	}
	guarded := make(chan bool)
	go func() { guarded <- guard.Tether(ours, env) }()
	err = cmd.Wait()
	// A helper of Apptainer's may still hold the other end.
	_ = unix.Shutdown(int(ours.Fd()), unix.SHUT_RDWR)

	switch code, began := cmd.ProcessState.ExitCode(), <-guarded; {
	case ctx.Err() != nil && err != nil:
		exit := job.Stopped(ctx)
		// The guard outlasts its tether only while it has a child that it cannot kill.
		if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && began && status.Signal() == syscall.SIGKILL {
			exit.Leftover = "the container of " + job.Process.Name
		}
		return exit
	case !began:
		// Apptainer's own exit code, 255, must not be graded as a program's.
		return engine.NotStarted(fmt.Errorf("apptainer did not start the container: %s",
			oneLine(string(said)+" "+cmd.ProcessState.String())))
	case code < 0 || code == 0 && err != nil:
		return record.Exit{Ending: record.Lost, Why: fmt.Sprintf("apptainer failed while %s ran: %v", job.Process.Name, err)}
	default:
		return job.Exited(code, time.Since(started))
	}
}

func socketPair() (ours, theirs *os.File, err error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot make a socket for the guard: %w", err)
	}
	return os.NewFile(uintptr(ends[0]), "tether"), os.NewFile(uintptr(ends[1]), "tether"), nil
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), 1024-len(*h))]...)
	return len(p), nil
}
