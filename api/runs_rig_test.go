package api_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gpu-acceptance/appliance/api"
	"github.com/gpu-acceptance/appliance/api/apitest"
	"github.com/gpu-acceptance/appliance/api/runs"
	"github.com/gpu-acceptance/appliance/api/store"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/test/sim"
)

// puppetHost runs a job only as far as the test says.
type puppetHost struct {
	started chan puppetJob
	looks   atomic.Int32
	busy    atomic.Bool
}

// puppetJob seals the bytes sent to seal, or fails if that is closed.
type puppetJob struct {
	runs.Job
	stopped <-chan struct{}
	tell    func(runs.Event)
	seal    chan []byte
}

func (*puppetHost) Suites() []runs.Suite { return []runs.Suite{{Name: "auto"}, {Name: "order"}} }

func (h *puppetHost) Busy() bool { return h.busy.Load() }

func (h *puppetHost) Fingerprint(context.Context) (*record.Fingerprint, error) {
	h.looks.Add(1)
	return &record.Fingerprint{}, nil
}

func (*puppetHost) Recover(context.Context, runs.Job) (string, error) { return "", nil }

func (h *puppetHost) Run(ctx context.Context, job runs.Job, _ string, tell func(runs.Event)) error {
	seal := make(chan []byte)
	h.started <- puppetJob{job, ctx.Done(), tell, seal}
	if data, ok := <-seal; ok {
		return os.WriteFile(job.Bundle(), data, 0o600)
	}
	return errors.New("no engine answers")
}

// queueRig is a server with a real queue and a real store.
type queueRig struct {
	*apitest.Server
	t      *testing.T
	host   *puppetHost
	config runs.Config
	queue  *runs.Queue
	key    keys.Private
}

func newQueueRig(t *testing.T, allow bool) *queueRig {
	t.Helper()
	r := &queueRig{t: t, host: &puppetHost{started: make(chan puppetJob)}}
	var err error
	r.key, err = keys.Store{Dir: t.TempDir()}.New("", keys.Ed25519)
	r.must(err)
	trusted := []keys.Trusted{{Name: "own", Role: keys.Vendor, Key: r.key.Public()}}
	bundles, err := store.Open(t.TempDir(), store.Options{Release: "test", Audit: func() (audit.Options, error) {
		return audit.Options{Signers: trusted, Trusted: trusted}, nil
	}})
	r.must(err)
	t.Cleanup(func() { r.must(bundles.Close()) })
	r.config = runs.Config{Dir: filepath.Join(bundles.Dir(), "runs"), Allow: allow, Host: r.host, Store: bundles}
	r.open()
	return r
}

func (r *queueRig) open() {
	r.t.Helper()
	queue, err := runs.Open(r.config)
	r.must(err)
	r.queue, r.Server = queue, apitest.Start(r.t, api.Config{Runs: queue, Store: r.config.Store, PublicKey: new(r.key.Public())})
}

func (r *queueRig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *queueRig) bundle() []byte {
	return sim.Run(r.t, sim.Config{Suite: "name: order\nbenchmarks: [{use: gemm}]\n", SampleSeconds: 5}).Seal(r.t, r.key)
}

func (r *queueRig) post(path, body string) *apitest.Answer {
	r.t.Helper()
	return r.Do(api.RoleRun, http.MethodPost, "/v1/runs"+path, strings.NewReader(body))
}

func (r *queueRig) add(body string) string {
	r.t.Helper()
	var run runs.Run
	r.post("", body).Is(http.StatusAccepted).JSON(&run)
	return run.ID
}

func (r *queueRig) listen(id string, headers ...string) io.ReadCloser {
	r.t.Helper()
	response, err := r.Client.Do(r.Request(api.RoleRead, http.MethodGet, "/v1/runs/"+id+"/events", nil, headers...))
	r.must(err)
	return response.Body
}

// ends waits for a run's last event, which must show this state.
func (r *queueRig) ends(id string, state runs.State) (run runs.Run) {
	r.t.Helper()
	_, last, _ := strings.Cut(string(r.Get(api.RoleRead, "/v1/runs/"+id+"/events").Is(http.StatusOK).Body), "event: end\ndata: ")
	r.must(json.Unmarshal([]byte(last), &run))
	if run.State != state {
		r.t.Fatalf("want %s: %+v", state, run)
	}
	r.Get(api.RoleRead, "/v1/runs/"+id).Is(http.StatusOK).JSON(&run)
	return run
}
