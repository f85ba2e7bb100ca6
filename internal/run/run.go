// Package run executes a suite on this host, keeps the evidence on disk as it
// goes, and seals it into a bundle.
package run

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/accel"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/cluster/transport/transports"
	"github.com/gpu-acceptance/appliance/internal/collect/probe"
	"github.com/gpu-acceptance/appliance/internal/engine"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/progress"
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
	// Engine names one of engines.All. Empty means the first that works.
	Engine string
	// NeedContainers rules out plain processes, as a kit and a challenge do.
	NeedContainers bool
	// Passthrough forces one method. Empty means the first that is proven to work.
	Passthrough accel.Method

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
	// KitTools is the kit's tar of host programs, if it has one.
	KitTools []byte
	// Sources are the catalogue, the lock and the registry. The run fills in the rest.
	Sources  images.Options
	Prober   probe.Prober
	Progress progress.Sink

	// node is set where the host is one of a cluster. It holds the host's lock and the engine.
	node *Node
}

// Sealed is the bundle of one host, with what it holds.
type Sealed struct {
	Written
	Evidence *evidence.Node
	Results  record.Results
}

// ErrUnsealed marks a run that began and wrote no bundle. Its finished steps are on disk.
var ErrUnsealed = errors.New("no bundle was written")

// Run runs the suite and seals the bundle. Cancelling ctx stops the steps, and
// still seals. Any error but ErrUnsealed means that nothing was run.
func Run(ctx context.Context, cfg Config) (*Sealed, error) {
	release, err := lockHost()
	if err != nil {
		return nil, err
	}
	defer release()

	s := newSession(cfg)
	if err := s.open(); err != nil {
		return nil, err
	}
	if err := s.CheckTarget(); err != nil {
		return nil, err
	}
	if err := s.survey(ctx); err != nil {
		return nil, err
	}
	defer s.engine.Close()
	if err := s.execute(ctx); err != nil {
		return nil, err
	}
	sealed, err := s.seal(context.WithoutCancel(ctx))
	if err != nil {
		return nil, s.Unsealed(err)
	}
	return sealed, nil
}

// open starts a journal, or finds the one to resume.
func (s *session) open() (err error) {
	if s.Resume {
		err = s.resume()
	} else {
		s.run, err = s.Start()
	}
	// A node's --only has been checked by its coordinator.
	if err != nil || s.node != nil {
		return err
	}
	return s.Suite.Choose(s.Only)
}

func (s *session) resume() error {
	if err := s.reopen(); err != nil {
		return err
	}
	s.run.Options.Only = s.Only
	s.recallReplayPins()
	return s.Continue(Begun{
		Suite: s.evidence.Suite, Retries: s.run.Options.Retries, First: s.run.Sessions[0], Host: s.evidence.Hosts[0],
		Closing: s.run.Closing,
	})
}

// reopen finds and reads the unfinished run.
func (s *session) reopen() error {
	err := s.Find()
	if writer(s.StateDir, s.Bundle) == nil && writer(filepath.Join(s.StateDir, ClustersDir), s.Bundle) != nil {
		return fmt.Errorf("the unfinished run that was writing %s is a cluster's: add its %s",
			s.Bundle, transports.All().Choices())
	}
	if err != nil {
		return err
	}
	if s.evidence, err = evidence.ReadNode(s.folder); err != nil {
		return s.Unreadable(err)
	}
	s.run = s.evidence.Run
	return nil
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
		return s.Unwritable(err)
	}
	s.tellOrder()
	s.runSteps(ctx)
	return nil
}

// survey looks at the host, plans what is left to run and chooses the engine. It writes nothing.
func (s *session) survey(ctx context.Context) error {
	s.Progress.NoteAs(progress.Routine, "Taking the hardware fingerprint")
	// A fingerprint cut short would look like missing hardware.
	s.host = s.Prober.Fingerprint(ctx)
	if ctx.Err() != nil {
		return fmt.Errorf("stopped before anything ran: %w", context.Cause(ctx))
	}

	if s.Resume {
		earlier, err := audit.Grade(s.evidence)
		if err != nil {
			return err
		}
		s.plan, s.steps = s.evidence.Plan, s.evidence.Plan.Next(s.Only, earlier.Steps)
		s.TellExhausted(earlier.Findings)
	} else {
		var err error
		if s.Suite, err = s.Suite.For(s.host, s.Hardware); err != nil {
			return err
		}
		s.plan = plan.Build(s.Suite, s.host, s.run.Seed)
		s.steps = s.plan.Next(s.Only, nil)
		s.TellIfUnfinished()
	}
	if err := plan.CheckFits(s.steps, len(s.Names())); err != nil {
		return err
	}
	if err := s.checkChallenge(); err != nil {
		return err
	}
	return s.chooseEngine(ctx)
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
	changes = append(changes, vendors.LostDrivers(first, s.host)...)
	return fmt.Errorf("this is not the hardware that the run began on: %s. "+
		"Put it back as it was and load its drivers, "+
		"or add --force to seal what was measured, with this change as a failure", strings.Join(changes, "; "))
}
