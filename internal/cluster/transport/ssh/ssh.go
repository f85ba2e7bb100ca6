// Package ssh reaches nodes with the system's ssh, and so with the user's configuration, jump hosts and host keys.
package ssh

import (
	"context"
	"errors"
	"os/exec"
	"regexp"
	"strings"

	"github.com/gpu-acceptance/appliance/internal/cluster/transport"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Kind is the line in the list of transports.
func Kind() transport.Kind {
	return transport.Kind{
		Flag: transport.Flag{Name: "hosts", Usage: "test the nodes in this `file`, over ssh"},
		Options: []transport.Flag{{
			Name: transport.ColumnFlag, Usage: "if that file is a table, read the `column` with this heading or number",
		}},
		Program: "ssh",
		Open: func(_ context.Context, r transport.Request) (transport.Transport, []transport.Host, error) {
			var column []string
			if name, chosen := r.Given[transport.ColumnFlag]; chosen {
				column = []string{name}
			}
			hosts, err := transport.ReadHosts(r.Given["hosts"], column...)
			return Transport{}, hosts, err
		},
	}
}

// Transport is ssh. It gives up on a node after a minute without an answer.
type Transport struct{ transport.Direct }

// Command implements transport.Transport.
func (Transport) Command(ctx context.Context, host transport.Host, script string) *exec.Cmd {
	// No terminal, escape character or forwarding: the streams are data, and a node is not trusted with an ssh agent.
	args := []string{"-T", "-a", "-x", "-e", "none"}
	for _, option := range []string{
		"BatchMode=yes", "ConnectTimeout=30", "ServerAliveInterval=10", "ServerAliveCountMax=6",
		"ClearAllForwardings=yes", "RemoteCommand=none", "PermitLocalCommand=no",
		// A master left in the background would hold the streams open. One that is there already is used.
		"ControlMaster=no",
	} {
		args = append(args, "-o", option)
	}
	if host.User != "" {
		args = append(args, "-l", host.User)
	}
	return transport.Command(ctx, "ssh", append(args, "--", host.Name, "exec sh -c "+text.ShellWord(script)))
}

// exitFailed is ssh's own exit code. Any other comes from the node.
const exitFailed = 255

// refusals are the lines in which ssh says why a login failed, the more specific first, each with its fix.
var refusals = []struct {
	line *regexp.Regexp
	fix  string
}{
	{
		regexp.MustCompile(`Host key for \S+ has changed`),
		"if it was installed anew, remove the old key with `ssh-keygen -R`, and log in once with ssh",
	},
	{regexp.MustCompile(`Host key verification failed`), "log in once with ssh, to check and accept its key"},
	{
		regexp.MustCompile(`Permission denied \([\w,-]*\)`),
		"the login must need no password: check the user, and use ssh-copy-id or ssh-add",
	},
	{regexp.MustCompile(`(ssh: connect to host |ssh: Could not resolve |channel \d+: open failed)[^\r\n]*`), ""},
}

// Refusal implements transport.Transport. It picks the one line that matters out of banners and other messages.
func (Transport) Refusal(code int, stderr string) error {
	for _, known := range refusals {
		if line := known.line.FindString(stderr); line != "" && code == exitFailed {
			return errors.New(strings.TrimSuffix(line+"; "+known.fix, "; "))
		}
	}
	return nil
}
