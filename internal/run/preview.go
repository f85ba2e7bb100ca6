package run

import (
	"context"
	"fmt"
	"os/exec"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
)

// Preview is what a run would do.
type Preview struct {
	Suite  string        `json:"suite"`
	Engine record.Engine `json:"engine"`
	// Passthrough is the method that would be tried first, if any step has GPUs.
	Passthrough string        `json:"passthrough,omitempty"`
	Steps       []PreviewStep `json:"steps"`
	// Pulls names the images that would be fetched from a registry first.
	Pulls []string `json:"pulls,omitempty"`
	// Builds names those that would be built from our Dockerfiles first, which needs a network too.
	Builds []string `json:"builds,omitempty"`
	// LeastDrivers has, by image, the oldest NVIDIA driver that runs it, where that is known.
	LeastDrivers map[string]string `json:"least_drivers,omitempty"`
	// Findings say what cannot be tested here, and what is not as ordered.
	Findings []record.Finding   `json:"findings"`
	Order    []record.OrderLine `json:"order,omitempty"`
}

// PreviewStep is a step with what each of its processes would get.
type PreviewStep struct {
	record.Step
	Launches []Launch `json:"launches"`
}

// Launch goes with the process at the same index.
type Launch struct {
	Access record.Access `json:"access"`
	// Blocked says why the process could not start.
	Blocked []string `json:"blocked,omitempty"`
}

// DryRun plans a run. It starts no step, and builds and keeps nothing. The Bundle may be empty.
func DryRun(ctx context.Context, cfg Config) (*Preview, error) {
	s, err := surveyOnly(ctx, cfg)
	if err != nil {
		return nil, err
	}
	defer s.engine.Close()
	return s.preview(), nil
}

func surveyOnly(ctx context.Context, cfg Config) (*session, error) {
	s := newSession(cfg)
	if err := s.open(); err != nil {
		return nil, err
	}
	return s, s.survey(ctx)
}

func (s *session) preview() *Preview {
	if s.method == "" && s.methodErr == nil {
		s.method = s.methods()[0]
	}
	preview := &Preview{
		Suite: s.Suite.Name, Engine: s.engine.Describe(), Steps: []PreviewStep{},
		Findings: append([]record.Finding{}, s.plan.Findings...),
	}
	unmet, order := s.checkOrder()
	preview.Findings, preview.Order = append(preview.Findings, unmet...), order
	preview.LeastDrivers = map[string]string{}
	seen := map[string]bool{}
	for _, step := range s.steps {
		planned := PreviewStep{Step: step}
		for _, process := range step.Processes {
			job, err := s.job(step, 1, process)
			launch := Launch{Access: job.Access}
			for _, err := range []error{err, s.canStart(process)} {
				if err != nil {
					launch.Blocked = append(launch.Blocked, err.Error())
				}
			}
			if s.inContainers() && len(process.Devices.GPUs) > 0 {
				preview.Passthrough = string(s.method)
			}
			if s.inContainers() && !seen[process.Image] && s.checkReplayImage(process.Image) == nil {
				seen[process.Image] = true
				s.previewImage(preview, process.Image)
			}
			planned.Launches = append(planned.Launches, launch)
		}
		preview.Steps = append(preview.Steps, planned)
	}
	return preview
}

func (s *session) previewImage(preview *Preview, name string) {
	opts := s.imageOptions()
	how := ""
	if s.promised(name) {
		how = s.node.promised[name]
	} else if s.Images.CanObtain(name, opts) == nil {
		how = s.Images.Fetches(name, opts)
	}
	switch how {
	case images.Pulled:
		preview.Pulls = append(preview.Pulls, name)
	case images.Built:
		preview.Builds = append(preview.Builds, name)
	}
	if driver := s.Images.LeastDriver(name, opts); driver != "" {
		preview.LeastDrivers[name] = driver
	}
}

// canStart says whether the process's program can be had, without building it.
func (s *session) canStart(process record.Process) error {
	if s.promised(process.Image) {
		return nil
	}
	if s.inContainers() || process.Image == images.Host || process.Image == images.CUDA {
		opts := s.imageOptions()
		if !s.inContainers() {
			// A plain process cannot use what a Dockerfile builds.
			opts.Build = nil
		}
		return s.Images.CanObtain(process.Image, opts)
	}
	if _, err := exec.LookPath(process.Command[0]); err != nil {
		return fmt.Errorf("there is no %s on this host's PATH: install it, or use a container engine",
			process.Command[0])
	}
	return nil
}
