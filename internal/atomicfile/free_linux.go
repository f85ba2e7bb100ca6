package atomicfile

import "golang.org/x/sys/unix"

// Free says how many more bytes the disk that holds dir can take, if it tells.
func Free(dir string) (bytes int64, known bool) {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil || stat.Blocks == 0 {
		return 0, false
	}
	return int64(min(stat.Bavail, 1<<62/uint64(stat.Bsize))) * stat.Bsize, true
}

// Largest is the size of the largest file that the disk which holds dir can take.
func Largest(dir string) int64 {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) == nil && stat.Type == unix.MSDOS_SUPER_MAGIC {
		return 1<<32 - 1
	}
	return 1<<63 - 1
}
