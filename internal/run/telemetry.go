package run

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/engine"
	"github.com/gpu-acceptance/appliance/internal/revision"
)

// longStep is the expected length, in seconds, over which a step's samples are kept as buckets.
const longStep = 900

// sample records the GPUs' sensors until stop is called, if any job has a GPU.
func (s *session) sample(step record.Step, dir record.AttemptDir, jobs []*engine.Job) (stop func() error, err error) {
	sampled := func(job *engine.Job) bool { return job != nil && vendors.Sampled(job.Process) }
	if s.sampler == nil || !slices.ContainsFunc(jobs, sampled) {
		return func() error { return nil }, nil
	}
	return s.sampleTo(dir.Telemetry(), step.ExpectSeconds > longStep, s.live.sample)
}

// sampleTo writes the samples to a member, one by one or in buckets, and shows each to also.
func (s *session) sampleTo(member string, inBuckets bool, also func(record.Sample)) (stop func() error, err error) {
	file, err := s.create(member)
	if err != nil {
		return nil, err
	}
	add, finish := writeTelemetry(file, inBuckets, s.across != nil)
	s.mark(record.SamplesBegin, path.Dir(member))
	stopRecording := s.sampler.Record(func(sample record.Sample) {
		add(sample)
		also(sample)
	})
	return func() error {
		s.mark(record.SamplesEnd, path.Dir(member))
		if err := stopRecording(); err != nil {
			s.warn(fmt.Sprintf("Sensor samples are missing from %s: %v.", path.Dir(member), err))
		}
		return cmp.Or(finish(), file.Sync(), file.Close())
	}, nil
}

// writeTelemetry writes each row as soon as it is known. finish reports the first error.
func writeTelemetry(out io.Writer, inBuckets, sparse bool) (add func(record.Sample), finish func() error) {
	write, firstError := writeRows(out)
	if !inBuckets {
		write(record.SampleHeader())
		return func(sample record.Sample) { write(sample.Row()) }, firstError
	}
	write(record.BucketHeader())
	gatherer := record.Gatherer{Sparse: sparse, Emit: func(b record.Bucket) { write(b.Row()) }}
	return func(sample record.Sample) { gatherer.Add(sample.Bucket()) }, func() error {
		gatherer.Flush()
		return firstError()
	}
}

// writeRows writes CSV with no buffer, so that a crash loses no row.
func writeRows(out io.Writer) (write func(row []string), firstError func() error) {
	rows := csv.NewWriter(out)
	return func(row []string) {
		// The writer keeps its first error for Error to report.
		_ = rows.Write(row)
		rows.Flush()
	}, rows.Error
}

// track records the accelerators' counters until stop is called, which it must be even after an error.
func (s *session) track(ctx context.Context) (stop func() error, err error) {
	stop = func() error { return nil }
	if !vendors.Tracks(s.host, revision.Rules) {
		return stop, nil
	}
	file, err := s.create(record.CountersMember(s.record().Before))
	if err != nil {
		return stop, err
	}
	write, firstError := writeRows(file)
	write(record.ReadingHeader())
	s.tracker = s.Prober.Track(s.host, func(r record.Reading) { write(r.Row()) })
	s.tracker.Await(ctx)
	return func() error {
		s.tracker.Close()
		return cmp.Or(firstError(), file.Sync(), file.Close())
	}, nil
}

func (s *session) mark(occasion record.Occasion, folder string) {
	if s.tracker != nil {
		s.tracker.Mark(occasion, folder)
	}
}
