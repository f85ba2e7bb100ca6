package hostbench

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

// lookEvery is how often the free memory is read. Another program cannot use up the reserve in that time.
const lookEvery = 5 * time.Millisecond

// reserveOf is what the test leaves of the free memory: a tenth, and more of a small amount.
func reserveOf(free int64) int64 { return max(free/10, min(free/4, 1<<30)) }

// region is the memory under test. It shrinks from its end when other programs need memory.
type region struct {
	mapped []byte
	locked bool
	// shrinking is held for reading while a block of words is in use.
	shrinking sync.RWMutex
	words     []uint64
	// visits counts the blocks done. Until the first pass ends, that is how many hold memory.
	visits atomic.Int64

	looking sync.Mutex
	looked  time.Time
	reserve int64
	free    func() int64
}

// takeRegion only reserves addresses. Memory is taken block by block, as it is first written.
func takeRegion(blocks, reserve int64, free func() int64) (*region, error) {
	mapped, locked, err := mapMemory(int(blocks * blockBytes))
	if err != nil {
		return nil, err
	}
	words := unsafe.Slice((*uint64)(unsafe.Pointer(&mapped[0])), len(mapped)/8)
	return &region{mapped: mapped, locked: locked, words: words, reserve: reserve, free: free}, nil
}

func (r *region) close() { unmapMemory(r.mapped) }

// bytes is the region's size. During a pass, only the holder of looking may call it.
func (r *region) bytes() int64 { return 8 * int64(len(r.words)) }

// visit calls f on one block, and reports whether the region has it.
func (r *region) visit(block int, f func(first int, words []uint64)) bool {
	first := block * blockWords
	r.keepReserve()
	r.shrinking.RLock()
	defer r.shrinking.RUnlock()
	if first >= len(r.words) {
		return false
	}
	f(first, r.words[first:first+blockWords])
	r.visits.Add(1)
	return true
}

// keepReserve gives memory back once a quarter of the reserve is gone. The workers call it
// themselves, since a goroutine of its own would have to wait for a CPU.
func (r *region) keepReserve() {
	if !r.looking.TryLock() {
		return
	}
	defer r.looking.Unlock()
	if time.Since(r.looked) < lookEvery {
		return
	}
	if lacking := r.reserve - r.free(); lacking > r.reserve/4 {
		// Blocks that were never written hold no memory, so dropping only those would free none.
		r.shrink(max(min(r.bytes()/blockBytes, r.visits.Load())-lacking/blockBytes-1, 0))
	}
	r.looked = time.Now()
}

// shrink gives back all but so many blocks.
func (r *region) shrink(blocks int64) {
	r.shrinking.Lock()
	defer r.shrinking.Unlock()
	if blocks*blockBytes < r.bytes() {
		releaseMemory(r.mapped[blocks*blockBytes : r.bytes()])
		r.words = r.words[:blocks*blockWords]
	}
}

// totalBytes is the memory of a NUMA node, or of the host for -1. It is unknown if available would be.
func (m machine) totalBytes(node int) (int64, bool) {
	name := "proc/meminfo"
	_, known := m.field(name, "MemAvailable:")
	if node >= 0 {
		name = fmt.Sprintf("sys/devices/system/node/node%d/meminfo", node)
	}
	kib, found := m.field(name, "MemTotal:")
	return kib << 10, known && found
}

func (m machine) swappedBytes() int64 {
	kib, _ := m.field("proc/self/status", "VmSwap:")
	return kib << 10
}

// bytesOffNode is how much of the process's own memory lies on other NUMA nodes than this one.
func (m machine) bytesOffNode(node int) (total int64) {
	if node < 0 {
		return 0
	}
	for line := range strings.Lines(m.read("proc/self/numa_maps")) {
		var pages, pageKiB int64
		for field := range strings.FieldsSeq(line) {
			key, value, _ := strings.Cut(field, "=")
			n, _ := strconv.ParseInt(value, 10, 64)
			if key == "kernelpagesize_kB" {
				pageKiB = n
			} else if strings.HasPrefix(key, "N") && key != "N"+strconv.Itoa(node) {
				pages += n
			}
		}
		if !strings.Contains(line, " file=") {
			total += pages * pageKiB << 10
		}
	}
	return total
}
