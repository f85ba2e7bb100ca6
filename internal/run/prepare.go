package run

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/accel"
	"github.com/gpu-acceptance/appliance/internal/collect/probe"
	"github.com/gpu-acceptance/appliance/internal/engine"
	"github.com/gpu-acceptance/appliance/internal/engine/engines"
	"github.com/gpu-acceptance/appliance/internal/progress"
	"github.com/gpu-acceptance/appliance/internal/text"
)

func (s *session) inContainers() bool { return s.engine.Describe().InContainers() }

func (s *session) chooseEngine(ctx context.Context) (err error) {
	if s.node != nil {
		s.engine = borrowed{s.node.own.engine}
	} else if s.engine, err = s.openEngine(ctx); err != nil {
		return err
	}
	if s.inContainers() {
		return nil
	}
	s.method = accel.Plain
	if s.node == nil {
		s.Progress.NoteAs(progress.Routine, "Using plain processes: "+s.engine.Describe().Why)
	}
	return nil
}

// openEngine falls back to plain processes only if nothing in the Config needs containers.
func (c *Config) openEngine(ctx context.Context) (engine.Engine, error) {
	open := engines.All().Open
	if c.NeedContainers || c.Kit != nil || c.Challenge != nil || c.Passthrough != "" {
		open = engines.All().OpenContainers
	}
	opened, err := open(ctx, engine.Options{Name: c.Engine, Self: c.Self, Private: c.OwnEngine})
	switch {
	case err == nil || c.OwnEngine != nil:
		return opened, err
	case c.Kit != nil:
		return nil, fmt.Errorf("%w, and the kit has none: "+
			"start Docker or Podman, put Apptainer on PATH, or make the kit again with --with-engine", err)
	case c.Challenge != nil:
		return nil, fmt.Errorf("%w. A challenge runs only in containers; a kit can bring its own engine", err)
	case c.Replays != nil:
		return nil, fmt.Errorf("%w. The bundle's images need one: "+
			"start Docker or Podman, put Apptainer on PATH, or give a kit that has an engine", err)
	}
	return nil, fmt.Errorf("%w. Without containers, run with --engine process", err)
}

// sweep clears away what dead runs left. We hold the host's lock, so none of it is a live run's.
func (s *session) sweep(ctx context.Context) error {
	return engines.All().Sweep(ctx, s.engine, s.label(), s.Progress.Note)
}

// label marks the run's containers. All nodes of a cluster use one, since several may share an engine.
func (s *session) label() string {
	if s.node != nil {
		return s.node.own.run.ID
	}
	return s.run.ID
}

func (s *session) methods() []accel.Method {
	if s.Passthrough != "" {
		return []accel.Method{s.Passthrough}
	}
	return s.Prober.Methods(s.engine.OffersCDI())
}

// prepare gets the images and proves the passthrough. A step whose needs are
// not met is recorded as not started, and the others still run.
func (s *session) prepare(ctx context.Context) {
	var gpus []record.GPURef
	for _, step := range s.steps {
		for _, process := range step.Processes {
			if s.image(ctx, process.Image) == nil && gpus == nil {
				gpus = process.Devices.GPUs
			}
		}
	}
	if len(gpus) > 0 && s.inContainers() {
		s.choosePassthrough(ctx, gpus[0])
		s.record().Passthrough = string(s.method)
	}
	s.record().Images = s.images
}

// choosePassthrough takes the first method that gives a container this GPU. It
// asks for one, so that a method that hands over all of them is caught too.
func (s *session) choosePassthrough(ctx context.Context, gpu record.GPURef) {
	s.Prober.PrepareDevices(ctx)
	var failures []string
	for _, s.method = range s.methods() {
		devices := record.Devices{GPUs: []record.GPURef{gpu}}
		err := s.trial(ctx, string(s.method), record.Process{Image: images.Host, Devices: devices})
		if err == nil {
			s.Progress.NoteAs(progress.Routine, "GPU passthrough: "+string(s.method)+", proven in a container")
			return
		}
		failures = append(failures, fmt.Sprintf("%s: %v", s.method, err))
	}
	s.method, s.methodErr = "", fmt.Errorf("no GPU could be passed into a container (%s)", strings.Join(failures, "; "))
}

// capability limits what a node may report, since the value becomes a flag of the compiler.
var capability = regexp.MustCompile(`^\d{1,2}\.\d$`)

