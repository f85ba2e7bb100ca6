package guard

import (
	"fmt"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// place holds the calling thread to its NUMA node and raises its locked memory.
func (o Orders) place() error {
	if o.Memlock {
		var limit unix.Rlimit
		if err := unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit); err == nil {
			_ = unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: limit.Max, Max: limit.Max})
		}
	}
	if o.CPUs != "" {
		cpus, err := ParseList(o.CPUs)
		if err == nil {
			err = unix.SchedSetaffinity(0, &cpus)
		}
		if err != nil {
			return fmt.Errorf("cannot run on the CPUs %s: %w; start the appliance where it may use them all",
				o.CPUs, err)
		}
	}
	if o.MemoryNodes != "" {
		nodes, err := ParseList(o.MemoryNodes)
		if err != nil {
			return err
		}
		const bind = 2 // MPOL_BIND
		// Where seccomp forbids this, memory still comes from the node of the CPU that first touches it.
		_, _, _ = unix.Syscall(unix.SYS_SET_MEMPOLICY, bind, uintptr(unsafe.Pointer(&nodes)), unsafe.Sizeof(nodes)*8)
	}
	return nil
}

// ParseList reads a kernel list such as "0-23,48-71".
func ParseList(list string) (unix.CPUSet, error) {
	var set unix.CPUSet
	for span := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 16)
		last, lastErr := strconv.ParseUint(to, 10, 16)
		if firstErr != nil || lastErr != nil || first > last {
			return set, fmt.Errorf("%q is not a list such as 0-23,48-71", list)
		}
		for i := first; i <= last; i++ {
			set.Set(int(i))
		}
	}
	return set, nil
}
