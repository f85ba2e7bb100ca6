//go:build !linux

package rig

import "errors"

func makeNode(string) error { return errors.ErrUnsupported }