// ImageOptions chooses images for the oldest driver among the hosts, and for every kind of GPU.
func (c *Config) ImageOptions(hosts ...*record.Fingerprint) images.Options {
	opts := c.Sources
	opts.Self, opts.Log, opts.Offline = c.Self, c.Progress.Note, c.Offline
	for _, host := range hosts {
		driver := host.NVIDIA.Version
		valid := driver != "" && images.CheckDriver(driver) == nil
		if valid && (opts.Driver == "" || images.CompareDrivers(driver, opts.Driver) < 0) {
			opts.Driver = driver
		}
		for _, gpu := range host.GPUs {
			known := slices.Contains(opts.ComputeCapabilities, gpu.ComputeCapability)
			if !known && capability.MatchString(gpu.ComputeCapability) {
				opts.ComputeCapabilities = append(opts.ComputeCapabilities, gpu.ComputeCapability)
			}
		}
	}
	return opts
}

func (s *session) imageOptions() images.Options { return s.ImageOptions(s.host) }

func (s *session) image(ctx context.Context, name string) error {
	if err, tried := s.prepared[name]; tried {
		return err
	}
	if err := s.checkReplayImage(name); err != nil {
		return err
	}
	image, err := s.engine.Prepare(ctx, s.Images, name, s.imageOptions())
	if image != nil {
		if err = s.checkSameImage(*image); err == nil {
			s.images = append(s.images, *image)
		}
	} else if err == nil && name != images.Host && s.Sources.Lock.Has(name) {
		warning := "Image " + name + " is pinned, but plain processes run this host's own programs in its place."
		s.Progress.Note(warning)
		s.warn(warning)
	}
	if s.prepared == nil {
		s.prepared = map[string]error{}
	}
	s.prepared[name] = err
	return err
}

// checkSameImage keeps a resumed run to the pins that it began with.
func (s *session) checkSameImage(image record.Image) error {
	if s.Challenge != nil {
		return s.Challenge.CheckImage(image, s.Images.Platform())
	}
	for _, session := range s.run.Sessions {
		for _, earlier := range session.Images {
			if earlier.Name == image.Name && earlier.Pinned && earlier.Digest != image.Digest {
				return fmt.Errorf("this run began with image %s pinned to %s, and it is now %s: "+
					"resume with the same --lock, or start anew",
					image.Name, earlier.Digest, image.Digest)
			}
		}
	}
	return nil
}

// trial starts a container for a process that has no command, so that only its guard's checks run.
func (s *session) trial(ctx context.Context, name string, process record.Process) error {
	if err := s.image(ctx, process.Image); err != nil {
		return err
	}
	process.Name = "the trial container"
	access, err := s.Prober.Access(s.host, process, s.method)
	if err != nil {
		return err
	}
	var stderr bytes.Buffer
	job := engine.Job{
		Run: s.label(), Name: "trial-" + name, Process: process, Access: access, Deadline: probe.DefaultDeadline,
	}
	if exit := s.engine.Run(ctx, job, io.Discard, &stderr); !exit.OK() {
		return errors.New(text.Clip(strings.Join(strings.Fields(exit.Why+" "+stderr.String()), " "), 400))
	}
	return nil
}

// job works out what a process gets, or says why it cannot start.
func (s *session) job(step record.Step, attempt int, process record.Process) (engine.Job, error) {
	job := engine.Job{
		Run: s.label(), Name: fmt.Sprintf("%s-%d-%s", step.ID, attempt, process.Name),
		Process: process, Deadline: Seconds(step.DeadlineSeconds),
	}
	if err := cmp.Or(s.checkReplayImage(process.Image), s.prepared[process.Image]); err != nil {
		return job, err
	}
	if err := s.checkProgram(process); err != nil {
		return job, err
	}
	if len(process.Devices.GPUs) > 0 && s.methodErr != nil {
		return job, s.methodErr
	}
	var err error
	job.Access, err = s.Prober.Access(s.host, process, s.method)
	return job, err
}

// checkProgram says why the cuda image lacks a process's program, where that is known before it starts.
func (s *session) checkProgram(process record.Process) error {
	_, obtained := s.prepared[process.Image]
	switch {
	case s.inContainers():
		return s.Images.CheckProgram(process.Image, process.Command[0], obtained, s.imageOptions())
	case obtained:
		return s.Images.CheckCompiled(process.Image, process.Command[0], s.imageOptions())
	}
	return nil
}
