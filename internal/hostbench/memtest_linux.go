package hostbench

import (
	"encoding/binary"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// mapMemory maps memory outside Go's heap. Where the limit on locked memory allows, it cannot be swapped out.
func mapMemory(size int) (mapped []byte, locked bool, err error) {
	mapped, err = unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, false, err
	}
	// If another program still takes memory faster than the test gives it back, the kernel must end the test.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	_ = unix.Madvise(mapped, unix.MADV_HUGEPAGE) // only for speed
	// MLOCK_ONFAULT: a plain lock would take all the memory at once.
	const onFault = 1
	_, _, errno := unix.Syscall(unix.SYS_MLOCK2, uintptr(unsafe.Pointer(&mapped[0])), uintptr(size), onFault)
	return mapped, errno == 0, nil
}

func releaseMemory(part []byte) {
	_ = unix.Munlock(part)
	_ = unix.Madvise(part, unix.MADV_DONTNEED)
}

func unmapMemory(mapped []byte) { _ = unix.Munmap(mapped) }

// physicalAddress needs CAP_SYS_ADMIN. Without it the kernel gives page frame 0.
func physicalAddress(word *uint64) (address uint64, known bool) {
	pagemap, err := os.Open("/proc/self/pagemap")
	if err != nil {
		return 0, false
	}
	defer pagemap.Close()
	virtual, pageBytes := uint64(uintptr(unsafe.Pointer(word))), uint64(os.Getpagesize())
	var raw [8]byte
	_, err = pagemap.ReadAt(raw[:], int64(virtual/pageBytes*8))
	entry := binary.NativeEndian.Uint64(raw[:])
	present, frame := entry>>63 == 1, entry&(1<<55-1)
	return frame*pageBytes + virtual%pageBytes, err == nil && present && frame != 0
}
