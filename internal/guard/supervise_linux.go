package guard

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/gpu-acceptance/appliance/bench"
)

// grace is how long a program gets between SIGTERM and SIGKILL.
const grace = 2 * time.Second

// supervise runs the program and returns its exit code, or 128 plus its signal.
func (o Orders) supervise(deadline <-chan time.Time, cut <-chan struct{}) (int, error) {
	if words, own := map[string][]string{bench.Launcher: {"internal", "mpi"}, bench.Self: nil}[o.Command[0]]; own {
		self, err := Self()
		if err != nil {
			return 0, err
		}
		o.Command = slices.Concat(self, words, o.Command[1:])
	}
	path, err := exec.LookPath(o.Command[0])
	if err != nil {
		return 0, fmt.Errorf("there is no program %s on the PATH %s", o.Command[0], os.Getenv("PATH"))
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	// MPI ranks and daemons leave the process group. As a subreaper we inherit them, and can still find them.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("cannot adopt orphans: %w", err)
	}

	// A child inherits its placement from the thread that forks it.
	runtime.LockOSThread()
	if err := o.place(); err != nil {
		return 0, err
	}
	// The program must not read the tether.
	input, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	defer input.Close()
	pid, err := syscall.ForkExec(path, o.Command, &syscall.ProcAttr{
		Env: os.Environ(), Files: []uintptr{input.Fd(), 1, 2},
		Sys: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL},
	})
	if err != nil {
		return 0, fmt.Errorf("cannot start %s: %w", path, err)
	}

	exited, childless := make(chan int, 1), make(chan struct{})
	go reap(pid, exited, childless)
	defer killDescendants(childless)
	select {
	case code := <-exited:
		return code, nil
	case <-deadline:
		err = fmt.Errorf("%w of %s", errDeadline, o.Deadline)
	case <-cut:
		err = errCut
	case received := <-stop:
		err = fmt.Errorf("stopped by a signal: %s", received)
	}
	_ = syscall.Kill(-pid, syscall.SIGTERM)
	select {
	case <-exited:
	case <-time.After(grace):
	}
	return 0, err
}

// reap collects every child, as the first process of a container must.
func reap(program int, exited chan<- int, childless chan<- struct{}) {
	defer close(childless)
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return
		case pid == program && status.Signaled():
			exited <- 128 + int(status.Signal())
		case pid == program:
			exited <- status.ExitStatus()
		}
	}
}

// killDescendants kills our children, and then theirs as we inherit them. It waits
// for one that is stuck in a driver, so that the engine can name what is left.
func killDescendants(childless <-chan struct{}) {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		select {
		case <-childless:
			return
		case <-time.After(pause):
		}
		processes, _ := procfs.AllProcs()
		for _, process := range processes {
			if stat, err := process.Stat(); err == nil && stat.PPID == os.Getpid() {
				_ = syscall.Kill(process.PID, syscall.SIGKILL)
			}
		}
	}
}
