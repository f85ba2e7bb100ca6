package engine

import "syscall"

// guardAttributes keep Ctrl-C from the guard, and tell it when the appliance dies.
func guardAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
