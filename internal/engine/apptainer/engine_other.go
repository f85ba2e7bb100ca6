//go:build !linux

package apptainer

import (
	"context"
	"errors"

	"github.com/gpu-acceptance/appliance/internal/engine"
)

func open(context.Context, engine.Options) (engine.Engine, error) {
	return nil, errors.New("apptainer runs on Linux only")
}
