package kubernetes

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/gpu-acceptance/appliance/internal/cluster/transport"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// OwnImage is the name of the pod's image in the archive that the appliance exports.
const OwnImage = "localhost/appliance-pod:1"

// Kind is the line in the list of transports.
func Kind() transport.Kind {
	return transport.Kind{
		Flag: transport.Flag{
			Name: "kubernetes", Usage: "test the nodes of a Kubernetes cluster, through kubectl", Switch: true,
		},
		Options: []transport.Flag{
			{Name: "kubeconfig", Usage: "kubectl's configuration `file`"},
			{Name: "context", Usage: "the `name` of kubectl's context, in place of the current one"},
			{Name: "namespace", Usage: "the `name` of the pods' namespace, in place of the context's"},
			{
				Name: "selector", List: true,
				Usage: "test the Kubernetes nodes with these `labels`, in place of all that have accelerators",
			},
			{Name: "pod-image", Usage: "the pods' `image`: any that has chroot (default " + OwnImage + ")"},
			{Name: "pod-labels", List: true, Usage: "give the pods these `labels`: KEY=VALUE,..."},
			{Name: "tolerations", List: true, Usage: "test nodes with these `taints` too: KEY[=VALUE][:EFFECT],..."},
			{Name: "scheduler", Usage: "the `name` of the scheduler that places the pods"},
		},
		Program: "kubectl",
		Open:    open,
	}
}

// settings are the flags that choose the nodes and shape the pods.
type settings struct {
	selector, image, scheduler string
	labels                     map[string]string
	tolerations                []toleration
}

// Kubernetes' rules for a label or a taint.
const (
	labelValue = `[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?`
	labelKey   = `(?:[a-z0-9][-a-z0-9.]{0,252}/)?` + labelValue
)

var (
	labelForm = regexp.MustCompile(`^(` + labelKey + `)=(` + labelValue + `)?$`)
	taintForm = regexp.MustCompile(
		`^(` + labelKey + `)(=(` + labelValue + `)?)?(?::(NoSchedule|PreferNoSchedule|NoExecute))?$`)
)

func parseFlags(given transport.Values) (settings, error) {
	for _, flag := range Kind().Options {
		// An unset variable must not choose another cluster, or all of its nodes.
		if value, set := given[flag.Name]; set && strings.TrimSpace(value) == "" {
			return settings{}, fmt.Errorf("--%s is empty: give it a value, or leave it out", flag.Name)
		}
	}
	s := settings{
		selector: given["selector"], image: cmp.Or(given["pod-image"], OwnImage), scheduler: given["scheduler"],
		labels: map[string]string{},
	}
	for _, item := range items(given["pod-labels"]) {
		parts := labelForm.FindStringSubmatch(item)
		if parts == nil {
			return s, fmt.Errorf("--pod-labels: %q is no label: write KEY=VALUE", text.Clip(item, 80))
		} else if parts[1] == nameLabel || parts[1] == componentLabel {
			return s, fmt.Errorf("--pod-labels: the appliance sets %s itself: leave it out", parts[1])
		}
		s.labels[parts[1]] = parts[2]
	}
	for _, item := range items(given["tolerations"]) {
		parts := taintForm.FindStringSubmatch(item)
		if parts == nil {
			return s, fmt.Errorf("--tolerations: %q is no taint: write KEY[=VALUE][:EFFECT], "+
				"where the effect is NoSchedule, PreferNoSchedule or NoExecute", text.Clip(item, 80))
		}
		operator := "Exists"
		if parts[2] != "" {
			operator = "Equal"
		}
		s.tolerations = append(s.tolerations, toleration{taint{parts[1], parts[3], parts[4]}, operator})
	}
	return s, nil
}

func items(list string) (all []string) {
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			all = append(all, item)
		}
	}
	return all
}
