// Package engines is the one list of engines.
package engines

import (
	"github.com/gpu-acceptance/appliance/internal/engine"
	"github.com/gpu-acceptance/appliance/internal/engine/apptainer"
	"github.com/gpu-acceptance/appliance/internal/engine/docker"
	"github.com/gpu-acceptance/appliance/internal/engine/process"
)

// All lists the engines, the preferred one first. Plain processes always work, so they stay last.
func All() engine.List {
	return engine.List{
		docker.Kind(),
		apptainer.Kind(),
		process.Kind(),
	}
}
