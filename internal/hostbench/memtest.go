package hostbench

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// blockBytes is what a worker takes at a time. It is one huge page.
	blockBytes = 2 * mib
	blockWords = blockBytes / 8
	// fewestChecks covers a pattern and its inverse, so that every bit has held both values.
	fewestChecks = 2
	// mostFaults is how many wrong words are printed. All are counted.
	mostFaults = 16
	// assumedCache stands in for a cache size that the kernel does not give.
	assumedCache = 64 * mib
)

// memtest writes patterns over a NUMA node's free memory, and checks them.
type memtest struct {
	host            machine
	size            int64
	node, processes int
	cpus            string
	load            bool
	// beforePass lets a test damage the memory.
	beforePass func(pass int, words []uint64)
}

func newMemtest() *memtest { return &memtest{host: machine{os.DirFS("/")}} }

func (m *memtest) flags(f *flag.FlagSet) {
	f.Int64Var(&m.size, "size", 0, "bytes to test, raised to four times the cache; 0 is most of the free memory")
	f.IntVar(&m.node, "node", -1, "the NUMA node that the process is held to")
	f.IntVar(&m.processes, "processes", 1, "how many such processes share the machine's memory")
	f.StringVar(&m.cpus, "cpus", "", "which of the allowed CPUs to use, such as 2-23,50-71; all by default")
	f.BoolVar(&m.load, "load", false, "run beside other loads: take at most half of the free memory, and end on time")
}

func (m *memtest) run(c common, emit func(event)) error {
	if m.size < 0 || m.processes < 1 {
		return errors.New("--size must be 0 or more, and --processes at least 1")
	}
	s := &sweeper{emit: emit, threads: threads()}
	if m.cpus != "" {
		var err error
		if s.cpus, err = allowedAmong(m.cpus); err != nil {
			return err
		}
		s.threads = len(s.cpus)
	}
	began := time.Now()
	total, known := m.host.totalBytes(m.node)
	if !known {
		return errors.New("the free memory cannot be read, so none can be taken safely: mount /proc and /sys")
	}
	free := m.host.available(m.node, m.processes)
	cache := cmp.Or(m.host.cacheBytes(allowedCPUs()), assumedCache)
	size := free - reserveOf(free)
	if m.load {
		size = free / 2
	}
	if m.size != 0 {
		size = min(size, max(m.size, 4*cache)+blockBytes-1)
	}
	if size < blockBytes {
		return fmt.Errorf("only %d MiB of memory is free: stop other programs, or raise the memory limit", free/mib)
	}
	held, err := takeRegion(size/blockBytes, reserveOf(free), func() int64 { return m.host.available(m.node, 1) })
	if err != nil {
		return fmt.Errorf("cannot map %d MiB: %w; lift `ulimit -v` or strict overcommit, or set a size", size/mib, err)
	}
	defer held.close()
	s.region, s.fewest = held, 4*cache/blockBytes
	emit(event{
		"event": "setup", "threads": s.threads, "total_bytes": total, "free_bytes": free, "cache_bytes": cache,
		"taken_bytes": held.bytes(), "locked": held.locked,
	})
	emit(m.test(s, c, began))
	return nil
}

// test fills the region, checks it until the time is up, and gives the result.
func (m *memtest) test(s *sweeper, c common, began time.Time) event {
	owed, fillBy := fewestChecks, time.Time{}
	if m.load {
		owed, fillBy = 0, began.Add(c.duration()/3)
	}
	written, _ := s.pass(patternOf(c.seed, 0).fill, fillBy)
	s.shrink(written)
	filledBytes, sample := s.bytes(), s.sample(c)
	filled := time.Now()
	var checks int
	var checked, swapped int64
	for end := began.Add(c.duration()); s.bytes() > 0 && (checked == 0 || checks < owed || time.Now().Before(end)); {
		if m.beforePass != nil {
			m.beforePass(checks, s.words)
		}
		var stop time.Time
		if checks >= owed {
			stop = end
		}
		swapped = max(swapped, m.host.swappedBytes())
		blocks, whole := s.check(patternOf(c.seed, checks), patternOf(c.seed, checks+1), stop)
		checked += blocks * blockWords
		if whole {
			checks++
		}
	}
	result := event{
		"event": "result", "passes": checks, "bytes": s.bytes(), "checked": checked, "wrong": s.wrong,
		"check_seconds": time.Since(filled).Seconds(), "seconds": time.Since(began).Seconds(),
		"swapped_bytes": max(swapped, m.host.swappedBytes()), "elsewhere_bytes": m.host.bytesOffNode(m.node),
		"filled_bytes": filledBytes, "sample": sample,
	}
	if s.wrong > 0 {
		result["bits"] = hex(s.bits)
	}
	return result
}

// sweeper takes all threads over a region, pass by pass.
type sweeper struct {
	*region
	threads int
	// cpus has one for each thread, or is nil.
	cpus []int
	// fewest is how many blocks a pass does even if it is late, so that they cannot all stay in the cache.
	fewest int64

	faults sync.Mutex
	emit   func(event)
	wrong  int64
	// bits has each bit that was wrong in any word.
	bits uint64
}

// pass visits the blocks until stop, if that is set. The threads share one queue, always in the same order. So the
// whole region goes through the cache between a block's write and its check, however unevenly the threads run.
func (s *sweeper) pass(visit func(first int, words []uint64), stop time.Time) (blocks int64, whole bool) {
	var next, done atomic.Int64
	parallel(s.threads, func(worker int) {
		if s.cpus != nil {
			runtime.LockOSThread() // The thread ends with the goroutine, and its affinity with it.
			pin(s.cpus[worker])
		}
		for s.visit(int(next.Add(1)-1), visit) {
			if done.Add(1) >= s.fewest && !stop.IsZero() && time.Now().After(stop) {
				return
			}
		}
	})
	return done.Load(), done.Load()*blockBytes >= s.bytes()
}

// check is a pass that expects one pattern and leaves the next.
func (s *sweeper) check(have, next pattern, stop time.Time) (blocks int64, whole bool) {
	return s.pass(func(first int, words []uint64) {
		have.replace(next, first, words, func(i int, got uint64) { s.fault(have, first+i, &words[i], got) })
	}, stop)
}

// sample reads back a few words of the first pattern. It puts a wrong one right, so that it is counted once.
func (s *sweeper) sample(c common) string {
	first := patternOf(c.seed, 0)
	return c.key.Sample(len(s.words), func(i int) uint64 {
		got := s.words[i]
		if got != first.at(i) {
			s.fault(first, i, &s.words[i], got)
			s.words[i] = first.at(i)
		}
		return got
	})
}

// fault prints a wrong word at once, since bad memory may end the process before its result.
func (s *sweeper) fault(p pattern, index int, word *uint64, got uint64) {
	s.faults.Lock()
	defer s.faults.Unlock()
	s.wrong++
	s.bits |= got ^ p.at(index)
	if s.wrong > mostFaults {
		return
	}
	e := event{
		"event": "fault", "pattern": p.name, "offset": 8 * int64(index), "expected": hex(p.at(index)), "got": hex(got),
	}
	if address, known := physicalAddress(word); known {
		e["physical"] = hex(address)
	}
	s.emit(e)
}

// hex keeps all 64 bits, which many readers of JSON numbers do not.
func hex(word uint64) string { return fmt.Sprintf("0x%016x", word) }
