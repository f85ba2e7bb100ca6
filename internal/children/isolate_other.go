//go:build !linux

// Package children ties child processes to the appliance.
package children

import (
	"os/exec"
	"syscall"
)

// Isolate does nothing here, where no benchmark runs.
func Isolate(*exec.Cmd, syscall.Signal) {}
