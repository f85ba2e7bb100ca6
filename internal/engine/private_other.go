//go:build !linux

package engine

import (
	"context"
	"errors"
)

// Start works only on Linux.
func (Private) Start(context.Context, string) (*Docker, error) {
	return nil, errors.New("a kit's engine runs only on Linux")
}

// ClearPrivate has nothing to clear where no engine can be started.
func ClearPrivate(func(string)) {}
