// Package toyengine is a toy engine. It takes each image from the store, and runs its program as a plain process.
package toyengine

import (
	"context"
	"errors"
	"os"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/engine"
	"github.com/gpu-acceptance/appliance/internal/engine/process"
)

//toy:add "internal/engine/engines/engines.go" "apptainer.Kind()," "toyengine.Kind(),"

// Kind is the line in the list of engines. The toy opens only where the working folder has the file "toybox".
func Kind() engine.Kind {
	return engine.Kind{
		Name: "toy", Setup: "Buy a toy box.",
		Open: func(ctx context.Context, opts engine.Options) (engine.Engine, error) {
			if _, err := os.Stat("toybox"); err != nil {
				return nil, errors.New("there is no toy box")
			}
			plain, err := process.Kind().Open(ctx, opts)
			return toy{plain}, err
		},
	}
}

type toy struct{ engine.Engine }

func (toy) Describe() record.Engine { return record.Engine{Kind: "toy", Product: "Toy", Version: "1"} }

func (t toy) Prepare(ctx context.Context, store images.Store, name string, opts images.Options) (*record.Image, error) {
	image, err := store.Obtain(ctx, name, opts)
	if err != nil {
		return nil, err
	}
	_, err = t.Engine.Prepare(ctx, store, name, opts)
	return &record.Image{
		Name: name, Digest: image.Digest, Config: image.Config, Layers: image.Layers, EngineID: image.Config,
		Origin: image.Origin.How, Pinned: image.Pinned,
	}, err
}

func (toy) Sweep(context.Context, string) (int, error) {
	if os.Remove("left-over") == nil {
		return 1, nil
	}
	return 0, nil
}
