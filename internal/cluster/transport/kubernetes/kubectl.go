package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/internal/cluster/transport"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// answerLimit is how long one call of kubectl may take.
const answerLimit = 30 * time.Second

// kubectl runs the site's own, and so uses its login plug-ins.
type kubectl struct {
	kubeconfig, context, namespace string
	server                         string
}

// chooseContext settles the context and the namespace, so that a later `kubectl config use-context` moves no run.
func chooseContext(ctx context.Context, given transport.Values) (kubectl, error) {
	k := kubectl{kubeconfig: given["kubeconfig"], context: given["context"]}
	var config struct {
		Contexts []struct {
			Name    string
			Context struct{ Namespace string }
		}
		Clusters []struct{ Cluster struct{ Server string } }
	}
	err := k.ask(ctx, nil, &config, "config", "view", "--minify")
	if errors.Is(err, exec.ErrNotFound) {
		return k, errors.New("there is no kubectl on this host's PATH to reach the nodes with: install it")
	} else if err == nil && (len(config.Contexts) != 1 || len(config.Clusters) != 1) {
		err = errors.New("it names no cluster")
	}
	if err != nil {
		return k, fmt.Errorf("kubectl has no such context (%w): give --kubeconfig and --context; "+
			"`kubectl config get-contexts` lists them", err)
	}
	k.context, k.server = config.Contexts[0].Name, config.Clusters[0].Cluster.Server
	k.namespace = cmp.Or(given["namespace"], config.Contexts[0].Context.Namespace, "default")
	return k, nil
}

func (k kubectl) command(ctx context.Context, args ...string) *exec.Cmd {
	var flags []string
	for _, flag := range []string{"--kubeconfig=" + k.kubeconfig, "--context=" + k.context, "--namespace=" + k.namespace} {
		if !strings.HasSuffix(flag, "=") {
			flags = append(flags, flag)
		}
	}
	cmd := transport.Command(ctx, "kubectl", append(flags, args...))
	// The user's preferences could make a command ask questions.
	cmd.Env = append(cmd.Env, "KUBERC=off")
	return cmd
}

// run gives a command's output. Its error is the last line that kubectl printed.
func (k kubectl) run(ctx context.Context, prepare func(*exec.Cmd), args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, answerLimit, fmt.Errorf("no answer came for %s", answerLimit))
	defer cancel()
	cmd := k.command(ctx, args...)
	if prepare != nil {
		prepare(cmd)
	}
	out, err := cmd.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		said := strings.TrimSpace(string(exit.Stderr))
		if said = strings.TrimPrefix(said[strings.LastIndex(said, "\n")+1:], "error: "); said != "" {
			err = errors.New(text.Clip(said, 600))
		}
	}
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return out, nil
}

// ask runs a command with in, unless nil, as its input, and decodes the answer.
func (k kubectl) ask(ctx context.Context, in, answer any, args ...string) error {
	var input []byte
	if in != nil {
		// The server checks the object. kubectl's own check would download the schema.
		args = append(args, "--filename=-", "--validate=false")
		input, _ = json.Marshal(in)
	}
	out, err := k.run(ctx, func(cmd *exec.Cmd) { cmd.Stdin = bytes.NewReader(input) }, append(args, "--output=json")...)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(out, answer); err != nil {
		return fmt.Errorf("kubectl's answer cannot be read: %w", err)
	}
	return nil
}

// list gets objects of one kind.
func list[T any](ctx context.Context, k kubectl, kind string, flags ...string) ([]T, error) {
	var answer struct{ Items []T }
	if err := k.ask(ctx, nil, &answer, append([]string{"get", kind}, flags...)...); err != nil {
		return nil, fmt.Errorf("cannot list %s: %w", kind, err)
	}
	return answer.Items, nil
}
