//go:build unix

package atomicfile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// hold locks a file until it is closed. Where that fails, abandoned cannot lock it either.
func hold(file *os.File) { _ = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) }

// abandoned is true of a file or folder of this user whose process has ended, and that nobody holds.
func abandoned(path string, pid int) bool {
	if !errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
		return false
	}
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	var stat unix.Stat_t
	return unix.Fstat(int(file.Fd()), &stat) == nil && int(stat.Uid) == os.Geteuid() &&
		unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB) == nil
}
