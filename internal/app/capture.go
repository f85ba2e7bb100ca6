package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/gpu-acceptance/appliance/internal/atomicfile"
)

// Captured says what Capture wrote.
type Captured struct {
	File    string `json:"file"`
	Outputs int    `json:"outputs"`
}

// Capture saves what the accelerators' read-only tools print on this host, in a form that a site can send to others.
func (a *App) Capture(ctx context.Context, path string) (*Captured, error) {
	if path == "" {
		return nil, errors.New("--capture needs the name of a file to write")
	}
	if err := atomicfile.CheckWritable(path); err != nil {
		return nil, err
	}
	prober, _, err := a.Prober()
	if err != nil {
		return nil, err
	}
	text, outputs := prober.Capture(ctx)
	switch {
	case ctx.Err() != nil:
		return nil, Incomplete.Errorf("interrupted: nothing was written")
	case outputs == 0:
		return nil, Incomplete.Errorf("this host has no accelerator's tools, so nothing was written: install the driver")
	}
	if err := atomicfile.WriteNew(path, []byte(text), 0o644); errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s already exists: name another file", path)
	} else if err != nil {
		return nil, err
	}
	return &Captured{path, outputs}, nil
}
