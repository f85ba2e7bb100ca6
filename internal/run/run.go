// Package run executes a suite on this host, keeps the evidence on disk as it
// goes, and seals it into a bundle.
package run

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/engine"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/passthrough"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/probe"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Config says what to run, and with what.
type Config struct {
	// Suite may be nil with Resume, which goes on with the run's own.
	Suite *plan.Suite
	Only  []string
	// Baseline is written into a new run's suite, and Retries replaces the suite's number. Either may be nil.
	Baseline *manifests.Baseline
	Retries  *int
	// Hardware is the table from which a new run copies this host's rows into its suite.
	Hardware manifests.Hardware
	// Challenge, if there is one, stands in for all of the above, and for the lock and catalogue in Sources.
	Challenge *challenge.Signed
	// Replays, if set, names the bundle that a new run repeats, and Seed is then that bundle's.
	Replays *record.Replayed
	Seed    uint64

	Bundle                 string
	Force, Resume, Offline bool
	// Engine is record.EngineDocker or record.EngineProcess. Empty means a container engine if there is one.
	Engine string
	// Passthrough forces one method. Empty means the first that is proven to work.
	Passthrough passthrough.Method

	// Key names the signing key. With Resume, empty means the one that the run began with.
	Key string
	// Signer finds that key. It may make one, so it is called only once the bundle's path is known to be good.
	Signer   func(key string) (keys.Private, error)
	Build    record.Build
	Self     string
	StateDir string
	Images   images.Store
	// Kit identifies the kit that Suite and Sources come from. OwnEngine is its engine, for a host where none answers.
	Kit       *record.Kit
	OwnEngine *engine.Private
	// Sources are the catalogue, the lock and the registry. The run fills in the rest.
	Sources  images.Options
	Prober   probe.Prober
	Progress Progress

	// node is set where the host is one of a cluster. It holds the host's lock and the engine.
	node *Node
}

// Progress is told what a run is doing.
type Progress interface {
	Note(message string)
	// StepStarted announces the nth of total steps, counted from 1.
	StepStarted(n, total int, step record.Step)
	// StepStatus says in a few words how the running step is doing. It may be called often, from any goroutine.
	StepStatus(status string)
	StepEnded(result record.StepResult)
}

// Sealed describes the bundle that a run wrote.
type Sealed struct {
	ID       string
	Signer   keys.Public
	Evidence *grade.Evidence
	Results  record.Results
	// EarlierIDs are those of the bundles that the run sealed before it was resumed.
	EarlierIDs []string
	// Resumable is true if steps are left that --resume would run.
	Resumable bool
}

// ErrUnsealed marks a run that began and wrote no bundle. Its finished steps are on disk.
var ErrUnsealed = errors.New("no bundle was written")

// Run runs the suite and seals the bundle. Cancelling ctx stops the steps, and
// still seals. Any error but ErrUnsealed means that nothing was run.
func Run(ctx context.Context, cfg Config) (*Sealed, error) {
	var err error
	if cfg.Bundle, err = filepath.Abs(cfg.Bundle); err != nil {
		return nil, err
	}
	release, err := lockHost()
	if err != nil {
		return nil, err
	}
	defer release()

	s := &session{Config: cfg, started: time.Now()}
	if err := s.open(); err != nil {
		return nil, err
	}
	target, err := s.checkTarget()
	if err != nil {
		return nil, err
	}
	s.journal.state.Key = cmp.Or(cfg.Key, s.journal.state.Key)
	key, err := cfg.Signer(s.journal.state.Key)
	if err != nil {
		return nil, err
	}
	if err := s.survey(ctx); err != nil {
		return nil, err
	}
	defer s.engine.Close()
	if err := s.execute(ctx); err != nil {
		return nil, err
	}
	sealed, err := s.seal(context.WithoutCancel(ctx), target, key)
	if err != nil {
		return nil, fmt.Errorf("%w: %w. The finished steps are kept in %s: mend that, then run again with --resume",
			ErrUnsealed, err, s.journal.dir)
	}
	return sealed, nil
}

