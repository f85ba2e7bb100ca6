package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel"
	"github.com/gpu-acceptance/appliance/internal/collect/probe"
	"github.com/gpu-acceptance/appliance/internal/engine"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/hostroot"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/progress"
)

// session is one stretch of a run, from a start of the appliance to its stop.
type session struct {
	Journal
	started time.Time

	evidence *evidence.Node
	run      record.Run
	// host is today's fingerprint. After a reboot its device numbers may differ from those of the first.
	host  *record.Fingerprint
	plan  plan.Plan
	steps []record.Step
	// across is set if the session only records health, during the tests between nodes.
	across *record.Across

	engine  engine.Engine
	kernel  *probe.KernelLog
	sampler accel.Sampler
	// tracker is nil if the host has no accelerator whose counters can be read.
	tracker accel.Tracker
	idler   *idler
	// live follows the running attempt.
	live *live
	// prepared holds, by name, how getting each image went.
	prepared map[string]error
	images   []record.Image
	method   accel.Method
	// methodErr says why no method of passthrough works.
	methodErr error
	// room is how many more bytes of output the bundle can take.
	room atomic.Int64
}

const (
	sampleInterval = 500 * time.Millisecond
	// reserve is the part of a bundle that is kept for members other than output.
	reserve = 2 << 30
)

func newSession(cfg Config) *session {
	return &session{Journal: Journal{Config: cfg}, started: time.Now(), kernel: cfg.Prober.KernelLog()}
}

func (s *session) record() *record.Session { return &s.run.Sessions[len(s.run.Sessions)-1] }

func (s *session) saveRun() error { return s.WriteJSON(record.RunMember, s.run) }

func (s *session) warn(message string) {
	if !slices.Contains(s.record().Warnings, message) {
		s.record().Warnings = append(s.record().Warnings, message)
	}
}

// begin puts on disk all that a later --resume needs.
func (s *session) begin() (err error) {
	defer func() {
		if err != nil && !s.Resume {
			_ = s.removeAll()
		}
	}()
	size, err := s.Begin()
	if err != nil {
		return err
	}
	s.room.Store(bundles.MaxUnpacked - reserve - size)
	before := 1
	if s.Resume {
		before += len(s.evidence.Hosts)
	}
	session := s.NewSession(s.started, s.engine.Describe())
	session.Before, session.FromImage, session.Across = before, hostroot.Entered(s.Self), s.across
	s.run.Sessions = append(s.run.Sessions, session)
	if err := s.saveHost(before, s.host, s.Prober.Recount(s.host)); err != nil {
		return err
	}
	if err := s.quote(before, s.host); err != nil {
		return err
	}
	if err := s.saveRun(); err != nil {
		return err
	}
	if err := s.MakeResumable(); err != nil {
		return err
	}
	s.evidence, err = evidence.ReadNode(s.folder)
	return err
}

// end takes the closing fingerprint.
func (s *session) end(ctx context.Context) error {
	again := s.Prober.Recount(s.host)
	after, host := s.record().Before+1, s.Prober.Fingerprint(ctx)
	if err := s.saveHost(after, host, again); err != nil {
		return err
	}
	s.record().After, s.run.Closing = after, s.CloseSession(s.run.Sessions)
	// Nothing but the results may be written or changed after this.
	if err := s.quote(after, host); err != nil {
		return err
	}
	return s.saveRun()
}

// saveHost stores a fingerprint, with the second reading of its kernel's counts.
func (s *session) saveHost(n int, host *record.Fingerprint, again map[string]uint64) error {
	log, err := s.kernel.Read()
	if err != nil {
		host.Unread = append(host.Unread, record.Gap{What: record.GapKernelLog, Why: err.Error()})
		if s.Challenge != nil && n == s.record().Before && s.across == nil {
			s.Progress.Note("Warning: could not " + err.Error() + ". The challenge requires that log, " +
				"so this run is INCOMPLETE at best. It goes on: press Ctrl-C, fix that, and start anew")
		}
	}
	if err == nil || len(log) > 0 {
		if err := s.Write(record.KernelLogMember(n), log); err != nil {
			return err
		}
	}
	for name, data := range host.Raw {
		if err := s.Write(record.RawMember(n, name), data); err != nil {
			return err
		}
	}
	if host.HasKernelCounts() {
		if err := s.WriteJSON(record.RecountMember(n), record.NewRecount(host, again, n != s.record().Before)); err != nil {
			return err
		}
	}
	return s.WriteJSON(record.FingerprintMember(n), host)
}

// runSteps runs the steps in order. If they stop early, it records why, and the run is still sealed.
func (s *session) runSteps(ctx context.Context) {
	stopFollowing := s.kernel.Follow()
	defer stopFollowing()
	s.sampler = s.Prober.Watch(context.WithoutCancel(ctx), s.host, sampleInterval)
	if s.sampler != nil {
		defer s.sampler.Close()
	}
	stopTracking, err := s.track(ctx)
	s.prepare(ctx)
	if s.sampler != nil {
		s.sampler.Await(ctx)
	}
	if err = cmp.Or(err, s.saveRun()); err == nil {
		err = s.runAll(ctx)
	}
	err = cmp.Or(err, stopTracking())
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		s.record().Stopped = err.Error()
	}
	for _, warning := range s.engine.Warnings() {
		s.warn(warning)
	}
}

var errEngineDied = errors.New("the container engine stopped answering")

// runStep returns an error only if the run cannot go on.
func (s *session) runStep(ctx context.Context, i int, step record.Step, retry bool) error {
	s.awaitIdle(ctx, step)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	shown := progress.Step{
		Number: i + 1, Total: len(s.steps), ID: step.ID, Title: step.Title,
		ExpectSeconds: step.ExpectSeconds, DeadlineSeconds: step.DeadlineSeconds,
	}
	if retry {
		shown.Title += " (retry after a missed speed limit)"
	}
	end := s.Progress.Start(shown)
	graded := grade.GradedStep{Result: record.StepResult{ID: step.ID, Title: step.Title, Status: record.Incomplete}}
	defer func() { end(graded.Result.Status) }()

	attempt, err := s.attempt(ctx, step, retry)
	if err != nil {
		return fmt.Errorf("the evidence could not be written: %w", err)
	}
	if graded, err = grade.Step(s.evidence.Reread(), step); err != nil {
		return err
	}
	failed := slices.ContainsFunc(attempt.Exits, func(exit record.Exit) bool { return !exit.OK() })
	if failed && ctx.Err() == nil && !s.engine.Alive(ctx) {
		return errEngineDied
	}
	// Later steps would share the device with it, and measure too little.
	for _, exit := range attempt.Exits {
		if exit.Leftover != "" {
			return fmt.Errorf("%s could not be removed, and may still hold its devices", exit.Leftover)
		}
	}
	return nil
}
