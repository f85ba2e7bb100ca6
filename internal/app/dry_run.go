package app

import (
	"context"
	"encoding/json"

	"github.com/gpu-acceptance/appliance/internal/cluster"
	"github.com/gpu-acceptance/appliance/internal/run"
)

// Preview is what a run would do. It has one of Host, for this host alone, Cluster and Objects.
type Preview struct {
	Host    *run.Preview
	Cluster *cluster.Survey
	// Objects are those of a transport that could reach no node without creating them.
	Objects []any
}

// MarshalJSON writes the one that is set.
func (p Preview) MarshalJSON() ([]byte, error) {
	if p.Objects != nil {
		return json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": p.Objects})
	}
	if p.Cluster != nil {
		return json.Marshal(p.Cluster)
	}
	return json.Marshal(p.Host)
}

// DryRun plans a run. It starts no step, and keeps nothing.
func (a *App) DryRun(ctx context.Context, r RunRequest) (Preview, error) {
	setup, err := a.SetUp(ctx, r, true)
	if err != nil {
		return Preview{}, err
	}
	defer setup.Close()
	return setup.DryRun(ctx)
}

// DryRun is App.DryRun for a request that has been set up.
func (s *Setup) DryRun(ctx context.Context) (p Preview, err error) {
	if !s.OnCluster() {
		p.Host, err = run.DryRun(ctx, s.Config.Config)
	} else if p.Objects = s.Transport.Objects(); p.Objects == nil {
		p.Cluster, err = cluster.Examine(ctx, s.Config, true)
	}
	return p, err
}