// execute runs what survey has planned. An error means that nothing was run.
func (s *session) execute(ctx context.Context) error {
	if err := s.sweep(ctx); err != nil {
		return err
	}
	if err := s.checkSameHardware(); err != nil {
		return err
	}
	if err := s.begin(); err != nil {
		return fmt.Errorf("cannot keep the run's evidence in %s: %w; free some space there, or set XDG_STATE_HOME", s.StateDir, err)
	}
	s.runSteps(ctx)
	return nil
}

// open starts a journal, in memory for now, or finds the one to resume.
func (s *session) open() (err error) {
	if !s.Resume {
		if err := s.obeyChallenge(); err != nil {
			return err
		}
		var random [14]byte
		_, _ = rand.Read(random[:])
		s.run = record.Run{ID: hex.EncodeToString(random[:6]), Seed: binary.BigEndian.Uint64(random[6:]), Options: record.Options{Only: s.Only}}
		if s.Challenge != nil {
			s.run.Seed = s.Challenge.Seed()
		}
		if s.Replays != nil {
			s.run.Seed, s.run.Replays = s.Seed, s.Replays
		}
		s.journal = newJournal(s.StateDir, s.run.ID)
		if s.run.Options.Retries, err = s.Suite.Retries(s.Retries); err == nil && s.Baseline != nil {
			s.Suite, err = s.Suite.WithBaseline(s.Baseline)
		}
		if err != nil {
			return err
		}
		return s.choose(s.Suite)
	}

	if writes(filepath.Join(s.StateDir, clustersDir), s.Bundle) && !writes(s.StateDir, s.Bundle) {
		return fmt.Errorf("the unfinished run that was writing %s is a cluster's: add its --hosts or --slurm", s.Bundle)
	}
	if s.journal, err = unfinished(s.StateDir, s.Bundle); err != nil {
		return err
	}
	if s.evidence, err = grade.Read(s.journal); err != nil {
		return fmt.Errorf("the unfinished run in %s cannot be read: %w; start a new run", s.journal.dir, err)
	}
	if err := s.recallChallenge(); err != nil {
		return err
	}
	if err := s.obeyChallenge(); err != nil {
		return err
	}
	if err := checkSameLimits(s.Config, s.evidence.Suite, s.evidence.Run.Options); err != nil {
		return err
	}
	if s.Suite != nil {
		// The run keeps the baseline and the rows that it began with, whatever the table says today.
		if s.Suite, err = s.Suite.WithBaseline(cmp.Or(s.Suite.Baseline(), s.evidence.Suite.Baseline())); err != nil {
			return err
		}
		if s.Suite, err = s.Suite.For(s.evidence.Hosts[0], s.evidence.Suite.Hardware); err != nil {
			return err
		}
	}
	if s.Suite != nil && !bytes.Equal(s.Suite.Resolved(), s.evidence.Suite.Resolved()) {
		return otherSuite(s.evidence.Suite)
	}
	s.Suite, s.run = s.evidence.Suite, s.evidence.Run
	s.run.Options.Only = s.Only
	return s.goOn(s.run.ID, s.run.Sessions[0])
}

// choose checks the names of --only. A node's have been checked by its coordinator.
func (s *session) choose(suite *plan.Suite) error {
	switch {
	case s.node != nil:
		return nil
	case s.coordinates:
		return suite.ChooseAcross(s.Only)
	}
	return suite.Choose(s.Only)
}

func otherSuite(began *plan.Suite) error {
	return fmt.Errorf("the unfinished run has another suite (%s, as it was then): "+
		"leave out --suite to go on with that, or --resume to start anew", began.Name)
}

