//go:build !linux

package probe

import (
	"errors"
)

type kernelRing struct{}

func openKernelRing(string) (kernelRing, error) {
	return kernelRing{}, errors.New("only Linux has one")
}

func (kernelRing) close() {}

func (kernelRing) read() ([]byte, error) { return nil, nil }

// MemlockLimit is nil, since no benchmark runs here.
func MemlockLimit() *uint64 { return nil }
