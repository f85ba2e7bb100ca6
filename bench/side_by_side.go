package bench

import (
	"runtime"
	"sync"
)

// SideBySide calls work with each number below n, on every core. It is for reading the logs of many nodes.
func SideBySide(n int, work func(i int)) {
	var workers sync.WaitGroup
	count := min(runtime.GOMAXPROCS(0), n)
	for first := range count {
		workers.Go(func() {
			for i := first; i < n; i += count {
				work(i)
			}
		})
	}
	workers.Wait()
}
