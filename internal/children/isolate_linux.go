// Package children ties child processes to the appliance.
package children

import (
	"os/exec"
	"syscall"
)

// Isolate keeps the terminal's Ctrl-C from a command, has its context's end kill
// all that it started, and has it sent a signal when this process dies.
func Isolate(cmd *exec.Cmd, atOurDeath syscall.Signal) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: atOurDeath}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
