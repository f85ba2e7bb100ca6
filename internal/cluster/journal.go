package cluster

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/atomicfile"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/run"
)

// What the coordinator keeps beside the members. None of it is sealed.
const (
	// orderFile holds the suite with all its own hardware rows, which a node that joins later may need.
	orderFile = "order.yaml"
	// replayFile holds what a replay keeps of its original for --resume.
	replayFile = "replay.json"
	// repairFile holds what a repair has to do.
	repairFile = "repair.json"
	// scratchDir holds the nodes' members until they are sealed. The next session clears it.
	scratchDir = "scratch"
	lockFile   = "lock"
)

// journal is the coordinator's.
type journal struct {
	run.Journal
	Cluster    record.Cluster
	replayPlan []byte
	lock       *flock.Flock
	// needs are a repair's. from is the delivery that it starts from, until that has been copied in.
	needs delivery.Needs
	from  *evidence.Delivery
}

// openJournal starts a journal, in memory for now, or finds the one to resume.
func openJournal(cfg run.Config, repair *Repair) (*journal, error) {
	cfg.StateDir = filepath.Join(cfg.StateDir, run.ClustersDir)
	j := &journal{Journal: run.Journal{Config: cfg}}
	if cfg.Resume {
		if err := j.resume(); err != nil {
			return nil, err
		}
		return j, j.resumeRepair(repair)
	} else if repair != nil {
		return j, j.startRepair(repair)
	}
	started, err := j.Start()
	if err != nil {
		return nil, err
	}
	if err := j.Suite.ChooseAcross(j.Only); err != nil {
		return nil, err
	}
	j.Cluster = record.Cluster{ID: started.ID, Seed: started.Seed, Options: started.Options, Replays: started.Replays}
	j.TellIfUnfinished()
	return j, nil
}

func (j *journal) resume() error {
	if err := j.Find(); err != nil {
		return err
	}
	ordered, fitted, err := j.load()
	if err != nil {
		return j.Unreadable(err)
	}
	options := &j.Cluster.Options
	begun := run.Begun{Suite: ordered, Retries: options.Retries, First: j.Cluster.Sessions[0], Closing: j.Cluster.Closing}
	if repair := j.repair(); repair != nil {
		begun.First = j.Cluster.Sessions[min(repair.Session, len(j.Cluster.Sessions))-1]
	}
	if err := j.Continue(begun); err != nil {
		return err
	}
	if err := j.Suite.ChooseAcross(j.Only); err != nil {
		return err
	}
	if len(j.Cluster.Series) > 0 && len(j.Only) > 0 && !slices.Equal(j.Only, options.Only) {
		return errors.New("the unfinished run has begun its cross-node steps, so --only cannot change: leave it out")
	}
	options.Only = j.Only
	// The run keeps the rows that it has used, whatever the table says today.
	j.Hardware = j.Hardware.With(fitted.Hardware)
	return nil
}

// load reads an unfinished run. It returns the suite as it was ordered, and as it was fitted to the nodes.
func (j *journal) load() (ordered, fitted *plan.Suite, err error) {
	if ordered, err = loadSuite(os.ReadFile(j.file(orderFile))); err != nil {
		return nil, nil, err
	}
	if fitted, err = loadSuite(j.Read(record.SuiteMember)); err != nil {
		return nil, nil, err
	}
	data, err := j.Read(record.ClusterMember)
	if err != nil {
		return nil, nil, err
	}
	if err := json.Unmarshal(data, &j.Cluster); err != nil {
		return nil, nil, err
	}
	if len(j.Cluster.Sessions) == 0 {
		return nil, nil, errors.New("it records no session")
	}
	bundles.MigrateCluster(&j.Cluster)
	if j.Cluster.Replays != nil {
		j.replayPlan, err = os.ReadFile(j.file(replayFile))
	}
	return ordered, fitted, err
}

func loadSuite(data []byte, err error) (*plan.Suite, error) {
	if err != nil {
		return nil, err
	}
	return plan.Load(data)
}

func (j *journal) file(name string) string { return filepath.Join(j.Dir(), name) }

// scratch names a new folder.
func (j *journal) scratch() string { return filepath.Join(j.file(scratchDir), rand.Text()) }

// takeLock keeps a second coordinator from resuming a run that is alive.
func (j *journal) takeLock() error {
	j.lock = flock.New(j.file(lockFile), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	taken, err := j.lock.TryLock()
	if err == nil && !taken {
		return fmt.Errorf("run %s is still going on: wait for it, or stop it", j.runID())
	}
	return err
}

func (j *journal) unlock() {
	if j.lock != nil {
		_ = j.lock.Close()
	}
}

// begin puts on disk all that a later --resume needs.
func (j *journal) begin() error {
	if _, err := j.Begin(); err != nil {
		return err
	}
	if !j.Resume {
		if err := j.takeLock(); err != nil {
			return err
		}
		if err := atomicfile.Write(j.file(orderFile), j.Suite.Resolved(), 0o600); err != nil {
			return err
		}
	}
	if j.replayPlan != nil {
		if err := atomicfile.Write(j.file(replayFile), j.replayPlan, 0o600); err != nil {
			return err
		}
	}
	if j.repair() != nil {
		if err := j.beginRepair(); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(j.file(scratchDir)); err != nil {
		return err
	}
	if err := j.save(); err != nil {
		return err
	}
	return j.MakeResumable()
}

func (j *journal) save() error { return j.WriteJSON(record.ClusterMember, j.Cluster) }
