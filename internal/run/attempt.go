package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/engine"
)

// PartnerGrace is how long a process may outlive another of its pair or group that failed.
const PartnerGrace = 3 * time.Second

// Seconds converts a record's number. It keeps to 0 to 3 years, since the number may come from another node.
func Seconds(n float64) time.Duration {
	return time.Duration(min(max(n, 0), 1e8) * float64(time.Second))
}

// Since gives a record's number of seconds, to the millisecond.
func Since(start time.Time) *float64 { return new(float64(time.Since(start).Milliseconds()) / 1000) }

// attempt tries a step once. The error is one of writing the evidence.
func (s *session) attempt(ctx context.Context, step record.Step, retry bool) (record.Attempt, error) {
	earlier, err := s.evidence.Reread().Attempts(step.ID)
	if err != nil {
		return record.Attempt{}, err
	}
	started := time.Now()
	attempt := record.Attempt{
		Step: step, Number: len(earlier) + 1, Session: len(s.run.Sessions), Started: started.UTC(), Retry: retry,
	}
	dir := record.DirOf(step.ID, attempt.Number)

	// This record remains if the appliance dies during the step.
	jobs := make([]*engine.Job, len(step.Processes))
	for i, process := range step.Processes {
		job, err := s.job(step, attempt.Number, process)
		exit := record.Exit{Process: process.Name, Ending: record.NotStarted}
		if err != nil {
			exit.Why = err.Error()
		} else {
			jobs[i] = &job
			exit.Ending, exit.Access = record.Interrupted, job.Access
			exit.Why = "the appliance died while " + process.Name + " ran"
		}
		attempt.Exits = append(attempt.Exits, exit)
	}
	if err := s.BeginAttempt(dir, &attempt, started); err != nil {
		return attempt, err
	}

	s.live = newLive(s.Suite.Entry(step.Benchmark).Benchmark, s.Progress)
	stopSampling, err := s.sample(step, dir, jobs)
	if err != nil {
		return attempt, err
	}
	err = errors.Join(s.runJobs(ctx, dir, started, jobs, attempt.Exits), stopSampling())
	attempt.Seconds = Since(started)
	// The exits are recorded even if some output could not be written.
	return attempt, cmp.Or(err, s.EndAttempt(dir, attempt))
}

// runJobs starts the jobs in order and fills in their exits. A job is nil if it cannot start.
func (s *session) runJobs(
	ctx context.Context, dir record.AttemptDir, started time.Time, jobs []*engine.Job, exits []record.Exit,
) error {
	ctx, stopAll := context.WithCancelCause(ctx)
	defer stopAll(nil)
	// A server waits for ever for a client that has failed, and the reverse.
	partnered := slices.ContainsFunc(jobs, func(job *engine.Job) bool { return job != nil && job.Process.Listens != 0 })
	var blocked error
	if i := slices.Index(jobs, nil); partnered && i >= 0 {
		blocked = errors.New(exits[i].Why)
	}

	var running sync.WaitGroup
	errs := make([]error, len(jobs))
	for i, job := range jobs {
		if job == nil {
			continue
		}
		if blocked == nil && job.Process.Listens != 0 {
			blocked = portFree(job.Process)
		}
		if blocked != nil {
			exits[i] = record.Exit{Process: job.Process.Name, Ending: record.NotStarted, Why: blocked.Error()}
			continue
		}
		ended := make(chan struct{})
		running.Go(func() {
			defer close(ended)
			start := Since(started)
			exits[i], errs[i] = s.runJob(ctx, dir, *job)
			exits[i].StartSeconds = start
			if errs[i] != nil {
				stopAll(errs[i])
			} else if partnered && !exits[i].OK() {
				time.AfterFunc(PartnerGrace, func() { stopAll(fmt.Errorf("its partner %s failed", job.Process.Name)) })
			}
		})
		if job.Process.Listens != 0 {
			blocked = awaitListener(job.Process, ended)
		}
	}
	running.Wait()
	return cmp.Or(errs...)
}

// runJob runs one process, with its output going to the journal.
func (s *session) runJob(ctx context.Context, dir record.AttemptDir, job engine.Job) (exit record.Exit, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	started, name := time.Now(), job.Process.Name
	stdout, stderr := s.newStream(dir.Stdout(name), stop), s.newStream(dir.Stderr(name), stop)
	exit = s.engine.Run(ctx, job, s.live.tee(job.Process, stdout), stderr)
	exit.Process, exit.Seconds, exit.Access = name, Since(started), job.Access
	// A program may exit with 0 before it is stopped. Its partial output must not count as complete.
	if err = cmp.Or(stdout.close(), stderr.close()); err != nil {
		exit.Ending, exit.Code = record.Interrupted, nil
		exit.Why = "the output of " + name + " could not be kept: " + err.Error()
	} else if flood := cmp.Or(stdout.flood, stderr.flood); flood != nil {
		exit.Ending, exit.Code, exit.Why = record.Flooded, nil, name+" was stopped: "+flood.Error()
	}
	return exit, err
}
