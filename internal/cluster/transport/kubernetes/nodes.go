package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/internal/cluster/transport"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// accelerator matches the resources of NVIDIA's and Ascend's device plugins: whole, shared and partitioned.
var accelerator = regexp.MustCompile(`^(nvidia\.com/(gpu|mig-)|huawei\.com/(Ascend|npu))`)

// quantities are amounts of resources, by name.
type quantities map[string]string

// accelerators picks those of which there is at least one.
func (q quantities) accelerators() quantities {
	picked := maps.Clone(q)
	maps.DeleteFunc(picked, func(name, amount string) bool { return !accelerator.MatchString(name) || amount == "0" })
	return picked
}

type node struct {
	Metadata metadata
	Spec     struct {
		Unschedulable bool
		Taints        []taint
	}
	Status struct {
		Allocatable quantities
		Conditions  []condition
	}
}

type condition struct{ Type, Status, Message string }

type taint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect,omitempty"`
}

// String writes it as kubectl and --tolerations do.
func (t taint) String() string { return text.Join(":", text.Join("=", t.Key, t.Value), t.Effect) }

type toleration struct {
	taint
	Operator string `json:"operator"`
}

func (t toleration) covers(other taint) bool {
	return t.Key == other.Key && (t.Operator == "Exists" || t.Value == other.Value) &&
		(t.Effect == "" || t.Effect == other.Effect)
}

// hasAccelerators is true even if none of them works: such a node is the one that most needs the test.
func (n node) hasAccelerators() bool {
	labels := n.Metadata.Labels
	return slices.ContainsFunc(slices.Collect(maps.Keys(n.Status.Allocatable)), accelerator.MatchString) ||
		labels["nvidia.com/gpu.present"] == "true" || strings.HasPrefix(labels["accelerator"], "huawei-")
}

// findNodes gives those that the selector matches, or else all that have accelerators.
func (t *Transport) findNodes(ctx context.Context, note func(string)) (chosen []node, err error) {
	all, err := list[node](ctx, t.kubectl, "nodes", "--selector="+t.selector)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(all, func(a, b node) int { return strings.Compare(a.Metadata.Name, b.Metadata.Name) })
	var leftOut, unclaimed []string
	for _, n := range all {
		if t.selector == "" && !n.hasAccelerators() {
			leftOut = append(leftOut, n.Metadata.Name)
			continue
		}
		if chosen = append(chosen, n); len(n.Status.Allocatable.accelerators()) == 0 {
			unclaimed = append(unclaimed, n.Metadata.Name)
		}
	}
	switch {
	case len(chosen) == 0 && t.selector != "":
		return nil, fmt.Errorf("no node of context %s matches --selector %s: check --context, "+
			"and see `kubectl get nodes --show-labels`", t.context, t.selector)
	case len(chosen) == 0:
		return nil, fmt.Errorf("no node of context %s offers a GPU or an NPU: check --context, "+
			"or choose the nodes with --selector", t.context)
	case len(chosen) > transport.MaxNodes:
		return nil, fmt.Errorf("there are %d nodes, and a run takes %d: choose fewer with --selector",
			len(chosen), transport.MaxNodes)
	}
	if len(leftOut) > 0 {
		note(fmt.Sprintf("Leaving out %s where Kubernetes knows of no accelerator: %s. --selector can choose them",
			text.Count(len(leftOut), "node"), text.Some(leftOut)))
	}
	if len(unclaimed) > 0 {
		note("The scheduler offers no accelerator to claim on " + text.Some(unclaimed) +
			", so other pods may start there during the run")
	}
	return chosen, nil
}

// tolerationsOn adds to the user's the taints that only keep a node for pods that use its accelerators.
func (t *Transport) tolerationsOn(n node) []toleration {
	all := slices.Clone(t.tolerations)
	for _, found := range n.Spec.Taints {
		if accelerator.MatchString(found.Key) && n.Status.Allocatable[found.Key] != "" {
			all = append(all, toleration{taint{Key: found.Key, Effect: "NoSchedule"}, "Exists"})
		}
	}
	return all
}

// checkSchedulable names what keeps pods off a node.
func (t *Transport) checkSchedulable(n node) error {
	if !slices.ContainsFunc(n.Status.Conditions, func(c condition) bool { return c.Type == "Ready" && c.Status == "True" }) {
		return errors.New("it is not Ready in Kubernetes: see `kubectl describe node`")
	}
	tolerations := t.tolerationsOn(n)
	tolerated := func(found taint) bool {
		return found.Effect == "PreferNoSchedule" ||
			slices.ContainsFunc(tolerations, func(given toleration) bool { return given.covers(found) })
	}
	if cordon := (taint{Key: "node.kubernetes.io/unschedulable", Effect: "NoSchedule"}); n.Spec.Unschedulable &&
		!tolerated(cordon) {
		return fmt.Errorf("it is cordoned: uncordon it, or add --tolerations %s", cordon.Key)
	}
	var barring []string
	for _, found := range slices.DeleteFunc(slices.Clone(n.Spec.Taints), tolerated) {
		barring = append(barring, found.String())
	}
	if len(barring) > 0 {
		return fmt.Errorf("it is tainted: to test it all the same, add --tolerations %s", strings.Join(barring, ","))
	}
	return nil
}
