// Package transport says how the coordinator reaches nodes, and reads lists of hosts.
// Each transport is a package below this one, and package transports lists them.
package transport

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Transport starts commands on nodes.
type Transport interface {
	// Prepare makes a node ready for Command, or says why it cannot take part. It may be called for several nodes
	// at once. patience is how long a node may keep it waiting.
	Prepare(ctx context.Context, host Host, patience time.Duration) error
	// Command prepares a script for the node's sh. The command's standard input and output are the script's,
	// byte for byte. Write the script on one line, since a login shell such as csh reads it first.
	Command(ctx context.Context, host Host, script string) *exec.Cmd
	// Refusal explains a command that ended before it reached the node, from its exit code and the end of
	// its standard error. It is nil if the transport has nothing to add to those.
	Refusal(code int, stderr string) error
	// Objects are what Prepare would create, and the rights that it needs, each as it is written in JSON.
	// A dry run shows them and visits no node, unless there are none.
	Objects() []any
	// Close removes all that Prepare has created.
	Close(ctx context.Context) error
}

// Direct is part of a transport whose nodes are ready as they are.
type Direct struct{}

// Prepare implements Transport.
func (Direct) Prepare(context.Context, Host, time.Duration) error { return nil }

// Objects implements Transport.
func (Direct) Objects() []any { return nil }

// Close implements Transport.
func (Direct) Close(context.Context) error { return nil }

// Command prepares a transport's program, without the variables that begin with any of the prefixes.
func Command(ctx context.Context, program string, args []string, withoutVariables ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	// srun hands its environment to the node, and ssh may. The key's password must stay here.
	prefixes := append([]string{"APPLIANCE_KEY", "COSIGN_"}, withoutVariables...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
	// After SIGKILL, srun would leave its step running on the node.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}
