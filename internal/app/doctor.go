package app

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"slices"

	"github.com/gpu-acceptance/appliance/internal/cluster"
	"github.com/gpu-acceptance/appliance/internal/collect/probe"
	"github.com/gpu-acceptance/appliance/internal/run"
	"github.com/gpu-acceptance/appliance/internal/run/doctor"
)

// Checkup says what would stop a run, and what that run would be.
type Checkup struct {
	doctor.Diagnosis
	Preview Preview
}

// MarshalJSON writes the diagnosis. That of a cluster comes with the survey of its nodes.
func (c Checkup) MarshalJSON() ([]byte, error) {
	if c.Preview.Cluster != nil {
		return json.Marshal(c.Preview.Cluster)
	}
	return json.Marshal(c.Diagnosis)
}

// Doctor plans a run and tries its containers, without running a benchmark.
func (a *App) Doctor(ctx context.Context, r RunRequest) (*Checkup, error) {
	s, err := a.setUp(ctx, r, false)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if s.OnCluster() {
		survey, err := cluster.Examine(ctx, s.Config, false)
		if err != nil {
			return nil, err
		}
		return &Checkup{survey.Diagnosis, Preview{Cluster: survey}}, nil
	}
	trial, err := run.Trial(ctx, s.Config.Config)
	if err != nil {
		return nil, err
	}
	// The trial has reported any damaged image already.
	stored, _ := s.Images.List()
	if s.Kit != nil {
		stored = slices.Collect(maps.Values(s.Sources.Carried))
	}
	diagnosis := doctor.Examine(doctor.Case{
		TrialResult: trial, Images: stored, LockFlag: s.Sources.LockFlag(),
		Root: os.Geteuid() == 0, MemlockBytes: probe.MemlockLimit(),
	})
	return &Checkup{diagnosis, Preview{Host: &trial.Preview}}, nil
}
