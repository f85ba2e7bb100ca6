package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/guard"
)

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
	// Patience is how long a kill or a removal may take before we give up on it.
	Patience = 10 * time.Second
)

var errBackstop = errors.New("it did not stop at its deadline")

// WithBackstop returns a context that ends soon after the job's deadline, in case the guard does not stop it.
func (j Job) WithBackstop(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, j.Deadline+backstop, errBackstop)
}

// GuardCommand is the appliance's hidden command that runs guard.Main.
func GuardCommand(orders guard.Orders) []string {
	return []string{"internal", "guard", orders.Argument()}
}

// Orders tell the guard what to run, and how.
func (j Job) Orders() guard.Orders {
	return guard.Orders{
		Command: j.Process.Command, Deadline: j.Deadline, Files: j.Process.Files, Beside: j.Process.Beside,
		Python: j.Process.Python,
		Nodes:  j.Access.Nodes, CPUs: j.Access.CPUs, MemoryNodes: j.Access.MemoryNodes, Memlock: j.Access.Memlock,
	}
}

// ContainerOrders are Orders for a container, whose guard also proves that it sees the job's GPUs and no others.
func (j Job) ContainerOrders() guard.Orders {
	orders := j.Orders()
	orders.Scratch = ScratchDir
	for _, gpu := range j.Process.Devices.GPUs {
		orders.GPUs = append(orders.GPUs, gpu.UUID)
	}
	return orders
}

// Exited is the end of a process that stopped by itself or by its guard.
func (j Job) Exited(code int, ran time.Duration) record.Exit {
	if code == guard.ExitTimedOut && ran >= j.Deadline {
		why := j.Process.Name + " was still running at its deadline of " + j.Deadline.String()
		return record.Exit{Ending: record.TimedOut, Why: why}
	}
	return record.Exit{Ending: record.Exited, Code: &code}
}

// Stopped is the end of a process whose context was cancelled.
func (j Job) Stopped(ctx context.Context) record.Exit {
	cause := context.Cause(ctx)
	exit := record.Exit{Ending: record.Interrupted, Why: j.Process.Name + " was stopped: " + cause.Error()}
	if errors.Is(cause, ErrFlooded) {
		exit.Ending = record.Flooded
	} else if errors.Is(cause, errBackstop) {
		exit.Ending = record.TimedOut
	}
	return exit
}

// NotStarted is the end of a process that could not start.
func NotStarted(err error) record.Exit {
	return record.Exit{Ending: record.NotStarted, Why: err.Error()}
}

// Environment puts the job's variables over base. Passthrough's win over the
// step's own, so that a step cannot undo its choice of devices.
func (j Job) Environment(base []string, path []string) []string {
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
