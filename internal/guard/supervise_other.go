//go:build !linux

package guard

import (
	"errors"
	"time"
)

func (Orders) supervise(<-chan time.Time, <-chan struct{}) (int, error) {
	return 0, errors.New("benchmarks run on Linux only")
}