// goOn holds a resumed run to the images and the engine of its first session.
func (s *session) goOn(id string, first record.Session) error {
	if began := first.Kit; began != nil && (s.Kit == nil || s.Kit.ID != began.ID) {
		return fmt.Errorf("the unfinished run took its images from kit %s: give that one with --kit, or leave out --resume to start anew", began.ID)
	}
	// An image that no step has used yet would otherwise go by other pins, or none.
	if lock := s.journal.state.Lock; lock != "" && s.Sources.NamedLock == "" && s.Kit == nil {
		return fmt.Errorf("the unfinished run took its pins from %s: give that with --lock, or leave out --resume to start anew", lock)
	}
	// Falling back to plain processes half way would weaken the evidence unasked.
	if s.Engine == "" && first.Engine.Kind == record.EngineDocker {
		s.Engine = record.EngineDocker
	}
	s.Progress.Note(fmt.Sprintf("Resuming run %s of suite %s, started %s", id, s.Suite.Name, first.Started.Format(time.DateTime)))
	return s.choose(s.Suite)
}

// checkSameLimits refuses flags that would change what a resumed run is held to.
func checkSameLimits(cfg Config, suite *plan.Suite, options record.Options) error {
	if began := options.Retries; cfg.Retries != nil && *cfg.Retries != began {
		return fmt.Errorf("the unfinished run began with --retries %d: leave out --retries to go on with that, or --resume to start anew", began)
	}
	if cfg.Baseline == nil {
		return nil
	}
	held, err := suite.WithBaseline(cfg.Baseline)
	if err == nil && !bytes.Equal(held.Resolved(), suite.Resolved()) {
		return errors.New("the unfinished run did not begin with this baseline and share: leave out --baseline to go on as it began, or --resume to start anew")
	}
	return err
}

// survey looks at the host, plans what is left to run and chooses the engine. It writes nothing.
func (s *session) survey(ctx context.Context) error {
	s.Progress.Note("Taking the hardware fingerprint")
	// A fingerprint cut short would look like missing hardware.
	s.host = s.Prober.Fingerprint(ctx)
	if ctx.Err() != nil {
		return fmt.Errorf("stopped before anything ran: %w", context.Cause(ctx))
	}

	if s.Resume {
		earlier, err := s.evidence.Results()
		if err != nil {
			return err
		}
		s.plan, s.steps = s.evidence.Plan, s.evidence.Plan.Next(s.Only, earlier.Steps)
	} else {
		var err error
		if s.Suite, err = s.Suite.For(s.host, s.Hardware); err != nil {
			return err
		}
		s.plan = plan.Build(s.Suite, s.host, s.run.Seed)
		s.steps = s.plan.Next(s.Only, nil)
		s.tellIfUnfinished()
	}
	if err := plan.CheckFits(s.steps, len(s.journal.Names())); err != nil {
		return err
	}
	if err := s.checkChallenge(); err != nil {
		return err
	}
	return s.chooseEngine(ctx)
}

func (s *session) tellIfUnfinished() {
	if writes(s.StateDir, s.Bundle) {
		s.Progress.Note("Starting anew. An unfinished run was writing this bundle too, and --resume would go on with that")
	}
}

// checkSameHardware refuses to resume on other hardware. With Force, what was
// measured is sealed with the change on record, which fails the run.
func (s *session) checkSameHardware() error {
	if !s.Resume {
		return nil
	}
	first := s.evidence.Hosts[0]
	changes := grade.Changes(first, s.host)
	if len(changes) == 0 {
		return nil
	}
	if s.Force {
		s.steps = nil
		return nil
	}
	for _, driver := range [][2]record.Driver{{first.NVIDIA, s.host.NVIDIA}, {first.Ascend, s.host.Ascend}} {
		if driver[0].State == record.DriverOK && driver[1].State != record.DriverOK {
			changes = append(changes, driver[1].Why)
		}
	}
	return fmt.Errorf("this is not the hardware that the run began on: %s. Put it back as it was and load its drivers, "+
		"or add --force to seal what was measured, with this change as a failure", strings.Join(changes, "; "))
}
