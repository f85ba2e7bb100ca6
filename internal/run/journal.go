package run

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/progress"
)

// ClustersDir is the folder, in the StateDir, that keeps the coordinators' journals apart from those of single hosts.
const ClustersDir = "clusters"

// Journal is a run that is not yet sealed, of one host or of a cluster. Both are started,
// held to a challenge, resumed and sealed by its rules.
type Journal struct {
	// Config is as the challenge, the baseline and the unfinished run have decided it.
	Config
	*folder
	// Private is the signing key, once CheckTarget has found it.
	Private keys.Private
	// Overdue is true of a resumed run that only seals, since its challenge's window has closed.
	Overdue bool

	target    target
	numbering numbering
}

// Start begins a new run, in memory for now, and returns its record.
func (j *Journal) Start() (run record.Run, err error) {
	if j.Bundle, err = filepath.Abs(j.Bundle); err != nil {
		return run, err
	}
	if err := j.obeyChallenge(); err != nil {
		return run, err
	}
	var random [14]byte
	_, _ = rand.Read(random[:])
	run.ID, run.Seed = hex.EncodeToString(random[:6]), binary.BigEndian.Uint64(random[6:])
	if j.Challenge != nil {
		run.Seed = j.Challenge.Seed()
	}
	if j.Replays != nil {
		run.Seed, run.Replays = j.Seed, j.Replays
	}
	j.folder = newFolder(j.StateDir, run.ID)
	run.Options.Only = j.Only
	if run.Options.Retries, err = j.Suite.Retries(j.Retries); err != nil {
		return run, err
	}
	if j.Baseline != nil {
		j.Suite, err = j.Suite.WithBaseline(j.Baseline)
	}
	return run, err
}

// TellIfUnfinished warns the user of a new run who may have meant to resume.
func (j *Journal) TellIfUnfinished() {
	if writer(j.StateDir, j.Bundle) != nil {
		j.Progress.Note("Starting anew. An unfinished run was writing this bundle too, " +
			"and --resume would go on with that")
	}
}

// TellExhausted tells the user of a resumed run which steps it will not try again.
func (j *Journal) TellExhausted(findings []record.Finding) {
	for _, f := range findings {
		if f.Code == grade.CodeExhausted {
			j.Progress.Note(fmt.Sprintf("%s is INCOMPLETE for good: %s. %s",
				cmp.Or(f.Step, f.Benchmark), f.Message, f.Fix))
		}
	}
}

// Find opens the unfinished run that was writing this bundle, or else the newest one:
// after a full disk, the bundle may have to go elsewhere.
func (j *Journal) Find() (err error) {
	if j.Bundle, err = filepath.Abs(j.Bundle); err != nil {
		return err
	}
	all := folders(j.StateDir)
	if len(all) == 0 {
		return fmt.Errorf("there is no unfinished run in %s: resume as the user who started it, "+
			"or leave out --resume. A run is over once each step has finished or was interrupted too often", j.StateDir)
	}
	j.folder = cmp.Or(writer(j.StateDir, j.Bundle), all[0])
	return nil
}

// Begun is how an unfinished run began.
type Begun struct {
	Suite   *plan.Suite
	Retries int
	First   record.Session
	Closing *record.Closing
	// Host, if set, is the one whose hardware rows were copied into Suite.
	Host *record.Fingerprint
}

