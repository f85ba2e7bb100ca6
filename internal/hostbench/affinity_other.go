//go:build !linux

package hostbench

import (
	"errors"
	"time"
)

func allowedCPUs() []int { return nil }

func allowedAmong(string) ([]int, error) { return nil, errors.New("--cpus works on Linux only") }

func pin(int) {}

func threadTime() time.Duration { return 0 }

// allocate relies on Go, which starts a large allocation on a page.
func allocate(n int) []float64 { return make([]float64, max(n, mib/8))[:n] }
