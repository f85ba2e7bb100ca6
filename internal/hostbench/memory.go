package hostbench

import (
	"flag"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/gpu-acceptance/appliance/internal/hostbench/simd"
)

const (
	mib = 1 << 20
	// chunk is how many elements a worker does between looks at the clock.
	chunk  = 1 << 16
	scalar = 3
	// stagger is how many elements further into its page each array starts, so that they use other cache sets.
	stagger = 168
)

// kernel is one of STREAM's four loops over three arrays. Each can be repeated
// without changing its result, so workers need not wait for each other between passes.
type kernel struct {
	name string
	// array is the one that it writes. Each element then is factor times the first array's starting value.
	array  int
	factor float64
	loop   func(a, b, c []float64)
}

func streamKernels(unit simd.Unit) []kernel {
	units := simd.Units()
	plain := units[len(units)-1]
	// run leaves to plain Go the few elements that do not fill a step.
	run := func(wide, rest simd.Loop, to, x, y []float64) {
		whole := len(to) / simd.LoopStep * simd.LoopStep
		if whole > 0 {
			wide(to[:whole], x, y, scalar)
		}
		rest(to[whole:], x[whole:], y[whole:], scalar)
	}
	return []kernel{
		{"copy", 2, 1, func(a, _, c []float64) { run(unit.Copy, plain.Copy, c, a, a) }},
		{"scale", 1, scalar, func(_, b, c []float64) { run(unit.Scale, plain.Scale, b, c, c) }},
		{"add", 2, 1 + scalar, func(a, b, c []float64) { run(unit.Add, plain.Add, c, a, b) }},
		{"triad", 0, scalar + scalar*(1+scalar), func(a, b, c []float64) { run(unit.Triad, plain.Triad, a, c, b) }},
	}
}

// memory measures the bandwidth of all allowed CPUs to memory.
type memory struct {
	kernels         []kernel
	size            int64
	node, processes int
}

func (m *memory) flags(f *flag.FlagSet) {
	f.Int64Var(&m.size, "size", 0, "bytes in each of the three arrays; 0 fits them to the machine")
	f.IntVar(&m.node, "node", -1, "the NUMA node that the process is held to, whose free memory bounds the arrays")
	f.IntVar(&m.processes, "processes", 1, "how many such processes share the machine's memory")
}

// arrayBytes follows STREAM's rule of four times the cache, in at most half of the free memory.
func arrayBytes(asked, cache, available int64) (int64, error) {
	size := asked
	if asked == 0 {
		size = max(4*cache, 128*mib)
		if cache == 0 {
			size = 512 * mib
		}
		size = max(min(size, available/2/3), mib)
	}
	if size > available/10*3 {
		return 0, fmt.Errorf("three arrays of %d MiB do not fit in the %d MiB of memory that is free: "+
			"free some, or set a smaller size", size/mib, available/mib)
	}
	return size, nil
}

// share is one worker's part of the three arrays.
type share struct {
	first  int
	arrays [3][]float64
}

// start is an element's starting value: a whole number so small that all four kernels are exact.
func start(seed uint64, index int) float64 { return float64(int64(random(seed, index)>>16 | 1)) }

func (m *memory) run(c common, emit func(event)) error {
	if m.size != 0 && (m.size < mib || m.size%8 != 0) || m.processes < 1 {
		return fmt.Errorf("--size must be 0 or a multiple of 8 from %d up, and --processes at least 1", mib)
	}
	host := machine{os.DirFS("/")}
	cache := host.cacheBytes(allowedCPUs())
	size, err := arrayBytes(m.size, cache, host.available(m.node, m.processes))
	if err != nil {
		return err
	}
	elements := int(size / 8)
	shares := make([]share, threads())
	setup := event{"event": "setup", "threads": len(shares), "array_bytes": 8 * int64(elements)}
	if cache > 0 {
		setup["cache_bytes"] = cache
	}
	emit(setup)

	parallel(len(shares), func(worker int) {
		s := &shares[worker]
		s.first = elements * worker / len(shares)
		for i := range s.arrays {
			s.arrays[i] = allocate(i*stagger + elements*(worker+1)/len(shares) - s.first)[i*stagger:]
		}
		// A page lands on the node of the CPU that writes to it first.
		for i := range s.arrays[0] {
			s.arrays[0][i], s.arrays[1][i], s.arrays[2][i] = start(c.seed, s.first+i), -1, -1
		}
	})
	for _, k := range m.kernels {
		var done, checked, wrong atomic.Int64
		began := time.Now()
		parallel(len(shares), func(worker int) { done.Add(shares[worker].sweep(k, began.Add(c.duration()))) })
		seconds := time.Since(began).Seconds()
		parallel(len(shares), func(worker int) {
			checked.Add(int64(len(shares[worker].arrays[k.array])))
			wrong.Add(shares[worker].check(k, c.seed))
		})
		emit(event{
			"event": "result", "kernel": k.name, "elements": done.Load(), "seconds": seconds, "checked": checked.Load(),
			"wrong": wrong.Load(),
		})
	}
	return nil
}

// sweep passes over the share until the deadline, once at least, and counts the elements that it did.
func (s *share) sweep(k kernel, deadline time.Time) (done int64) {
	a, b, c := s.arrays[0], s.arrays[1], s.arrays[2]
	for from := 0; done < int64(len(a)) || time.Now().Before(deadline); {
		to := min(from+chunk, len(a))
		k.loop(a[from:to], b[from:to], c[from:to])
		done += int64(to - from)
		from = to
		if from == len(a) {
			from = 0
		}
	}
	return done
}

func (s *share) check(k kernel, seed uint64) (wrong int64) {
	for i, value := range s.arrays[k.array] {
		if value != k.factor*start(seed, s.first+i) {
			wrong++
		}
	}
	return wrong
}
