//go:build !linux

package atomicfile

// Free is known only on Linux.
func Free(string) (bytes int64, known bool) { return 0, false }

// Largest knows of limits only on Linux.
func Largest(string) int64 { return 1<<63 - 1 }
