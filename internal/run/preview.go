package run

import (
	"context"
	"path/filepath"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Preview is what a run would do.
type Preview struct {
	Suite  string        `json:"suite"`
	Engine record.Engine `json:"engine"`
	// Passthrough is the method that would be tried first, if any step has GPUs.
	Passthrough string        `json:"passthrough,omitempty"`
	Steps       []PreviewStep `json:"steps"`
	// Findings say what cannot be tested here.
	Findings []record.Finding `json:"findings"`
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
	Blocked string `json:"blocked,omitempty"`
}

// DryRun plans a run. It starts, builds and writes nothing. The Bundle may be empty.
func DryRun(ctx context.Context, cfg Config) (*Preview, error) {
	cfg.Bundle, _ = filepath.Abs(cfg.Bundle)
	s := &session{Config: cfg}
	if err := s.open(); err != nil {
		return nil, err
	}
	if err := s.survey(ctx); err != nil {
		return nil, err
	}
	defer s.engine.Close()
	if s.docker != nil {
		s.method = s.methods()[0]
	}

	preview := &Preview{Suite: s.Suite.Name, Engine: s.engine.Describe(), Steps: []PreviewStep{}, Findings: append([]record.Finding{}, s.plan.Findings...)}
	for _, step := range s.steps {
		planned := PreviewStep{Step: step}
		for _, process := range step.Processes {
			// The image is checked after the devices, so that they show even when it is missing.
			job, err := s.job(step, 1, process)
			if s.docker != nil && err == nil {
				err = s.Images.CanObtain(process.Image)
			}
			launch := Launch{Access: job.Access}
			if err != nil {
				launch.Blocked = err.Error()
			}
			if s.docker != nil && len(process.Devices.GPUs) > 0 {
				preview.Passthrough = string(s.method)
			}
			planned.Launches = append(planned.Launches, launch)
		}
		preview.Steps = append(preview.Steps, planned)
	}
	return preview, nil
}
