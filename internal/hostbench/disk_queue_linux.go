package hostbench

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// readQueue keeps reads in flight through the kernel's native AIO, since Docker's seccomp profile refuses io_uring.
// Each slot has a buffer, and one read at a time.
type readQueue struct {
	context  uintptr
	block    int
	memory   []byte
	requests []readRequest
	// added are the requests that the kernel has not been given yet.
	added []*readRequest
	ended []readEnd
}

// readRequest is the kernel's struct iocb. Its opcode is always 0, which is a read.
type readRequest struct {
	slot           uint64
	_              [12]byte
	file           uint32
	buffer, length uint64
	offset         int64
	_              [16]byte
}

// readEnd is the kernel's struct io_event.
type readEnd struct {
	slot, _   uint64
	result, _ int64
}

func newReadQueue(file uintptr, block, depth int) (*readQueue, error) {
	memory, err := unix.Mmap(-1, 0, block*depth, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, fmt.Errorf("no memory for the reads: %w", err)
	}
	// The drive's data stays out of a core dump. Huge pages let a large read go as one command.
	_ = unix.Madvise(memory, unix.MADV_DONTDUMP)
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE)
	clear(memory) // so that no page fault is timed
	q := &readQueue{block: block, memory: memory, ended: make([]readEnd, depth)}
	for slot := range depth {
		q.requests = append(q.requests, readRequest{
			slot: uint64(slot), file: uint32(file),
			buffer: uint64(uintptr(unsafe.Pointer(&q.buffer(slot)[0]))), length: uint64(block),
		})
	}
	_, _, errno := unix.Syscall(unix.SYS_IO_SETUP, uintptr(depth), uintptr(unsafe.Pointer(&q.context)), 0)
	if errno != 0 {
		_ = unix.Munmap(memory)
		return nil, fmt.Errorf("the kernel gave no queue for asynchronous reads (see the sysctl fs.aio-max-nr): %w", errno)
	}
	return q, nil
}

func (q *readQueue) buffer(slot int) []byte { return q.memory[slot*q.block:][:q.block] }

// add queues a read into a free slot. It starts at the next wait.
func (q *readQueue) add(slot int, offset int64) {
	q.requests[slot].offset = offset
	q.added = append(q.added, &q.requests[slot])
}

// wait starts the added reads, and gives one or more that have ended. Those are valid until the next call.
func (q *readQueue) wait() ([]readEnd, error) {
	for rest := q.added; len(rest) > 0; {
		n, _, errno := unix.Syscall(unix.SYS_IO_SUBMIT, q.context, uintptr(len(rest)), uintptr(unsafe.Pointer(&rest[0])))
		if errno != 0 {
			return nil, readError(-int64(errno), rest[0].offset)
		}
		rest = rest[n:]
	}
	q.added = q.added[:0]
	for {
		n, _, errno := unix.Syscall6(unix.SYS_IO_GETEVENTS, q.context, 1, uintptr(len(q.ended)),
			uintptr(unsafe.Pointer(&q.ended[0])), 0, 0)
		if errno == 0 {
			return q.ended[:n], nil
		} else if errno != unix.EINTR {
			return nil, fmt.Errorf("cannot wait for the reads: %w", errno)
		}
	}
}

// close waits for the reads in flight.
func (q *readQueue) close() {
	_, _, _ = unix.Syscall(unix.SYS_IO_DESTROY, q.context, 0, 0)
	_ = unix.Munmap(q.memory)
}
