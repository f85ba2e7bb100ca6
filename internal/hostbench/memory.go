package hostbench

import (
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gpu-acceptance/appliance/internal/binding"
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
	// loops do the same work in different ways.
	loops []loop
}

type loop func(a, b, c []float64)

// streamKernels gives each kernel in the vector unit's form, whose stores go past the cache, and in plain Go.
func streamKernels(unit simd.Unit) []kernel {
	plain := simd.Portable()
	// both takes the places of the array that is written and of the two that are read.
	both := func(wide, narrow simd.Loop, to, x, y int) []loop {
		split := func(a, b, c []float64, at int) {
			arrays := [3][]float64{a, b, c}
			if at > 0 {
				wide(arrays[to][:at], arrays[x], arrays[y], scalar)
			}
			narrow(arrays[to][at:], arrays[x][at:], arrays[y][at:], scalar)
		}
		return []loop{
			func(a, b, c []float64) { split(a, b, c, len(a)/simd.LoopStep*simd.LoopStep) },
			func(a, b, c []float64) { split(a, b, c, 0) },
		}
	}
	return []kernel{
		{"copy", 2, 1, both(unit.Copy, plain.Copy, 2, 0, 0)},
		{"scale", 1, scalar, both(unit.Scale, plain.Scale, 1, 2, 2)},
		{"add", 2, 1 + scalar, both(unit.Add, plain.Add, 2, 0, 1)},
		{"triad", 0, scalar + scalar*(1+scalar), both(unit.Triad, plain.Triad, 0, 2, 1)},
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
	if cpus := host.nodeCPUs(m.node); cpus > 0 {
		setup["node_cpus"] = cpus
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
			s.arrays[0][i], s.arrays[1][i], s.arrays[2][i] = binding.StreamValue(c.seed, s.first+i), -1, -1
		}
	})
	for _, k := range m.kernels {
		var checked, wrong atomic.Int64
		done, seconds := timed(shares, fastest(shares, k.loops, c.duration()/20), c.duration())
		parallel(len(shares), func(worker int) {
			checked.Add(int64(len(shares[worker].arrays[k.array])))
			wrong.Add(shares[worker].check(k, c.seed))
		})
		sample := c.key.Sample(elements, func(i int) uint64 {
			s := shares[slices.IndexFunc(shares, func(s share) bool { return i < s.first+len(s.arrays[0]) })]
			value := s.arrays[k.array][i-s.first]
			// A word that went bad since its check is a fault too, and must not look like a forgery.
			if value != k.factor*binding.StreamValue(c.seed, i) {
				wrong.CompareAndSwap(0, 1)
			}
			return math.Float64bits(value)
		})
		emit(event{
			"event": "result", "kernel": k.name, "elements": done, "seconds": seconds, "checked": checked.Load(),
			"wrong": wrong.Load(), "sample": sample,
		})
	}
	return nil
}

// fastest tries each loop briefly. Stores that go past the cache save a read of each line,
// but are slower where the arrays fit the cache, and on a few cores of some processors.
func fastest(shares []share, loops []loop, trial time.Duration) (best loop) {
	var most float64
	for _, run := range loops {
		if done, seconds := timed(shares, run, trial); float64(done)/seconds >= most {
			best, most = run, float64(done)/seconds
		}
	}
	return best
}

func timed(shares []share, run loop, duration time.Duration) (elements int64, seconds float64) {
	var done atomic.Int64
	began := time.Now()
	parallel(len(shares), func(worker int) { done.Add(shares[worker].sweep(run, began.Add(duration))) })
	return done.Load(), time.Since(began).Seconds()
}

// sweep passes over the share until the deadline, once at least, and counts the elements that it did.
func (s *share) sweep(run loop, deadline time.Time) (done int64) {
	a, b, c := s.arrays[0], s.arrays[1], s.arrays[2]
	for from := 0; done < int64(len(a)) || time.Now().Before(deadline); {
		to := min(from+chunk, len(a))
		run(a[from:to], b[from:to], c[from:to])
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
		if value != k.factor*binding.StreamValue(seed, s.first+i) {
			wrong++
		}
	}
	return wrong
}
