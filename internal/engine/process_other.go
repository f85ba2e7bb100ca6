//go:build !linux

package engine

import "syscall"

func guardAttributes() *syscall.SysProcAttr { return nil }
