// Package runs queues the runs and replays that a server is asked for, one at a time, and keeps their state on disk.
package runs

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// State is how far a run has come.
type State string

// The states. All but the first two are final.
const (
	Queued  State = "queued"
	Running State = "running"
	// Finished says that the bundle is in the store, whatever its verdict.
	Finished  State = "finished"
	Cancelled State = "cancelled"
	// Interrupted says that the server stopped or died under the run.
	Interrupted State = "interrupted"
	// Failed says that no bundle reached the store. It is no verdict on the host.
	Failed State = "failed"
)

// Final is true of a run that will do no more.
func (s State) Final() bool { return s != Queued && s != Running }

// The errors that a client can cause.
var (
	ErrOff      = errors.New("runs are off: the server's operator turns them on with `appliance serve --allow-runs`")
	ErrFull     = errors.New("the queue is full: wait for a run to end, or cancel one")
	ErrStopping = errors.New("the server is stopping: ask again once it is back")
	ErrNotFound = errors.New("there is no such run")
	ErrEnded    = errors.New("the run has ended already")
	ErrSuite    = errors.New("this server has no such suite")
	ErrCluster  = errors.New(`this is a cluster's bundle, and the server reaches no other host: ` +
		`add "node": NAME to replay that node here, ` +
		"or replay the whole cluster with `appliance replay BUNDLE --hosts FILE`, `--slurm` or `--kubernetes`")
	ErrNode     = errors.New("that node cannot be replayed")
	ErrBundle   = errors.New("the store has no such bundle")
	ErrRejected = errors.New("a rejected bundle cannot be replayed")
	ErrBusy     = errors.New("a run is using this host, and no fingerprint was taken before it: " +
		"ask again when it has ended")
)

// Request is all that a client may choose.
type Request struct {
	// Suite is the name of one of the server's suites. A replay is held to it, and needs none.
	Suite string `json:"suite,omitempty"`
	// Replay is the ID of a stored bundle.
	Replay string `json:"replay,omitempty"`
	// Node names the one of a cluster's bundle whose run is replayed, on this host.
	Node string `json:"node,omitempty"`
}

// Run is the status of a run or a replay.
type Run struct {
	ID string `json:"id"`
	Request
	// By names the token that asked for it.
	By      string    `json:"by"`
	State   State     `json:"state"`
	Created time.Time `json:"created"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Stopping is true while a run that was told to stop is sealing.
	Stopping bool  `json:"stopping,omitempty"`
	Step     *Step `json:"step,omitempty"`
	// Bundle is the ID of the run's bundle in the store.
	Bundle string `json:"bundle,omitempty"`
	// Verdict is that of the bundle's audit, or of a replay's comparison. Without either it is empty.
	Verdict record.Verdict `json:"verdict,omitempty"`
	// Caveat is what must be read with the verdict, such as "no GPU was tested". Show completes it.
	Caveat string `json:"caveat,omitempty"`
	// Covers is that of the run's bundle. Show fills it in.
	Covers  string `json:"covers,omitempty"`
	Problem string `json:"problem,omitempty"`
	// Recovery says how to get evidence that has not reached the store.
	Recovery string `json:"recovery,omitempty"`
	// Comparison is a replay's outcome, as `replay --json` prints it.
	// Only Get fills it in, once the replay has finished.
	Comparison json.RawMessage `json:"comparison,omitempty"`
}

// Step is one step of a run. Number counts from 1 to Total.
type Step struct {
	Number        int     `json:"number"`
	Total         int     `json:"total"`
	ID            string  `json:"id"`
	Title         string  `json:"title"`
	ExpectSeconds float64 `json:"expect_seconds"`
	// Doing is the running step's few words on how it is going.
	Doing string `json:"doing,omitempty"`
	// Status is set once the step has ended.
	Status record.Status `json:"status,omitempty"`
}

// Event is one line of a run's progress. One with no Message only updates the Step, and is not kept.
type Event struct {
	// Number counts from 1 within the run.
	Number  int       `json:"number"`
	Time    time.Time `json:"time"`
	Message string    `json:"message"`
	Step    *Step     `json:"step,omitempty"`
}

// Suite describes a suite that a request may name.
type Suite struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Entries     []string `json:"entries"`
	Limits      int      `json:"limits"`
}

// Job is a request, and a folder of its own.
type Job struct {
	Request
	Dir string
}

// Bundle is the file that the job seals.
func (j Job) Bundle() string { return filepath.Join(j.Dir, "run.tgz") }

// Result is the file for a replay's result, as `replay --json` prints it.
func (j Job) Result() string { return filepath.Join(j.Dir, "result.json") }

// Host is the machine on which jobs run.
type Host interface {
	// Suites lists what a request may name, the default first.
	Suites() []Suite
	Fingerprint(ctx context.Context) (*record.Fingerprint, error)
	// Busy is true while any run, the queue's or not, uses the devices.
	Busy() bool
	// Run writes the job's files. Cancelling ctx stops the steps, and still seals.
	// original is the file of the bundle to replay.
	Run(ctx context.Context, job Job, original string, tell func(Event)) error
	// Recover removes what a job that died left running.
	// It returns the command that would finish the job, if one would.
	Recover(ctx context.Context, job Job) (resume string, err error)
}