// Continue holds the run that Find has opened to how it began, and refuses a Config that would change that.
func (j *Journal) Continue(begun Begun) error {
	if err := j.checkWhole(begun.Closing); err != nil {
		return err
	}
	if err := j.recallChallenge(); err != nil {
		return err
	}
	if err := j.obeyChallenge(); err != nil {
		return err
	}
	if err := j.checkSameLimits(begun); err != nil {
		return err
	}
	if err := j.checkSameSuite(begun); err != nil {
		return err
	}
	if kit := begun.First.Kit; kit != nil && (j.Kit == nil || j.Kit.ID != kit.ID) {
		return fmt.Errorf("the unfinished run took its images from kit %s: "+
			"give that one with --kit, or leave out --resume to start anew", kit.ID)
	}
	// An image that no step has used yet would otherwise go by other pins, or none.
	if lock := j.state.Lock; lock != "" && j.Sources.NamedLock == "" && j.Kit == nil {
		return fmt.Errorf("the unfinished run took its pins from %s: "+
			"give that with --lock, or leave out --resume to start anew", lock)
	}
	// Plain processes are weaker evidence, so the run changes to them only if the user asks.
	if j.Engine == "" && begun.First.Engine.InContainers() {
		j.NeedContainers = true
	}
	j.Suite = begun.Suite
	j.Progress.NoteAs(progress.Routine, fmt.Sprintf("Resuming run %s of suite %s, started %s",
		j.id(), j.Suite.Name, begun.First.Started.Format(time.DateTime)))
	return nil
}

func (j *Journal) checkSameLimits(begun Begun) error {
	if j.Retries != nil && *j.Retries != begun.Retries {
		return fmt.Errorf("the unfinished run began with --retries %d: "+
			"leave out --retries to go on with that, or --resume to start anew", begun.Retries)
	}
	if j.Baseline == nil {
		return nil
	}
	held, err := begun.Suite.WithBaseline(j.Baseline)
	if err == nil && !bytes.Equal(held.Resolved(), begun.Suite.Resolved()) {
		return errors.New("the unfinished run did not begin with this baseline and share: " +
			"leave out --baseline to go on as it began, or --resume to start anew")
	}
	return err
}

func (j *Journal) checkSameSuite(begun Begun) error {
	if j.Suite == nil {
		return nil
	}
	// The run keeps the baseline and the rows that it began with, whatever the table says today.
	given, err := j.Suite.WithBaseline(cmp.Or(j.Suite.Baseline(), begun.Suite.Baseline()))
	if err == nil && begun.Host != nil {
		given, err = given.For(begun.Host, begun.Suite.Hardware)
	}
	if err == nil && !bytes.Equal(given.Resolved(), begun.Suite.Resolved()) {
		return fmt.Errorf("the unfinished run has another suite (%s, as it was then): "+
			"leave out --suite to go on with that, or --resume to start anew", begun.Suite.Name)
	}
	return err
}

// NewSession starts the clock of a session, and gives the fields that every one records.
func (j *Journal) NewSession(started time.Time, engine record.Engine) record.Session {
	j.numbering = numbering{began: started}
	return record.Session{Appliance: j.Build, Started: started.UTC(), Offline: j.Offline, Kit: j.Kit, Engine: engine}
}

// Begin writes a new run's suite, and the challenge, which may have been amended since a resumed run began.
// It returns the size of the members that were there already.
func (j *Journal) Begin() (size int64, err error) {
	if size, err = j.tidy(); err == nil && !j.Resume {
		err = j.Write(record.SuiteMember, j.Suite.Resolved())
	}
	if err != nil || j.Challenge == nil {
		return size, err
	}
	return size, j.Write(bundles.ChallengeMember, j.Challenge.File)
}

// MakeResumable lets Find see the run. Call it once all that a resumed run reads is on disk.
func (j *Journal) MakeResumable() (err error) {
	j.state.Bundle = j.Bundle
	if lock := j.Sources.NamedLock; lock != "" {
		if j.state.Lock, err = filepath.Abs(lock); err != nil {
			return err
		}
	}
	return j.saveState()
}

// Unreadable explains a failure to read the run that Find has opened.
func (j *Journal) Unreadable(err error) error {
	return fmt.Errorf("the unfinished run in %s cannot be read: %w; start a new run", j.dir, err)
}

// Unwritable explains a failure to begin a session.
func (j *Journal) Unwritable(err error) error {
	return fmt.Errorf("cannot keep the run's evidence in %s: %w; free some space there, or set XDG_STATE_HOME",
		j.StateDir, err)
}

// Unsealed marks a failure to seal with ErrUnsealed.
func (j *Journal) Unsealed(err error) error {
	return fmt.Errorf("%w: %w. The finished steps are kept in %s: fix that, then run again with --resume",
		ErrUnsealed, err, j.dir)
}
