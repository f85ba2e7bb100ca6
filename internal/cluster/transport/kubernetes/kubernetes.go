// Package kubernetes reaches nodes through one privileged pod on each, with the site's kubectl.
//
// A Job places the pod and claims the node's accelerators. The coordinator's script runs in it through
// `kubectl exec`, with the node's root as its own. The pod ends when that script does, and then the Job expires.
package kubernetes

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpu-acceptance/appliance/internal/children"
	"github.com/gpu-acceptance/appliance/internal/cluster/transport"
)

// Transport is one session's pods.
type Transport struct {
	kubectl
	settings
	// session is part of each Job's name, so that no two coordinators share one.
	session string
	opened  time.Time
	user    string
	// nodes are in the order of their names.
	nodes []node

	mu sync.Mutex
	// pods maps each node whose Job may exist to the name of its pod, once that runs.
	pods map[string]string
	// refused is set once a pod has failed for a reason that holds for every node.
	refused error
}

func open(ctx context.Context, r transport.Request) (transport.Transport, []transport.Host, error) {
	t := &Transport{session: strings.ToLower(rand.Text()[:8]), opened: time.Now(), pods: map[string]string{}}
	var err error
	if t.settings, err = parseFlags(r.Given); err != nil {
		return nil, nil, err
	}
	if t.kubectl, err = chooseContext(ctx, r.Given); err != nil {
		return nil, nil, err
	}
	// The command that resumes this run must not follow the current context either.
	r.Given["context"], r.Given["namespace"] = t.context, t.namespace
	r.Note(fmt.Sprintf("Using Kubernetes context %s (%s), namespace %s", t.context, t.server, t.namespace))
	lacking, err := t.lackingRights(ctx)
	if err != nil {
		return nil, nil, err
	}
	switch {
	case len(lacking) > 0 && !r.DryRun:
		return nil, nil, t.forbidden(lacking)
	case len(lacking) > 0:
		r.Note("A run would stop, since " + t.forbidden(lacking).Error())
	}
	if r.DryRun {
		t.user = t.whoAmI(ctx)
		r.Note("A dry run creates no pod, so it shows no steps. `appliance doctor` checks the nodes")
		r.Note("To grant the rights alone: kubectl apply --selector " + componentLabel + "=rights -f FILE")
	}
	// Whoever has no rights yet needs the dry run to ask for them.
	if !slices.Contains(lacking, listNodes) {
		if t.nodes, err = t.findNodes(ctx, r.Note); err != nil {
			return nil, nil, err
		}
	}
	hosts := make([]transport.Host, len(t.nodes))
	for i, n := range t.nodes {
		hosts[i].Name = n.Metadata.Name
		if err := t.checkSchedulable(n); err != nil && r.DryRun {
			r.Note(fmt.Sprintf("%s would get no pod: %v", n.Metadata.Name, err))
		}
	}
	return t, hosts, nil
}

// Command implements transport.Transport.
func (t *Transport) Command(ctx context.Context, host transport.Host, script string) *exec.Cmd {
	t.mu.Lock()
	defer t.mu.Unlock()
	// A delivery that was first tested over ssh may have capitals in its names, and Kubernetes has none.
	pod := t.pods[strings.ToLower(host.Name)]
	args := []string{"exec", "--stdin", "--quiet", "--container=" + containerName, "pod/" + pod, "--"}
	return t.command(ctx, append(args, onHost(agentScript, script)...)...)
}

// execRefusals are the lines in which kubectl or the pod says why a command did not start, each with its fix.
var execRefusals = []struct {
	line *regexp.Regexp
	fix  string
}{
	{regexp.MustCompile(`(?i)[^\n]*(forbidden|denied the request)[^\n]*`), "ask the cluster's administrator to allow exec"},
	{
		regexp.MustCompile(`[^\n]*error dialing backend[^\n]*`),
		"the API server must reach the node's kubelet: check the firewall between them",
	},
}

// Refusal implements transport.Transport. It ignores the exit code, which is 0 even when the node dies.
func (t *Transport) Refusal(_ int, stderr string) error {
	for _, known := range execRefusals {
		if line := known.line.FindString(stderr); line != "" {
			return errors.New(line + "; " + known.fix)
		}
	}
	return nil
}

// Objects implements transport.Transport.
func (t *Transport) Objects() []any {
	objects := t.rbac()
	for _, n := range t.nodes {
		if t.checkSchedulable(n) == nil {
			objects = append(objects, t.job(n))
		}
	}
	return objects
}

// Close implements transport.Transport.
func (t *Transport) Close(ctx context.Context) error {
	t.mu.Lock()
	names := slices.Sorted(maps.Keys(t.pods))
	t.mu.Unlock()
	if err := t.remove(ctx, names...); err != nil {
		return fmt.Errorf("the Jobs could not be deleted, and will expire by themselves: %w", err)
	}
	return nil
}

// remove deletes the nodes' Jobs, and leaves their pods to the garbage collector.
func (t *Transport) remove(ctx context.Context, nodes ...string) error {
	// kubectl deletes one after another, at a limited rate.
	for some := range slices.Chunk(nodes, 50) {
		args := []string{"delete", "jobs", "--wait=false", "--ignore-not-found"}
		for _, name := range some {
			args = append(args, t.jobName(name))
		}
		// Ctrl-C must not stop this.
		isolate := func(cmd *exec.Cmd) { children.Isolate(cmd, 0) }
		if _, err := t.run(context.WithoutCancel(ctx), isolate, args...); err != nil {
			return err
		}
		t.mu.Lock()
		maps.DeleteFunc(t.pods, func(name, _ string) bool { return slices.Contains(some, name) })
		t.mu.Unlock()
	}
	return nil
}
