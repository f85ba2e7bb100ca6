// Package apptainer runs containers through the site's Apptainer, which needs no daemon and no root.
// Apptainer checks no digest, so it is given only files that we have unpacked and hashed.
package apptainer

import "github.com/gpu-acceptance/appliance/internal/engine"

const name = "apptainer"

// Kind is the line in the list of engines.
func Kind() engine.Kind {
	return engine.Kind{
		Name:  name,
		Setup: "Without root, put Apptainer on PATH, as `module load apptainer` does at many sites.",
		Open:  open,
	}
}
