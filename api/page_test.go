package api_test

import (
	"bytes"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/api"
	"github.com/gpu-acceptance/appliance/api/apitest"
	"github.com/gpu-acceptance/appliance/api/runs"
	"github.com/gpu-acceptance/appliance/api/store"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

// pageRig asks as a browser does.
type pageRig struct{ *queueRig }

func newPageRig(t *testing.T, allow bool) pageRig {
	t.Helper()
	r := newQueueRig(t, allow)
	r.Server = apitest.Start(t, api.Config{Runs: r.queue, Store: r.config.Store})
	return pageRig{r}
}

func (r pageRig) page(as api.Role, path string) *apitest.Answer {
	return r.Get(as, path, "Accept", "text/html")
}

func (r pageRig) form(as api.Role, path, fields string) *apitest.Answer {
	return r.Do(as, http.MethodPost, path, strings.NewReader(fields), "Accept", "text/html", "Content-Type", "application/x-www-form-urlencoded")
}

func (r pageRig) keep(name string, seed uint64) (entry store.Entry) {
	host := rig.HGX()
	host.Hostname = name
	bundle := sim.Run(r.t, sim.Config{Suite: "name: order\nbenchmarks: [{use: gemm, with: {types: [bf16]}}]\n", Host: host, Seed: seed, SampleSeconds: 5})
	r.Do(api.RoleSubmit, http.MethodPost, "/v1/bundles", bytes.NewReader(bundle.Seal(r.t, r.key))).Is(http.StatusCreated).JSON(&entry)
	return entry
}

func TestPageSignInLeadsOnlyToThisServer(t *testing.T) {
	r := newPageRig(t, false)
	for next, want := range map[string]string{
		"/bundles?host=a": "/bundles?host=a", "": "/", "//localhost:1": "/", `/\localhost:1`: "/", "/\t/localhost:1": "/", "http://localhost:1": "/",
	} {
		answer := r.form(api.Public, "/sign-in", url.Values{"token": {" " + r.Token(api.RoleRead) + "\r\n"}, "next": {next}}.Encode()).Is(http.StatusSeeOther)
		if got := answer.Header.Get("Location"); got != want {
			t.Errorf("next=%q leads to %q, want %q", next, got, want)
		}
	}
	if body := r.form(api.Public, "/sign-in", "token=guess-77&next=/runs").Is(http.StatusUnauthorized).Says(`value="/runs"`).Body; bytes.Contains(body, []byte("guess-77")) {
		t.Error("the page repeats the token")
	}
	r.form(api.Public, "/runs", "suite=auto").Is(http.StatusUnauthorized).Says("nothing was done", `name="token"`)
}

func TestPageListKeepsItsSearchFromPageToPage(t *testing.T) {
	r := newPageRig(t, false)
	unseen := map[string]bool{}
	for seed := range uint64(3) {
		unseen[r.keep("a&b", seed).ID] = true
	}
	r.keep("other", 3)
	for path := "/bundles?limit=2&host=a%26b"; path != ""; {
		body := string(r.page(api.RoleRead, path).Is(http.StatusOK).Says("3 bundles found").Body)
		for _, link := range regexp.MustCompile(`href="/bundles/(\w+)"`).FindAllStringSubmatch(body, -1) {
			if !unseen[link[1]] {
				t.Fatalf("%s lists %s, which does not match or was listed before", path, link[1])
			}
			delete(unseen, link[1])
		}
		path = ""
		if strings.Contains(body, `rel="next"`) {
			path = html.UnescapeString(regexp.MustCompile(`rel="next" href="([^"]+)"`).FindStringSubmatch(body)[1])
		}
	}
	if len(unseen) > 0 {
		t.Errorf("no page lists %v", unseen)
	}
}

func TestPageShowsABundlesTextAsText(t *testing.T) {
	r := newPageRig(t, false)
	entry := r.keep(`"><i>x</i>`+"\u202e", 1)
	for _, path := range []string{
		"/bundles", "/bundles/" + entry.ID, "/bundles/" + entry.ID + "/files", "/history?serial=" + entry.Serial, "/compare?a=" + entry.ID + "&b=" + entry.ID,
	} {
		answer := r.page(api.RoleRead, path).Is(http.StatusOK).Says("&lt;i&gt;x")
		if body := string(answer.Body); strings.Contains(body, "<i>") || strings.Contains(body, "\u202e") {
			t.Errorf("%s lets the host's name through", path)
		}
		if policy := answer.Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", path, policy)
		}
	}
}

