// Package engine runs one process of a step, in a container or as a plain
// process. It is the only importer of the Docker client.
package engine

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/guard"
)

// Engine runs processes. Run may be called from several goroutines at once.
type Engine interface {
	Describe() record.Engine
	// Prepare makes an image ready for Run. Plain processes have no image to return.
	Prepare(ctx context.Context, store images.Store, name string, opts images.Options) (*record.Image, error)
	// Run returns when the process has ended and all of it is gone. Cancelling
	// ctx stops it, and the cause becomes the reason in the Exit.
	Run(ctx context.Context, job Job, stdout, stderr io.Writer) record.Exit
	// Warnings lists what the engine could not give to the processes so far.
	Warnings() []string
	Close()
}

// Job is a process with all that it gets on this host.
type Job struct {
	// Run is the run's ID, and Name is unique within the run.
	Run, Name string
	Process   record.Process
	Access    record.Access
	Deadline  time.Duration
}

// ErrFlooded is the cause with which to cancel a process that prints too much.
var ErrFlooded = errors.New("it printed too much")

const (
	// backstop is how long after its deadline we stop a process whose guard has not.
	backstop = 10 * time.Second
	// patience is how long a kill or a removal may take before we give up on it.
	patience = 10 * time.Second
)

var errBackstop = errors.New("it did not stop at its deadline")

// guardCommand is the appliance's hidden command that runs guard.Main.
func guardCommand(orders guard.Orders) []string {
	return []string{"internal", "guard", orders.Argument()}
}

func (j Job) orders() guard.Orders {
	return guard.Orders{
		Command: j.Process.Command, Deadline: j.Deadline, Files: j.Process.Files, Nodes: j.Access.Nodes,
		CPUs: j.Access.CPUs, MemoryNodes: j.Access.MemoryNodes, Memlock: j.Access.Memlock,
	}
}

// exited is the end of a process that stopped by itself or by its guard.
func (j Job) exited(code int, ran time.Duration) record.Exit {
	if code == guard.ExitTimedOut && ran >= j.Deadline {
		return record.Exit{Ending: record.TimedOut, Why: j.Process.Name + " was still running at its deadline of " + j.Deadline.String()}
	}
	return record.Exit{Ending: record.Exited, Code: &code}
}

// stopped is the end of a process whose context was cancelled.
func (j Job) stopped(ctx context.Context) record.Exit {
	cause := context.Cause(ctx)
	exit := record.Exit{Ending: record.Interrupted, Why: j.Process.Name + " was stopped: " + cause.Error()}
	if errors.Is(cause, ErrFlooded) {
		exit.Ending = record.Flooded
	} else if errors.Is(cause, errBackstop) {
		exit.Ending = record.TimedOut
	}
	return exit
}

func notStarted(err error) record.Exit {
	return record.Exit{Ending: record.NotStarted, Why: err.Error()}
}

// environment puts the job's variables over base. Passthrough's win over the
// step's own, so that a step cannot undo its choice of devices.
func (j Job) environment(base []string, path []string) []string {
	env := map[string]string{}
	for _, pair := range base {
		key, value, _ := strings.Cut(pair, "=")
		env[key] = value
	}
	maps.Copy(env, j.Process.Env)
	maps.Copy(env, j.Access.Env)
	for key, first := range map[string][]string{"PATH": path, "LD_LIBRARY_PATH": j.Access.LibraryDirs} {
		if len(first) > 0 {
			env[key] = strings.TrimSuffix(strings.Join(first, ":")+":"+env[key], ":")
		}
	}
	pairs := make([]string, 0, len(env))
	for _, key := range slices.Sorted(maps.Keys(env)) {
		pairs = append(pairs, key+"="+env[key])
	}
	return pairs
}
