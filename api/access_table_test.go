package api_test

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/google/go-cmp/cmp"

	"github.com/gpu-acceptance/appliance/api"
	"github.com/gpu-acceptance/appliance/api/apitest"
	"github.com/gpu-acceptance/appliance/internal/report"
)

// whoMay is written apart from the route table, so that a new route must be given its callers twice.
func whoMay() map[string][]string {
	who := map[string][]string{}
	for callers, routes := range map[string][]string{
		"public read submit run": {"GET /healthz", "GET /sign-in", "POST /sign-in"},
		"read submit run":        {"GET /", "POST /sign-out"},
		"submit run":             {"POST /v1/bundles", "POST /v1/bundles/:id/countersignatures", "POST /bundles/:id/countersignatures", "GET /upload", "POST /upload"},
		"run":                    {"POST /v1/runs", "POST /v1/runs/:id/cancel", "POST /runs", "POST /runs/:id/cancel"},
		"read run": {
			"GET /metrics", "GET /v1/openapi.json", "GET /v1/fingerprint", "GET /v1/suites", "GET /v1/key",
			"GET /v1/bundles", "GET /v1/bundles/:id", "GET /v1/bundles/:id/audit", "GET /v1/bundles/:id/report",
			"GET /v1/bundles/:id/files", "GET /v1/bundles/:id/files/*", "GET /v1/bundles/:id/download",
			"GET /v1/bundles/:id/countersignatures", "GET /v1/bundles/:id/countersignatures/:signature",
			"GET /v1/diff", "GET /v1/serials/:serial", "GET /v1/runs", "GET /v1/runs/:id", "GET /v1/runs/:id/events",
			"GET /bundles", "GET /bundles/:id", "GET /bundles/:id/files", "GET /history", "GET /compare", "GET /runs", "GET /runs/:id",
		},
	} {
		for _, route := range routes {
			who[route] = strings.Fields(callers)
		}
	}
	return who
}

func TestEveryRouteWithNoTokenAndWithEachRole(t *testing.T) {
	rig := newQueueRig(t, true)
	f := newFrame(t, api.Config{Store: rig.config.Store, Runs: rig.queue, PublicKey: new(rig.key.Public())})
	var stored struct{ ID string }
	f.Do(api.RoleSubmit, http.MethodPost, "/v1/bundles", bytes.NewReader(rig.bundle())).Is(http.StatusCreated).JSON(&stored)
	fill, who := strings.NewReplacer(":id", stored.ID, "*", "signer.pub", ":serial", "x"), whoMay()
	for _, route := range f.API.Routes() {
		name := route.Method + " " + route.Path
		allowed, listed := who[name]
		if delete(who, name); !listed {
			t.Errorf("whoMay lacks %s", name)
		}
		for _, role := range []api.Role{api.Public, api.RoleRead, api.RoleSubmit, api.RoleRun} {
			want := http.StatusForbidden
			if slices.Contains(allowed, string(role)) {
				want = 0
			} else if role == api.Public {
				want = http.StatusUnauthorized
			}
			// Every other POST refuses this body, so no run starts.
			body, cookie := func() io.Reader { return strings.NewReader("suite=none&token=" + f.Token(api.RoleSubmit)) }, ""
			if role != api.Public {
				cookie = f.session(role)
			}
			const form = "application/x-www-form-urlencoded"
			for way, answer := range map[string]*apitest.Answer{
				"token":   f.Do(role, route.Method, fill.Replace(route.Path), body(), "Content-Type", form),
				"browser": f.Do(api.Public, route.Method, fill.Replace(route.Path), body(), "Content-Type", form, "Cookie", cookie, "Accept", "text/html"),
			} {
				refused := answer.Status == http.StatusUnauthorized || answer.Status == http.StatusForbidden
				if want == 0 && (refused || answer.Status >= 500) || want != 0 && answer.Status != want {
					t.Errorf("%s as %s by %s: %d %.300s", name, role, way, answer.Status, answer.Body)
				}
				policy := answer.Header.Get("Content-Security-Policy")
				if !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") || answer.Header.Get("X-Content-Type-Options") != "nosniff" {
					t.Errorf("%s as %s by %s: the headers are %v", name, role, way, answer.Header)
				}
			}
		}
	}
	if len(who) > 0 || len(rig.queue.List()) > 0 {
		t.Errorf("these routes are not served: %v; these runs were queued: %v", slices.Sorted(maps.Keys(who)), rig.queue.List())
	}
	policy := f.Get(api.RoleRead, "/v1/bundles/"+stored.ID+"/report?format=html").Is(http.StatusOK).Header.Get("Content-Security-Policy")
	if !strings.HasPrefix(policy, report.ContentSecurityPolicy()) {
		t.Errorf("a report's policy is %s", policy)
	}
}

func TestDocumentAndRouterListTheRoutesOfTheTable(t *testing.T) {
	s := apitest.Start(t, api.Config{})
	document, err := openapi3.NewLoader().LoadFromData(s.Get(api.RoleRead, "/v1/openapi.json").Is(http.StatusOK).Body)
	noError(t, err)
	described, want := map[string]any{}, map[string]any{}
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			described[method+" "+path] = operation.Extensions["x-role"]
		}
	}
	for _, route := range s.API.Routes() {
		if path := regexp.MustCompile(`:(\w+)`).ReplaceAllString(route.Path, "{$1}"); !route.Page || strings.HasPrefix(path, "/v1") {
			want[route.Method+" "+strings.Replace(path, "*", "{path}", 1)] = string(route.Role)
		}
	}
	if diff := cmp.Diff(want, described); diff != "" {
		t.Errorf("-routes +document:\n%s", diff)
	}
	errorSays(t, s.API.Add(api.Route{Method: http.MethodGet, Path: "/open"}), "states no role")
	if served, table := len(s.API.Served()), len(s.API.Routes()); served != table {
		t.Errorf("the router has %d routes, and the table %d", served, table)
	}
}