func TestPageExplainsWhatItCannotDo(t *testing.T) {
	r := newPageRig(t, false)
	r.page(api.RoleRead, "/compare").Is(http.StatusOK).Says("needs two stored bundles")
	r.page(api.RoleRead, "/bundles").Is(http.StatusOK).Says("No bundle is stored yet", "role <strong>submit")
	r.page(api.RoleRead, "/history?serial=7").Is(http.StatusOK).Says("No stored bundle has a part")
	r.page(api.RoleRead, "/bundles?since=soon").Is(http.StatusBadRequest).Says("give a date such as")
	r.page(api.RoleRead, "/bundles/none").Is(http.StatusNotFound).Says("not in the store")
	r.page(api.RoleRead, "/runs/none").Is(http.StatusNotFound).Says("no such run")
	r.page(api.RoleRead, "/compare?pick="+r.keep("a", 1).ID).Is(http.StatusOK).Says("exactly two")
	r.page(api.RoleRead, "/upload").Is(http.StatusForbidden).Says("role submit")
	r.form(api.RoleRun, "/runs", "suite=auto").Is(http.StatusForbidden).Says("--allow-runs")
}

func TestPageOfARunOffersAReaderNoControl(t *testing.T) {
	r := newPageRig(t, true)
	r.form(api.RoleRun, "/runs", "").Is(http.StatusBadRequest).Says("names no suite")
	running := r.form(api.RoleRun, "/runs", "suite=order").Is(http.StatusSeeOther).Header.Get("Location")
	job := <-r.host.started
	job.tell(runs.Event{Message: "<i>said</i>"})
	queued := r.form(api.RoleRun, "/runs", "suite=auto").Is(http.StatusSeeOther).Header.Get("Location")
	r.page(api.RoleRun, queued).Is(http.StatusOK).Says("QUEUED", "Cancel the run")
	for path, text := range map[string]string{"/runs": "can watch runs", running: "&lt;i&gt;said"} {
		if body := r.page(api.RoleRead, path).Is(http.StatusOK).Says(text).Body; bytes.Contains(body, []byte(`action="/runs`)) {
			t.Errorf("%s offers a reader a form that would be refused", path)
		}
	}
	r.form(api.RoleRun, queued+"/cancel", "").Is(http.StatusSeeOther)
	r.form(api.RoleRun, queued+"/cancel", "").Is(http.StatusSeeOther)
	r.page(api.RoleRead, queued).Says("CANCELLED", "No bundle was stored")
	close(job.seal)
	r.ends(strings.TrimPrefix(running, "/runs/"), runs.Failed)
	r.page(api.RoleRead, running).Says("FAILED", "says nothing about the host", "engine answers")
}

func TestPageForAnErrorOutsideItsOwnRoutes(t *testing.T) {
	r := newPageRig(t, false)
	r.page(api.Public, "/bundels").Is(http.StatusNotFound).Says("<html", "nothing at this path")
	r.page(api.Public, "/sign-out").Is(http.StatusMethodNotAllowed).Says("<html", "only POST")
	r.Get(api.Public, "/bundels").Is(http.StatusNotFound).Says(`"status":404`)
	r.page(api.Public, "/v1/bundels").Is(http.StatusNotFound).Says(`"status":404`)
	r.page(api.Public, "/v1/bundles").Is(http.StatusUnauthorized).Says(`"status":401`)
	r.page(api.RoleRead, "/bundles?host=%zz").Is(http.StatusBadRequest).Says("percent-encode")

	// The OpenAPI document is for programs, so this asks past the client that checks answers against it.
	link := r.Request(api.Public, http.MethodGet, "/v1/bundles/0/report?format=html", nil, "Accept", "text/html", "Sec-Fetch-Dest", "document")
	response, err := http.DefaultClient.Do(link)
	r.must(err)
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusUnauthorized || !bytes.Contains(body, []byte(`value="/v1/bundles/0/report?format=html"`)) {
		t.Errorf("a link to a report does not lead through the sign-in: %s", body)
	}
}
