package probe

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// kernelRing is /dev/kmsg. It is a bare descriptor, because an os.File would wait for the next record.
type kernelRing int

func openKernelRing(path string) (kernelRing, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return kernelRing(fd), nil
}

func (r kernelRing) close() { _ = unix.Close(int(r)) }

// read gives the records that it holds now, and has not given yet.
func (r kernelRing) read() ([]byte, error) {
	var ring []byte
	buffer := make([]byte, 16<<10) // a read fails unless its whole record fits
	for len(ring) < 64<<20 {
		n, err := unix.Read(int(r), buffer)
		switch {
		case errors.Is(err, unix.EPIPE), errors.Is(err, unix.EINTR): // EPIPE: a record was overwritten meanwhile
		case errors.Is(err, unix.EAGAIN), err == nil && n == 0:
			return ring, nil
		case err != nil:
			return ring, err
		default:
			ring = append(ring, buffer[:n]...)
		}
	}
	return ring, errors.New("it holds more than 64 MiB, and only that much was read")
}

// MemlockLimit is this process's hard limit on locked memory in bytes, or nil if it has none.
func MemlockLimit() *uint64 {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil || limit.Max == unix.RLIM_INFINITY {
		return nil
	}
	return &limit.Max
}
