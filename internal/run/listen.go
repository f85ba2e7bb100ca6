package run

import (
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// awaitListener returns when a server's port is open, or with an error when the
// server has ended. Its deadline sees to it that one of the two happens.
func awaitListener(server record.Process, ended <-chan struct{}) error {
	for !listening(server.Listens) {
		select {
		case <-ended:
			return fmt.Errorf("%s ended before it listened on port %d", server.Name, server.Listens)
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

// listening looks in the kernel's tables. Connecting would not do: perftest
// takes the first connection for its client.
func listening(port int) bool {
	const listen = 0x0a
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return false
	}
	v4, _ := proc.NetTCP()
	v6, _ := proc.NetTCP6()
	for _, socket := range slices.Concat(v4, v6) {
		if socket.St == listen && socket.LocalPort == uint64(port) {
			return true
		}
	}
	return false
}
