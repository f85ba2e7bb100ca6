//go:build !linux

package probe

import "errors"

// ExecTool needs Linux.
func ExecTool([]string) error { return errors.New("a kit's tools run only on Linux") }
