package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/internal/cluster/transport"
	"github.com/gpu-acceptance/appliance/internal/text"
)

type pod struct {
	Metadata metadata
	Spec     podSpec
	Status   struct {
		Phase, Reason, Message string
		Conditions             []condition
		ContainerStatuses      []struct {
			State struct {
				Waiting, Terminated struct{ Reason, Message string }
			}
		}
	}
}

type event struct{ Type, Reason, Message string }

// passing is a reason to wait, which is an error once the time is up.
type passing struct{ error }

// Prepare implements transport.Transport. It returns once the node's pod runs.
func (t *Transport) Prepare(ctx context.Context, host transport.Host, patience time.Duration) error {
	i := slices.IndexFunc(t.nodes, func(n node) bool { return strings.EqualFold(n.Metadata.Name, host.Name) })
	if i < 0 {
		return errors.New("it is not among the selected nodes")
	}
	n := t.nodes[i]
	if err := t.checkSchedulable(n); err != nil {
		return err
	}
	// A pod whose coordinator was killed may wait two minutes for it.
	left := 2*time.Minute + patience - time.Since(t.opened)
	if err := await(ctx, left, func() error { return t.checkIdle(ctx, n) }); err != nil {
		return err
	}
	err := t.place(ctx, n, min(patience, startDeadline))
	if err != nil {
		// The pod must not start later, or hold its claim for the rest of the run. Close tries again.
		_ = t.remove(ctx, n.Metadata.Name)
	}
	return err
}

// await tries until the error is no passing one, or the time is up.
func await(ctx context.Context, limit time.Duration, try func() error) error {
	for start := time.Now(); ; {
		err := try()
		if _, again := errors.AsType[passing](err); !again || time.Since(start) >= limit {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(300*time.Millisecond + min(time.Since(start)/5, 2*time.Second)):
		}
	}
}

// checkIdle names the pods that hold any of a node's accelerators. The scheduler would preempt those of low priority.
func (t *Transport) checkIdle(ctx context.Context, n node) error {
	pods, err := list[pod](ctx, t.kubectl, "pods", "--all-namespaces",
		"--field-selector=status.phase!=Succeeded,status.phase!=Failed,spec.nodeName="+n.Metadata.Name)
	if err != nil {
		return err
	}
	var holders []string
	leaving := true
	for _, p := range pods {
		holds := func(c container) bool { return len(c.Resources.Limits.accelerators()) > 0 }
		if len(p.Spec.ResourceClaims) > 0 || slices.ContainsFunc(slices.Concat(p.Spec.Containers, p.Spec.InitContainers), holds) {
			holders = append(holders, p.Metadata.Namespace+"/"+p.Metadata.Name)
			leaving = leaving && (p.Metadata.Deleted != "" || p.Metadata.Labels[nameLabel] == "appliance")
		}
	}
	if len(holders) == 0 {
		return nil
	}
	err = fmt.Errorf("it is busy, with its accelerators held by %s: nothing was evicted, so wait or stop those pods",
		text.Some(holders))
	if leaving {
		return passing{err}
	}
	return err
}

