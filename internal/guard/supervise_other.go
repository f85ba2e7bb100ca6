//go:build !linux

package guard

import (
	"errors"
	"time"
)

func (Orders) supervise(<-chan time.Time) (int, error) {
	return 0, errors.New("benchmarks run on Linux only")
}
