//go:build !linux

package probe

import "errors"

func healthLog(string) ([]byte, error) { return nil, errors.ErrUnsupported }