func (t *Transport) place(ctx context.Context, n node, patience time.Duration) error {
	t.mu.Lock()
	refused := t.refused
	if refused == nil {
		// Even a call that fails may have created the Job.
		t.pods[n.Metadata.Name] = ""
	}
	t.mu.Unlock()
	if refused != nil {
		return refused
	}
	var created header
	if err := t.ask(ctx, t.job(n), &created, "create"); err != nil {
		return fmt.Errorf("its Job was not accepted (%w): check that namespace %s exists, and admits privileged pods",
			err, t.namespace)
	}
	var running pod
	err := await(ctx, patience, func() (err error) {
		running, err = t.runningPod(ctx, created.Metadata)
		return err
	})
	if _, late := errors.AsType[passing](err); late {
		if running.Metadata.UID != "" && len(running.Status.Conditions) == 0 {
			return t.refuseAll(fmt.Errorf("its pod did not start within %s, since no scheduler named %s took it: "+
				"check --scheduler, or wait longer with --node-timeout", patience, running.Spec.Scheduler))
		} else if running.Metadata.UID != "" {
			err = errors.New(cmp.Or(t.lastWarning(ctx, running.Metadata).Message, err.Error()))
		}
		return fmt.Errorf("its pod did not start within %s (%w): fix that, or wait longer with --node-timeout",
			patience, err)
	} else if err != nil {
		return err
	}
	patch := fmt.Sprintf(`--patch={"spec":{"activeDeadlineSeconds":%d}}`, int(runDeadline.Seconds()))
	if _, err := t.run(ctx, nil, "patch", "job", created.Metadata.Name, "--type=merge", patch); err != nil {
		return fmt.Errorf("its Job's deadline cannot be extended: %w", err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pods[n.Metadata.Name] = running.Metadata.Name
	return nil
}

// runningPod gives a Job's pod, with an error unless that runs.
func (t *Transport) runningPod(ctx context.Context, job metadata) (pod, error) {
	pods, err := list[pod](ctx, t.kubectl, "pods", "--selector=job-name="+job.Name)
	if err != nil {
		return pod{}, passing{err}
	} else if len(pods) > 0 {
		return pods[0], t.checkRuns(pods[0])
	}
	warning := t.lastWarning(ctx, job)
	if warning.Reason != "FailedCreate" {
		return pod{}, passing{errors.New("its Job has made no pod")}
	}
	// The message begins with the pod's name, which would keep the nodes' equal reasons apart.
	_, why, named := strings.Cut(warning.Message, " is forbidden: ")
	if !named {
		why = warning.Message
	}
	if !strings.Contains(why, "violates PodSecurity") {
		return pod{}, fmt.Errorf("namespace %s refuses its pod (%s): ask the cluster's administrator, "+
			"or choose another with --namespace", t.namespace, text.Clip(why, 600))
	}
	return pod{}, t.refuseAll(fmt.Errorf("namespace %s refuses privileged pods, by its Pod Security level: "+
		"choose another with --namespace, "+
		"or run `kubectl label --overwrite namespace %[1]s pod-security.kubernetes.io/enforce=privileged`", t.namespace))
}

// refuseAll spares the nodes that are still to come the same wait.
func (t *Transport) refuseAll(err error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refused = err
	return err
}

func (t *Transport) lastWarning(ctx context.Context, about metadata) event {
	events, _ := list[event](ctx, t.kubectl, "events", "--field-selector=type=Warning,involvedObject.uid="+about.UID)
	if len(events) == 0 {
		return event{}
	}
	return events[len(events)-1]
}

func (t *Transport) checkRuns(p pod) error {
	for _, c := range p.Spec.Containers {
		// The benchmarks run within the pod's limits, and a good node would fail.
		if limits := c.Resources.Limits; c.Name == containerName && limits["cpu"]+limits["memory"] != "" {
			return fmt.Errorf("namespace %s limits its pod's CPU or memory, which would lower every figure: "+
				"choose one that has no LimitRange with --namespace", t.namespace)
		}
	}
	reason, message := p.Status.Reason, p.Status.Message
	for _, status := range p.Status.ContainerStatuses {
		state := status.State
		reason = cmp.Or(reason, state.Waiting.Reason, state.Terminated.Reason)
		message = cmp.Or(message, state.Waiting.Message, state.Terminated.Message)
	}
	for _, c := range p.Status.Conditions {
		if c.Type == "PodScheduled" && c.Status == "False" {
			return passing{errors.New(c.Message)}
		}
	}
	said := text.Clip(text.Join(": ", reason, message), 600)
	switch {
	case slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName"}, reason):
		return fmt.Errorf("its pod cannot get the image %s (%s): name one that the site has with --pod-image, "+
			"or load the one that `appliance images export-pod` writes", t.image, said)
	case p.Status.Phase == "Running":
		return nil
	case p.Status.Reason != "" && p.Status.Phase == "Failed":
		return fmt.Errorf("its kubelet turned the pod away (%s): see `kubectl describe node`", said)
	case p.Status.Phase == "Failed" || strings.HasPrefix(reason, "CreateContainer"):
		return fmt.Errorf("its pod cannot start (%s): --pod-image must have chroot, and the node /bin/sh", said)
	}
	return passing{errors.New(cmp.Or(said, p.Status.Phase))}
}
