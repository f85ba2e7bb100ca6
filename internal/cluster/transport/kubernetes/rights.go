package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

// right is one verb on one resource.
type right struct {
	verb, group, resource string
	// everywhere is false of a right in the pods' namespace.
	everywhere bool
}

var listNodes = right{"list", "", "nodes", true}

// rights are all that the transport uses. Both the check and the printed roles come from them.
func rights() []right {
	return []right{
		listNodes,
		// To see who holds a node's accelerators, before the scheduler could preempt them.
		{"list", "", "pods", true},
		{"create", "batch", "jobs", false},
		{"get", "batch", "jobs", false},
		{"patch", "batch", "jobs", false},
		{"delete", "batch", "jobs", false},
		{"get", "", "pods", false},
		{"create", "", "pods/exec", false},
		{"get", "", "pods/exec", false},
		// Only events say why a Job has no pod.
		{"list", "", "events", false},
	}
}

type accessReview struct {
	header
	Spec struct {
		Attributes map[string]string `json:"resourceAttributes"`
	} `json:"spec"`
}

// lackingRights asks the server about all rights at once. This is the first call that reaches it.
func (t *Transport) lackingRights(ctx context.Context) (lacking []right, err error) {
	var reviews bytes.Buffer
	for _, r := range rights() {
		review := accessReview{header: header{APIVersion: "authorization.k8s.io/v1", Kind: "SelfSubjectAccessReview"}}
		resource, subresource, _ := strings.Cut(r.resource, "/")
		review.Spec.Attributes = map[string]string{
			"verb": r.verb, "group": r.group, "resource": resource, "subresource": subresource,
		}
		if !r.everywhere {
			review.Spec.Attributes["namespace"] = t.namespace
		}
		_ = json.NewEncoder(&reviews).Encode(review)
	}
	out, err := t.run(ctx, func(cmd *exec.Cmd) { cmd.Stdin = &reviews },
		"create", "--filename=-", "--validate=false", `--output=jsonpath={.status.allowed}{"\n"}`)
	answers := strings.Fields(string(out))
	if err == nil && len(answers) != len(rights()) {
		err = fmt.Errorf("%d answers came to %d questions", len(answers), len(rights()))
	}
	if err != nil {
		return nil, fmt.Errorf("context %s leads to %s, which cannot be used (%w): "+
			"check it with `kubectl get nodes`, or choose another with --context", t.context, t.server, err)
	}
	for i, r := range rights() {
		if answers[i] != "true" {
			lacking = append(lacking, r)
		}
	}
	return lacking, nil
}

func (t *Transport) forbidden(lacking []right) error {
	var names []string
	for _, r := range lacking {
		name := r.verb + " " + r.resource
		if r.everywhere {
			name += " of the whole cluster"
		}
		names = append(names, name)
	}
	return fmt.Errorf("in namespace %s, the user of context %s may not %s: check --namespace, "+
		"or have an administrator apply the roles that `appliance run --kubernetes --dry-run` prints",
		t.namespace, t.context, strings.Join(names, ", "))
}

// whoAmI gives a name to replace where the server is older than 1.28, and cannot tell.
func (t *Transport) whoAmI(ctx context.Context) string {
	var review struct {
		Status struct{ UserInfo struct{ Username string } }
	}
	_ = t.ask(ctx, nil, &review, "auth", "whoami")
	return cmp.Or(review.Status.UserInfo.Username, "YOUR-USER")
}

type (
	role struct {
		header
		Rules []policyRule `json:"rules"`
	}
	policyRule struct {
		APIGroups []string `json:"apiGroups"`
		Resources []string `json:"resources"`
		Verbs     []string `json:"verbs"`
	}
	roleBinding struct {
		header
		RoleRef  reference   `json:"roleRef"`
		Subjects []reference `json:"subjects"`
	}
	reference struct {
		APIGroup string `json:"apiGroup"`
		Kind     string `json:"kind"`
		Name     string `json:"name"`
	}
)

// rbac gives the roles that hold the rights, and binds them to the user.
func (t *Transport) rbac() (objects []any) {
	const group = "rbac.authorization.k8s.io"
	for _, scope := range []struct{ kind, name, namespace string }{
		{"ClusterRole", "appliance-" + t.namespace, ""}, {"Role", "appliance", t.namespace},
	} {
		var rules []policyRule
		for _, r := range rights() {
			if r.everywhere != (scope.namespace == "") {
				continue
			}
			if i := slices.IndexFunc(rules, func(p policyRule) bool { return p.Resources[0] == r.resource }); i >= 0 {
				rules[i].Verbs = append(rules[i].Verbs, r.verb)
			} else {
				rules = append(rules, policyRule{[]string{r.group}, []string{r.resource}, []string{r.verb}})
			}
		}
		meta := metadata{Name: scope.name, Namespace: scope.namespace, Labels: ownLabels("rights")}
		objects = append(objects, role{header{group + "/v1", scope.kind, meta}, rules}, roleBinding{
			header{group + "/v1", scope.kind + "Binding", meta},
			reference{group, scope.kind, scope.name}, []reference{{group, "User", t.user}},
		})
	}
	return objects
}
