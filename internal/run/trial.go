package run

import (
	"context"
	"runtime"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/collect/probe"
)

// TrialResult is a Preview whose containers have been tried.
type TrialResult struct {
	Preview
	Host *record.Fingerprint
	// Refused says why a run could not start now, or could start no container.
	Refused error
	// Warnings say what the engine could not give.
	Warnings []string
	// Denied is what only root, or a user with further rights, could read.
	Denied []probe.Denied
	// CPUs is how many the appliance may use. A scheduler may have given it only some of the host's.
	CPUs int
}

// Trial is a dry run that also starts containers, which only check what they were given.
// It runs no benchmark, and needs no image but the host's.
func Trial(ctx context.Context, cfg Config) (*TrialResult, error) {
	s, err := surveyOnly(ctx, cfg)
	if err != nil {
		return nil, err
	}
	defer s.engine.Close()
	r := &TrialResult{Host: s.host, Refused: s.tryContainers(ctx)}
	r.Preview, r.Warnings = *s.preview(), s.engine.Warnings()
	r.Denied, r.CPUs = s.Prober.Denied(s.host, s.Suite.Expect() != nil, s.Challenge != nil), runtime.NumCPU()
	return r, nil
}

func (s *session) tryContainers(ctx context.Context) error {
	if s.node == nil {
		release, err := lockHost()
		if err != nil {
			return err
		}
		defer release()
	}
	if err := s.sweep(ctx); err != nil || !s.inContainers() {
		return err
	}
	// Locked memory is asked for only where a step will want it.
	locks := slices.ContainsFunc(s.steps, func(step record.Step) bool {
		return slices.ContainsFunc(step.Processes,
			func(p record.Process) bool { return p.SharedMemory || len(p.Devices.RDMA) > 0 })
	})
	if err := s.trial(ctx, "plain", record.Process{Image: images.Host, SharedMemory: locks}); err != nil {
		return err
	}
	if len(s.host.GPUs) > 0 {
		gpu := s.host.GPUs[0]
		s.choosePassthrough(ctx, record.GPURef{UUID: gpu.UUID, PCI: gpu.PCI.Address})
	}
	return nil
}
