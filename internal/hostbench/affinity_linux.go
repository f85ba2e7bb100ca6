package hostbench

import (
	"fmt"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gpu-acceptance/appliance/internal/guard"
)

// allowedCPUs asks about the calling thread.
func allowedCPUs() (cpus []int) {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil {
		return nil
	}
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// allowedAmong gives the allowed CPUs of a list such as "0-23,48-71".
func allowedAmong(list string) ([]int, error) {
	set, err := guard.ParseList(list)
	if err != nil {
		return nil, fmt.Errorf("--cpus: %w", err)
	}
	cpus := slices.DeleteFunc(allowedCPUs(), func(cpu int) bool { return !set.IsSet(cpu) })
	if len(cpus) == 0 {
		return nil, fmt.Errorf("this process may use none of the CPUs %s: give some of %v", list, allowedCPUs())
	}
	return cpus, nil
}

// pin holds the calling thread to one CPU, unless that is refused.
func pin(cpu int) {
	var set unix.CPUSet
	set.Set(cpu)
	_ = unix.SchedSetaffinity(0, &set)
}

// threadTime is how long the calling thread has run.
func threadTime() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t) // A time of 0 is read as unknown.
	return time.Duration(t.Nano())
}

// allocate gives n zeros that start on a page, and asks for huge pages where they fill one.
func allocate(n int) []float64 {
	boundary := unix.Getpagesize()
	if 8*n >= hugePage {
		boundary = hugePage
	}
	all := make([]float64, n+boundary/8)
	values := all[-uintptr(unsafe.Pointer(&all[0]))%uintptr(boundary)/8:][:n]
	// Small pages are only slower.
	_ = unix.Madvise(unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), 8*n/hugePage*hugePage), unix.MADV_HUGEPAGE)
	return values
}

const hugePage = 2 * mib
