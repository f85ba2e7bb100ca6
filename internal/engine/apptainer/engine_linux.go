package apptainer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/atomicfile"
	"github.com/gpu-acceptance/appliance/internal/engine"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// answerLimit is how long Apptainer has to give its version, or to start an empty container.
const answerLimit = 30 * time.Second

// Engine is the apptainer on PATH.
type Engine struct {
	program, version string
	guard            *engine.Guard
	prepared         map[string]preparedImage
	// sharedNetwork is true where the site allows no network namespaces, as Apptainer's own guide advises.
	sharedNetwork bool
	memlockAsked  atomic.Bool
}

func open(ctx context.Context, opts engine.Options) (engine.Engine, error) {
	program, err := exec.LookPath(name)
	if err != nil {
		return nil, errors.New("apptainer is not on PATH")
	}
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, "--version")
	cmd.Env, cmd.WaitDelay = environment(), time.Second
	said, err := cmd.CombinedOutput()
	_, version, _ := strings.Cut(string(said), "apptainer version ")
	if err != nil || len(strings.Fields(version)) == 0 {
		return nil, fmt.Errorf("%s gives no version: %s", program, oneLine(fmt.Sprint(string(said), " ", err)))
	}
	namespaces, _ := os.ReadFile("/proc/sys/user/max_net_namespaces")
	a := &Engine{
		program: program, version: text.Clip(strings.Fields(version)[0], 40), prepared: map[string]preparedImage{},
		sharedNetwork: string(namespaces) == "0\n",
	}
	if opts.Self == "" {
		return a, nil
	}
	if a.guard, err = engine.FindGuard(opts.Self); err != nil {
		return nil, err
	}
	if err := a.try(ctx); err != nil {
		return nil, fmt.Errorf("%s cannot be used (%w): ask the site for Apptainer "+
			"with user namespaces or its setuid starter, and with `user bind control`", program, err)
	}
	return a, nil
}

// try starts the guard in an empty image. Many hosts have the program, and do not let this user make containers.
func (a *Engine) try(ctx context.Context) error {
	dir, remove, err := atomicfile.TempDir()
	if err != nil {
		return err
	}
	defer remove()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := finish(root); err != nil {
		return err
	}
	job := engine.Job{Process: record.Process{Name: "an empty container"}, Deadline: answerLimit}
	var said head
	if exit := a.run(ctx, job, preparedImage{root: dir}, io.Discard, &said); exit.Why != "" {
		return errors.New(exit.Why)
	} else if !exit.OK() {
		return errors.New(oneLine(string(said)))
	}
	return nil
}

// environment is all that Apptainer gets of the user's. It takes flags, mounts and a
// container's variables from APPTAINER* and SINGULARITY*, and passes proxies on.
func environment() []string {
	env := []string{"LANG=C"}
	for _, key := range []string{"PATH", "LD_LIBRARY_PATH", "HOME", "TMPDIR"} {
		if value, set := os.LookupEnv(key); set {
			env = append(env, key+"="+value)
		}
	}
	return env
}

func oneLine(said string) string { return text.Clip(strings.Join(strings.Fields(said), " "), 800) }

// Describe implements engine.Engine.
func (a *Engine) Describe() record.Engine {
	return record.Engine{Kind: name, Product: "Apptainer", Version: a.version}
}

// Warnings implements engine.Engine.
func (a *Engine) Warnings() (warnings []string) {
	var limit unix.Rlimit
	// Root may lock memory past its limit.
	if a.memlockAsked.Load() && os.Geteuid() != 0 &&
		unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) == nil && limit.Max != unix.RLIM_INFINITY {
		warnings = append(warnings, fmt.Sprintf("Containers could lock only %d KiB of memory, and RDMA fails past that. "+
			"Ask the site for an unlimited memlock: in slurmd's systemd unit, or in /etc/security/limits.conf.",
			limit.Max>>10))
	}
	return warnings
}

// OffersCDI implements engine.Engine.
func (a *Engine) OffersCDI() bool { return false }

// Alive implements engine.Engine. There is no daemon to die.
func (a *Engine) Alive(context.Context) bool { return true }

// Sweep implements engine.Engine. The guard stops a container when its run dies, so none is left.
func (a *Engine) Sweep(context.Context, string) (int, error) { return 0, nil }

// Close implements engine.Engine.
func (a *Engine) Close() {}
