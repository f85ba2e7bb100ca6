//go:build !linux

package atomicfile

import "errors"

func renameExclusive(_, _ string) error { return errors.ErrUnsupported }
